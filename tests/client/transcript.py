"""Drives the client's session by hand, with a test in the place of the host, the clock and the user."""

from concurrent.futures import Future

import msgspec

from fkshard.client._session import Session
from fkshard.wire import messages, requests

ME = messages.SeatInfo("me", "Me", "online")
KEEPALIVE = 15


def joined(room="r", seq=0, acted=0, *, seat=0, paused=False, gap=False, ref=None):
    return messages.Joined(room, "g", {}, seat, [ME], 0.0, paused, seq, acted, gap, ref=ref)


def lobby(room="r", *, started=False, ref=None):
    return messages.Lobby(room, "g", [ME, messages.EMPTY_SEAT], started, ref=ref)


def event(seq, room="r"):
    return messages.Event(room, seq, "tick", seq)


def ask(id, timeout=30.0):
    return messages.Ask("r", id, "move", None, timeout)


def read(place):
    """What the user would get next, in short."""
    words = []
    while place.unread:
        message = place.unread.popleft()
        fields = ("seq",) if isinstance(message, messages.Event) else ("id", "why", "missed", "outcome")
        details = [str(getattr(message, field)) for field in fields if hasattr(message, field)]
        words.append(" ".join([type(message).__name__.lower(), *details]))
    return words


class Transcript:
    def __init__(self):
        self.now, self.announced = 0.0, []
        self.session = Session("Me", None, KEEPALIVE, lambda: 1.0, self.announced.append)
        self.welcome()

    def welcome(self, *rooms):
        self.session.opened(self.now)
        (self.hello,) = self.sent()
        self.host(messages.Welcome("me", "token", list(rooms)))

    def reconnect(self, *rooms):
        """Returns what is sent after the welcome."""
        self.session.lost("cut", self.now)
        self.welcome(*rooms)
        return self.sent()

    def host(self, *frame):
        self.session.received(frame, self.now)

    def user(self, request, place=None):
        future = Future()
        self.session.request(request, place, future, self.now)
        return future

    def sent(self):
        outbox, self.session.outbox = self.session.outbox, []
        return [{k: v for k, v in msgspec.to_builtins(r).items() if v is not None} for r in outbox]

    def ref(self):
        (request,) = self.sent()
        return request["ref"]

    def wait(self):
        """Let time pass until the session next has something to do."""
        self.now = self.session.deadline()
        self.session.tick(self.now)

    def sit(self, *frame):
        """A running room `r`, with nothing unread."""
        entering = self.user(requests.Join("r"))
        self.host(joined(ref=self.ref()), *frame)
        place = entering.result(0)
        place.unread.clear()
        return place
