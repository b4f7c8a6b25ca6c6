//! Settings that have no effect, though they were surely meant to: a mistyped key, or one that needs another.

use super::names::RENAMED;
use super::{Configuration, current_name};
use crate::{Result, keys};

/// The most slips of the hand by which a key is still taken for a known one.
const MOST_SLIPS: usize = 2;

/// Hadoop's keys that users set, beside the renamed ones, and real keys that resemble any of them.
const KNOWN: &[&str] = &[
    keys::FRAMEWORK,
    keys::INPUT_FORMAT,
    keys::INPUT_IGNORE_FOLDERS,
    keys::MARK_SUCCESS,
    keys::OLD_INPUT_FORMAT,
    keys::OLD_OUTPUT_FORMAT,
    keys::OLD_PARTITIONER,
    keys::OUTPUT_FORMAT,
    keys::PARTITIONER,
    keys::STAGING_ROOT,
    keys::JOB_DIR,
    "bzip2.compress.blocksize",
    "fixedlengthinputformat.record.length",
    "fs.local.block.size",
    "fs.trash.interval",
    "hadoop.tmp.dir",
    "io.compression.codec.zstd.level",
    "io.seqfile.compress.blocksize",
    "mapred.child.env",
    "mapred.combiner.class",
    "mapred.mapper.class",
    "mapred.mapper.new-api",
    "mapred.reducer.class",
    "mapred.reducer.new-api",
    "mapreduce.am.max-attempts",
    "mapreduce.job.max.map",
    "mapreduce.job.running.map.limit",
    "mapreduce.job.running.reduce.limit",
    "mapreduce.job.submithostname",
    "mapreduce.job.tags",
    "mapreduce.map.cpu.vcores",
    "mapreduce.output.basename",
    "mapreduce.reduce.cpu.vcores",
    "mapreduce.totalorderpartitioner.naturalorder",
    "mapreduce.totalorderpartitioner.path",
    "num.key.fields.for.partition",
    "stream.combine.streamprocessor",
    "stream.joindelay.milli",
    "stream.map.input",
    "stream.map.input.field.separator",
    "stream.map.input.ignoreKey",
    "stream.map.output",
    "stream.map.output.field.separator",
    "stream.map.streamprocessor",
    "stream.minRecWrittenToEnableSkip_",
    "stream.non.zero.exit.is.failure",
    "stream.num.map.output.key.fields",
    "stream.num.reduce.output.key.fields",
    "stream.reduce.input",
    "stream.reduce.input.field.separator",
    "stream.reduce.output",
    "stream.reduce.output.field.separator",
    "stream.reduce.streamprocessor",
    "stream.stderr.reporter.prefix",
    "textinputformat.record.delimiter",
    "zlib.compress.level",
];

/// The key that `key` is a misspelling of, among Hadoop's and `own`.
pub(crate) fn key_meant<'a>(key: &str, own: &'a [String]) -> Option<&'a str> {
    let renamed = RENAMED.iter().flat_map(|&(old, current)| [old, current]);
    let known = renamed.chain(KNOWN.iter().copied()).chain(own.iter().map(String::as_str));
    // A short word is near to too much, and is more likely a setting of the job's own code.
    if key.len() < 12 || known.clone().any(|name| name == key) {
        return None;
    }
    let plain = key.to_ascii_lowercase().replace(['_', '-'], ".");
    // The old and the new names are easily crossed, as in `mapreduce.reduce.tasks`.
    let crossed = match plain.split_once('.') {
        Some(("mapred", rest)) => Some(format!("mapreduce.{rest}")),
        Some(("mapreduce", rest)) => Some(format!("mapred.{rest}")),
        _ => None,
    };
    let slips = |name: &str| {
        let spellings = std::iter::once(&plain).chain(&crossed);
        let near = spellings.filter(|spelling| may_be_near(spelling, name));
        near.map(|spelling| {
            strsim::osa_distance(spelling, &name.to_ascii_lowercase().replace(['_', '-'], "."))
        })
        .min()
    };
    let (fewest, name) = known.filter_map(|name| Some((slips(name)?, name))).min()?;
    (fewest <= MOST_SLIPS).then(|| current_name(name))
}

/// Every job asks, and measuring the distance to each known key would take a tenth of a small job's time.
fn may_be_near(a: &str, b: &str) -> bool {
    let letters_apart = || {
        let mut counts = [0_isize; 32];
        for (text, step) in [(a, 1), (b, -1)] {
            text.bytes()
                .filter(u8::is_ascii_alphabetic)
                .for_each(|letter| counts[usize::from(letter) % 32] += step);
        }
        counts.iter().map(|count| count.unsigned_abs()).sum::<usize>()
    };
    // A slip takes away at most one letter, and adds at most one.
    a.len().abs_diff(b.len()) <= MOST_SLIPS && letters_apart() <= 2 * MOST_SLIPS
}

/// A sentence for each key that only counts once another is set.
pub(crate) fn idle_settings(conf: &Configuration) -> Result<Vec<String>> {
    let mut sentences = Vec::new();
    if conf.flag(keys::OUTPUT_COMPRESS, false).unwrap_or(true) {
        return Ok(sentences);
    }
    for key in [keys::OUTPUT_CODEC, "mapreduce.output.fileoutputformat.compress.type"] {
        // A site's files may name a codec for the jobs that want one, and say that others do not.
        let is_meant =
            conf.is_overlaid(key) || conf.is_explicit(key)? && !conf.is_explicit(keys::OUTPUT_COMPRESS)?;
        if is_meant && !conf.get_or(key, "")?.trim().eq_ignore_ascii_case("none") {
            sentences.push(format!("{key} is unused without -D {}=true", keys::OUTPUT_COMPRESS));
        }
    }
    Ok(sentences)
}
