# SPDX-License-Identifier: GPL-2.0
"""IPoIB on InfiniBand and Omni-Path ports under opensm: MTUs, partitions and recovery."""

from contextlib import contextmanager
from signal import SIGCONT, SIGSTOP

import pytest

from harness import ipoib
from harness.ipoib import BLUE, BLUE_PKEY, MTU_2K, MTU_4K
from harness.subnet import diag, local_subnet
from rig.topology import use_driver

pytestmark = pytest.mark.kernel("uml-debug")


@contextmanager
def running(guest, partitions=MTU_4K, kind="qib", way="shortcut", **options):
    with (local_subnet(guest, kind, way, partitions=partitions) as subnet,
          ipoib.on_subnet(subnet, **options) as hosts):
        yield subnet, hosts


def await_all(hosts, name, value):
    for host in (hosts.server, hosts.client):
        host.await_attribute(name, value)


def ping(hosts):
    hosts.client.run(f"ping -c1 -w60 -i0.1 {hosts.server.ip4}")


def test_every_size_at_4k(guest):
    with running(guest) as (_, hosts):
        ipoib.exchange(hosts, 4092)
        ipoib.check_mtu(hosts, 4092)
        ipoib.ping_every_size(hosts, 4092)
        ipoib.check_no_errors(hosts)


@pytest.mark.parametrize("kind, way, partitions, mtu", [
    ("qib", "frames", "", 2044),
    ("qib", "cable", MTU_4K, 4092),
    ("hfi1", "shortcut", "", 2044),
    ("hfi1", "frames", MTU_4K, 4092),
], ids=lambda value: str(value)[:8])
def test_traffic(guest, kind, way, partitions, mtu):
    with running(guest, partitions, kind, way) as (_, hosts):
        ipoib.exchange(hosts, mtu)
        ipoib.check_mtu(hosts, mtu)
        ipoib.check_no_errors(hosts)


def test_a_child_follows_its_partition(guest):
    with running(guest, MTU_2K + BLUE, pkey=1) as (subnet, hosts):
        assert hosts.client.attribute("pkey") == "0x8001"
        ipoib.exchange(hosts, 4092)

        subnet.manager.start(MTU_2K)
        await_all(hosts, "carrier", 0)
        subnet.manager.start(MTU_2K + "Red=0x0002 : ALL=full;\n" + BLUE)
        await_all(hosts, "carrier", 1)
        ipoib.exchange(hosts, 4092)


def test_partitions_are_apart(guest):
    with running(guest, MTU_4K + BLUE.replace(", Q_Key=0x1234", ""), pkey=BLUE_PKEY) as (_, hosts):
        ping(hosts)
        parent = ipoib.Host(guest, "ib0", 3)
        with ipoib.placed(parent):
            parent.bring_up()
            parent.await_attribute("carrier", 1)
            hosts.client.run(f"ip neighbour add {parent.ip4} dev {hosts.client.dev} "
                             f"lladdr {parent.attribute('address')}\n"
                             f"echo >/dev/udp/{parent.ip4}/9")
            ping(hosts)
            assert parent.attribute("statistics/rx_packets") == "0"


def test_traffic_outlives_the_manager_and_follows_its_changes(guest):
    with running(guest, MTU_2K) as (subnet, hosts):
        ipoib.exchange(hosts, 2044)
        with ipoib.echoing(hosts) as client:
            subnet.manager.stop()
            ipoib.send(client, f"tcp {hosts.server.ip4} 1000000")

        losses = hosts.client.attribute("carrier_down_count")
        subnet.manager.start(MTU_2K)
        ipoib.exchange(hosts, 2044)
        assert hosts.client.attribute("carrier_down_count") == losses

        with ipoib.busy(hosts):
            subnet.manager.start(MTU_4K)
            await_all(hosts, "mtu", 4092)
        ipoib.exchange(hosts, 4092)


def test_new_lids(guest):
    with running(guest) as (subnet, hosts):
        ping(hosts)
        subnet.manager.stop()
        guest.write("/run/opensm/guid2lid", f"{subnet.server.guid} 0x0021 0x0021\n\n"
                                            f"{subnet.client.guid} 0x0022 0x0022\n\n")
        subnet.manager.start(MTU_4K)
        assert (subnet.server.lid, subnet.client.lid) == (0x21, 0x22)
        ipoib.exchange(hosts, 4092)


def test_port_bounce(guest):
    with running(guest) as (subnet, hosts):
        with ipoib.busy(hosts):
            diag(subnet.server, "ibportstate -D 0,1 2 disable")
            hosts.client.await_attribute("carrier", 0)
            diag(subnet.server, "ibportstate -D 0,1 2 enable")
            hosts.client.await_attribute("carrier", 1)
        ipoib.exchange(hosts, 4092)


@pytest.mark.parametrize("pkey", [None, BLUE_PKEY, 0xffff])
def test_rdma_cm_resolves_addresses(guest, pkey):
    with running(guest, MTU_4K + BLUE, pkey=pkey) as (_, hosts):
        ipoib.exchange(hosts, 4092, stream=1)
        for address in (hosts.server.ip4, hosts.server.ip6):
            hosts.rping(address)


def test_an_interface_goes_only_with_its_port(guest):
    with local_subnet(guest, "qib", "shortcut") as subnet, ipoib.driver(guest):
        guest.run("ip link add ib0.8005 link ib0 up type ipoib pkey 5; ip link delete ib0\n"
                  "ip netns add away; ip link set ib0 netns away; ip -n away link set ib0 up\n"
                  "ip netns delete away")
        guest.wait_until("ip link show ib0")
        assert "ib0.8005@ib0: <NO-CARRIER" in guest.out("ip link show ib0.8005")

        guest.run(f"rdma link delete {subnet.server.dev}")
        assert guest.out("ls -d /sys/class/net/ib*") == "/sys/class/net/ib1"


def test_unloading_under_traffic_with_a_lookup_open(guest):
    with running(guest, way="frames") as (subnet, hosts), ipoib.busy(hosts):
        subnet.manager.process.signal(SIGSTOP)
        hosts.client.run("ip neighbour add 198.51.100.9 dev ib1 lladdr 00:00:00:11:fe:80"
                         + ":01" * 14 + "\necho >/dev/udp/198.51.100.9/9")
        guest.run("rmmod weft_ipoib")
        subnet.manager.process.signal(SIGCONT)
        hosts.client.run("[[ ! -e /sys/class/net/ib1 ]]")


def test_removing_the_adapter_under_traffic(guest):
    with running(guest, way="frames") as (subnet, hosts), ipoib.busy(hosts):
        guest.run(f"rdma link delete {subnet.client.dev}")
        hosts.client.run("[[ ! -e /sys/class/net/ib1 ]]")


def test_a_netdev_does_not_wait_for_a_manager_that_has_gone(guest):
    """ib_core asks to leave each group for 12 s, and the kernel complains of a netdev after 10."""
    with running(guest) as (subnet, _):
        subnet.manager.stop()
        netdev = subnet.client.netdev
        use_driver(guest, "weft")
        guest.run(f"rdma link add rxe0 type rxe netdev {netdev}; ip link delete {netdev}")
        assert guest.out("ls /sys/class/infiniband")
        guest.wait_until("sleep 1; [[ ! $(ls /sys/class/infiniband) ]]")
