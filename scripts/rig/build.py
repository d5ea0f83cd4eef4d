# SPDX-License-Identifier: GPL-2.0
"""Builds of this checkout: Weft's modules for a kernel, the test programs and the initrd.

They live in the cache, in trees of links to the sources. So the checkout stays
clean, its path may hold spaces, and each kernel keeps its own objects.
"""

import functools
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import probes
from .host import (CACHE, CHECKOUT, digest, empty_folder, gcc, gcc_version, make, outdated,
                   progress, tool)
from .kernels import Kernel

OUTPUT = CACHE / "checkouts" / digest([CHECKOUT])
MODULE_SOURCES = ("Kbuild", "include", "drivers", "net", "tests/kunit", "tests/probes")
BOOT_MODULES = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay", "configfs")


@dataclass(frozen=True)
class Build:
    """What a guest needs of this checkout."""

    kernel: Kernel
    initrd: Path
    modules: Path
    programs: Path

    @property
    def counts(self) -> Path:
        """Where guests leave what the line probe has counted."""
        return self.modules.parents[1] / "counts"


def sources(*tops: str) -> list[Path]:
    """The hand-written files at or below some paths of the checkout."""
    found = [path for top in tops for path in (CHECKOUT / top, *(CHECKOUT / top).rglob("*"))]
    return sorted(path for path in found if path.is_file() and not path.name.endswith(".mod.c")
                  and (path.suffix in (".c", ".h") or path.name in ("Kbuild", "Makefile")))


def fingerprint(files: list[Path], *more: str) -> str:
    return digest([gcc_version(), *more, *((path, path.stat().st_mtime_ns) for path in files)])


def link_tree(files: list[Path], tree: Path) -> None:
    """Mirror files of the checkout as links, and drop the links to files that are gone."""
    for link in list(tree.rglob("*")):
        if link.is_symlink() and not link.exists():
            link.unlink()
    for path in files:
        link = tree / path.relative_to(CHECKOUT)
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)


def build_modules(kernel: Kernel) -> Path:
    """Return a /lib/modules that has the kernel's modules and Weft's."""
    folder = OUTPUT / "-".join(filter(None, (kernel.name, probes.CHOSEN)))
    files = sources(*MODULE_SOURCES)
    with outdated(folder, fingerprint(files, kernel.recipe, kernel.modules.name)) as needed:
        if needed:
            with progress(f"Building Weft for the {kernel.name} kernel"):
                link_tree(files, folder / "tree")
                kernel.kbuild(f"M={folder}/tree", "CONFIG_DEBUG_INFO_BTF_MODULES=",
                              "WEFT_KUNIT=" + "y" * ("CONFIG_KUNIT=y" in kernel.options),
                              *probes.make_variables(), "modules")
                empty_folder(folder / "counts")
                install_modules(kernel, folder)
    return folder / "lib/modules"


def install_modules(kernel: Kernel, folder: Path) -> None:
    installed = empty_folder(folder / "lib") / "modules" / kernel.modules.name
    (installed / "updates").mkdir(parents=True)
    for name in ("kernel", "modules.order", "modules.builtin", "modules.builtin.modinfo"):
        (installed / name).symlink_to(kernel.modules / name)
    for line in (folder / "tree/modules.order").read_text().split():
        module = (folder / "tree" / line).with_suffix(".ko")
        tool("objcopy", "--strip-debug", module, installed / "updates" / module.name)
    tool("depmod", "-b", folder, installed.name)


def build_programs() -> Path:
    folder, files = OUTPUT / "programs", sources("tests/programs")
    commands = sorted(CHECKOUT.glob("scripts/commands/*"))
    with outdated(folder, fingerprint(files + commands)) as needed:
        if needed:
            with progress("Building the test programs"):
                link_tree(files, folder)
                make("-C", folder / "tests/programs", f"BIN={folder}/bin", f"CC={gcc()}")
                make("-C", CHECKOUT, "install-tools", f"PREFIX={folder}", "DESTDIR=",
                     f"CC={gcc()}")
    return folder / "bin"


def build_fuzzer() -> Path:
    """Apart from the other programs, since only the tests have libFuzzer."""
    programs, files = build_programs(), sources("tests/fuzz", "tests/probes", "tests/programs/lib")
    with outdated(OUTPUT / "fuzzer", fingerprint(files)) as needed:
        if needed:
            link_tree(files, programs.parent)
            make("-C", programs.parent / "tests/fuzz/fuzzer", f"BIN={OUTPUT}/fuzzer",
                 f"CC={gcc()}")
    return OUTPUT / "fuzzer/fuzzer"


def boot_modules(kernel: Kernel) -> list[str]:
    """The files of the modules that the first process needs, in the order to load them."""
    if kernel.fragments:
        return []
    lines = tool("modprobe", "-d", kernel.folder, "-S", kernel.modules.name, "-C", os.devnull,
                 "--show-depends", "-a", *BOOT_MODULES).splitlines()
    return list(dict.fromkeys(line.split()[1] for line in lines if line.startswith("insmod")))


def build_initrd(kernel: Kernel) -> Path:
    folder, files = OUTPUT / f"initrd-{kernel.name}", sources("scripts/guest")
    with outdated(folder, fingerprint(files, kernel.recipe, kernel.modules.name)) as needed:
        if needed:
            root = empty_folder(folder / "root")
            tool(gcc(), "-std=gnu23", "-static", "-s", "-O2", "-Wall", "-o", root / "init",
                 *(path for path in files if path.suffix == ".c"))
            for position, module in enumerate(boot_modules(kernel)):
                shutil.copy(module, root / f"{position:02}-{Path(module).name}")
            tool("cpio", "--quiet", "-o", "-H", "newc", "-O", folder / "initrd", cwd=root,
                 feed="\n".join(os.listdir(root)).encode())
    return folder / "initrd"


@functools.cache
def build(kernel: Kernel) -> Build:
    """Bring everything that a guest of this kernel needs up to date."""
    kernel.prepare()
    return Build(kernel, build_initrd(kernel), build_modules(kernel), build_programs())
