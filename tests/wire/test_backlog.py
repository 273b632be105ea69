import random

import pytest

from fkshard.wire import backlog, values
from fkshard.wire.messages import Refusal
from fkshard.wire.saved import SavedSeat, Stream, Tail


def tail_of(count, size=0):
    tail = Tail({}, 0, [], Stream())
    for number in range(1, count + 1):
        assert backlog.remember_public(tail.public, "e", [number, "x" * size]) == number
    return tail


def catch_up(tail, after, seat=None, **how):
    joined, *rest = backlog.catch_up("r", "g", tail, seat, after, None, **how)
    assert all(event.seq == event.data[0] for event in rest)
    return joined.gap, [event.seq for event in rest]


@pytest.mark.parametrize(("after", "seqs"), [(0, [1, 2, 3]), (2, [3]), (3, []), (9, [])])
def test_catching_up_gives_the_events_after_a_number(after, seqs):
    assert catch_up(tail_of(3), after) == (False, seqs)


def test_forgotten_events_are_a_gap():
    tail = tail_of(2500)
    forgotten = 2500 - tail.public.count
    assert backlog.EVENTS_KEPT <= tail.public.count <= backlog.EVENTS_KEPT * 1.5
    assert catch_up(tail, forgotten) == (False, list(range(forgotten + 1, 2501)))
    assert catch_up(tail, forgotten - 1) == (True, list(range(forgotten + 1, 2501)))


def test_large_events_are_kept_within_the_byte_limit():
    tail = tail_of(11, size=1 << 20)
    assert len(tail.public.packed) <= backlog.BYTES_KEPT
    assert catch_up(tail, 0) == (True, [7, 8, 9, 10, 11])


@pytest.mark.parametrize("own_share", [0, 0.01, 0.5, 0.99, 1])
def test_a_seat_gets_its_own_events_between_the_public_ones_and_none_from_before_it_came(own_share):
    chance, tail = random.Random(1), tail_of(40)
    tail.seats.append(seat := SavedSeat("p", "P", lead=-40))
    for seq in range(1, 5001):
        if chance.random() < own_share:
            assert backlog.remember_own(seat, tail.public, "own", [seq]) == seq
        else:
            backlog.remember_public(tail.public, "all", [seq])
        if seq % 499 == 0:
            gap, seqs = catch_up(tail, 0, seat=0)
            assert seqs == list(range(seq - len(seqs) + 1, seq + 1))
            assert len(seqs) >= min(seq, backlog.EVENTS_KEPT) and gap == (len(seqs) < seq)


def test_a_paused_room_sends_no_events_yet():
    assert catch_up(tail_of(3), 0, paused=True) == (False, [])


@pytest.mark.parametrize(("ask", "value"), [(1, True), (1, 2), (2, 1)])
def test_only_the_same_answer_again_is_a_repeat(ask, value):
    seat = SavedSeat("p", "P")
    backlog.remember_answer(seat, 1, values.pack(1))
    backlog.require_repeat(seat, 1, 1)
    with pytest.raises(Refusal) as caught:
        backlog.require_repeat(seat, ask, value)
    assert caught.value.code == "stale_answer"


@pytest.mark.parametrize("size", [0, 5000])
def test_the_latest_answers_are_kept_and_no_more(size):
    seat = SavedSeat("p", "P")
    for ask in range(1, 301):
        backlog.remember_answer(seat, ask, values.pack([ask, "x" * size]))
        oldest = max(ask - backlog.ANSWERS_KEPT + 1, 1)
        backlog.require_repeat(seat, oldest, [oldest, "x" * size])
        with pytest.raises(Refusal):
            backlog.require_repeat(seat, oldest - 1, [oldest - 1, "x" * size])
    assert seat.answers.count <= (backlog.ANSWERS_KEPT if size else 4 * backlog.ANSWERS_KEPT)


def test_a_seats_own_events_and_the_public_ones_share_the_byte_limit_of_a_catch_up():
    tail = Tail({}, 0, [seat := SavedSeat("p", "P")], Stream())
    for seq in range(1, 11, 2):
        backlog.remember_public(tail.public, "all", [seq, "x" * (1 << 20)])
        backlog.remember_own(seat, tail.public, "own", [seq + 1, "x" * (1 << 20)])
    assert catch_up(tail, 0, seat=0) == (True, [6, 7, 8, 9, 10])
