//! A job's own process. It hands the job to the tracker's runner, and writes what becomes of it in the journal.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use howdah_core::commit::SUCCESS;
use howdah_core::fs::FsPath;
use howdah_core::job::{
    AttemptId, Failure, JobClient, JobId, JobProfile, JobStatus, Relay, State, cancel_credentials, now, warn,
};
use howdah_core::protocol::{RetryPolicy, SubmissionProtocol, worker};
use howdah_core::{
    Configuration, Context, Error, ErrorKind, Job, Registry, Result, bail, error, host, keys, stored,
};

use super::messages::{Duty, Entry, Handover, JournalWriter, Order, SUPERVISE, VERSION};
use super::persist;

/// How often progress is written, and a request to stop is looked for.
const TICK: Duration = Duration::from_millis(100);
const ORIGIN: &str = "the tracker";

/// If a tracker started this process to look after a job, does that and exits. Otherwise returns at once.
pub fn supervise_if_asked(registry: impl FnOnce() -> Result<Registry>) {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == SUPERVISE) {
        let duty = arguments.next().unwrap_or_default();
        let outcome =
            stored::from_json(VERSION, duty.as_encoded_bytes()).and_then(|duty| serve(duty, registry));
        std::process::exit(outcome.map_err(warn).map_or(1, |()| 0));
    }
}

fn read_order() -> Result<Order> {
    let mut json = Vec::new();
    io::stdin().read_to_end(&mut json)?;
    let order: Order = stored::from_json(VERSION, &json)?;
    worker::adopt_tokens(&order.secrets, &json).map(|()| order)
}

fn serve(duty: Duty, registry: impl FnOnce() -> Result<Registry>) -> Result<()> {
    let order = read_order();
    // What the job's code prints must not get into the journal, and its children must not hold the lock.
    let mut journal = JournalWriter::new(File::from(io::stdout().as_fd().try_clone_to_owned()?));
    rustix::stdio::dup2_stdout(io::stderr())?;
    let supervisor = order.and_then(|order| Supervisor::new(order, registry()?));
    match duty {
        Duty::Check => {
            journal.add([Entry::Checked(supervisor.and_then(|supervisor| supervisor.check()))])?;
            journal.flush()
        }
        Duty::Run { earlier, otherwise } => {
            let supervisor = supervisor?;
            let (state, failure) = match supervisor.run(&mut journal, earlier, otherwise) {
                Ok(status) => (status.state, status.failure),
                Err(_) if supervisor.order.folder.killer().is_some() => (State::Killed, None),
                Err(cause) => (State::Failed, Some(Failure::from(cause))),
            };
            if let Some(staged) = &supervisor.order.staged_in {
                supervisor.context.storage().delete(staged, true).unwrap_or_else(warn);
            }
            cancel_credentials(&supervisor.context);
            journal.add([Entry::Ended { state, at: now(), failure }])?;
            // With its folder gone, nobody is left to read the journal.
            persist(|| if supervisor.order.folder.root().exists() { journal.flush() } else { Ok(()) });
            Ok(())
        }
    }
}

struct Supervisor {
    order: Order,
    context: Context,
}

/// The job's configuration as it holds on this machine.
fn configuration(order: &Order) -> Result<Configuration> {
    let mut conf = Configuration::defaults();
    conf.add_xml("job.xml", order.job_xml.clone().into());
    order.secrets.iter().for_each(|(key, secret)| conf.set(key, secret));
    for (key, value) in &order.site {
        if conf.get_raw(key)?.is_none() {
            conf.set_from(key, value, ORIGIN);
        }
    }
    for (key, value) in &order.imposed {
        match value {
            Some(value) => conf.set_from(key, value, ORIGIN),
            None => conf.reset(key),
        }
    }
    Ok(conf)
}

