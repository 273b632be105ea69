import random
from collections import Counter

import pytest

from fkshard.games.doudizhu import doudizhu, legal_plays
from fkshard.games.doudizhu.cards import PACK, in_order, without
from fkshard.games.doudizhu.deal import Deal
from fkshard.testing import Table


def asked(table):
    [seat] = table.asked
    return seat.index, seat.ask


def say(table, *answers):
    for answer in answers:
        [seat] = table.asked
        seat.answer(answer)


@pytest.fixture
def stacked(monkeypatch):
    """A table with these hands. Seat 0 is the landlord, and its last three cards are the kitty."""

    def make(landlord, second, third, bid=1):
        def shuffle(deal, _):
            deal.hands, deal.kitty = [landlord[:-3], second, third], landlord[-3:]

        monkeypatch.setattr(Deal, "shuffle", shuffle)
        table = Table(doudizhu)
        while table.seats[0].view["phase"] == "bidding":
            say(table, bid if asked(table)[0] == 0 else "pass")
        return table

    return make


def test_the_pack_is_dealt_into_three_hands_and_the_landlords_three_cards():
    table = Table(doudizhu)
    hands = [table.seats[seat].received("deal")[0]["hand"] for seat in range(3)]
    landlord, _ = asked(table)
    say(table, 3)
    [shown] = table.seats[0].received("landlord")
    assert list(map(len, hands)) == [17, 17, 17]
    assert in_order("".join(hands) + shown["cards"]) == PACK
    assert (shown["seat"], shown["bid"]) == (landlord, 3)
    hand = in_order(hands[landlord] + shown["cards"])
    seat, ask = asked(table)
    assert (seat, ask.kind, ask.data) == (landlord, "play", {"hand": hand, "last": None})
    assert ask.choices == legal_plays(hand)


def test_each_seat_bids_once_and_the_highest_bidder_is_the_landlord():
    table = Table(doudizhu)
    opener, _ = asked(table)
    offers = []
    for bid in (1, 2, "pass"):
        _, ask = asked(table)
        offers.append((ask.data["highest"], ask.choices))
        say(table, bid)
    assert offers == [(0, [1, 2, 3, "pass"]), (1, [2, 3, "pass"]), (2, [3, "pass"])]
    view = table.seats[0].view
    assert (view["phase"], view["landlord"], view["bid"]) == ("playing", (opener + 1) % 3, 2)


def test_all_passing_deals_again_twice_and_then_the_opener_is_the_landlord():
    table = Table(doudizhu)
    opener, _ = asked(table)
    say(table, *["pass"] * 9)
    kinds = [kind for kind, _ in table.seats[0].events if kind != "bid"]
    assert kinds == ["deal", "redeal", "deal", "redeal", "deal", "landlord"]
    assert len({deal["hand"] for deal in table.seats[0].received("deal")}) == 3
    assert (table.seats[0].view["landlord"], table.seats[0].view["bid"]) == (opener, 1)


def test_a_seat_that_can_only_pass_is_asked_and_two_passes_return_the_lead(stacked):
    table = stacked("3456R", "78", "9T")
    say(table, "R")
    assert asked(table)[1].choices == ["pass"]
    assert table.seats[2].view["last"] == {"seat": 0, "play": "R"}
    say(table, "pass", "pass")
    seat, ask = asked(table)
    assert (seat, ask.data["last"], ask.choices) == (0, None, ["3", "4", "5", "6"])
    assert table.seats[2].view["last"] is None
    assert table.seats[2].received("play")[:2] == [
        {"seat": 0, "play": "R", "kind": "solo"},
        {"seat": 1, "play": "pass", "kind": "pass"},
    ]


