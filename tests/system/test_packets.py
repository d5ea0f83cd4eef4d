# SPDX-License-Identifier: GPL-2.0
"""One QP against a peer that is played by hand, with frames that scapy builds and checks."""

import random
import struct

import pytest

from harness import roce
from harness.puppet import (ERROR, FETCH_ADD, MTU, QKEY, READ, RETRY_EXCEEDED, RTS, SEND, SUCCESS,
                            UC, UD, WRITE, puppet_on_veth)
from harness.verbs import counting, grown

pytestmark = pytest.mark.kernel("uml-debug")

DATA = random.Random(1).randbytes(5 * MTU)


@pytest.fixture(scope="module", params=["ipv4", "ipv6"])
def idle_puppet(guest, request):
    with puppet_on_veth(guest, request.param == "ipv6") as puppet:
        yield puppet


@pytest.fixture
def qp(idle_puppet):
    idle_puppet.connect()
    return idle_puppet


def write_of_eight(qp, psn=0, **fields):
    return qp.frame(roce.WRITE_ONLY, psn, qp.reth(0, 8) + DATA[:8], **fields)


def with_flipped_bit(frame, offset):
    spoiled = bytearray(frame)
    spoiled[offset] ^= 1
    return bytes(spoiled)


def datagram(qkey=QKEY):
    return struct.pack("!II", qkey, 0x99) + DATA[:8]


def test_short_payloads_are_padded_and_the_icrc_covers_the_pad(qp):
    qp.store(DATA[:8])
    for length in range(8):
        qp.post(length, SEND, 0, length)
        frame, = qp.capture(1)
        assert (frame.opcode, frame.padcount) == (roce.SEND_ONLY, -length % 4)
        assert bytes(frame["BTH"].payload) == DATA[:length] + bytes(-length % 4)
        qp.send(roce.ACKNOWLEDGE, length, roce.aeth())
    assert qp.completions(8) == [(length, SUCCESS) for length in range(8)]


@pytest.mark.parametrize("migreq", [0, 1])
def test_short_payloads_are_accepted_with_either_migreq(qp, migreq):
    for length in range(8):
        qp.send(roce.WRITE_ONLY, length, qp.reth(0, length) + DATA[:length], migreq=migreq)
        qp.expect_ack(length)
        assert qp.load(length) == DATA[:length]


def test_each_segment_of_a_batch_is_a_whole_packet(qp):
    qp.store(DATA)
    qp.post(1, WRITE, 0, 4 * MTU + 1)
    bodies = qp.expect((roce.WRITE_FIRST, 0), *((roce.WRITE_MIDDLE, psn) for psn in (1, 2, 3)),
                       (roce.WRITE_LAST, 4))
    assert b"".join(bodies) == roce.reth(0x1000, 0x77, 4 * MTU + 1) + DATA[:4 * MTU + 1]


def test_a_new_qp_fills_its_queue_with_requests_in_flight(qp):
    """Its first request moves when the room for copies grows, and must be sent again as it was."""
    qp.store(DATA)
    sends = [(roce.SEND_ONLY, psn) for psn in range(12)]
    for number in range(12):
        qp.post(number, SEND, 4 * number, 4)
    assert b"".join(qp.expect(*sends)) == DATA[:48]
    qp.send(roce.ACKNOWLEDGE, 0, roce.aeth(roce.NAK_SEQUENCE))
    assert qp.expect(sends[0]) == [DATA[:4]]


def test_bad_packets_are_dropped_and_counted(qp):
    stranger = qp.peer[:-1] + "3"
    bad = [
        ("bad_icrc", with_flipped_bit(write_of_eight(qp), -1)),
        ("bad_icrc", with_flipped_bit(write_of_eight(qp), -5)),
        ("bad_version", write_of_eight(qp, version=1)),
        ("bad_opcode", qp.frame(0x1f, 0, DATA[:8])),
        ("bad_opcode", qp.frame(0xe4, 0, DATA[:8])),
        ("truncated", qp.frame(roce.WRITE_ONLY, 0, qp.reth(0, 0)[:12])),
        ("truncated", qp.frame(roce.FETCH_ADD, 0)),
        ("no_qp", write_of_eight(qp, dqpn=qp.qpn ^ 0x555)),
        ("no_qp", write_of_eight(qp, dqpn=0)),
        ("bad_pkey", write_of_eight(qp, pkey=0x8001)),
        ("wrong_source", write_of_eight(qp, source=stranger)),
        ("wrong_transport", qp.frame(roce.UC | roce.WRITE_ONLY, 0, qp.reth(0, 8) + DATA[:8])),
        ("bad_response", qp.frame(roce.ACKNOWLEDGE, 5, roce.aeth())),
    ]
    for reason, frame in bad:
        with counting(qp.end) as growth:
            qp.inject(frame)
        assert grown(growth, "drop_") == {f"drop_{reason}": 1}
    assert (qp.capture(0), qp.completions(0), qp.load(0), qp.state()) == ([], [], b"", RTS)
    qp.inject(write_of_eight(qp))
    qp.expect_ack(0)


