# SPDX-License-Identifier: GPL-2.0
"""What is on the wire: InfiniBand frames as tshark reads them, and Omni-Path's 8K and 16B."""

import struct
import zlib
from collections import Counter
from contextlib import closing
from signal import SIGCONT, SIGINT, SIGSTOP

import pytest
from scapy.utils import RawPcapNgReader

from harness.subnet import KINDS, LID_PAGE, capture, local_subnet, port_counters, tshark
from harness.verbs import counting, grown, mix, port

pytestmark = pytest.mark.kernel("uml")

INFINIBAND, PRIVATE = 197, 147
ERF_HEADER = 16
# The bytes of headers and CRCs for each opcode of an RC WRITE.
WRITE_OVERHEAD = {"6": 42, "7": 26, "8": 26, "9": 30, "10": 42, "11": 46}
MTU_8K = "--mtu-code 6"


def frames_of(path, link_type):
    with closing(RawPcapNgReader(str(path))) as reader:
        return [frame[ERF_HEADER * (link_type == INFINIBAND):] for frame, meta in reader
                if meta.linktype == link_type]


@pytest.mark.parametrize("kind", KINDS)
def test_tshark_decodes_them(guest, kind):
    with local_subnet(guest, kind, "shortcut") as subnet:
        lids = {str(end.lid) for end in subnet.adapters}
        gids = {end.read(f"{end.sysfs}/gids/0") for end in subnet.adapters}
        with capture(subnet.server) as path:
            subnet.manager.start()
            mix(subnet, "--rounds 1 --only write --one-way")
            mix(subnet, "--rounds 1 --only read,atomic --max-length 9000")
            mix(subnet, "--rounds 1 --type ud --max-length 4096 --operations 16", gid=0)
            port_counters(subnet.server, subnet.client.lid)

    names = ("lrh.vl lrh.dlid lrh.slid lrh.pktlen bth.opcode bth.p_key bth.destqp reth.dmalen "
             "bth.padcnt grh.paylen mad.mgmtclass portinfo.lid").split()
    rows = tshark(path, "infiniband", "frame.len", *(f"infiniband.{name}" for name in names))
    assert len(rows) == len(frames_of(path, INFINIBAND))
    packets = [dict(zip(["size", *names], row)) for row in rows]
    for packet in packets:
        assert int(packet["size"]) == 4 * int(packet["lrh.pktlen"]) + 2
        assert (int(packet["lrh.vl"], 0) == 15) == (int(packet["bth.destqp"], 0) == 0)
        assert packet["grh.paylen"] in ("", str(int(packet["size"]) - 50))
    data = [packet for packet in packets if int(packet["bth.destqp"], 0) > 1]
    assert all({packet["lrh.dlid"], packet["lrh.slid"]} == lids for packet in data)
    assert {packet["bth.p_key"] for packet in data} == {"65535"}
    opcodes = {int(packet["bth.opcode"]) for packet in data}
    assert opcodes >= {6, 7, 8, 10, 12, 16, 18, 19, 20, 100}
    writes = [packet for packet in data if packet["bth.opcode"] in WRITE_OVERHEAD]
    assert sum(int(packet["reth.dmalen"] or 0) for packet in writes) == sum(
        int(packet["size"]) - int(packet["bth.padcnt"]) - WRITE_OVERHEAD[packet["bth.opcode"]]
        for packet in writes) > 100_000
    assert {packet["mad.mgmtclass"] for packet in packets} >= {"0x81", "0x04"}
    assert {str(int(packet["portinfo.lid"], 0)) for packet in packets
            if packet["portinfo.lid"]} & lids
    assert {int(source.rpartition("::")[2].split(":")[-1], 16) for source, in
            tshark(path, "infiniband.grh", "infiniband.grh.sgid")} == {
                int(gid[-4:], 16) for gid in gids}
    assert not tshark(path, "_ws.malformed && infiniband.bth.destqp <= 1", "frame.number")


