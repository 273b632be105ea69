"""Who may connect: the limits on connections in all, from one address, and before `hello`."""

import math
from collections import Counter, OrderedDict
from collections.abc import Iterable
from http import HTTPStatus
from typing import Protocol

from ..settings import Settings
from .addresses import Address, Proxies

TICK = 0.25
"""Time is counted in ticks, so that a stall of our own makes nobody late."""
WINDOW = 10
"""Within so many seconds, an address may open twice the connections that it may hold."""
SITE_FACTOR = 8
"""An IPv6 /48 holds 65,536 /64s and may be one customer's, so it gets only this many times the limit."""
PATIENCE = 2.0
"""When there are too many arrivals, one that has waited this long gives way to a newcomer."""


class TurnedAway(Exception):
    """`rule` is the same for all refusals of a kind."""

    def __init__(self, status: HTTPStatus, rule: str, why: str) -> None:
        super().__init__(f"{why} ({rule})")
        self.status = status
        self.rule = rule


class Visitor(Protocol):
    def expel(self, refusal: TurnedAway) -> None: ...


class Admission:
    def __init__(self, settings: Settings, files: float = math.inf) -> None:
        """`files` is how many descriptors connections may take."""
        self._settings = settings
        self._files = files
        self._proxies = Proxies(settings.trusted_proxies)
        self._ticks = 0
        self._inside: dict[Visitor, tuple[str, ...]] = {}
        """Each with the networks that it counts against."""
        self._arriving: OrderedDict[Visitor, int] = OrderedDict()
        self._held: Counter[str] = Counter()
        self._opened: Counter[str] = Counter()

    def enter(self, visitor: Visitor, peer: Address) -> None:
        """A connection was accepted. Raises `TurnedAway`."""
        most = self._settings.max_connections
        if len(self._inside) >= min(most, self._files):
            rule = "max_connections" if most <= self._files else "ulimit -n"
            why = f"the host has {len(self._inside)} connections, which is its limit"
            raise TurnedAway(HTTPStatus.SERVICE_UNAVAILABLE, rule, why)
        networks = () if peer in self._proxies else self._networks_with_room(peer)
        if len(self._arriving) >= self._settings.connections_before_hello:
            self._make_way()
        self.await_hello(visitor)
        self._count(visitor, networks)

    def identify(self, visitor: Visitor, peer: Address, forwarded_for: Iterable[str]) -> None:
        """Its request has come, and tells whom a proxy speaks for. Raises `TurnedAway`."""
        if peer in self._proxies:
            client = self._proxies.client(peer, forwarded_for)
            if client not in self._proxies:
                self._count(visitor, self._networks_with_room(client))

    def await_hello(self, visitor: Visitor) -> None:
        self._arriving[visitor] = self._ticks

    def greeted(self, visitor: Visitor) -> None:
        self._arriving.pop(visitor, None)

    def leave(self, visitor: Visitor) -> None:
        self._arriving.pop(visitor, None)
        for network in self._inside.pop(visitor, ()):
            self._held[network] -= 1
            if not self._held[network]:
                del self._held[network]

    def tick(self) -> None:
        self._ticks += 1
        if self._ticks % round(WINDOW / TICK) == 0:
            self._opened.clear()
        timeout = self._settings.hello_timeout
        while self._longest_wait() >= timeout:
            why = f"no hello came within {timeout:g} s"
            late = self._arriving.popitem(last=False)[0]
            late.expel(TurnedAway(HTTPStatus.REQUEST_TIMEOUT, "hello_timeout", why))

    def _longest_wait(self) -> float:
        """At least: the tick in which it came does not count."""
        return (self._ticks - next(iter(self._arriving.values()), self._ticks) - 1) * TICK

    def _make_way(self) -> None:
        """Refusing only newcomers would let those who never say hello keep everybody out."""
        why = f"{len(self._arriving)} connections have yet to say hello, which is the limit"
        refusal = TurnedAway(HTTPStatus.SERVICE_UNAVAILABLE, "connections_before_hello", why)
        if self._longest_wait() < PATIENCE:
            raise refusal
        self._arriving.popitem(last=False)[0].expel(refusal)

    def _networks_with_room(self, address: Address) -> tuple[str, ...]:
        most = self._settings.connections_per_address
        if not most or address.is_loopback:
            return ()
        if address.version == 4:
            limits = {str(address): most}
        else:
            limits = {_prefix(address, 64): most, _prefix(address, 48): most * SITE_FACTOR}
        for network, limit in limits.items():
            if self._held[network] >= limit:
                why = f"{network} has {limit} connections, which is the limit"
            elif self._opened[network] >= 2 * limit:
                why = f"{network} has connected {2 * limit} times within {WINDOW} s, which is the limit"
            else:
                continue
            raise TurnedAway(HTTPStatus.TOO_MANY_REQUESTS, "connections_per_address", why)
        return tuple(limits)

    def _count(self, visitor: Visitor, networks: tuple[str, ...]) -> None:
        self._inside[visitor] = networks
        self._held.update(networks)
        self._opened.update(networks)


def _prefix(address: Address, bits: int) -> str:
    return f"{type(address)(int(address) >> (128 - bits) << (128 - bits))}/{bits}"
