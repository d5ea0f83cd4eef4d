# SPDX-License-Identifier: GPL-2.0
"""The host process that is a guest: QEMU or User Mode Linux.

Its control channel and its network cards are socket pairs, so a guest can reach
no network but another guest.
"""

import os
import re
import shutil
import signal
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .build import Build
from .host import RigError

KERNEL_ARGUMENTS = "quiet panic=-1 oops=panic printk.devkmsg=on cryptomgr.notests"

# A booting kernel patches its busiest code, and a second emulated CPU can keep a translation of
# the breakpoint that stands in meanwhile. So boot.sh starts the other CPUs afterwards.
QEMU_ARGUMENTS = "console=ttyS0 no_timer_check tsc=reliable maxcpus=1"

# Emulated, these run slower than the plain code that they replace on real CPUs.
EMULATED_CPU = "max,-erms,-fsrm,-pclmulqdq"


@dataclass(frozen=True)
class Hardware:
    cpus: int = 2
    memory_mb: int = 2048
    cables: Sequence[socket.socket] = ()
    kernel_arguments: str = ""


def has_kvm() -> bool:
    """In a nested machine /dev/kvm can open and yet hang its guests, so ask the CPU as well."""
    return (os.access("/dev/kvm", os.R_OK | os.W_OK)
            and bool(re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())))


def qemu_command(build: Build, hardware: Hardware, shared: Path, channel: int) -> list[str]:
    export = "security_model=none,multidevs=remap"
    command = [
        "qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
        *(("-accel", "kvm", "-cpu", "host") if has_kvm() else
          ("-accel", "tcg", "-cpu", EMULATED_CPU)),
        "-smp", str(hardware.cpus), "-m", str(hardware.memory_mb),
        "-kernel", str(build.kernel.folder / "image"), "-initrd", str(build.initrd),
        "-append", f"{QEMU_ARGUMENTS} {KERNEL_ARGUMENTS} {hardware.kernel_arguments}",
        "-serial", "file:/dev/stdout",
        "-virtfs", f"local,path=/,mount_tag=root,readonly=on,{export}",
        "-virtfs", f"local,path={shared},mount_tag=shared,{export}",
        "-chardev", f"socket,id=agent,fd={channel}",
        "-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=agent",
    ]
    for number, cable in enumerate(hardware.cables):
        mac = "02:" + os.urandom(5).hex(":")
        command += ["-netdev", f"stream,id=net{number},addr.type=fd,addr.str={cable.fileno()}",
                    "-device", f"virtio-net-pci,netdev=net{number},mac={mac},romfile="]
    return command


def uml_command(build: Build, hardware: Hardware, shared: Path, channel: int) -> list[str]:
    if hardware.cables:
        raise RigError(f"The {build.kernel.name} kernel has no network card: "
                       "two guests need a QEMU kernel.")
    return [str(build.kernel.folder / "image"), f"mem={hardware.memory_mb}M",
            f"initrd={build.initrd}", f"uml_dir={shared.parent}", f"weft_shared={shared}",
            "con=null", "con0=null,fd:1", "ssl=null", f"ssl0=fd:{channel}",
            *KERNEL_ARGUMENTS.split(), *hardware.kernel_arguments.split()]


class Machine:
    """A running guest. It writes its console to a file, and dies with this process."""

    def __init__(self, build: Build, hardware: Hardware, shared: Path, console: Path) -> None:
        self.channel, far_end = socket.socketpair()
        make_command = uml_command if build.kernel.is_uml else qemu_command
        command = make_command(build, hardware, shared, far_end.fileno())
        if not shutil.which(command[0]):
            raise RigError(f"{command[0]} is missing: run scripts/install-packages.")
        with far_end, open(console, "ab") as output:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "TERM", *command], start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT,
                pass_fds=[end.fileno() for end in (far_end, *hardware.cables)])

    @property
    def pid(self) -> int:
        return self._process.pid

    def destroy(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self.channel.close()