@pytest.mark.parametrize("way", ["shortcut", "frames", "cable"])
def test_verbs_reach_an_extended_lid_in_16b_packets(guest, way):
    with local_subnet(guest, "hfi1", way) as subnet:
        for end in subnet.adapters:
            end.wait_until(f"grep :0006:6a00:0011:{end.lid:04x} {end.sysfs}/gids/1")
        for options in ("", MTU_8K, "--type uc", "--type ud --max-length 4096"):
            with counting(*subnet.adapters) as growth:
                verified = mix(subnet, f"--rounds 1 {options}", gid=1)
            assert growth["sent_16b_pkts"] == growth["rcvd_16b_pkts"] > verified / 8192
            assert not grown(growth, "drop_bad", "drop_wrong")


def test_16b_packets_carry_a_grh_to_an_ordinary_gid(guest):
    """Only the sender names an extended LID, so the packet must say which GID it is for."""
    with local_subnet(guest, "hfi1", "frames") as subnet:
        for end in subnet.adapters:
            end.wait_until(f"grep :0006:6a00:0011:{end.lid:04x} {end.sysfs}/gids/1")
        with capture(subnet.server) as path:
            guest.run(f"verbs-mix --rounds 1 {port(subnet.client, 1)} {port(subnet.server, 0)}")

    seconds = [struct.unpack_from("<Q", frame, 8)[0] for frame in frames_of(path, PRIVATE)]
    assert {second & 0xff for second in seconds} == {9, 10}


def test_the_layout_of_16b_packets(guest):
    with local_subnet(guest, "hfi1", "shortcut") as subnet:
        lids = {LID_PAGE | end.lid for end in subnet.adapters}
        with capture(subnet.server) as path:
            mix(subnet, f"--rounds 1 {MTU_8K}", gid=1)

    pads = Counter()
    for frame in frames_of(path, PRIVATE):
        first, second = struct.unpack_from("<QQ", frame)
        assert (first >> 61, first >> 20 & 0x7ff, second & 0xff) == (0b110, len(frame) / 8, 9)
        assert {first & 0xfffff | (second >> 8 & 15) << 20,
                first >> 32 & 0xfffff | (second >> 12 & 15) << 20} == lids
        assert second >> 16 == 0xffff and frame[-1] == 0x40 | frame[17] >> 4 & 7
        masked = struct.pack("<QQ", first | 1 << 31 | 0x1ff << 52, second | 0xff << 48)
        assert zlib.crc32(masked + frame[16:20] + b"\xff" + frame[21:-5]) == \
            int.from_bytes(frame[-5:-1], "little")
        pads[frame[-1] & 7] += 1
    assert len(pads) == 8
    assert 8192 < max(map(len, frames_of(path, PRIVATE))) < 8192 + 64


def test_only_hfi1_has_the_8k_mtu(guest):
    with local_subnet(guest, "hfi1", "cable") as subnet:
        with capture(subnet.server) as path:
            mix(subnet, f"--rounds 1 {MTU_8K}")
    largest = max(frames_of(path, INFINIBAND), key=len)
    assert len(largest) > 8192 and 4 * int.from_bytes(largest[4:6], "big") + 2 == len(largest)

    with local_subnet(guest, "qib", "shortcut"):
        refused = guest.run(f"verbs-mix {MTU_8K} hca0 hca1", check=False)
        assert refused.status and "Invalid argument" in refused.output


def test_an_interrupted_capture_writes_what_it_was_behind_on(guest):
    with local_subnet(guest, "qib", "shortcut") as subnet:
        with guest.start("exec weft-fabric capture /shared/frames.pcapng") as process:
            process.expect("capturing")
            process.signal(SIGSTOP)
            with counting(*subnet.adapters) as growth:
                mix(subnet, "--rounds 1 --only write --max-length 999")
            process.signal(SIGINT)
            process.signal(SIGCONT)
            process.wait()
    assert len(frames_of(guest.shared / "frames.pcapng", INFINIBAND)) >= growth["sent_pkts"] > 50
