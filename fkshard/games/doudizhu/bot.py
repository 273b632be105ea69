"""A player that plans its hand, counts the cards and helps its partner. It sees only what its seat sees."""

from typing import Any

from fkshard import Ask

from .cards import ACE, PACK, tally, without
from .plan import burden, plan
from .plays import PASS, Holding, is_bomb, read

# The most burden that a hand may have for each bid.
_BIDS = ((3, 2.0), (2, 3.0), (1, 4.2))
# How much worse a hand may get for the sake of beating an opponent's play.
_WORTH_BEATING = 0.9


def bot(ask: Ask) -> int | str:
    hand = ask.data["hand"]
    if ask.kind == "bid":
        weight = burden(hand)
        return next((bid for bid, most in _BIDS if weight <= most and bid in ask.choices), PASS)
    if hand in ask.choices:
        return str(hand)
    if len(ask.choices) == 1:
        return str(ask.choices[0])
    position = Position(ask.view)
    if ask.data["last"] is None:
        return position.lead()
    return position.follow([play for play in ask.choices if play != PASS])


class Position:
    """The table as one seat sees it."""

    def __init__(self, view: dict[str, Any]) -> None:
        seat, landlord = view["seat"], view["landlord"]
        self.hand: str = view["hand"]
        self.counts: list[int] = view["counts"]
        self.last: dict[str, Any] = view["last"]
        self.next: int = (seat + 1) % 3
        self.partner: int | None = None if seat == landlord else 3 - seat - landlord
        self.opponents = [other for other in range(3) if other not in (seat, self.partner)]
        self.unseen = Holding(tally(without(PACK, self.hand + view["played"])))

    def lead(self) -> str:
        plays = sorted(plan(self.hand), key=lambda play: (is_bomb(play), read(play)[1]))
        doubtful = [play for play in plays if not self.keeps_the_lead(play)]
        if len(doubtful) <= 1:
            return next((play for play in plays if play not in doubtful), plays[0])
        if self.partner == self.next and self.counts[self.next] == 1:
            return self.hand[0]
        # Lead nothing that an opponent might go out on; failing that, make it as hard as can be.
        last_cards = [self.counts[seat] for seat in self.opponents if self.counts[seat] <= 2]
        safe = [play for play in plays if len(play) not in last_cards and not is_bomb(play)]
        if not safe:
            return doubtful[0][0] if 1 not in last_cards else doubtful[-1]
        # Long plays seldom get a chance to follow, so they count as lower than they are.
        return min(safe, key=lambda play: read(play)[1] - len(play) / 2)

    def follow(self, plays: list[str]) -> str:
        for play in plays:
            if self.keeps_the_lead(play) and self.runs_out(without(self.hand, play)):
                return play
        last_seat, last = self.last["seat"], self.last["play"]
        plain = [play for play in plays if not is_bomb(play)]
        if len(last) == 1 and self.next in self.opponents and self.counts[self.next] == 1:
            if last_seat == self.partner and self.keeps_the_lead(last):
                return PASS
            return plain[-1] if plain else plays[0]
        allowance = _WORTH_BEATING
        if last_seat == self.partner:
            if self.next not in self.opponents or len(last) > 2:
                return PASS
            plays, allowance = [play for play in plain if read(play)[1] < ACE], 0.0
        elif self.counts[last_seat] <= 4:
            allowance = float("inf")
        if not plays:
            return PASS
        after, play = min((burden(without(self.hand, play)), play) for play in plays)
        return play if after - burden(self.hand) < allowance else PASS

    def keeps_the_lead(self, play: str) -> bool:
        """Whether no opponent can have a higher play of this shape. Their bombs are left to chance."""
        if is_bomb(play) or all(self.counts[seat] < len(play) for seat in self.opponents):
            return True
        return not self.unseen.bodies(*read(play))

    def runs_out(self, hand: str) -> bool:
        """Whether `hand`, given the lead, would keep it until its last play."""
        return sum(not self.keeps_the_lead(play) for play in plan(hand)) <= 1
