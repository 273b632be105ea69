"""Runs the fleet's long operations as coroutines that wait for conditions, on the gateway's own time."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from fkshard.scheduler.tasks import Group, Pool, Task, Wait, when_done

from ..world import World

T = TypeVar("T")


class Declined(Exception):
    """An operator's request cannot be carried out. The message says why."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Procedures:
    def __init__(self, world: World) -> None:
        self._world = world
        self._tasks = Group(Pool(0))
        self._conditions: dict[Wait, Callable[[], object]] = {}

    def __len__(self) -> int:
        return len(self._tasks.live)

    def start(self, job: Awaitable[T], done: Callable[[T | BaseException], None] | None = None) -> Task[T]:
        """`done` gets the result or the exception. With none, an exception is a fault of the host's."""
        task = self._tasks.spawn(job)
        if done is not None:
            when_done(task, done)
        return task

    async def until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Wait for `condition`, which is looked at after every event. Returns whether it holds."""
        deadline = None if timeout is None else self._world.now + timeout
        while not condition():
            if deadline is not None and self._world.now >= deadline:
                return False
            wait = Wait()
            self._conditions[wait] = condition
            timer = None if deadline is None else self._world.timers.add(deadline, wait.wake)
            try:
                await wait
            finally:
                del self._conditions[wait]
                self._world.timers.cancel(timer)
        return True

    def run(self) -> bool:
        """Returns whether any procedure got further."""
        for wait, condition in self._conditions.items():
            if condition():
                wait.wake()
        if not self._tasks.runnable:
            return False
        failure = self._tasks.run()
        if failure is not None:
            raise failure
        return True
