"""Which cards make a play, and which plays beat which.

A play is a body, of one rank or a run of ranks, and sometimes kickers. The 27,471 plays are never
listed: the tables hold the bodies, and kickers are drawn from the hand in question.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from fkshard import freeze

from .cards import ACE, JOKERS, RANKS, in_order, tally

PASS = "pass"
ROCKET = JOKERS


@dataclass(frozen=True, slots=True)
class Shape:
    """A kind of play at one length. Bombs and the rocket aside, a play is beaten only by its own shape."""

    kind: str
    width: int
    """How many cards of each rank the body has."""
    length: int = 1
    """How many ranks the body has."""
    solos: int = 0
    pairs: int = 0

    @property
    def size(self) -> int:
        return self.width * self.length + self.solos + 2 * self.pairs

    def body(self, rank: int) -> str:
        return "".join(card * self.width for card in RANKS[rank : rank + self.length])


# One row for each kind, shortest first. Chains stop at the ace or at 20 cards, whichever comes first.
_KINDS = freeze(
    [
        [Shape("solo", 1)],
        [Shape("pair", 2)],
        [Shape("trio", 3)],
        [Shape("trio with solo", 3, solos=1)],
        [Shape("trio with pair", 3, pairs=1)],
        [Shape("solo chain", 1, n) for n in range(5, 13)],
        [Shape("pair chain", 2, n) for n in range(3, 11)],
        [Shape("trio chain", 3, n) for n in range(2, 7)],
        [Shape("plane with solos", 3, n, solos=n) for n in range(2, 6)],
        [Shape("plane with pairs", 3, n, pairs=n) for n in range(2, 5)],
        [Shape("four with two solos", 4, solos=2)],
        [Shape("four with two pairs", 4, pairs=2)],
        [Shape("bomb", 4)],
    ]
)
_SHAPES = freeze([shape for shapes in _KINDS for shape in shapes])
_BOMB = _SHAPES[-1]
_ROCKET = freeze(Shape("rocket", 1, 2))
_CHAINABLE = (1 << ACE + 1) - 1


def _lowest_ranks(shape: Shape) -> range:
    if shape.length > 1:
        return range(ACE + 2 - shape.length)
    return range(len(RANKS) if shape.width == 1 else len(RANKS) - len(JOKERS))


_BARE = [shape for shape in _SHAPES if not shape.solos and not shape.pairs]
_BODIES = freeze({(s.width, s.length): [s.body(rank) for rank in _lowest_ranks(s)] for s in _BARE})
_READINGS = freeze(
    {shape.body(rank): (shape, rank) for shape in _BARE for rank in _lowest_ranks(shape)}
    | {ROCKET: (_ROCKET, RANKS.index(ROCKET[0]))}
)
_WITH_KICKERS = freeze([shape for shape in _SHAPES if shape.solos or shape.pairs])


def legal_plays(hand: Sequence[str], last: str | None = None) -> list[str]:
    """The plays in `hand` that beat `last`, or all of them when leading. Passing is not listed.

    Cards may come in any order. Plays are listed by kind, weakest first, with bombs and the rocket last.
    Raises `ValueError` if `hand` is not part of a pack, or `last` is not a play.
    """
    held = Holding(tally(hand))
    plays: list[str] = []
    if last is None:
        for shapes in _KINDS:
            for shape in shapes:
                if not (found := held.plays(shape)):
                    break  # a longer play of this kind would contain this one
                plays += found
    else:
        shape, rank = read(last)
        if shape is _ROCKET:
            return []
        plays = held.plays(shape, above=rank)
        if shape is not _BOMB:
            plays += held.plays(_BOMB)
    if held.counts[-2] and held.counts[-1]:
        plays.append(ROCKET)
    return plays


def read(play: str) -> tuple[Shape, int]:
    """A play's shape, and the lowest rank of its body. Raises `ValueError` if it is not a play.

    The limits on kickers leave each play one reading: 333444555666 is a trio chain, never a shorter
    plane that carries 333 or 666. Plays with kickers are recognised by the code that lists them, so
    what can be led and what can be followed cannot drift apart.
    """
    if isinstance(play, str) and play in _READINGS:
        return _READINGS[play]
    if play in ("", PASS):
        raise ValueError(f"{play!r} is not a play; to lead, leave `last` out or give None")
    held = Holding(tally(play, "the play"))
    for shape in _WITH_KICKERS:
        if shape.size == len(play):
            for rank in held.bodies(shape):
                if held.with_kickers(shape, rank):
                    return shape, rank
    cards = in_order(play)
    if cards not in _READINGS:
        raise ValueError(f"{cards!r} is not a play")
    return _READINGS[cards]


def is_bomb(play: str) -> bool:
    """Whether a sorted play is a bomb or the rocket."""
    return play == ROCKET or play == play[0] * 4


class Holding:
    """Some cards, arranged for finding plays."""

    __slots__ = ("counts", "_masks")

    def __init__(self, counts: list[int]) -> None:
        self.counts = counts
        # Bit r of _masks[n] is set if there are at least n cards of rank r.
        self._masks = masks = [0] * 5
        for rank, count in enumerate(counts):
            masks[count] |= 1 << rank
        for count in (3, 2, 1):
            masks[count] |= masks[count + 1]

    def bodies(self, shape: Shape, above: int = -1) -> list[int]:
        """The lowest rank of each body of this shape that starts above a rank."""
        starts = self._masks[shape.width] & -1 << above + 1
        if shape.length > 1:
            starts &= _CHAINABLE
            for _ in range(shape.length - 1):
                starts &= starts >> 1
        ranks = []
        while starts:
            ranks.append((starts & -starts).bit_length() - 1)
            starts &= starts - 1
        return ranks

    def plays(self, shape: Shape, above: int = -1) -> list[str]:
        ranks = self.bodies(shape, above)
        if not ranks:
            return []
        if shape.solos or shape.pairs:
            return [play for rank in ranks for play in self.with_kickers(shape, rank)]
        bodies = _BODIES[shape.width, shape.length]
        return [bodies[rank] for rank in ranks]

    def with_kickers(self, shape: Shape, rank: int) -> list[str]:
        """One body with each set of kickers that it may carry."""
        end = rank + shape.length
        spare = self.counts.copy()
        spare[rank:end] = [0] * shape.length
        if shape.pairs:
            pairs = [RANKS[other] * 2 for other, count in enumerate(spare) if count >= 2]
            kickers = list(map("".join, combinations(pairs, shape.pairs)))
        else:
            for neighbour in (rank - 1, end):
                if 0 <= neighbour <= ACE and spare[neighbour] > 2:
                    spare[neighbour] = 2  # a trio here would extend the plane
            cards = "".join([RANKS[other] * (n if n < 4 else 3) for other, n in enumerate(spare) if n])
            kickers = [pick for pick in _picks(cards, shape.solos) if JOKERS not in pick]
        body, lower, higher = _BODIES[shape.width, shape.length][rank], RANKS[:rank], RANKS[end:]
        return [pick.rstrip(higher) + body + pick.lstrip(lower) for pick in kickers]


def _picks(cards: str, count: int) -> list[str]:
    """Each different way to take `count` of these sorted cards."""
    different = dict.fromkeys(cards)
    if count == 1:
        return list(different)
    return [card + rest for card in different for rest in _picks(cards.partition(card)[2], count - 1)]
