"""The admin port: open health checks and metrics, and the operator's commands behind the admin token."""

import hmac
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal

import msgspec
from aiohttp import web
from msgspec import Meta, Struct
from prometheus_client import CollectorRegistry, generate_latest

from fkshard.wire import values

from ..driver import Driver
from ..fleet.drains import Policy
from ..fleet.procedures import Declined
from .metrics import Metrics

MOST_PROCEDURES = 1000
MOST_BYTES = 1 << 16
Seconds = Annotated[float, Meta(ge=0, le=10**9)]
_STATUS = {"conflict": 409, "unavailable": 503, "bad_request": 400, "unauthorized": 401}
_STATUS |= {"bad_options": 400, "forbidden": 403, "expired_cursor": 410, "unknown_cursor": 410}


class _Arguments(Struct, forbid_unknown_fields=True):
    """What any command may be given, in its JSON body or its query."""

    timeout: Seconds = 30.0
    shard: str | None = None
    move: bool = True
    on_timeout: Policy = "keep"
    to: str | None = None
    workers: Annotated[int, Meta(ge=1, le=256)] | None = None
    room: str | None = None
    player: str | None = None
    state: Literal["lobby", "running", "moving", "parked", "ended"] | None = None
    text: Annotated[str, Meta(max_length=2000)] | None = None
    after: Annotated[int, Meta(ge=0)] | None = None
    game: str | None = None
    players: list[str | None] | None = None
    options: Any = None
    id: str | None = None
    path: str | None = None

    def need(self, name: str) -> Any:
        value = getattr(self, name)
        if value is None:
            raise Declined("bad_request", f"this command needs {name}")
        return value


Command = Callable[[_Arguments], Awaitable[Any]]


def application(driver: Driver, token: str, is_ready: Callable[[], str | None]) -> web.Application:
    """`is_ready` gives the reason why players cannot be served, or `None`."""
    commands, perform = driver.gateway.commands, driver.perform
    registry = CollectorRegistry()
    registry.register(Metrics(driver))

    async def rooms(given: _Arguments) -> object:
        if given.room is not None:
            return await perform(commands.diagnosis.room(given.room))
        return {"rooms": await perform(commands.diagnosis.rooms(given.player, given.state))}

    async def create(given: _Arguments) -> object:
        game, players = given.need("game"), given.need("players")
        room = await perform(commands.backend.create(game, players, given.options, given.id))
        await driver.sync()
        return {"room": room}

    async def results(given: _Arguments) -> object:
        found, newest = await perform(commands.backend.results(given.after or 0))
        if found:
            await driver.sync()
        return {"results": found, "newest": newest}

    async def result(given: _Arguments) -> object:
        found = await perform(commands.backend.result(given.need("room"), given.timeout))
        if found is not None:
            await driver.sync()
        return {"result": found}

    reads: dict[str, Command] = {
        "results": results,
        "result": result,
        "status": lambda _: perform(commands.completion.fresh_status()),
        "snapshot": lambda _: perform(commands.snapshot()),
        "rooms": rooms,
        "failures": lambda a: perform(commands.failures(a.after, a.timeout)),
    }
    changes: dict[str, Command] = {
        "wait": lambda a: perform(commands.wait(a.shard, a.timeout)),
        "drain": lambda a: perform(commands.drain(a.shard, a.timeout, a.move, a.on_timeout)),
        "undrain": lambda a: perform(commands.undrain(a.shard)),
        "scale": lambda a: perform(commands.scale(a.need("workers"), a.timeout)),
        "restart": lambda a: perform(commands.restart(a.shard, a.timeout)),
        "rollout": lambda a: driver.rollout(a.to, a.timeout, a.move),
        "stop": lambda a: perform(commands.stop(a.timeout)),
        "end": lambda a: perform(commands.end(a.need("room"))),
        "kick": lambda a: perform(commands.kick(a.need("player"))),
        "notice": lambda a: perform(commands.notice(a.need("text"))),
        "create": create,
        "backup": lambda a: driver.backup(a.need("path")),
    }

    async def api(request: web.Request) -> web.Response:
        name = request.match_info["command"]
        try:
            given = request.headers.get("Authorization", "").encode(errors="replace")
            if not hmac.compare_digest(given, f"Bearer {token}".encode()):
                raise Declined("unauthorized", "the admin token is missing or wrong")
            command = reads.get(name) or (changes.get(name) if request.method == "POST" else None)
            if command is None:
                raise Declined(
                    "unknown_command", "there is no such command; those that change things take POST"
                )
            if len(commands.procedures) >= MOST_PROCEDURES and name != "stop":
                raise Declined("unavailable", f"{MOST_PROCEDURES} commands are waiting already")
            return _json(await command(await _arguments(request)))
        except Declined as declined:
            return _json({"code": declined.code, "message": str(declined)}, _STATUS.get(declined.code, 404))

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        problem = is_ready()
        return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)

    async def metrics(_: web.Request) -> web.Response:
        kind = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=generate_latest(registry), headers=kind)

    app = web.Application(client_max_size=MOST_BYTES)
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    app.add_routes([web.route("*", "/api/{command:.*}", api)])
    return app


async def _arguments(request: web.Request) -> _Arguments:
    try:
        body = await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise Declined("bad_request", f"the request is too large; the limit is {MOST_BYTES} bytes") from None
    try:
        given = dict(request.query) | (msgspec.json.decode(body, type=dict[str, Any]) if body else {})
        values.check(given | {"options": None}, "the request")  # those are checked with their game
        return msgspec.convert(given, _Arguments, strict=False)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise Declined("bad_request", f"bad arguments: {error}") from None


def _json(body: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), status=status, content_type="application/json")
