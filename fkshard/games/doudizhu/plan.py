"""Splits a hand into the plays that would empty it most easily.

A play's burden is roughly the number of leads that it uses up: about 1 for a low card, which goes
only on a lead, and below 0 for a joker or a bomb, which wins one. A hand's is the sum of its plays'.
"""

from fkshard import freeze

from .cards import ACE, JOKERS, RANKS, in_order, tally
from .plays import ROCKET, is_bomb

# By the number of cards of a rank, then by the rank.
_SET_BURDEN = freeze(
    [
        [0.0] * 15,
        # 3    4     5    6     7    8     9    T     J    Q     K    A    2     B     R
        [1.3, 1.25, 1.2, 1.15, 1.1, 1.05, 1.0, 0.9, 0.8, 0.7, 0.55, 0.3, -0.2, -0.5, -0.9],
        [1.25, 1.2, 1.15, 1.1, 1.0, 0.9, 0.8, 0.7, 0.6, 0.45, 0.25, 0.0, -0.7],
        [1.0, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.0, -0.2, -1.0],
        [-1.2] * 13,
    ]
)
_ROCKET_BURDEN = -1.8
_CHAIN_BURDEN = 0.7
_CHAIN_RELIEF_PER_RANK = 0.05
_SHORTEST_CHAINS = ((1, 5), (2, 3), (3, 2))

Chain = tuple[int, int, int]
"""Its width, its lowest rank, and the rank after its highest."""


def burden(hand: str) -> float:
    return _best_chains(tally(hand), ())[0]


def plan(hand: str) -> list[str]:
    """Legal plays that use each card of `hand` once."""
    counts = tally(hand)
    bodies = []
    for chain in _best_chains(counts, ())[1]:
        width, low, end = chain
        counts = _without(counts, chain)
        bodies.append(("".join(card * width for card in RANKS[low:end]), end - low if width == 3 else 0))
    sets = [card * count for card, count in zip(RANKS, counts, strict=True) if count]
    if counts[-2] and counts[-1]:
        sets[-2:] = [ROCKET]
    bodies += [(cards, 1) for cards in sets if len(cards) == 3]
    loose = [cards for cards in sets if len(cards) != 3]
    plays = []
    for body, wanted in bodies:
        kickers = _kickers(body, wanted, loose, last=len(bodies) == 1)
        loose = [cards for cards in loose if cards not in kickers]
        plays.append(in_order(body + "".join(kickers)))
    return plays + loose


def _kickers(body: str, wanted: int, loose: list[str], last: bool) -> list[str]:
    """The lowest solos or the lowest pairs. Twos and jokers are kept back, unless they end the hand."""
    if not wanted:
        return []
    kept = "" if last and len(loose) == wanted else "2" + JOKERS
    spare = [cards for cards in loose if not is_bomb(cards) and cards[0] not in body + kept]
    for lowest in spare:
        alike = [cards for cards in spare if len(cards) == len(lowest)]
        if len(alike) >= wanted:
            return alike[:wanted]
    return []


def _best_chains(counts: list[int], taken: tuple[Chain, ...]) -> tuple[float, tuple[Chain, ...]]:
    """The least burden that taking further chains out of `counts` can reach, and all the chains."""
    best = _burden(counts, taken), taken
    for chain in _chains(counts):
        if not taken or chain >= taken[-1]:  # each set of chains is tried in one order only
            best = min(best, _best_chains(_without(counts, chain), (*taken, chain)))
    return best


def _chains(counts: list[int]) -> list[Chain]:
    chains: list[Chain] = []
    for width, shortest in _SHORTEST_CHAINS:
        run = 0
        for end, count in enumerate(counts[: ACE + 1], 1):
            run = run + 1 if count >= width else 0
            if run >= shortest:
                chains += [(width, end - length, end) for length in range(shortest, run + 1)]
    return chains


def _without(counts: list[int], chain: Chain) -> list[int]:
    width, low, end = chain
    return counts[:low] + [count - width for count in counts[low:end]] + counts[end:]


def _burden(counts: list[int], chains: tuple[Chain, ...]) -> float:
    """Of these chains, and of the other cards played rank by rank, with the worst going as kickers."""
    total, trios, loose = 0.0, 0, []
    for width, low, end in chains:
        total += _CHAIN_BURDEN - _CHAIN_RELIEF_PER_RANK * low
        if width == 3:
            trios += end - low
    if counts[-2] and counts[-1]:
        total += _ROCKET_BURDEN
        counts = counts[:-2]
    for rank, count in enumerate(counts):
        if count:
            total += (own := _SET_BURDEN[count][rank])
            if count == 3:
                trios += 1
            elif own > 0:
                loose.append(own)
    return total - sum(sorted(loose, reverse=True)[:trios]) if trios else total
