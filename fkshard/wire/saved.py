"""The stored shapes that both a shard and the gateway read. They are part of the store's format."""

from typing import Any

from msgspec import Struct, field

from .messages import SeatInfo, SeatState

ANSWERS_KEPT = 16


class Stream(Struct, gc=False):
    """What one party has been sent: a seat's occupant, or the spectators."""

    seq: int = 0
    events: list[bytes] = field(default_factory=list)
    """The latest events, each a packed `[kind, data]`. The last one has number `seq`."""
    size: int = 0
    view: bytes | None = None


class SavedSeat(Struct):
    player: str | None
    name: str | None
    bot: bool = False
    left: bool = False
    autoplay: bool = False
    offline_since: float | None = None
    asked: int = 0
    acted: int = 0
    answers: list[tuple[int, bytes]] = field(default_factory=list)
    """The ids and packed values of the latest accepted answers."""
    stream: Stream = field(default_factory=Stream)

    def state(self) -> SeatState:
        if self.player is None:
            return "bot" if self.bot else "empty"
        if self.left:
            return "left"
        if self.offline_since is not None:
            return "offline"
        return "autoplay" if self.autoplay else "online"

    def info(self) -> SeatInfo:
        return SeatInfo(self.player, self.name, self.state())


class Origin(Struct):
    """The first record of a journal: a new room, or all that carries over a checkpoint."""

    seed: bytes
    options: Any
    seats: list[SavedSeat]
    now: float = 0.0
    step: int = 0
    """This record's number in the room's whole life."""
    state: Any = None
    version: int | None = None
    """The game's version when it made the checkpoint. `None` in a new room."""
    random: tuple[int, tuple[int, ...], float | None] | None = None
    calls: int = 0
    actions: list[tuple[int, str, Any, float]] = field(default_factory=list)
    deserted_since: float | None = None
    public: Stream = field(default_factory=Stream)


class Tail(Struct):
    """What is needed to answer `resume` for a room that no shard hosts."""

    options: Any
    now: float
    seats: list[SavedSeat]
    public: Stream
