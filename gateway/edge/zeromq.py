"""The ZeroMQ listener, for bots and back ends on a trusted network.

A peer chooses its own routing id, and may take one that another has just left. So no handshake is let
through (by ZAP) before every earlier disconnection has been dealt with, and an id then always means
one connection.
"""

import asyncio
from typing import Any

import zmq
from zmq.utils.monitor import parse_monitor_message

from .connections import MAX_UNSENT_BYTES, Connections

OVERSIZE_READ = 2 << 20
"""A frame this far past the limit is still read, so that its sender can be told why it is cut off."""
UNSENT_FRAMES = 10_000
MARK_EVERY = 1 << 20
"""ZeroMQ limits a queue in frames. To limit it in bytes, one frame in this many bytes is followed out."""
READS_PER_PASS = 2000
_EVENTS, _POLLIN = int(zmq.EVENTS), int(zmq.POLLIN)
_NOW, _MORE = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE)


def _readable(socket: Any) -> bool:
    return bool(socket.get(_EVENTS) & _POLLIN)


class Listener:
    def __init__(self, host: str, port: int, connections: Connections) -> None:
        self.connections = connections
        self.peers: dict[bytes, _Peer] = {}
        self._by_descriptor: dict[int, _Peer] = {}
        self._departed: list[int] = []
        self._knocking: list[list[bytes]] = []
        self._pending = False
        self._context = zmq.Context()
        self._door = self._context.socket(zmq.ROUTER)
        self._door.setsockopt(zmq.RCVHWM, 0)  # one request for each connection that is being made
        self._door.setsockopt(zmq.SNDHWM, 0)
        self._door.bind("inproc://zeromq.zap.01")
        self.socket = self._context.socket(zmq.ROUTER)
        self.socket.setsockopt(zmq.ZAP_DOMAIN, b"players")
        self.socket.setsockopt(zmq.ROUTER_MANDATORY, 1)
        self.socket.setsockopt(zmq.SNDHWM, UNSENT_FRAMES)
        self.socket.setsockopt(zmq.MAXMSGSIZE, connections.max_message_bytes + OVERSIZE_READ)
        self.socket.setsockopt(zmq.BACKLOG, 4096)
        self.socket.setsockopt(zmq.IPV6, ":" in host)
        self._monitor = self._context.socket(zmq.PAIR)
        self._monitor.setsockopt(zmq.RCVHWM, 0)  # a full one would block ZeroMQ's own thread
        self.socket.monitor("inproc://departures", zmq.EVENT_DISCONNECTED)
        self._monitor.connect("inproc://departures")
        try:
            self.socket.bind(f"tcp://{f'[{host}]' if ':' in host else host}:{port or '*'}")
        except zmq.ZMQError as error:
            self._context.destroy(0)
            raise OSError(error.errno, error.strerror) from None
        self.port = int(self.socket.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])

    def start(self) -> None:
        for socket in (self.socket, self._monitor, self._door):
            asyncio.get_running_loop().add_reader(socket.fileno(), self._serve)
        self.look_again()

    def close(self) -> None:
        for socket in (self.socket, self._monitor, self._door):
            asyncio.get_running_loop().remove_reader(socket.fileno())
        self._context.destroy(200)

    def look_again(self) -> None:
        """The descriptors signal only changes, and a send can use one up."""
        if not self._pending:
            self._pending = True
            asyncio.get_running_loop().call_soon(self._serve)

    def _serve(self) -> None:
        self._pending = False
        if self.socket.closed:
            return
        # In this order: whoever knocks came after the departures, and those came after their messages.
        while _readable(self._door):
            self._knocking.append(self._door.recv_multipart())
        while _readable(self._monitor):
            self._departed.append(parse_monitor_message(self._monitor.recv_multipart())["value"])
        for _ in range(READS_PER_PASS * (10 if self._departed else 1)):
            if not _readable(self.socket):
                break
            self._read()
        else:
            self.look_again()
        while self._departed:
            peer = self._by_descriptor.pop(self._departed.pop(), None)
            if peer is not None:
                self.connections.close(peer.id)
        while self._knocking:
            route, _, version, request, *_ = self._knocking.pop()
            self._door.send_multipart([route, b"", version, request, b"200", b"", b"", b""])
            self.look_again()

    def _read(self) -> None:
        connections = self.connections
        route = self.socket.recv()
        body = self.socket.recv(copy=False)
        peer = self.peers.get(route)
        if peer is None:
            descriptor: Any = body.get(zmq.SRCFD)
            peer = self.peers[route] = self._by_descriptor[descriptor] = _Peer(self, route)
        peer.seen = connections.sweeps
        frame = body.bytes
        while body.more:
            frame, body = b"", self.socket.recv(copy=False)  # a message has one part; this one is refused
        if len(frame) > connections.max_message_bytes:
            connections.upstream.oversized(peer.id, len(frame), True)
        else:
            connections.upstream.received(peer.id, frame, True)


class _Peer:
    __slots__ = ("seen", "id", "_listener", "_route", "_unmarked", "_marks")

    def __init__(self, listener: Listener, route: bytes) -> None:
        self.seen = 0
        self._listener = listener
        self._route = route
        self._unmarked = 0
        self._marks: list[tuple[zmq.MessageTracker, int]] = []
        self.id = listener.connections.add(self)

    def send(self, frame: bytes, binary: int) -> None:
        listener = self._listener
        self._unmarked += len(frame)
        try:
            if self._unmarked < MARK_EVERY:
                listener.socket.send(self._route, _MORE)
                listener.socket.send(frame, _NOW)
            else:
                self._send_marked(frame)
        except zmq.ZMQError:  # it has gone, or does not read
            listener.connections.close(self.id)
        listener.look_again()

    def _send_marked(self, frame: bytes) -> None:
        self._marks = [(tracker, size) for tracker, size in self._marks if not tracker.done]
        if sum(size for _, size in self._marks) > MAX_UNSENT_BYTES:
            raise zmq.Again
        marked = zmq.Frame(frame, track=True, copy=False)
        assert marked.tracker is not None
        self._listener.socket.send(self._route, _MORE)
        self._listener.socket.send(marked, _NOW, copy=False)
        self._marks.append((marked.tracker, self._unmarked))
        self._unmarked = 0

    def probe(self) -> None:
        """ZeroMQ has no way that shows the program behind it to be alive. Its clients send `ping`."""

    def close(self, graceful: bool) -> None:
        """A ROUTER cannot hang up. If the peer speaks again, that is a new connection with no `hello`."""
        del self._listener.peers[self._route]
