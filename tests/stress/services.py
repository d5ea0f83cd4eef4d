# SPDX-License-Identifier: GPL-2.0
"""Jobs for cables, IPoIB and SMC-R. Each upsets verified traffic, and then takes its device."""

import time
from contextlib import ExitStack

from harness import ipoib, smc
from harness.subnet import KINDS, diag, wait_for_route
from harness.verbs import ports, under_load

from .networks import SUBNETS, TIMEOUT, doomed, doomed_verbs, network, remove

UPSETS = 3

# At full tilt, the streams would starve the commands that upset them.
GENTLY = "exec nice -n 19"


def capture_briefly(end):
    with end.start("exec weft-fabric capture /dev/null") as capture:
        capture.expect("capturing", TIMEOUT)
        time.sleep(2)


def cables(guest, dice):
    """Cables are pulled and laid again, ports reset, and the subnet manager restarted."""
    with network(guest, f"{dice.choice(KINDS)}-cable", options="-s 2") as subnet:
        with under_load(guest, f"--timeout 16 --may-run-out --operations 16 {ports(subnet)}"):
            for _ in range(UPSETS):
                near, far = dice.sample(subnet.adapters, 2)
                dice.choice([
                    lambda: near.run(f"weft-fabric pull {far.ip4}; weft-fabric plug {far.ip4}"),
                    lambda: near.run(f"weft-fabric remove {far.ip4}; weft-fabric add {far.ip4}"),
                    lambda: diag(near, "ibportstate -D 0 1 reset", check=False),
                    lambda: capture_briefly(near),
                    subnet.manager.start,
                ])()
                subnet.wait_until_active()
                wait_for_route(subnet, 2)
        with doomed_verbs(subnet, dice):
            remove(subnet, dice)


def upset_ipoib(host, dice):
    group = f"239.1.{dice.randrange(256)}.1/32"
    host.run(dice.choice([
        f"ip link set {host.dev} down",
        f"ip link add child link {host.dev} up type ipoib; ip link delete child",
        f"ip address add {group} dev {host.dev} autojoin; ip address del {group} dev {host.dev}",
        f"ip link set {host.dev} mtu {dice.choice((1500, 2044))}",
        f"ethtool -K {host.dev} tso {dice.choice(('on', 'off'))}",
    ]))
    host.bring_up()


def interfaces(guest, dice):
    """IPoIB interfaces close, open and gain children and groups under TCP and multicast."""
    name = dice.choice(("shortcut", "namespaces", *SUBNETS))
    with network(guest, name) as link, \
            (ipoib.on_subnet if name in SUBNETS else ipoib.on_roce)(link) as hosts, \
            smc.echo_server(hosts.server, run=GENTLY), \
            hosts.client.start(f"exec ip-traffic load {hosts.server.ip4} {ipoib.GROUPS[0]}"):
        with smc.load(hosts, 2, run=GENTLY) as flow:
            for _ in range(UPSETS):
                upset_ipoib(dice.choice((hosts.server, hosts.client)), dice)
                flow()
        for host in (hosts.server, hosts.client):
            assert not host.out("nstat -as '*CsumErrors' | grep -v ^# || :")
        with doomed(smc.echo(hosts, "stream", 2, 0, run=GENTLY), "^progress"):
            if dice.random() < 0.3:
                guest.run("rmmod weft_ipoib", TIMEOUT)
            remove(link, dice)


def upset_smc(link, spare, dice):
    end = dice.choice((link.server, link.client, spare.server, spare.client))
    smc.wait_for_links(link.client, 2)
    end.run(f"rdma link delete {end.dev}; weft-smc >/dev/null\n"
            f"rdma link add {end.dev} type rxe netdev {end.netdev}", TIMEOUT)


def sockets(guest, dice):
    """SMC streams change links while connections come and go, and then lose their last."""
    with network(guest, "namespaces") as link, smc.loaded(guest), ExitStack() as stack:
        guest.run("ip link add veth2 netns ns0 type veth peer name veth3 netns ns1")
        stack.enter_context(smc.echo_server(link.server))
        with smc.second_path(link, ("veth2", "veth3")) as spare, smc.load(link, 3) as flow:
            stack.enter_context(doomed(link.client.start(
                f"echo begun; while :; do weft-smc-run echo-peer connections {link.server.ip4} "
                f"2000 || :; weft-smc-run echo-peer abort {link.server.ip4} || :; done"), "^begun"))
            for _ in range(UPSETS):
                upset_smc(link, spare, dice)
                flow()
        with doomed(smc.echo(link, "stream", 3, 0), "^progress"):
            remove(link, dice)


def local_sockets(guest, dice):
    """SMC on the short cut: many streams at once, whose ends are killed in either order."""
    with network(guest, "shortcut") as link, smc.loaded(guest):
        with smc.echo_server(link.server) as server:
            smc.echo(link, "stream", dice.randrange(2, 20), 200_000).wait(TIMEOUT)
            with doomed(smc.echo(link, "stream", 4, 0), "^progress"):
                time.sleep(dice.random())
                if dice.random() < 0.5:
                    server.stop()
                    remove(link, dice)
