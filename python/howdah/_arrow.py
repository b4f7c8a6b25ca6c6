"""Batches of Arrow, for `map_batches`."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import pyarrow as pa

from ._native import call
from ._rare import row
from ._typed import converter

_USUAL_ROWS = 1024


def opener(schema: str | None, columns: tuple[str, ...] | None) -> Callable[[tuple[bytes, bytes]], Any]:
    """Makes a batch of what the engine sends. Its arrays lie in those very bytes."""
    convert = converter(json.loads(schema or "{}")) or dict

    def batch_of(record: tuple[bytes, bytes]) -> Any:
        batch = pa.ipc.open_stream(record[1]).read_next_batch()
        for name, value in convert(json.loads(record[0])).items():
            if name not in batch.schema.names:
                batch = batch.append_column(name, pa.repeat(value, batch.num_rows))
        return batch.select(list(columns)) if columns else batch

    return batch_of


def _batch_of(records: list[Any]) -> Any:
    # A table's own `from_pylist` would leave out the fields that the first row lacks.
    return pa.RecordBatch.from_struct_array(
        pa.array([own if type(own) is dict else row(own) for own in records])
    )


def batches_of(records: Iterator[Any], size: int | None) -> Iterator[Any]:
    while chunk := list(islice(records, size or _USUAL_ROWS)):
        yield call("map_batches", _batch_of, chunk)


def _table_of(result: Any) -> Any:
    if isinstance(result, pa.RecordBatch):
        return pa.Table.from_batches([result])
    if type(result).__module__.startswith("pandas"):
        # An index that has a name holds data, such as the keys of a groupby.
        return pa.Table.from_pandas(
            result.reset_index() if any(result.index.names) else result, preserve_index=False
        )
    if isinstance(result, (pa.Table, Mapping)) or hasattr(result, "__arrow_c_stream__"):
        return result if isinstance(result, pa.Table) else pa.table(result)
    raise TypeError(
        "the function of map_batches must give a RecordBatch, a Table, a DataFrame or a dict of columns, "
        f"not {type(result).__name__}"
    )


def mapped(batches: Iterable[Any], function: Callable[[Any], Any], size: int | None) -> Iterator[Any]:
    for batch in batches:
        step = size or max(batch.num_rows, 1)
        for start in range(0, batch.num_rows, step):
            table = call("map_batches", lambda own: _table_of(function(own)), batch.slice(start, step))
            # A file needs a schema even if it has no rows.
            yield from table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]


def rows_of(batch: Any) -> list[Any]:
    return list(batch.to_pylist())


def packer() -> Callable[[Any], tuple[bytes, bytes]]:
    """Makes a record of each batch. All get the schema of the first."""
    schemas: list[Any] = []

    def record_of(batch: Any) -> tuple[bytes, bytes]:
        if not schemas:
            schemas.append(batch.schema)
        if not batch.schema.equals(schemas[0]):
            raise TypeError(
                f"map_batches gave two schemas; give each column its type, as with pyarrow.array(values, type):\n{schemas[0]}\n\nand\n\n{batch.schema}"
            )
        with pa.ipc.new_stream(stream := pa.BufferOutputStream(), batch.schema) as writer:
            writer.write_batch(batch)
        return b"", stream.getvalue().to_pybytes()

    return record_of