def test_packet_cut_at_any_length_is_dropped(qp):
    whole = roce.Ether(write_of_eight(qp))
    cuts = []
    for length in range(len(whole["UDP"].payload)):
        cut = whole.copy()
        cut["UDP"].remove_payload()
        cut["UDP"].len = None
        for field in {"len", "plen", "chksum"} & set(cut.payload.fields):
            setattr(cut.payload, field, None)
        cuts.append(bytes(cut / bytes(whole["UDP"].payload)[:length]))
    with counting(qp.end) as growth:
        qp.inject(*cuts)
    assert sum(grown(growth, "drop_").values()) == len(cuts)
    assert (qp.capture(0), qp.load(0), qp.state()) == ([], b"", RTS)


@pytest.mark.parametrize("opcode, claimed, carried", [
    (roce.WRITE_ONLY, 8, 12), (roce.WRITE_ONLY, 12, 8), (roce.WRITE_ONLY, MTU + 4, MTU + 4),
    (roce.WRITE_FIRST, 8, MTU), (roce.WRITE_FIRST, 2 * MTU, MTU - 4), (roce.WRITE_LAST, 0, 8),
])
def test_ill_formed_request_gets_an_invalid_request_nak(qp, opcode, claimed, carried):
    qp.send(opcode, 0, qp.reth(0, claimed) + DATA[:carried])
    assert qp.expect((roce.ACKNOWLEDGE, 0))[0][0] == roce.NAK_INVALID
    assert (qp.load(0), qp.state()) == (b"", ERROR)


def test_gap_gets_one_nak_and_a_duplicate_is_not_run_again(qp):
    qp.inject(write_of_eight(qp, 1), write_of_eight(qp, 2))
    assert qp.expect((roce.ACKNOWLEDGE, 0))[0][0] == roce.NAK_SEQUENCE
    assert (qp.capture(0), qp.load(0)) == ([], b"")

    qp.store(struct.pack("<Q", 40))
    add = qp.frame(roce.FETCH_ADD, 0, struct.pack("!QIQQ", qp.address, qp.rkey, 2, 0))
    qp.inject(add, add)
    answers = qp.expect((roce.ATOMIC_ACKNOWLEDGE, 0), (roce.ATOMIC_ACKNOWLEDGE, 0))
    assert [answer[4:] for answer in answers] == [struct.pack("!Q", 40)] * 2
    assert qp.load(8) == struct.pack("<Q", 42)


@pytest.mark.parametrize("opcode, request_opcode, response, carried", [
    (READ, roce.READ_REQUEST, roce.READ_ONLY, DATA[:8]),
    (FETCH_ADD, roce.FETCH_ADD, roce.ATOMIC_ACKNOWLEDGE, DATA[7::-1]),
], ids=["read", "atomic"])
def test_ack_beyond_a_lost_response_causes_a_retry(qp, opcode, request_opcode, response, carried):
    qp.post(1, opcode, 0, 8)
    qp.post(2, SEND)
    first = qp.expect((request_opcode, 0), (roce.SEND_ONLY, 1))
    qp.send(roce.ACKNOWLEDGE, 1, roce.aeth())
    assert qp.expect((request_opcode, 0))[0] == first[0]
    assert (qp.completions(0), qp.load(0)) == ([], b"")
    qp.send(response, 0, roce.aeth() + carried)
    qp.send(roce.ACKNOWLEDGE, 1, roce.aeth())
    assert qp.completions(2) == [(1, SUCCESS), (2, SUCCESS)]
    assert qp.load(8) == DATA[:8]


def test_read_with_a_hole_is_asked_for_again_from_the_hole(qp):
    qp.post(1, READ, 0, 3 * MTU)
    qp.expect((roce.READ_REQUEST, 0))
    qp.send(roce.READ_FIRST, 0, roce.aeth() + DATA[:MTU])
    qp.send(roce.READ_LAST, 2, roce.aeth() + DATA[2 * MTU:3 * MTU])
    assert qp.expect((roce.READ_REQUEST, 1)) == [roce.reth(0x1000 + MTU, 0x77, 2 * MTU)]
    assert qp.completions(0) == []
    qp.send(roce.READ_FIRST, 1, roce.aeth() + DATA[MTU:2 * MTU])
    qp.send(roce.READ_LAST, 2, roce.aeth() + DATA[2 * MTU:3 * MTU])
    assert qp.completions(1) == [(1, SUCCESS)]
    assert qp.load(3 * MTU) == DATA[:3 * MTU]


