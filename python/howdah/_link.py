"""Messages to and from the engine. `plugins/python/src/frames.rs` describes them."""

import json
import socket
import struct
import sys

from ._native import VERSION

HELLO, ORDER, CARGO, FILE, RECORDS, END, ENOUGH, PROGRESS, DONE, FAILED = b"HOCFRENPDX"
VERSIONS = {"python": "{} {}.{}".format(sys.implementation.name, *sys.version_info), "howdah": VERSION}
_HEADER = struct.Struct("<BQ")


class Closed(BaseException):
    """The engine has gone. It is no `Exception`, so that no handler of the user's takes it."""


class Link:
    def __init__(self, end: socket.socket) -> None:
        end.setblocking(True)
        self.end = end
        self.reader = end.makefile("rb")

    def send(self, kind: int, body: bytes = b"") -> None:
        try:
            self.end.sendall(_HEADER.pack(kind, len(body)), socket.MSG_NOSIGNAL)
            if body:
                self.end.sendall(body, socket.MSG_NOSIGNAL)
        except ConnectionError:
            raise Closed from None

    def send_json(self, kind: int, body: object) -> None:
        self.send(kind, json.dumps(body).encode())

    def receive(self) -> tuple[int, bytes]:
        kind, length = _HEADER.unpack(self._read(_HEADER.size))
        return kind, self._read(length)

    def _read(self, count: int) -> bytes:
        try:
            body = self.reader.read(count)
        except ConnectionError:
            raise Closed from None
        if len(body) < count:
            raise Closed
        return body

    def close(self) -> None:
        # A child that was forked meanwhile would keep it open.
        self.end.shutdown(socket.SHUT_RDWR)
        self.reader.close()
        self.end.close()
