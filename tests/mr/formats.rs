//! Files as people save them, and folders of partitions.

use howdah::fs::FsPath;
use howdah::testing::check_input_format;
use howdah::{Configuration, Context, Registry};

use crate::support::Sandbox;
use crate::support::mr::{events, run_script};
use crate::{bash, joined, printed, with_file};

#[test]
fn saved_forms_give_one_result() {
    let sandbox = Sandbox::new();
    let utf16: Vec<u8> = "\u{feff}k,v\r\né,1\r\nb,2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [(&str, &[u8], &str); 7] = [
        ("a.jsonl", "\u{feff}{\"k\":\"é\",\"v\":1}\r\n\r\n  \r\n{\"v\":2,\"k\":\"b\"}".as_bytes(), ""),
        ("b.NDJSON", b"\n{\"\\u006b\":\"\\u00e9\",\"v\":1}\n{\"k\":\"b\",\"v\":2}\n\n", ""),
        ("c", b"{\"k\":\"\xe9\",\"v\":1}\n{\"k\":\"b\",\"v\":2}\n", "--encoding latin1"),
        ("d.csv", "\u{feff}v,k\r\n1,\"é\"\r\n\r\n2,b".as_bytes(), ""),
        ("e.csv", &utf16, "--encoding utf-16"),
        ("f.txt", "k,v\né,1\nb,2\n".as_bytes(), "--from csv"),
        ("g.csv", "k;v\né;1\nb;2\n".as_bytes(), "-D 'howdah.csv.delimiter=;'"),
    ];
    for (name, content, options) in forms {
        sandbox.write(name, content);
        assert_eq!(
            printed(&sandbox, &format!("{name} --columns k,v --sort-by k {options}")),
            "b\t2\né\t1\n",
            "{name}"
        );
    }
    assert_eq!(printed(&sandbox, "a.jsonl d.csv --columns v --group-by k"), "2\n2\n1\n1\n");
}

#[test]
fn utf32_does_not_pass_for_utf16() {
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", Vec::from_iter("\u{feff}a\n".chars().flat_map(|c| u32::from(c).to_le_bytes())));
    sandbox.run("mr in.txt --encoding utf-16").exits(1).says(&["in.txt", "UTF-32"]);
}

#[test]
fn the_input_formats_conform() {
    let sandbox = with_file("in.jsonl", events(40));
    sandbox.write("in.csv", "a,b\n1,\"x\ny\"\n2,\n");
    let context = Context::new(Configuration::defaults(), Registry::linked().unwrap());
    let values = |format, name: &str| {
        let records =
            check_input_format(&context, format, &FsPath::local(sandbox.path(name)).unwrap()).unwrap();
        records.into_iter().map(|(_, value)| value + "\n").collect::<String>()
    };
    assert_eq!(values("jsonl", "in.jsonl"), events(40));
    assert_eq!(values("tsv", "in.jsonl"), events(40));
    assert_eq!(values("csv-rows", "in.csv"), "{\"a\":\"1\",\"b\":\"x\\ny\"}\n{\"a\":\"2\",\"b\":\"\"}\n");
    printed(&sandbox, "in.jsonl --columns user,ts --to parquet -o table");
    assert_eq!(
        values("parquet", "table/part-00000.parquet"),
        printed(&sandbox, "in.jsonl --columns user,ts --to jsonl")
    );
}

#[test]
fn csv_has_one_header_with_every_field() {
    let sandbox = with_file("in.jsonl", events(30_000));
    let sheet = printed(&sandbox, "in.jsonl --to csv");
    assert!(sheet.starts_with("user,ts,status,client,late\n") && sheet.lines().count() == 30_001);
    assert_eq!(sheet.lines().filter(|line| line.ends_with(",true")).count(), 1);
    printed(&sandbox, "in.jsonl --map cat --parts 2 --to csv -o out");
    assert_eq!(joined(&sandbox, "out").matches("user,ts,status,client,late\n").count(), 2);
    sandbox.assert_tidy();
}

#[test]
fn a_partitions_value_stays_a_name() {
    let values = [
        "../up",
        "a/b",
        "",
        ".",
        "_hidden",
        "NULL",
        "__HIVE_DEFAULT_PARTITION__",
        "50%",
        "x=y",
        "é *",
        "\n",
        "007",
    ];
    let mut rows: Vec<String> =
        values.iter().map(|value| format!("{{\"n\":1,\"k\":{}}}\n", serde_json::json!(value))).collect();
    rows.push("{\"n\":1,\"k\":null}\n".into());
    let sandbox = with_file("in.jsonl", rows.concat());
    for format in ["parquet", "jsonl"] {
        printed(&sandbox, &format!("in.jsonl --to {format} --partition-by k -o {format}"));
        assert_eq!(sandbox.names(format).iter().filter(|name| name.starts_with("k=")).count(), rows.len());
        assert_eq!(
            printed(&sandbox, &format!("{format} --sort-by k")),
            printed(&sandbox, "in.jsonl --sort-by k")
        );
    }
    assert_eq!(sandbox.names(""), ["in.jsonl", "jsonl", "parquet"]);
    sandbox.write("long.jsonl", format!("{{\"k\":1}}\n{{\"k\":\"{}\"}}", "x".repeat(300)));
    sandbox
        .run("mr long.jsonl --partition-by k -o out")
        .exits(1)
        .says(&["long.jsonl: line 2", "longer than 255"]);
}

