# SPDX-License-Identifier: GPL-2.0
"""Cables between the switches of namespaces, and the command that lays them."""

import re
from contextlib import contextmanager

import pytest

from harness import cable_peer
from harness.subnet import KINDS, diag, port_counters, switch_lid, wait_for_route
from harness.verbs import counting, grown, kernel_kib, mix, ports, under_load
from rig.subnet import switches
from rig.topology import batch

pytestmark = pytest.mark.kernel("uml-debug")

NO_SWEEPS = "-s 0"

# A veth receives on whichever CPU empties the sender's queue, so with several it reorders.
KEEP_ORDER = "(($(nproc) == 1)) || echo 1 | tee /sys/class/net/veth0/queues/rx-*/rps_cpus"


def states(end):
    return re.findall(r"state (\w+)", end.out("weft-fabric list"))


def switches_crossed(subnet):
    trace = diag(subnet.server, f"ibtracert {subnet.server.lid} {subnet.client.lid}", check=False)
    return trace.count("-> switch") * ("To ca" in trace)


@pytest.mark.parametrize("kind", KINDS)
def test_a_ring_reroutes_under_load(guest, kind):
    with switches(guest, kind, count=3, options=NO_SWEEPS) as subnet:
        first, middle, last = subnet.adapters
        assert switches_crossed(subnet) == 2
        with under_load(guest, f"--timeout 19 {ports(subnet)}"):
            first.run(f"weft-fabric pull {last.ip4}")
            wait_for_route(subnet, 3)
            assert (states(first), states(last)) == (["Active", "Pulled"], ["Down", "Active"])
            relayed = port_counters(first, switch_lid(middle), 2)["PortRcvData"]
            first.wait_until(f"(($(perfquery -C {first.dev} {switch_lid(middle)} 2 "
                             f"| sed -n 's/^PortRcvData:\\.*//p') > {relayed} + 100000))")
            first.run(f"weft-fabric plug {last.ip4}")
            wait_for_route(subnet, 2)


@pytest.mark.parametrize("mtu, ipv6", [(1500, False), (1280, True), (9000, True), (300, False)])
def test_any_network_carries_full_frames(guest, mtu, ipv6):
    with switches(guest, "hfi1", mtu=max(mtu, 1280), ipv6=ipv6) as subnet:
        for end in subnet.adapters:
            end.run(f"ip link set veth0 mtu {mtu}\n"
                    f"ethtool -K veth0 tx-udp-segmentation off gro {'on' if ipv6 else 'off'}")
        with counting(*subnet.adapters) as growth:
            assert mix(subnet, "--rounds 2 --mtu-code 6 --depth 4") > 1e6
        assert not grown(growth, "drop_bad", "drop_truncated")
        fragments = subnet.client.out("nstat -asz IpFragCreates Ip6FragCreates").split()[2::3]
        assert any(map(int, fragments)) == (mtu < 576)


def test_a_lossy_network_loses_no_data(guest):
    with switches(guest) as subnet:
        for end in subnet.adapters:
            end.run("ethtool -K veth0 tx-udp-segmentation off\n"
                    "tc qdisc add dev veth0 root netem loss 1% duplicate 1%")
        with counting(*subnet.adapters) as growth:
            assert mix(subnet, "--rounds 3 --timeout 15") > 1e6
        assert grown(growth, "rcvd_seq_err") and not grown(growth, "drop_bad")


@pytest.mark.parametrize("gid", [None, 1], ids=["9B", "16B"])
def test_a_slow_cable_marks_packets_and_drops_none(guest, gid):
    with switches(guest, "hfi1") as subnet:
        for end in subnet.adapters:
            end.run(f"{KEEP_ORDER}\n"
                    "tc qdisc add dev veth0 root tbf rate 100mbit burst 70k limit 20m")
        with counting(*subnet.adapters) as growth:
            mix(subnet, "--rounds 1 --only write --qps 8 --operations 8 --max-length 1000000",
                gid=gid)
        assert growth["sent_cnp"] and growth["rcvd_cnp"] and not growth["rcvd_seq_err"]