def test_response_longer_than_the_read_writes_nothing_beyond_it(qp):
    qp.post(1, READ, 0, 8)
    qp.expect((roce.READ_REQUEST, 0))
    qp.send(roce.READ_ONLY, 0, roce.aeth() + DATA[:MTU])
    assert (1, SUCCESS) not in qp.completions(0)
    assert len(qp.load(8)) == 8


def test_read_replayed_after_a_zero_length_request_keeps_its_own_range(qp):
    qp.store(DATA[:MTU + 9])
    read = qp.frame(roce.READ_REQUEST, 0, qp.reth(1, MTU + 8))
    qp.inject(read)
    first = qp.expect((roce.READ_FIRST, 0), (roce.READ_LAST, 1))
    assert b"".join(body[4:] for body in first) == DATA[1:MTU + 9]
    qp.send(roce.WRITE_ONLY, 2, roce.reth(0xdead, 0xbeef, 0))
    qp.expect_ack(2)
    qp.inject(read)
    again = qp.expect((roce.READ_FIRST, 0), (roce.READ_LAST, 1))
    assert b"".join(body[4:] for body in again) == DATA[1:MTU + 9]
    qp.send(roce.READ_REQUEST, 1, qp.reth(1 + MTU, 8))
    assert qp.expect((roce.READ_ONLY, 1))[0][4:] == DATA[MTU + 1:MTU + 9]


def test_zero_byte_read_with_a_junk_key_is_answered_again(qp):
    for _ in range(2):
        qp.send(roce.READ_REQUEST, 0, roce.reth(0xdead, 0xbeef, 0))
        assert len(qp.expect((roce.READ_ONLY, 0))[0]) == 4
    qp.inject(write_of_eight(qp, 1))
    qp.expect_ack(1)


def test_nothing_is_resent_during_an_rnr_delay(qp):
    rnr_nak_of_655_ms = 0x20
    qp.connect(timeout=16)
    qp.post(1, SEND)
    qp.send(roce.ACKNOWLEDGE, 0, roce.aeth(rnr_nak_of_655_ms))
    with counting(qp.end) as growth:
        while qp.capture(0):
            pass
    assert growth["retry_exceeded_err"] == 0
    qp.expect((roce.SEND_ONLY, 0))
    qp.send(roce.ACKNOWLEDGE, 0, roce.aeth())
    assert qp.completions(1) == [(1, SUCCESS)]


def test_silent_peer_uses_up_the_retries(qp):
    qp.connect(timeout=12, retries=3)
    with counting(qp.end) as growth:
        qp.post(1, SEND)
        assert qp.completions(1) == [(1, RETRY_EXCEEDED)]
    assert growth["sent_pkts"] - growth["sent_probes"] == 4
    assert growth["retry_exceeded_err"] == 1


def test_congestion_mark_is_answered_by_a_cnp(qp):
    qp.inject(write_of_eight(qp, 0, traffic_class=0b10))
    qp.expect_ack(0)
    with counting(qp.end) as growth:
        qp.inject(write_of_eight(qp, 1, traffic_class=0b11))
        frames = {frame.opcode: frame for frame in qp.capture(2)}
        qp.send(roce.CNP, 0, bytes(16), becn=1)
    assert set(frames) == {roce.ACKNOWLEDGE, roce.CNP}
    assert (frames[roce.CNP].becn, roce.body(frames[roce.CNP])) == (1, bytes(16))
    assert (growth["sent_cnp"], growth["rcvd_cnp"], qp.state()) == (1, 1, RTS)


def test_uc_message_with_a_hole_is_dropped_and_its_receive_is_reused(qp):
    qp.connect(UC)
    qp.receive(1, 0, 3 * MTU)
    qp.send(roce.UC | roce.SEND_FIRST, 0, DATA[MTU:2 * MTU])
    qp.send(roce.UC | roce.SEND_LAST, 2, DATA[:8])
    assert qp.completions(0) == []
    qp.send(roce.UC | roce.SEND_ONLY, 3, DATA[:MTU])
    assert qp.completions(1) == [(1, SUCCESS)]
    assert (qp.load(MTU), qp.capture(0)) == (DATA[:MTU], [])


def test_datagram_brings_its_ip_header(qp):
    qp.connect(UD)
    good = qp.frame(roce.UD | roce.SEND_ONLY, 0, datagram())
    with counting(qp.end) as growth:
        qp.inject(good)
        qp.receive(1, 0, 48)
        qp.send(roce.UD | roce.SEND_ONLY, 0, datagram(QKEY + 1))
    assert grown(growth, "drop_") == {"drop_no_receive": 1, "drop_bad_qkey": 1}
    qp.inject(good)
    assert qp.completions(1) == [(1, SUCCESS)]
    header = good[14:54] if ":" in qp.peer else good[14:34]
    assert qp.load(48).endswith(header + DATA[:8])
