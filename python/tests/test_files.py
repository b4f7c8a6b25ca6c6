import csv
import datetime as dt
import gzip
import json
import uuid
from collections import namedtuple
from decimal import Decimal
from pathlib import Path

import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import howdah

TYPED = {
    "text": 'é\n"',
    "whole": -(2**63),
    "float": 1e300,
    "flag": True,
    "bytes": b"\0\xff",
    "day": dt.date(2026, 3, 1),
    "time": dt.time(1, 2, 3, 4),
    "naive": dt.datetime(2026, 3, 1, 1, 2, 3, 450_000),
    "aware": dt.datetime(2026, 3, 1, tzinfo=dt.timezone(dt.timedelta(hours=2))),
    "span": dt.timedelta(days=1, microseconds=1),
    "price": Decimal("12345678901234567890.10"),
    "id": uuid.UUID(int=7),
    "nested": {"days": [dt.date(1999, 1, 1), None], "weight": 2.0},
}


def parts(folder, pattern="part-*"):
    return sorted(Path(folder).rglob(pattern))


def test_text_is_read_as_users_save_it():
    Path("in").mkdir()
    Path("in/a,b.txt").write_bytes("\ufeffé\r\n\r\nlast".encode())
    Path("in/c.gz").write_bytes(gzip.compress(b"packed\n"))
    Path("latin").write_bytes(b"ok\ncaf\xe9\n")
    assert howdah.read_text("in").collect() == ["é", "", "last", "packed"]
    assert howdah.read_text([Path("in/c.gz"), "in/a,b.txt"]).collect() == ["packed", "é", "", "last"]
    assert howdah.read_text("latin", errors="replace").collect() == ["ok", "caf\ufffd"]
    mixed = howdah.read_text("latin", encoding="latin1").union(howdah.read_text("in/*.txt"))
    assert mixed.collect() == ["ok", "café", "é", "", "last"]
    with pytest.raises(UnicodeDecodeError) as raised:
        howdah.read_text("latin").collect()
    assert "latin: line 2" in str(raised.value.__cause__)


def test_json_lines_are_what_the_json_module_reads_and_writes():
    rows = [{"a": 10**30, "b": [1.0, 1e-7, float("inf"), None]}, "\ud800\0\n😀", [], 7, {"": {"x": True}}]
    Path("in.jsonl").write_text("\n\n".join(map(json.dumps, rows)))
    howdah.read_jsonl("in.jsonl").write_jsonl("out", compress="gzip")
    lines = [
        line
        for part in parts("out", "*.jsonl.gz")
        for line in gzip.decompress(part.read_bytes()).splitlines()
    ]
    assert repr(list(map(json.loads, lines))) == repr(rows)
    Path("bad.jsonl").write_text('{}\n{"a": 1,}\n')
    with pytest.raises(howdah.JobError, match="bad.jsonl: line 2: it is not JSON"):
        howdah.read_jsonl("bad.jsonl").count()


def test_csv_goes_in_and_out():
    Path("in.csv").write_text('name;note\r\nAda;"a;\n""b"""\r\n')
    rows = howdah.read_csv("in.csv", delimiter=";")
    assert rows.collect() == [{"name": "Ada", "note": 'a;\n"b"'}]
    rows.union(howdah.from_items([namedtuple("Row", "name age")("Bo", 3)])).write_csv("out")
    written = [row for part in parts("out") for row in csv.DictReader(part.open(newline=""))]
    assert written == [{"name": "Ada", "note": 'a;\n"b"', "age": ""}, {"name": "Bo", "note": "", "age": "3"}]
    howdah.from_items([("a", 1)]).write_csv("pairs")
    assert howdah.read_csv("pairs").collect() == [{"_1": "a", "_2": "1"}]


@pytest.mark.parametrize("row", [TYPED, {name: value for name, value in TYPED.items() if name != "price"}])
def test_parquet_keeps_python_types(row):
    rows = [dict.fromkeys(row), row]
    howdah.from_items(rows).write_parquet("out", compress="zstd")
    assert pq.read_table("out").to_pylist() == rows
    found = howdah.read_parquet("out").collect()
    assert (found, list(map(type, found[1].values()))) == (rows, list(map(type, row.values())))


