"""How much of the gateway's time a busy connection gets. Past its share it is not read for a while.

Time is charged rather than messages, as that covers every costly input, thought of or not.
"""

SHARE = 0.05
"""Of one core: for a connection, and for all that are past their share together."""
FIRST_CREDIT = 0.01
MOST_CREDIT = 0.05


def plausible(elapsed: float, size: int) -> float:
    """What to charge for a frame. No frame is worse than this; the rest was a stall of our own."""
    return min(elapsed, 0.0005 + size * 1e-6)


class Account:
    __slots__ = ("credit", "as_of")

    def __init__(self, now: float) -> None:
        self.credit = FIRST_CREDIT
        self.as_of = now


class Shares:
    def __init__(self, enforced: bool) -> None:
        self._enforced = enforced
        self._resting: set[Account] = set()

    def charge(self, account: Account, seconds: float, now: float) -> float:
        """Returns for how long the connection must rest. Call `wake` when that is over, or it has gone."""
        earned = max(now - account.as_of, 0) * SHARE
        account.credit = min(account.credit + earned, MOST_CREDIT) - seconds
        account.as_of = now
        if account.credit >= 0 or not self._enforced:
            return 0.0
        self._resting.add(account)
        rest = -account.credit / SHARE * len(self._resting)
        account.credit, account.as_of = 0.0, now + rest
        return rest

    def wake(self, account: Account) -> None:
        self._resting.discard(account)
