"""The client against a real host."""

import asyncio
import contextlib
import random
import re
import resource
import signal
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import pytest

from fkshard import client
from fkshard.client import (
    Ask,
    Chat,
    ClientError,
    Disconnected,
    Event,
    Joined,
    Lobby,
    Notice,
    Paused,
    Reconnected,
    Resumed,
    connect,
)
from tests.client.relay import FORMS, Relay, encoding_of, in_a_loop, url_of
from tests.hosts import Host

GAMES = """
from fkshard import Reject, game, random_bot

@game(seats=range(1, 3), bot=random_bot)
async def count(room):
    heard = []
    for step in range(room.options.get("steps", 3)):
        heard.append(await room.seats[0].ask("next", step, type=int, timeout=None))
        room.broadcast("heard", heard[-1])
    return heard

def not_negative(seat, number):
    if number < 0:
        raise Reject("too low")

@game(seats=1)
async def gather(room):
    got = []
    while (action := await room.receive(type=int, check=not_negative)).kind != "stop":
        got.append(action.data)
    return got
"""
DOCS = Path(__file__).parents[2] / "docs" / "client.md"
every_form = pytest.mark.parametrize("form", FORMS)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("host"), GAMES, games=["fkshard.games.rps"], workers=1)
    with contextlib.closing(host):
        yield host.start()
    assert "Traceback" not in host.log


async def until(stream, kind):
    async for message in stream:
        if isinstance(message, kind):
            return message
    raise AssertionError(f"no {kind} came")


async def count_along(room):
    """Returns all that was read."""
    seen = []
    async for message in room:
        seen.append(message)
        if isinstance(message, Ask):
            assert await room.answer(message, message.data)
    return seen


def data_of(seen, kind):
    return [message.data for message in seen if isinstance(message, kind)]


@contextlib.contextmanager
def refused(code):
    with pytest.raises(ClientError) as caught:
        yield
    assert caught.value.code == code


@every_form
@in_a_loop
async def test_each_event_and_ask_comes_once_through_cut_connections(host, form):
    dice, steps = random.Random(1), list(range(40))
    relay = Relay(url_of(host, form), lambda: dice.randrange(1500, 4500))
    async with relay, connect(relay.url, encoding=encoding_of(form)) as player:
        room = await player.create("count", {"steps": len(steps)}, seats=1)
        seen = await count_along(room)
    assert data_of(seen, Ask) == data_of(seen, Event) == room.result == steps
    assert relay.cuts >= 3


@every_form
@in_a_loop
async def test_each_action_is_applied_once_through_cut_connections(host, form):
    dice, numbers = random.Random(2), list(range(40))
    relay = Relay(url_of(host, form), lambda: dice.randrange(1800, 2500))
    async with relay, connect(relay.url, encoding=encoding_of(form)) as player:
        room = await player.create("gather")
        await until(room, Joined)
        await asyncio.gather(*(room.act("add", number) for number in numbers), room.act("stop", 0))
        await count_along(room)
    assert room.result == numbers and relay.cuts >= 2


@every_form
@in_a_loop
async def test_a_connection_cut_during_its_handshake_is_tried_again_at_once(host, form):
    budgets = iter([1, 100, 250, 10**9])
    relay, never = Relay(url_of(host, form), lambda: next(budgets)), 3600
    async with (
        relay,
        connect(relay.url, encoding=encoding_of(form), timeout=never, keepalive=never) as player,
    ):
        assert player.connected and relay.cuts == 3


@in_a_loop
async def test_games_and_queues_go_on_after_the_host_is_killed(serve):
    host = serve(GAMES, workers=1)
    async with contextlib.AsyncExitStack() as stack:
        players = [
            await stack.enter_async_context(connect(url_of(host, form), encoding=encoding_of(form)))
            for form in FORMS
        ]
        rooms = [await player.create("count", seats=1) for player in players]
        for room in rooms:
            await room.answer(await until(room, Ask), 0)
        queued = await players[0].queue("count")
        forgotten = queued.id
        host.stop(signal.SIGKILL)
        playing = asyncio.gather(*map(count_along, rooms))
        await asyncio.to_thread(host.start)
        for room, seen in zip(rooms, await playing, strict=True):
            assert data_of(seen, Event) == room.result == [0, 1, 2] and data_of(seen, Ask) == [1, 2]
            assert [type(m) for m in seen if isinstance(m, (Disconnected, Reconnected))] == [
                Disconnected,
                Reconnected,
            ]
        partner = await players[1].queue("count")
        await until(queued, Joined)
        assert forgotten != queued.id == partner.id


