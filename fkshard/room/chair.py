"""The host's side of a seat."""

from typing import TYPE_CHECKING

from ..wire.messages import Message
from ..wire.saved import SavedSeat

if TYPE_CHECKING:
    from .core import Core
    from .seat import Seat


class Chair:
    """A `Seat` is an `int`, whose attributes are five times dearer to read than these."""

    __slots__ = ("index", "seat", "core", "saved", "online", "mail")

    def __init__(self, seat: "Seat", core: "Core", saved: SavedSeat) -> None:
        seat._chair = self
        self.index = int(seat)
        self.seat = seat
        self.core = core
        self.saved = saved
        self.online = saved.state() == "online"
        self.mail: list[Message] | None = None
        """Where its messages go, while its player listens."""
