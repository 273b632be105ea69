"""The four things that a process can be started for. Each imports the games once, into a clean slate."""

import logging
import math
import os
from collections.abc import Callable
from pathlib import Path
from random import Random
from time import thread_time

from ..room.errors import authors_traceback
from ..room.game import BadOptions, Game, announce
from ..shard import loader
from . import heap, lines, moves, sets, shapes, tallies, taps
from .bench import Bench, give_up_after
from .causes import Evidence
from .play import Play
from .replays import STUCK, Rerun, played_steps, trace_file
from .shapes import Cause, Difference, Held, Plan, Played, Replayed, Stopped
from .sources import Sources
from .state import SharedState

IMPORT_LIMIT = 120.0
COPIES = 12
"""Each may keep the order of a set of two objects, made at import, by a chance of about a half."""
FEWEST_COPIES = 3
COPIES_FOR = 1.2
SECONDS_PER_LATER_COPY = 0.02
YEAR = 365 * 86_400


class CannotGoOn(Exception):
    def __init__(self, stopped: Stopped) -> None:
        self.stopped = stopped


def _load(plan: Plan) -> dict[str, Game]:
    give_up_after(IMPORT_LIMIT)
    try:
        games = loader.load(plan.code)
        for game in games.values():
            announce(game)
    except BaseException as error:
        cause = str(error) if isinstance(error, loader.LoadError) else authors_traceback(error)
        raise CannotGoOn(Stopped(f"the games could not be loaded:\n{cause.rstrip()}")) from None
    return games


def play(plan: Plan, folder: Path, _: int) -> Played:
    running: Play | None = None
    at_import: dict[Cause, None] = {}
    # To the game, the wall clock keeps pace with the rooms, as it does in production.
    sources = Sources(lambda: 0.0 if running is None else min(running.bench.time, 50 * YEAR))
    sources.listener = lambda: at_import.setdefault if running is None else running.listener()
    sources.install()
    traces, games, complaints = taps.install(), _load(plan), tallies.Complaints()
    logging.getLogger("fkshard.room").addHandler(complaints)
    state = SharedState()
    try:
        running = Play(games, plan, traces)
    except BadOptions as error:
        raise CannotGoOn(Stopped(f"{error}; set options with -o NAME=VALUE", wrong_usage=True)) from None
    running.run(midway=state.compare)
    give_up_after(IMPORT_LIMIT)
    state.compare()
    sittings = list(running.sittings.values())
    for sitting in sittings:
        shapes.write(trace_file(folder, sitting.room.id), sitting.trace.steps)
    return Played(
        [tallies.tally(name, sittings, complaints) for name in games],
        [sitting.room for sitting in sittings if sitting.steps > 1],
        [use for use in at_import if use.kind != "outside"],
        state.changes(),
    )


def replay(plan: Plan, folder: Path, number: int) -> Replayed:
    """In copies of this process, made before any game is imported. The first replays every room."""
    played = shapes.read(folder / shapes.PLAYED, Played)
    found, file = Replayed(0, {}), folder / f"copy-{number}"
    until = math.inf
    while found.processes < FEWEST_COPIES or (found.processes < COPIES and _copies_time() < until):
        _in_a_copy(lambda: shapes.write(file, _replay_rooms(plan, folder, played, number, found)))
        found.processes, found.differences = found.processes + 1, shapes.read(file, dict[str, Difference])
        until = min(until, _copies_time() + COPIES_FOR)
        if len(found.differences) == len(played.tallies):
            break
    return found


def _copies_time() -> float:
    """Of the processor, so that a busy machine makes a check slower and no less thorough."""
    times = os.times()
    return times.children_user + times.children_system


def _in_a_copy(job: Callable[[], None]) -> None:
    if (pid := os.fork()) == 0:
        job()  # an exception goes up to `main`, which ends the copy
        os._exit(0)
    if status := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
        os._exit(status % 256)


def _replay_rooms(
    plan: Plan, folder: Path, played: Played, number: int, so_far: Replayed
) -> dict[str, Difference]:
    random = Random(f"{plan.seed} {number} {so_far.processes}")
    shift = random.uniform(0, 2 * YEAR)
    Sources(lambda: shift).install()
    traces, found = taps.install(), so_far.differences
    heap.shuffle(random, 128)
    bench = Bench(_load(plan), plan)
    # Rooms are in turns by game, so a copy that runs out of time has seen some of each.
    start, until = random.randrange(len(played.rooms) or 1), thread_time() + SECONDS_PER_LATER_COPY
    for count, room in enumerate(reversed(played.rooms[start:] + played.rooms[:start])):
        if so_far.processes and count >= len(played.tallies) and thread_time() > until:
            break
        known = found.get(room.game)
        if known is not None and (known.reason.startswith(STUCK) or so_far.processes):
            continue
        heap.shuffle(random, 4)
        every_step = (number + so_far.processes) % 2 == 1
        difference = Rerun(bench, folder, room, traces[room.id], every_step).run()
        del traces[room.id]
        if difference is not None and (known is None or difference.step <= known.step):
            found[room.game] = difference
    return found


def explain(plan: Plan, folder: Path, number: int) -> list[Cause]:
    """Replays one room that differs, with probes in its code."""
    played = shapes.read(folder / shapes.PLAYED, Played)
    difference = shapes.read(folder / shapes.DIFFERENCES, list[Difference])[number]
    room = next(room for room in played.rooms if room.id == difference.room)
    evidence, steps = Evidence(), played_steps(folder, room.id)
    evidence.seen = {(number, use): None for number, step in steps.items() for use in step.uses}
    rerun: Rerun | None = None

    def hear(cause: Cause) -> None:
        evidence.seen[0 if rerun is None or rerun.machine is None else rerun.machine.steps - 1, cause] = None

    sets.install(hear)
    traces = taps.install()
    rerun = Rerun(Bench(_load(plan), plan), folder, room, traces[room.id], every_step=True)
    evidence.note_calls()
    if rerun.run() is None:
        evidence.writing_view = lines.of_function(rerun.view)
    return evidence.weigh(difference, played)


def move(plan: Plan, folder: Path, _: int) -> list[Held]:
    return moves.held_rooms(Bench(_load(plan), plan), folder / shapes.RUNNING)


TASKS: dict[str, Callable[[Plan, Path, int], object]] = {
    task.__name__: task for task in (play, replay, explain, move)
}
