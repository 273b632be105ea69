"""A room as the client's user holds it."""

from typing import Any, Self

from ..wire import requests
from ..wire.messages import Ask, Ended, SeatInfo
from ._driver import Bell, Driver, copied
from ._news import RoomMessage
from ._place import Place


class Room:
    """A seat in a room, or a spectator's place. `async for` gives its messages, up to `Ended` or `Left`.

    The attributes follow what has arrived, which may be ahead of what has been read.
    """

    __slots__ = ("_place", "_driver", "_bell")

    def __init__(self, place: Place, driver: Driver) -> None:
        self._place = place
        self._driver = driver
        self._bell = Bell()
        place.wake = self._bell.ring

    def __repr__(self) -> str:
        return f"<Room {self.id} of {self.game}>"

    @property
    def id(self) -> str:
        """It changes if the host forgets a queue, and the client queues again."""
        return self._place.id

    @property
    def game(self) -> str:
        return self._place.game

    @property
    def options(self) -> Any:
        """`None` until the game starts."""
        return self._place.options

    @property
    def seat(self) -> int | None:
        """`None` until the game starts, and for a spectator."""
        return self._place.seat

    @property
    def seats(self) -> list[SeatInfo]:
        return list(self._place.seats)

    @property
    def view(self) -> Any:
        return self._place.view

    @property
    def asks(self) -> list[Ask]:
        """The open ones, oldest first."""
        return list(self._place.asks.values())

    @property
    def started(self) -> bool:
        return self._place.started

    @property
    def paused(self) -> bool:
        return self._place.paused

    @property
    def outcome(self) -> str | None:
        """`None` unless the room has ended."""
        return self._place.end.outcome if isinstance(self._place.end, Ended) else None

    @property
    def result(self) -> Any:
        return self._place.end.result if isinstance(self._place.end, Ended) else None

    def time_left(self, ask: Ask) -> float | None:
        """Seconds by the host's latest word: 0 once the ask has closed, and `None` if it has no deadline."""
        if not self._place.is_open(ask):
            return 0.0
        return self._place.time_left(ask.id, self._driver.loop.time())

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> RoomMessage:
        place, session = self._place, self._driver.session
        while not place.unread:
            if place.end is not None or (session.failure is not None and session.failure.code == "closed"):
                raise StopAsyncIteration
            if session.failure is not None:
                raise session.why_over()
            await self._bell.wait()
        return place.unread.popleft()

    async def answer(self, ask: Ask, value: Any) -> bool:
        """True once the answer is in the journal, and false if it came too late for the ask.

        A wrong answer raises `invalid_answer`, and leaves the ask open.
        """
        value = copied(value, "the answer", "invalid_answer")
        if not isinstance(ask, Ask) or ask.room != self.id:
            raise TypeError(f"answer takes an Ask of this room and then the value, not {ask!r:.60}")
        if not self._place.is_open(ask):
            return False
        return bool(await self._driver.call(requests.Answer(self.id, ask.id, value), self._place))

    async def act(self, kind: str, data: Any = None) -> None:
        """Send something unasked. Returns once it is in the journal, where it goes exactly once."""
        kind, data = copied(kind, "the kind", "invalid_action"), copied(data, "the data", "invalid_action")
        await self._driver.call(requests.Act(self.id, kind, 0, data), self._place)

    async def chat(self, text: str) -> None:
        await self._driver.call(requests.Chat(self.id, copied(text, "the text", "bad_message")), self._place)

    async def autoplay(self, on: bool = True) -> None:
        """Let the game's bot play this seat, or take it back."""
        await self._driver.call(requests.Autoplay(self.id, bool(on)), self._place)

    async def start(self) -> None:
        """As the room's creator, start without waiting for more players."""
        await self._driver.call(requests.Start(self.id), self._place)

    async def leave(self) -> None:
        """Give up the seat for good, or stop watching."""
        await self._driver.call(requests.Leave(self.id), self._place)
