"""Rows for what many or unusual tasks cost: a race, and the peak under a small budget."""

from collections.abc import Callable
from functools import partial

from .agreement import in_any_order
from .jobs import stock_job, streaming_job
from .rounds import Contender, Row
from .targets import MegabytesUnder, MillisecondsAtMost
from .workspace import Command, Workspace

STALL = 'case $mapreduce_task_attempt_id in *_m_000003_0) sleep 40 ;; esac; exec cat'


def raced(space: Workspace) -> Row:
    mapper: Command = ["sh", "-c", STALL]
    job: Command = [*streaming_job(space, "six", mapper), "-Dmapreduce.map.speculative=true"]
    return Row(["six"], [Contender("Howdah", job, MillisecondsAtMost(15_000), view=in_any_order)])


def peak(folder: str, setting: str, mebibytes: int, space: Workspace) -> Row:
    job = stock_job(space, "sort", folder, "-Dhowdah.memory=64m", f"-D{setting}")
    return Row([folder], [Contender("Howdah, 64m", job, MegabytesUnder((mebibytes << 20) / 1e6))])


ATTEMPT_ROWS: dict[str, Callable[[Workspace], Row]] = {
    "raced": raced,
    "peak-records": partial(peak, "wide", "mapreduce.job.reduces=1", 160),
    "peak-maps": partial(peak, "records-300", "mapreduce.job.maps=100000", 128),
    "peak-reducers": partial(peak, "records-300", "mapreduce.job.reduces=20000", 96),
}