#[test]
fn thousands_of_partitions_need_few_files() {
    let sandbox = with_file(
        "in.jsonl",
        (0..6000).map(|n| format!("{{\"k\":{},\"v\":{n}}}\n", n % 3000)).collect::<String>(),
    );
    bash(
        &sandbox,
        "ulimit -n 256; howdah mr in.jsonl --to parquet --partition-by k -o out -D howdah.memory=32m",
    )
    .exits(0);
    assert_eq!(sandbox.names("out").len(), 3001);
    assert_eq!(printed(&sandbox, "out/k=2999"), "{\"v\":2999,\"k\":2999}\n{\"v\":5999,\"k\":2999}\n");
}

#[test]
fn a_reducer_runs_once_for_each_folder() {
    let sandbox =
        with_file("in.jsonl", "{\"a\":1,\"b\":\"x\"}\n{\"a\":2,\"b\":\"x\"}\n{\"a\":1,\"b\":\"x\"}\n");
    let job = r#"in.jsonl --partition-by a,b --reduce 'echo "{\"n\":$(wc -l)}"'"#;
    printed(&sandbox, &format!("{job} -o lines"));
    assert_eq!(sandbox.read("lines/a=1/b=x/part-00000.jsonl"), "{\"n\":2}\n");
    printed(&sandbox, &format!("{job} --to parquet -o table"));
    assert_eq!(printed(&sandbox, "table"), "{\"n\":2,\"a\":1,\"b\":\"x\"}\n{\"n\":1,\"a\":2,\"b\":\"x\"}\n");
    sandbox.assert_tidy();
}

#[test]
fn the_formats_serve_streaming_and_typed_jobs() {
    let sandbox = with_file("in.jsonl", "{\"a\":1}\n\n{\"a\":2,\"b\":\"x\"}\n");
    sandbox.ok("streaming -input in.jsonl -inputformat jsonl -mapper cat -numReduceTasks 0 -outputformat parquet -output table -D mapreduce.job.maps=1");
    sandbox.ok("streaming -input table -inputformat parquet -mapper 'grep x' -output lines");
    assert_eq!(joined(&sandbox, "lines"), "{\"a\":2,\"b\":\"x\"}\t\n");
    sandbox.ok("run wordcount -inputformat parquet -outputformat jsonl table words");
    assert!(joined(&sandbox, "words").starts_with(r#"{"1":"{\"a\":1,\"b\":null}","2":"1"}"#));
}

#[test]
fn the_script_of_all_runners_passes_here() {
    let sandbox = Sandbox::new();
    let root = sandbox.path("").display().to_string();
    run_script(&sandbox, &root, "-D howdah.resume=true", |line| sandbox.run(line));
}

#[test]
fn lines_with_tabs_become_rows_and_come_back() {
    let row = "{\"s\":\"a\\tb\\nC:\\\\new\",\"n\":1}\n";
    let sandbox = with_file("in.jsonl", row);
    sandbox.write("schema", r#"{"s": "string", "n": "int64"}"#).write("log", "{a} C:\\new\t2\n");
    assert_eq!(printed(&sandbox, "in.jsonl --columns s,n --reduce cat --to jsonl --schema schema"), row);
    printed(&sandbox, "in.jsonl --columns s,n --map cat --to csv -o sheet");
    assert_eq!(printed(&sandbox, "sheet --columns 1"), printed(&sandbox, "in.jsonl --columns s"));
    printed(&sandbox, "log --from text --partition-by 2 --to parquet --schema schema -o table");
    assert_eq!(printed(&sandbox, "table/n=2"), "{\"s\":\"{a} C:\\\\new\",\"n\":2}\n");
    assert_eq!(
        bash(&sandbox, "printf 'a,b\\n1,2\\n' | howdah mr --from csv --columns 2").exits(0).stdout,
        "2\n"
    );
    sandbox.write("empty.jsonl", "");
    printed(&sandbox, "empty.jsonl --to parquet -o none");
    assert_eq!(sandbox.names("none"), ["_SUCCESS"]);
}
