import contextlib
import sys

import pytest

from fkshard import game
from fkshard.wire import link, slate
from tests.shard.floor import Floor
from tests.table import Table


def spend(floor, seconds):
    """Game code that takes this long, and is then reached by the timer signal."""
    floor.clock.time += seconds
    floor.shard.guard.interrupt(floor.clock.time, sys._getframe())


@pytest.mark.parametrize("where", ["game", "caught", "task", "view", "check", "bot"])
def test_a_step_over_the_limit_is_discarded_and_drops_that_room_alone(where):
    def slow(place):
        if place == where and armed:
            armed.clear()
            spend(floor, 2)

    async def task():
        slow("task")

    @game(seats=1, bot=lambda ask: slow("bot"))
    async def heavy(room):
        room.view = lambda seat: slow("view")
        await room.seats[0].ask("move", check=lambda seat, value: slow("check"), timeout=5)
        room.broadcast("moved")
        slow("game")
        with contextlib.suppress(BaseException):
            slow("caught")
        await room.gather(task(), room.sleep(99))

    armed, floor = [], Floor(heavy)
    tripped, other = floor.open(heavy), floor.open(heavy)
    floor.settle()
    floor.outputs.clear()
    armed.append(True)
    floor.clock.time += 5
    floor.settle()
    [output] = [output for output in floor.outputs if output.epoch == tripped]
    assert (output.taken, output.records, output.frames) == (0, [], [])
    [news] = output.news
    assert "spend(floor, 2)" in news.traceback
    assert "more than step_limit (2 s)" in news.traceback
    assert (list(floor.shard.rooms), len(floor.got(other, "event"))) == ([other], 1)


def test_a_tripped_step_starts_no_call_and_takes_no_input():
    @game(seats=1)
    async def heavy(room):
        await room.receive()
        room.spawn(room.call(int))
        await room.gather(room.receive(timeout=0))
        spend(floor, 3)

    floor = Floor(heavy)
    epoch = floor.open(heavy)
    floor.post(link.Committed(epoch, 99))
    floor.tell(epoch, link.Act, "a", None, 1)
    floor.settle()
    assert isinstance(floor.news(epoch)[-1], link.Tripped)
    assert (sum(output.taken for output in floor.outputs), floor.shard.jobs.to_start) == (0, [])


def test_each_step_has_the_whole_limit_live_and_in_replay():
    @game(seats=1)
    async def steady(room):
        while True:
            if floor:
                spend(floor, 1.5)
            await room.sleep(1)

    floor = None
    table = Table(steady)
    table.wait(10)
    floor = Floor(steady)
    epoch = floor.open(steady, table.journal)
    for _ in range(30):
        floor.slice()
        floor.clock.time += 1
    assert [type(news) for news in floor.news(epoch)] == [link.Accepted, link.Running]
    assert any(output.records for output in floor.outputs)


def test_a_slow_finally_does_not_keep_a_room_or_harm_the_next():
    @game(seats=1)
    async def clinging(room):
        try:
            await room.receive()
        finally:
            if room.id == "r1":
                spend(floor, 3)

    floor = Floor(clinging)
    released, other = floor.open(clinging), floor.open(clinging)
    floor.settle()
    floor.post(link.Release(released))
    floor.tell(other, link.Act, "a", None, 1)
    floor.settle()
    assert (floor.news(other)[-1].outcome, floor.shard.rooms) == ("finished", {})


def test_the_slate_names_the_running_room_and_nothing_is_interrupted_between_steps():
    @game(seats=1)
    async def looking(room):
        seen.append([floor.shard.guard.slate[field] for field in (slate.EPOCH, slate.DEPTH, slate.READ)])

    seen, floor = [], Floor(looking)
    floor.open(looking)
    floor.open(looking)
    floor.settle()
    assert seen == [[1, 1, 4], [2, 0, 4]]
    spend(floor, 100)
    assert (floor.shard.guard.slate[slate.EPOCH], floor.shard.guard.tripped) == (0, None)
