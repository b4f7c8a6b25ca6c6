//! A job: defined, then submitted once, then followed.

use tempfile::TempDir;

use super::job_client::JobClient;
use super::kept::KeptJob;
use super::report::JobReport;
use super::{job_client, output, progress};
use crate::base::counters::Counters;
use crate::base::ids::JobId;
use crate::contracts::status::{JobStatus, State};
use crate::format::{Split, SplitStrategy, Streams, append_patterns, descriptor, patterns_key};
use crate::fs::{FsPath, escape_glob, split_list};
use crate::staging::credentials::{self, Renewal};
use crate::staging::shipping;
use crate::{Cancel, Configuration, Context, Error, ErrorKind, Result, ResultExt, bail, error, keys};

/// What a waiting client prints on stderr.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    /// Nothing.
    Silent,
    /// The tasks' warnings.
    Warnings,
    /// Also the program's display of progress, if it has one for this stderr.
    Display,
    /// Also all that Hadoop's client prints.
    Full,
}

/// A job. Changing it after [`submit`](Self::submit) is an error.
pub struct Job {
    context: Context,
    submitted: Option<(JobClient, JobId)>,
    /// The copies of input that came through pipes.
    copies: Vec<TempDir>,
    /// `howdah.report.json`, which is for this client alone, and so is not staged.
    report_stream: Option<String>,
    renewal: Option<Renewal>,
}

impl Job {
    /// A job that runs the code registered as `program`, under a copy of the context's configuration.
    pub fn new(context: &Context, program: &str) -> Self {
        let mut conf = context.conf().clone();
        conf.set(keys::PROGRAM, program);
        Self::of_conf(&context.with_conf(conf))
    }

    /// The job that a whole configuration describes, such as a `job.xml`.
    pub fn of_conf(context: &Context) -> Self {
        Self {
            context: context.clone(),
            submitted: None,
            copies: Vec::new(),
            report_stream: None,
            renewal: None,
        }
    }

    /// Carries on a job that was killed or failed, with the tasks that it had finished.
    ///
    /// What `context` was given with `set` or `-D` applies to it, and so do `arguments` for its program. A change
    /// that may alter map output is refused; `is_same_mapper` vouches that changed files and programs do not.
    pub fn resume(context: &Context, id: &JobId, arguments: &[String], is_same_mapper: bool) -> Result<Self> {
        let mut asked = Self::of_conf(context);
        let (client, context) =
            super::reopen::reopen(&asked.take_report_stream()?.context, id, arguments, is_same_mapper)
                .context(|| format!("cannot resume {id}"))?;
        Ok(Self {
            renewal: Renewal::start(&context),
            context,
            submitted: Some((client, id.clone())),
            ..asked
        })
    }

    fn take_report_stream(&mut self) -> Result<&mut Self> {
        let Some(stream) = self.context.conf().get(keys::REPORT_JSON)? else { return Ok(self) };
        self.report_stream = Some(stream);
        self.configure(|conf| {
            conf.reset(keys::REPORT_JSON);
            Ok(())
        })
    }

    /// The job's configuration, plugins and storage.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Changes the job's configuration.
    pub fn configure(&mut self, change: impl FnOnce(&mut Configuration) -> Result<()>) -> Result<&mut Self> {
        if let Some((_, id)) = &self.submitted {
            bail!(Usage, "{id} was submitted, so it can no longer be changed");
        }
        let mut conf = self.context.conf().clone();
        change(&mut conf)?;
        self.context = self.context.with_conf(conf);
        Ok(self)
    }

    /// Sets one key.
    pub fn set(&mut self, key: &str, value: impl ToString) -> Result<&mut Self> {
        self.configure(|conf| {
            conf.set(key, value);
            Ok(())
        })
    }

    /// Adds a file, a folder, a glob, or a list of them with commas between.
    ///
    /// A pipe, or `-` for stdin, is read into a scratch file at submission, which lasts as long as this value.
    pub fn add_input(&mut self, paths: &str) -> Result<&mut Self> {
        self.add_inputs(&[paths])
    }

    /// Adds several inputs at once.
    pub fn add_inputs(&mut self, paths: &[impl AsRef<str>]) -> Result<&mut Self> {
        self.add_patterns(None, paths)
    }

    /// Adds exactly this file or folder, such as an earlier job's output, whatever its name holds.
    pub fn add_input_path(&mut self, path: &FsPath) -> Result<&mut Self> {
        let pattern = FsPath::new(path.scheme(), path.authority(), &escape_glob(path.path()));
        self.configure(|conf| append_patterns(conf, keys::INPUT_DIR, &[pattern.into()]))
    }

