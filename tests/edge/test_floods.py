"""Floods, against a host that has the default limits and a cap on its memory."""

import asyncio
import contextlib
import json
import re
import resource
import socket
from pathlib import Path
from unittest.mock import Mock

import msgpack
import pytest
import uvloop
from fkshard_gateway.edge import shares
from fkshard_gateway.edge.connections import Connections
from fkshard_gateway.edge.websocket import Port, WebSocket
from fkshard_gateway.settings import Settings

from tests.edge.bare import BINARY, CONTINUATION, FIN, PING, PONG, TEXT, Bare, frame, header, request
from tests.lobby.rig import Rig
from tests.protocol.stage import borrowed, shared_host, sit

HEADROOM = 96 << 20
ENOUGH = 2 * HEADROOM


@pytest.fixture(scope="module")
def _capped(tmp_path_factory):
    with shared_host(tmp_path_factory, messages_per_second=100) as host:
        status = Path(f"/proc/{host.process.pid}/status").read_text()
        cap = (int(re.search(r"VmData:\s*(\d+)", status)[1]) << 10) + HEADROOM
        resource.prlimit(host.process.pid, resource.RLIMIT_DATA, (cap, cap))
        yield host


@pytest.fixture
def capped(_capped):
    with borrowed(_capped):
        yield _capped
    assert _capped.process.poll() is None and "MemoryError" not in _capped.log


def packed(message):
    return frame(FIN | BINARY, msgpack.packb(message))


FLOODS = {
    "pings": frame(FIN | PING),
    "pongs": frame(FIN | PONG),
    "empty fragments": frame(CONTINUATION),
    "tiny fragments": frame(BINARY, b"\x91") + frame(CONTINUATION, b"\x91") * 999 + frame(FIN, b"\x00"),
    "empty messages": frame(FIN | TEXT),
    "requests past the rate": packed([{"op": "ping", "ref": ref} for ref in range(3000)]),
    "unknown ops": packed([{"op": "answr"}] * 6000),
    "unknown rooms": packed({"op": "watch", "room": "nowhere"}),
    "listings": packed([{"op": "rooms"}] * 100),
    "hellos": packed({"op": "hello", "v": 1}),
    "wide values": packed({"op": "ping", "ref": [[]] * 60_000}),
    "deep values": frame(FIN | TEXT, b"[" * 60_000),
}


def test_neighbours_play_on_among_flooders_who_send_all_they_can_and_never_read(capped):
    wire = capped.player()
    room = sit(wire)
    flooders = {name: Bare(capped).hello() for name in FLOODS}
    flooders["empty fragments"].send_frame(TEXT)
    blocks = {name: memoryview(data * (1 + (1 << 18) // len(data))) for name, data in FLOODS.items()}
    sent = dict.fromkeys(FLOODS, 0)
    for number in range(20):
        for name, bare in flooders.items():
            bare.socket.setblocking(False)
            with pytest.raises(BlockingIOError):
                while sent[name] < ENOUGH:
                    sent[name] += bare.socket.send(blocks[name][sent[name] % len(blocks[name]) :])
        wire.act(room, "ask")
        wire.answer(room, number)
    assert capped.metric("fkshard_connections") == len(FLOODS) + 1


@pytest.mark.parametrize("enforced", [True, False])
def test_a_flood_is_served_in_turns_and_nothing_more_is_read_meanwhile(enforced):
    """With the rate limit on, it also rests between turns."""
    count, upstream = 10_000, Mock()
    port = Port(Connections(upstream, Settings()), Mock(), shares.Shares(enforced), (), Mock())

    async def flood(sock):
        connection = WebSocket(port, sock, None)
        transport, _ = await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, sock)
        connection.data_received(request() + frame(FIN | TEXT) * count)
        assert upstream.received.call_count < count and not transport.is_reading()
        rested = False
        while not rested and not transport.is_reading():
            served = upstream.received.call_count
            for _ in range(3):
                await asyncio.sleep(0)
            rested = upstream.received.call_count == served < count
        transport.abort()
        return rested

    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        assert uvloop.run(flood(server.accept()[0])) == enforced
    assert (upstream.received.call_count == count) != enforced


def test_an_oversized_frame_is_refused_and_thrown_away_as_it_comes(capped):
    bare, block = Bare(capped).hello(), bytes(1 << 20)
    bare.socket.sendall(header(FIN | BINARY, ENOUGH))
    assert bare.take("error")["code"] == "too_large" and bare.take_close()[0] == 1009
    with contextlib.suppress(ConnectionError):
        for _ in range(ENOUGH >> 20):
            bare.socket.sendall(block)
    assert capped.player().request("ping")["op"] == "pong"


@pytest.mark.parametrize(
    "nest", [b"\x91", b"\x81\xa0", b"\xdc\x7f\xff", b"\xdd\x7f\xff\xff\xff", b"\xde\x7f\xff\xa0"]
)
def test_deep_nesting_and_false_lengths_are_refused(capped, nest):
    wire = capped.player("msgpack")
    wire.socket.send(b"\x82\xa2op\xa4ping\xa3ref" + nest * (65_000 // len(nest)))
    assert wire.take("error")["code"] == "bad_message" and wire.request("ping")["op"] == "pong"


@pytest.mark.parametrize("flooders", [1, 100])
def test_all_who_flood_get_about_one_share_of_the_time_between_them(flooders):
    pool, used = shares.Shares(enforced=True), 0.0
    due = {shares.Account(0.0): 0.0 for _ in range(flooders)}
    while (now := due[account := min(due, key=due.get)]) < 2000:
        pool.wake(account)
        due[account] = now + 0.02 + pool.charge(account, 0.02, now + 0.02)
        used += 0.02
    assert 0.9 * shares.SHARE < used / 2000 < 1.1 * shares.SHARE


def test_a_burst_within_the_share_or_a_stall_of_the_host_rests_nobody():
    pool, account = shares.Shares(enforced=True), shares.Account(0.0)
    assert pool.charge(account, shares.plausible(30.0, 200), 0.0) == 0
    assert [pool.charge(account, 0.04, second) for second in range(1, 9)] == [0] * 8
    assert shares.Shares(enforced=False).charge(account, 10.0, 9.0) == 0


def test_those_furthest_behind_are_cut_when_too_much_is_unread_in_all():
    port, transports = Port(Mock(), Mock(), Mock(), (), Mock()), []
    for unsent in (5, 9, 1, 7):
        transports.append(Mock(get_write_buffer_size=lambda unsent=unsent: unsent))
        connection = WebSocket(port, Mock(), Mock())
        connection.connection_made(transports[-1])
        connection.pause_writing()
    port.shed_unsent(10)
    assert [transport.abort.called for transport in transports] == [False, True, False, True]


@pytest.mark.parametrize(
    ("lobbies", "options", "pages"), [(1, {}, 100), (1000, {}, 25), (20, {"x": "x" * 60_000}, 2)]
)
def test_a_listing_counts_against_the_rate_by_what_it_costs(lobbies, options, pages):
    rig = Rig()
    for _ in range(lobbies):
        rig.player().enter("create", "pair", options=options)
    player = rig.player()
    rig.advance(1)
    rig.gateway.received(player.number, json.dumps([{"op": "rooms"}] * 200).encode(), False)
    rig.settle()
    *listings, refusal = player.got[1:]
    assert pages <= len(listings) < 1.5 * pages and refusal["code"] == "rate_limited"