def test_a_schema_chooses_the_columns_and_their_types():
    rows = howdah.from_items([{"id": "7", "${cost}": 1}, {"id": 8, "${cost}": "free"}])
    with pytest.raises(howdah.JobError, match="give a schema= in which"):
        rows.write_parquet("out")
    schema = {"id": "int16", "${cost}": "string", "day": "date"}
    rows.write_parquet("out", schema=schema)
    table = pq.read_table("out")
    assert table.schema.types == [pa.int16(), pa.string(), pa.date32()]
    assert table.to_pydict() == {"id": [7, 8], "${cost}": ["1", "free"], "day": [None, None]}
    rows.write_jsonl("lines", schema=schema)
    assert [row["id"] for row in howdah.read_jsonl("lines")] == [7, 8]
    rows.write_csv("table", schema=schema)
    assert list(howdah.read_csv("table").take(1)[0]) == list(schema)
    howdah.read_parquet("out").write_parquet("wider", schema=schema | {"id": "int64"})
    assert pq.read_table("wider").schema.types[0] == pa.int64()


@pytest.mark.parametrize(
    "schema, error, words",
    [
        ({"id": int}, TypeError, "names of types"),
        ("schema.json", TypeError, "a dict of columns"),
        ({"id": "integer"}, howdah.JobError, '^schema: "id": "integer" is no type'),
        ({"id": "int8"}, howdah.JobError, "300"),
        ({"other": "int64"}, howdah.JobError, 'no column "id"'),
    ],
)
def test_a_schema_that_does_not_fit_is_refused(schema, error, words):
    with pytest.raises(error, match=words):
        howdah.from_items([{"id": 300}]).write_parquet("out", schema=schema)
    assert not Path("out").exists()


def test_parquet_of_another_writer_is_read_by_column():
    table = pa.table(
        {"a": [1, 2], "m": pa.array([[(1, b"x")], None], pa.map_(pa.int8(), pa.binary())), "z": ["p", "q"]}
    )
    pq.write_table(table, "in.parquet")
    assert repr(howdah.read_parquet("in.parquet", columns=["z", "m"]).collect()) == repr(
        [{"z": "p", "m": {1: b"x"}}, {"z": "q", "m": None}]
    )
    with pytest.raises(KeyError, match="no column 'b'; it has a, m, z"):
        howdah.read_parquet("in.parquet", columns=["b"]).collect()


@pytest.mark.parametrize("format", ["text", "jsonl", "csv", "parquet"])
def test_each_value_of_a_partition_gets_a_folder(format):
    rows = [{"lang": lang, "text": f"t{n}"} for n, lang in enumerate(["en", "a/b", "en", None])]
    getattr(howdah.from_items(rows), f"write_{format}")("out", partition_by="lang")
    folders = {"lang=en": 2, "lang=a%2Fb": 1, "lang=__HIVE_DEFAULT_PARTITION__": 1}
    read = getattr(howdah, f"read_{format}")
    assert {own.name: read(own).count() for own in Path("out").glob("lang=*")} == folders
    assert read("out/lang=en").collect() == (["t0", "t2"] if format == "text" else [rows[0], rows[2]])


