"""The command line: gets everything ready, plays the chosen rows and prints the report."""

import argparse
import json
import math
import shutil
import sys
import tempfile
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from .peers import DUCKDB, PEERS
from .report import Report
from .rounds import Contender, Row, play
from .rows import ROWS
from .targets import TimeAtMost
from .workspace import REPOSITORY, Failure, Workspace, call


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Times Howdah beside its peers and checks that their outputs agree."
    )
    add = parser.add_argument
    data = REPOSITORY / "target/bench-data"
    add("--data", type=Path, default=data, metavar="DIR", help="default: target/bench-data")
    add("--howdah", type=Path, metavar="PATH", help="default: build the release binary")
    add("--earlier", type=Path, metavar="PATH", help="another build, as one more peer in every row")
    add("--new", nargs="+", default=[], metavar="GLOB", help="rows that the earlier build cannot run")
    add("--runs", type=int, default=5, metavar="N", help="of each contender; default: 5")
    add("--seconds", type=float, default=math.inf, metavar="S", help="after which a contender runs no more")
    add("--only", nargs="+", action="extend", choices=ROWS, metavar="ROW", help="%(choices)s")
    add(
        "--skip-peer",
        nargs="+",
        action="extend",
        default=[],
        choices=[peer.name for peer in PEERS],
        metavar="PEER",
        help="%(choices)s",
    )
    add("--json", action="store_true", help="print JSON, with every run and command")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if not arguments.seconds > 0:
        parser.error("--seconds must be above 0")
    for option, path in [("--howdah", arguments.howdah), ("--earlier", arguments.earlier)]:
        if path and not path.is_file():
            parser.error(f"{option}: there is no file {path}")
    return arguments


def _build_howdah() -> Path:
    targets = ("--lib", "--bin", "howdah", "--example", "bench_jobs")
    call("cargo", "build", "--release", "-p", "howdah", "-p", "howdah-mirror", *targets)
    metadata = json.loads(call("cargo", "metadata", "--no-deps", "--format-version=1"))
    return Path(metadata["target_directory"]) / "release/howdah"


def _earlier(name: str, row: Row, workspace: Workspace, program: Path) -> Contender:
    """The row's first contender with another build. Only a server that is Howdah itself is started again."""
    own = ROWS[name](replace(workspace, howdah=program.resolve(), home="earlier-home")).contenders[0]
    remote = own.remote if getattr(own.remote, "is_howdah", False) else row.contenders[0].remote
    return replace(own, name="Earlier build", target=TimeAtMost(1), remote=remote)


def _play_rows(arguments: argparse.Namespace, workspace: Workspace) -> Report:
    report = Report()
    for name in dict.fromkeys(arguments.only or ROWS):
        print(name, file=sys.stderr)
        try:
            row = ROWS[name](workspace)
            contenders = [
                contender
                for contender in row.contenders
                if not (contender.peer and contender.peer.name in arguments.skip_peer)
            ]
            if arguments.earlier and not any(fnmatch(name, glob) for glob in arguments.new):
                contenders.append(_earlier(name, row, workspace, arguments.earlier))
            # DuckDB reads the output that is no text, even when it is not timed.
            for peer in [*(own.peer for own in contenders), DUCKDB if row.reader else None]:
                if peer and peer.name not in report.versions:
                    report.versions[peer.name] = peer.install(workspace)
            chosen = replace(row, contenders=contenders)
            report.add(name, play(chosen, arguments.runs, arguments.seconds, workspace))
        except (Failure, OSError) as failure:
            # The other rows' figures are still worth having.
            print(f"  failed: {failure}", file=sys.stderr)
            report.failures[name] = str(failure)
    return report


def main() -> int:
    arguments = _parse_arguments()
    data = arguments.data.resolve()
    try:
        if not shutil.which("time"):
            raise Failure("GNU time is not installed (Debian's package `time`)")
        howdah = arguments.howdah.resolve() if arguments.howdah else _build_howdah()
        call(REPOSITORY / "benches/make-data", data)
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=data) as scratch:
            report = _play_rows(arguments, Workspace(data, Path(scratch), howdah))
    except Failure as failure:
        print(f"benches/run: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(report.as_json() if arguments.json else report.as_text())
    return 1 if report.failures else 0
