//! The laboratory as a library, through the example program.

use std::path::Path;

use crate::support::{HOWDAH, Ran, Sandbox};

#[test]
fn the_example_compares_its_own_strategy_with_the_stock_ones() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "one two three\n".repeat(100)).write("in/b", "four\n".repeat(50));
    let mut example = sandbox.program(Path::new(HOWDAH).with_file_name("examples/compare_splits"));
    let ran = Ran::of(example.arg("in")).exits(0);
    let ran =
        ran.prints(&["wordcount on 2 files", "3 runs each", "\nbalanced ", "mapred", "All outputs agree."]);
    let own = ran.stdout.lines().find(|line| line.starts_with("tapering ")).unwrap();
    assert_eq!(own.split_whitespace().nth(3), Some("8"), "four splits of each file: {own}");
    sandbox.assert_tidy();
}