impl Supervisor {
    fn new(order: Order, registry: Registry) -> Result<Self> {
        let conf = configuration(&order)?;
        // `-libjars` names files on the client's machine; their copies are among the shipped files.
        let mut own = conf.clone();
        own.unset(keys::LIBJARS);
        let mut context = Context::new(own, registry).with_libraries()?.with_conf(conf);
        // A runner that dies with this process keeps its record with the job, and not in the account's history.
        if !context
            .plugin::<dyn SubmissionProtocol>(&context.conf().require(keys::FRAMEWORK)?)?
            .needs()
            .outlives_client
        {
            let mut conf = context.conf().clone();
            if conf.flag(keys::RESUME, false)? {
                bail!(Unsupported, "its jobs cannot be resumed; leave out {}", keys::RESUME);
            }
            conf.set_from(keys::HISTORY_DIR, order.folder.work().join("history").display(), ORIGIN);
            context = context.with_conf(conf);
        }
        // On the client's own machine, tasks see the folder that the job was started in, as local ones do.
        if context.conf().get_raw("mapreduce.job.submithostname")? == Some(host::host_name())
            && let Some(folder) =
                context.storage().working_folder().ok().filter(|folder| folder.scheme() == "file")
        {
            drop(std::env::set_current_dir(folder.path()));
        }
        Ok(Self { order, context })
    }

    fn relay(&self) -> Result<Relay> {
        let (files, mut job) = (FsPath::local(self.order.folder.files())?, Job::of_conf(&self.context));
        if self.context.storage().find(&files.join("job.plan"))?.is_none() {
            for file in self.context.storage().list(&files)? {
                job.add_file(file.path.path())?;
            }
        }
        Relay::open(job.context(), &files, self.order.staged_in.is_none())
    }

    fn output(&self) -> Result<FsPath> {
        self.context.storage().qualify(&self.context.conf().require(keys::OUTPUT_DIR)?)
    }

    fn check(&self) -> Result<JobProfile> {
        let mut profile = self.relay()?.check()?;
        if self.output()?.relative_to(&FsPath::local(fs::canonicalize(self.order.folder.root())?)?).is_some()
        {
            bail!(
                Usage,
                "{} must be absolute, as the tracker has no working folder to give",
                keys::OUTPUT_DIR
            );
        }
        if profile.name.is_empty() {
            profile.name = self.context.conf().require(keys::PROGRAM)?;
        }
        Ok(profile)
    }

    fn output_mark(&self) -> Result<String> {
        let output = self.output()?;
        let mark =
            |path| self.context.storage().find(path).map(|found| found.map(|it| (it.modified, it.version)));
        Ok(serde_json::to_string(&[mark(&output)?, mark(&output.join(SUCCESS))?])?)
    }

    fn run(
        &self,
        journal: &mut JournalWriter,
        earlier: Option<Handover>,
        otherwise: Option<Error>,
    ) -> Result<JobStatus> {
        let client = JobClient::new(&self.context)?;
        if let Some(earlier) = earlier {
            match client.status(&earlier.id) {
                Ok(status) if client.is_detached() || status.state == State::Succeeded => {
                    return self.follow(journal, &client, &earlier.id);
                }
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => self.clear_after(&earlier)?,
            }
        }
        if let Some(cause) =
            otherwise.or_else(|| self.order.folder.killer().map(|_| error!(Killed, "it was killed")))
        {
            return Err(cause);
        }
        let relay = self.relay()?;
        let id = relay.choose_id(&client)?;
        self.order.folder.prepare_success()?;
        journal.add([Entry::Handover(Handover { id: id.clone(), output_mark: self.output_mark()? })])?;
        journal.flush()?;
        relay.submit(&client, id.clone())?;
        self.follow(journal, &client, &id)
    }

    /// Removes what a run that died has left, and makes sure that it did not get as far as its commit.
    fn clear_after(&self, earlier: &Handover) -> Result<()> {
        // The check reclaims a dead job's unfinished output. A new run will hear of any objection itself.
        drop(Job::of_conf(&self.context).check_output());
        if self.output_mark()? != earlier.output_mark {
            bail!(
                Changed,
                "the job's process died, and {} has changed since it began, perhaps by its own commit; it is not run again",
                self.output()?
            );
        }
        drop(fs::remove_dir_all(self.order.folder.work().join("history")));
        Ok(())
    }