@pytest.mark.parametrize("format", ["text", "parquet"])
def test_an_output_is_replaced_only_on_request_and_only_by_a_whole_one(format):
    def write(items, **options):
        getattr(howdah.from_items(items).map(lambda n: 6 // n), f"write_{format}")("out", **options)

    write([1])
    before = {part: part.read_bytes() for part in parts("out")}
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write([2])
    with pytest.raises(ZeroDivisionError):
        write([2, 0], overwrite=True)
    assert {part: part.read_bytes() for part in parts("out")} == before
    write([2], overwrite=True)
    assert getattr(howdah, f"read_{format}")("out").collect() in (["3"], [{"value": 3}])


def test_whole_files_come_with_their_paths():
    Path("in").mkdir()
    files = {
        str(Path("in", name).absolute()): content for name, content in [("a b", b"\0\n"), ("empty", b"")]
    }
    for path, content in files.items():
        Path(path).write_bytes(content)
    assert dict(howdah.read_files("in")) == dict(howdah.read_files("in").cache()) == files
    with pytest.raises(FileNotFoundError, match="nowhere"):
        howdah.read_files("nowhere").count()


def test_batches_go_from_parquet_to_parquet_with_their_types():
    table = pa.table({"n": pa.array(range(5000), pa.int16()), "x": pa.array([0.5] * 5000, pa.float32())})
    Path("in/year=2026").mkdir(parents=True)
    pq.write_table(table, "in/year=2026/a.parquet", row_group_size=2000)

    class Tagger:
        def __call__(self, batch):
            assert batch.num_rows <= 300 and pa.total_allocated_bytes() < 100_000
            return batch

    howdah.read_parquet("in").map_batches(Tagger, 300).map_batches(lambda batch: batch).write_parquet("out")
    assert pq.read_table("out").equals(table.append_column("year", pa.array([2026] * 5000)))
    doubled = howdah.read_parquet("in", columns=["n"]).map_batches(lambda batch: batch.to_pandas() * 2)
    assert doubled.take(2) == [{"n": 0}, {"n": 2}]


def test_records_become_batches_and_records_again():
    rows = howdah.from_items([[{"a": 1}, {"a": 2, "b": "x"}]]).flat_map(list)
    assert rows.map_batches(lambda batch: {"b": batch["b"]}).collect() == [{"b": None}, {"b": "x"}]
    assert rows.map_batches(lambda batch: pandas.DataFrame({"n": [len(batch)]})).collect() == [{"n": 2}]
    with pytest.raises(TypeError, match="must give a RecordBatch"):
        rows.map_batches(lambda batch: None).count()


def test_a_dataframe_keeps_its_named_index_and_its_missing_times():
    rows = howdah.from_items([[{"k": "a", "v": 1}, {"k": "a", "v": 2}]]).flat_map(list)
    assert rows.map_batches(lambda batch: batch.to_pandas().groupby("k").sum()).collect() == [
        {"k": "a", "v": 3}
    ]
    howdah.from_items([{"at": pandas.NaT}, {"at": pandas.Timestamp("2026-01-01")}]).write_parquet("out")
    assert [row["at"] and row["at"].year for row in howdah.read_parquet("out")] == [None, 2026]


def test_two_stars_match_any_folders():
    Path("d/s/t").mkdir(parents=True)
    for name in "d/1.txt", "d/s/2.txt", "d/s/t/3.txt", "d/s/4.log":
        Path(name).write_text(Path(name).stem)
    assert sorted(howdah.read_text("d/**/*.txt")) == ["1", "2", "3"]
    assert howdah.read_text("d/**").count() == 4


def test_parts_sets_the_files_of_a_shuffle():
    with howdah.configure(parts=3):
        howdah.from_items(range(100)).distinct().write_text("out")
    assert len(list(Path("out").glob("part-*"))) == 3


def test_what_is_just_past_a_limit_is_refused_by_name():
    def nested(kind, depth):
        value = 1
        for _ in range(depth):
            value = kind([value])
        return value

    one = howdah.from_items([0])
    assert one.map(lambda _: nested(tuple, 100)).distinct().count() == 1
    with pytest.raises(ValueError, match="more than 100 deep"):
        one.map(lambda _: nested(tuple, 101)).distinct().count()
    one.map(lambda _: nested(list, 128)).write_jsonl("deep")
    with pytest.raises(ValueError, match="more than 128 deep"):
        one.map(lambda _: nested(list, 129)).write_jsonl("deeper")

    for column, last in [(pa.timestamp("us"), 253402300799999999), (pa.date32(), 2932896)]:
        pq.write_table(pa.table({"at": pa.array([last], column)}), "last.parquet")
        assert howdah.read_parquet("last.parquet").collect()[0]["at"].year == 9999
        pq.write_table(pa.table({"at": pa.array([last + 1], column)}), "late.parquet")
        with pytest.raises(ValueError, match="years 1 to 9999"):
            howdah.read_parquet("late.parquet").collect()


def test_another_delimiter_is_named_as_an_argument():
    Path("in.csv").write_text("a;b\n1;2\n")
    with pytest.raises(howdah.JobError, match='delimiter=";"'):
        howdah.read_csv("in.csv").collect()
