//! Text formats: lines and what is made of them, and files cut at marks, at fixed lengths or not at all.

mod delimited;
mod fixed_length;
mod json_input;
mod json_output;
mod lines;
mod nline;
mod null;
mod output;
mod text;
mod whole_file;
mod window;
mod xml;
mod xml_patterns;

use std::sync::Arc;

use howdah_core::format::{InputFormat, OutputFormat, SplitStrategy};
use howdah_core::{Configuration, Plugin, Registry, Result};

use self::text::TextInput;

howdah_core::register_plugins!(register);

fn input<F: InputFormat + 'static>(
    name: &str,
    summary: &str,
    make: fn(&Configuration) -> Result<F>,
) -> Plugin {
    Plugin::new::<dyn InputFormat>(name, summary, move |context| Ok(Arc::new(make(context.conf())?)))
}

/// Adds the text formats, and the split strategy `nline`.
pub fn register(registry: &mut Registry) -> Result<()> {
    let plugins = [
        input("text", "a record a line, keyed by its offset", TextInput::plain).also(&[
            "org.apache.hadoop.mapred.TextInputFormat",
            "org.apache.hadoop.mapreduce.lib.input.TextInputFormat",
        ]),
        input("key-value", "a record a line, cut into key and value at the first tab", TextInput::key_value)
            .also(&[
                "org.apache.hadoop.mapred.KeyValueTextInputFormat",
                "org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat",
            ]),
        input("tsv", "a record a line, which only LF or CRLF ends", TextInput::unix)
            .also(&[".tsv"])
            .yielding(&["tsv", ".tsv"]),
        input("jsonl", "a row for each line of JSON", TextInput::json)
            .also(&[".jsonl", ".ndjson", ".json"])
            .yielding(&["jsonl", ".jsonl", ".ndjson", ".json"]),
        input("nline", "text, with a set number of lines for each task", TextInput::nline).also(&[
            "org.apache.hadoop.mapred.lib.NLineInputFormat",
            "org.apache.hadoop.mapreduce.lib.input.NLineInputFormat",
        ]),
        input("combine-text", "text, with many files for each task", TextInput::combined).also(&[
            "org.apache.hadoop.mapred.lib.CombineTextInputFormat",
            "org.apache.hadoop.mapreduce.lib.input.CombineTextInputFormat",
        ]),
        input(
            "fixed-length",
            "records of one length, keyed by their offsets",
            fixed_length::FixedLength::new,
        )
        .also(&[
            "org.apache.hadoop.mapred.FixedLengthInputFormat",
            "org.apache.hadoop.mapreduce.lib.input.FixedLengthInputFormat",
        ]),
        input(
            "whole-file",
            "a record and a task for each file, keyed by its path",
            whole_file::WholeFile::new,
        )
        .also(&["WholeFileInputFormat"]),
        input("xml", "what lies from one mark to another, as the key", xml::XmlInput::new).also(&[
            "org.apache.hadoop.streaming.StreamXmlRecordReader",
            "org.apache.hadoop.streaming.mapreduce.StreamXmlRecordReader",
        ]),
        Plugin::new::<dyn SplitStrategy>("nline", "a split for every so many lines", |_| {
            Ok(Arc::new(nline::NLine))
        }),
        Plugin::new::<dyn OutputFormat>("text", "a line a record: key, tab, value", |context| {
            Ok(Arc::new(output::TextOutput::new(context)?))
        })
        .also(&[
            "org.apache.hadoop.mapred.TextOutputFormat",
            "org.apache.hadoop.mapreduce.lib.output.TextOutputFormat",
        ]),
        Plugin::new::<dyn OutputFormat>("jsonl", "a line of JSON for each row", |context| {
            Ok(Arc::new(json_output::JsonOutput::new(context)?))
        })
        .yielding(&["jsonl"]),
        Plugin::new::<dyn OutputFormat>("null", "counts records and drops them", |_| {
            Ok(Arc::new(null::NullOutput))
        })
        .also(&[
            "org.apache.hadoop.mapred.lib.NullOutputFormat",
            "org.apache.hadoop.mapreduce.lib.output.NullOutputFormat",
        ]),
    ];
    registry.add_keys(&[output::TRAILING_TAB]);
    plugins.into_iter().try_for_each(|plugin| registry.add(plugin))
}
