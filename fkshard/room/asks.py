"""Asks: one seat, all of several, or the first of several."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from ..scheduler.tasks import Wait
from ..wire import values
from ..wire.messages import Why
from ..wire.text import quoted
from .checks import Check, examine, require_usable
from .errors import Reject
from .game import seconds_or_none
from .output import Output, plain_kind

if TYPE_CHECKING:
    from .core import Core
    from .seat import Seat

MAX_OPEN_ASKS = 10_000
BotState = Literal["untried", "thinking", "failed"]


class _NoDefault:
    def __repr__(self) -> str:
        return "<no default>"


NO_DEFAULT: Any = _NoDefault()


class Round(Wait):
    """What one `ask`, `ask_all` or `ask_first` waits for."""

    __slots__ = ("kind", "type", "check", "timeout", "first", "open", "answers", "error")

    def __init__(self, kind: str, type: Any, check: Check | None, timeout: Any, first: bool) -> None:
        if type is not None or check is not None:
            require_usable(type, check)
        self.task = None
        self.kind = plain_kind(kind)
        self.type = type
        self.check = check
        self.timeout = seconds_or_none(timeout, "timeout")
        self.first = first
        self.open: list[OpenAsk] = []
        self.answers: dict[Seat, Any] = {}
        self.error: TimeoutError | None = None


class OpenAsk:
    """One seat's part of a round."""

    __slots__ = (
        *("round", "seat", "id", "data", "choices", "objects", "default", "digested"),
        *("opened_at", "deadline", "orphaned_at", "bot"),
    )

    def __init__(self, round: Round, seat: "Seat", data: Any, choices: Any, default: Any) -> None:
        self.round = round
        self.seat = seat
        self.id = 0
        self.default = default
        packed, self.data = values.snapshot(data, "the ask's data")
        self.objects: list[Any] | None = None
        self.choices: list[Any] | None = None
        if choices is not None:
            self.objects = _listed(choices, round)
            packed_choices, self.choices = _snapshot_choices(self.objects)
            packed += packed_choices
        self.digested = values.pack((round.kind, round.timeout, round.first)) + packed
        self.opened_at = seat._core.now
        self.deadline = None if round.timeout is None else self.opened_at + round.timeout
        self.orphaned_at: float | None = None
        """When the player who was sent this ask left. No newcomer sees or answers it."""
        self.bot: BotState = "untried"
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
        round = self.round
        self._close(why)
        if answer is not None or not round.first:
            round.answers[self.seat] = answer
        if round.first and round.answers:
            withdraw(round)
        if not round.open:
            round.wake()

    def time_out(self) -> None:
        """Nobody answered, and no bot did either."""
        round = self.round
        # A round has one deadline. Where one timeout decides it, the others have run out too.
        ran_out = self.deadline is not None and self.deadline <= self.seat._core.now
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
        core = self.seat._core
        self.round.open.remove(self)
        del core.asks[self.seat, self.id]
        core.put(Output.CLOSED, self.seat, why.encode(), (self, why))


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


def post(core: "Core", asks: list[OpenAsk]) -> None:
    """Put asks to their seats. They were all built first, so a mistake in one sends none."""
    if len(core.asks) + len(asks) > MAX_OPEN_ASKS:
        raise RuntimeError(f"a room can have {MAX_OPEN_ASKS} asks open at once")
    for ask in asks:
        saved = ask.seat._saved
        core.put(Output.ASK, ask.seat, ask.digested, ask)  # first, as it can refuse
        saved.asked = ask.id = saved.asked + 1
        ask.round.open.append(ask)
        core.asks[ask.seat, ask.id] = ask
        ask.digested = b""


def withdraw(round: Round, why: Why = "withdrawn") -> None:
    while round.open:
        round.open[0]._close(why)


async def run(core: "Core", round: Round, asks: list[OpenAsk]) -> dict["Seat", Any]:
    """Post the asks, and wait until the round is settled."""
    core.before_wait()
    if asks:
        try:
            post(core, asks)
            await round
        finally:
            withdraw(round)
    if round.error is not None:
        raise round.error
    return round.answers
