"""Jobs on a real Slurm cluster of two one-core nodes, beside the local runner."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from .jobs import stock_job
from .measure import Sample, measure
from .rounds import Contender, Row
from .targets import TimeAtMost
from .workspace import REPOSITORY, Command, Workspace, call, shell_words

SERVICE = REPOSITORY / "tests/services/slurm"


def time_covered(spans: list[tuple[float, float]]) -> float:
    covered = reached = 0.0
    for start, end in sorted(spans):
        covered += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return covered


@dataclass(frozen=True)
class Cluster:
    home: Path

    @property
    def worker(self) -> Path:
        """Holds a worker to its node's core, and notes when it ran."""
        return self.home / "worker"

    @contextmanager
    def running(self) -> Iterator[None]:
        first, second = sorted(os.sched_getaffinity(0))[:2]
        try:
            call(SERVICE, "start", self.home)
            self.worker.write_text(
                f"#!/bin/bash\nstart=$EPOCHREALTIME core={first}\n"
                f"[ $SLURMD_NODENAME = n1 ] || core={second}\n"
                'taskset -c $core "$WORKER_PROGRAM" "$@"\n'
                f"echo $start $EPOCHREALTIME >> {shell_words([self.home / 'spans'])}\n"
            )
            self.worker.chmod(0o755)
            yield
        finally:
            call(SERVICE, "stop", self.home)

    def measure(self, command: Command, workspace: Workspace) -> Sample:
        """Counts the client's CPU time, and the time in which any worker ran. The rest is the queue's."""
        notes = self.home / "spans"
        notes.write_text("")
        sample = measure(["env", f"SLURM_CONF={self.home / 'slurm.conf'}", *command], workspace)
        call("bash", "-c", 'while [ "$(SLURM_CONF=$0 squeue -h)" ]; do sleep 0.2; done', self.home / "slurm.conf")
        times = [float(word) for word in notes.read_text().split()]
        busy = time_covered(list(zip(times[::2], times[1::2])))
        return replace(sample, wall_seconds=busy + sample.cpu_seconds)


def _on_cluster(cluster: Cluster, space: Workspace, job: str, folder: str, *options: str) -> Command:
    settings = [
        "-Dmapreduce.framework.name=slurm",
        "-Dhowdah.slurm.workers=2",
        f"-Dhowdah.worker.binary={cluster.worker}",
    ]
    return ["env", f"WORKER_PROGRAM={space.howdah}", *stock_job(space, job, folder, *options, *settings)]


def _row(job: str, folder: str, space: Workspace) -> Row:
    cluster, reducers = Cluster(space.data / "slurm"), "-Dmapreduce.job.reduces=2"
    return Row(
        [folder],
        [
            Contender("Howdah, Slurm", _on_cluster(cluster, space, job, folder, reducers), remote=cluster),
            Contender("Howdah, local", stock_job(space, job, folder, reducers), TimeAtMost(1.5)),
        ],
    )


def _tasks(space: Workspace) -> Row:
    """The same bytes in ever more tasks. The differences are the costs of a map, and of a map for a reducer."""
    cluster = Cluster(space.data / "slurm")

    def contender(maps: int, reducers: int) -> Contender:
        counts = f"-Dmapreduce.job.maps={maps}", f"-Dmapreduce.job.reduces={reducers}"
        command = _on_cluster(cluster, space, "sort", "records", *counts)
        return Contender(f"{maps:,} maps, {reducers} reducers", command, remote=cluster)

    return Row(["records"], [contender(4, 2), contender(10_000, 2), contender(10_000, 500)])


def _reducers(space: Workspace) -> Row:
    """Small maps and many reducers, where a shuffle that reads maps × reducers pieces is at its worst."""
    cluster = Cluster(space.data / "slurm")

    def contender(reducers: int, target: TimeAtMost | None) -> Contender:
        counts = "-Dmapreduce.job.maps=5000", f"-Dmapreduce.job.reduces={reducers}"
        command = _on_cluster(cluster, space, "sort", "records-300", *counts)
        return Contender(f"{reducers} reducers", command, target, remote=cluster)

    return Row(["records-300"], [contender(500, None), contender(2, TimeAtMost(1.4))])


SLURM_ROWS: dict[str, Callable[[Workspace], Row]] = {
    "wordcount-slurm": partial(_row, "wordcount", "text"),
    "sort-slurm": partial(_row, "sort", "records"),
    "slurm-reducers": _reducers,
    "slurm-tasks": _tasks,
}
