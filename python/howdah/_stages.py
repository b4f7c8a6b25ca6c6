"""Runs one stage on one task's records."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

from . import _rare, _typed
from ._graph import Operation, Stage
from ._native import Room, Sink, Stream, call

# The instance of each class that stands for a function, for as long as the worker lives.
_instances: dict[type, Any] = {}


class File(NamedTuple):
    """What the engine tells of the file that records come from."""

    number: int | None = None
    schema: str | None = None


Packs = Iterable[tuple[File, bytes]]


def _function_of(operation: Operation) -> Any:
    """A class whose instances can be called stands for one of them. Any other, such as int, is a function."""
    given = operation.function
    if (
        not isinstance(given, type)
        or issubclass(given, type)
        or not any("__call__" in vars(own) for own in given.__mro__)
    ):
        return given
    if given not in _instances:
        _instances[given] = call("making its one instance, with no arguments,", lambda kind: kind(), given)
    return _instances[given]


def _by_file(packs: Packs, read: Callable[[File, Iterator[bytes]], Iterable[Any]]) -> Stream:
    files = groupby(packs, itemgetter(0))
    return Stream(chain.from_iterable(read(file, map(itemgetter(1), own)) for file, own in files))


def _parquet_rows(file: File, packs: Iterator[bytes], columns: tuple[str, ...] | None) -> Stream:
    schema = file.schema or "{}"
    if _typed.has_decimals(schema):
        rows = Stream.decoded(packs, "raw").map(_typed.exact_reader(schema), "read_parquet")
    else:
        rows = Stream.decoded(packs, "json")
        if convert := _typed.converter(json.loads(schema)):
            rows = rows.map(convert, "read_parquet")
    if columns is None:
        return rows

    def picked(row: dict[str, Any]) -> dict[str, Any]:
        try:
            return row if tuple(row) == columns else {name: row[name] for name in columns}
        except KeyError as name:
            raise KeyError(f"the file has no column {name}; it has {', '.join(json.loads(schema))}") from None

    return rows.map(picked, "read_parquet")


def _read(operation: Operation, packs: Packs, room: Room) -> Stream:
    plain = map(itemgetter(1), packs)
    words: tuple[Any, ...] = (operation.name, *operation.options)
    match words:
        case ["read"]:
            return Stream.decoded(plain, "value")
        case ["read_text", errors]:
            return Stream.lines(plain, errors)
        case ["read_jsonl" | "read_csv"]:
            return Stream.decoded(plain, "json")
        case ["read_files"]:
            return Stream.decoded(plain, "raw").map(lambda own: (_path_of(own[0]), own[1]), "read_files")
        case ["read_parquet", columns]:
            return _by_file(packs, lambda file, own: _parquet_rows(file, own, columns))
        case ["read_arrow", columns]:
            from ._arrow import opener

            return _by_file(
                packs, lambda file, own: map(opener(file.schema, columns), Stream.decoded(own, "raw"))
            )
        case ["reduce_by_key"]:
            return Stream.reduced(plain, _function_of(operation))
        case ["distinct"]:
            return Stream.distinct(plain)
        case ["group_by_key"]:
            return Stream.grouped(plain, room)
        case ["join", keeps_left, keeps_right]:
            return Stream.joined(plain, room, keeps_left, keeps_right)
    raise ValueError(f"there is no way to read called {operation.name}")


def _path_of(key: bytes) -> str:
    """A local file's path is one that `open` takes."""
    path = key.decode("utf-8", "surrogateescape")
    return "/" + path.removeprefix("file:").lstrip("/") if path.startswith("file:") else path


def _change(operation: Operation, records: Stream) -> Stream:
    function = _function_of(operation)
    match operation.name:
        case "map":
            return records.map(function, "map")
        case "flat_map":
            return records.flat_map(function)
        case "filter":
            return records.filter(function)
        case "map_values":
            return records.map_values(function)
    from ._pipe import piped

    return Stream(piped(records, function))


def _foldered(fields: tuple[str, ...], record: Any) -> tuple[bytes, bytes]:
    row = _rare.row(record)
    rest = [value for name, value in row.items() if name not in fields]
    if len(rest) != 1 or len(row) != len(fields) + 1:
        raise ValueError(
            f"each record must have the fields {', '.join(fields)}, and one more that is its line"
        )
    values = [
        None if row[name] is None else row[name] if isinstance(row[name], str) else _rare.json_name(row[name])
        for name in fields
    ]
    return json.dumps(values).encode(), _rare.line(rest[0])


def _write(operation: Operation, records: Stream, sink: Sink, room: Room) -> list[object]:
    name = operation.name
    words: tuple[Any, ...] = (name, *operation.options)
    match words:
        case ["store", purpose]:
            sink.values(records, purpose)
        case ["take", count]:
            sink.values(Stream(islice(records, count)), name)
        case ["count"]:
            sink.values(Stream([records.count()]), name)
        case ["write_text"]:
            sink.text(records)
        case ["write_text", *fields]:
            sink.raw(records.map(lambda record: _foldered(tuple(fields), record), name), name)
        case ["write_jsonl" | "write_csv" | "write_parquet", as_rows]:
            return sink.json(records, name, as_rows)
        case ["write_arrow"]:
            from ._arrow import packer

            sink.raw(records.map(packer(), "write_parquet"), "write_parquet")
        case ["reduce_by_key" | "distinct"]:
            sink.combined(records, room, _function_of(operation))
        case ["group_by_key"]:
            sink.for_groups(records, _function_of(operation))
        case ["join", is_left]:
            sink.for_join(records, is_left)
        case ["sort_by", reverse]:
            sink.for_sort(records, _function_of(operation), reverse)
        case _:
            raise ValueError(f"there is no way to write called {name}")
    return []


def run(stage: Stage, packs: Packs, sink: Sink, room: Room) -> list[object]:
    """It gives the types of the written values that JSON does not show."""
    records, are_batches = _read(stage.read, packs, room), stage.read.name == "read_arrow"
    for operation in (*stage.changes, stage.write):
        wants_batches = operation.name in ("map_batches", "write_arrow")
        if wants_batches or are_batches:
            from . import _arrow

            if not wants_batches:
                records = records.flat_map(_arrow.rows_of)
            elif operation.name == "map_batches":
                [size] = operation.options
                batches = records if are_batches else _arrow.batches_of(records, size)
                records = Stream(_arrow.mapped(batches, _function_of(operation), size))
        if not wants_batches and operation is not stage.write:
            records = _change(operation, records)
        are_batches = wants_batches
    return _write(stage.write, records, sink, room)