@in_a_loop
async def test_a_parked_room_is_paused_and_goes_on_with_the_answer_given_meanwhile(serve):
    host = serve(GAMES, workers=1)
    async with Relay(host.ws) as relay, connect(relay.url) as player:
        room = await player.create("count", seats=1)
        ask = await until(room, Ask)
        await asyncio.to_thread(host.admin.drain, timeout=0, on_timeout="park")
        await until(room, Paused)
        relay.cut()
        await until(room, Reconnected)
        answering = asyncio.create_task(room.answer(ask, 0))
        await room.chat("this waits for the room to be resumed")
        assert room.paused and not answering.done()
        await asyncio.to_thread(host.admin.undrain)
        await until(room, Resumed)
        assert data_of(await count_along(room), Ask) == [1, 2]
        assert await answering and room.result == [0, 1, 2]


@pytest.mark.parametrize("how", ["create", "queue"])
@in_a_loop
async def test_a_request_whose_reply_was_lost_makes_one_room(host, how):
    async with Relay(host.ws) as relay, connect(relay.url) as player:
        relay.lose_next_reply(b"lobby")
        room = await getattr(player, how)("gather")
        await until(room, Joined)
        assert len(relay.pipes) == 2 and player.rooms == [room]
        assert len(host.cli_json("rooms", "--player", player.player)["rooms"]) == 1


@every_form
@in_a_loop
async def test_a_silent_connection_is_noticed_and_replaced(host, form):
    relay = Relay(url_of(host, form))
    async with relay, connect(relay.url, encoding=encoding_of(form), keepalive=0.3) as player:
        room = await player.create("count", seats=1)
        relay.go_silent()
        assert "did not answer" in (await until(player, Disconnected)).reason
        await count_along(room)
        assert room.result == [0, 1, 2]


@in_a_loop
async def test_a_zeromq_session_that_the_host_dropped_is_made_again(serve):
    host = serve(GAMES, workers=1, silence_limit=0.5)
    async with connect(host.zmq) as player, connect(host.ws) as spectator:
        room = await player.create("count", seats=1)
        watched = await spectator.watch(room.id)
        while watched.seats[0].state != "offline":
            await anext(watched)
        seen = await count_along(room)
        assert room.result == [0, 1, 2] and Disconnected("the host has dropped the connection") in seen


@in_a_loop
async def test_a_lobby_chat_spectators_autoplay_and_leaving(host):
    async with connect(host.ws, name="Ada") as ada, connect(host.zmq) as bo, connect(host.ws) as cy:
        assert {"count", "rps"} <= {game.name for game in await ada.list_games()}
        room = await ada.create("count")
        assert room.id in [listed.id async for listed in cy.list_rooms("count")]
        watched = await cy.watch(room.id)
        await room.chat("hello")
        assert (await until(watched, Chat)).name == "Ada"
        second = await bo.join(room.id)
        await until(second, Joined)
        await second.autoplay()
        assert (second.seat, second.seats[1].state) == (1, "autoplay")
        await second.leave()
        assert isinstance((await count_along(second))[-1], client.Left) and bo.rooms == []
        await count_along(room)
        assert data_of(await count_along(watched), Event) == [0, 1, 2]
        assert (watched.seat, watched.outcome) == (None, "finished")
        alone = await ada.create("count")
        await alone.start()
        assert alone.started and len(alone.seats) == 1 and await ada.ping() > 0


@in_a_loop
async def test_mistakes_raise_with_their_code_and_harm_nothing(host):
    async with connect(host.ws, encoding="json") as player:
        with refused("unknown_game"):
            await player.create("cont")
        with refused("unknown_room"):
            await player.join("nowhere")
        room = await player.create("count", seats=1)
        ask = await until(room, Ask)
        for wrong in ("one", float("nan"), object(), "\ud800"):
            with refused("invalid_answer"):
                await room.answer(ask, wrong)
        assert room.asks == [ask] and room.time_left(ask) is None
        assert [await room.answer(ask, 0), await room.answer(ask, 0)] == [True, False]
        room = await player.create("gather")
        await until(room, Joined)
        for kind, data in (("add", -1), ("presence", 1)):
            with refused("invalid_action"):
                await room.act(kind, data)
        await room.act("add", 1)
        await room.act("stop", 0)
        await count_along(room)
        assert room.result == [1]


