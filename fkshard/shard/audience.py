"""Who listens to a room, and what each of them is sent. The one place that decides who sees what."""

from typing import Any

from ..journal.machine import Machine, Outputs
from ..room.asks import OpenAsk
from ..room.output import EVERYONE, Output
from ..wire import backlog, link
from ..wire.messages import Ask, Closed, Ended, Error, Event, Left, Message, Seats, View, encode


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

    def publish(self, machine: Machine, outputs: Outputs, views: list[tuple[int, Any]]) -> None:
        """Address a step's output. New asks go last, so a client has the view by the time it is asked."""
        core, room, seated, send = machine.core, self.room, self.seated, self.send
        asks: list[OpenAsk] = []
        reseated = False
        for kind, seat, packed, detail in outputs:
            if kind is Output.EVENT:
                for each in core.seats if seat == EVERYONE else (core.seats[seat],):
                    saved = each._saved
                    if saved.player is not None:
                        send(seated[each], Event(room, backlog.remember(saved.stream, packed), *detail))
                if seat == EVERYONE:
                    seq = backlog.remember(core.public, packed)
                    if self.watchers:
                        self.public_mail.append(Event(room, seq, *detail))
            elif kind is Output.ASK:
                asks.append(detail)
            elif kind is Output.CLOSED:
                ask, why = detail
                if asks and ask in asks:
                    asks.remove(ask)
                elif ask.orphaned_at is None:
                    send(seated[seat], Closed(room, ask.id, why))
            elif kind is Output.SEAT:
                reseated = True
                if packed == b"left" and (peer := seated[seat]) is not None:
                    send(peer, Left(room))
                    self.dismiss(peer)
            elif kind is Output.REJECTED:
                send(seated[seat], Error("invalid_action", detail, room))
        if reseated:
            seats = [seat._saved.info() for seat in core.seats]
            self.tell_all(Seats(room, seats))
            self.news.append(link.Reseated(seats))
        for seat, view in views:
            send(seated[seat], View(room, view, core.now))
        if machine.outcome is None:
            for ask in asks:
                send(seated[ask.seat], self._ask(ask, ask.round.timeout))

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
                mail.append(self._ask(ask, None if ask.deadline is None else max(ask.deadline - now, 0.0)))

    def _ask(self, ask: OpenAsk, timeout: float | None) -> Ask:
        return Ask(self.room, ask.id, ask.round.kind, ask.data, timeout, ask.choices, ask.round.first)

    def take_frames(self) -> list[tuple[int, bytes]]:
        frames = [(peer, encode(peer, messages)) for peer, messages in self.mail.items()]
        self.mail = {}
        if self.public_mail:
            encoded = [encode(form, self.public_mail) for form in (0, 1)]
            frames += [(peer, encoded[peer & 1]) for peer in self.watchers or ()]
            self.public_mail = []
        return frames
