"""What a step can put out. A step's digest is of these as they pack, so they are part of the format."""

from typing import Any

from msgspec import Struct

from ..wire import values
from ..wire.messages import SeatState, Why
from ..wire.text import quoted

EVERYONE = -1


class Aside:
    """Text that the digest leaves out, so that new code may word it differently."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


class _Output(Struct, array_like=True, gc=False):
    seat: int


class Sent(_Output, tag=0):
    kind: str
    data: Any


class Asked(_Output, tag=1):
    id: int
    kind: str
    data: Any
    timeout: float | None
    choices: list[Any] | None
    first: bool


class Settled(_Output, tag=2):
    id: int
    why: Why
    first: bool
    orphaned: bool


class Called(_Output, tag=3):
    id: int
    name: str
    args: list[Any]


class Changed(_Output, tag=4):
    state: SeatState


class Rejected(_Output, tag=5):
    why: Aside


Output = Sent | Asked | Settled | Called | Changed | Rejected


def plain_kind(kind: object) -> str:
    """The kind of an event, ask or action, as a plain string."""
    if type(kind) is str and kind.isascii():
        return kind
    if not isinstance(kind, str):
        raise TypeError(f"kind is {quoted(kind)}; it must be a string, such as 'move'")
    plain: str = values.snapshot(kind, "kind")[1]
    return plain
