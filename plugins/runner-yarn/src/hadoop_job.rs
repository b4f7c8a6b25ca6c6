//! The job as Hadoop sees it: a Pipes job that stands for one of Howdah's, or a plain Java job.

use std::time::Duration;

use howdah_core::fs::{CreateOptions, FsPath};
use howdah_core::job::warn;
use howdah_core::{Configuration, Context, Result, ResultExt, bail, keys};

use crate::cache::{self, Cached};
use crate::containers;

const JAR: &str = "mapreduce.job.jar";
/// A container takes seconds to start, so a task should have seconds of work.
const SHARE: &str = "256m";

const PIPES: [(&str, &str); 12] = [
    ("mapred.mapper.new-api", "false"),
    ("mapred.reducer.new-api", "false"),
    ("mapred.map.runner.class", "org.apache.hadoop.mapred.pipes.PipesMapRunner"),
    ("mapred.reducer.class", "org.apache.hadoop.mapred.pipes.PipesReducer"),
    (keys::OLD_PARTITIONER, "org.apache.hadoop.mapred.pipes.PipesPartitioner"),
    (keys::OLD_INPUT_FORMAT, "org.apache.hadoop.mapred.pipes.PipesNonJavaInputFormat"),
    (keys::OLD_OUTPUT_FORMAT, "org.apache.hadoop.mapred.lib.NullOutputFormat"),
    ("mapreduce.job.output.key.class", "org.apache.hadoop.io.BytesWritable"),
    ("mapreduce.job.output.value.class", "org.apache.hadoop.io.BytesWritable"),
    // A Pipes child needs a container's folder to itself.
    ("mapreduce.job.ubertask.enable", "false"),
    // The engine holds the job to its own limit, and Hadoop's would fail it for those that are only shown.
    ("mapreduce.job.counters.max", "20000"),
    ("mapreduce.job.counters.groups.max", "20000"),
];

pub fn is_java(conf: &Configuration) -> Result<bool> {
    Ok(conf.get_raw(keys::PROGRAM)?.is_none())
}

fn set_unless_set(conf: &mut Configuration, key: &str, value: impl ToString) -> Result<()> {
    if conf.get_raw(key)?.is_none() {
        conf.set(key, value);
    }
    Ok(())
}

/// Fits a job's settings before its splits are planned.
pub fn configure(conf: &mut Configuration) -> Result<()> {
    if conf.flag(keys::RESUME, false)? {
        warn(format_args!("{} has no effect on YARN, whose master keeps finished tasks", keys::RESUME));
    }
    if !is_java(conf)? {
        conf.set(keys::OPAQUE_SPLITS, true);
        return set_unless_set(conf, keys::SPLIT_SHARE, SHARE);
    }
    if conf.flag(keys::OUTPUT_OVERWRITE, false)? {
        bail!(Unsupported, "a Java job cannot replace its output; remove it first");
    }
    // Hadoop's client chooses the new API unless a class of the old one is named.
    for side in ["mapper", "reducer"] {
        let is_new = conf.get_raw(&format!("mapred.{side}.class"))?.is_none();
        set_unless_set(conf, &format!("mapred.{side}.new-api"), is_new)?;
    }
    let jar = conf.get_or(JAR, "Java job")?;
    set_unless_set(conf, keys::JOB_NAME, jar.rsplit('/').next().unwrap_or_default())
}

/// A `job.xml`, and the files that it names.
pub struct HadoopJob {
    pub conf: Configuration,
    /// What the master needs beside `job.xml`.
    pub for_master: Vec<Cached>,
    pub has_framework: bool,
}

