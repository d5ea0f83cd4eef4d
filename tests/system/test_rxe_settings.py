# SPDX-License-Identifier: GPL-2.0
"""weft_rxe's settings as people type them, and its files in sysfs."""

import pytest

from harness import smc
from harness.verbs import counting, mix, path

pytestmark = pytest.mark.kernel("uml-debug")

BATCH = "/sys/module/weft_rxe/parameters/batch"


def test_batch(guest):
    guest.run("modprobe weft_rxe")
    for typed, meant in (("OFF\r\n", "off"), (" On ", "on"), ("auto\n", "auto")):
        guest.write(BATCH, typed)
        assert guest.read(BATCH) == meant
    assert guest.run(f"echo sometimes >{BATCH}", check=False).status
    assert "batch must be auto, on or off" in guest.out("dmesg")
    assert guest.read(BATCH) == "auto"


def test_parent_and_description(guest):
    with path(guest, "shortcut"):
        shown = guest.out("cd /sys/class/infiniband/rxe0; echo x >node_desc; cat parent node_desc")
    assert shown.split() == ["dummy0", "x"]


def test_the_rate_follows_the_netdev(guest):
    """A veth claims 10 Gb/s. One end has no carrier until the other is up."""
    rate = "$(</sys/class/infiniband/rxe0/ports/1/rate)"
    guest.run("modprobe weft_rxe; ip link add veth0 type veth peer name veth1\n"
              "rdma link add rxe0 type rxe netdev veth0")
    assert guest.out(f"echo {rate}").startswith("2.5 Gb")
    guest.run("ip link set veth0 up; ip link set veth1 up")
    guest.wait_until(f"[[ {rate} = '10 Gb'* ]]")
    guest.run("rdma link delete rxe0; ip link delete veth0")


@pytest.mark.parametrize("name", ["loopback", "wire"])
def test_roce_v1(guest, name):
    with smc.roce_v1(guest), path(guest, name) as link, counting(link.client) as growth:
        assert guest.read("/sys/class/infiniband/rxe0/ports/1/gid_attrs/types/2") == "IB/RoCE v1"
        assert mix(link, "--rounds 1 --operations 16", gid=2)
    assert growth["sent_pkts"] and not growth["shortcut_pkts"]
