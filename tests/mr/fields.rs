//! Grouping, sorting and picking by fields.

use std::collections::BTreeMap;

use crate::support::mr::events;
use crate::{SMALL_SPLITS, bash, joined, printed, with_file};

#[test]
fn the_order_is_that_of_a_stable_sort_in_any_number_of_parts() {
    let mut random = fastrand::Rng::with_seed(3);
    let line =
        |number| format!("{number}\tk{}\t{}e{}\n", random.u8(..20), random.i8(-9..9), random.i8(-2..3));
    let sandbox = with_file("in", (0..12_000).map(line).collect::<String>());
    for (fields, keys) in [("3:n:r", "-k3,3gr"), ("2,3:n", "-k2,2 -k3,3g"), ("2:r", "-k2,2r")] {
        let expected = bash(&sandbox, &format!("sort -s {keys} in")).exits(0).stdout;
        assert!(printed(&sandbox, &format!("in --sort-by {fields} {SMALL_SPLITS}")) == expected, "{fields}");
        let first: String = expected.split_inclusive('\n').take(700).collect();
        assert!(printed(&sandbox, &format!("in --sort-by {fields} {SMALL_SPLITS} --limit 700")) == first);
        for mapper in ["", "--map cat"] {
            printed(
                &sandbox,
                &format!("in {mapper} --sort-by {fields} --parts 3 {SMALL_SPLITS} -o out --overwrite"),
            );
            assert!(joined(&sandbox, "out") == expected, "{fields} {mapper}");
            assert_eq!(sandbox.files("out").values().filter(|part| part.len() > 20_000).count(), 3);
        }
    }
    sandbox.assert_tidy();
}

#[test]
fn a_group_reaches_one_reducer_in_order_whatever_stores_it() {
    let sandbox = with_file("in.jsonl", events(5000));
    let mut times = BTreeMap::<String, Vec<u64>>::new();
    for event in events(5000).lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()) {
        times.entry(event["user"].as_str().unwrap().into()).or_default().push(event["ts"].as_u64().unwrap());
    }
    let line = |(user, times): (&String, &Vec<u64>)| {
        format!("{user} {} {}", times.iter().min().unwrap(), times.len())
    };
    let expected: Vec<String> = times.iter().map(line).collect();
    sandbox.write(
        "first.awk",
        "$1 != u { if (n) print u, t, n; u = $1; t = $2; n = 0 } { n++ } END { print u, t, n }",
    );
    printed(&sandbox, "in.jsonl --to parquet -o table");
    printed(&sandbox, "in.jsonl --to csv --compress gzip -o sheet");
    for input in [
        "in.jsonl --sort-by ts",
        "table --sort-by 2",
        "sheet --sort-by ts:n",
        "in.jsonl --sort-by ts:n --combine cat",
    ] {
        let job = format!(
            "{input} --columns user,ts --group-by user --reduce 'awk -f first.awk' --parts 3 {SMALL_SPLITS}"
        );
        let mut lines: Vec<String> = printed(&sandbox, &job).lines().map(Into::into).collect();
        lines.sort();
        assert_eq!(lines, expected, "{input}");
    }
}

#[test]
fn json_compares_by_type_and_keeps_its_bytes() {
    let lines = [
        r#"{ "b":1 }"#,
        r#"{"a":null}"#,
        r#"{"a": -1e3}"#,
        r#"{"\u0061":9}"#,
        r#"{"b":0,"a":10.0}"#,
        r#"{"a":"10"}"#,
        r#"{"a":"9"}"#,
    ];
    let sandbox = with_file("in", [6, 4, 0, 5, 3, 1, 2].map(|index| format!("{}\n", lines[index])).concat());
    assert_eq!(printed(&sandbox, "in --sort-by a"), lines.join("\n") + "\n");
    assert_eq!(printed(&sandbox, "in --sort-by a:n --columns a"), "\n\n-1e3\n9\n9\n10.0\n10\n");
    printed(&sandbox, "in --sort-by a -o out");
    assert_eq!(sandbox.names("out"), ["_SUCCESS", "part-00000.jsonl"]);
}