impl HadoopJob {
    /// What the user and the site files set. Howdah's defaults must not hide a node's own settings.
    fn new(context: &Context, staging: &FsPath, is_kept: impl Fn(&str) -> bool) -> Result<Self> {
        let (ours, mut conf) = (context.conf(), Configuration::defaults());
        conf.keys()?.iter().for_each(|key| conf.unset(key));
        for key in ours.keys()? {
            if ours.is_explicit(&key)? && is_kept(&key) {
                conf.set(&key, ours.get_raw(&key)?.unwrap_or_default());
            }
        }
        // The master works out the staging folder from these and the user's name.
        let root = std::iter::successors(staging.parent(), FsPath::parent).nth(2);
        root.iter().for_each(|root| conf.set(crate::records::STAGING_ROOT, root.path()));
        conf.set(keys::DEFAULT_FS, FsPath::new(staging.scheme(), staging.authority(), "/"));
        conf.set(keys::FRAMEWORK, "yarn");
        conf.set(keys::REDUCES, ours.require(keys::REDUCES)?);
        conf.set(
            "hadoop.http.filter.initializers",
            "org.apache.hadoop.yarn.server.webproxy.amfilter.AmFilterInitializer",
        );
        if let Some(timeout) = ours.duration(keys::TASK_TIMEOUT, Duration::from_millis(1))? {
            conf.set(keys::TASK_TIMEOUT, timeout.as_millis().min(i32::MAX as u128));
        }
        let for_master: Vec<_> = Cached::framework(context)?.into_iter().collect();
        Ok(Self { conf, has_framework: !for_master.is_empty(), for_master })
    }

    /// The first of `files` is what Pipes starts.
    pub fn pipes(context: &Context, staging: &FsPath, mut files: Vec<Cached>) -> Result<Self> {
        // Records and output are the engine's business. With no output folder, Hadoop's committer does nothing.
        let is_about_records = |key: &str| {
            let starts = |starts: &[&str]| starts.iter().any(|start| key.starts_with(start));
            key.ends_with(".class") && starts(&["mapred.", "mapreduce.job.", "mapreduce.map.output."])
                || starts(&[
                    "mapreduce.output.",
                    "mapreduce.pipes.",
                    "mapreduce.map.skip.",
                    "mapreduce.reduce.skip.",
                ])
                || key.starts_with("mapreduce.map.output.compress") && context.conf().is_overlaid(key)
                || key == JAR
        };
        let mut job = Self::new(context, staging, |key| !is_about_records(key))?;
        let conf = &mut job.conf;
        PIPES.iter().for_each(|(key, value)| conf.set(key, value));
        containers::shrink_jvms(context.conf(), conf)?;
        // The engine times its children; Hadoop's clock also runs while a JVM starts.
        if conf.parse::<u64>(keys::TASK_TIMEOUT)?.is_some_and(|millis| (1..60_000).contains(&millis)) {
            conf.set(keys::TASK_TIMEOUT, 60_000);
        }
        set_unless_set(conf, "mapreduce.task.io.sort.factor", 64)?;
        set_unless_set(conf, "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", 250)?;
        // Maps are short, and an early reducer would sit in a container that they could use.
        set_unless_set(conf, "mapreduce.job.reduce.slowstart.completedmaps", 0.8)?;
        let lean_master = format!("-Xmx1024m -XX:TieredStopAtLevel=1 {}", containers::SMALL_CLASS_SPACE);
        set_unless_set(conf, "yarn.app.mapreduce.am.command-opts", lean_master)?;
        files.extend(cache::shipped(context, staging)?.into_iter().chain(job.for_master.clone()));
        cache::announce(conf, &files);
        Ok(job)
    }

    /// Stages the jar too, if it is on this machine.
    pub fn java(context: &Context, staging: &FsPath) -> Result<Self> {
        let (ours, storage, mut job) =
            (context.conf(), context.storage(), Self::new(context, staging, |_| true)?);
        for key in ours.secrets()?.keys().filter(|key| !key.starts_with("howdah.")) {
            warn(format_args!("{key} looks like a secret, so it is left out of the Java job's job.xml"));
        }
        job.conf.set(keys::OUTPUT_DIR, storage.qualify(&ours.require(keys::OUTPUT_DIR)?)?);
        for (key, is_archive) in [(keys::CACHE_FILES, false), (keys::CACHE_ARCHIVES, true)] {
            for item in ours.list(key)? {
                job.for_master.push(Cached::of_item(context, &item, is_archive)?);
            }
        }
        cache::announce(&mut job.conf, &job.for_master);
        if let Some(jar) = ours.parse::<String>(JAR)? {
            let mut path = if jar.contains(":/") { storage.qualify(&jar)? } else { FsPath::local(jar)? };
            let found = storage.status(&path).context(|| JAR)?;
            if path.scheme() == "file" {
                path = staging.join("job.jar");
                storage.copy(&found, &path, &CreateOptions::overwriting())?;
            }
            job.conf.set(JAR, &path);
            job.for_master.push(Cached::file(context, &path, "job.jar")?);
        }
        Ok(job)
    }
}
