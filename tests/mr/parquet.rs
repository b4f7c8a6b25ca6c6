//! Parquet there and back, and the schemas that are found for it.

use crate::support::mr::events;
use crate::support::{HOWDAH, Ran, Sandbox};
use crate::{SMALL_SPLITS, printed, with_file};

const SCHEMA: &str = r#"{"id": "int64", "big": "uint64", "price": "decimal(38,4)", "ratio": "float64", "at": "timestamp(ns,UTC)",
    "day": "date", "blob": "binary", "tags": ["string"], "deep": {"pairs": [{"k": "int8"}], "by": ["string", "boolean"]}}"#;
const ROWS: &str = concat!(
    r#"{"id":-9223372036854775808,"big":18446744073709551615,"price":1234567890123456789012345678901234.5678,"ratio":0.1,"#,
    r#""at":"2026-03-01T14:30:00.000000001Z","day":"1969-12-31","blob":"00ff0a","tags":["a\n",null],"#,
    r#""deep":{"pairs":[{"k":-128},null],"by":{"x":true}}}"#,
    "\n",
    r#"{"id":null,"big":null,"price":null,"ratio":NaN,"at":null,"day":null,"blob":"","tags":[],"deep":null}"#,
    "\n"
);

#[test]
fn every_type_goes_there_and_back() {
    let sandbox = with_file("in.jsonl", ROWS);
    sandbox.write("schema", SCHEMA);
    printed(&sandbox, "in.jsonl --to parquet --schema schema -o first");
    printed(&sandbox, "first --to parquet --compress zstd --sort-by at:r -o second");
    printed(&sandbox, "second --map cat --to parquet --schema first/part-00000.parquet -o third");
    assert_eq!(printed(&sandbox, "third"), ROWS);
    assert!(sandbox.files("third") == sandbox.files("first"));
}

/// Many rows with a small integer, and one row among the last.
fn with_late(value: &str) -> Sandbox {
    let usual = "{\"n\":1}\n";
    with_file("in.jsonl", format!("{}{value}\n{}", usual.repeat(300_000), usual.repeat(9)))
}

#[test]
fn a_late_value_widens_the_schema() {
    for late in [r#"{"n":0.5}"#, r#"{"n":18446744073709551615}"#, r#"{"n":1,"new":{"deep":[1]}}"#] {
        let sandbox = with_late(late);
        printed(&sandbox, "in.jsonl --to parquet -o table -D mapreduce.job.maps=3");
        let rows = printed(&sandbox, "table");
        assert_eq!((rows.lines().count(), rows.lines().nth(300_000)), (300_010, Some(late)));
        sandbox.assert_tidy();
    }
}

#[test]
fn a_late_value_that_fits_no_column_names_its_line() {
    let sandbox = with_late(r#"{"n":"1"}"#);
    sandbox
        .run("mr in.jsonl --to parquet -o table")
        .exits(1)
        .says(&["in.jsonl: line 300001", "`n` holds a string"]);
    sandbox.write("in.jsonl", "{\"n\":1}\n{\"n\":1.5}\n").write("schema", r#"{"n": "int64"}"#);
    sandbox
        .run("mr in.jsonl --to parquet --schema schema -o table")
        .exits(1)
        .says(&["in.jsonl: line 2", "1.5"]);
    assert_eq!(sandbox.names(""), ["in.jsonl", "schema"]);
}

#[test]
fn row_groups_are_splits_and_only_the_named_columns_are_read() {
    let sandbox = with_file("in.jsonl", events(200_000));
    printed(&sandbox, "in.jsonl --to parquet --parts 1 -o table -D howdah.memory=16m");
    let all = sandbox.ok(&format!("mr table -o all -v {SMALL_SPLITS}"));
    assert!(all.counter("Launched map tasks") > 1 && all.counter("Map input records") == 200_000);
    let one = sandbox.ok("mr table --columns status -o one -v");
    assert!(one.counter("Bytes Read") * 4 < all.counter("Bytes Read"), "{}", one.stderr);
}

#[test]
fn a_damaged_file_is_named() {
    let sandbox = with_file("in.jsonl", events(1000));
    printed(&sandbox, "in.jsonl --to parquet -o table");
    let bytes = std::fs::read(sandbox.path("table/part-00000.parquet")).unwrap();
    sandbox
        .write("cut.parquet", &bytes[..bytes.len() / 2])
        .write("text.parquet", "a,b\n")
        .write("unnamed", &bytes);
    for name in ["cut.parquet", "text.parquet", "unnamed"] {
        sandbox.run(&format!("mr {name}")).exits(1).says(&[name, "Parquet"]);
    }
}

#[test]
#[ignore = "needs DuckDB, Polars and pyarrow: set HOWDAH_TEST_PYTHON to a Python that has them"]
fn duckdb_polars_and_pyarrow_read_ours_and_we_read_theirs() {
    let python = std::env::var("HOWDAH_TEST_PYTHON").expect("HOWDAH_TEST_PYTHON");
    let (sandbox, script) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mr/peers.py"));
    Ran::of(sandbox.program(python).args([script, HOWDAH])).exits(0).prints(&["all agree"]);
}
