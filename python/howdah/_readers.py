"""Where datasets come from."""

import codecs
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from ._dataset import Dataset, Path
from ._graph import Files, Items, Node, Operation
from ._settings import text_of

T = TypeVar("T")
Paths = Path | Iterable[Path]
# The engine's globs are Hadoop's, which have no **.
_ANY_FOLDERS = "{" + ",".join("*/" * depth for depth in range(20)) + "}"


def _pattern_of(path: Path) -> str:
    text = os.path.expanduser(path)
    if not text:
        raise ValueError("a path is empty")
    # To the engine, a comma outside braces starts another path, and an @ names a step.
    text = text if "{" in text else text.replace(",", "\\,")
    text = re.sub(r"(?<![^/])\*\*/", _ANY_FOLDERS, text.removesuffix("/**"))
    return f"./{text}" if text.startswith("@") else text


def _files(paths: Paths, format: str, read: Operation, conf: dict[str, object]) -> Dataset[Any]:
    patterns = [_pattern_of(path) for path in ([paths] if isinstance(paths, (str, os.PathLike)) else paths)]
    if not patterns:
        return from_items([])
    settings = tuple((key, text_of(value)) for key, value in conf.items() if value is not None)
    return Dataset(Node(Files(",".join(patterns), format, settings, read)))


def read_text(paths: Paths, *, encoding: str | None = None, errors: str = "strict") -> Dataset[str]:
    """The lines of files, without their ends.

    `paths` is a file, a folder or a glob, or a list of them, on any storage that Howdah knows. A compressed file
    is known by its suffix. Text is UTF-8 unless `encoding` says otherwise. `errors` is as for `open`.
    """
    codecs.lookup_error(errors)
    return _files(
        paths, "text", Operation("read_text", options=(errors,)), {"howdah.input.encoding": encoding}
    )


def read_jsonl(paths: Paths, *, encoding: str | None = None) -> Dataset[Any]:
    """The JSON value of each line that is not blank."""
    return _files(paths, "jsonl", Operation("read_jsonl"), {"howdah.input.encoding": encoding})


def read_csv(
    paths: Paths, *, delimiter: str | None = None, header: bool | None = None, encoding: str | None = None
) -> Dataset[dict[str, Any]]:
    """A dict for each row, by the names in each file's header. With `header=False`, the names are "1", "2"…"""
    conf: dict[str, object] = {
        "howdah.csv.delimiter": "tab" if delimiter == "\t" else delimiter,
        "howdah.csv.header": header,
        "howdah.input.encoding": encoding,
    }
    return _files(paths, "csv", Operation("read_csv"), conf)


def read_parquet(paths: Paths, *, columns: Sequence[str] | None = None) -> Dataset[dict[str, Any]]:
    """A dict for each row. With `columns`, only those are read. A folder such as `lang=en` is a column too."""
    names = None if columns is None else (columns,) if isinstance(columns, str) else tuple(columns)
    # The engine's list could not hold every name, and it may read more than is asked for.
    fields = ",".join(names) if names and not any(c in name for name in names for c in ",$") else None
    return _files(
        paths, "parquet", Operation("read_parquet", options=(names,)), {"howdah.input.fields": fields}
    )


def read_files(paths: Paths) -> Dataset[tuple[str, bytes]]:
    """`(path, content)` for each file."""
    return _files(paths, "whole-file", Operation("read_files"), {})


def from_items(items: Iterable[T]) -> Dataset[T]:
    """The items of a list or any other iterable. They are spread over the workers."""
    return Dataset(Node(Items(list(items))))
