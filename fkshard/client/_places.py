"""A client's rooms: how each is entered, got back on a new connection, and left behind."""

from collections.abc import Callable, Sequence

from ..wire import requests
from ..wire.messages import Ended, Error, Joined, Left, Lobby, Message
from ._calls import Call, Calls
from ._news import ClientError
from ._place import Link, Place

_ENTERING = (requests.Create, requests.Queue, requests.Join, requests.Resume)


class Places:
    def __init__(self, calls: Calls, announce: Callable[[Place], None]) -> None:
        self.by_id: dict[str, Place] = {}
        """Those that are not over."""
        self.unclaimed: dict[str, Place] = {}
        """Seats that the host told us of. Each may yet prove to be the fruit of a request in doubt."""
        self._calls = calls
        self._announce = announce

    def welcomed(self, seated_in: list[str]) -> None:
        for id in seated_in:
            known = self.by_id.get(id)
            if known is not None and known.watching:
                self.finish(known, Left(id))
            if id not in self.by_id:
                self.adopt(id)
        for call in self._calls.by_ref.values():
            # Queueing again after the room has started would take a second seat.
            call.held = call.in_doubt and isinstance(call.request, requests.Queue) and bool(self.unclaimed)
        for place in self.by_id.values():
            self._resume(place)

    def adopt(self, id: str) -> Place:
        place = self.by_id[id] = self.unclaimed[id] = Place(id)
        return place

    def _resume(self, place: Place) -> None:
        kind = requests.Watch if place.watching else requests.Resume
        self._calls.add(kind(place.id, place.seq), place, None)

    def sort_out_unclaimed(self) -> None:
        """Once it is known what those rooms are, give each to its request, or else announce it."""
        if any(place.link is Link.DETACHED and place.end is None for place in self.unclaimed.values()):
            return
        calls = self._calls
        for call in list(calls.by_ref.values()):
            if call.held and call.in_doubt and isinstance(call.request, requests.Queue):
                found = next((p for p in self.unclaimed.values() if _started_by(call.request, p)), None)
                if found is not None:
                    calls.settle(call, self.unclaimed.pop(found.id))
                elif not call.tries:
                    call.held = False
                    calls.send_due([call])
        if not any(c.place is None and isinstance(c.request, _ENTERING) for c in calls.by_ref.values()):
            while self.unclaimed:
                self._announce(self.unclaimed.pop(next(iter(self.unclaimed))))

    def entered(self, call: Call, reply: Lobby | Joined) -> Place:
        """The room that a user's request has got into."""
        request, id = call.request, reply.room
        watching = isinstance(request, requests.Watch)
        place = (None if watching else self.unclaimed.pop(id, None)) or self.by_id.get(id)
        if place is not None and place.watching != watching:  # a seat has its own stream of events
            self.finish(place, Left(id))
            place = None
        after = request.after or 0 if isinstance(request, (requests.Resume, requests.Watch)) else 0
        if place is None:
            place = self.by_id[id] = Place(id, watching=watching, after=after)
            if isinstance(reply, Lobby) and reply.started:
                place.game, place.seats = reply.game, reply.seats
                self._resume(place)
        elif after:
            place.skip_to(after)
        if isinstance(request, requests.Queue) and not place.started:
            place.queued = request
        if call.waiter is not None and call.waiter.done() and not watching:
            self.unclaimed[id] = place
        return place

    def lobby(self, place: Place, lobby: Lobby, call: Call | None) -> None:
        if lobby.started:
            return
        own = call is not None and call.waiter is None
        if own and lobby.room != place.id:  # we have queued again
            if lobby.room in self.by_id:
                return self.finish(place, Ended(place.id, "abandoned", None))
            self.by_id[lobby.room] = self.by_id.pop(place.id)
            place.id, place.seats = lobby.room, []
        if place.started:
            if not own:
                return
            self._rewind(place, 0, 0)
            place.started = False
        place.link = Link.CURRENT
        place.lobby(lobby)

    def joined(self, place: Place, joined: Joined, rest: Sequence[Message], now: float) -> None:
        if place.is_ahead_of(joined):
            self._rewind(place, joined.seq, joined.acted)
        answered = []
        for call in list(place.calls):
            match call.request:
                case requests.Answer(id=id) if call.in_doubt or call.in_flight:
                    answered.append(id)
                case requests.Act(n=n) if call.in_doubt and n <= joined.acted and not joined.paused:
                    self._calls.settle(call)
                case requests.Start():
                    self._calls.settle(call)
        place.joined(joined, rest, answered, now)
        for call in list(place.calls):
            if isinstance(call.request, requests.Answer) and call.request.id not in place.asks:
                self._calls.settle(call, False)

    def _rewind(self, place: Place, seq: int, acted: int) -> None:
        for call in list(place.calls):
            if isinstance(call.request, requests.Answer):
                self._calls.settle(call, False)
            elif isinstance(call.request, requests.Act):
                self._calls.settle(call, ClientError("rewound", "the room went back to an earlier state"))
        place.rewind(seq, acted)

    def not_resumed(self, place: Place, call: Call, error: Error) -> None:
        """The room, or our part in it, ended while we were away."""
        queued = place.queued
        if queued is not None and not isinstance(call.request, requests.Queue):
            self._calls.add(requests.Queue(queued.game, queued.options), place, None)
        elif error.code in ("not_seated", "forbidden"):
            self.finish(place, Left(place.id))
        else:
            self.finish(place, Ended(place.id, "lost" if place.started else "abandoned", None))

    def finish(self, place: Place, end: Ended | Left) -> None:
        del self.by_id[place.id]
        place.finish(end)
        for call in list(place.calls):
            if call.waiter is None or not (call.in_flight or call.in_doubt) or _is_moot(call.request):
                self._calls.settle(call, outcome_when_over(call.request))
        self._calls.send_due(place.calls)


def _is_moot(request: requests.Request) -> bool:
    return not isinstance(request, (requests.Answer, requests.Act, requests.Chat))


def outcome_when_over(request: requests.Request) -> object:
    if isinstance(request, requests.Answer):
        return False
    if isinstance(request, requests.Leave):
        return None
    return ClientError("not_seated", "the room has ended, or you have left it")


def _started_by(request: requests.Queue, place: Place) -> bool:
    if not place.started or place.game != request.game:
        return False
    given = request.options if isinstance(request.options, dict) else {}
    return all(isinstance(place.options, dict) and place.options.get(k) == v for k, v in given.items())
