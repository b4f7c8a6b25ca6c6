"""The rows of hot keys, and of jobs before and after the advice of their profiles."""

from collections.abc import Callable

from .agreement import Lines, in_any_order
from .python import Module
from .rounds import Contender, Row, Service
from .targets import SpeedAtLeast, TimeAtMost
from .workspace import CORES, PROGRAMS, Command, Workspace, call, shell_words


def _without_keys(lines: Lines) -> Lines:
    return in_any_order(line.partition(b"\t")[2] for line in lines)


def _hot_and_even(command: Callable[[str], Command], service: Service | None = None) -> Row:
    contenders = [
        Contender("Half on one key", command("keys-hot"), view=_without_keys, remote=service),
        Contender("Even keys", command("keys-even"), TimeAtMost(1.2), view=_without_keys, remote=service),
    ]
    return Row(["keys", "keys-hot", "keys-even"], contenders)


def hot_sort(space: Workspace) -> Row:
    options: Command = ["--sort-by", "1", "--parts", "32", "-o", space.output]
    return _hot_and_even(lambda folder: [space.howdah, "mr", space.data / folder, *options])


def hot_join(space: Workspace) -> Row:
    module = Module(space)
    program: Command = [module.python, PROGRAMS / "python/join.py"]
    return _hot_and_even(
        lambda folder: [*program, space.data / folder, space.data / "keys", space.output], module
    )


def _advised(space: Workspace, folder: str, before: Command, after: Command) -> Row:
    start: Command = [space.howdah, "mr", "-o", space.output]
    contenders = [
        Contender("As advised", [*start, *after], view=in_any_order),
        Contender("Before", [*start, *before], SpeedAtLeast(1.1), view=in_any_order),
    ]
    return Row([folder], contenders)


def _awk(name: str) -> str:
    return shell_words(["mawk", "-f", PROGRAMS / f"{name}.awk"])


def reducers(space: Workspace) -> Row:
    job: Command = [space.data / "keys-even", "--group-by", "1", "--reduce", "sed -E 's/(0)+//'"]
    return _advised(space, "keys-even", [*job, "--parts", "1"], [*job, "--parts", str(CORES)])


def combiner(space: Workspace) -> Row:
    mapper = "mawk '{ for (n = 1; n <= NF; n++) print length($n) \"\\t1\" }'"
    job: Command = [space.data / "head", "--map", mapper, "--group-by", "1", "--reduce", _awk("reduce")]
    return _advised(space, "head", job, [*job, "--combine", _awk("reduce")])


def uncut(space: Workspace) -> Row:
    many = space.scratch / "many"
    call(space.howdah, "mr", space.data / "gzip", "-o", many)
    job: Command = ["--map", "sed -E 's/[a-z]+_//'"]
    return _advised(space, "gzip", [space.data / "gzip", *job], [many, *job])


def passes(space: Workspace) -> Row:
    job: Command = [space.data / "keys-even", "--sort-by", "1", "-D"]
    return _advised(space, "keys-even", [*job, "howdah.memory=2m"], [*job, "howdah.memory=128m"])


SKEW_ROWS: dict[str, Callable[[Workspace], Row]] = {
    "hot-sort": hot_sort,
    "hot-join": hot_join,
    **{f"advice-{row.__name__}": row for row in (reducers, combiner, uncut, passes)},
}
