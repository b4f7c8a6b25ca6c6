"""Rows that go through a tracker on loopback: its cost per job, a crowd, and a long history."""

import json
import re
import shutil
import socket
import sqlite3
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from .agreement import Lines
from .jobs import stock_job, streaming_job
from .measure import Sample, measure
from .rounds import Contender, Row
from .targets import MegabytesUnder, MillisecondsAtMost, TimeAtMost
from .workspace import Command, Failure, Workspace, shell_words

JOBS, CLIENTS = 1000, 50
HISTORY, PAGE = 100_000, 50


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@dataclass
class Tracker:
    """A fresh tracker under the workspace's home, whose admin's token the clients find."""

    space: Workspace
    past_jobs: int = 0
    address: str = field(default_factory=_free_address)
    web: str = field(default_factory=_free_address)
    pid: int = 0
    is_howdah: ClassVar[bool] = True

    @property
    def state(self) -> Path:
        return Path(self.space.environment()["HOWDAH_HOME"], "tracker")

    @property
    def header_file(self) -> Path:
        return self.state / "header"

    def through(self, command: Command) -> Command:
        return [*command, "-jt", self.address]

    @contextmanager
    def running(self) -> Iterator[None]:
        shutil.rmtree(self.state, ignore_errors=True)
        if self.past_jobs:
            with self._process():
                measure(self.through(streaming_job(self.space, "tiny", ["cat"])), self.space)
            self._copy_the_first_job()
        with self._process():
            token = (self.state / "admin.token").read_text()
            self.header_file.write_text(f"Authorization: Bearer {token}")
            yield

    @contextmanager
    def _process(self) -> Iterator[None]:
        command: Command = [self.space.howdah, "tracker", "--listen", self.address]
        with subprocess.Popen(
            [*command, "--web", self.web], env=self.space.environment(), stdout=subprocess.PIPE
        ) as process:
            try:
                if not (process.stdout and process.stdout.readline()):
                    raise Failure("the tracker did not start")
                self.pid = process.pid
                yield
            finally:
                process.kill()

    def _copy_the_first_job(self) -> None:
        """Running so many would take an hour. The copies have all of its rows in every table."""
        with closing(sqlite3.connect(self.state / "tracker.db")) as store, store:
            store.executescript(f"""
                BEGIN;
                CREATE TEMP TABLE copies AS
                    WITH RECURSIVE numbers(n) AS
                        (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {self.past_jobs})
                    SELECT n, id AS old, substr(id, 1, 18) || printf('%04d', n) AS new
                    FROM numbers, jobs;
                INSERT INTO jobs SELECT n, new, name, user, queue, state, priority, viewers,
                    modifiers, pid FROM copies, jobs WHERE number = 1;
                INSERT INTO reports SELECT n, replace(status, old, new), counters
                    FROM copies, reports WHERE job = 1;
                INSERT INTO events SELECT n, event FROM copies, events WHERE job = 1;
                INSERT INTO files SELECT n, name, content FROM copies, files WHERE job = 1;
            """)

    def measure(self, command: Command, workspace: Workspace) -> Sample:
        return measure(command, self.space)


@dataclass(frozen=True)
class Resident:
    """Reports what a running tracker holds after a command, in place of that command's peak."""

    tracker: Tracker

    @contextmanager
    def running(self) -> Iterator[None]:
        yield

    def measure(self, command: Command, workspace: Workspace) -> Sample:
        sample = measure(command, workspace)
        status = Path(f"/proc/{self.tracker.pid}/status").read_text()
        return replace(sample, peak_bytes=int(status.split("VmRSS:")[1].split()[0]) * 1024)


def start_up(space: Workspace) -> Row:
    tracker, job = Tracker(space), streaming_job(space, "tiny", ["cat"], ["cat"])
    return Row(
        ["tiny"],
        [
            Contender("Tracker", tracker.through(job), MillisecondsAtMost(100), remote=tracker),
            Contender("Local", job),
        ],
        rounds_per_run=10,
    )


def wordcount(space: Workspace) -> Row:
    tracker, job = Tracker(space), stock_job(space, "wordcount", "text")
    return Row(
        ["text"],
        [
            Contender("Tracker", tracker.through(job), remote=tracker),
            Contender("Local", job, TimeAtMost(1.05)),
        ],
    )


def _each_once(lines: Lines) -> Lines:
    numbers = sorted(map(int, lines))
    if numbers != list(range(1, JOBS + 1)):
        raise Failure(f"{JOBS} jobs made {len(numbers)} runs, of {len(set(numbers))} jobs")
    yield b"each job ran once"


def crowd(space: Workspace) -> Row:
    """Each job's one mapper adds the job's number to the output. xargs fails if any client does."""
    tracker, results = Tracker(space), space.scratch / "crowd"
    mapper: Command = ["sh", "-c", 'echo {} >> "$0"; cat', space.output]
    job: Command = [
        *(space.howdah, "streaming", "-D", "mapreduce.job.maps=1", "-overwrite"),
        *("-input", space.data / "tiny", "-output", results / "{}", "-mapper", shell_words(mapper)),
    ]

    def from_clients(job: Command) -> Command:
        return ["bash", "-c", f"seq {JOBS} | xargs -P {CLIENTS} -I{{}} {shell_words(job)}"]

    return Row(
        ["tiny"],
        [
            Contender("Tracker", from_clients(tracker.through(job)), view=_each_once, remote=tracker),
            Contender("Local", from_clients(job), view=_each_once),
        ],
    )


def _newest_listed(lines: Lines) -> Lines:
    """Only the jobs' numbers, as the rest of an id differs from one tracker to the next."""
    numbers: list[bytes] = re.findall(rb"(?m)^job_\d+_(\d+)", b"".join(lines))
    return reversed(numbers[-PAGE:])


def _on_the_page(lines: Lines) -> Lines:
    overview, page = map(json.loads, lines)
    if sum(total["jobs"] for total in overview["totals"]) != HISTORY:
        raise Failure(f"the history does not hold {HISTORY} jobs")
    return (job["id"].rpartition("_")[2].encode() for job in page["jobs"])


def history(space: Workspace) -> Row:
    tracker, quick = Tracker(space, HISTORY), MillisecondsAtMost(100)

    def saved(command: Command) -> Command:
        return ["sh", "-c", 'exec "$@" > "$0"', space.output, *command]

    listing = saved(tracker.through([space.howdah, "job", "-list"]))
    curl: Command = ["curl", "-fsS", "--noproxy", "*", "-w", r"\n", "-H", f"@{tracker.header_file}"]
    page = saved([*curl, *(f"http://{tracker.web}/api/{route}" for route in ["overview", "jobs"])])
    idle = Resident(tracker)
    return Row(
        ["tiny"],
        [
            Contender("job -list", listing, quick, view=_newest_listed, remote=tracker),
            Contender("The first page", page, quick, view=_on_the_page),
            Contender("Idle tracker", listing, MegabytesUnder(50), view=_newest_listed, remote=idle),
        ],
    )


TRACKER_ROWS: dict[str, Callable[[Workspace], Row]] = {
    "tracker-start-up": start_up,
    "tracker-wordcount": wordcount,
    "tracker-crowd": crowd,
    "tracker-history": history,
}
