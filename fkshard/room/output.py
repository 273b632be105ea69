"""What a step can put out."""

import enum

from ..wire import values
from ..wire.text import quoted

EVERYONE = -1


class Output(enum.IntEnum):
    """Each is noted as `(output, seat, digested bytes, detail)`."""

    EVENT = 0
    ASK = 1
    CLOSED = 2
    CALL = 3
    SEAT = 4
    REJECTED = 5


def plain_kind(kind: object) -> str:
    """The kind of an event, ask or action, as a plain string."""
    if type(kind) is str and kind.isascii():
        return kind
    if not isinstance(kind, str):
        raise TypeError(f"kind is {quoted(kind)}; it must be a string, such as 'move'")
    plain: str = values.snapshot(kind, "kind")[1]
    return plain