@pytest.mark.parametrize(
    ("hands", "bid", "plays", "winner", "bombs", "spring", "scores"),
    [
        ("3777 45 68", 1, "3 4 6 7 pass pass 77", "landlord", 0, False, [2, -1, -1]),
        ("3777 45 68", 2, "777 pass pass 3", "landlord", 0, True, [8, -4, -4]),
        ("3777 45 68", 3, "3 4 pass pass 5", "peasants", 0, True, [-12, 6, 6]),
        ("3777 45 68", 3, "3 4 6 7 pass 8", "peasants", 0, False, [-6, 3, 3]),
        ("3BR 44445 68", 2, "3 4444 pass BR", "landlord", 2, False, [16, -8, -8]),
        ("333345 67 89", 1, "333345", "landlord", 0, True, [4, -2, -2]),
        ("3456 7777 89", 1, "3 7777", "peasants", 1, True, [-8, 4, 4]),
    ],
    ids=[
        "plain",
        "spring",
        "anti-spring",
        "peasants",
        "bomb and rocket",
        "four with two",
        "last card a bomb",
    ],
)
def test_bombs_and_springs_double_the_bid(stacked, hands, bid, plays, winner, bombs, spring, scores):
    table = stacked(*hands.split(), bid)
    say(table, *plays.split())
    multiplier = abs(scores[1]) // bid
    assert table.result == {
        "winner": winner,
        "landlord": 0,
        "scores": scores,
        "bid": bid,
        "bombs": bombs,
        "spring": spring,
        "multiplier": multiplier,
    }
    view = table.seats[1].view
    assert (view["phase"], view["turn"], view["multiplier"]) == ("over", None, multiplier)


@pytest.mark.parametrize("pick", [lambda c: c[0], lambda c: c[-1], random.Random(0).choice])
def test_any_way_of_choosing_finishes_a_deal_with_every_card_accounted_for(pick):
    table = Table(doudizhu, seed=5)
    for _ in range(9 + 3 * 54):
        if not table.outcome:
            say(table, pick(asked(table)[1].choices))
    assert sum(table.result["scores"]) == 0
    played = "".join(event["play"] for event in table.seats[0].received("play") if event["play"] != "pass")
    assert table.seats[0].view["played"] == in_order(played)
    assert Counter(played + "".join(table.seats[seat].view["hand"] for seat in range(3))) == Counter(PACK)


@pytest.mark.parametrize("seed", range(4))
def test_what_a_seat_and_a_spectator_get_does_not_depend_on_the_hidden_cards(seed, monkeypatch):
    def run(answers):
        """With no answers, choose them at random and note them."""
        table, rng = Table(doudizhu, seed=seed), random.Random(seed)
        spectator = table.watch()
        if answers:
            say(table, *answers)
        else:
            while not table.outcome:
                seat, ask = asked(table)
                # Two seats mostly pass, so that they end with plenty to hide.
                shy = seat != seed % 3 and "pass" in ask.choices and rng.random() < 0.7
                answers.append("pass" if shy else rng.choice(ask.choices))
                say(table, answers[-1])
        return table, spectator

    answers = []
    first, first_spectator = run(answers)
    # The same deal again, but the cards that the other two never showed are shared out differently.
    winner = first.seats[0].view["counts"].index(0)
    others = [seat for seat in range(3) if seat != winner]
    hidden = [without(first.seats[seat].view["hand"], first.seats[seat].view["kitty"]) for seat in others]
    pool = "".join(hidden)[::-1]
    swapped = [pool[: len(hidden[0])], pool[len(hidden[0]) :]]
    shuffle, last_deal = Deal.shuffle, first.seats[winner].received("deal")[-1]["hand"]

    def reshuffle(deal, rng):
        shuffle(deal, rng)
        if deal.hands[winner] == last_deal:
            for seat, old, new in zip(others, hidden, swapped, strict=True):
                deal.hands[seat] = in_order(without(deal.hands[seat], old) + new)

    monkeypatch.setattr(Deal, "shuffle", reshuffle)
    second, second_spectator = run(answers)
    assert all(second.seats[seat].messages != first.seats[seat].messages for seat in others)
    assert second.seats[winner].messages == first.seats[winner].messages
    assert second_spectator.messages == first_spectator.messages


def test_nobody_sees_the_three_cards_while_bidding_and_a_spectator_never_sees_a_hand():
    table = Table(doudizhu, bots=2)
    spectator = table.watch()
    table.play_out()
    for party in (table.seats[0], spectator):
        assert {view["kitty"] for view in party.views if view["phase"] == "bidding"} == {None}
    assert {(view["seat"], view["hand"]) for view in spectator.views} == {(None, None)}
    assert not spectator.received("deal") and "ask" not in {each["op"] for each in spectator.messages}


def test_the_bot_answers_for_a_player_whose_turn_time_runs_out():
    table = Table(doudizhu, options={"turn_time": 5})
    table.wait(4.9)
    assert not table.seats[0].received("bid")
    table.wait(0.2)
    assert len(table.seats[0].received("bid")) == 1


def test_a_turn_time_out_of_range_is_refused():
    with pytest.raises(ValueError, match="from 1 to 3600"):
        Table(doudizhu, options={"turn_time": 0})
