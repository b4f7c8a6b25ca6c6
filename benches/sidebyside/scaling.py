"""Rows that time Howdah against itself: on fewer cores, and on ten times the input."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from .agreement import View, counts_times, each_repeated
from .jobs import stock_job
from .peers import SHELL
from .rounds import Contender, Row
from .targets import MegabytesUnder, SerialPercentUnder, SpeedAtLeast, TimeAtMost
from .workspace import Command, Workspace, shell_words

COPIES = 10


def on_two_cores(job: str, folder: str, space: Workspace) -> Row:
    def pinned(count: int) -> Command:
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
        return ["taskset", "--cpu-list", cores, *stock_job(space, job, folder)]

    return Row(
        [folder],
        [
            Contender("Two cores", pinned(2), SerialPercentUnder(3)),
            Contender("One core", pinned(1), SpeedAtLeast(1.8)),
        ],
    )


def tenfold(job: str, folder: str, multiplied: View, space: Workspace) -> Row:
    """The input is named ten times, so the result follows from that of one copy."""
    once = stock_job(space, job, folder, "-D", "howdah.memory=512m")
    many = [*once[:-1], *[space.data / folder] * (COPIES - 1), once[-1]]
    return Row(
        [folder],
        [
            Contender("Ten copies, 512m", many, MegabytesUnder((512 << 20) / 1e6)),
            Contender("One, 512m", once, TimeAtMost(13), view=multiplied),
        ],
        most_runs=2,
    )


def sort_tenfold(space: Workspace) -> Row:
    """What outgrows memory is written twice: as spills, and as output."""
    row = tenfold("sort", "records", each_repeated(COPIES), space)
    inputs = shell_words([space.data / "records/records.txt"] * COPIES)
    spill, output = shell_words([space.scratch / "spill"]), shell_words([space.output])
    copy: Command = ["bash", "-ec", f"cat {inputs} >{spill}; cat {spill} >{output}; rm {spill}"]
    floor = Contender("Two plain copies", copy, TimeAtMost(1.3), SHELL, is_floor=True)
    return replace(row, contenders=[*row.contenders, floor])


SCALING_ROWS: dict[str, Callable[[Workspace], Row]] = {
    "wordcount-cores": partial(on_two_cores, "wordcount", "text"),
    "sort-cores": partial(on_two_cores, "sort", "records"),
    "wordcount-tenfold": partial(tenfold, "wordcount", "text", counts_times(COPIES)),
    "sort-tenfold": sort_tenfold,
}
