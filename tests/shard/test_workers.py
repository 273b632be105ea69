import asyncio
import select
import sys
import threading

import pytest

from fkshard import call_key
from fkshard.shard import workers as module
from fkshard.shard.jobs import Job
from fkshard.shard.workers import Workers
from fkshard.wire import values

PATIENCE = 20


@pytest.fixture
def workers():
    return Workers()


def start(workers, fn, *args, key="key"):
    job = Job(fn, list(args), key, None, None)
    workers.start(job)
    return job


def outcomes(workers, count):
    """Sleep on the descriptor as the driver does, so that a lost wake-up fails."""
    found = {}
    while len(found) < count:
        assert select.select([workers.wake_fd], [], [], PATIENCE)[0]
        found.update(workers.take_finished())
    return found


def plain(word):
    return word, call_key(), threading.current_thread() is threading.main_thread()


async def asynchronous(word):
    await asyncio.sleep(0)
    return plain(word)


@pytest.mark.parametrize("fn", [plain, asynchronous, lambda word: asynchronous(word)])
def test_jobs_run_off_the_main_thread_each_with_its_own_key(workers, fn):
    jobs = [start(workers, fn, "word", key=f"key {number}") for number in range(20)]
    found = outcomes(workers, 20)
    assert [values.unpack(found[job].value) for job in jobs] == [["word", job.key, False] for job in jobs]


async def exits():
    sys.exit("gone")


@pytest.mark.parametrize(
    ("fn", "words"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (sys.exit, "SystemExit"),
        (exits, "SystemExit: gone"),
        (set, "a set"),
    ],
)
def test_a_failure_is_an_outcome_and_the_workers_go_on(workers, fn, words):
    job = start(workers, fn)
    outcome = outcomes(workers, 1)[job]
    assert words in outcome.problem
    assert words in outcome.traceback
    start(workers, plain, "a")
    start(workers, asynchronous, "a")
    assert [outcome.problem for outcome in outcomes(workers, 2).values()] == [None, None]


def test_a_thread_does_not_keep_the_last_jobs_key(workers, monkeypatch):
    monkeypatch.setattr(module, "MAX_THREADS", 1)
    start(workers, call_key)
    bot = start(workers, call_key, key=None)
    assert "works only inside" in outcomes(workers, 2)[bot].problem


def test_blocking_calls_run_side_by_side(workers):
    meeting = threading.Barrier(8, timeout=PATIENCE)
    for _ in range(8):
        start(workers, meeting.wait)
    assert sorted(values.unpack(outcome.value) for outcome in outcomes(workers, 8).values()) == list(range(8))


def test_at_the_thread_limit_calls_wait_and_those_that_timed_out_are_skipped(workers, monkeypatch):
    monkeypatch.setattr(module, "MAX_THREADS", 1)
    gate, ran = threading.Event(), []
    start(workers, gate.wait, PATIENCE)
    start(workers, ran.append, "too late").over = True
    start(workers, ran.append, "waited")
    gate.set()
    outcomes(workers, 2)
    assert ran == ["waited"]


def test_an_async_job_can_be_cancelled(workers):
    begun = threading.Event()

    async def endless():
        begun.set()
        await asyncio.Event().wait()

    job = start(workers, endless)
    assert begun.wait(PATIENCE)
    workers.cancel(job)
    assert "CancelledError" in outcomes(workers, 1)[job].problem


def test_a_coroutine_that_is_made_after_its_job_timed_out_is_not_started(workers, monkeypatch):
    monkeypatch.setattr(module, "MAX_THREADS", 1)
    begun, gate, ran = threading.Event(), threading.Event(), []

    async def note(word):
        ran.append(word)

    def slowly():
        begun.set()
        gate.wait(PATIENCE)
        return note("too late")

    job = start(workers, slowly)
    assert begun.wait(PATIENCE)
    job.over = True
    gate.set()
    start(workers, lambda: note("next"))
    outcomes(workers, 1)
    assert ran == ["next"]
