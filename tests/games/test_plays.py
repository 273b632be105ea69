import functools
import itertools
import random
from collections import Counter

import pytest

from fkshard.games.doudizhu import legal_plays
from fkshard.games.doudizhu.plays import read

ORDER = "3456789TJQKA2BR"
PACK = "3456789TJQKA2" * 4 + "BR"


def ordered(cards):
    return "".join(sorted(cards, key=ORDER.index))


@functools.lru_cache(maxsize=32_768)
def readings(cards):
    """The oracle: each `(kind, lowest rank of the body)` that the written rules allow for these cards."""
    if cards == "BR":
        return [("rocket", 13)]
    held = Counter(map(ORDER.index, cards))
    found = []
    for low, width in held.items():
        high = low
        while held[high] == width and (high == low or high <= ORDER.index("A")):
            kickers = {rank: n for rank, n in held.items() if not low <= rank <= high}
            if len(cards) <= 20 and allowed(kickers, low, high):
                kind = kind_of(width, high - low + 1, list(kickers.values()))
                found += [(kind, low)] if kind else []
            high += 1
    return found


def allowed(kickers, low, high):
    extends = any(kickers.get(rank) == 3 and rank <= ORDER.index("A") for rank in (low - 1, high + 1))
    return not (extends or 4 in kickers.values() or (13 in kickers and 14 in kickers))


def kind_of(width, length, kickers):
    if not kickers:
        if length == 1:
            return ["solo", "pair", "trio", "bomb"][width - 1]
        if width < 4 and length >= [5, 3, 2][width - 1]:
            return ["solo chain", "pair chain", "trio chain"][width - 1]
    elif width == 3 and sum(kickers) == length:
        return "trio with solo" if length == 1 else "plane with solos"
    elif width == 3 and kickers == [2] * length:
        return "trio with pair" if length == 1 else "plane with pairs"
    elif width == 4 and length == 1 and sum(kickers) == 2:
        return "four with two solos"
    elif width == 4 and length == 1 and kickers == [2, 2]:
        return "four with two pairs"
    return None


def subsets(hand):
    options = [[card * n for n in range(count + 1)] for card, count in Counter(ordered(hand)).items()]
    return ["".join(parts) for parts in itertools.product(*options)][1:]


def beats(play, last):
    [(kind, rank)], [(last_kind, last_rank)] = readings(play), readings(last)
    if (kind, len(play)) == (last_kind, len(last)):
        return rank > last_rank
    return kind == "rocket" or (kind == "bomb" and last_kind != "rocket")


def hands():
    """Dealt ones, and ones from a few ranks, where planes and bombs are common."""
    rng = random.Random(1)
    yield from ("333444555666777888BR", "3333444455556666", "JJJQQQKKKAAA2222BR", "33344455566677799922")
    for _ in range(3):
        yield "".join(rng.sample(PACK, 14))
    for low in range(9):
        yield "".join(rng.sample([card for card in PACK if card in ORDER[low : low + 7]], 17))


@pytest.fixture(scope="module")
def all_plays():
    return legal_plays(PACK)


def test_a_pack_allows_the_published_number_of_each_kind(all_plays):
    assert len(all_plays) == len(set(all_plays)) == 27_471
    assert Counter(kind for play in all_plays for kind, _ in readings(play)) == {
        "solo": 15,
        "pair": 13,
        "trio": 13,
        "trio with solo": 182,
        "trio with pair": 156,
        "solo chain": 36,
        "pair chain": 52,
        "trio chain": 45,
        "plane with solos": 21_822,
        "plane with pairs": 2_939,
        "four with two solos": 1_326,
        "four with two pairs": 858,
        "bomb": 13,
        "rocket": 1,
    }


def test_every_play_is_sorted_and_has_one_reading(all_plays):
    assert all(play == ordered(play) and len(readings(play)) == 1 for play in all_plays)
    for play in [*all_plays[:600], *all_plays[600::20], *all_plays[-14:]]:
        shape, rank = read(play)
        assert [(shape.kind, rank)] == readings(play)


@pytest.mark.parametrize("hand", list(hands()))
def test_leading_and_following_agree_with_brute_force(hand, all_plays):
    leads = [cards for cards in subsets(hand) if readings(cards)]
    assert sorted(legal_plays(hand)) == sorted(leads)
    rng = random.Random(hand)
    for last in [*rng.sample(leads, 20), *rng.sample(all_plays[:500], 10), "3333", "2222", "BR"]:
        assert sorted(legal_plays(hand, last)) == sorted(play for play in leads if beats(play, last))


def test_only_a_play_can_be_followed():
    for cards in subsets("333344455566622BR"):
        if readings(cards):
            assert legal_plays("", cards) == []
        else:
            with pytest.raises(ValueError, match="is not a play"):
                legal_plays("", cards)


def test_four_trios_in_a_row_are_a_chain_and_never_a_plane():
    assert legal_plays("777888999TTT", "333444555666") == ["777888999TTT"]
    assert legal_plays("777888999TTT", "333444555JQK") == []
    assert legal_plays("777888999JQK", "333444555666") == []


def test_a_plane_ranks_by_its_body_and_may_carry_a_trio_that_does_not_extend_it():
    assert legal_plays("444555666888", "333444555222") == ["444555666888"]
    assert legal_plays("QQQKKKAAA222", "333555666777") == ["QQQKKKAAA222"]


def test_cards_may_come_in_any_order():
    assert legal_plays("R5B4554", "3733") == legal_plays(list("44555BR"), "3337")
    assert legal_plays("R5B4554", "3733") == ["4555", "555B", "555R", "BR"]
    assert legal_plays("87654", "76543") == ["45678"]


def test_plays_are_listed_weakest_first_with_bombs_last():
    assert legal_plays("33335A2BR", "4") == ["5", "A", "2", "B", "R", "3333", "BR"]


@pytest.mark.parametrize(
    ("hand", "last", "message"),
    [
        ("34x", None, "the hand holds 'x', which is not a card"),
        ("33333", None, "the hand holds 5 of '3'; a pack has 4"),
        ("RR", None, "the hand holds 2 of 'R'; a pack has 1"),
        (None, None, "the hand is of type NoneType"),
        ([["3"]], None, "which is not a card"),
        ("345", "10", "the play holds '1'"),
        ("345", "BB", "the play holds 2 of 'B'"),
        ("345", "JQKA2", "'JQKA2' is not a play"),
        ("345", "333444555666777888999", "is not a play"),
        ("345", "pass", "to lead"),
        ("345", "", "to lead"),
        ("345", 3, "the play is of type int"),
    ],
)
def test_bad_input_is_named(hand, last, message):
    with pytest.raises(ValueError, match=message):
        legal_plays(hand, last)
