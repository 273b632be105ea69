"""Starts each contestant on a free loopback port, and stops it."""

import contextlib
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.bench import dialects
from tests.bench.peers import install
from tests.bench.usage import descendants, running_host

GAMES = Path(__file__).with_name("games.py").read_text()


@dataclass
class Server:
    dialect: object
    parts: dict[str, list[int]]
    """The ids of all its processes, by what they do."""

    @property
    def pids(self):
        return [pid for part in self.parts.values() for pid in part]


def host_parts(host):
    """The helper process that `multiprocess` starts is counted with the shards."""
    return {"gateway": [host.process.pid], "shards": descendants(host.process.pid)}


@contextlib.contextmanager
def fkshard(form="json", game="relay", options=None, **settings):
    """An empty variable counts as not set, which undoes what the tests' hosts change."""
    with running_host(GAMES, **{"workers": "", "bot_delay": ""} | settings) as host:
        yield Server(dialects.Fkshard(host.ws, form, game, options), host_parts(host))


@contextlib.contextmanager
def peer(command, dialect, **variables):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | variables, **pipes) as process:
        try:
            port = process.stdout.readline()
            assert port, f"{command} did not start"
            yield Server(dialect(f"127.0.0.1:{int(port)}"), {"server": [process.pid]})
        finally:
            process.kill()


def colyseus():
    return peer(install.colyseus(), dialects.Colyseus, NODE_ENV="production")


def websockets():
    return peer([sys.executable, Path(__file__).parent / "peers" / "plain.py"], dialects.Plain)


CONTESTANTS = {
    "fkshard": fkshard,
    "colyseus": colyseus,
    "fkshard-msgpack": partial(fkshard, "msgpack"),
    "websockets": websockets,
}
