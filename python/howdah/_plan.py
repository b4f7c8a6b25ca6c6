"""Cuts a dataset's graph into steps. All that lies between two shuffles goes into one task."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ._graph import Cache, Change, Files, Items, Node, Operation, Shuffle, Stage, Union

STORED = "sequence"
ARROW = "howdah.arrow.parquet"
_READ_STORED = Operation("read")


class Target(NamedTuple):
    """What becomes of the records in the end."""

    write: Operation
    format: str = STORED
    compress: str | None = None
    partition_by: tuple[str, ...] = ()
    # As JSON. None lets the rows decide.
    schema: str | None = None


class Input(NamedTuple):
    origin: Files | Step
    # None if an earlier step has made the records ready for the shuffle.
    stage: Stage | None


@dataclass(eq=False)
class Step:
    name: str
    inputs: list[Input]
    target: Target
    # The kind of shuffle, and what follows it.
    shuffle: str | None = None
    reducer: Stage | None = None
    items: Items | None = None
    # Whether its rows are to become Parquet, and whether it is the step that makes a table of rows.
    surveys: bool = False
    makes_table: bool = False
    is_kept: bool = False

    def stages(self) -> list[Stage | None]:
        return [*(own.stage for own in self.inputs), self.reducer]

    def sources(self) -> list[Step]:
        return [own.origin for own in self.inputs if isinstance(own.origin, Step)]


class _Open(NamedTuple):
    """A shuffle whose reducer may still take more work."""

    inputs: list[Input]
    work: Shuffle


class _Branch(NamedTuple):
    origin: Files | Step | _Open
    changes: tuple[Operation, ...] = ()


def job_settings(origin: Files | Step) -> tuple[Any, ...] | None:
    """What an input needs of its whole job. None if any job will do."""
    if isinstance(origin, Files):
        return origin.conf, origin.read.name == "read_files"
    return ("items",) if origin.items else None


def _storing(operation: str) -> Target:
    return Target(Operation("store", options=(operation,)))


@dataclass
class Planner:
    steps: list[Step] = field(default_factory=list)

    def plan(self, node: Node, target: Target) -> list[Step]:
        """The steps, each after those that it reads."""
        branches = self._branches(node)
        is_shaped = target.partition_by or target.schema
        is_table = target.format in ("csv", "parquet") or (target.format == "jsonl" and is_shaped)
        if target.format == "parquet" and not is_shaped and all(map(_stays_arrow, branches)):
            self._close(branches, Target(Operation("write_arrow"), ARROW, target.compress))
        elif is_table:
            rows = self._close(branches, Target(target.write._replace(options=(True,)), "jsonl"))
            rows.surveys = target.format == "parquet" and not target.schema
            self._add([Input(rows, None)], target).makes_table = True
        elif target.partition_by:
            self._add(self._inputs(branches, target.write), target).shuffle = "folder"
        else:
            self._close(branches, target)
        return self.steps

    def _branches(self, last: Node) -> list[_Branch]:
        lineage = last.lineage()
        readers = Counter(parent for node in lineage for parent in node.parents)
        lowered: dict[Node, list[_Branch]] = {}
        for node in lineage:
            branches = self._lower(node, [lowered[parent] for parent in node.parents])
            # What two operations read is computed once.
            if readers[node] > 1 and not _is_cheap(node, branches):
                branches = [_Branch(self._close(branches, _storing("a dataset that is used twice")))]
            lowered[node] = branches
        return lowered[last]

    def _lower(self, node: Node, parents: list[list[_Branch]]) -> list[_Branch]:
        work = node.work
        match work:
            case Files():
                return [_Branch(work)]
            case Items():
                step = self._add([], _storing("from_items"))
                step.items = work
                return [_Branch(step)]
            case Change():
                return [own._replace(changes=(*own.changes, work.operation)) for own in parents[0]]
            case Union():
                return [own for branches in parents for own in branches]
            case Cache():
                step = self._close(parents[0], _storing("cache"))
                unkept = [step]
                while unkept:
                    unkept[-1].is_kept = True
                    unkept += [source for source in unkept.pop().sources() if not source.is_kept]
                return [_Branch(step)]
            case Shuffle(kind="range"):
                # The ranges are chosen from a sample of the keys, so those come first.
                keyed = self._close(parents[0], Target(work.writes[0]))
                return [_Branch(_Open([Input(keyed, None)], work))]
            case Shuffle(kind="join"):
                # Stored keys show a hot one before the shuffle, and then it can be spread.
                inputs = [
                    Input(self._close(own, Target(write)), None) for own, write in zip(parents, work.writes)
                ]
                return [_Branch(_Open(inputs, work))]
            case Shuffle():
                return [_Branch(_Open(self._inputs(parents[0], work.writes[0]), work))]

    def _add(self, inputs: list[Input], target: Target) -> Step:
        self.steps.append(Step(f"step-{len(self.steps) + 1}", inputs, target))
        return self.steps[-1]

    def _close(self, branches: list[_Branch], target: Target) -> Step:
        """A step that writes the branches' records."""
        origin, changes = branches[0]
        if len(branches) > 1 or not isinstance(origin, _Open):
            return self._add(self._inputs(branches, target.write), target)
        step = self._add(origin.inputs, target)
        step.shuffle, step.reducer = origin.work.kind, Stage(origin.work.read, changes, target.write)
        return step

    def _inputs(self, branches: list[_Branch], write: Operation) -> list[Input]:
        """The inputs of one job. A branch that does not fit into it gets a step of its own."""
        inputs, settings = [], None
        for branch in branches:
            origin = branch.origin
            if not isinstance(origin, _Open):
                settings = settings or job_settings(origin)
                if job_settings(origin) in (None, settings):
                    inputs.append(_input(origin, branch.changes, write))
                    continue
            if write.name in ("reduce_by_key", "group_by_key", "join", "distinct", "sort_by", "store"):
                inputs.append(Input(self._close([branch], Target(write)), None))
            else:
                inputs.append(_input(self._close([branch], _storing("union")), (), write))
        return inputs


