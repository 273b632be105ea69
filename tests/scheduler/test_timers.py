import random

from fkshard.scheduler.timers import Timers


def test_timers_come_due_by_deadline_and_then_in_the_order_added():
    for seed in range(30):
        chance = random.Random(seed)
        timers, handles, model = Timers(), [], {}
        for item in range(200):
            model[item] = chance.randrange(20)
            handles.append(timers.add(model[item], item))
            if chance.random() < 0.5:
                victim = chance.randrange(len(handles))  # perhaps spent or cancelled already
                timers.cancel(handles[victim])
                model.pop(victim, None)
            if chance.random() < 0.2:
                now = chance.randrange(10)
                due = min((each for each in model if model[each] <= now), key=model.get, default=None)
                assert timers.pop_due(now) == due
                model.pop(due, None)
        assert [timers.pop_due(20) for _ in model] == sorted(model, key=model.get)
        assert timers.first() is None


def test_cancelled_timers_do_not_pile_up():
    timers = Timers()
    timers.add(0, "ahead of them all, so none is ever popped")
    for deadline in range(1, 10_000):
        timers.cancel(timers.add(deadline, "soon cancelled"))
        assert len(timers) <= 12
