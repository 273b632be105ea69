"""The bounded memory of recent events and answers, and the catch-up that is served from it."""

from typing import Any

from . import values
from .messages import Event, Joined, Message, Refusal, View
from .saved import SavedSeat, Stream, Tail

EVENTS_KEPT = 1000
BYTES_KEPT = 6 << 20
_SLACK = 100


def remember(stream: Stream, packed_event: bytes) -> int:
    """Add an event, and return its number."""
    events = stream.events
    events.append(packed_event)
    stream.size += len(packed_event)
    if len(events) > EVENTS_KEPT + _SLACK or stream.size > BYTES_KEPT:
        dropped = 0
        while len(events) - dropped > EVENTS_KEPT or stream.size > BYTES_KEPT:
            stream.size -= len(events[dropped])
            dropped += 1
        del events[:dropped]
    stream.seq += 1
    return stream.seq


def catch_up(
    room: str, game: str, tail: Tail, seat: int | None, after: int, ref: Any, *, paused: bool = False
) -> list[Message]:
    """`joined`, the events after `after`, and the view. A paused room's follow when it runs again."""
    stream = tail.public if seat is None else tail.seats[seat].stream
    acted = 0 if seat is None else tail.seats[seat].acted
    seats = [saved.info() for saved in tail.seats]
    forgotten = stream.seq - len(stream.events)
    gap = after < forgotten and not paused
    messages: list[Message] = [
        Joined(room, game, tail.options, seat, seats, tail.now, paused, stream.seq, acted, gap, ref=ref)
    ]
    if paused:
        return messages
    skipped = max(after - forgotten, 0)
    for seq, packed in enumerate(stream.events[skipped:], forgotten + skipped + 1):
        messages.append(Event(room, seq, *values.unpack(packed)))
    if stream.view is not None:
        messages.append(View(room, values.unpack(stream.view), tail.now))
    return messages


class Rations:
    """One small message can ask for megabytes of backlog, so each connection gets them at a bounded rate."""

    __slots__ = ("_until",)
    FREE = 64 << 10
    BYTES_A_SECOND = 2 << 20

    def __init__(self) -> None:
        self._until: dict[object, float] = {}

    def take(self, who: object, stream: Stream, after: int, now: float) -> None:
        if stream.size <= self.FREE or after >= stream.seq:
            return
        if self._until.get(who, now) > now:
            raise Refusal("rate_limited", "this connection has just been sent a large backlog; wait a moment")
        size = sum(map(len, stream.events[after - stream.seq :]))
        if size > self.FREE:
            self._until = {other: until for other, until in self._until.items() if until > now}
            self._until[who] = now + size / self.BYTES_A_SECOND


def require_repeat(seat: SavedSeat, ask: int, value: Any) -> None:
    """For an answer to an ask that is not open: refuse it, unless it was accepted lately."""
    for answered, packed in seat.answers:
        if answered == ask:
            if values.same(values.unpack(packed), value):
                return
            raise Refusal("stale_answer", f"ask {ask} was already answered with another value")
    raise Refusal("stale_answer", f"ask {ask} is not open")
