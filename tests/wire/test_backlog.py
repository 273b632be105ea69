import pytest

from fkshard.wire import backlog, values
from fkshard.wire.messages import Refusal
from fkshard.wire.saved import SavedSeat, Stream, Tail


def stream_of(count, size=0):
    stream = Stream()
    for number in range(1, count + 1):
        assert backlog.remember(stream, values.pack(["e", [number, "x" * size]])) == number
    return stream


def catch_up(stream, after, **how):
    joined, *rest = backlog.catch_up("r", "g", Tail({}, 0, [], stream), None, after, None, **how)
    assert all(event.seq == event.data[0] for event in rest)
    return joined.gap, [event.seq for event in rest]


@pytest.mark.parametrize(("after", "seqs"), [(0, [1, 2, 3]), (2, [3]), (3, []), (9, [])])
def test_catching_up_gives_the_events_after_a_number(after, seqs):
    assert catch_up(stream_of(3), after) == (False, seqs)


def test_forgotten_events_are_a_gap():
    stream = stream_of(2500)
    forgotten = 2500 - len(stream.events)
    assert backlog.EVENTS_KEPT <= len(stream.events) <= backlog.EVENTS_KEPT * 1.1
    assert catch_up(stream, forgotten) == (False, list(range(forgotten + 1, 2501)))
    assert catch_up(stream, forgotten - 1) == (True, list(range(forgotten + 1, 2501)))


def test_large_events_are_kept_within_the_byte_limit():
    stream = stream_of(10, size=1 << 20)
    assert stream.size == sum(map(len, stream.events)) <= backlog.BYTES_KEPT
    assert catch_up(stream, 0) == (True, [6, 7, 8, 9, 10])


def test_a_paused_room_sends_no_events_yet():
    assert catch_up(stream_of(3), 0, paused=True) == (False, [])


@pytest.mark.parametrize(("ask", "value"), [(1, True), (1, 2), (2, 1)])
def test_only_the_same_answer_again_is_a_repeat(ask, value):
    seat = SavedSeat("p", "P", answers=[(1, values.pack(1))])
    backlog.require_repeat(seat, 1, 1)
    with pytest.raises(Refusal) as caught:
        backlog.require_repeat(seat, ask, value)
    assert caught.value.code == "stale_answer"
