# SPDX-License-Identifier: GPL-2.0
# For people. Kbuild lists the modules, and Documentation/testing.md the variables.

KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local

# These reach the scripts through the environment, exactly as they were typed.
settings := CMD KERNEL SETUP DRIVER CPUS MEMORY SHARE SUITE ONLY RUNS PEERS PROFILE \
	    DURATION SEED INPUT
$(foreach name,$(settings),$(eval override $(name) := $$(value $(name))))
export $(settings)
export PYTHONDONTWRITEBYTECODE := 1

packages := scripts/install-packages
python := PYTHONPATH=scripts:tests /usr/bin/python3
guest_packages := guest $(if $(filter-out stock,$(KERNEL)),kernel-build newer)

# These are installed beside the files that they need, and linked from bin.
commands := $(notdir $(wildcard scripts/commands/weft-*))
pages := $(notdir $(wildcard Documentation/man/*))
page_path = share/man/man$(subst .,,$(suffix $(1)))/$(1)
tools := lib/modprobe.d/weft.conf lib/weft $(addprefix bin/,$(commands)) \
	 $(foreach page,$(pages),$(call page_path,$(page)))
release = $(shell cut -s -d '"' -f 2 "$(KDIR)/include/generated/utsrelease.h")
depmod = depmod -b "$(INSTALL_MOD_PATH)/" $(release)

.PHONY: modules install uninstall install-tools uninstall-tools clean kdir deb
.PHONY: prepare run shell demo bench test stress fuzz coverage lint help

modules: kdir		## build the modules against KDIR
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" modules

install: modules install-tools	## install the modules for that kernel, and the tools
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" INSTALL_MOD_DIR=updates/weft DEPMOD=true modules_install
	$(depmod)

uninstall: kdir uninstall-tools	## remove both
	rm -rf "$(INSTALL_MOD_PATH)/lib/modules/$(release)/updates/weft"
	$(depmod)

install-tools:		## install the commands, manual pages and modprobe rules under PREFIX
	install -D -m 644 scripts/modprobe.conf "$(DESTDIR)$(PREFIX)/lib/modprobe.d/weft.conf"
	install -D -t "$(DESTDIR)$(PREFIX)/lib/weft" $(addprefix scripts/commands/,$(commands))
	install -m 644 scripts/commands/weft_netlink.py "$(DESTDIR)$(PREFIX)/lib/weft"
	$(CC) -std=gnu23 -O2 -Wall $(CFLAGS) $(LDFLAGS) -shared -fPIC \
		scripts/commands/smc-preload.c -o "$(DESTDIR)$(PREFIX)/lib/weft/smc-preload.so"
	mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	ln -sf $(addprefix ../lib/weft/,$(commands)) "$(DESTDIR)$(PREFIX)/bin"
	$(foreach page,$(pages),install -D -m 644 Documentation/man/$(page) \
		"$(DESTDIR)$(PREFIX)/$(call page_path,$(page))" &&) true

uninstall-tools:	## remove them
	cd "$(DESTDIR)$(PREFIX)" && rm -rf $(tools)

deb:			## build the package weft-dkms in this folder
	@$(packages) package
	scripts/build-deb

clean: kdir		## remove what `make` built
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" clean

kdir:
	$(if $(word 2,$(CURDIR)),$(error The kernel's build system cannot work in a path with a \
		space: move "$(CURDIR)". The targets that use a guest work here))
	@test -f "$(KDIR)/Makefile" || { echo "No kernel headers in $(KDIR):" \
		"install them or set KDIR. 'make demo' needs neither." >&2; exit 1; }

prepare:		## build all that a guest of KERNEL needs, and boot nothing
	@$(packages) $(guest_packages)
	@scripts/weft-rig prepare

run:			## run CMD='...' in a guest with a device up
	@$(packages) $(guest_packages)
	@scripts/weft-rig run

shell:			## give a prompt in such a guest
	@$(packages) $(guest_packages)
	@scripts/weft-rig shell

demo:			## compare Weft with the in-tree driver, in a guest
	@$(packages) $(guest_packages)
	@$(python) -m bench.demo

bench:			## measure every row, or those of ONLY
	@$(packages) $(guest_packages) kernel-build test bench
	@$(python) -m bench

test:			## run every test, or those of SUITE
	@$(packages) guest kernel-build test $(if $(KERNEL)$(SUITE),newer package)
	@$(python) -m harness

lint:			## run every linter, or those of ONLY
	@$(packages) guest kernel-build lint
	@$(python) -m rig.lint

stress:			## run seeded races and faults for DURATION seconds, from SEED
	@$(packages) guest kernel-build test
	@$(python) -m stress

fuzz:			## fuzz each parser, or those of ONLY, for DURATION seconds from SEED
	@$(packages) guest kernel-build test
	@WEFT_PROBE=block $(python) -m fuzz

coverage:		## run the tests of `make test`, and report the lines that they miss
	@$(packages) guest kernel-build test
	@WEFT_PROBE=line $(python) -m harness; failed=$$?; $(python) -m rig.coverage && exit $$failed

help:			## list these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 17