    fn follow(&self, journal: &mut JournalWriter, client: &JobClient, id: &JobId) -> Result<JobStatus> {
        let (sender, statuses) = mpsc::channel();
        let (watcher, watched) = (client.clone(), id.clone());
        std::thread::Builder::new().spawn(move || {
            let watch = || watcher.watch(&watched, |status| drop(sender.send(Ok(status.clone()))));
            // A cluster goes on with the job, so it must still be followed and may still be killed.
            let may_return = |error: &Error, _| error.kind() == ErrorKind::Io && watcher.is_detached();
            let mut policy = RetryPolicy::endless();
            policy.longest_pause = Duration::from_secs(10);
            let outcome = policy.run_blocking_while(|| watch().inspect_err(|error| warn(error)), may_return);
            drop(sender.send(outcome));
        })?;
        let mut details = Details::new(client, id);
        let (mut latest, mut is_stopping) = (None::<JobStatus>, false);
        let (mut running, mut running_is_due) = (None, Instant::now());
        journal.add([Entry::StartOver])?;
        loop {
            let tick_ends = Instant::now() + TICK;
            while latest.as_ref().is_none_or(|status| !status.state.is_final())
                && let Some(left) = tick_ends.checked_duration_since(Instant::now())
                && let Ok(status) = statuses.recv_timeout(left)
            {
                latest = Some(status?);
            }
            let is_final = latest.as_ref().is_some_and(|status| status.state.is_final());
            if latest.as_ref().is_some_and(|status| status.state == State::Succeeded) {
                self.order.folder.note_success().unwrap_or_else(warn);
            }
            // Progress that waits for room would only pile up.
            let status = latest.take().filter(|_| is_final || !journal.is_behind());
            if is_final || Instant::now() >= details.due {
                journal.add(details.gather(is_final).inspect_err(|error| warn(error)).unwrap_or_default())?;
            }
            if let Some(status) = status {
                let message = status.message.clone();
                journal.add([Entry::Progress {
                    maps: status.map_progress,
                    reduces: status.reduce_progress,
                    message,
                }])?;
                if is_final {
                    return Ok(status);
                }
                running = Some(status.running);
            }
            // The longer the list, the rarer it is written.
            if let Some(running) =
                running.take_if(|_| Instant::now() >= running_is_due && !journal.is_behind())
            {
                running_is_due = Instant::now() + TICK * (10 + running.len() as u32);
                journal.add([Entry::Running(running)])?;
            }
            // A full disk is no reason to leave the job alone. What is not written now goes with the last entry.
            drop(journal.flush());
            if !is_stopping && self.order.folder.killer().is_some() {
                is_stopping = client.kill(id).map_err(warn).is_ok();
            }
        }
    }
}

/// Fetches the events, counters and logs that the journal does not have yet.
struct Details<'a> {
    client: &'a JobClient,
    id: &'a JobId,
    events: usize,
    logged: HashSet<(AttemptId, usize)>,
    due: Instant,
}

impl<'a> Details<'a> {
    fn new(client: &'a JobClient, id: &'a JobId) -> Self {
        Self { client, id, events: 0, logged: HashSet::new(), due: Instant::now() + 5 * TICK }
    }

    fn gather(&mut self, is_last: bool) -> Result<Vec<Entry>> {
        let began = Instant::now();
        let entries = self.fetch(is_last);
        // A cluster is asked seldom, and a large job spends no more than a hundredth of its time on this.
        let least = if self.client.is_detached() { 50 * TICK } else { 5 * TICK };
        self.due = Instant::now() + least.max(100 * began.elapsed()).min(600 * TICK);
        entries
    }

    fn fetch(&mut self, is_last: bool) -> Result<Vec<Entry>> {
        let events = self.client.task_events(self.id, self.events)?;
        if events.is_empty() && !is_last {
            return Ok(Vec::new());
        }
        let counters = self.client.counters(self.id)?;
        let logs = self.client.logs(self.id).inspect_err(|error| warn(error)).unwrap_or_default();
        self.events += events.len();
        // An attempt that is just ending may have its log half written, so a longer one replaces it.
        let logs = logs.into_iter().filter(|log| self.logged.insert((log.attempt.clone(), log.text.len())));
        Ok(events
            .into_iter()
            .map(Entry::Event)
            .chain([Entry::Counters(counters)])
            .chain(logs.map(Entry::Log))
            .collect())
    }
}
