"""The operations on a dataset."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from importlib.util import find_spec
from itertools import islice
from operator import index
from typing import Any, Generic, Literal, NoReturn, TypeVar, overload

from ._graph import Cache, Change, Node, Operation, Shuffle, Union
from ._native import Stream
from ._plan import Planner, Target, describe

T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")
K = TypeVar("K")
V = TypeVar("V")
W = TypeVar("W")
Path = str | os.PathLike[str]
Fields = str | Sequence[str] | None
Schema = dict[str, Any] | None

# What may be a file or a variable in a command: a word, what is in quotes, and what follows a dollar sign.
_WORDS = r"[^\s=<>|;&()'\"]+", r"'([^']*)'", r'"([^"]*)"', r"\$\{?(\w+)"
_SIDES_KEPT = {"inner": (False, False), "left": (True, False), "right": (False, True), "outer": (True, True)}


def _calling(name: str, function: object, *options: object) -> Operation:
    if not callable(function):
        raise TypeError(f"{name} takes a function, not {type(function).__name__}")
    return Operation(name, function, options)


def _schema_text(schema: Schema) -> str | None:
    if schema is None:
        return None
    if not (isinstance(schema, dict) and schema):
        raise TypeError('schema takes a dict of columns, such as {"id": "int32", "tags": ["string"]}')
    return json.dumps(schema, default=_refuse_type)


def _refuse_type(kind: object) -> NoReturn:
    raise TypeError(f'schema takes the names of types, such as "int32", and not {kind!r}')


class Dataset(Generic[T_co]):
    """A lazy list of records. `read_text` and the other readers make one.

    An operation gives a new dataset, and runs nothing. An action, such as `collect` or `write_text`, runs all
    that the dataset rests on. A pair is a `(key, value)`. A key is None, a number, a str, bytes, or a tuple of
    them, and keys that are equal are one key. A value is anything that can be pickled.
    """

    __module__ = "howdah"

    def __init__(self, node: Node) -> None:
        self._node = node

    def _changed(self, operation: Operation) -> Dataset[Any]:
        return Dataset(Node(Change(operation), self._node))

    def _shuffled(self, write: Operation, read: Operation, kind: str = "hash") -> Dataset[Any]:
        return Dataset(Node(Shuffle((write,), read, kind), self._node))

    @overload
    def map(self, function: type[Callable[[T_co], U]]) -> Dataset[U]: ...
    @overload
    def map(self, function: Callable[[T_co], U]) -> Dataset[U]: ...
    def map(self, function: Any) -> Dataset[Any]:
        """`function(record)` for each record.

        `function` may be a class that has `__call__`. Each worker then makes one instance, with no arguments,
        and calls that. So a model that `__init__` loads is loaded once for each worker.
        """
        return self._changed(_calling("map", function))

    def flat_map(self, function: Callable[[T_co], Iterable[U]]) -> Dataset[U]:
        """All the items of `function(record)`, for each record."""
        return self._changed(_calling("flat_map", function))

    def filter(self, function: Callable[[T_co], object]) -> Dataset[T_co]:
        """The records for which `function(record)` is true."""
        return self._changed(_calling("filter", function))

    def map_values(self: Dataset[tuple[K, V]], function: Callable[[V], W]) -> Dataset[tuple[K, W]]:
        """`(key, function(value))` for each pair."""
        return self._changed(_calling("map_values", function))

    def map_batches(
        self, function: Callable[..., Any], batch_size: int | None = None
    ) -> Dataset[dict[str, Any]]:
        """The rows of `function(batch)`, for each `pyarrow.RecordBatch` of at most `batch_size` records.

        It may give a batch, a table, a DataFrame or a dict of columns. It may be a class, as for `map`.
        """
        if find_spec("pyarrow") is None:
            raise ModuleNotFoundError("map_batches needs pyarrow: pip install pyarrow", name="pyarrow")
        if batch_size is not None and index(batch_size) < 1:
            raise ValueError("batch_size must be at least 1")
        return self._changed(_calling("map_batches", function, batch_size))

    def pipe(self, command: str | Sequence[str]) -> Dataset[str]:
        """The lines that `command` prints when it reads the records as lines. It runs once for each task.

        A dict is a line of JSON, and any other record `str(record)`.
        A str goes to the shell. A list is a program and its arguments.
        """
        command = command if isinstance(command, str) else [os.fspath(word) for word in command]
        # A kept result rests on the files and variables that its words name.
        text = command if isinstance(command, str) else " ".join(command)
        words = [word for pattern in _WORDS for word in re.findall(pattern, text)]
        return self._changed(Operation("pipe", command, tuple(words)))

    def union(self, *others: Dataset[U]) -> Dataset[T_co | U]:
        """These records, and then those of the others."""
        return Dataset(Node(Union(), self._node, *map(_node_of, others)))

    def reduce_by_key(self: Dataset[tuple[K, V]], function: Callable[[V, V], V]) -> Dataset[tuple[K, V]]:
        """One pair for each key, whose values are merged two at a time by `function`.

        They are merged in their order, but in any grouping, so `function` must be associative.
        """
        operation = _calling("reduce_by_key", function)
        return self._shuffled(operation, operation)

    def group_by_key(
        self: Dataset[tuple[K, V]], sort_by: Callable[[V], object] | None = None
    ) -> Dataset[tuple[K, Iterator[V]]]:
        """`(key, iterator)` for each key. The values need not fit into memory.

        They come in input order, or in that of `sort_by(value)`. In your own program they are a list.
        """
        read = Operation("group_by_key")
        return self._shuffled(read if sort_by is None else _calling("group_by_key", sort_by), read)

    @overload
    def join(
        self: Dataset[tuple[K, V]], other: Dataset[tuple[K, W]], how: Literal["inner"] = "inner"
    ) -> Dataset[tuple[K, tuple[V, W]]]: ...
    @overload
    def join(
        self: Dataset[tuple[K, V]], other: Dataset[tuple[K, W]], how: Literal["left"]
    ) -> Dataset[tuple[K, tuple[V, W | None]]]: ...
    @overload
    def join(
        self: Dataset[tuple[K, V]], other: Dataset[tuple[K, W]], how: str
    ) -> Dataset[tuple[K, tuple[V | None, W | None]]]: ...
    def join(self, other: Dataset[Any], how: str = "inner") -> Dataset[Any]:
        """`(key, (left, right))` for each two pairs, one of each dataset, that have the same key.

        With `how` "left", "right" or "outer", a pair of that side, or of either, that has no partner gets None.
        """
        if how not in _SIDES_KEPT:
            raise ValueError(f"how is one of {', '.join(_SIDES_KEPT)}, not {how!r}")
        writes = Operation("join", options=(True,)), Operation("join", options=(False,))
        return Dataset(
            Node(
                Shuffle(writes, Operation("join", options=_SIDES_KEPT[how]), "join"),
                self._node,
                _node_of(other),
            )
        )

    def distinct(self) -> Dataset[T_co]:
        """One of each set of equal records. They must be fit to be keys."""
        return self._shuffled(Operation("distinct"), Operation("distinct"))

    def sort_by(self, key: Callable[[T_co], object], reverse: bool = False) -> Dataset[T_co]:
        """The records in the order of `key(record)`. As with `sorted`, those that tie keep their order."""
        return self._shuffled(_calling("sort_by", key, bool(reverse)), Operation("read"), "range")

    def cache(self) -> Dataset[T_co]:
        """The same records, kept on disk for later actions and later programs.

        They are computed again when the input, the functions or what those use has changed. Of files that are
        only mapped, just the new and the changed ones are read again.
        """
        return self if isinstance(self._node.work, Cache) else Dataset(Node(Cache(), self._node))

    def _records(self, write: Operation) -> Iterator[Any]:
        from ._engine import packs_of
        from ._order import order_for

        with closing(packs_of(order_for(Planner().plan(self._node, Target(write)), None, False))) as packs:
            yield from Stream.decoded(packs, "result")

    def __iter__(self) -> Iterator[T_co]:
        """Runs the job, and then gives its records one at a time."""
        return self._records(Operation("store", options=("collect",)))

    def collect(self) -> list[T_co]:
        """All records, as a list."""
        return list(self)

    def take(self, n: int) -> list[T_co]:
        """The first `n` records. Each task stops once it has that many."""
        if index(n) < 0:
            raise ValueError("take needs a count that is not negative")
        records = self._records(Operation("take", options=(index(n),)))
        first = list(islice(records, n))
        # The counters come after the last record.
        for _ in records if n else ():
            pass
        return first

    def count(self) -> int:
        """How many records there are."""
        return sum(self._records(Operation("count")))

    def _write(
        self,
        format: str,
        path: Path,
        partition_by: Fields,
        compress: str | None,
        overwrite: bool,
        schema: Schema = None,
    ) -> None:
        from ._engine import report_of
        from ._order import order_for

        fields = (partition_by,) if isinstance(partition_by, str) else tuple(partition_by or ())
        if not all(isinstance(field, str) for field in fields):
            raise TypeError("partition_by takes the names of fields")
        if not (compress is None or isinstance(compress, str)):
            raise TypeError('compress takes the name of a codec, such as "gzip" or "zstd"')
        write = Operation(f"write_{format}", options=fields if format == "text" else (False,))
        steps = Planner().plan(self._node, Target(write, format, compress, fields, _schema_text(schema)))
        report_of(order_for(steps, os.path.expanduser(path), bool(overwrite)))

    def write_text(
        self, path: Path, *, partition_by: Fields = None, compress: str | None = None, overwrite: bool = False
    ) -> None:
        """Writes `str(record)` as a line for each record, into the parts of a new folder.

        `compress` names a codec, such as "gzip" or "zstd". `overwrite` lets it replace a folder, once the job
        has succeeded. With `partition_by`, each record is a dict of those fields and one more, which is its line.
        """
        self._write("text", path, partition_by, compress, overwrite)

    def write_jsonl(
        self,
        path: Path,
        *,
        partition_by: Fields = None,
        compress: str | None = None,
        overwrite: bool = False,
        schema: Schema = None,
    ) -> None:
        """Writes a line of JSON for each record. `partition_by` names fields, and each value gets a folder."""
        self._write("jsonl", path, partition_by, compress, overwrite, schema)

    def write_csv(
        self,
        path: Path,
        *,
        partition_by: Fields = None,
        compress: str | None = None,
        overwrite: bool = False,
        schema: Schema = None,
    ) -> None:
        """Writes CSV with a header. A record is a dict, a named tuple or a dataclass; a tuple's fields are _1, _2…"""
        self._write("csv", path, partition_by, compress, overwrite, schema)

    def write_parquet(
        self,
        path: Path,
        *,
        partition_by: Fields = None,
        compress: str | None = None,
        overwrite: bool = False,
        schema: Schema = None,
    ) -> None:
        """Writes Parquet, of records as for `write_csv`. All parts get one schema, which fits all records.

        `schema` chooses the columns and their types, such as {"id": "int32", "tags": ["string"]}.
        """
        self._write("parquet", path, partition_by, compress, overwrite, schema)

    def explain(self) -> str:
        """The steps that `collect` would take, and for each whether it would run. It runs none."""
        from ._engine import report_of
        from ._order import order_for

        steps = Planner().plan(self._node, Target(Operation("store", options=("collect",))))
        fates = {own["name"]: own for own in report_of(order_for(steps, None, False, only_explains=True))}
        lines = []
        for step in steps:
            fate, reason = fates[step.name]["fate"].replace("-", " "), fates[step.name].get("reason")
            lines.append(f"{step.name}: {fate}" + (f", as {reason}" if reason and step.is_kept else ""))
            lines += [f"  {line}" for line in describe(step)]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return "<howdah.Dataset: not run yet; try take(5) or explain()>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Dataset cannot be used inside a function; join with it, or collect it first")


def _node_of(dataset: object) -> Node:
    if not isinstance(dataset, Dataset):
        raise TypeError(f"a Dataset is needed, not {type(dataset).__name__}; from_items makes one of a list")
    return dataset._node
