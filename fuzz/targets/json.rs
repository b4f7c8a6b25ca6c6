//! The JSON scanner and its two short cuts agree with `serde_json`, line after line.
#![no_main]

use std::fmt;

use howdah_core::table::{FieldFinder, Json, JsonChecker, JsonKind, find_fields, write_json_string};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// An object's members in order, namesakes included.
struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

/// An error means that some name has half a surrogate pair, which only Howdah reads.
fn field<'a>(row: &'a str, name: &str) -> serde_json::Result<Option<&'a str>> {
    if !row.trim_start().starts_with('{') {
        return Ok(None);
    }
    for (member, value) in serde_json::Deserializer::from_str(row).deserialize_map(Members)? {
        let found = match name.strip_prefix(&member) {
            Some("") => Some(value.get()),
            Some(rest) if rest.starts_with('.') => field(value.get(), &rest[1..])?,
            _ => None,
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

fn check_string(value: Json<'_>) {
    let Ok(wanted) = serde_json::from_slice::<String>(value.bytes()) else { return };
    assert_eq!(value.text().unwrap(), wanted.as_bytes());
    let mut written = Vec::new();
    write_json_string(&mut written, wanted.as_bytes());
    assert_eq!(serde_json::from_slice::<String>(&written).unwrap(), wanted);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, text)) = bytes.split_first() else { return };
    let names = [&["a"][..], &["b", "a"], &["a.b", "b"], &["a", "a.b"], &["a.b.a"]][usize::from(choice) % 5];
    let (mut checker, mut finder) = (JsonChecker::default(), FieldFinder::default());
    names.iter().for_each(|name| finder.add(name));
    for line in text.split(|&byte| byte == b'\n') {
        let parsed = Json::parse(line);
        assert_eq!(checker.accepts(line), parsed.is_ok());
        let (mut quick, mut slow) = (vec![None; names.len()], vec![None; names.len()]);
        let searches = [finder.find(line, &mut quick), find_fields(line, names, &mut slow)];
        // Howdah also takes other encodings and Python's words for odd numbers, and has a limit of depth.
        let is_plain = |row: &&str| {
            !row.contains("NaN") && !row.contains("Infinity") && row.matches(['[', '{']).count() < 128
        };
        let Some(row) = str::from_utf8(line).ok().filter(is_plain) else { continue };
        assert_eq!(parsed.is_ok(), serde_json::from_str::<&RawValue>(row).is_ok());
        if parsed.is_err() {
            continue;
        }
        searches.into_iter().for_each(Result::unwrap);
        for (name, found) in names.iter().zip(quick.into_iter().zip(slow)) {
            let Ok(wanted) = field(row, name) else { continue };
            assert_eq!([found.0, found.1].map(|own| own.map(Json::bytes)), [wanted.map(str::as_bytes); 2]);
            found.0.into_iter().filter(|value| value.kind() == JsonKind::String).for_each(check_string);
        }
    }
});
