# SPDX-License-Identifier: GPL-2.0
# NAME.c becomes the program NAME, and so do all the files of a folder NAME/.
# Every program can use what is in lib/. The rig runs this in its cache.
CFLAGS := -std=gnu23 -O2 -g -Wall -Wextra -Werror -Wno-missing-field-initializers -D_GNU_SOURCE -pthread -MMD -MP -I. -Ilib
LDLIBS := -pthread -Wl,--as-needed -lrdmacm -libverbs -libumad -ldeflate -lm

objects = $(patsubst %.c,%.o,$(wildcard $(1)))
programs := $(basename $(wildcard *.c)) \
	    $(filter-out lib,$(sort $(patsubst %/,%,$(dir $(wildcard */*.c)))))

all: $(addprefix $(BIN)/,$(programs))

lib.a: $(call objects,lib/*.c)
	$(RM) $@
	$(AR) rc $@ $^

.SECONDARY:
.SECONDEXPANSION:
$(BIN)/%: $$(call objects,$$*.c $$*/*.c) lib.a
	mkdir -p $(BIN)
	$(CC) -o $@ $^ $(LDLIBS)

-include $(wildcard *.d */*.d)
