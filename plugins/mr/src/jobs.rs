//! Runs a command's jobs, one at a time, and keeps what is to be reported of them.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};

use howdah_core::fs::FsPath;
use howdah_core::job::{Counters, Failure, JobClient, JobId, State, Verbosity, warn};
use howdah_core::task::scratch_folder;
use howdah_core::{Context, Error, Job, Result, keys};
use tempfile::TempDir;

use crate::print::Printer;
use crate::{NAME, Options};

const SKIPPED: (&str, &str) = ("org.apache.hadoop.mapreduce.TaskCounter", "MAP_SKIPPED_RECORDS");

pub struct Ended {
    pub id: Option<JobId>,
    pub state: State,
    pub counters: Counters,
    pub failure: Option<Failure>,
}

pub struct Jobs {
    /// The settings that they share.
    pub context: Context,
    scratch: Option<TempDir>,
    /// The one to report: the first, unless another failed.
    pub ended: Option<Ended>,
}

impl Jobs {
    pub fn new(context: Context) -> Self {
        Self { context, scratch: None, ended: None }
    }

    /// A name for a folder that tasks can write: beside `neighbour`, or wherever suits the runner.
    pub fn temporary(&mut self, neighbour: Option<&FsPath>) -> Result<FsPath> {
        let name = format!(".howdah-mr-{:016x}", fastrand::u64(..));
        let parent = match neighbour.and_then(FsPath::parent) {
            Some(parent) => parent,
            None if self.runs_here()? => match &mut self.scratch {
                Some(scratch) => FsPath::local(scratch.path())?,
                none => FsPath::local(none.insert(scratch_folder(self.context.conf())?).path())?,
            },
            None => JobClient::new(&self.context)?.shared_folder()?,
        };
        Ok(parent.join(&name))
    }

    pub fn runs_here(&self) -> Result<bool> {
        Ok(JobClient::new(&self.context)?.runs_here())
    }

    pub fn print_meanwhile(&mut self, job: &mut Job, options: &Options, output: &FsPath) -> Result<()> {
        let id = job.set(keys::OUTPUT_COMMITTER, NAME)?.submit()?.clone();
        let (client, context) = (job.client().cloned(), self.context.clone());
        let (mut printer, has_ended) = (Printer::new(options.limit)?, AtomicBool::new(false));
        let (ran, printed) = std::thread::scope(|scope| {
            let printing = scope.spawn(|| {
                let printed = printer.follow(&context, output, &has_ended);
                if printed.is_err() || printer.is_full() {
                    // It may have ended by itself.
                    client.iter().for_each(|client| drop(client.kill(&id)));
                }
                printed
            });
            let ran = self.wait(job, options);
            has_ended.store(true, Ordering::SeqCst);
            printing.thread().unpark();
            (ran, printing.join().map_err(|panic| Error::from_panic(&*panic)))
        });
        printed??;
        if printer.is_full() { Ok(()) } else { ran }
    }

    pub fn wait(&mut self, job: &mut Job, options: &Options) -> Result<()> {
        let shares_terminal = options.folder().is_none() && io::stdout().is_terminal() && options.only_maps();
        let waited = job.wait(match options.verbose {
            true => Verbosity::Full,
            false if shares_terminal => Verbosity::Warnings,
            false => Verbosity::Display,
        });
        let Ok(status) = job.status() else { return waited };
        let counters = job.counters().unwrap_or_default();
        let is_first = self.ended.as_ref().is_none_or(|ended| ended.state != State::Succeeded);
        if let Some(count) = counters.get(SKIPPED.0, SKIPPED.1).filter(|&count| count > 0 && waited.is_ok()) {
            warn(format_args!("records that were left out: {count}"));
        }
        if is_first || waited.is_err() {
            self.ended =
                Some(Ended { id: job.id().cloned(), state: status.state, counters, failure: status.failure });
        }
        waited
    }
}
