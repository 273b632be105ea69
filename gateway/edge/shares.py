"""How much of the gateway's time connections get to have their frames served.

Each has a little of its own, which is ample for a player. Those who want more take turns, in order, at
one common share. Time is charged rather than messages, as that covers every costly input, known or not.
"""

from collections import OrderedDict
from typing import Generic, TypeVar

T = TypeVar("T")
OWN_SHARE, OWN_BURST = 0.002, 0.005
COMMON_SHARE, COMMON_BURST = 0.2, 0.1
"""A part of one core, and how many seconds of it can be saved up."""
WORST_PER_BYTE = 1e-6


def plausible(elapsed: float, size: int) -> float:
    """What to charge for a frame. None is worse than this; the rest was a stall of our own."""
    return min(elapsed, 0.0005 + 2 * size * WORST_PER_BYTE)


class Account:
    __slots__ = ("credit", "_share", "_burst", "_as_of")

    def __init__(self, now: float, share: float = OWN_SHARE, burst: float = OWN_BURST) -> None:
        self.credit = burst
        self._share = share
        self._burst = burst
        self._as_of = now

    def balance(self, now: float) -> float:
        self.credit = min(self.credit + (now - self._as_of) * self._share, self._burst)
        self._as_of = now
        return self.credit


class Shares(Generic[T]):
    def __init__(self, now: float, enforced: bool) -> None:
        """If the common share is not enforced, there are still turns."""
        self.common = Account(now, COMMON_SHARE, COMMON_BURST)
        self.line: OrderedDict[T, None] = OrderedDict()
        self._enforced = enforced

    def payer(self, own: Account, size: int, now: float) -> Account | None:
        """Who pays for serving `size` bytes now. With `None`, the connection must join the line.

        It is asked beforehand, or each new connection could have one costly frame served for nothing.
        """
        if own.balance(now) >= size * WORST_PER_BYTE:
            return own
        return None if self.line or self.wait(now) else self.common

    def wait(self, now: float) -> float:
        """How long until the first in line has its turn."""
        return max(-self.common.balance(now), 0.0) / COMMON_SHARE if self._enforced else 0.0
