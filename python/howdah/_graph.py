"""What a dataset is made of. Nothing here runs anything."""

from __future__ import annotations

from itertools import count
from typing import Any, NamedTuple

_serials = count()


class Operation(NamedTuple):
    """One thing that a worker does to a stream of records."""

    name: str
    function: Any = None
    options: tuple[Any, ...] = ()


class Stage(NamedTuple):
    """All that a worker does in one task."""

    read: Operation
    changes: tuple[Operation, ...]
    write: Operation


class Files(NamedTuple):
    pattern: str
    format: str
    conf: tuple[tuple[str, str], ...]
    read: Operation


class Items(NamedTuple):
    records: list[Any]


class Change(NamedTuple):
    operation: Operation


class Union(NamedTuple):
    pass


class Shuffle(NamedTuple):
    # For each parent, how its records enter the shuffle.
    writes: tuple[Operation, ...]
    read: Operation
    kind: str = "hash"


class Cache(NamedTuple):
    pass


class Node:
    def __init__(self, work: Files | Items | Change | Union | Shuffle | Cache, *parents: Node) -> None:
        self.work = work
        self.parents = parents
        # A node is younger than its parents.
        self.serial = next(_serials)

    def lineage(self) -> list[Node]:
        """It and all that it rests on, parents first."""
        found, unvisited = {self}, [self]
        while unvisited:
            new = set(unvisited.pop().parents) - found
            found |= new
            unvisited += new
        return sorted(found, key=lambda node: node.serial)
