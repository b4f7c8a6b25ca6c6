"""The work that is timed. A row is a function from the workspace to its contenders, in ROWS."""

from collections.abc import Callable
from functools import partial

from .agreement import in_any_order, seams, with_trailing_tab
from .attempts import ATTEMPT_ROWS
from .events import EVENT_ROWS
from .flows import FLOW_ROWS
from .hdfs import HDFS_ROWS
from .jobs import stock_job, streaming_job
from .kubernetes import KUBERNETES_ROWS
from .loaded import LOADED_ROWS
from .object_store import wordcount_minio
from .peers import DUCKDB, GNU_SORT, HADOOP, SHELL, SPARK, duckdb, hadoop, pipeline, spark
from .python import PYTHON_ROWS
from .rounds import Contender, Row
from .scaling import SCALING_ROWS
from .skew import SKEW_ROWS
from .slurm import SLURM_ROWS
from .splits import SPLIT_ROWS
from .targets import CpuAtMost, MegabytesUnder, MillisecondsAtMost, SpeedAtLeast, TimeAtMost
from .tracker import TRACKER_ROWS
from .untuned import UNTUNED_ROWS
from .workspace import PROGRAMS, Command, Workspace, call, shell_words
from .yarn import YARN_ROWS


def wordcount(space: Workspace) -> Row:
    file = space.data / "text/kernel.txt"
    return Row(
        ["text"],
        [
            Contender("Howdah", stock_job(space, "wordcount", "text")),
            Contender("DuckDB", duckdb(space, "wordcount", file), SpeedAtLeast(4), DUCKDB),
            Contender("Hadoop", hadoop(space, "wordcount", file), SpeedAtLeast(20), HADOOP),
            Contender("Spark", spark(space, "wordcount", file), peer=SPARK),
        ],
    )


def sort(space: Workspace) -> Row:
    file = space.data / "records/records.txt"
    return Row(
        ["records"],
        [
            Contender("Howdah", stock_job(space, "sort", "records")),
            Contender("DuckDB", duckdb(space, "sort", file), SpeedAtLeast(3.5), DUCKDB),
            Contender("GNU sort", pipeline(space, [*GNU_SORT, file]), SpeedAtLeast(3), SHELL),
            Contender("Hadoop", hadoop(space, "sort", file), peer=HADOOP),
            Contender("Spark", spark(space, "sort", file), peer=SPARK),
        ],
    )


def in_256m(job: str, folder: str, space: Workspace) -> Row:
    bounded = stock_job(space, job, folder, "-D", "howdah.memory=256m")
    return Row(
        [folder],
        [
            Contender("Howdah, 256m", bounded, MegabytesUnder(320)),
            Contender("Howdah, default", stock_job(space, job, folder), TimeAtMost(2)),
        ],
    )


AWK_MAPPER: Command = ["mawk", "-f", PROGRAMS / "map.awk"]
AWK_REDUCER: Command = ["mawk", "-f", PROGRAMS / "reduce.awk"]


def mr_wordcount(space: Workspace) -> Row:
    job: Command = [
        *(space.howdah, "mr", space.data / "head", "-o", space.output, "--group-by", "1"),
        *("--map", shell_words(AWK_MAPPER), "--reduce", shell_words(AWK_REDUCER)),
    ]
    shell = pipeline(space, [*AWK_MAPPER, space.data / "head/kernel.txt"], GNU_SORT, AWK_REDUCER)
    return Row(
        ["head"],
        [
            Contender("Howdah", job, view=in_any_order),
            Contender("map | sort | reduce", shell, SpeedAtLeast(3), SHELL, in_any_order),
        ],
    )


def streaming(space: Workspace) -> Row:
    mapping, pairs = [*AWK_MAPPER, space.data / "head/kernel.txt"], space.scratch / "sorted-pairs"
    shell = pipeline(space, mapping, GNU_SORT, AWK_REDUCER)
    call("bash", "-c", f"{shell_words(mapping)} | LC_ALL=C {shell_words([*GNU_SORT, '-o', pairs])}")
    reducing = f"{shell_words([*AWK_REDUCER, pairs])} > {shell_words([space.output])}"
    children: Command = ["bash", "-ec", f"{shell_words(mapping)} > /dev/null; {reducing}"]
    return Row(
        ["head"],
        [
            Contender("Howdah", streaming_job(space, "head", AWK_MAPPER, AWK_REDUCER)),
            Contender("map | sort | reduce", shell, SpeedAtLeast(2), SHELL),
            Contender("map and reduce alone", children, CpuAtMost(1.5), SHELL),
        ],
    )


def small_files(space: Workspace) -> Row:
    apart, joined = seams(space.data / "small")
    one_file = stock_job(space, "wordcount", "text")
    return Row(
        ["small", "text"],
        [
            Contender("Howdah, many files", stock_job(space, "wordcount", "small"), view=apart),
            Contender("Howdah, one file", one_file, TimeAtMost(1.5), view=joined),
        ],
    )


def start_up(space: Workspace) -> Row:
    job = streaming_job(space, "tiny", ["cat"], ["cat"])
    shell = pipeline(space, ["cat", space.data / "tiny/a.txt"], ["sort"], ["cat"])
    return Row(
        ["tiny"],
        [
            Contender("Howdah", job, MillisecondsAtMost(10)),
            Contender("cat | sort | cat", shell, peer=SHELL, view=with_trailing_tab),
        ],
        rounds_per_run=10,
    )


def cat(space: Workspace) -> Row:
    shell = pipeline(space, ["cat", space.data / "records/records.txt"], ["cat"])
    return Row(
        ["records"],
        [
            Contender("Howdah", streaming_job(space, "records", ["cat"]), view=in_any_order),
            Contender("cat | cat", shell, TimeAtMost(2), SHELL, in_any_order),
        ],
    )


def gzip(space: Workspace) -> Row:
    mapper: Command = ["wc", "-lc"]
    shell = pipeline(space, ["zcat", space.data / "gzip/kernel.txt.gz"], mapper)
    return Row(
        ["gzip"],
        [
            Contender("Howdah", streaming_job(space, "gzip", mapper)),
            Contender("zcat | wc", shell, SpeedAtLeast(1), SHELL, with_trailing_tab),
        ],
    )


ROWS: dict[str, Callable[[Workspace], Row]] = {
    "wordcount": wordcount,
    "sort": sort,
    "wordcount-256m": partial(in_256m, "wordcount", "text"),
    "sort-256m": partial(in_256m, "sort", "records"),
    "streaming": streaming,
    "mr-wordcount": mr_wordcount,
    "small-files": small_files,
    "start-up": start_up,
    "cat": cat,
    "gzip": gzip,
    "wordcount-minio": wordcount_minio,
    **ATTEMPT_ROWS,
    **EVENT_ROWS,
    **FLOW_ROWS,
    **HDFS_ROWS,
    **KUBERNETES_ROWS,
    **LOADED_ROWS,
    **PYTHON_ROWS,
    **SKEW_ROWS,
    **SLURM_ROWS,
    **SCALING_ROWS,
    **TRACKER_ROWS,
    **SPLIT_ROWS,
    **UNTUNED_ROWS,
    **YARN_ROWS,
}
