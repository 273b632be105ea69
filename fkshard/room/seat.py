"""A place at the table."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..wire.messages import Message, SeatState
from ..wire.saved import SavedSeat
from . import asks
from .checks import Check

if TYPE_CHECKING:
    from .core import Core


class Seat(int):
    """A seat equals, hashes and travels as its index, so it can index a list or key a dict."""

    _core: "Core"
    _saved: SavedSeat
    _index: int
    _online: bool
    _mail: list[Message] | None
    """Where its messages go, while its player listens."""

    @classmethod
    def _make(cls, index: int, core: "Core", saved: SavedSeat) -> "Seat":
        seat = cls(index)
        seat._core = core
        seat._saved = saved
        seat._index = index
        seat._mail = None
        seat._online = saved.state() == "online"
        return seat

    @property
    def index(self) -> int:
        return self._index

    @property
    def player(self) -> str | None:
        """The player's id: `None` for a bot or an empty seat. A leaver's stays until the seat is taken."""
        return self._saved.player

    @property
    def name(self) -> str | None:
        return self._saved.name

    @property
    def state(self) -> SeatState:
        """`online`, `offline`, `autoplay`, `bot`, `left` or `empty`."""
        return self._saved.state()

    def send(self, kind: str, data: Any = None) -> None:
        """Send an event to this seat alone."""
        self._core.send(self._index, kind, data)

    def remove(self) -> None:
        """Put this seat's player out, as if they had left."""
        self._core.tasks.check_writable()
        if not self._core.tasks.closed:
            self._core.vacate(self)

    async def ask(
        self,
        kind: str,
        data: Any = None,
        *,
        choices: Iterable[Any] | None = None,
        type: Any = None,
        check: Check | None = None,
        default: Any = asks.NO_DEFAULT,
        timeout: float | None = 30,
    ) -> Any:
        """Ask for one answer. On timeout: `default` if given, else the bot's answer, else `TimeoutError`."""
        # `asks.run` for one ask, which spares each move a coroutine.
        round = asks.new_round(kind, type, check, timeout, False)
        ask = asks.draft(round, self, data, choices, default)
        asks.post(ask)
        try:
            await round
        finally:
            if round.open:
                asks.withdraw(round)
        if round.error is not None:
            raise round.error
        return ask.answer

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return int.__repr__(self)

    def __repr__(self) -> str:
        return f"<Seat {self}>"

    def __copy__(self) -> "Seat":
        return self

    def __deepcopy__(self, memo: object) -> "Seat":
        return self
