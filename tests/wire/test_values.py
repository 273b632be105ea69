import collections
import dataclasses
import enum
import math

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fkshard import freeze
from fkshard.wire import values
from fkshard.wire.values import MAX_DEPTH, MAX_INT, NotAValue


class Suit(enum.Enum):
    HEARTS = "hearts"
    BOTH = ("a", 1)


class Rank(enum.IntEnum):
    ACE = 14


class Colour(enum.StrEnum):
    RED = "red"


@dataclasses.dataclass
class Card:
    suit: object
    rank: object


class Name(str):
    pass


class Metres(float):
    pass


Point = collections.namedtuple("Point", "x y")


def nested(depth, inner=0):
    for level in range(depth):
        inner = [inner] if level % 2 else {"k": inner}
    return inner


def exactly(value):
    """Tells 1, 1.0 and True apart, and a list from a tuple."""
    return repr(value)


scalars = st.one_of(
    st.sampled_from([None, True, False, MAX_INT, -MAX_INT, -0.0, 1e308, 2.0**60]),
    st.integers(-300, 70_000),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=4),
)
plain = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
)
ODD = [MAX_INT + 1, -MAX_INT - 1, 2**63, 2**64, math.nan, math.inf, -math.inf, "\ud800", b"x", bytearray(1)]
ODD += [{1}, object(), Card, msgpack.ExtType(1, b""), msgpack.Timestamp(1), 1j, range(2)]
CONVERTED = [*Suit, Rank.ACE, Colour.RED, Name("n"), Metres(1.5), Point(1, 2), nested(4), nested(MAX_DEPTH)]
keys = st.sampled_from(["a", "1", 1, "14", Rank.ACE, "hearts", *Suit, Colour.RED, True, None, 1.5, "\ud800"])
anything = st.recursive(
    scalars | st.sampled_from(CONVERTED) | st.sampled_from(ODD),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.tuples(inner, inner),
        st.dictionaries(keys, inner, max_size=3),
        st.builds(Card, inner, inner),
    ),
    max_leaves=4,
)


def outcome(convert):
    try:
        packed, copy = convert()
    except NotAValue as error:
        return str(error)
    return packed, exactly(copy)


def assert_both_paths_agree(obj):
    fast = outcome(lambda: values.snapshot(obj, "it"))
    assert fast == outcome(lambda: values.validated(None, obj, "it"))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(anything)
def test_the_fast_path_and_the_walk_agree(obj):
    assert_both_paths_agree(obj)


def test_they_agree_on_every_odd_case_at_every_depth():
    for obj in [*ODD, *CONVERTED, {Suit.HEARTS: 1, "hearts": 2}, {1: 1, "1": 2}]:
        for depth in range(8):
            assert_both_paths_agree(nested(depth, obj))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(plain)
def test_a_value_comes_through_unchanged(value):
    values.check(value, "it")
    packed, copy = values.snapshot(value, "it")
    assert exactly(copy) == exactly(values.unpack(packed)) == exactly(value)


@pytest.mark.parametrize(
    ("obj", "value"),
    [
        (Card(Suit.HEARTS, Rank.ACE), {"suit": "hearts", "rank": 14}),
        ((1, Point(2, 3)), [1, [2, 3]]),
        (Suit.BOTH, ["a", 1]),
        ({1: "a", Rank.ACE: "b", Suit.HEARTS: Colour.RED}, {"1": "a", "14": "b", "hearts": "red"}),
        ([Name("n"), Metres(1.5)], ["n", 1.5]),
        (collections.Counter("aa"), {"a": 2}),
        (freeze({"a": [Card(1, 2)]}), {"a": [{"suit": 1, "rank": 2}]}),
    ],
)
def test_outgoing_objects_are_converted(obj, value):
    assert exactly(values.snapshot(obj, "it")[1]) == exactly(value)


@pytest.mark.parametrize(
    ("obj", "words"),
    [
        ({"hand": [1, {2}]}, r"it at \['hand'\]\[1\] is a set"),
        (MAX_INT + 1, "beyond"),
        ([math.nan], "finite"),
        (b"x", "bytes"),
        ("\ud800", "surrogate"),
        ({True: 1}, "key of type bool"),
        ({1: 1, "1": 2}, "two keys that both become '1'"),
        ({Suit.HEARTS: 1, "hearts": 2}, "two keys that both become 'hearts'"),
        (nested(MAX_DEPTH + 1), "the limit is 32"),
        (object(), "of type object"),
    ],
)
def test_a_refusal_says_what_and_where(obj, words):
    with pytest.raises(NotAValue, match=words):
        values.snapshot(obj, "it")


def test_a_cycle_is_refused():
    ring = []
    ring += [ring, ring]
    with pytest.raises(NotAValue, match="nested"):
        values.snapshot(ring, "it")


def test_a_refusal_leaves_nothing_behind_for_the_next_value():
    with pytest.raises(NotAValue):
        values.snapshot(["half", object()], "it")
    assert values.snapshot([1], "it") == (b"\x91\x01", [1])


@pytest.mark.parametrize("value", [{1: 2}, (1,), b"", math.inf, MAX_INT + 1, nested(MAX_DEPTH + 1)])
def test_nothing_is_converted_for_a_player(value):
    with pytest.raises(NotAValue):
        values.check(value, "it")


def test_the_depth_limit_is_inclusive():
    assert values.snapshot(nested(MAX_DEPTH), "it")[1] == nested(MAX_DEPTH)


def test_true_is_not_one_at_any_depth():
    assert values.same({"a": [1, 2.0]}, {"a": [1.0, 2]})
    assert not values.same({"a": [1]}, {"a": [True]})
    assert not values.same(False, 0)
