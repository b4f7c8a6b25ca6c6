//! What holds when nobody has said anything: default values, and stand-ins for the JVM's system properties.

use std::env;
use std::path::{self, PathBuf};
use std::sync::Arc;

use super::current_name;
use super::layers::Setting;
use crate::host;

/// The origin of a built-in default. It is stored in `job.xml`, and recognised when that is read back.
const BUILT_IN: &str = "howdah-default";

/// The origin of a plain `set`, in Hadoop's word.
pub(super) const PROGRAM: &str = "programmatically";

const DEFAULTS: &[(&str, &str)] = &[
    ("fs.defaultFS", "file:///"),
    ("fs.local.block.size", "33554432"),
    ("fs.trash.interval", "0"),
    ("hadoop.tmp.dir", "/tmp/hadoop-${user.name}"),
    ("mapreduce.client.submit.file.replication", "10"),
    ("mapreduce.cluster.local.dir", "${hadoop.tmp.dir}/mapred/local"),
    ("mapreduce.fileoutputcommitter.marksuccessfuljobs", "true"),
    ("mapreduce.framework.name", "local"),
    ("mapreduce.job.counters.max", "10000"),
    ("mapreduce.job.max.map", "-1"),
    ("mapreduce.job.max.split.locations", "15"),
    ("mapreduce.job.queuename", "default"),
    ("mapreduce.job.reduces", "1"),
    ("mapreduce.jobtracker.staging.root.dir", "${hadoop.tmp.dir}/mapred/staging"),
    ("mapreduce.map.maxattempts", "4"),
    ("mapreduce.output.fileoutputformat.compress", "false"),
    ("mapreduce.reduce.maxattempts", "4"),
    ("mapreduce.task.timeout", "600000"),
];

/// What earlier releases wrote into `job.xml` as defaults.
const FORMER_DEFAULTS: &[(&str, &str)] = &[("mapreduce.job.counters.max", "120")];

pub(super) fn settings() -> impl Iterator<Item = Setting> {
    let origin: Arc<str> = BUILT_IN.into();
    DEFAULTS.iter().map(move |&(key, value)| Setting::new(key, Some(value.into()), origin.clone()))
}

/// What holds for `key` when nobody has set it.
pub(super) fn setting_of(key: &str) -> Setting {
    let found = DEFAULTS.iter().find(|&&(name, _)| name == current_name(key));
    Setting::new(key, found.map(|&(_, value)| value.into()), BUILT_IN.into())
}

/// Whether this is a built-in default, or a copy in a `job.xml` whose value nobody has edited.
pub(super) fn is_default(setting: &Setting) -> bool {
    let pair = (current_name(&setting.name), setting.value.as_deref().unwrap_or_default());
    setting.provenance().next() == Some(BUILT_IN)
        && (DEFAULTS.contains(&pair) || FORMER_DEFAULTS.contains(&pair))
}

pub(super) fn system_property(name: &str) -> Option<String> {
    let text = |path: PathBuf| path.to_string_lossy().into_owned();
    Some(match name {
        "user.name" => host::user_name(),
        "user.home" => text(env::home_dir()?),
        "user.dir" => text(env::current_dir().ok()?),
        "java.io.tmpdir" => text(env::temp_dir()),
        "file.separator" => path::MAIN_SEPARATOR_STR.into(),
        "path.separator" => ":".into(),
        "line.separator" => "\n".into(),
        "file.encoding" => "UTF-8".into(),
        _ => return None,
    })
}
