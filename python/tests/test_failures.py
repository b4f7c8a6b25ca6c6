import ctypes
import os
import pickle
import signal
import sqlite3
import sys
import time
from operator import truediv
from pathlib import Path

import pytest

import howdah


class Refused(Exception):
    def __init__(self, code, *, reason):
        super().__init__(f"{code}: {reason}")
        self.code = code


def test_a_failure_shows_the_traceback_the_file_and_the_record(script):
    Path("in.txt").write_text("1\n2\nthree\n")
    printed = script(
        """
        def parse(line):
            return int(line)

        howdah.read_text("in.txt").map(lambda line: parse(line)).write_text("out")
        """,
        status=1,
    )
    assert "in.txt: line 3: map failed on 'three'" in printed
    assert 'job.py", line 4, in parse\n    return int(line)' in printed
    assert printed.endswith("ValueError: invalid literal for int() with base 10: 'three'\n")
    assert sorted(os.listdir()) == ["in.txt", "job.py"]


def test_the_users_own_exception_is_raised():
    def refuse(code):
        raise Refused(code, reason="no")

    with pytest.raises(Refused, match="^7: no$") as raised:
        howdah.from_items([7]).map(refuse).count()
    assert (raised.value.code, type(raised.value.__cause__)) == (7, howdah.JobError)


def test_a_failure_after_the_shuffle_names_its_pair():
    with pytest.raises(ZeroDivisionError) as raised:
        howdah.from_items([("k", 1), ("k", 0)]).reduce_by_key(truediv).count()
    assert "reduce_by_key failed on ('k', 0)" in str(raised.value.__cause__)
    with pytest.raises(TypeError, match="join needs records that are pairs"):
        howdah.from_items(["ab"]).join(howdah.from_items([])).count()


def stop(*_):
    return next(iter([]))


@pytest.mark.parametrize(
    "name",
    ["map", "flat_map", "filter", "map_values", "map_batches", "reduce_by_key", "sort_by", "group_by_key"],
)
def test_stop_iteration_is_an_error(name):
    with pytest.raises(RuntimeError, match="raised StopIteration"):
        getattr(howdah.from_items([(1, 1), (1, 2)]), name)(stop).pipe("cat").collect()


def test_an_exit_in_a_function_is_a_failure():
    with pytest.raises(howdah.JobError, match="SystemExit: 0"):
        howdah.from_items([1]).map(lambda _: sys.exit(0)).collect()
    with pytest.raises(howdah.JobError, match="exited with status 0"):
        howdah.from_items([1]).map(lambda _: os._exit(0)).collect()


@pytest.mark.parametrize(
    ("crash", "words"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "memory ran out"),
        (lambda: ctypes.string_at(0), "SIGSEGV"),
    ],
)
def test_a_worker_that_dies_is_tried_again_and_then_named(crash, words):
    def crashing(times):
        def work(n):
            howdah.counter(f"records {words}").add()
            if n == 30_000 and len(list(Path().glob(f"crash-{times}-*"))) < times:
                Path(f"crash-{times}-{os.getpid()}").touch()
                crash()
            return n

        return howdah.from_items(range(40_000)).map(work)

    assert crashing(2).collect() == list(range(40_000))
    assert howdah.counter(f"records {words}").value == 40_000
    with pytest.raises(howdah.JobError, match=rf"the Python worker \(process \d+ on .*{words}"):
        crashing(99).collect()


def test_a_function_that_hangs_meets_a_time_limit_that_is_set():
    limited = howdah.configure(conf={"mapreduce.task.timeout": 1000, "mapreduce.map.maxattempts": 1})
    with limited, pytest.raises(howdah.JobError, match="mapreduce.task.timeout"):
        howdah.from_items([600]).map(time.sleep).collect()


def test_what_cannot_be_pickled_is_named_before_anything_runs():
    settings = {"database": sqlite3.connect(":memory:")}
    first = howdah.from_items([1]).map(lambda _: Path("ran").touch()).distinct()
    with pytest.raises(
        pickle.PicklingError, match=r"filter \(.*test_failures.py, line \d+\) uses `settings\['database'\]`"
    ):
        first.filter(lambda _: settings["database"]).count()
    with pytest.raises(pickle.PicklingError, match="a Dataset cannot be used inside a function"):
        first.map(lambda _: first.count()).count()
    with pytest.raises(pickle.PicklingError, match="the item <sqlite3.Connection"):
        first.union(howdah.from_items(settings.values())).count()
    assert not Path("ran").exists()


def test_a_worker_of_another_version_says_so_at_once():
    def start_with(command):
        Path("python").write_text(f"#!/bin/sh\necho >>{Path('starts').absolute()}\n{command}\n")
        Path("python").chmod(0o755)
        with howdah.configure(conf={"howdah.python.executable": Path("python").absolute()}):
            howdah.from_items([1]).map(str).collect()

    def claiming(change):
        return (
            f'exec {sys.executable} -c "import howdah._link as link; link.VERSIONS.update({change})\n$2" "$3"'
        )

    with pytest.raises(howdah.JobError, match=r"is cpython 3\.9 with Howdah .* needs cpython 3\.1\d"):
        start_with(claiming("python='cpython 3.9'"))
    with pytest.raises(
        howdah.JobError, match=f"with Howdah 0.0.1, and the job needs .* {howdah.__version__}"
    ):
        start_with(claiming("howdah='0.0.1'"))
    with pytest.raises(howdah.JobError, match="(?s)install Howdah for it.*No module named"):
        start_with(f'exec {sys.executable} -S -c "$2" /')
    assert Path("starts").read_text() == "\n" * 3
