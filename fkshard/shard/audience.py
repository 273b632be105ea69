"""Who listens to a room, and what each of them is sent. The one place that decides who sees what."""

from collections.abc import Sequence
from typing import Any

from ..journal.machine import Machine, Outputs
from ..room.core import Core
from ..room.output import EVERYONE, Asked, Changed, Output, Rejected, Sent, Settled
from ..wire import backlog, link
from ..wire.messages import ENCODERS, Ask, Closed, Ended, Error, Event, Left, Message, Seats, View


class Audience:
    """Collects one turn's messages, and encodes them as one frame for each peer."""

    __slots__ = ("room", "seated", "watchers", "mail", "public_mail", "news")

    def __init__(self, room: str, seats: int) -> None:
        self.room = room
        self.seated: list[int | None] = [None] * seats
        """The peer that listens to each seat."""
        self.watchers: set[int] | None = None
        self.mail: dict[int, list[Message]] = {}
        self.public_mail: list[Message] = []
        self.news: list[link.News] = []

    def attach(self, listener: link.Listener) -> None:
        if listener.seat is not None:
            self.seated[listener.seat] = listener.peer
        elif self.watchers is None:
            self.watchers = {listener.peer}
        else:
            self.watchers.add(listener.peer)

    def admit(self, listener: link.Listener) -> None:
        """Attach, and tell the gateway, which hands the listeners to the room's next owner."""
        if listener.seat is not None and (forerunner := self.seated[listener.seat]) is not None:
            self.dismiss(forerunner)
        self.attach(listener)
        self.news.append(link.Listening(listener))

    def dismiss(self, peer: int) -> bool:
        """Returns whether the peer was listening."""
        if self.watchers and peer in self.watchers:
            self.watchers.remove(peer)
        elif peer in self.seated:
            self.seated[self.seated.index(peer)] = None
        else:
            return False
        self.news.append(link.NotListening(peer))
        return True

    def send(self, peer: int | None, message: Message) -> None:
        if peer is not None:
            if peer in self.mail:
                self.mail[peer].append(message)
            else:
                self.mail[peer] = [message]

    def reply(self, peer: int, message: Message) -> None:
        """Send the reply to a request, in the place of the same news if the peer was getting that anyway."""
        mail = self.mail.setdefault(peer, [])
        for index, other in enumerate(mail):
            if type(other) is type(message):
                mail[index] = message
                return
        mail.insert(0, message)

    def tell_all(self, message: Message) -> None:
        for peer in self.seated:
            self.send(peer, message)
        if self.watchers:
            self.public_mail.append(message)

    def publish(self, machine: Machine, outputs: Outputs, views: Sequence[tuple[int, Any]]) -> None:
        """Address a step's output. New asks go last, so a client has the view by the time it is asked."""
        core, room, seated, mail = machine.core, self.room, self.seated, self.mail
        asked: dict[tuple[int, int], Asked] = {}
        reseated = False
        for output in outputs:
            if type(output) is Asked:
                asked[output.seat, output.id] = output
            elif type(output) is Settled:
                if asked and (output.seat, output.id) in asked:
                    del asked[output.seat, output.id]
                elif not output.orphaned:
                    self.send(seated[output.seat], Closed(room, output.id, output.why))
            elif type(output) is Sent and output.seat == EVERYONE:
                kind, data = output.kind, output.data
                seq = backlog.remember_public(core.public, kind, data)
                for seat in core.seats:
                    if (peer := seated[seat._index]) in mail:
                        mail[peer].append(Event(room, seq + seat._saved.lead, kind, data))
                    elif peer is not None:
                        mail[peer] = [Event(room, seq + seat._saved.lead, kind, data)]
                if self.watchers:
                    self.public_mail.append(Event(room, seq, kind, data))
            else:
                self._publish_rare(core, output)
                reseated = reseated or type(output) is Changed
        if reseated:
            seats = [seat._saved.info() for seat in core.seats]
            self.tell_all(Seats(room, seats))
            self.news.append(link.Reseated(seats))
        for index, view in views:
            self.send(seated[index], View(room, view, core.now))
        if machine.outcome is None:
            for ask in asked.values():
                self.send(
                    seated[ask.seat],
                    Ask(room, ask.id, ask.kind, ask.data, ask.timeout, ask.choices, ask.first),
                )

    def _publish_rare(self, core: Core, output: Output) -> None:
        peer = self.seated[output.seat]
        if type(output) is Sent:
            saved = core.seats[output.seat]._saved
            if saved.player is not None:
                seq = backlog.remember_own(saved, core.public, output.kind, output.data)
                self.send(peer, Event(self.room, seq, output.kind, output.data))
        elif type(output) is Rejected:
            self.send(peer, Error("invalid_action", output.why.text, self.room))
        elif type(output) is Changed and output.state == "left" and peer is not None:
            self.send(peer, Left(self.room))
            self.dismiss(peer)

    def catch_up(self, machine: Machine, listener: link.Listener, after: int, now: float) -> None:
        """`joined`, the backlog, the view, and then the open asks or the end."""
        core = machine.core
        tail = machine.tail(now)
        mail = self.mail.setdefault(listener.peer, [])
        mail += backlog.catch_up(self.room, core.game.name, tail, listener.seat, after, listener.ref)
        if machine.outcome is not None:
            mail.append(Ended(self.room, machine.outcome, machine.result))
            return
        for ask in core.asks.values():
            if ask.seat == listener.seat and ask.orphaned_at is None:
                left = None if ask.round.timeout is None else max(ask.deadline - now, 0.0)
                mail.append(
                    Ask(self.room, ask.id, ask.round.kind, ask.data, left, ask.choices, ask.round.first)
                )

    def take_frames(self) -> list[tuple[int, bytes]]:
        frames = []
        for peer, messages in self.mail.items():
            frames.append((peer, ENCODERS[peer & 1](messages)))
        self.mail.clear()
        if self.public_mail:
            encoded = [encode(self.public_mail) for encode in ENCODERS]
            frames += [(peer, encoded[peer & 1]) for peer in self.watchers or ()]
            self.public_mail = []
        return frames
