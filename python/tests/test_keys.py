import dataclasses
import datetime
import enum
import math
import random
import uuid
from collections import Counter, namedtuple
from decimal import Decimal
from fractions import Fraction
from operator import add

import numpy
import pytest

import howdah

Point = namedtuple("Point", "x y")


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


def draw_number(draw):
    whole = draw.choice([-1, 1]) * (
        draw.choice([0, 1, 256, 2**16, 2**53, 2**63, 2**64, 10**30]) + draw.randint(-2, 2)
    )
    return draw.choice(
        [
            whole,
            float(whole),
            whole + draw.random(),
            whole / 3,
            Decimal(whole) / 10,
            whole / 10,
            -0.0,
            math.inf,
            -math.inf,
        ]
    )


def draw_text(draw):
    return "".join(draw.choices("\0\1\2aé\ud800\uffff😀", k=draw.randrange(4)))


DRAWS = {
    "numbers": draw_number,
    "text": draw_text,
    "bytes": lambda draw: bytes(draw.choices([0, 1, 2, 255], k=draw.randrange(4))),
    "tuples": lambda draw: (draw_text(draw), (draw_number(draw),) * draw.randrange(3))[: draw.randrange(3)],
    "times": lambda draw: datetime.datetime(
        2026,
        1,
        1,
        draw.randrange(24),
        tzinfo=datetime.timezone(datetime.timedelta(hours=draw.randint(-9, 9))),
    ),
}


@pytest.mark.parametrize("kind", DRAWS)
def test_keys_sort_and_group_as_in_python(kind):
    draw = random.Random(kind)
    keys = [DRAWS[kind](draw) for _ in range(3000)]
    data = howdah.from_items(keys)
    for reverse in False, True:
        assert repr(data.sort_by(lambda key: key, reverse).collect()) == repr(sorted(keys, reverse=reverse))
    assert sorted(map(repr, data.distinct())) == sorted(map(repr, dict.fromkeys(keys)))


def test_equal_keys_are_one_key_and_the_first_stands_for_it():
    keys = [
        True,
        1,
        1.0,
        Decimal(1),
        Fraction(1),
        numpy.int8(1),
        Point(1, 2),
        (1.0, 2),
        Colour.RED,
        Colour.RED,
        Colour.BLUE,
        uuid.UUID(int=1),
        numpy.str_("a"),
        "a",
    ]
    counts = howdah.from_items(keys).map(lambda key: (key, 1)).reduce_by_key(add).collect()
    assert dict(counts) == Counter(keys)
    assert {type(key) for key, _ in counts} == {bool, Point, Colour, uuid.UUID, numpy.str_}


def test_keys_of_all_kinds_have_one_order():
    keys = [None, -math.inf, 0, 1.5, "", "a", b"", b"a", (), (None,)]
    assert howdah.from_items(reversed(keys)).sort_by(lambda key: key).collect() == keys


@pytest.mark.parametrize("key", [{"a": 1}, (1, {2})])
def test_what_cannot_be_a_key_is_named(key):
    with pytest.raises(TypeError, match="a key cannot be of the type (dict|set)"):
        howdah.from_items([(key, 1)]).reduce_by_key(add).collect()


def test_lists_frozen_dataclasses_and_numpy_times_are_keys():
    assert howdah.from_items(["b a", "a c", "a"]).sort_by(str.split).collect() == ["a", "a c", "b a"]
    frozen = dataclasses.make_dataclass("Frozen", ["n"], frozen=True)
    times = [numpy.datetime64("2026-01-01", unit) for unit in ("ns", "s", "D")]
    assert howdah.from_items([frozen(1), frozen(1), frozen(2), *times]).distinct().count() == 3
