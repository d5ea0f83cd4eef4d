# SPDX-License-Identifier: GPL-2.0
"""The kernels that guests boot, each made once in the cache and shared by all checkouts."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from . import debian, newer
from .host import (CACHE, CHECKOUT, RigError, digest, empty_folder, gcc, gcc_version, make,
                   outdated, progress, tool)

FRAGMENTS = CHECKOUT / "scripts/kernels"

# In UML's code model, GCC gives big arrays sections that the kernel's linker script leaves past
# its end, where kmemleak does not look.
NO_LARGE_SECTIONS = f"-mlarge-data-threshold={2**31 - 1}"


@dataclass(frozen=True)
class Kernel:
    """A kernel built from config fragments, or Debian's own if it has none.

    Once prepared, its folder holds `image`, `build` (the tree that modules are
    built against) and `lib/modules/RELEASE`.
    """

    name: str
    arch: str
    fragments: tuple[str, ...] = ()
    is_backport: bool = False

    @property
    def is_uml(self) -> bool:
        return self.arch == "um"

    @property
    def finds_leaks(self) -> bool:
        return "debug" in self.fragments

    @property
    def folder(self) -> Path:
        """Checkouts whose fragments differ must not rebuild each other's kernels."""
        return CACHE / "kernels" / (f"{self.name}-{self.recipe}" if self.fragments else self.name)

    @property
    def modules(self) -> Path:
        return next((self.folder / "lib/modules").iterdir())

    @property
    def options(self) -> list[str]:
        return [line for name in self.fragments
                for line in (FRAGMENTS / f"{name}.config").read_text().splitlines()
                if line.startswith("CONFIG_")]

    @property
    def recipe(self) -> str:
        return digest([*self.options, gcc_version()]) if self.fragments else debian.STOCK_RECIPE

    @property
    def toolchain(self) -> tuple[str, ...]:
        """Variables for make. Debian's kernels name the compiler that their modules need."""
        compiler = f"{gcc()} {NO_LARGE_SECTIONS}" if self.is_uml else gcc()
        return (f"ARCH={self.arch}", *([f"CC={compiler}"] if self.fragments else []))

    @property
    def gcov(self) -> str:
        """Only the gcov of the modules' own compiler reads their counts."""
        if self.fragments:
            return str(Path(gcc()).with_name("gcov"))
        return self.config.partition('\nCONFIG_CC_VERSION_TEXT="')[2].split()[0].replace(
            "gcc", "gcov")

    @property
    def config(self) -> str:
        return (self.folder / "build/.config").read_text()

    def has(self, option: str) -> bool:
        """Whether the prepared kernel was built with CONFIG_option."""
        return f"\nCONFIG_{option}=" in self.config

    def kbuild(self, *arguments: str | Path) -> str:
        return make("-C", self.folder / "build", *self.toolchain, *arguments,
                    wrapper=newer.inside() if self.is_backport else ())

    def prepare(self) -> None:
        if self.is_backport:
            newer.prepare()
        with outdated(self.folder, self.recipe) as needed:
            if not needed:
                return
            if self.fragments:
                source = debian.kernel_source()
                with progress(f"Building the {self.name} kernel (once; some minutes)"):
                    self._configure(source)
                    self._compile(source)
            else:
                with progress("Downloading and unpacking Debian's kernel (once)"):
                    unpack = debian.unpack_backport if self.is_backport else debian.unpack_stock
                    unpack(self.folder)
            tool("depmod", "-b", self.folder, self.modules.name)

    def _configure(self, source: Path) -> None:
        build = self.folder / "build"
        build.mkdir(exist_ok=True)
        (build / "wanted.config").write_text("\n".join(self.options) + "\n")
        make("-C", source, f"O={build}", *self.toolchain,
             f"KCONFIG_ALLCONFIG={build}/wanted.config", "allnoconfig")
        refused = set(self.options) - set((build / ".config").read_text().splitlines())
        if refused:
            raise RigError(f"The {self.name} kernel cannot have {', '.join(sorted(refused))}: "
                           "a dependency is missing from scripts/kernels.")

    def _compile(self, source: Path) -> None:
        # KCSAN's watchpoints are few, and are all kept for Weft.
        self.kbuild("CFLAGS_KCSAN=")
        install = (f"INSTALL_MOD_PATH={self.folder}", "DEPMOD=true", "modules_install")
        empty_folder(self.folder / "lib")
        self.kbuild(*install)
        if self.is_uml:
            crc = self._crc_module(source)
            self.kbuild(f"M={crc}", "modules")
            self.kbuild(f"M={crc}", "INSTALL_MOD_DIR=kernel", *install)
        # A new file, because running guests have the old one mapped.
        (self.folder / "image").unlink(missing_ok=True)
        shutil.copy(self.folder / "build" / ("vmlinux" if self.is_uml else "arch/x86/boot/bzImage"),
                    self.folder / "image")

    def _crc_module(self, source: Path) -> Path:
        """Lay out x86's carry-less CRC32 as a module for UML, which has only the table."""
        folder = self.folder / "crc"
        shutil.copytree(FRAGMENTS / "uml-crc", folder, dirs_exist_ok=True)
        for part in source.glob("arch/x86/crypto/crc32-pclmul_*.[cS]"):
            shutil.copy(part, folder)
        return folder


KERNELS = {kernel.name: kernel for kernel in (
    Kernel("stock", "x86"),
    Kernel("backports", "x86", is_backport=True),
    Kernel("uml", "um", ("base", "uml", "fast")),
    Kernel("uml-debug", "um", ("base", "uml", "debug", "uml-stack")),
    Kernel("qemu-debug", "x86_64", ("base", "qemu", "debug", "qemu-debug")),
    Kernel("qemu-kcsan", "x86_64", ("base", "qemu", "kcsan")),
)}
