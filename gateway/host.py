"""A host's life: the ordered steps that start it, its signals, and the ordered steps that stop it."""

import asyncio
import contextlib
import gc
import logging
import os
import resource
import signal
import socket
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from .driver import Driver
from .edge import listener, zeromq
from .edge.tls import certificate
from .fleet.procedures import Declined
from .fleet.releases import Releases
from .fleet.saves import Saves
from .ops import api
from .ops.server_log import server_log
from .reload import on_each_save
from .settings import Settings
from .store.folder import DataFolder
from .store.sqlite import SqliteStore
from .web.site import Site

FAREWELL = 0.5
"""How long players' connections get to close in good order."""

log = logging.getLogger("fkshard")


class HostError(Exception):
    """The host could not start, or could not stop cleanly. The message says why."""


class Host:
    def __init__(
        self,
        settings: Settings,
        games: list[str],
        on_ready: Callable[[dict[str, Any], Any], None],
        reload: bool = False,
    ) -> None:
        self._settings = settings
        self._folder = DataFolder(settings.data)
        self._releases = Releases(self._folder.releases, games, durable=settings.sync == "full")
        self._on_ready = on_ready
        self._reload = reload
        self._listening = False
        self._chores: set[asyncio.Future[Any]] = set()

    async def run(self) -> None:
        """Serve until stopped. What is opened is closed in the opposite order, however far it got."""
        settings, folder, loop = self._settings, self._folder, asyncio.get_running_loop()
        _allow_many_files()
        tls, site = certificate(settings), Site(settings)
        self._releases.check()
        folder.lock()
        async with contextlib.AsyncExitStack() as stack:
            store = SqliteStore(folder.database, settings.sync)
            opened = store.open()
            stack.callback(store.close)
            players = stack.enter_context(_bind(settings.host, settings.port, "port"))
            operators = stack.enter_context(_bind(settings.admin_host, settings.admin_port, "admin_port"))
            self._releases.load()
            saves = Saves(self._releases) if self._reload else None
            release = self._releases.take()
            self._driver = driver = Driver(settings, folder.path, store, opened, self._releases, release)
            stack.callback(driver.close)
            try:
                address = socket.getaddrinfo(settings.zmq_host, None, type=socket.SOCK_STREAM)[0][4][0]
                bots = zeromq.Listener(str(address), settings.zmq_port, driver.connections)
            except OSError as error:
                raise _cannot_listen(settings.zmq_host, settings.zmq_port, "zmq_port", error) from None
            stack.callback(bots.close)
            self._take_signals(loop)
            token = settings.admin_token or opened.admin_token
            app = api.application(driver, token, self._unready)
            runner = web.AppRunner(app, access_log=None, logger=server_log, shutdown_timeout=FAREWELL)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.SockSite(runner, operators).start()

            gateway, commands = driver.gateway, driver.gateway.commands
            router, supervisor = gateway.router, gateway.supervisor
            await self._until(lambda: router.placement.open or supervisor.fatal or commands.stopping)
            if not commands.stopping:
                if supervisor.fatal is not None:
                    raise HostError(supervisor.fatal)
                scheme = "wss" if tls else "ws"
                endpoints: dict[str, str | int] = {
                    "ws": f"{scheme}://{_address(settings.host, players.getsockname()[1])}/ws",
                    "zmq": f"tcp://{_address(settings.zmq_host, bots.port)}",
                    "admin": f"http://{_address(settings.admin_host, operators.getsockname()[1])}",
                    "pid": os.getpid(),
                }
                stack.push_async_callback(self._close_connections)
                port = listener.Listener(players, driver.connections, settings, tls, site.find)
                stack.callback(port.close)
                router.sessions.on_greeted = port.greeted
                bots.start()
                self._listening = True
                folder.announce(endpoints, token)
                stack.callback(folder.withdraw)
                self._on_ready(endpoints, gateway.router.shards)
                if saves is not None:
                    stack.callback(asyncio.ensure_future(on_each_save(saves, driver)).cancel)
                gc.freeze()
            await self._until(lambda: commands.stopped is not None)
            if commands.stopped is not None and commands.stopped.error is not None:
                raise HostError(commands.stopped.error)
            log.info(
                "stopped; unfinished rooms that are saved, and go on at the next start: %d",
                len(router.directory.rooms),
            )

    async def _until(self, condition: Callable[[], object]) -> None:
        await self._driver.perform(self._driver.gateway.commands.procedures.until(condition))

    def _unready(self) -> str | None:
        gateway = self._driver.gateway
        if not self._listening or gateway.commands.stopped is not None:
            return "players cannot connect"
        return None if gateway.router.delivery.problem is None else "the store fails"

    async def _close_connections(self) -> None:
        connections = self._driver.connections
        ids = list(connections.open)
        for id in ids:
            connections.close(id)
        await asyncio.sleep(min(0.05 + len(ids) / 10_000, FAREWELL))

    def _take_signals(self, loop: asyncio.AbstractEventLoop) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, lambda: self._in_background(self._stop()))
        loop.add_signal_handler(signal.SIGHUP, lambda: self._in_background(self._roll_out()))
        signal.pthread_sigmask(signal.SIG_SETMASK, [])

    def _in_background(self, chore: Awaitable[None]) -> None:
        future = asyncio.ensure_future(chore)
        self._chores.add(future)
        future.add_done_callback(self._chores.discard)

    async def _stop(self) -> None:
        commands = self._driver.gateway.commands
        grace = 0 if commands.stopping else self._settings.stop_grace
        if grace:
            log.info("stopping: games get %g s to finish; a second signal parks them now", grace)
        await self._driver.perform(commands.stop(grace))

    async def _roll_out(self) -> None:
        try:
            result = await self._driver.rollout(None, 86_400, True)
        except Declined as declined:
            log.error("SIGHUP starts no rollout: %s", declined)
        else:
            cause = "" if result.error is None else ": " + result.error.partition("\n")[0]
            log.info(
                "SIGHUP's rollout is %s, with %d rooms held%s", result.state, len(result.held_rooms), cause
            )


def _bind(host: str, port: int, setting: str) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address[:2], family=family, backlog=4096)
    except OSError as error:
        raise _cannot_listen(host, port, setting, error) from None


def _cannot_listen(host: str, port: int, setting: str, error: OSError) -> HostError:
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
    flag = "--" + setting.replace("_", "-")
    return HostError(
        f"cannot listen on {host}:{port}: {cause}; choose another with {flag} (0 picks a free one)"
    )


def _address(host: str, port: int) -> str:
    """Where a program on this machine reaches a listener."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _allow_many_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 1 << 20 if hard == resource.RLIM_INFINITY else hard
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
