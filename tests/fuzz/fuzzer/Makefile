# SPDX-License-Identifier: GPL-2.0
# The rig runs this in its cache, once it has built the other programs.
PROGRAMS := ../../programs
CFLAGS := -std=gnu23 -O2 -g -Wall -Wextra -Werror -Wno-missing-field-initializers -D_GNU_SOURCE \
	  -MMD -MP -I$(PROGRAMS)/lib -I../../probes
LIBFUZZER := $(lastword $(wildcard /usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.fuzzer-x86_64.a))

$(BIN)/fuzzer: $(patsubst %.c,%.o,$(wildcard *.c)) $(PROGRAMS)/lib.a
	$(CC) -o $@ $^ $(LIBFUZZER) -pthread -libverbs -ldeflate -lstdc++ -lm

-include $(wildcard *.d)
