"""Asks: one seat, all of several, or the first of several."""

from collections.abc import Iterable
from math import inf
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from ..scheduler.tasks import Wait
from ..wire import values
from ..wire.messages import Closed, Why
from ..wire.text import quoted
from .checks import Check, examine, require_usable
from .errors import Reject
from .game import seconds_or_none
from .output import ASK, CLOSED, plain_kind

if TYPE_CHECKING:
    from .core import Core
    from .seat import Seat

MAX_OPEN_ASKS = 10_000
_TOO_MANY = f"a room can have {MAX_OPEN_ASKS} asks open at once"
BotState = Literal["untried", "thinking", "failed"]


class _NoDefault:
    def __repr__(self) -> str:
        return "<no default>"


NO_DEFAULT: Any = _NoDefault()


class Round(Wait, kw_only=False):
    """What one `ask`, `ask_all` or `ask_first` waits for."""

    kind: str
    type: Any
    check: Check | None
    timeout: float | None
    first: bool
    open: list["OpenAsk"]
    winner: tuple["Seat", Any] | None = None
    error: TimeoutError | None = None


class OpenAsk(Struct, eq=False):
    """One seat's part of a round."""

    round: Round
    seat: "Seat"
    data: Any
    choices: list[Any] | None
    objects: list[Any] | None
    """The game's own objects, of which `choices` are copies."""
    default: Any
    packed: bytes
    """The data and the choices, until it is posted."""
    opened_at: float
    deadline: float
    attended: bool
    """Its player has been online all along and no bot has tried it, so nothing is due before its deadline."""
    id: int = 0
    answer: Any = None
    orphaned_at: float | None = None
    """When the player who was sent this ask left. No newcomer sees or answers it."""
    bot: BotState = "untried"
    """How far the bot has got in this process. Not journaled: another owner just tries again."""

    def examine(self, value: Any) -> Any:
        """What the game would get for this answer. Raises `Reject`, and changes nothing."""
        round = self.round
        if value is None and round.first:
            return None
        convert_to = round.type
        if self.choices is not None:
            chosen = self._chosen(self.choices, value)
            if convert_to is None or convert_to in chosen.__class__.__mro__:
                value, convert_to = chosen, None
        if convert_to is None and round.check is None:
            return value
        return examine(self.seat._core, self.seat, value, convert_to, round.check)

    def _chosen(self, choices: list[Any], value: Any) -> Any:
        assert self.objects is not None
        index = -1
        try:
            while True:
                index = choices.index(value, index + 1)
                if values.same(choices[index], value):
                    return self.objects[index]
        except ValueError:
            raise Reject(f"{quoted(value)} is not one of the choices") from None

    def settle(self, answer: Any, why: Why) -> None:
        round, self.answer = self.round, answer
        self._close(why)
        if round.first and answer is not None:
            round.winner = self.seat, answer
            withdraw(round)
        if not round.open:
            round.wake()

    def time_out(self) -> None:
        """Nobody answered, and no bot did either."""
        round = self.round
        # A round has one deadline. Where one timeout decides it, the others have run out too.
        ran_out = self.deadline <= self.seat._core.now
        if self.default is not NO_DEFAULT:
            return self.settle(self.default, "timeout")
        if round.first and not ran_out:
            return self.settle(None, "timeout")
        self._close("timeout")
        withdraw(round, "timeout" if ran_out else "withdrawn")
        if not round.first:
            round.error = TimeoutError(
                f"seat {self.seat} did not answer {round.kind!r}; "
                "pass default=, give the game a bot, or catch TimeoutError"
            )
        round.wake()

    def _close(self, why: Why) -> None:
        round, seat = self.round, self.seat
        core = seat._core
        round.open.remove(self)
        del core.asks[seat._index, self.id]
        core.outputs.append((CLOSED, seat._index, why, round.first))
        if self in core.new_asks:
            core.new_asks.remove(self)
        elif seat._mail is not None and self.orphaned_at is None:
            seat._mail.append(Closed(core.id, self.id, why))


def new_round(kind: str, convert_to: Any, check: Check | None, timeout: Any, first: bool) -> Round:
    if convert_to is not None or check is not None:
        require_usable(convert_to, check)
    if type(kind) is not str or not kind.isascii():
        kind = plain_kind(kind)
    seconds = timeout + 0.0 if type(timeout) is int and timeout >= 0 else seconds_or_none(timeout, "timeout")
    return Round(kind, convert_to, check, seconds, first, [])


def draft(round: Round, seat: "Seat", data: Any, choices: Any, default: Any) -> OpenAsk:
    packed, objects = b"\xc0", None
    if data is not None:
        packed, data = values.snapshot(data, "the ask's data")
    if choices is not None:
        objects = _listed(choices, round)
        packed_choices, choices = _snapshot_choices(objects)
        packed += packed_choices
    now, timeout = seat._core.now, round.timeout
    deadline = inf if timeout is None else now + timeout
    return OpenAsk(round, seat, data, choices, objects, default, packed, now, deadline, seat._online)


def _listed(choices: Any, round: Round) -> list[Any]:
    if type(choices) is not list:
        if isinstance(choices, (set, frozenset)):
            raise TypeError("choices is a set, which has no order; use sorted(choices)")
        if isinstance(choices, (str, bytes)) or not isinstance(choices, Iterable):
            raise TypeError(f"choices is {quoted(choices)}; it must be a list")
    listed = list(choices)
    if not listed and not round.first:
        raise ValueError(f"the ask {round.kind!r} has empty choices, so nobody could answer it")
    return listed


def _snapshot_choices(objects: list[Any]) -> tuple[bytes, list[Any]]:
    try:
        return values.snapshot(objects, "choices")
    except values.NotAValue:
        # The list around them does not count towards the choices' depth.
        each = [values.snapshot(choice, f"choice {index}")[1] for index, choice in enumerate(objects)]
        return values.pack(each), each


def post(ask: OpenAsk) -> None:
    round, seat = ask.round, ask.seat
    core, saved = seat._core, seat._saved
    if len(core.asks) >= MAX_OPEN_ASKS:
        raise RuntimeError(_TOO_MANY)
    core.put((ASK, seat._index, round.kind, round.timeout, round.first, ask.packed), len(ask.packed))
    saved.asked = ask.id = saved.asked + 1
    ask.packed = b""
    round.open.append(ask)
    core.new_asks.append(ask)
    core.asks[seat._index, ask.id] = ask


def withdraw(round: Round, why: Why = "withdrawn") -> None:
    while round.open:
        round.open[0]._close(why)


async def run(core: "Core", round: Round, asks: list[OpenAsk]) -> None:
    """Post the asks, and wait until the round is settled. They were all drafted, so a mistake sends none."""
    core.before_wait()
    if len(core.asks) + len(asks) > MAX_OPEN_ASKS:
        raise RuntimeError(_TOO_MANY)
    if asks:
        try:
            for ask in asks:
                post(ask)
            await round
        finally:
            withdraw(round)
    if round.error is not None:
        raise round.error
