"""Runs a row's contenders in turn, round after round, and checks every output."""

import sys
import time
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from typing import Protocol

from .agreement import Output, View, exact, require_same
from .measure import Sample, measure, remove, warm
from .peers import Peer
from .targets import Target
from .workspace import Command, Failure, Workspace


class Service(Protocol):
    """Servers that a command needs, and how it is timed on them. Contenders may share one."""

    def running(self) -> AbstractContextManager[None]: ...

    def measure(self, command: Command, workspace: Workspace) -> Sample: ...


@dataclass(frozen=True)
class Contender:
    name: str
    command: Command
    target: Target | None = None
    peer: Peer | None = None
    """None when the command is Howdah's."""
    view: View = exact
    remote: Service | None = None
    is_floor: bool = False
    """It does only the part of the work that no program can avoid, so its output is not compared."""


@dataclass(frozen=True)
class Row:
    inputs: list[str]
    """The folders of the data that it reads."""
    contenders: list[Contender]
    """The first is the run of Howdah that the others are compared with."""
    rounds_per_run: int = 1
    """More than one for work so short that noise would swamp a few runs."""
    reader: Command | None = None
    """For output that is no text: prints the lines to compare, when given its files."""
    most_runs: int | None = None
    """For work that takes minutes, or whose figure hardly varies."""


@dataclass
class Timing:
    contender: Contender
    samples: list[Sample] = field(default_factory=list)
    seconds_spent: float = 0


def play(row: Row, runs: int, seconds: float, workspace: Workspace) -> list[Timing]:
    """A contender starts no further run once its runs and their checks have taken `seconds`."""
    with ExitStack() as servers:
        services = {id(own.remote): own.remote for own in row.contenders if own.remote}
        for service in services.values():
            servers.enter_context(service.running())
        return _take_turns(row, runs, seconds, workspace)


def _take_turns(row: Row, runs: int, seconds: float, workspace: Workspace) -> list[Timing]:
    for folder in row.inputs:
        warm(workspace.data / folder)
    timings = [Timing(contender) for contender in row.contenders]
    first = row.contenders[0]
    kept = workspace.scratch / "reference"
    reference = Output(f"{first.name}, first run", kept, first.view, row.reader)
    remove(reference.path)
    for finished in range(min(runs, row.most_runs or runs) * row.rounds_per_run):
        for timing in timings:
            contender = timing.contender
            if timing.seconds_spent >= seconds or (contender.peer and finished >= contender.peer.most_runs):
                continue
            started = time.monotonic()
            sample = _checked_run(contender, reference, workspace)
            timing.samples.append(sample)
            timing.seconds_spent += time.monotonic() - started
            if finished % row.rounds_per_run == 0:
                print(f"  {contender.name}: {sample.wall_seconds:.3f} s", file=sys.stderr)
    return timings


def _checked_run(contender: Contender, reference: Output, workspace: Workspace) -> Sample:
    """The row's first output becomes the reference."""
    timed = contender.remote.measure if contender.remote else measure
    sample = timed(contender.command, workspace)
    if not workspace.output.exists():
        raise Failure(f"{contender.name} wrote nothing")
    if contender.is_floor:
        return sample
    if reference.path.exists():
        require_same(reference, Output(contender.name, workspace.output, contender.view, reference.reader))
    else:
        workspace.output.rename(reference.path)
    return sample
