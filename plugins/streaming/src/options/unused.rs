//! Settings that Hadoop would silently ignore in this job.

use howdah_core::conf::is_secret;
use howdah_core::format::InputFormat;
use howdah_core::{Context, Result, keys};

const PARTITIONER: &str = "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";
const COMPARATOR: &str =
    "-D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator";
const DELIMITER: &str = "textinputformat.record.delimiter";
const GROUPING: &str = "mapreduce.job.output.group.comparator.class";
/// How the keys of an input format start, and its name.
const FORMAT_KEYS: [(&str, &str); 4] = [
    ("howdah.csv.", "csv"),
    ("fixedlengthinputformat.", "fixed-length"),
    ("mapreduce.input.keyvaluelinerecordreader.", "key-value"),
    ("mapreduce.input.lineinputformat.", "nline"),
];

/// A sentence for each.
pub fn settings(context: &Context) -> Result<Vec<String>> {
    let conf = context.conf();
    let is_set = |key| conf.get_raw(key).map(|value| value.is_some());
    let mut sentences = Vec::new();
    let needs = [
        ("mapreduce.partition.keypartitioner.options", keys::OLD_PARTITIONER, PARTITIONER),
        ("num.key.fields.for.partition", keys::OLD_PARTITIONER, PARTITIONER),
        ("mapreduce.partition.keycomparator.options", keys::COMPARATOR, COMPARATOR),
    ];
    for (key, reader, remedy) in needs {
        // Any plugin of the user's own may read these keys, and only Hadoop's usual one is known not to.
        let chosen = conf.get_or(reader, "hash")?;
        if is_set(key)? && (chosen == "hash" || chosen.ends_with("HashPartitioner")) {
            sentences.push(format!("{key} is unused without {remedy}"));
        }
    }
    let format = conf.get_or(keys::OLD_INPUT_FORMAT, "text")?;
    let format = context.registry().find::<dyn InputFormat>(format.trim()).map_or("", |plugin| plugin.name());
    if is_set(DELIMITER)? && matches!(format, "csv" | "key-value" | "nline") {
        sentences.push(format!("{DELIMITER} is unused by the input format `{format}`"));
    }
    let has_nline_splits = conf.get_or(keys::SPLIT_STRATEGY, "")? == "nline";
    for (start, reader) in
        FORMAT_KEYS.into_iter().filter(|&(_, reader)| reader != "nline" || !has_nline_splits)
    {
        // Another format may be the user's own, and read any key.
        for key in conf
            .keys()?
            .iter()
            .filter(|key| format == "text" && key.starts_with(start) && conf.is_overlaid(key))
        {
            sentences.push(format!("{key} is unused without -inputformat {reader}"));
        }
    }
    if is_set(GROUPING)? {
        sentences.push(format!("{GROUPING} is unused: a reducer gets each record under its own key"));
    }
    if is_set("mapreduce.map.debug.script")? || is_set("mapreduce.reduce.debug.script")? {
        sentences.push("debug scripts are not run; `howdah replay` runs a failed task again".into());
    }
    for key in conf.keys()?.iter().filter(|key| is_secret(key) && conf.is_overlaid(key)) {
        if !["fs.", "dfs.", "howdah.", "hadoop."].iter().any(|own| key.starts_with(own)) {
            sentences
                .push(format!("{key} looks like a secret, so commands do not get it; pass it with -cmdenv"));
        }
    }
    Ok(sentences)
}
