"""Passes Parquet between Howdah and DuckDB, Polars and pyarrow: peers.py HOWDAH."""

import datetime as dt
import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq

MOMENT = dt.datetime(2026, 3, 1, 14, 30, 0, 250_001, dt.UTC)
COLUMNS = {
    "id": (pa.int64(), [-(2**63), 2**63 - 1]),
    "big": (pa.uint64(), [2**64 - 1, 0]),
    "small": (pa.int8(), [-128, 127]),
    "single": (pa.float32(), [0.1, float("-inf")]),
    "double": (pa.float64(), [5e-324, 0.1 + 0.2]),
    "price": (pa.decimal128(38, 9), [Decimal("9" * 29 + ".000000001"), Decimal("-0.5")]),
    "cents": (pa.decimal128(9, 2), [Decimal("1.10"), Decimal(0)]),
    "text": (pa.string(), ['"\\\n\0é🐘', ""]),
    "blob": (pa.binary(), [b"\0\xff\n", b""]),
    "flag": (pa.bool_(), [True, False]),
    "day": (pa.date32(), [dt.date(1, 1, 1), dt.date(9999, 12, 31)]),
    "utc": (pa.timestamp("us", "UTC"), [MOMENT, MOMENT.replace(year=1900)]),
    "nanos": (pa.timestamp("ns"), [1_700_000_000_123_456_789, -1]),
    "clock": (pa.time64("us"), [dt.time(23, 59, 59, 999_999), dt.time()]),
    "lists": (pa.list_(pa.list_(pa.int32())), [[[1, None], [], None], []]),
    "client": (
        pa.struct({"os": pa.string(), "seen": pa.list_(pa.struct({"at": pa.date32()}))}),
        [{"os": "mac", "seen": [{"at": dt.date(2026, 1, 1)}, None]}, {"os": None, "seen": None}],
    ),
    "by": (pa.map_(pa.string(), pa.int64()), [[("a", 1), ("b", None)], []]),
}
TABLE = pa.table({name: pa.array([*row, None], kind) for name, (kind, row) in COLUMNS.items()})

WRITERS = {
    "pyarrow": lambda path: pq.write_table(TABLE, path, row_group_size=2),
    "duckdb": lambda path: duckdb.from_arrow(TABLE).write_parquet(path),
    "polars": lambda path: polars.from_arrow(TABLE).write_parquet(path),
}
READERS = {
    "pyarrow": pq.read_table,
    "duckdb": lambda path: duckdb.read_parquet(path).to_arrow_table(),
    "polars": lambda path: polars.read_parquet(path).to_arrow(),
}


def mr(*words):
    return subprocess.check_output([sys.argv[1], "mr", *words], text=True)


def copies_equal_their_originals():
    for writer, write in WRITERS.items():
        original = f"{writer}.parquet"
        write(original)
        for codec in "snappy", "zstd", "gzip", "lz4", "brotli", "none":
            mr(original, "--to", "parquet", "--compress", codec, "-o", "copy", "--overwrite")
            for reader, read in READERS.items():
                ours, theirs = read("copy/part-00000.parquet"), read(original)
                assert ours.cast(theirs.schema).equals(theirs), (writer, codec, reader, ours)
                if reader != "pyarrow":
                    assert ours.schema == theirs.schema, (writer, reader, ours.schema)
        copy = pq.read_table("copy/part-00000.parquet")
        assert copy.cast(TABLE.schema).equals(TABLE), writer


def partitions_keep_their_columns():
    names = ["a b", "x/y", "50%", "é=1", None]
    rows = [{"n": n, "kind": kind, "year": 2020 + n % 2} for n, kind in enumerate(names)]
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    mr("rows.jsonl", "--to", "parquet", "--partition-by", "year,kind", "-o", "ours")
    for found in (
        pyarrow.dataset.dataset("ours", partitioning="hive").to_table(),
        duckdb.read_parquet("ours/**/*.parquet", hive_partitioning=True).to_arrow_table(),
        polars.read_parquet("ours/**/*.parquet", hive_partitioning=True).to_arrow(),
    ):
        assert found.sort_by("n").to_pylist() == rows, found

    table, by = pa.Table.from_pylist(rows), ["year", "kind"]
    pq.write_to_dataset(table, "by-pyarrow", partition_cols=by)
    duckdb.from_arrow(table).write_parquet("by-duckdb", partition_by=by)
    polars.from_arrow(table).write_parquet("by-polars", partition_by=by)
    for writer in WRITERS:
        lines = mr(f"by-{writer}", "--sort-by", "n").splitlines()
        assert list(map(json.loads, lines)) == rows, (writer, lines)


copies_equal_their_originals()
partitions_keep_their_columns()
print("all agree")
