"""How a test fails. All are `AssertionError`s, which test runners count as failures and not as errors."""

from types import TracebackType

from ..journal.machine import Machine
from ..room.errors import is_authors


class GameError(AssertionError):
    """The game, a view, a check or a bot failed. `__cause__` is the game's own exception, if it has one."""

    __module__ = "fkshard.testing"


class Stuck(AssertionError):
    """The room is not where the test needs it. The text says what it waits for, and on which line."""

    __module__ = "fkshard.testing"


class Refused(AssertionError):
    """A player was sent an error, with this `code` and `message`. The room is as it was."""

    __module__ = "fkshard.testing"

    def __init__(self, text: str, code: str = "", message: str = "") -> None:
        super().__init__(text)
        self.code = code
        self.message = message


class Diverged(AssertionError):
    """The game does not do again what the journal says that it did."""

    __module__ = "fkshard.testing"


def failure_of(machine: Machine) -> GameError:
    """For a room that has ended with an error."""
    what = f"{machine.core.game.name} failed at step {machine.steps - 1}"
    failure = GameError(f"{what}:\n{(machine.error or '').rstrip()}")
    if (cause := machine.exception) is not None:
        failure.__cause__ = cause.with_traceback(_authors_part(cause.__traceback__) or cause.__traceback__)
    return failure


def _authors_part(whole: TracebackType | None) -> TracebackType | None:
    entries = []
    while whole is not None:
        entries.append(whole)
        whole = whole.tb_next
    part = None
    for entry in reversed(entries):
        if is_authors(entry.tb_frame.f_code.co_filename):
            part = TracebackType(part, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return part
