//! Judges what has changed since a job was staged: is its finished work still right?

use std::collections::{BTreeMap, BTreeSet};

use super::ingredients::{Ingredients, PROGRAM};
use crate::format::{Split, list_input};
use crate::journal::fingerprint::Code;
use crate::{Configuration, Context, Result, bail, keys};

/// Keys that say where and how fast tasks run, not what they write.
const NEUTRAL_KEYS: &[&str] = &[
    keys::ARCHIVES,
    keys::FILES,
    keys::FRAMEWORK,
    keys::INPUT_BINARY,
    keys::JOB_NAME,
    keys::LIBJARS,
    keys::LOCAL_DIR,
    keys::LOG_LINES,
    keys::MARK_SUCCESS,
    keys::MEMORY,
    keys::OUTPUT_OVERWRITE,
    keys::OUTPUT_SYNC,
    keys::PLUGIN_PATH,
    keys::PROGRAM_PATH,
    keys::QUEUE,
    keys::QUIET,
    keys::RECORD_MAX_SIZE,
    keys::REPORT_JSON,
    keys::SKIP_MAX_RECORDS,
    keys::SORT_BUFFER,
    keys::TASK_TIMEOUT,
    keys::THREADS,
    keys::TOKEN_FILE,
    keys::WORKER_BINARY,
    keys::WORKLOAD_IDENTITY,
    "howdah.history.*",
    "howdah.resume*",
    "mapreduce.job.counters.max",
    "mapreduce.job.running.*",
    "mapreduce.map.cpu.vcores",
    "mapreduce.map.maxattempts",
    "mapreduce.map.memory.mb",
    "mapreduce.reduce.cpu.vcores",
    "mapreduce.reduce.maxattempts",
    "mapreduce.reduce.memory.mb",
];

/// Keys that shape the parts, which reducers write if the job has any.
const REDUCE_KEYS: &[&str] = &[
    keys::LAZY_OUTPUT_FORMAT,
    keys::OLD_OUTPUT_FORMAT,
    keys::OUTPUT_FORMAT,
    keys::OUTPUT_SEPARATOR,
    "howdah.output.schema*",
    "mapreduce.output.fileoutputformat.compress*",
    "mapreduce.reduce.*",
];

fn covers(pattern: &str, key: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == key, |stem| key.starts_with(stem))
}

/// Whether `key` only says where and how fast tasks run, or whether they give up.
pub fn is_neutral(key: &str) -> bool {
    NEUTRAL_KEYS.iter().any(|pattern| covers(pattern, key))
}

/// Refuses a setting that may shape map output. Tells whether one that shapes reducers' output has changed.
///
/// A job's code can read any key, so one that is not known to be harmless counts as the mapper's.
pub(crate) fn check_settings(old: &Configuration, new: &Context, runner: &str) -> Result<bool> {
    let (own, conf) = (Ingredients::of(new)?.reduce_keys, new.conf());
    let (has_reducers, runners_keys) =
        (old.parse::<usize>(keys::REDUCES)? != Some(0), format!("howdah.{runner}.*"));
    let mut is_reducer_changed = false;
    for key in old.keys()?.into_iter().chain(conf.keys()?).collect::<BTreeSet<_>>() {
        let is_listed = |patterns: &[&str]| patterns.iter().any(|pattern| covers(pattern, &key));
        if crate::conf::is_secret(&key) || old.get_raw(&key)? == conf.get_raw(&key)? {
            continue;
        }
        if is_neutral(&key) || covers(&runners_keys, &key) {
            continue;
        }
        if !has_reducers || !(is_listed(REDUCE_KEYS) || own.iter().any(|pattern| covers(pattern, &key))) {
            let shown = |conf: &Configuration| {
                Result::<_>::Ok(conf.get_public(&key)?.map_or("not set".into(), |value| format!("{value:?}")))
            };
            bail!(
                Changed,
                "{key} was {} and is now {}, which may change map output",
                shown(old)?,
                shown(conf)?
            );
        }
        is_reducer_changed = true;
    }
    Ok(is_reducer_changed)
}

/// Refuses a changed file that a mapper may use, unless the user vouches for the maps. Tells whether any changed.
pub(crate) fn check_code(old: &Code, new: &Code, is_same_mapper: bool) -> Result<bool> {
    let changed: Vec<(&str, bool)> = old.unlike(new).chain(new.unlike(old)).collect();
    match changed.iter().find(|(_, is_for_reducers_only)| !is_for_reducers_only && !is_same_mapper) {
        Some((name, _)) => bail!(
            Changed,
            "{name} has changed, and the mapper {}; if map output is the same as before, add --same-mapper",
            if *name == PROGRAM { "is part of it" } else { "may use it" }
        ),
        None => Ok(!changed.is_empty()),
    }
}

/// Refuses input that is not what the splits were planned on.
pub(crate) fn check_input(context: &Context, splits: &[Split]) -> Result<()> {
    let ranges = splits.iter().flat_map(|split| &split.ranges);
    let planned: BTreeMap<_, _> =
        ranges.map(|range| (&range.path, (range.file_len, &range.version))).collect();
    let files = list_input(context)?;
    for (_, file) in &files {
        match planned.get(&file.path) {
            Some(&then) if then != (file.len, &file.version) => {
                bail!(Changed, "the input {} has changed", file.path)
            }
            None if file.len > 0 => bail!(Changed, "the input {} is new", file.path),
            _ => {}
        }
    }
    let present: BTreeSet<_> = files.iter().map(|(_, file)| &file.path).collect();
    match planned.keys().find(|path| !present.contains(*path)) {
        Some(path) => bail!(Changed, "the input {path} is gone"),
        None => Ok(()),
    }
}
