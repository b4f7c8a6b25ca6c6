import dataclasses
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from operator import add
from pathlib import Path

import pytest

import howdah


@dataclasses.dataclass
class Parcel:
    weight: int


def test_values_come_back_as_they_were():
    cycle = []
    cycle.append(cycle)
    values = [
        None,
        True,
        -(2**63),
        2**80,
        1.5,
        "é\ud800",
        b"\0",
        (1, [2, {3: (4,)}]),
        {1, 2},
        Parcel(3),
        1j,
        range(3),
    ]
    found = howdah.from_items([*values, cycle]).map(lambda value: (0, value)).group_by_key().collect()
    [(_, [*copies, copy_of_cycle])] = found
    assert (copies, list(map(type, copies))) == (values, list(map(type, values)))
    assert copy_of_cycle[0] is copy_of_cycle


def test_a_group_stays_whole_when_it_is_kept_or_passed_on():
    groups = howdah.from_items((n % 3, n) for n in range(9)).group_by_key()
    assert groups.sort_by(lambda pair: pair[0]).map_values(next).collect() == [(0, 0), (1, 1), (2, 2)]
    assert sorted(groups.join(groups).map_values(lambda both: sum(both[0]) + sum(both[1]))) == [
        (0, 18),
        (1, 24),
        (2, 30),
    ]


def test_take_stops_each_task_early():
    assert howdah.from_items([0, 100]).flat_map(count).take(3) == [0, 1, 2]
    Path("long").write_text("".join(f"{n}\n" for n in range(500_000)))
    assert howdah.read_text("long").map(int).take(2) == [0, 1]
    assert howdah.read_text("long").pipe("cat").take(2) == ["0", "1"]
    assert (howdah.from_items([1]).take(5), howdah.from_items([1]).take(0)) == ([1], [])


def test_an_empty_dataset_gives_nothing():
    empty = howdah.from_items([])
    assert (empty.count(), empty.sort_by(abs).collect(), empty.join(empty).take(1)) == (0, [], [])


def test_a_class_is_made_once_for_each_worker_and_a_type_is_a_function():
    class Model:
        def __init__(self):
            howdah.counter("loads").add()
            self.maker = os.getpid()

        def __call__(self, record):
            return self.maker, record

    before = howdah.counter("loads").value
    found = howdah.from_items(range(100)).map(str).map(Model).collect()
    assert [record for _, record in found] == list(map(str, range(100)))
    assert howdah.counter("loads").value - before == len({maker for maker, _ in found}) <= 2


def test_pipe_runs_a_command_and_fails_with_it():
    numbers = howdah.from_items(range(50_000))
    assert numbers.pipe("sed 's/$/!/'").collect() == [f"{n}!" for n in range(50_000)]
    assert howdah.from_items(["a b"]).pipe(["tr", " ", "$"]).collect() == ["a$b"]
    row = {"a": "é", "b": None, "c": b"\xff"}
    assert howdah.from_items([row]).pipe("cat").collect() == ['{"a":"é","b":null,"c":"ff"}']
    with pytest.raises(subprocess.CalledProcessError, match="status 3"):
        numbers.pipe("exit 3").collect()
    with pytest.raises(ZeroDivisionError):
        numbers.map(lambda n: 1 / (n - 40_000)).pipe("cat").collect()


def test_counters_add_up_over_many_steps_and_a_shared_dataset_is_computed_once():
    seen, table = howdah.counter("seen"), howdah.broadcast({1: "one"})
    data = howdah.from_items([1, 2]).map(lambda n: seen.add() or (n, table.value.get(n)))
    for _ in range(30):
        data = data.join(data).map_values(lambda both: seen.add(10) or both[0])
    assert (sorted(data, key=str), seen.value) == ([(1, "one"), (2, None)], 602)


def test_settings_last_until_their_block_ends():
    pairs = howdah.from_items((n, n) for n in range(100)).reduce_by_key(add)
    with howdah.configure(conf={"mapreduce.job.reduces": 5}):
        pairs.write_text("five")
        in_five = pairs.collect()
    pairs.write_text("usual")
    assert [len(list(Path(name).glob("part-*"))) for name in ("five", "usual")] == [5, 2]
    assert pairs.collect() == in_five


def test_actions_run_side_by_side_and_inside_an_iteration():
    numbers = howdah.from_items(range(4))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda n: numbers.filter(n.__gt__).count(), numbers)) == [0, 1, 2, 3]
    endless = iter(howdah.from_items(range(200_000)))
    assert next(endless) == 0
    endless.close()
    assert threading.active_count() == 1


def test_explain_shows_what_shares_a_task():
    Path("a").write_text("x y\n")
    counts = (
        howdah.read_text("a").flat_map(str.split).map(lambda word: (word, 1)).reduce_by_key(add).filter(bool)
    )
    assert counts.explain().splitlines() == [
        "step-1: will run",
        "  read_text(a) -> flat_map -> map -> reduce_by_key",
        "  shuffle -> filter",
    ]


@pytest.mark.parametrize("size", [3, 30_000])
def test_a_group_that_is_judged_or_written_keeps_its_values(size):
    groups = howdah.from_items([0]).flat_map(lambda _: (("k", n) for n in range(size))).group_by_key()
    with howdah.configure(conf={"howdah.memory": "1m"}):
        groups.filter(lambda pair: 1 in pair[1]).sort_by(lambda pair: sum(pair[1])).write_text("out")
    assert howdah.read_text("out").collect() == [str(("k", list(range(size))))]