def test_silence_in_one_direction_takes_both_ends_down(guest):
    with switches(guest) as subnet:
        server, client = subnet.server, subnet.client
        server.run("tc qdisc add dev veth0 root netem loss 100%")
        for end in (client, server):
            end.wait_until("weft-fabric list | grep Down")
        subnet.manager.stop()
        server.run("tc qdisc delete dev veth0 root")
        for end in (client, server):
            end.wait_until("weft-fabric list | grep Init")
        subnet.manager.start()
        assert mix(subnet, "--rounds 1")


def test_the_command(guest):
    def refusal(arguments, prefix=""):
        run = near.run(f"{prefix} weft-fabric {arguments}", check=False)
        assert run.status and "Traceback" not in run.stderr
        return run.stderr

    with switches(guest) as subnet:
        near, far = subnet.adapters
        assert re.fullmatch(r"port 2 peer 192.0.2.2 udp 14791 state Active "
                            r"switch 0x06\w{14} port 2", near.out("weft-fabric list"))
        near.run("weft-fabric ADD $' [2001:DB8::2]\\r\\n' --port ' 99 '")
        far.run("weft-fabric add 2001:db8::1 --port 99")
        near.wait_until("weft-fabric list | grep 'port 3 peer 2001:db8::2 udp 99 state Active'")

        assert "a cable to this peer already" in refusal("add 192.0.2.2")
        assert "no cable to this peer" in refusal("pull 192.0.2.2 --port 98")
        assert "unicast" in refusal("add 0.0.0.0") and "unicast" in refusal("add ff02::1")
        assert "Network is unreachable" in refusal("add 198.51.100.1")
        assert "neither an address nor a known host" in refusal("add 192.0.2..2")
        assert "above 65535" in refusal("add 192.0.2.3 --port 70000")
        for arguments in ("add 192.0.2.3", "remove 192.0.2.2", "capture -"):
            assert "needs root" in refusal(arguments, "setpriv --bounding-set -net_admin")

        near.run("weft-fabric remove 192.0.2.2; weft-fabric remove 2001:db8::2 --port 99")
        assert near.out("weft-fabric list; ss -Hanu") == ""
        far.wait_until("[[ $(weft-fabric list | grep -c Down) = 2 ]]")


@contextmanager
def written_peer(guest):
    """The command that runs cable_peer.py at the far end of a cable."""
    guest.run(batch("netns add far", "link add veth0 up type veth peer name veth1 netns far",
                    "address add 192.0.2.1/24 dev veth0")
              + "ip netns exec far " + batch("link set veth1 up", *(
                  f"address add 192.0.2.{host}/24 dev veth1" for host in (2, 3)))
              + "weft-fabric add 192.0.2.2")
    yield (f"ip netns exec far /usr/bin/python3 -I '{cable_peer.__file__}' "
           "192.0.2.2 192.0.2.3 192.0.2.1")
    guest.run("weft-fabric remove 192.0.2.2; ip link delete veth0; ip netns delete far")


def test_a_peer_written_from_the_format(guest):
    with written_peer(guest) as peer:
        assert guest.out(peer) == "done"
        assert "state Init switch 0x0000000000001234 port 7" in guest.out("weft-fabric list")


def test_a_flood_grows_neither_memory_nor_the_log(boot):
    guest = boot("uml")
    with written_peer(guest) as peer:
        guest.run(peer)
        before = kernel_kib(guest)
        guest.run(f"dmesg -C; {peer} flood")
        assert int(guest.read("/sys/class/net/veth0/statistics/tx_packets")) > 10000
        assert guest.out("dmesg") == ""
        guest.wait_until("ss -Hanum | grep -q 'skmem:(r0,'")
        assert kernel_kib(guest) - before < 4096
