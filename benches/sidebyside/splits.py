"""`balanced` beside the other split strategies, and planning at scale."""

from collections.abc import Callable
from functools import partial

from .jobs import stock_job
from .peers import pipeline
from .rounds import Contender, Row
from .targets import MegabytesUnder, MillisecondsAtMost, SpeedAtLeast, Target, TimeAtMost
from .workspace import Command, Workspace

HADOOPS = ["mapred", "mapreduce", "combine", "whole-file", "nline"]
WITHIN_5_PERCENT = TimeAtMost(1.05)


def strategies(folder: str, target: Target, space: Workspace) -> Row:
    def job(strategy: str, *options: str) -> Command:
        # About a block of the kernel's text; only `nline` reads it.
        lines = "-Dmapreduce.input.lineinputformat.linespermap=1000000"
        chosen = f"-Dhowdah.split.strategy={strategy}"
        return stock_job(space, "wordcount", folder, chosen, lines, *options)

    tuned = job("combine", "-Dmapreduce.input.fileinputformat.split.maxsize=64m")
    return Row(
        [folder],
        [
            Contender("balanced", job("balanced")),
            *(Contender(name, job(name), target) for name in HADOOPS),
            Contender("combine, 64m", tuned, WITHIN_5_PERCENT),
        ],
    )


def million_files(space: Workspace) -> Row:
    plan: Command = [space.howdah, "splits", "plan", "--count", space.data / "million"]
    return Row(
        [],
        [
            Contender("Time", pipeline(space, plan), MillisecondsAtMost(3000)),
            Contender("Memory", pipeline(space, plan), MegabytesUnder(200)),
        ],
    )


SPLIT_ROWS: dict[str, Callable[[Workspace], Row]] = {
    "splits-large": partial(strategies, "text", WITHIN_5_PERCENT),
    "splits-small": partial(strategies, "small", SpeedAtLeast(1.3)),
    "splits-skewed": partial(strategies, "skewed", WITHIN_5_PERCENT),
    "splits-mixed": partial(strategies, "mixed", WITHIN_5_PERCENT),
    "splits-million": million_files,
}
