"""The WebSocket listener. picows delivers frames; fragments, closing and limits are ours."""

import asyncio
import socket
from http import HTTPStatus

import picows
from picows import WSCloseCode, WSFrame, WSMsgType, WSTransport

from .connections import MAX_UNSENT_BYTES, OVERSIZE_READ, Connections

PATH = b"/ws"
CLOSING_TIME = 2.0
_TEXT, _BINARY = _FORMS = (WSMsgType.TEXT, WSMsgType.BINARY)


async def listen(sock: socket.socket, connections: Connections) -> asyncio.Server:
    def accept(request: picows.WSUpgradeRequest) -> picows.WSListener | picows.WSUpgradeResponseWithListener:
        if request.path.partition(b"?")[0] == PATH:
            return _Socket(connections)
        body = b"This is an fkshard host. Players connect by WebSocket at /ws.\n"
        response = picows.WSUpgradeResponse.create_error_response(HTTPStatus.NOT_FOUND, body)
        return picows.WSUpgradeResponseWithListener(response, None)

    # Connections take the memory, so: small buffers, no timer for each, and uvloop's own transport.
    return await picows.ws_create_server(
        accept,
        sock=sock,
        backlog=4096,
        enable_auto_pong=False,
        max_frame_size=connections.max_message_bytes + OVERSIZE_READ,
        read_buffer_init_size=2048,
        use_aiofastnet=False,
        websocket_handshake_timeout=10,
    )


class _Socket(picows.WSListener):
    __slots__ = ("seen", "_connections", "_id", "_transport", "_parts", "_parts_binary", "_backed_up")

    def __init__(self, connections: Connections) -> None:
        self.seen = connections.sweeps
        self._connections = connections
        self._id = 0
        self._parts: bytearray | None = None
        self._parts_binary = False
        self._backed_up = False

    def on_ws_connected(self, transport: WSTransport) -> None:
        self._transport = transport
        transport.request.headers.clear()
        transport.response.headers.clear()
        self._id = self._connections.add(self)

    def on_ws_disconnected(self, transport: WSTransport) -> None:
        self._connections.lost(self._id)

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        connections, kind = self._connections, frame.msg_type
        if self._id not in connections.open:  # we have closed, and wait for the reply
            if kind is WSMsgType.CLOSE:
                transport.disconnect()
            return
        self.seen = connections.sweeps
        if frame.rsv1 or frame.rsv2 or frame.rsv3:
            self._cut(WSCloseCode.PROTOCOL_ERROR)
        elif (kind is _TEXT or kind is _BINARY) and frame.fin and self._parts is None:
            if frame.payload_size > connections.max_message_bytes:
                connections.upstream.oversized(self._id, frame.payload_size, kind is _BINARY)
            else:
                connections.upstream.received(self._id, frame.get_payload_as_bytes(), kind is _BINARY)
        elif kind is WSMsgType.PING:
            if not self._cut_if_behind():
                transport.send_pong(frame.get_payload_as_bytes())
        elif kind is WSMsgType.CLOSE:
            connections.lost(self._id)
            transport.send_close(WSCloseCode.OK)
            self._disconnect_soon()
            transport.disconnect()
        elif kind is not WSMsgType.PONG:
            self._add_fragment(frame)

    def _add_fragment(self, frame: WSFrame) -> None:
        connections = self._connections
        if (frame.msg_type is WSMsgType.CONTINUATION) == (self._parts is None):
            return self._cut(WSCloseCode.PROTOCOL_ERROR)
        if self._parts is None:
            self._parts, self._parts_binary = bytearray(), frame.msg_type is _BINARY
        size = len(self._parts) + frame.payload_size
        if size > connections.max_message_bytes:
            return connections.upstream.oversized(self._id, size, self._parts_binary)
        self._parts += frame.get_payload_as_bytes()
        if frame.fin:
            message, self._parts = bytes(self._parts), None
            connections.upstream.received(self._id, message, self._parts_binary)

    def send(self, frame: bytes, binary: int) -> None:
        # Asked before the frame is added, so that no backlog is too large ever to be resumed.
        if not (self._backed_up and self._cut_if_behind()):
            self._transport.send(_FORMS[binary], frame)

    def pause_writing(self) -> None:
        self._backed_up = True

    def resume_writing(self) -> None:
        self._backed_up = False

    def _cut_if_behind(self) -> bool:
        behind = self._transport.underlying_transport.get_write_buffer_size() > MAX_UNSENT_BYTES
        if behind:
            self._connections.close(self._id, graceful=False)
        return behind

    def probe(self) -> None:
        self._transport.send_ping()

    def close(self, graceful: bool) -> None:
        if graceful:
            self._cut(WSCloseCode.OK)
        else:
            self._transport.disconnect(False)

    def _cut(self, code: WSCloseCode) -> None:
        """Say so and keep reading for a moment: closing on unread data would discard our last frames."""
        self._connections.lost(self._id)
        self._transport.send_close(code)
        self._disconnect_soon()

    def _disconnect_soon(self) -> None:
        asyncio.get_running_loop().call_later(CLOSING_TIME, self._transport.disconnect, False)
