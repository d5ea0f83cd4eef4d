# SPDX-License-Identifier: GPL-2.0
"""RoCEv2 frames as scapy builds and reads them, on the host."""

import struct
import zlib
from contextlib import contextmanager
from signal import SIGINT

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap

UDP_PORT = 4791

SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY = 0x00, 0x01, 0x02, 0x04
WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, WRITE_ONLY = 0x06, 0x07, 0x08, 0x0a
READ_REQUEST, READ_FIRST, READ_MIDDLE, READ_LAST, READ_ONLY = range(0x0c, 0x11)
ACKNOWLEDGE, ATOMIC_ACKNOWLEDGE, FETCH_ADD = 0x11, 0x12, 0x14
UC, UD, CNP = 0x20, 0x60, 0x81

ACK, NAK_SEQUENCE, NAK_INVALID, NAK_ACCESS = 0x1f, 0x60, 0x61, 0x62


def reth(address, rkey, length):
    return struct.pack("!QII", address, rkey, length)


def aeth(syndrome=ACK):
    return struct.pack("!I", syndrome << 24)


def body(frame):
    """What follows the BTH, without the pad and the ICRC."""
    payload = bytes(frame[BTH].payload)
    return payload[:len(payload) - frame[BTH].padcount]


def ipv6_icrc(frame):
    """scapy computes the ICRC for IPv4 only."""
    covered = bytearray(bytes(frame[IPv6])[:-4])
    covered[0] |= 0x0f
    # The traffic class and flow label, the hop limit, UDP's checksum and the BTH's fifth byte.
    for offset in (1, 2, 3, 7, 46, 47, 52):
        covered[offset] = 0xff
    return struct.pack("<I", zlib.crc32(b"\xff" * 8 + covered))


def right_icrc(frame):
    return frame[BTH].compute_icrc(b"") if IP in frame else ipv6_icrc(frame)


def check_frame(frame):
    """The frame is one whole packet, padded to four bytes, with the right ICRC."""
    datagram = bytes(frame[UDP])
    assert frame[UDP].len == len(datagram) and len(datagram) % 4 == 0, repr(frame)
    assert datagram[-4:] == right_icrc(frame), repr(frame)


def build(mac, source, destination, bth, rest=b"", traffic_class=0):
    """The bytes of a frame to `mac`. `bth` holds the fields of scapy's BTH."""
    if ":" in source:
        network = IPv6(src=source, dst=destination, tc=traffic_class)
    else:
        network = IP(src=source, dst=destination, tos=traffic_class, flags="DF", id=0x4242)
    pad = -len(rest) % 4
    fields = {"padcount": pad, **({"icrc": 0} if ":" in source else {}), **bth}
    frame = bytes(Ether(src="02:00:00:00:00:ff", dst=mac) / network
                  / UDP(sport=0xc123, dport=UDP_PORT, chksum=0) / BTH(**fields)
                  / (rest + bytes(pad)))
    if ":" in source and "icrc" not in bth:
        return frame[:-4] + ipv6_icrc(Ether(frame))
    return frame


@contextmanager
def capture(end, expression, count, netdev=None):
    """A list that, after the block, holds the first `count` frames that a netdev received."""
    frames = []
    # tcpdump gives a file that it opens to root, which the share of an ordinary user refuses.
    with end.start(f"exec tcpdump -Z root -n -p -Q in -B 8192 -s 9200 --immediate-mode "
                   f"-i {netdev or end.netdev} -c {count} -w - '{expression}' >/shared/capture"
                   ) as tcpdump:
        tcpdump.expect("listening on")
        try:
            yield frames
            tcpdump.wait(timeout=30)
        finally:
            tcpdump.stop(SIGINT)
    frames += rdpcap(str(end.guest.shared / "capture"))