@in_a_loop
async def test_requests_past_the_rate_limit_are_all_served(host):
    async with Relay(host.ws) as relay, connect(relay.url) as player:
        assert len(await asyncio.gather(*(player.list_games() for _ in range(130)))) == 130
        assert any(message.get("code") == "rate_limited" for message in relay.pipes[0].messages())


@every_form
@in_a_loop
async def test_a_token_brings_its_rooms_to_a_new_client_and_the_old_one_stays_away(host, form):
    async with connect(url_of(host, form), encoding=encoding_of(form)) as old:
        room = await old.create("count", seats=1)
        await room.answer(await until(room, Ask), 0)
        async with connect(host.ws, token=old.token) as new:
            with refused("replaced"):
                await until(room, Lobby)
            (again,) = new.rooms
            assert again.game == "count" and await anext(new) is again
            assert data_of(await count_along(again), Event) == [0, 1, 2]
            assert data_of(await count_along(await new.resume(room.id, after=2)), Event) == [2]


@in_a_loop
async def test_the_operators_notices_and_kicks_arrive(host):
    async with connect(host.zmq) as player:
        room = await player.create("gather")
        await asyncio.to_thread(host.admin.notice, "soon")
        assert await until(room, Notice) == await anext(player) == Notice("soon")
        await asyncio.to_thread(host.admin.kick, player.player)
        with refused("kicked"):
            await anext(player)


@every_form
@in_a_loop
async def test_a_bad_token_and_an_oversized_message_are_fatal(host, form):
    with refused("unauthorized"):
        await connect(url_of(host, form), token="forged", encoding=encoding_of(form))
    async with connect(url_of(host, form), encoding=encoding_of(form)) as player:
        with refused("too_large"):
            await player.create("count", {"padding": "x" * 70_000})
        assert not player.connected


@pytest.mark.parametrize("scheme", ["ws", "tcp"])
@in_a_loop
async def test_a_port_that_refuses_or_never_answers_is_unreachable(scheme):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        url = f"{scheme}://127.0.0.1:{port.getsockname()[1]}"
        with refused("unreachable"):
            await connect(url, timeout=3600)
        port.listen()
        with refused("unreachable"):
            await connect(url, timeout=0.1)


@in_a_loop
async def test_a_client_gives_up_if_told_to_and_closing_ends_its_streams(host):
    async with Relay(host.ws) as relay, connect(relay.url, give_up_after=0.2) as player:
        relay.barred = True
        relay.cut()
        with refused("unreachable"):
            await until(player, Reconnected)
    player = await asyncio.create_task(connect(host.ws.removesuffix("/ws")))
    reading = asyncio.create_task(count_along(await player.create("gather")))
    await player.close()
    assert isinstance((await reading)[0], Lobby)
    with refused("closed"):
        await player.list_games()


@in_a_loop
async def test_a_wrong_url_is_named():
    with pytest.raises(ValueError, match="write ws://"):
        await connect("http://127.0.0.1")


@in_a_loop
async def test_tls_is_spoken_and_checked_and_no_proxy_is_used(host, monkeypatch):
    contexts = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for context in contexts:  # anonymous ciphers need no certificate
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers("aNULL:@SECLEVEL=0")
    async with Relay(host.ws) as proxy, Relay(host.ws, tls=contexts[0]) as relay:
        for name in ("http_proxy", "https_proxy", "ws_proxy", "wss_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url.replace("ws://", "http://").removesuffix("/ws"))
        monkeypatch.setenv("no_proxy", "")
        async with connect(relay.url, ssl=contexts[1]) as player:
            assert await player.list_games()
        with refused("unreachable"):
            await connect(relay.url, timeout=0.5)
        assert proxy.pipes == []


@in_a_loop
async def test_one_process_holds_more_sockets_than_zeromq_allows_by_default(host):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    players = await asyncio.gather(*(connect(host.zmq) for _ in range(400)))  # three sockets each
    assert len({player.player for player in players}) == 400
    await asyncio.gather(*(player.close() for player in players))


def test_the_example_in_the_docs_plays_a_game(host):
    example = re.search(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]
    example = example.replace("ws://127.0.0.1:7700/ws", host.ws)
    done = subprocess.run([sys.executable, "-W", "error", "-c", example], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("throws [") and "finished {'winner': " in done.stdout


def test_the_docs_name_the_whole_public_api():
    members = [name for kind in (client.Client, client.Room) for name in vars(kind) if name[0] != "_"]
    text = DOCS.read_text()
    assert [name for name in client.__all__ + members if not re.search(rf"[`.]{name}\b", text)] == []
