//! Each row of a CSV file is JSON with the values that the `csv` crate reads, and JSON lines read alike in any cut.
#![no_main]

use howdah_fuzz::{context, read};
use serde_json::{Map, Value};

fn check_csv(text: &[u8]) {
    let context = context(&[("howdah.csv.delimiter", ",")]);
    let with_header = [b"a,b\n", text].concat();
    let Ok(rows) = read(&context, "csv-rows", &with_header, &[]) else { return };
    let Ok(wanted) = csv::Reader::from_reader(&*with_header).into_records().collect::<Result<Vec<_>, _>>()
    else {
        return;
    };
    let parse = |row: &Vec<u8>| {
        let json = &row[row.iter().position(|&byte| byte == b'{').unwrap()..];
        let fields: Map<String, Value> = serde_json::from_slice(json).unwrap();
        ["a", "b"].map(|name| fields[name].as_str().unwrap_or_default().to_owned())
    };
    let wanted: Vec<_> = wanted.iter().map(|row| [row[0].to_owned(), row[1].to_owned()]).collect();
    assert_eq!(rows.iter().map(parse).collect::<Vec<_>>(), wanted);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[choice, cut], text)) = bytes.split_first_chunk() else { return };
    if choice % 2 == 0 {
        return check_csv(text);
    }
    let (context, format) = (context(&[]), if choice % 4 == 1 { "jsonl" } else { "tsv" });
    read(&context, format, b"", &[]).unwrap();
    if let Ok(whole) = read(&context, format, text, &[]) {
        assert_eq!(read(&context, format, text, &[usize::from(cut).min(text.len())]).unwrap(), whole);
    }
});
