//! Input just past a stated limit is refused by name, under a cap on memory and CPU time.

use crate::support::{HOWDAH, Ran, Sandbox};

const COPY: &str = "streaming -input in -output out";

#[track_caller]
fn refused(sandbox: &Sandbox, line: &str, message: &str) {
    let mut shell = sandbox.program("sh");
    shell.args(["-c", r#"ulimit -d 1500000 && ulimit -t 60 && exec "$@""#, "sh", HOWDAH]);
    let ran = Ran::of(shell.args(shlex::split(line).unwrap()).args(["-D", "howdah.memory=64m"]));
    assert!(matches!(ran.status, Some(1 | 5)) && !sandbox.path("out").exists(), "{ran:?}");
    ran.says(&[message]);
}

#[test]
fn sizes_of_a_job() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\nb\n");
    let braces = "{0,1,2,3,4,5,6,7,8,9}".repeat(5);
    for (options, message) in [
        ("-numReduceTasks 100001", "the most is 100000"),
        ("-D howdah.threads=4097", "between 1 and 4096"),
        ("-D howdah.record.max-size=1025m", "between 1 and 1g"),
        ("-D mapreduce.job.max.map=1 -inputformat nline", "mapreduce.job.max.map is 1"),
        (&format!("-input {{a,{braces}}}"), "more than 100000 paths"),
    ] {
        refused(&sandbox, &format!("{COPY} {options}"), message);
    }
    std::fs::File::create(sandbox.path("in")).unwrap().set_len(10_000_001).unwrap();
    let bytewise = "-D howdah.split.strategy=mapreduce -D mapreduce.input.fileinputformat.split.maxsize=1";
    refused(&sandbox, &format!("{COPY} {bytewise}"), "more than 10000000 splits");
}

#[test]
fn what_a_command_writes() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    for (script, options, message) in [
        ("seq -f reporter:counter:g,%g,1 10001 >&2", "", "more than 10000 counters"),
        ("printf 'reporter:counter:g,%01025d,1\\n' 0 >&2", "", "longer than 1024 bytes"),
        ("head -c 201 /dev/zero | tr '\\0' '\\11'; echo", "-io typedbytes", "nested more than 200 deep"),
        (
            "printf 'LongValueSum:k\\t%s\\n' 170141183460469231731687303715884105727 1",
            "-reducer aggregate",
            "does not fit in 128 bits",
        ),
    ] {
        sandbox.script("map", &format!("#!/bin/sh\ncat >/dev/null\n{script}\n"));
        refused(&sandbox, &format!("{COPY} -mapper ./map {options}"), message);
    }
}

#[test]
fn a_line_of_input() {
    let sandbox = Sandbox::new();
    std::fs::File::create(sandbox.path("in")).unwrap().set_len((256 << 20) + 1).unwrap();
    for format in ["text", "whole-file"] {
        let line = format!("{COPY} -inputformat {format} -D howdah.split.strategy=whole-file");
        refused(&sandbox, &line, "longer than 268435456 bytes");
    }
}

#[test]
fn includes_of_a_configuration() {
    let sandbox = Sandbox::new();
    let file = |inside: String| {
        format!(r#"<configuration xmlns:xi="http://www.w3.org/2001/XInclude">{inside}</configuration>"#)
    };
    let include = |number: usize| format!(r#"<xi:include href="{number}.xml"/>"#);
    (0..17).for_each(|depth| _ = sandbox.write(&format!("{depth}.xml"), file(include(depth + 1))));
    sandbox.write("17.xml", file(String::new())).write("many.xml", file(include(17).repeat(1001)));
    sandbox.ok("conf dump -conf 1.xml");
    refused(&sandbox, "conf dump -conf 0.xml", "limit of 16 nested");
    refused(&sandbox, "conf dump -conf many.xml", "1000");
}

#[test]
fn sizes_that_a_file_claims() {
    let sandbox = Sandbox::new();
    for (name, bytes, message) in [
        ("a.zst", &b"\x28\xb5\x2f\xfd\x00\xb0\x01\x00\x00"[..], "a window of 4096 MiB"),
        ("a.snappy", b"\x04\x00\x00\x01\x04\x00\x00\x01", "a.snappy"),
        ("a.lz4", b"\x04\x00\x00\x01\x04\x00\x00\x01", "a.lz4"),
    ] {
        refused(sandbox.write(name, bytes), &format!("streaming -input {name} -output out"), message);
    }
}

#[test]
fn a_fields_number() {
    let selection = "-mapper org.apache.hadoop.mapred.lib.FieldSelectionMapReduce \
        -D mapreduce.fieldsel.map.output.key.value.fields.spec=0-65536:0";
    refused(Sandbox::new().write("in", "a\n"), &format!("{COPY} {selection}"), "0-65536");
}

#[test]
fn past_the_thousandth_map_only_slow_ones_keep_their_input() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n".repeat(1002));
    sandbox.ok(&format!("{COPY} -inputformat nline -numReduceTasks 0"));
    let events: Vec<serde_json::Value> =
        serde_json::from_str(&sandbox.ok("job -events last --json").stdout).unwrap();
    assert_eq!(events.len(), 1002);
    for event in events {
        let index: usize = event["attempt"].as_str().unwrap().rsplit('_').nth(1).unwrap().parse().unwrap();
        let millis = event["finished"].as_u64().unwrap() - event["started"].as_u64().unwrap();
        let has_input = event["figures"]["details"]["input"].is_array();
        assert!(if index < 1000 { has_input } else { !has_input || millis >= 199 }, "{event}");
    }
}