    /// Adds input for the mapper that the pipeline has under `tag`. `howdah.input.format.TAG` sets its format.
    pub fn add_tagged_input(&mut self, tag: &str, paths: &str) -> Result<&mut Self> {
        if tag.is_empty() || !tag.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
            bail!(Usage, "`{tag}` cannot tag an input: use letters, digits, `-` and `_`");
        }
        let mut tags = self.context.conf().list(keys::INPUT_TAGS)?;
        if !tags.iter().any(|known| known == tag) {
            tags.push(tag.to_owned());
        }
        self.set(keys::INPUT_TAGS, tags.join(","))?.add_patterns(Some(tag), &[paths])
    }

    fn add_patterns(&mut self, tag: Option<&str>, paths: &[impl AsRef<str>]) -> Result<&mut Self> {
        let storage = self.context.storage();
        let mut patterns = Vec::new();
        for list in paths.iter().map(AsRef::as_ref) {
            // A name with a comma in it, as a shell's glob gives it, is not a list.
            let exists = |name: &str| storage.qualify(name).and_then(|path| storage.status(&path)).is_ok();
            let is_one_name = list.contains(',') && exists(list);
            let items = split_list(list);
            if is_one_name && items.len() > 1 && items.iter().all(|item| exists(item)) {
                bail!(
                    Usage,
                    "the input `{list}` could be one name, or a list of {}; write '{}' for the name, or give the \
                     others one by one",
                    items.join(" and "),
                    list.replace(',', r"\,")
                );
            }
            for pattern in if is_one_name { vec![list] } else { items } {
                let path = descriptor(&self.context, pattern)?;
                patterns.push(path.map_or_else(|| storage.qualify_pattern(pattern), Ok)?.to_string());
            }
        }
        self.configure(|conf| append_patterns(conf, &patterns_key(tag), &patterns))
    }

    /// Replaces each pipe among the inputs with a copy of what it gives.
    #[doc(hidden)]
    pub fn copy_streams(&mut self) -> Result<&mut Self> {
        let streams = Streams::of(self.context.conf())?;
        let Some(first) = streams.first() else { return Ok(self) };
        let needs = JobClient::new(&self.context.with_libraries()?)?.runner().needs();
        if needs.ships_files || needs.outlives_client {
            bail!(
                Unsupported,
                "the job's tasks run elsewhere, and cannot reach the input {first}; save it where they can read \
                 it, as with `howdah fs -put - FILE`"
            );
        }
        let mut conf = self.context.conf().clone();
        // What a pipe gave cannot be had again, so an output that is taken is found first.
        if !conf.flag(keys::OUTPUT_OVERWRITE, false)? {
            self.check_output()?;
        }
        self.copies.push(streams.copy(&mut conf)?);
        self.context = self.context.with_conf(conf);
        Ok(self)
    }

    /// Sets the output folder, which must not exist.
    pub fn set_output(&mut self, path: &str) -> Result<&mut Self> {
        if ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].contains(&path) {
            bail!(
                Usage,
                "a job writes a folder, so its output cannot be stdout; name one, such as out, and then run \
                 `howdah fs -cat 'out/part-*'`{}",
                if path == "-" { ". For a folder called `-`, write ./-" } else { "" }
            );
        }
        let output = self.context.storage().qualify(path)?;
        self.set(keys::OUTPUT_DIR, output)
    }

    /// Checks the output as submission will, and gives its path. A chain of jobs calls this before its first.
    pub fn check_output(&self) -> Result<FsPath> {
        output::check(&self.context)
    }

    /// Takes the last of `paths` as the output, and the others as input.
    pub fn set_paths(&mut self, paths: &[String]) -> Result<&mut Self> {
        match paths {
            [inputs @ .., output] if !inputs.is_empty() => {
                self.add_inputs(inputs)?.set_output(output)?.copy_streams()
            }
            _ => bail!(Usage, "the job needs at least one input, and then its output folder"),
        }
    }

    /// Ships a file or folder to the tasks. `path#name` gives it another name there.
    pub fn add_file(&mut self, path: &str) -> Result<&mut Self> {
        self.configure(|conf| shipping::append(conf, keys::FILES, path))
    }

    /// Ships an archive, which the tasks see unpacked.
    pub fn add_archive(&mut self, path: &str) -> Result<&mut Self> {
        self.configure(|conf| shipping::append(conf, keys::ARCHIVES, path))
    }

    /// The name of the strategy that will plan its splits.
    pub fn split_strategy(&self) -> Result<String> {
        let usual = job_client::usual_strategy(&self.context, job_client::check_definition(&self.context)?)?;
        <dyn SplitStrategy>::chosen(&self.context, usual)
    }

    /// Stages the job and hands it to its runner, without waiting for it.
    pub fn submit(&mut self) -> Result<&JobId> {
        self.submit_planned(None)
    }

    /// The same for a job that may bring its splits.
    #[doc(hidden)]
    pub fn submit_planned(&mut self, splits: Option<Vec<Split>>) -> Result<&JobId> {
        if let Some((_, id)) = &self.submitted {
            bail!(Usage, "{id} was already submitted; define a new job to run it again");
        }
        self.take_report_stream()?.copy_streams()?;
        let client = JobClient::new(&self.context.with_libraries()?)?;
        let (id, context) = client.submit_as(None, splits)?;
        (self.renewal, self.context) = (Renewal::start(&context), context);
        Ok(&self.submitted.insert((client, id)).1)
    }

    /// Submits the job if need be, and waits for its end. A job that fails or is killed is an error.
    ///
    /// With `verbose`, progress and then the counters go to stderr.
    pub fn wait_for_completion(&mut self, verbose: bool) -> Result<()> {
        self.wait(if verbose { Verbosity::Full } else { Verbosity::Silent })
    }

    /// As [`wait_for_completion`](Self::wait_for_completion), with more choice of what is printed.
    #[doc(hidden)]
    pub fn wait(&mut self, verbosity: Verbosity) -> Result<()> {
        if self.submitted.is_none() {
            self.submit()?;
        }
        let renewal = self.renewal.take();
        let (client, id) = self.running()?;
        let _kill_on_interrupt = {
            let (client, id) = (client.clone(), id.clone());
            Cancel::interrupt().on_request(move || drop(client.kill(&id)))
        };
        let is_quiet = self.context.conf().flag(keys::QUIET, false)?;
        let shown = || match verbosity {
            Verbosity::Full if !is_quiet => {
                progress::follow(client, id, self.context.conf().flag(keys::LOG_LINES, false)?)
            }
            Verbosity::Display if !is_quiet => progress::display(client, id),
            _ => client.watch(id, |_| {}),
        };
        let status = self.context.supervisor().map_or_else(shown, |flow| flow.follow(client, id, &shown))?;
        if let Some(renewal) = renewal {
            renewal.end();
            credentials::cancel(&self.context);
        }
        if let Some(stream) = &self.report_stream {
            let (counters, failure) = (&client.counters(id)?, status.failure.as_ref());
            JobReport {
                id: Some(id),
                state: status.state,
                output: &status.profile.output,
                counters,
                failure,
            }
            .print(stream)?;
        }
        if verbosity > Verbosity::Silent
            && self.context.supervisor().is_none()
            && status.state == State::Succeeded
        {
            // The job has succeeded, whether or not its runner still has the counters.
            client.counters(id).iter().for_each(Counters::print_warnings);
        }
        let hint = match status.state != State::Succeeded && KeptJob::find(self.context.conf(), id).is_ok() {
            true => format!("\n  resume:  {} resume {id}", crate::contracts::status::command_name()),
            false => String::new(),
        };
        match (status.state, status.failure) {
            (State::Succeeded, _) => Ok(()),
            (State::Killed, _) => Err(error!(Killed, "{id} was killed{hint}")),
            (_, failure) => {
                let report = match failure {
                    Some(failure) => failure.report_in(&self.context),
                    None => "its runner gave no reason".into(),
                };
                Err(Error::new(ErrorKind::Task, format_args!("{id} failed: {report}{hint}")))
            }
        }
    }

    /// The id that submission gave the job.
    pub fn id(&self) -> Option<&JobId> {
        self.submitted.as_ref().map(|(_, id)| id)
    }

    /// The client that submitted the job, for its events and logs.
    pub fn client(&self) -> Option<&JobClient> {
        self.submitted.as_ref().map(|(client, _)| client)
    }

    /// The job's state, progress and profile.
    pub fn status(&self) -> Result<JobStatus> {
        self.running().and_then(|(client, id)| client.status(id))
    }

    /// The counters of the tasks that have ended.
    pub fn counters(&self) -> Result<Counters> {
        self.running().and_then(|(client, id)| client.counters(id))
    }

    /// Asks the runner to stop the job and discard its output.
    pub fn kill(&self) -> Result<()> {
        self.running().and_then(|(client, id)| client.kill(id))
    }

    fn running(&self) -> Result<(&JobClient, &JobId)> {
        self.client().zip(self.id()).ok_or_else(|| error!(Usage, "the job has not been submitted"))
    }
}
