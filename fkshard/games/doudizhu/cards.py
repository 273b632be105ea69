"""The pack. Suits play no part, so a card is its rank letter and a hand is a string."""

from collections.abc import Iterable, Sequence

from fkshard import freeze

RANKS = "3456789TJQKA2BR"
"""Low to high. B and R are the black and the red joker."""
ACE = RANKS.index("A")
JOKERS = "BR"
PACK = "".join(card if card in JOKERS else card * 4 for card in RANKS)
RANK_OF = freeze({card: rank for rank, card in enumerate(RANKS)})


def in_order(cards: Iterable[str]) -> str:
    return "".join(sorted(cards, key=RANKS.index))


def without(hand: str, cards: str) -> str:
    for card in cards:
        hand = hand.replace(card, "", 1)
    return hand


def tally(cards: Sequence[str], what: str = "the hand") -> list[int]:
    """How many there are of each rank. Raises `ValueError` unless they could all come from one pack."""
    if not isinstance(cards, (str, list, tuple)):
        raise ValueError(f"{what} is of type {type(cards).__name__}; write it as a string, such as '33TJ'")
    counts = [0] * len(RANKS)
    try:
        for card in cards:
            counts[RANK_OF[card]] += 1
    except (KeyError, TypeError):
        raise ValueError(f"{what} holds {card!r:.20}, which is not a card; the cards are {RANKS}") from None
    if max(counts) > 4 or counts[-2] > 1 or counts[-1] > 1:
        card = next(card for card in RANKS if cards.count(card) > PACK.count(card))
        raise ValueError(f"{what} holds {cards.count(card)} of {card!r}; a pack has {PACK.count(card)}")
    return counts
