# SPDX-License-Identifier: GPL-2.0
"""What the tests of InfiniBand subnets share. The subnets themselves are in rig/subnet.py."""

import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from signal import SIGINT

from rig import subnet as subnets
from rig.subnet import Adapter
from rig.topology import Link, batch, crossing_rules, set_shortcut

KINDS = tuple(subnets.KINDS)
LID_PAGE = 0x110000


@contextmanager
def local_subnet(guest, kind, way, **options):
    """A subnet in one guest, by name: shortcut, frames (the short cut off) or cable."""
    guest.run("modprobe weft_core")
    set_shortcut(guest, way != "frames")
    make = subnets.switches if way == "cable" else subnets.one_switch
    with make(guest, kind, **options) as subnet:
        yield subnet


def diag(end, command, **options):
    """The output of a tool of infiniband-diags that works through this adapter."""
    tool, _, arguments = command.partition(" ")
    return end.guest.run(f"{tool} -C {end.dev} -t 5000 {arguments}", **options).stdout


def fields(output):
    """The lines of the form Name:....value."""
    return dict(re.findall(r"^\s*([\w ]+?):?\.{2,}(.*?)\s*$", output, re.M))


def port_counters(end, lid=None, port=1, extended=False):
    """What perfquery shows for the adapter, or for another port."""
    values = fields(diag(end, f"perfquery {'-x' * extended} {lid or end.lid} {port}"))
    return {name: int(value, 0) for name, value in values.items()}


def switch_lid(end):
    """That of the switch that the adapter is plugged into."""
    return int(fields(diag(end, "smpquery -D portinfo 0,1 0"))["Lid"])


@dataclass(frozen=True)
class Interface(Adapter):
    """An adapter by way of its IPoIB netdev."""

    @property
    def ip4(self):
        return f"198.51.100.{self.host_number}"


@contextmanager
def in_tree_ipoib(subnet):
    """A Link of ib_ipoib's interfaces. Within one guest, routes force traffic over them."""
    guests = {end.guest for end in subnet.adapters}
    for guest in guests:
        guest.run("modprobe ib_ipoib")
    ends = [Interface(end.guest, end.driver, end.dev,
                      end.guest.out(f"ls /sys/class/infiniband/{end.dev}/device/net"), number)
            for number, end in enumerate((subnet.server, subnet.client), start=1)]
    undo = "rmmod ib_ipoib\n"
    try:
        for end in ends:
            end.run(batch(f"address add {end.ip4}/24 dev {end.netdev}", f"link set {end.netdev} up")
                    + f"cd /proc/sys/net/ipv4/conf/{end.netdev}; echo 1 >accept_local\n"
                    "echo 1 >arp_ignore")
        if len(guests) == 1:
            rules = crossing_rules(*ends, lambda end: end.ip4)
            ends[0].run(batch(*(rule for rule in rules if not rule.startswith("neighbour"))))
            undo += batch("rule add pref 0 lookup local",
                          *(f"rule del pref {n}" for n in (1, 1, 1, 1, 2, 3)))
        for end in ends:
            end.wait_until(f"[[ $(</sys/class/net/{end.netdev}/carrier) = 1 ]]")
        yield Link(*ends)
    finally:
        for guest in guests:
            guest.run(undo)


@contextmanager
def capture(end):
    """The path of a file that, after the block, holds the frames of the adapter's switch."""
    with end.start("exec weft-fabric capture /shared/frames.pcapng") as process:
        process.expect("capturing")
        yield end.guest.shared / "frames.pcapng"
        assert "missed" not in process.stop(SIGINT).output


def tshark(path, display_filter, *names):
    """For each frame that the filter picks, a tuple of these fields."""
    command = ["tshark", "-r", path, "-Y", display_filter, "-T", "fields", "-E", "occurrence=f",
               *(f"-e{name}" for name in names)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [tuple(line.split("\t")) for line in output.splitlines()]


def wait_for_route(subnet, length):
    """Until the way from the server to the client crosses `length` switches."""
    subnet.server.wait_until(
        f"trace=$(ibtracert -C {subnet.server.dev} -t 100 {subnet.server.lid} {subnet.client.lid})"
        f"\n[[ $(grep -c -- '-> switch' <<<$trace) = {length} ]]")
