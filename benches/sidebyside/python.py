"""The rows of `import howdah`."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from .agreement import in_any_order
from .measure import Sample, measure
from .peers import BY_HAND, DASK, SPARK
from .rounds import Contender, Row
from .targets import MegabytesUnder, MillisecondsAtMost, SpeedAtLeast
from .workspace import CORES, PROGRAMS, REPOSITORY, Command, Workspace, call

# For each job: its inputs, and how many times as fast as PySpark and as the version by hand it should be.
JOBS = {"words": (["head"], 5, 1.5), "visits": (["events", "users"], 6, 1.5), "corpus": (["corpus"], 4, 1)}


def _resident_below(pid: int) -> int:
    """The memory of all processes below this one. What they share counts for each."""
    total = 0
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                pages = int(Path(f"/proc/{child}/statm").read_text().split()[1])
                total += pages * os.sysconf("SC_PAGESIZE") + _resident_below(int(child))
    return total


@dataclass(frozen=True)
class Module:
    """Installs the module beside the command that is under test."""

    space: Workspace
    sums_memory: bool = False

    @property
    def python(self) -> Path:
        return self.space.data / f"module-{self.space.home}/bin/python"

    @contextmanager
    def running(self) -> Iterator[None]:
        if not self.python.exists():
            call(sys.executable, "-m", "venv", self.python.parents[1])
        pip = ["-m", "pip", "--quiet", "--disable-pip-version-check", "install"]
        call("env", f"HOWDAH_COMMAND={self.space.howdah}", self.python, *pip, REPOSITORY)
        yield

    def measure(self, command: Command, workspace: Workspace) -> Sample:
        if not self.sums_memory:
            return measure(command, workspace)
        totals, ended = [0], threading.Event()

        def watch() -> None:
            while not ended.wait(0.02):
                totals.append(_resident_below(os.getpid()))

        threading.Thread(target=watch, daemon=True).start()
        try:
            return replace(measure(command, workspace), peak_bytes=max(totals))
        finally:
            ended.set()


def _job(space: Workspace, python: Path, program: str, job: str, *more: str) -> Command:
    return [python, "-B", PROGRAMS / "python" / program, job, space.data, space.output, *more]


def beside_peers(job: str, space: Workspace) -> Row:
    (inputs, of_spark, of_hand), module = JOBS[job], Module(space)

    def peer(environment: str, program: str) -> Command:
        python = space.data / environment / "bin/python"
        settings = ["SPARK_LOCAL_IP=127.0.0.1", f"PYSPARK_PYTHON={python}", "PYTHONUTF8=1"]
        return ["env", *settings, *_job(space, python, program, job, str(CORES))]

    contenders = [
        Contender(
            "Howdah", _job(space, module.python, "with_howdah.py", job), view=in_any_order, remote=module
        ),
        Contender("By hand", peer("orjson", "by_hand.py"), SpeedAtLeast(of_hand), BY_HAND, in_any_order),
        Contender("PySpark", peer("pyspark", "with_spark.py"), SpeedAtLeast(of_spark), SPARK, in_any_order),
        Contender("Dask", peer("dask", "with_dask.py"), None, DASK, in_any_order),
    ]
    return Row(inputs, contenders)


def tenfold(job: str, space: Workspace) -> Row:
    module = Module(space, sums_memory=True)
    command = _job(space, module.python, "with_howdah.py", job, "10")
    contenders = [
        Contender("Howdah, 512m", [*command, "512m"], MegabytesUnder(537), view=in_any_order, remote=module),
        Contender("Howdah, default", command, view=in_any_order, remote=module),
    ]
    return Row(JOBS[job][0], contenders)


def start_up(space: Workspace) -> Row:
    module = Module(space)
    command: Command = [module.python, PROGRAMS / "python/three_lines.py", space.data / "tiny", space.output]
    return Row(
        ["tiny"], [Contender("Howdah", command, MillisecondsAtMost(300), remote=module)], rounds_per_run=5
    )


PYTHON_ROWS: dict[str, Callable[[Workspace], Row]] = {
    **{f"python-{job}": partial(beside_peers, job) for job in JOBS},
    **{f"python-{job}-tenfold": partial(tenfold, job) for job in JOBS},
    "python-start-up": start_up,
}
