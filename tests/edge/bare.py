"""A WebSocket on a bare socket, for what a well-made client never does: it reads and pongs only if told."""

import json
import socket
import struct
from urllib.parse import urlsplit

from tests.wires import PATIENCE

CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10
FIN, RSV1 = 0x80, 0x40


class Bare:
    def __init__(self, host, path="/ws", wait=True):
        url = urlsplit(host.ws)
        self.socket = socket.create_connection((url.hostname, url.port), PATIENCE)
        self._file = self.socket.makefile("rb")
        self._unread = []
        host.wires.append(self)
        self.socket.sendall(
            f"GET {path} HTTP/1.1\r\nHost: {url.netloc}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n".encode()
        )
        if wait:
            self.await_upgrade()

    def await_upgrade(self):
        self.status = int(self._file.readline().split()[1])
        while self._file.readline().strip():
            pass

    def send_frame(self, first, payload=b""):
        size = len(payload)
        length = bytes([0x80 | size]) if size < 126 else struct.pack("!BH", 0xFE, size)
        self.socket.sendall(bytes([first]) + length + bytes(4) + payload)

    def send(self, op, **fields):
        self.send_frame(FIN | TEXT, json.dumps({"op": op, **fields}).encode())

    def read_frame(self):
        """The opcode and the payload, or `None` once the host has hung up."""
        try:
            first, size = self._file.read(2)
            if size > 125:
                size = int.from_bytes(self._file.read(2 if size == 126 else 8))
            return first & 0x0F, self._file.read(size)
        except (ValueError, ConnectionError):
            return None

    def take(self, op):
        """The next message with this op. Those before it are dropped."""
        while True:
            while not self._unread:
                kind, payload = self.read_frame()
                self._unread = json.loads(payload) if kind == TEXT else []
            if (message := self._unread.pop(0))["op"] == op:
                return message

    def close(self):
        self._file.close()
        self.socket.close()
