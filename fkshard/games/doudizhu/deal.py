"""The state of one deal: who holds what, what each party sees of it, and the score."""

from random import Random
from typing import Any, Literal

from .cards import PACK, in_order, without
from .plays import is_bomb

HAND_SIZE = 17


class Deal:
    def __init__(self) -> None:
        self.phase: Literal["bidding", "playing", "over"] = "bidding"
        self.hands = ["", "", ""]
        self.kitty = ""
        self.bid = 0
        self.landlord: int | None = None
        self.turn: int | None = None
        self.last: str | None = None
        """The play to beat, or `None` when the next seat leads."""
        self.last_seat: int | None = None
        self.played = ""
        self.plays_by = [0, 0, 0]
        self.bombs = 0
        self.spring = False

    @property
    def multiplier(self) -> int:
        return 1 << self.bombs + self.spring

    def shuffle(self, random: Random) -> None:
        pack = list(PACK)
        random.shuffle(pack)
        *self.hands, self.kitty = (in_order(pack[i : i + HAND_SIZE]) for i in range(0, len(pack), HAND_SIZE))

    def appoint(self, landlord: int) -> None:
        self.phase, self.landlord = "playing", landlord
        self.hands[landlord] = in_order(self.hands[landlord] + self.kitty)

    def play(self, seat: int, cards: str) -> None:
        self.hands[seat] = without(self.hands[seat], cards)
        self.last, self.last_seat = cards, seat
        self.played = in_order(self.played + cards)
        self.plays_by[seat] += 1
        self.bombs += is_bomb(cards)

    def finish(self) -> dict[str, Any]:
        """End the deal, once a hand is empty, and score it."""
        landlord = self.landlord
        assert landlord is not None
        self.phase, self.turn = "over", None
        won = not self.hands[landlord]
        # A spring: the peasants never played, or the landlord never did after the opening lead.
        self.spring = self.plays_by[landlord] == (sum(self.plays_by) if won else 1)
        stake = self.bid * self.multiplier * (1 if won else -1)
        return {
            "winner": "landlord" if won else "peasants",
            "landlord": landlord,
            "scores": [2 * stake if seat == landlord else -stake for seat in range(3)],
            "bid": self.bid,
            "bombs": self.bombs,
            "spring": self.spring,
            "multiplier": self.multiplier,
        }

    def view(self, seat: int | None) -> dict[str, Any]:
        """All that a seat may know, or with `None` a spectator."""
        return {
            "phase": self.phase,
            "seat": None if seat is None else int(seat),
            "hand": None if seat is None else self.hands[seat],
            "counts": list(map(len, self.hands)),
            "landlord": self.landlord,
            "kitty": None if self.landlord is None else self.kitty,
            "bid": self.bid,
            "multiplier": self.multiplier,
            "turn": self.turn,
            "last": None if self.last is None else {"seat": self.last_seat, "play": self.last},
            "played": self.played,
        }