#[test]
fn commands_read_lines_as_they_are_and_columns_with_escapes() {
    let sandbox = with_file("in", "b\rc\t\\\n\nno tab\n");
    assert_eq!(printed(&sandbox, "in --map cat --reduce cat"), "b\rc\t\\\n\nno tab\n");
    assert_eq!(printed(&sandbox, "in --to tsv"), "b\rc\t\\\n\nno tab\n");
    assert_eq!(printed(&sandbox, "in --columns 2,1"), "\\\tb\rc\n\t\n\tno tab\n");
    sandbox.write("rows", r#"{"s": "a\tb\n\\é", "o": {"k": [1, "x"]}, "n": null}"#);
    assert_eq!(printed(&sandbox, "rows --columns s,n,o.k --map cat"), "a\\tb\\n\\\\é\t\t[1, \"x\"]\n");
    assert_eq!(printed(&sandbox, "rows --columns o.k,n --to jsonl"), "{\"o.k\":[1, \"x\"],\"n\":null}\n");
    assert_eq!(
        printed(&sandbox, r#"in --map 'A=${HOME:+x}; cat >/dev/null; echo "${A} \${B}"'"#),
        "x ${B}\n"
    );
}

#[test]
fn a_combiner_shrinks_what_mappers_print() {
    let sandbox = with_file("in", "a b a\nc a b\n".repeat(5000));
    sandbox.write(
        "sum.awk",
        "$1 != k { if (n) print k \"\\t\" n; k = $1; n = 0 } { n += $2 } END { print k \"\\t\" n }",
    );
    let job = r#"mr in --map "tr ' ' '\n' | sed 's/$/\t1/'" --group-by 1 --combine 'awk -f sum.awk' --reduce 'awk -f sum.awk' -v"#;
    let ran = sandbox.ok(&format!("{job} {SMALL_SPLITS}"));
    assert_eq!(ran.stdout, "a\t15000\nb\t10000\nc\t5000\n");
    assert_eq!(ran.counter("Reduce input records"), 3 * ran.counter("Launched map tasks"));
}

#[test]
fn parts_keep_input_order() {
    let lines: String = (0..20_000).map(|number| format!("{number}\n")).collect();
    let sandbox = with_file("in/a", &lines);
    sandbox.write("in/b", "last");
    assert!(printed(&sandbox, &format!("in {SMALL_SPLITS}")) == lines.clone() + "last\n");
    for parts in [1, 3, 7] {
        printed(&sandbox, &format!("in --parts {parts} -o out --overwrite"));
        assert!(joined(&sandbox, "out") == lines.clone() + "last\n");
        assert_eq!(sandbox.files("out").values().filter(|part| !part.is_empty()).count(), parts);
    }
    assert_eq!(printed(&sandbox, "in --map 'wc -l'"), "20001\n");
    assert_eq!(printed(&sandbox, "in --per-file --map 'head -1'"), "0\nlast\n");
    assert_eq!(printed(&sandbox, &format!("in --map 'grep 19999' --reduce 'wc -l' {SMALL_SPLITS}")), "1\n");
}

#[test]
fn text_that_is_no_number_sorts_first_with_a_warning() {
    let sandbox = with_file("in", "2\nn/a\n-1\n\n");
    let ran = sandbox.ok("mr in --sort-by 1:n").says(&["a value of `1` is no number"]);
    assert_eq!(ran.stdout, "n/a\n\n-1\n2\n");
}

#[test]
fn numbers_that_are_compared_as_text_are_warned_of() {
    let sandbox = with_file("in/orders.csv", "id,amount,zip\n7,9.5,10115\n8,120,01067\n");
    sandbox.write("in/clicks.jsonl", "{\"id\": 7}\n{\"id\": 9}\n");
    sandbox.ok("mr in/orders.csv --sort-by amount:r --limit 1").says(&["sort by `amount:n`"]);
    assert_eq!(printed(&sandbox, "in/orders.csv --columns id --sort-by amount:n:r --limit 1"), "8\n");
    assert_eq!(printed(&sandbox, "in/orders.csv --columns id --sort-by zip"), "8\n7\n");

    sandbox.ok("mr in --columns id --group-by id --reduce uniq").says(&["group by `id:n`"]);
    assert_eq!(printed(&sandbox, "in --columns id --group-by id:n --reduce uniq"), "7\n8\n9\n");
}

#[test]
fn a_number_past_the_columns_is_refused() {
    let sandbox = with_file("in.csv", "a,b,c\n1,2,3\n");
    assert_eq!(printed(&sandbox, "in.csv --columns c,a --group-by 2"), "3\t1\n");
    sandbox.run("mr in.csv --columns c,a --group-by 3").exits(1).says(&["they are only 2"]);
}
