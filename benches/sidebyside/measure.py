"""Times one command, from a warm page cache and an idle disk."""

import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from .workspace import Command, Failure, Workspace, files_under, shell_words


@dataclass(frozen=True)
class Sample:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int
    stolen_seconds: float
    server_cpu_seconds: float = 0
    requests: int = 0


def warm(folder: Path) -> None:
    for path in files_under(folder):
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 20):
                pass


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _stolen_seconds() -> float:
    """The time that a virtual machine's host has withheld from the first two cores."""
    cores = {f"cpu{core}" for core in sorted(os.sched_getaffinity(0))[:2]}
    rows = map(str.split, Path("/proc/stat").read_text().splitlines())
    return sum(int(row[8]) for row in rows if row[0] in cores) / os.sysconf("SC_CLK_TCK")


def measure(command: Command, workspace: Workspace) -> Sample:
    log, peak = workspace.scratch / "log", workspace.scratch / "peak"
    remove(workspace.output)
    # Or this run would pay for writing back the output of the one before.
    os.sync()
    # A child's ru_maxrss starts at its parent's, and Python outweighs a small job. So the peak
    # comes from the wait4 of GNU time, which is a parent of about 1 MB.
    wrapped: Command = ["time", "--format=%M", f"--output={peak}", *command]
    environment = workspace.environment()
    with log.open("wb") as sink:
        stolen, start = _stolen_seconds(), time.perf_counter()
        child = subprocess.Popen(
            wrapped,
            cwd=workspace.scratch,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall, stolen = time.perf_counter() - start, _stolen_seconds() - stolen
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        ending = log.read_text(errors="replace").splitlines()[-60:]
        raise Failure("\n".join([f"exit {child.returncode}: {shell_words(command)}", *ending]))
    return Sample(wall, usage.ru_utime + usage.ru_stime, int(peak.read_text()) * 1024, stolen)
