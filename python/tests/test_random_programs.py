"""Random programs on random data must mean what they do on lists and dicts."""

import json
import os
import random
import signal
import subprocess
import sys
from collections import Counter
from operator import add, itemgetter
from pathlib import Path

import pytest

import howdah

SEEDS = range(400 if os.environ.get("HOWDAH_TEST_LONG") else 24)
SMALL_BUDGET = {"howdah.memory": "1m"}
KEYS = [
    None,
    0,
    False,
    1,
    1.0,
    True,
    -1,
    2.5,
    2**70,
    float(2**70),
    "",
    "a",
    "a\0",
    "é",
    b"a",
    (),
    (1, "a"),
    (1.0, "a"),
]


class Unlucky(random.Random):
    """Its programs meet mishaps."""


def draw_pairs(draw):
    keys = draw.choice([KEYS, [0], range(50), range(5000)])
    return [(draw.choice(keys), draw.randrange(1000)) for _ in range(draw.choice([0, 1, 7, 300, 6000]))]


def grouped(pairs):
    groups = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def joined(left, right, how):
    lefts, rights = grouped(left), grouped(right)
    alone = [None] if how in ("left", "outer") else []
    pairs = [(key, (value, other)) for key, value in left for other in rights.get(key, alone)]
    return pairs + [
        (key, (None, other)) for key, other in right if key not in lefts and how in ("right", "outer")
    ]


def digest(values):
    """It differs for another order of the values."""
    total = 0
    for value in values:
        total = (total * 31 + (7 if value is None else value)) % 1_000_003
    return total


def draw_source(draw):
    pairs = draw_pairs(draw)
    if draw.random() < 0.5:
        return howdah.from_items(pairs), pairs
    folder = Path(f"input{draw.getrandbits(64)}")
    folder.mkdir()
    cuts = sorted(draw.randint(0, len(pairs)) for _ in range(2))
    for number, (start, end) in enumerate(zip([0, *cuts], [*cuts, len(pairs)])):
        (folder / str(number)).write_text("".join(f"{pair!r}\n" for pair in pairs[start:end]))
    return howdah.read_text(folder).map(eval), pairs


def with_mishap(draw, data):
    """The same records. But once, at some record, the worker dies, raises or takes the engine with it."""
    marker, left = os.path.abspath(f"mishap{draw.getrandbits(64)}"), [draw.choice([0, 3, 200])]
    kind = draw.choice(["die", "die", "raise", "kill the engine"])

    def pass_on(pair):
        left[0] -= 1
        if left[0] == -1 and not os.path.exists(marker):
            Path(marker).write_text(kind)
            if kind == "raise":
                raise OSError("a passing fault")
            os.kill(os.getpid() if kind == "die" else os.getppid(), signal.SIGKILL)
        return pair

    return data.map(pass_on)


def draw_program(draw, depth):
    """A dataset of pairs, and the same as a list. The order of a key's values is the same in both."""
    if depth == 0:
        return draw_source(draw)
    data, pairs = draw_program(draw, depth - 1)
    if isinstance(draw, Unlucky) and draw.random() < 0.4:
        data = with_mishap(draw, data)
    n = draw.randint(2, 5)
    match draw.choice(
        [
            "map",
            "flat_map",
            "filter",
            "map_values",
            "union",
            "reduce",
            "concatenate",
            "group",
            "sorted_group",
            "join",
            "twice",
            "distinct",
            "sort",
            "cache",
        ]
    ):
        case "map":
            return data.map(lambda pair: ((pair[0], pair[1] % n), pair[1])), [
                ((k, v % n), v) for k, v in pairs
            ]
        case "flat_map":
            return data.flat_map(lambda pair: [pair] * (pair[1] % 3)), [
                (k, v) for k, v in pairs for _ in range(v % 3)
            ]
        case "filter":
            return data.filter(lambda pair: pair[1] % n), [(k, v) for k, v in pairs if v % n]
        case "map_values":
            return data.map_values(lambda value: value * n % 997), [(k, v * n % 997) for k, v in pairs]
        case "union":
            other, others = draw_program(draw, draw.randrange(depth))
            return data.union(other), pairs + others
        case "reduce":
            return data.reduce_by_key(add), [(k, sum(values)) for k, values in grouped(pairs).items()]
        case "concatenate":
            merged = data.map_values(lambda value: [value]).reduce_by_key(add).map_values(digest)
            return merged, [(k, digest(values)) for k, values in grouped(pairs).items()]
        case "group":
            return data.group_by_key().map_values(digest), [
                (k, digest(values)) for k, values in grouped(pairs).items()
            ]
        case "sorted_group":
            groups = data.group_by_key(sort_by=lambda value: -(value % n)).map_values(digest)
            return groups, [
                (k, digest(sorted(values, key=lambda v: -(v % n)))) for k, values in grouped(pairs).items()
            ]
        case "join" | "twice" as kind:
            other, others = (data, pairs) if kind == "twice" else draw_program(draw, draw.randrange(depth))
            sizes = {key: len(values) for key, values in grouped(others).items()}
            if sum(sizes.get(key, 0) for key, _ in pairs) > 30_000:
                other, others = (
                    other.reduce_by_key(max),
                    [(k, max(values)) for k, values in grouped(others).items()],
                )
            how = draw.choice(["inner", "left", "right", "outer"])
            return data.join(other, how).map_values(digest), [
                (k, digest(v)) for k, v in joined(pairs, others, how)
            ]
        case "distinct":
            return data.distinct().sort_by(itemgetter(1)), sorted(set(pairs), key=itemgetter(1))
        case "sort":
            reverse = draw.random() < 0.5
            return data.sort_by(lambda pair: pair[1] % n, reverse), sorted(
                pairs, key=lambda pair: pair[1] % n, reverse=reverse
            )
        case "cache":
            return data.cache(), pairs


