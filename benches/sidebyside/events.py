"""The rows of `howdah mr`, on events in JSON lines and Parquet."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from .agreement import Lines, View, exact, in_any_order
from .peers import DUCKDB, POLARS
from .rounds import Contender, Row
from .targets import MegabytesUnder, SpeedAtLeast
from .workspace import CORES, PROGRAMS, REPOSITORY, Command, Workspace, shell_words

OPTIONS: dict[str, Command] = {
    "order": ["--sort-by", "user,ts"],
    "convert": ["--to", "parquet"],
    "visits": [
        *("--columns", "user,ts", "--group-by", "user", "--sort-by", "ts"),
        *("--reduce", shell_words(["mawk", "-f", REPOSITORY / "examples/streaming/visits.awk"])),
    ],
}


def _by_user_and_time(lines: Lines) -> Lines:
    """The peers write JSON anew, with no spaces, and put ties in any order."""
    order = content = 0
    for line in lines:
        compact = line.replace(b" ", b"")
        order = hash((order, compact[: compact.index(b',"path"')]))
        content += hash(compact)
    yield b"keys that hash to %d, in lines whose hashes sum to %d" % (order, content)


VIEWS: dict[str, View] = {"order": _by_user_and_time, "convert": exact, "visits": in_any_order}


def _duckdb(space: Workspace) -> Command:
    return [space.data / "duckdb/bin/python", PROGRAMS / "duckdb_events.py"]


def _howdah(space: Workspace, job: str, folder: str, copies: int = 1) -> Command:
    return [space.howdah, "mr", *[space.data / folder] * copies, *OPTIONS[job], "-o", space.output]


def _row(space: Workspace, job: str, folder: str, contenders: list[Contender]) -> Row:
    reader = [*_duckdb(space), "digest"] if job == "convert" else None
    return Row([folder], contenders, reader=reader)


def beside_peers(job: str, folder: str, speed: float, space: Workspace) -> Row:
    paths: Command = [space.data / folder, space.output]
    duckdb: Command = [*_duckdb(space), job, str(CORES), *paths]
    polars: Command = [space.data / "polars/bin/python", PROGRAMS / "polars_events.py", job, *paths]
    contenders = [
        Contender("Howdah", _howdah(space, job, folder), view=VIEWS[job]),
        Contender("DuckDB", duckdb, SpeedAtLeast(speed), DUCKDB, VIEWS[job]),
        Contender("Polars", polars, SpeedAtLeast(speed), POLARS, VIEWS[job]),
    ]
    return _row(space, job, folder, contenders)


def tenfold(job: str, folder: str, space: Workspace) -> Row:
    command = _howdah(space, job, folder, copies=10)
    bounded: Command = [*command, "-D", "howdah.memory=256m"]
    view = exact if job == "order" else VIEWS[job]
    contenders = [
        Contender("Howdah, 256m", bounded, MegabytesUnder(268), view=view),
        Contender("Howdah, default", command, view=view),
    ]
    return replace(_row(space, job, folder, contenders), most_runs=1)


WORK = {
    "order": ("order", "events", 3),
    "convert": ("convert", "events", 1.2),
    "visits": ("visits", "events", 1.5),
    "visits-parquet": ("visits", "events-parquet", 1),
}
EVENT_ROWS: dict[str, Callable[[Workspace], Row]] = {
    **{name: partial(beside_peers, *work) for name, work in WORK.items()},
    **{f"{name}-tenfold": partial(tenfold, job, folder) for name, (job, folder, _) in WORK.items()},
}
