"""The rows of flows: what reuse saves, and what keeping results costs."""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from .agreement import in_any_order
from .measure import Sample, measure, remove
from .rounds import Contender, Row
from .targets import MillisecondsAtMost, TimeAtMost
from .workspace import PROGRAMS, Command, Workspace, shell_words

CLEAN = shell_words([sys.executable, PROGRAMS / "clean_events.py"])
COUNT = "cut -f1 | uniq -c"


@dataclass(frozen=True)
class Prepared:
    """Runs a command after `prepare`, which is not timed. Its result is then copied to the usual place."""

    prepare: Callable[[Workspace], None]

    def running(self) -> AbstractContextManager[None]:
        return nullcontext()

    def measure(self, command: Command, workspace: Workspace) -> Sample:
        self.prepare(workspace)
        sample = measure(command, workspace)
        shutil.copytree(workspace.scratch / "result", workspace.output)
        return sample


def _forget(space: Workspace) -> None:
    for name in (f"{space.home}/cache", "result", "cleaned", "counted"):
        remove(space.scratch / name)


def _flow(space: Workspace, name: str, steps: str) -> Command:
    (space.scratch / name).write_text(steps + 'output = "result"\n')
    return [space.howdah, "flow", name]


def _cleaning(space: Workspace, folder: Path) -> Command:
    steps = (
        f'[steps.clean]\ninput = "{folder}"\nmap = "{CLEAN}"\n'
        f'[steps.count]\ninput = "@clean"\ngroup-by = 1\nreduce = "{COUNT}"\n'
        '[steps.top]\ninput = "@count"\nsort-by = "1:r"\n'
    )
    return _flow(space, "cleaning.toml", steps)


def unchanged(space: Workspace) -> Row:
    steps = f'[steps.count]\ninput = "{space.data / "shards-10000"}"\nmap = "cut -c1-16"\nreduce = "wc -l"\n'
    flow = _flow(space, "count.toml", steps)

    def run_once(space: Workspace) -> None:
        measure(flow, space)

    contender = Contender("No change", flow, MillisecondsAtMost(500), remote=Prepared(run_once))
    return Row(["shards-10000"], [contender])


def one_new_file(space: Workspace) -> Row:
    folder, files = space.scratch / "shards", sorted((space.data / "shards-100").iterdir())
    flow = _cleaning(space, folder)

    def lay_out(space: Workspace) -> None:
        _forget(space)
        remove(folder)
        folder.mkdir()
        for file in files:
            os.symlink(file, folder / file.name)

    def run_without_one(space: Workspace) -> None:
        lay_out(space)
        (folder / files[50].name).unlink()
        measure(flow, space)
        os.symlink(files[50], folder / files[50].name)

    contenders = [
        Contender("One new file", flow, remote=Prepared(run_without_one)),
        Contender("First run", flow, TimeAtMost(0.1), remote=Prepared(lay_out)),
    ]
    return Row(["shards-100"], contenders)


def first_run(space: Workspace) -> Row:
    folder, afresh = space.data / "shards-100", Prepared(_forget)
    jobs: list[Command] = [
        [folder, "--map", CLEAN, "-o", "cleaned"],
        ["cleaned", "--group-by", "1", "--reduce", COUNT, "-o", "counted"],
        ["counted", "--sort-by", "1:r", "-o", "result"],
    ]
    separate = " && ".join(shell_words([space.howdah, "mr", *job]) for job in jobs)
    contenders = [
        Contender("Flow", _cleaning(space, folder), remote=afresh),
        Contender("Separate jobs", ["sh", "-c", separate], TimeAtMost(1), remote=afresh),
    ]
    return Row(["shards-100"], contenders)


def tiny(space: Workspace) -> Row:
    def ten_steps(name: str, work: str) -> Contender:
        inputs = [space.data / "tiny", *(f"@s{number}" for number in range(9))]
        steps = "".join(f'[steps.s{number}]\ninput = "{path}"\n{work}\n' for number, path in enumerate(inputs))
        flow = _flow(space, f"{name}.toml", steps)
        return Contender(name, flow, MillisecondsAtMost(100), view=in_any_order, remote=Prepared(_forget))

    maps = ten_steps("Mappers", 'map = "cat"')
    shuffles = ten_steps("Shuffles", 'group-by = 1\nreduce = "cat"')
    return Row(["tiny"], [maps, shuffles], rounds_per_run=5)


FLOW_ROWS: dict[str, Callable[[Workspace], Row]] = {
    "flow-unchanged": unchanged,
    "flow-one-new": one_new_file,
    "flow-first": first_run,
    "flow-tiny": tiny,
}