@pytest.mark.parametrize("seed", SEEDS)
def test_a_program_gives_what_lists_and_dicts_give(seed):
    draw = random.Random(seed)
    data, pairs = draw_program(draw, draw.randint(2, 6))
    conf = {**(SMALL_BUDGET if seed % 2 else {}), "mapreduce.job.reduces": draw.choice([None, 1, 3])}
    with howdah.configure(conf=conf):
        assert grouped(data.collect()) == grouped(pairs)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_a_program_that_meets_faults_gives_the_same_or_fails(seed):
    draw = Unlucky(seed)
    data, pairs = draw_program(draw, draw.randint(2, 5))
    data = with_mishap(draw, data.union(howdah.from_items([("last", 0)] * 201)).cache())
    with howdah.configure(conf={"mapreduce.map.maxattempts": 20, "mapreduce.reduce.maxattempts": 20}):
        for failures in range(20):
            try:
                found = data.collect()
                break
            except howdah.JobError:
                assert failures < sum(file.read_text() == "kill the engine" for file in Path().glob("mishap*"))
    assert grouped(found) == grouped(pairs + [("last", 0)] * 201)


@pytest.mark.parametrize("is_left", [True, False])
def test_one_key_of_a_join_may_exceed_the_budget(is_left):
    many = howdah.from_items(range(40)).flat_map(
        lambda n: (("hot", f"{n * 1000 + i:0100}") for i in range(1000))
    )
    few = howdah.from_items([("hot", "a"), ("hot", "b")])
    with howdah.configure(conf=SMALL_BUDGET):
        found = (many.join(few) if is_left else few.join(many)).map(itemgetter(1)).collect()
    texts = [f"{n:0100}" for n in range(40_000)]
    assert sorted(found) == sorted((a, b) if is_left else (b, a) for a in texts for b in "ab")


@pytest.mark.parametrize("how", ["inner", "left", "right", "outer"])
@pytest.mark.parametrize("is_left", [True, False])
@pytest.mark.parametrize("partners", [0, 2])
def test_a_join_spreads_a_hot_key_and_gives_each_pair_once(how, is_left, partners):
    # The hot key lies in the first half alone, so some slices of the input have none of it.
    many = [("hot" if n < 8000 else n, f"{n:01000}") for n in range(16_000)]
    few = [("hot", str(n)) for n in range(partners)] + [(n, "x") for n in range(15_000, 17_000)]
    sides = (many, few) if is_left else (few, many)
    with howdah.configure(conf={"mapreduce.job.reduces": 8}):
        found = howdah.from_items(sides[0]).join(howdah.from_items(sides[1]), how).collect()
    assert Counter(found) == Counter(joined(*sides, how))
    command = [Path(sys.executable).with_name("howdah"), "job", "-profile", "last", "--json"]
    [job] = json.loads(subprocess.check_output(command))["steps"][-1]["jobs"]
    assert (job["keys"][0][0], job["reducer_skew"] < 2) == ("hot", True)


def test_a_sort_cuts_within_a_hot_key_and_stays_stable():
    records = [(n % 3 and n, f"{n:0200}") for n in range(30_000)]
    with howdah.configure(conf={"mapreduce.job.reduces": 12}):
        howdah.from_items(records).sort_by(itemgetter(0), reverse=True).write_jsonl("out")
    assert list(howdah.read_jsonl("out").map(tuple)) == sorted(records, key=itemgetter(0), reverse=True)
    assert max(part.stat().st_size for part in Path("out").iterdir()) < 2 * 30_000 * 210 / 12
