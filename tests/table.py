"""Plays one room on a real `Shard` and a virtual clock, standing in for the gateway."""

import asyncio
import inspect

import msgspec

from fkshard.journal import records
from fkshard.room.call_key import current as current_key
from fkshard.room.game import check_options
from fkshard.shard.jobs import Outcome
from fkshard.shard.shard import Shard
from fkshard.wire import link, values
from fkshard.wire.saved import Origin, SavedSeat


class Clock:
    def __init__(self, time=1000.0):
        self.time = time

    def __call__(self):
        return self.time


def take_batch(shard):
    batch = shard.take_batch()
    return batch and link.decode_report(batch)


class Refused(Exception):
    """The journal did not replay."""


class Player:
    """One connection. `got` is every message it has received, as dicts."""

    def __init__(self, table, player, peer):
        self.table, self.player, self.peer = table, player, peer
        self.got = []
        self.n = 0

    def of(self, op):
        return [message for message in self.got if message["op"] == op]

    def events(self, kind=None):
        """`(kind, data)` of each event, or the data of those of one kind."""
        if kind is None:
            return [(event["kind"], event["data"]) for event in self.of("event")]
        return [event["data"] for event in self.of("event") if event["kind"] == kind]

    @property
    def asks(self):
        """The asks that are open."""
        closed = {message["id"] for message in self.of("closed")}
        asks = {ask["id"]: ask for ask in self.of("ask") if ask["id"] not in closed}
        return [] if self.of("ended") or self.of("left") else list(asks.values())

    @property
    def view(self):
        return self.of("view")[-1]["data"]

    def send(self, kind, *fields, ref=None):
        """Send a link input, and return the messages that it caused on this connection."""
        before = len(self.got)
        self.table.send(kind(self.table.epoch, self.peer, self.player, ref, *fields))
        return self.got[before:]

    def answer(self, value, id=None, ref=None):
        return self.send(link.Answer, self.asks[0]["id"] if id is None else id, value, ref=ref)

    def act(self, kind, data=None, n=None, ref=None):
        replies = self.send(link.Act, kind, data, self.n + 1 if n is None else n, ref=ref)
        self.n = max([self.n, *(reply["n"] for reply in replies if reply["op"] == "acted")])
        return replies

    def resume(self, after=0):
        return self.send(link.Resume, after)

    def leave(self):
        return self.send(link.Leave)

    def autoplay(self, on=True):
        return self.send(link.Autoplay, on)

    def disconnect(self):
        self.table.send(link.Gone(self.table.epoch, self.peer, self.player, True))


