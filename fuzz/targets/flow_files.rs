//! A flow's file, a shell command and a schema are each read or refused. A schema reads back as it prints.
#![no_main]

use howdah_core::table::Schema;

libfuzzer_sys::fuzz_target!(|text: &str| {
    howdah_streaming::command_ingredients(text).for_each(drop);
    if let Ok(schema) = text.parse::<Schema>() {
        assert_eq!(schema.to_string().parse::<Schema>().unwrap(), schema);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    drop(howdah_flow::Flow::read(&howdah_fuzz::context(&[]), file.path()));
});
