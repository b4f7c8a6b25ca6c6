"""It works where people work."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from jupyter_client.manager import start_new_kernel

import howdah

SLEEPING_JOB = """
import os, time, howdah
def sleep(n):
    open(f"worker-{os.getpid()}", "w").close()
    time.sleep(600)
sleeping = howdah.from_items(range(2)).map(sleep)
"""


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def workers():
    return [int(path.name.split("-")[1]) for path in Path().glob("worker-*")]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_one_liner_prints_and_logs():
    source = (
        "import howdah, logging; logging.basicConfig(level='INFO', format='<%(message)s>'); print('first'); "
    )
    source += "print(howdah.from_items([1]).map(lambda n: print('got', n) or logging.info('noted') or -n).collect())"
    ran = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=True)
    assert (ran.stdout, ran.stderr) == ("first\ngot 1\n[-1]\n", "<noted>\n")


def test_a_script_needs_no_guard_and_its_definitions_travel(script):
    printed = script("""
        import dataclasses, enum, functools, typing
        print("once")

        class Size(enum.Enum):
            SMALL = 1

        @dataclasses.dataclass(slots=True)
        class Box:
            size: Size

        class OnlyAnItem(typing.NamedTuple):
            n: int

        @functools.cache
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        found = howdah.from_items([OnlyAnItem(80)]).map(lambda item: (item, (Box(Size.SMALL), fibonacci(item.n))))
        for data in found, found.group_by_key().map_values(next).cache():
            [(item, (box, number))] = data
            print(type(item) is OnlyAnItem, box == Box(Size.SMALL), number)
    """)
    assert printed == "once\n" + "True True 23416728348467685\n" * 2


def test_the_users_modules_travel_as_the_program_has_left_them(script):
    Path("tools").mkdir()
    Path("tools/scale.py").write_text(
        "FACTOR = 1\ndef scaled(n):\n    from . import late\n    return n * FACTOR + late.MORE\n"
    )
    Path("tools/late.py").write_text("MORE = 1\n")
    Path("locked.py").write_text(
        "import threading\nLOCK = threading.Lock()\ndef negated(n):\n    with LOCK:\n        return -n\n"
    )
    printed = script("""
        import locked
        from tools import scale
        scale.FACTOR = 10
        print(howdah.from_items([2]).map(scale.scaled).map(locked.negated).collect())
    """)
    assert printed == "[-21]\n"


def test_a_function_runs_in_the_working_folder():
    Path("random.py").write_text("raise SystemExit('this is not the standard module')")
    Path("words").write_text("kept")
    assert howdah.from_items(["words"]).map(lambda name: Path(name).read_text()).collect() == ["kept"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_leaves_nothing_and_the_next_job_works(how, tmp_path):
    source = SLEEPING_JOB + "howdah.configure(conf={'howdah.threads': 2})\ntry: sleeping.write_text('out')\n"
    source += "except KeyboardInterrupt: print(howdah.from_items([1]).count())"
    client = subprocess.Popen([sys.executable, "-c", source], stdout=subprocess.PIPE, start_new_session=True)
    wait_for(lambda: len(workers()) == 2)
    started = [own.pid for own in psutil.Process(client.pid).children(recursive=True)]
    os.killpg(client.pid, how)
    assert client.communicate(timeout=60)[0] == (b"1\n" if how == signal.SIGINT else b"")
    wait_for(lambda: all(map(is_gone, started)))
    assert set(workers()) < set(started)
    assert [name for name in os.listdir() if not name.startswith("worker-")] == []


def test_a_notebook_runs_jobs_shows_their_output_and_interrupts_them(tmp_path, monkeypatch):
    for name in "IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR":
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    kernel, client = start_new_kernel(kernel_name="python3")

    def cell(source):
        shown = []
        reply = client.execute_interactive(
            source, timeout=60, output_hook=lambda message: shown.append(message["content"])
        )
        return reply["content"], "".join(
            own.get("text", own.get("data", {}).get("text/plain", "")) for own in shown
        )

    try:
        cell(SLEEPING_JOB + "def halve(n):\n    print('halving', n)\n    return 1 / n  # the cell's own line")
        printed = cell("howdah.from_items([2]).map(halve).collect()")[1]
        assert "halving 2\n" in printed and printed.endswith("[0.5]")
        failure, _ = cell("howdah.from_items([0]).map(halve).collect()")
        assert failure["ename"] == "ZeroDivisionError"
        assert "the cell's own line" in "".join(failure["traceback"])

        assert "step-2: map" in cell("howdah.from_items([2]).map(time.sleep).count()")[1]

        client.execute("sleeping.count()")
        wait_for(workers)
        kernel.interrupt_kernel()
        assert client.get_shell_msg(timeout=60)["content"]["ename"] == "KeyboardInterrupt"
        assert all(map(is_gone, workers()))
        # The kernel turns down what reaches it right after an error.
        wait_for(lambda: cell("pass")[0]["status"] == "ok")
        assert cell("howdah.from_items('abc').count()")[1].endswith("3")
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


def test_a_type_checker_follows_the_records(script, tmp_path):
    Path("typed.py").write_text(
        "import howdah\n"
        "lengths = howdah.read_text('a').map(lambda line: (line, len(line)))\n"
        "reveal_type(lengths.join(lengths.map_values(float), 'left').collect())\n"
    )
    ran = subprocess.run(
        [sys.executable, "-m", "mypy", "--cache-dir", tmp_path / "mypy", "typed.py"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "list[tuple[str, tuple[int, float | None]]]" in ran.stdout.replace("builtins.", "")


def test_a_module_that_a_function_imports_exists_once(script):
    Path("package").mkdir()
    Path("package/models.py").write_text("import enum\nLIMIT = 1\nColour = enum.Enum('Colour', 'RED')\n")
    Path("package/checks.py").write_text(
        "def is_red(c):\n    from .models import Colour, LIMIT\n    return c is Colour.RED, LIMIT\n"
    )
    printed = script("""
        from package import checks, models
        models.LIMIT = 5
        data = howdah.from_items([models.Colour.RED]).map(checks.is_red)
        print(data.collect(), data.cache().collect())
    """)
    assert printed == "[(True, 5)] [(True, 5)]\n"


def test_the_decorators_of_functools_travel(script):
    printed = script("""
        import functools

        @functools.singledispatch
        def size(value):
            return len(value)

        size.register(int, abs)

        class Scaler:
            @functools.cached_property
            def factor(self):
                return 10

            def __call__(self, value):
                return self.factor * size(value)

        print(howdah.from_items([-2, "abc"]).map(Scaler).cache().collect())
    """)
    assert printed == "[20, 30]\n"
