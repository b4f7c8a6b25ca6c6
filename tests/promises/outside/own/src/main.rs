//! Tests the release's own plugins, and a committer, on whatever core this is built with. Needs Slurm.
//!
//! The Slurm runner is a whole `SubmissionProtocol` on `resume::Ledger`. This program is its worker too.

use std::io::Read;
use std::sync::Arc;

use howdah_core::commit::{AttemptOutput, CommitMessage, OutputCommitter};
use howdah_core::fs::{ByteWriter, FsPath};
use howdah_core::job::{AttemptId, JobId};
use howdah_core::protocol::worker;
use howdah_core::{Configuration, Context, Job, Owner, Plugin, Registry, Result, keys, testing};
use {howdah_codecs as _, howdah_format_text as _, howdah_fs_local as _, howdah_hadoop_lib as _};
use {howdah_jobs as _, howdah_runner_local as _, howdah_runner_slurm as _, howdah_streaming as _};

/// The stock committer, with its messages in an envelope.
struct Enveloping(Arc<dyn OutputCommitter>);

struct Attempt(Box<dyn AttemptOutput>);

fn open(envelope: &CommitMessage) -> Result<CommitMessage> {
    envelope.read::<[CommitMessage; 1]>().map(|[message]| message)
}

impl OutputCommitter for Enveloping {
    fn check(&self, output: &FsPath) -> Result<()> {
        self.0.check(output)
    }

    fn set_up_job(&self, output: &FsPath, job: &JobId) -> Result<()> {
        self.0.set_up_job(output, job)
    }

    fn hand_over(&self, output: &FsPath, job: &JobId, owner: &Owner) -> Result<()> {
        self.0.hand_over(output, job, owner)
    }

    fn holds(&self, output: &FsPath, winner: &CommitMessage) -> Result<bool> {
        self.0.holds(output, &open(winner)?)
    }

    fn begin_attempt(&self, output: &FsPath, attempt: &AttemptId) -> Result<Box<dyn AttemptOutput>> {
        Ok(Box::new(Attempt(self.0.begin_attempt(output, attempt)?)))
    }

    fn abort_attempt(&self, output: &FsPath, attempt: &AttemptId) -> Result<()> {
        self.0.abort_attempt(output, attempt)
    }

    fn commit_job(&self, output: &FsPath, job: &JobId, winners: &[CommitMessage]) -> Result<()> {
        self.0.commit_job(output, job, &winners.iter().map(open).collect::<Result<Vec<_>>>()?)
    }

    fn abort_job(&self, output: &FsPath, job: &JobId) -> Result<()> {
        self.0.abort_job(output, job)
    }
}

impl AttemptOutput for Attempt {
    fn create(&self, name: &str) -> Result<Box<dyn ByteWriter>> {
        self.0.create(name)
    }

    fn side_folder(&self) -> Result<FsPath> {
        self.0.side_folder()
    }

    fn prepare(&self) -> Result<CommitMessage> {
        CommitMessage::new(&[self.0.prepare()?])
    }
}

fn registry() -> Result<Registry> {
    let mut registry = Registry::linked()?;
    registry.add(Plugin::new::<dyn OutputCommitter>("enveloping", "an outsider's", |context| {
        Ok(Arc::new(Enveloping(context.plugin("rename")?)))
    }))?;
    Ok(registry)
}

/// A job that fails in its second map is resumed, and writes through a codec.
fn resume_a_job(context: &Context, folder: &FsPath) -> Result<()> {
    let storage = context.storage();
    storage.write(&folder.join("in/short"), "a b\n".repeat(1000).as_bytes(), &Default::default())?;
    storage.write(&folder.join("in/wide"), "b ".repeat(1000).as_bytes(), &Default::default())?;
    let mut job = Job::new(context, "wordcount");
    job.add_input_path(&folder.join("in"))?.set(keys::OUTPUT_DIR, folder.join("out"))?;
    job.set(keys::RESUME, true)?.set(keys::RECORD_MAX_SIZE, "1k")?.set(keys::SPLIT_STRATEGY, "mapreduce")?;
    job.set("mapreduce.output.fileoutputformat.compress", true)?;
    job.set("mapreduce.output.fileoutputformat.compress.codec", "gzip")?;
    let id = job.submit()?.clone();
    assert!(job.wait_for_completion(false).is_err());

    let mut conf = context.conf().clone();
    conf.set(keys::RECORD_MAX_SIZE, "1m");
    Job::resume(&context.with_conf(conf), &id, &[], false)?.wait_for_completion(false)?;
    let packed = storage.open(&folder.join("out/part-r-00000.gz"), &Default::default())?;
    let mut counts = String::new();
    context.plugin::<dyn howdah_core::format::Codec>("gzip")?.decoder(packed)?.read_to_string(&mut counts)?;
    assert_eq!(counts, "a\t1000\nb\t2000\n");
    Ok(())
}

fn main() -> Result<()> {
    worker::serve_if_asked(registry);
    for runner in ["local", "slurm"] {
        let scratch = tempfile::tempdir()?;
        let folder = FsPath::local(scratch.path())?;
        let mut conf = Configuration::defaults();
        conf.set("hadoop.tmp.dir", scratch.path().join("tmp").display());
        conf.set(keys::HISTORY_DIR, scratch.path().join("history").display());
        conf.set(keys::FRAMEWORK, runner);
        conf.set(keys::OUTPUT_COMMITTER, "enveloping");
        conf.set("howdah.slurm.poll", "300ms");
        let context = Context::new(conf, registry()?);
        testing::check_committer(&context, &folder.join("commits"))?;
        testing::check_runner(&context, &folder.join("jobs"))?;
        resume_a_job(&context, &folder.join("resumed"))?;
        println!("the runner {runner} and its committer keep their promises");
    }
    Ok(())
}
