import json

import pytest

from tests.edge.bare import BINARY, CLOSE, CONTINUATION, FIN, PING, PONG, RSV1, TEXT, Bare
from tests.protocol.stage import await_states, sit


def test_only_the_path_ws_is_a_websocket(host):
    assert [Bare(host, path).status for path in ("/ws", "/ws?build=7", "/", "/ws/x")] == [101, 101, 404, 404]


@pytest.mark.parametrize("form", ["json", "msgpack"])
def test_a_message_may_come_in_fragments(host, form):
    wire = host.player(form)
    if form == "json":
        wire.socket.send(['{"op":"pi', "", 'ng","ref"', ":7}"])
    else:
        wire.socket.send([b"\x82\xa2op\xa4pi", b"", b"ng\xa3ref", b"\x07"])
    assert wire.take("pong")["ref"] == 7
    assert wire.request("ping")["op"] == "pong"


def test_a_ping_may_come_between_fragments_that_split_a_character(host):
    bare, hello = Bare(host), json.dumps({"op": "hello", "v": 1, "ref": "é"}, ensure_ascii=False).encode()
    bare.send_frame(TEXT, hello[:-3])
    bare.send_frame(FIN | PING, b"there?")
    bare.send_frame(FIN | CONTINUATION, hello[-3:])
    assert bare.read_frame() == (PONG, b"there?")
    assert bare.take("welcome")["ref"] == "é"


def test_fragments_count_together_against_the_size_limit(host):
    bare = Bare(host)
    bare.send_frame(TEXT, b'{"op":"hello","v":1,"pad":"')
    for _ in range(3):
        bare.send_frame(CONTINUATION, b"x" * 400)
    bare.send_frame(FIN | CONTINUATION, b'"}')
    assert [message["code"] for message in json.loads(bare.read_frame()[1])] == ["too_large"]
    assert bare.read_frame()[0] == CLOSE


@pytest.mark.parametrize(
    "frames",
    [[FIN | CONTINUATION], [TEXT, FIN | TEXT], [TEXT, BINARY], [FIN | RSV1 | TEXT], [FIN | 3], [PING]],
    ids=["stray", "interrupted", "restarted", "reserved bit", "unknown opcode", "fragmented ping"],
)
def test_a_breach_of_the_websocket_protocol_closes_that_connection_alone(host, frames):
    bystander, bare = host.player(), Bare(host)
    for first in frames:
        bare.send_frame(first, b"[]")
    kind, payload = bare.read_frame()
    assert (kind, int.from_bytes(payload[:2])) == (CLOSE, 1002)
    assert bystander.request("ping")["op"] == "pong"


def test_a_close_is_answered_and_what_follows_it_ignored(host):
    wire, other = host.player(), host.player()
    room = sit(wire, other)
    bare = Bare(host)
    bare.send("hello", v=1, token=wire.token)
    bare.take("welcome")
    leave = json.dumps({"op": "leave", "room": room}).encode()
    close, text = bytes([FIN | CLOSE, 0x80, 0, 0, 0, 0]), bytes([FIN | TEXT, 0x80 | len(leave), 0, 0, 0, 0])
    bare.socket.sendall(close + text + leave)
    assert bare.read_frame()[0] == CLOSE and bare.read_frame() is None
    await_states(other, room, "offline", "online")
    assert host.player(token=wire.token).request("resume", room=room, after=0)["seat"] == 0


@pytest.mark.parametrize("form", ["json", "msgpack"])
def test_a_frame_too_large_even_to_read_closes_the_connection(host, form):
    wire, other = host.player(), host.player()
    room = sit(wire, other)
    bare = Bare(host)
    bare.send("hello", v=1, token=wire.token)
    bare.take("welcome")
    bare.socket.sendall(
        bytes([FIN | (TEXT if form == "json" else BINARY), 0xFF]) + (1 << 40).to_bytes(8) + bytes(4)
    )
    kind, payload = bare.read_frame()
    assert (kind, int.from_bytes(payload[:2])) == (CLOSE, 1009)
    await_states(other, room, "offline", "online")