def _input(origin: Files | Step, changes: tuple[Operation, ...], write: Operation) -> Input:
    if isinstance(origin, Step):
        is_copy = not changes and write.name == "store"
        return Input(origin, None if is_copy else Stage(_READ_STORED, changes, write))
    if origin.format == "parquet" and changes and changes[0].name == "map_batches":
        origin = origin._replace(format=ARROW, read=origin.read._replace(name="read_arrow"))
    return Input(origin, Stage(origin.read, changes, write))


def _stays_arrow(branch: _Branch) -> bool:
    is_parquet = isinstance(branch.origin, Files) and branch.origin.format == "parquet"
    return is_parquet and {change.name for change in branch.changes} == {"map_batches"}


def _is_cheap(node: Node, branches: list[_Branch]) -> bool:
    """Whether it is better read twice than stored. A group, for one, may be too large to be a record."""
    if isinstance(node.work, Shuffle):
        return node.work.read.name == "group_by_key"
    return len(branches) == 1 and not branches[0].changes


def describe(step: Step) -> list[str]:
    """A line for each of its inputs, and one for its reducer."""

    def chain(start: str, stage: Stage | None) -> str:
        operations = (*stage.changes, stage.write) if stage else ()
        return " -> ".join([start, *(own.name for own in operations if own.name != "store")])

    if step.items:
        return [f"from_items({len(step.items.records)} items)"]
    lines = [
        chain(origin.name if isinstance(origin, Step) else f"{origin.read.name}({origin.pattern})", stage)
        for origin, stage in step.inputs
    ]
    if step.makes_table:
        return [f"{lines[0]} -> {step.target.format}"]
    return lines + ([chain("shuffle", step.reducer)] if step.shuffle else [])
