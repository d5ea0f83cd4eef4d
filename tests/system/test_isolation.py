# SPDX-License-Identifier: GPL-2.0
"""What an unprivileged user, or a stranger on the network, cannot do."""

import random
import re
from contextlib import contextmanager

import pytest

from harness import roce, smc
from harness.puppet import RTS, puppet_on_veth
from harness.subnet import local_subnet
from harness.verbs import counting, grown, kernel_kib, path, port, ports

pytestmark = pytest.mark.kernel("uml")

NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"

# The program is copied because its folder in the cache may be closed to other users.
AS_NOBODY = f"ulimit -l 65536; cp $(type -p verbs-cases) /run; exec {NOBODY} /run/verbs-cases"

UNPRIVILEGED = """isolation_key error_bad_local error_bad_remote ring_no_key ring_unknown
    region_is_never region_keys isolation_pinned isolation_new_rings isolation_completions"""
GROUP = "/sys/fs/cgroup/small"


@pytest.fixture
def link(guest):
    with path(guest, "shortcut") as link:
        yield link


@contextmanager
def control_group(guest, limit):
    """A command that moves its shell into a new group, in which nothing may be killed."""
    guest.run(f"""
        mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup
        echo +memory >/sys/fs/cgroup/cgroup.subtree_control
        mkdir {GROUP}; echo {limit} >{GROUP}/memory.max""")
    yield f"echo $$ >{GROUP}/cgroup.procs;"
    assert "oom_kill 0" in guest.read(f"{GROUP}/memory.events")
    guest.wait_until(f"rmdir {GROUP}")


def check_unprivileged(link, stranger):
    """`stranger` is a port whose address is not the server's."""
    guest = link.server.guest
    guest.run(f"{AS_NOBODY} {ports(link)} {' '.join(UNPRIVILEGED.split())}")
    with counting(link.server) as growth:
        guest.run(f"{AS_NOBODY} {stranger} {port(link.server)} isolation_stranger")
    assert set(grown(growth, "drop_")) == {"drop_wrong_source"}


@pytest.mark.parametrize("name", ["shortcut", "loopback"])
def test_unprivileged_on_roce(guest, name):
    with path(guest, name) as link:
        guest.run("ip address add 192.0.2.9/24 dev dummy0")
        check_unprivileged(link, port(link.client, "192.0.2.9"))


@pytest.mark.parametrize("kind, way", [("qib", "shortcut"), ("hfi1", "frames")])
def test_unprivileged_on_a_subnet(guest, kind, way):
    with local_subnet(guest, kind, way) as subnet:
        check_unprivileged(subnet, port(subnet.client))


@pytest.mark.parametrize("command", [
    "rdma link add rxe1 type rxe netdev lo", "rdma link delete rxe0",
    "/run/weft/weft-fabric add 192.0.2.2", "/run/weft/weft-fabric capture /dev/null",
], ids=["add", "delete", "cable", "capture"])
def test_only_root_administers(guest, link, command):
    guest.run("modprobe weft_fabric; cp -r $(dirname $(realpath $(type -p weft-fabric))) /run")
    refused = guest.run(f"{NOBODY} {command}", check=False)
    assert refused.status and re.search("not permitted|needs root", refused.output)


def test_queues_are_charged_to_the_control_group(guest, link):
    with control_group(guest, "32M") as enter:
        guest.run(f"{enter} {AS_NOBODY} {ports(link)} isolation_charged")


@pytest.mark.needs("SMC")
def test_smc_buffers_are_charged_to_the_control_group(guest, link):
    """Their 256 KiB each would be twice the limit, so the later connections must use TCP."""
    with smc.loaded(guest), smc.echo_server(link.server, command="serve-and-hoard"), \
            control_group(guest, "8M") as enter, \
            smc.echo(link, "idle", 64, run=f"{enter} {smc.RUN}") as client:
        client.expect("^idle")
        assert 4 <= smc.outcomes(link.client)["client-v2"] < 32


def charged(kind):
    """Shell text for the bytes of a kind that the control group pays for."""
    return f"$(sed -n 's/^{kind} //p' {GROUP}/memory.stat)"


@pytest.mark.needs("SMC")
def test_a_listener_pays_for_what_it_accepts(guest, link):
    """One client gets SMC and the other TCP. Neither reads its echo, so buffers fill."""
    flood = (f"import socket; peer = socket.create_connection(('{link.server.ip4}', 7007)); "
             "print('connected', flush=True); peer.sendall(bytes(1 << 26))")
    with smc.loaded(guest), control_group(guest, "64M") as enter:
        with smc.echo_server(link.server, run=f"{enter} {smc.RUN}"):
            before = guest.out(f"echo {charged('kernel')}")
            with link.client.start(f'{smc.RUN} python3 -c "{flood}"') as client:
                client.expect("^connected")
                guest.wait_until(f"(({charged('kernel')} > {before} + 256 * 1024))")
            with link.client.start(f'exec python3 -c "{flood}"') as client:
                client.expect("^connected")
                guest.wait_until(f"(({charged('sock')} > 32 * 1024))")
        guest.wait_until(f"(({charged('sock')} == 0))")


def test_failing_qps_do_not_flood_the_log(guest, link):
    guest.run(f"dmesg -C; {AS_NOBODY} {ports(link)} isolation_noisy")
    assert len(guest.out("dmesg").splitlines()) < 200


def test_packet_flood_grows_neither_memory_nor_the_log(guest):
    dice = random.Random(1)
    with puppet_on_veth(guest, ipv6=False) as qp:
        qp.connect()
        frames = [qp.frame(opcode, dice.randrange(1, 1 << 24), dice.randbytes(28), **fields)
                  for opcode in (roce.SEND_ONLY, roce.READ_LAST, roce.FETCH_ADD, 0x1f)
                  for fields in ({}, {"dqpn": 1}, {"pkey": 1}, {"icrc": 1},
                                 {"source": "192.0.2.3"}, {"traffic_class": 3})]
        qp.flood(100, *frames)
        before = kernel_kib(guest)
        guest.run("dmesg -C")
        with counting(qp.end) as growth:
            qp.flood(5000, *frames)
        assert sum(grown(growth, "drop_").values()) > 5000 * len(frames) / 2
        assert (guest.out("dmesg"), qp.load(0), qp.state()) == ("", b"", RTS)
        assert kernel_kib(guest) - before < 2048
