# SPDX-License-Identifier: GPL-2.0
"""What an administrator can see: counters, tracepoints, resources and the log."""

import re
from collections import Counter
from contextlib import contextmanager
from signal import SIGCONT, SIGSTOP

import pytest

from harness.verbs import counting, mix, path, ports, wait_for_counter
from rig.topology import loopback, use_driver

pytestmark = pytest.mark.kernel("uml")

TRACING = "/sys/kernel/tracing"


@contextmanager
def tracing(guest, *events):
    """A list that, after the block, holds the lines that the events wrote."""
    lines = []
    guest.run(f"mountpoint -q {TRACING} || mount -t tracefs none {TRACING}; cd {TRACING}\n"
              f"echo 8192 >buffer_size_kb; : >trace; echo {' '.join(events)} >set_event")
    try:
        yield lines
    finally:
        guest.run(f": >{TRACING}/set_event")
    lines += guest.out(f"grep -v '^#' {TRACING}/trace").splitlines()


def gid_table(end):
    return end.out(f"cd /sys/class/infiniband/{end.dev}/ports/1; cat gids/{{0..2}} "
                   "gid_attrs/types/{0..2}")


def test_counter_names_and_gid_order_are_those_of_in_tree_rxe(guest):
    with loopback(guest, "intree") as link:
        names, gids = list(link.server.counters()), gid_table(link.server)
    with loopback(guest, "weft") as link:
        assert list(link.server.counters())[:len(names)] == names
        assert gid_table(link.server) == gids


def test_counters_agree_with_the_traffic(guest):
    with path(guest, "namespaces") as link:
        with counting(link.client) as sender, counting(link.server) as receiver:
            mix(link, "--one-way --only send --qps 1 --operations 50 --rounds 2 --max-length 4096")
    assert sender["sent_pkts"] == receiver["rcvd_pkts"] == 100
    assert sender["rdma_sends"] == receiver["rdma_recvs"] == 100
    assert 0 < receiver["sent_pkts"] == sender["rcvd_pkts"] <= 100
    assert sender["sent_bytes"] == receiver["rcvd_bytes"] > 100 * 12
    assert receiver["sent_bytes"] == sender["rcvd_bytes"] == 16 * sender["rcvd_pkts"]


def test_tracepoints_show_packets_completions_and_states(guest):
    with path(guest, "wire") as link, tracing(guest, "weft:*") as lines:
        mix(link, "--one-way --only send --qps 1 --operations 10 --rounds 1 --max-length 4096")
    events = Counter(re.search(r": (weft_\w+):", line)[1] for line in lines)
    assert events["weft_completion"] >= 13
    assert events["weft_qp_state"] >= 6
    assert events["weft_tx"] == events["weft_rx"] > 10


def test_failed_qp_says_why_with_its_number(guest):
    with path(guest, "shortcut") as link:
        guest.run(f"dmesg -C; verbs-cases {ports(link)} retry_rnr_count_runs_out")
        assert re.search(r"rxe0.*QP (0x)?[0-9a-f]+.*RNR", guest.out("dmesg"), re.I)


def test_srq_context_is_shown(guest):
    with path(guest, "shortcut") as link, \
            guest.start(f"verbs-cases {ports(link)} hold_srq") as holder:
        holder.expect("^ready")
        shown = guest.out("rdma resource show srq -dd")
    context = {name: int(value) for name, value in re.findall(r"drv_(\w+) (\d+)", shown)}
    assert (context["posted"], context["limit"], context["claimed"]) == (100, 17, 0)
    assert context["wqe_cnt"] >= 1000 and context["max_gs"] >= 3
    assert 1 << context["wqe_shift"] >= 16 * context["max_gs"]


@pytest.mark.parametrize("options", ["", "--srq", "--type ud --max-length 4096"])
def test_same_host_path_allocates_nothing_for_a_message(guest, options):
    """ib_uverbs allocates once for each doorbell, which also shows that tracing works."""
    with path(guest, "shortcut") as link, \
            guest.start(f"exec verbs-mix --seconds 600 {options} {ports(link)}") as load:
        load.expect("^running")
        load.signal(SIGSTOP)
        goal = link.server.counters()["shortcut_pkts"] + 1000
        with tracing(guest, "kmem:kmalloc", "kmem:kmem_cache_alloc") as lines:
            load.signal(SIGCONT)
            wait_for_counter(link.server, "shortcut_pkts", goal)
            load.signal(SIGSTOP)
    sites = Counter(re.findall(r"verbs-mix.*call_site=(\w+)\S*( \[\w+\])?", "\n".join(lines)))
    doorbells = sum(sites.pop(site) for site in list(sites) if site[0] == "ib_uverbs_post_send")
    assert doorbells > 300
    assert not [site for site, n in sites.items() if "weft" in site[1] or n > doorbells / 10]


@pytest.mark.parametrize("first, second", [("weft", "rdma_rxe"), ("intree", "weft_rxe")])
def test_second_rxe_driver_fails_and_names_the_first(guest, first, second):
    """It does so before the first has a device, and so perhaps before it has the UDP port."""
    use_driver(guest, first)
    assert guest.run(f"dmesg -C; modprobe {second}", check=False).status
    assert {"weft_rxe", "rdma_rxe"} <= set(re.findall(r"\w+", guest.out("dmesg")))
    with loopback(guest, first) as link:
        assert mix(link, "--rounds 1")
    use_driver(guest, "weft")
