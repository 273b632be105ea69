import sys
import weakref

from fkshard.scheduler.tasks import Group, Pool, Wait


async def nothing():
    pass


def test_tasks_run_in_the_order_in_which_they_were_woken():
    group, waits, ran = Group(Pool()), [Wait() for _ in range(4)], []

    async def job(index):
        await waits[index]
        ran.append(index)
        if index == 2:
            waits[1].wake()

    for index in range(4):
        group.spawn(job(index))
    group.run()
    for index in (2, 0, 3, 0):
        waits[index].wake()
    group.run()
    assert ran == [2, 0, 3, 1]


def test_one_runner_serves_task_after_task_in_any_room():
    pool, runners = Pool(), set()
    for _ in range(5):
        group = Group(pool)
        group.spawn(nothing())
        group.run()
        runners.update(pool.idle)
    assert len(runners) == 1


def test_the_pool_is_bounded():
    group, waits = Group(Pool(limit=3)), [Wait() for _ in range(10)]
    for wait in waits:
        group.spawn(wait)
    group.run()
    for wait in waits:
        wait.wake()
    group.run()
    assert len(group.pool.idle) == 3


def test_a_runner_carries_nothing_over():
    class Secret(Exception):
        pass

    async def returns(secret):
        return secret

    async def looks():
        return sys.exception()

    async def raises():
        raise Secret

    pool, secret = Pool(), Secret()
    group, alive = Group(pool), weakref.ref(secret)
    group.spawn(returns(secret))
    del secret
    group.run()
    assert alive() is None
    group.spawn(raises())
    assert isinstance(group.run(), Secret)
    [runner] = pool.idle
    assert list(runner.cr_frame.f_locals) == ["next_job"]
    other = Group(pool)
    task = other.spawn(looks())
    assert other.run() is None
    assert (task.done(), task._result, pool.idle) == (True, None, [runner])


def test_a_runner_that_died_is_not_reused():
    async def kills_its_runner():
        raise GeneratorExit

    group = Group(Pool())
    group.spawn(kills_its_runner())
    assert isinstance(group.run(), GeneratorExit)
    task = group.spawn(nothing())
    assert group.run() is None
    assert task.done()


def test_closing_unwinds_the_newest_task_first():
    group, unwound = Group(Pool()), []

    async def job(name):
        try:
            await Wait()
        finally:
            unwound.append(name)

    for name in "abc":
        group.spawn(job(name))
    group.run()
    group.spawn(job("never started"))
    group.close()
    assert (unwound, group.live) == (["c", "b", "a"], {})


def test_cancelled_waiters_do_not_pile_up_on_a_long_task():
    group = Group(Pool())
    long = group.spawn(Wait())
    for _ in range(50):
        waiter = group.spawn(long)
        group.run()
        waiter._cancel()
        group.run()
    assert long._watchers == ()
