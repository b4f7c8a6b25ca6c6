//! The settings that can change a result, and the program that computes it.

use std::collections::BTreeMap;

use howdah_core::conf::is_secret;
use howdah_core::for_flows::is_neutral;
use howdah_core::fs::FsPath;
use howdah_core::job::JobClient;
use howdah_core::protocol::SubmissionProtocol;
use howdah_core::protocol::worker::WorkerProgram;
use howdah_core::registry::PluginKind;
use howdah_core::{Configuration, Context, Plugin, Result, keys};

use crate::digest::{self, Digest};
use crate::files::{content_digest, stamp_all};
use crate::node::ENV_PREFIX;

/// Keys of storage, of clusters and of flows themselves. They say how to reach files, not what is made of them.
const NEUTRAL_FAMILIES: [&str; 24] = [
    "dfs.",
    "fs.",
    "hadoop.",
    "howdah.cache.",
    "howdah.dry-run",
    "howdah.flow.",
    "howdah.hadoop.",
    "howdah.hdfs.",
    "howdah.memory.",
    "howdah.object.",
    "howdah.tracker.",
    "ipc.",
    "mapreduce.job.acl-",
    "mapreduce.jobtracker.",
    "mapreduce.map.speculative",
    "mapreduce.reduce.speculative",
    "yarn.",
    // Submission fills these in.
    keys::JOB_DIR,
    keys::JOB_ID,
    keys::PROGRAM_BINARY,
    "howdah.staged.",
    "mapred.queue.",
    "mapreduce.job.cache.",
    "mapreduce.job.submithostname",
];
/// A resumed job may change these, as it keeps only tasks that succeeded. They decide which do.
const NOT_NEUTRAL: [&str; 3] = ["howdah.input.binary", keys::RECORD_MAX_SIZE, keys::SKIP_MAX_RECORDS];

/// What each thing that a result rests on is like now, under the words that a reason uses for it.
pub type Parts = BTreeMap<String, Digest>;

/// A job's code can read any key, so one that is not known to be harmless counts.
pub fn matters(context: &Context, key: &str) -> bool {
    // What a runner does before a task starts, such as loading a module, is code.
    let is_runners = |(runner, rest): (&str, &str)| {
        let kinds = [<dyn SubmissionProtocol>::KIND, <dyn WorkerProgram>::KIND];
        // A namesake of another kind may read these keys too.
        let is_namesake = |plugin: &&Plugin| plugin.name() == runner && !kinds.contains(&plugin.kind());
        rest != "setup"
            && context.registry().find::<dyn SubmissionProtocol>(runner).is_some()
            && !context.registry().plugins().iter().any(is_namesake)
    };
    let is_harmless = is_neutral(key)
        || NEUTRAL_FAMILIES.iter().any(|family| key.starts_with(family))
        || key.strip_prefix("howdah.").and_then(|tail| tail.split_once('.')).is_some_and(is_runners)
        || key.starts_with("howdah.") && !key.starts_with("howdah.streaming.") && is_secret(key);
    NOT_NEUTRAL.contains(&key) || !is_harmless
}

/// Those of `keys` that matter, with their references filled in.
pub fn parts_of(
    context: &Context,
    conf: &Configuration,
    keys: impl Iterator<Item = String>,
) -> Result<Parts> {
    let part = |key: String| {
        // A reference that cannot be filled in fails the job, if it is ever read.
        let value = if is_secret(&key) { conf.get(&key) } else { conf.get_public(&key) }
            .or_else(|_| conf.get_raw(&key))?;
        Ok((
            key.strip_prefix(ENV_PREFIX).map_or(format!("the setting {key}"), |name| format!("${name}")),
            digest::of(&value)?,
        ))
    };
    keys.filter(|key| matters(context, key)).map(part).collect()
}

/// What all steps share. The client takes it, as the copies that a cluster runs are new each time.
///
/// It travels in `job.xml`, so it holds nothing of any secret.
pub fn shared_parts(context: &Context, client: &JobClient) -> Result<Parts> {
    let conf = context.conf();
    let explicit =
        conf.keys()?.into_iter().filter(|key| !is_secret(key) && conf.is_explicit(key).unwrap_or(true));
    let mut parts = parts_of(context, conf, explicit)?;
    if let Some(image) = client.configured()?.get_raw(keys::TASK_IMAGE)? {
        parts.insert("the image".into(), digest::of(&image)?);
    }
    if conf.is_overlaid(keys::REDUCES) {
        // Only then does it hold for commands too.
        parts.entry(format!("the setting {}", keys::REDUCES)).or_default().push('D');
    }
    let chosen = [keys::WORKER_BINARY, keys::PROGRAM_PATH].map(|key| conf.get(key).ok().flatten());
    let programs = chosen
        .into_iter()
        .flatten()
        .filter_map(|path: String| context.storage().status(&FsPath::local(path).ok()?).ok());
    // By this name it is the one that runs, even once another build has taken its place.
    let found = programs.chain([context.storage().status(&FsPath::new("file", "", "/proc/self/exe"))?]);
    let stamps: Vec<_> = stamp_all(context, found.collect())?.into_iter().map(|file| file.stamp).collect();
    parts.insert("the program".into(), digest::of(&stamps)?);
    for library in context.registry().libraries() {
        let part = parts.entry(format!("the plugin {}", library.name())).or_default();
        *part += &content_digest(context, library)?;
    }
    Ok(parts)
}
