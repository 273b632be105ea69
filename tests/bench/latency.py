"""The time from an answer to the next ask, when answers follow a timetable that waits for nobody.

Time counts from when an answer was due. So a stall shows in every move that it holds up, including those
that could not be sent because their ask had not come.
"""

import asyncio
import contextlib
import ctypes
import operator
import os
import time

from tests.bench.client import Load
from tests.bench.usage import cpu_seconds, machine_seconds

WARM_UP = 30
"""Moves in each room, at full speed."""
LEAD_IN = 1.0
"""Seconds of the timetable that are not measured."""
TFD_TIMER_ABSTIME = 1


async def paced(start, rooms, seconds, rate):
    """On a fresh server: one that had idled between turns would pay for collecting its garbage then."""
    with start() as server, Load(server.dialect) as load:
        await load.open(rooms)
        await load.play(WARM_UP)
        await Timetable(load, rate, LEAD_IN).run()

        def read():
            return cpu_seconds(server.pids), machine_seconds() - time.process_time()

        timetable, before = Timetable(load, rate, seconds), read()
        await timetable.run()
        cpu, all_but_client = map(operator.sub, read(), before)
        waits = timetable.waits
        return {
            "p50, ms": percentile(waits, 50) * 1e3,
            "p99, ms": percentile(waits, 99) * 1e3,
            "p99.9, ms": percentile(waits, 99.9) * 1e3,
            "longest, ms": max(waits) * 1e3,
            "p99 of the client's own lateness, ms": percentile(timetable.lateness, 99) * 1e3,
            "µs per move": cpu / len(waits) * 1e6,
            "cores lost to other work": max(all_but_client - cpu, 0) / seconds,
        }


def percentile(values, rank):
    return sorted(values)[int(len(values) * rank / 100)]


class Timetable:
    """Answers are due at even intervals, and go round the rooms."""

    def __init__(self, load, rate, seconds):
        self.waits, self.lateness = [], []
        self._load, self._rate, self._slots = load, rate, round(rate * seconds)
        self._earlier = [room.answered for room in load.rooms]
        self._start = time.monotonic() + 0.01
        self._over = asyncio.Event()

    async def run(self):
        for room in self._load.rooms:
            room.on_move = self._moved
        with _metronome(self._start, 1 / self._rate, self._release):
            await self._over.wait()
        await self._load.settle()
        assert len(self.waits) == self._slots

    def _due(self, slot):
        return self._start + slot / self._rate

    def _release(self, beats):
        rooms, first = self._load.rooms, len(self.lateness)
        for slot in range(first, min(first + beats, self._slots)):
            self.lateness.append(time.monotonic() - self._due(slot))
            room = rooms[slot % len(rooms)]
            room.allow(room.allowed + 1)
        if len(self.lateness) == self._slots:
            self._over.set()

    def _moved(self, room, answers):
        slot = (answers - 1 - self._earlier[room]) * len(self._earlier) + room
        self.waits.append(time.monotonic() - self._due(slot))


@contextlib.contextmanager
def _metronome(start, interval, on_beats):
    """A timerfd. The loop's own timers count whole milliseconds, which is more than a move takes."""
    libc, loop = ctypes.CDLL(None, use_errno=True), asyncio.get_running_loop()
    timer = libc.timerfd_create(time.CLOCK_MONOTONIC, os.O_CLOEXEC)
    times = (ctypes.c_long * 4)(*divmod(round(interval * 1e9), 10**9), *divmod(round(start * 1e9), 10**9))
    if timer < 0 or libc.timerfd_settime(timer, TFD_TIMER_ABSTIME, times, None) < 0:
        raise OSError(ctypes.get_errno(), "the timetable's timer cannot be set")
    loop.add_reader(timer, lambda: on_beats(ctypes.c_uint64.from_buffer_copy(os.read(timer, 8)).value))
    try:
        yield
    finally:
        loop.remove_reader(timer)
        os.close(timer)
