# SPDX-License-Identifier: GPL-2.0
"""As much of netlink as Weft's commands need."""

import os
import socket
import struct
import sys
from collections.abc import Iterator

# linux/netlink.h and linux/genetlink.h
SOCK_DIAG, GENERIC = 4, 16
SOL_NETLINK, ADD_MEMBERSHIP, DROP_MEMBERSHIP, CAP_ACK, EXT_ACK = 270, 1, 2, 10, 11
REQUEST, ACK, DUMP = 0x1, 0x4, 0x300
ERROR, DONE, ERROR_TEXT = 2, 3, 1
CONTROLLER, GET_FAMILY, FAMILY_ID, FAMILY_NAME, GROUPS, GROUP_ID = 16, 3, 1, 2, 7, 2

Attributes = dict[int, bytes]


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def unpack_attributes(data: bytes) -> Attributes:
    attributes = {}
    while data:
        length, kind = struct.unpack_from("HH", data)
        attributes[kind & 0x3fff] = data[4:length]
        data = data[length + -length % 4:]
    return attributes


def number(data: bytes) -> int:
    return int.from_bytes(data, sys.byteorder)


def text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace").strip()


class Netlink:
    def __init__(self, protocol: int) -> None:
        self.socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol)
        for option in (CAP_ACK, EXT_ACK):
            self.socket.setsockopt(SOL_NETLINK, option, 1)

    def send(self, kind: int, body: bytes, flags: int) -> None:
        self.socket.send(struct.pack("IHHII", 16 + len(body), kind, REQUEST | flags, 1, 0) + body)

    def bodies(self) -> Iterator[bytes]:
        """Up to the end of an answer."""
        while True:
            data = self.socket.recv(1 << 16)
            while data:
                length, kind = struct.unpack_from("IH", data)
                body, data = data[16:length], data[length + -length % 4:]
                if kind not in (ERROR, DONE):
                    yield body
                elif code := -struct.unpack_from("i", body)[0]:
                    explanation = text(unpack_attributes(body[20:]).get(ERROR_TEXT, b""))
                    raise OSError(code, explanation or os.strerror(code))
                else:
                    return


class Family(Netlink):
    """A generic netlink family. Raises FileNotFoundError if the kernel has none of that name."""

    def __init__(self, name: str) -> None:
        super().__init__(GENERIC)
        self._id = CONTROLLER
        self._description, = self.ask(GET_FAMILY, {FAMILY_NAME: name.encode() + b"\0"})
        self._id = number(self._description[FAMILY_ID])

    def ask(self, command: int, attributes: Attributes, flags: int = ACK) -> list[Attributes]:
        self.send(self._id, struct.pack("BBH", command, 1, 0) + b"".join(
            padded(struct.pack("HH", 4 + len(value), kind) + value)
            for kind, value in attributes.items()), flags)
        return list(self.messages())

    def subscribe(self, member: bool) -> None:
        """Join or leave the family's multicast groups."""
        for group in unpack_attributes(self._description[GROUPS]).values():
            self.socket.setsockopt(SOL_NETLINK, ADD_MEMBERSHIP if member else DROP_MEMBERSHIP,
                                   number(unpack_attributes(group)[GROUP_ID]))

    def messages(self) -> Iterator[Attributes]:
        return (unpack_attributes(body[4:]) for body in self.bodies())