class Table:
    """`seats` has a letter per seat: h(uman), b(ot) or e(mpty). `table[i]` is a Player."""

    def __init__(self, game, seats=None, *, options=None, seed=0, run_jobs=True, **settings):
        seats = seats or "h" * game.seats[0]
        self.game, self.settings, self.run_jobs = game, link.ShardSettings(**settings), run_jobs
        self.clock = Clock()
        self.connections = {}
        self.players = {i: self.connect(f"p{i}") for i, letter in enumerate(seats) if letter == "h"}
        self.listeners = {p.peer: link.Listener(p.peer, p.player, i) for i, p in self.players.items()}
        saved = [
            SavedSeat(f"p{i}", f"Player {i}") if letter == "h" else
            SavedSeat(None, "Bot", bot=True) if letter == "b" else SavedSeat(None, None)
            for i, letter in enumerate(seats)
        ]  # fmt: skip
        origin = Origin(seed.to_bytes(16, "big"), check_options(game, options or {}), saved)
        self.journal = [records.encode(origin)]
        self.steps = 1
        self.finished = None
        self.news, self.jobs, self.keys = [], [], []
        self.shard, self.epoch, self._zero = None, 0, self.clock.time
        self.recover()

    def __getitem__(self, seat):
        return self.players[seat]

    @property
    def now(self):
        return self.clock.time - self._zero

    @property
    def outcome(self):
        return self.finished and self.finished.outcome

    @property
    def result(self):
        assert self.outcome == "finished", self.finished.error if self.finished else "it is still running"
        return self.finished.result

    @property
    def error(self):
        assert self.outcome == "error", self.finished
        return self.finished.error

    def connect(self, player):
        """A new connection, which has not resumed. They alternate between JSON and msgpack."""
        peer = len(self.connections) + 2
        self.connections[peer] = Player(self, player, peer)
        return self.connections[peer]

    def watch(self, after=0):
        spectator = self.connect(f"s{len(self.connections)}")
        spectator.send(link.Watch, after)
        return spectator

    def join(self, player):
        newcomer = self.connect(player)
        newcomer.send(link.Join, player.title())
        return newcomer

    def recover(self, game=None, returning=False):
        """Throw the shard away, and go on from the journal on a new one. Raises `Refused`."""
        if self.shard is not None:
            self.shard.close()
        self.game = game or self.game
        self.shard = Shard({self.game.name: self.game}, self.settings, self.clock)
        self.epoch += 1
        self.jobs = []
        if returning:
            self.listeners = {}
        self.send(
            link.Adopt(self.epoch, "room", self.game.name, list(self.journal), False),
            link.Run(self.epoch, self.now, list(self.listeners.values()), returning),
        )

    def post(self, *items):
        """Deliver work without letting the shard run."""
        self.shard.receive(link.decode_work(link.encode(link.Work(0, list(items)))))

    def send(self, *items):
        self.post(*items)
        self.settle()

    def settle(self):
        """Run until nothing is ready."""
        while True:
            self.shard.run(self.shard.now())
            self._collect()
            sleep = self.shard.sleep_for()
            if sleep is None or sleep > 1e-10:
                return
            self.clock.time += sleep  # what rounding leaves of a deadline that has come

    def wait(self, seconds):
        """Let time pass, stopping at each deadline on the way."""
        until = self.clock.time + seconds
        while (sleep := self.shard.sleep_for()) is not None and self.clock.time + sleep <= until:
            self.clock.time += sleep + 1e-9
            self.settle()
        self.clock.time = max(until, self.clock.time)
        self.settle()

    def skip(self):
        """Let time pass until the next record is written."""
        steps = self.steps
        while self.steps == steps:
            sleep = self.shard.sleep_for()
            assert sleep is not None, "the room waits for ever"
            self.wait(sleep)

    def play_out(self, most=100_000):
        """Let bots and timeouts finish the game, and return its result."""
        while self.finished is None and self.steps < most:
            self.skip()
        return self.result

    def finish_job(self, job):
        """Run a call or an async bot that was held back by `run_jobs=False`."""
        token = current_key.set(job.key)
        try:
            result = job.fn(*job.args)
            result = asyncio.run(result) if inspect.isawaitable(result) else result
            outcome = Outcome(values.snapshot(result, "the result")[0])
        except Exception as error:
            outcome = Outcome(problem=f"{type(error).__name__}: {error}")
        current_key.reset(token)
        self.shard.jobs.finish(job, outcome)

    def _collect(self):
        batch = take_batch(self.shard)
        for output in batch.outputs if batch else ():
            self.journal += output.records
            self.steps += len(output.records)
            for peer, frame in link.unbundle([output.frames]):
                self.connections[peer].got += (msgspec.msgpack if peer & 1 else msgspec.json).decode(frame)
            for news in output.news:
                self._hear(news)
        while self.shard.jobs.to_start:
            job = self.shard.jobs.to_start.pop(0)
            self.keys.append(job.key)
            self.finish_job(job) if self.run_jobs else self.jobs.append(job)

    def _hear(self, news):
        self.news.append(news)
        match news:
            case link.Checkpointed():
                del self.journal[:-1]
            case link.WantsCommit():
                self.post(link.Committed(self.epoch, self.steps))
            case link.Listening():
                self.listeners[news.listener.peer] = news.listener
            case link.NotListening():
                del self.listeners[news.peer]
            case link.Running():
                self._zero = news.at - news.clock
            case link.Finished():
                self.finished = news
            case link.Refused():
                raise Refused(news.reason)
            case link.Tripped():
                raise AssertionError(news.traceback)
