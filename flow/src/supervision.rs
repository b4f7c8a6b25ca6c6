//! Plans and follows the jobs of one step, and keeps their map output.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use howdah_core::commit::committer_for;
use howdah_core::for_flows::Supervisor;
use howdah_core::for_flows::unless_missing;
use howdah_core::format::{InputFile, Source, Split, SplitStrategy, plan_splits};
use howdah_core::fs::FsPath;
use howdah_core::job::{AttemptLog, Counters, JobClient, JobId, JobStatus, Profile, TaskKind, warn};
use howdah_core::{Cancel, Configuration, Context, ErrorKind, Result, keys};
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use crate::Keeping;
use crate::cache::Turn;
use crate::digest::{self, Digest};
use crate::files::{self, Stamped};
use crate::pieces::Keeper;
use crate::plan::{Made, Plan};
use crate::settings::matters;
use crate::splits::Stable;

/// Pieces are sealed this often while a job runs, so a driver that is killed outright loses little.
const BETWEEN_SEALS: Duration = Duration::from_secs(10);
/// Unless sealing would then take more than this fraction of the time.
const SEALING_SHARE: u32 = 20;
const BETWEEN_PROFILES: Duration = Duration::from_secs(2);
const RUNNING: &str = "running";

/// What all steps of one run share.
pub struct Run {
    pub plan: Plan,
    pub turn: Turn,
    pub stop: Cancel,
    pub cores: Cores,
    /// Whether its jobs show themselves on the terminal.
    pub is_foreground: bool,
}

/// What a step tells the driver.
pub enum News {
    /// The done shares of its job's maps and reduces, and the task that holds it up.
    Progress((f32, f32), Option<String>),
    /// That of one of its jobs, so far.
    Profile(Box<Profile>),
    Logs(Vec<AttemptLog>),
    Ended(Result<Made>, Counters, u64),
}

/// Counts the attempts of all steps that may run at once in this process.
pub struct Cores(Mutex<usize>, Condvar);

struct Core<'a>(&'a Cores);

impl Cores {
    pub fn new(count: usize) -> Self {
        Self(Mutex::new(count), Condvar::new())
    }
}

impl Drop for Core<'_> {
    fn drop(&mut self) {
        *self.0.0.lock() += 1;
        self.0.1.notify_one();
    }
}

/// One input of the step: what its job is given, and the files that it must find there.
pub struct Reading {
    pub pattern: String,
    pub files: Vec<Stamped>,
}

pub struct Supervision {
    pub run: Arc<Run>,
    pub index: usize,
    /// What the step's jobs start from.
    pub context: Context,
    pub readings: Vec<Reading>,
    pub has_steady_sources: bool,
    pub news: Sender<(usize, News)>,
    pub tally: Tally,
}

/// What has come of the step's jobs.
#[derive(Default)]
pub struct Tally {
    jobs: AtomicUsize,
    /// That of the first job, until it ends. Later ones read what the step itself has made.
    keeper: Mutex<Option<Keeper>>,
    /// The output of the job at hand.
    output: Mutex<Option<FsPath>>,
    has_read_other_files: AtomicBool,
    pub has_met_damage: AtomicBool,
    pub counters: Mutex<Counters>,
    pub bytes_kept: Mutex<u64>,
}

/// A job that may outlive the process that waits for it.
#[derive(Serialize, Deserialize)]
struct Far {
    job: JobId,
    output: FsPath,
}

impl Run {
    /// Stops the jobs that a driver left which was killed outright, and frees their outputs.
    pub fn clear_leftovers(&self) -> Result<()> {
        let Plan { cache, context, .. } = &self.plan;
        for note in cache.list(&self.plan.note_of(RUNNING, ""))? {
            if let Some(Far { job, output }) = cache.read(&note.path)? {
                // Its runner may have forgotten it long ago.
                let client = JobClient::of_job(context, &job).ok().filter(|client| client.kill(&job).is_ok());
                client
                    .filter(JobClient::is_detached)
                    .iter()
                    .for_each(|client| drop(client.watch(&job, |_| {})));
                committer_for(context, &output)?.abort_job(&output, &job)?;
            }
            context.storage().delete(&note.path, false)?;
        }
        Ok(())
    }
}

impl Supervision {
    /// A file of the code or the input that is not as it was when the step's result was named.
    fn changed(&self, allows_new_files: bool) -> Result<Option<String>> {
        let plan = &self.run.plan;
        for Reading { pattern, files } in &self.readings {
            let now = unless_missing(files::of_input(&self.context, pattern))?.unwrap_or_default();
            let stamps: HashMap<_, _> = now.iter().map(|file| (&file.status.path, &file.stamp)).collect();
            if let Some(file) = files.iter().find(|file| stamps.get(&file.status.path) != Some(&&file.stamp))
            {
                return Ok(Some(file.status.path.to_string()));
            }
            if !allows_new_files && now != *files {
                return Ok(Some(pattern.clone()));
            }
        }
        let then = &plan.named[&self.index].code;
        let now = unless_missing(plan.code_of(plan.node(self.index)))?.unwrap_or_default().0;
        let differs = |name: &&String| {
            then.parts.get(*name) != now.parts.get(*name) || then.files.get(*name) != now.files.get(*name)
        };
        Ok(now.parts.keys().chain(then.parts.keys()).find(differs).cloned())
    }

    /// What keeps the step's result from being what its name says, if anything does.
    pub fn unsteadiness(&self) -> Result<Option<String>> {
        // A file that comes later does no harm to a job that has been planned, but another job may see it.
        let changed = self.changed(self.tally.jobs.load(SeqCst) == 1)?;
        Ok(changed.or_else(|| self.tally.has_read_other_files.load(SeqCst).then(|| "its input".into())))
    }

    fn splits(&self, context: &Context, usual: &str) -> Result<Vec<Split>> {
        let has_mappers = self.run.plan.named[&self.index].recipes.iter().any(|recipes| !recipes.is_empty());
        let is_chosen = self.context.conf().get_raw(keys::SPLIT_STRATEGY)?.is_some()
            || context.conf().is_explicit(keys::MAPS)?
            || <dyn SplitStrategy>::chosen(context, "balanced")? != "balanced";
        let stable = if has_mappers && !is_chosen {
            let is_by_file = self.run.plan.node(self.index).keeping == Keeping::KeptByFile;
            <dyn SplitStrategy>::tasks(&Stable { is_by_file }, context, &InputFile::list(context)?)?
        } else {
            Vec::new()
        };
        if stable.is_empty() { plan_splits(context, usual) } else { Ok(stable) }
    }

    /// Sums up what the step's own code has added to the settings, as far as a mapper may see it.
    fn reading_of(&self, conf: &Configuration) -> Result<Digest> {
        let is_job = self.run.plan.node(self.index).job.is_some();
        let mut added = Vec::new();
        for key in conf.keys()? {
            let is_place = [keys::INPUT_DIR, keys::OUTPUT_DIR].contains(&&*key)
                || key.starts_with("howdah.input.paths.");
            let is_seen = is_job
                || key.starts_with("howdah.input.")
                || [howdah_mr::READS, howdah_mr::USUAL, keys::OLD_INPUT_FORMAT].contains(&&*key);
            let value = conf.get_raw(&key)?;
            if is_seen
                && !is_place
                && matters(&self.context, &key)
                && value != self.context.conf().get_raw(&key)?
            {
                added.push((key, value));
            }
        }
        digest::of(&added)
    }

    fn assign_pieces(
        &self,
        context: &Context,
        splits: &mut [Split],
        files: &HashMap<FsPath, Stamped>,
    ) -> Result<Keeper> {
        let plan = &self.run.plan;
        let (node, recipes) = (plan.node(self.index), &plan.named[&self.index].recipes);
        let mut keeper = Keeper::new(&self.context, &plan.cache, &plan.order.flow, &node.name);
        let (sources, reading) = (Source::all(context)?, self.reading_of(context.conf())?);
        for (task, split) in splits.iter_mut().enumerate().filter(|(_, split)| split.extra.is_empty()) {
            let feed = match node.job {
                Some(_) => node.feeds.iter().position(|feed| feed.side.tag == sources[split.source()].tag),
                None => Some(split.source().saturating_sub(1)),
            };
            if let Some(recipes) = feed.map(|feed| &recipes[feed]).filter(|recipes| !recipes.is_empty()) {
                keeper.assign(task, split, recipes, &reading, files)?;
            }
        }
        keeper.note_uses().map(|()| keeper)
    }

    fn seal(&self, client: &JobClient, job: &JobId) -> Result<()> {
        let mut keeper = self.tally.keeper.lock();
        let Some(keeper) = keeper.as_mut().filter(|keeper| keeper.expects_pieces()) else { return Ok(()) };
        // In this order, so that the look at the files comes after all reading of them.
        let events = client.task_events(job, 0)?;
        if self.changed(true)?.is_none() { keeper.seal(&events) } else { Ok(()) }
    }

    fn watch(&self, client: &JobClient, job: &JobId) -> Result<JobStatus> {
        let (mut next_seal, mut next_profile) =
            (Instant::now() + BETWEEN_SEALS, Instant::now() + BETWEEN_PROFILES);
        client.watch(job, |status| {
            let progress = News::Progress((status.map_progress, status.reduce_progress), status.held_up_by());
            drop(self.news.send((self.index, progress)));
            let started = Instant::now();
            if started >= next_profile {
                self.send_profile(client, status, &client.counters(job).unwrap_or_default());
                next_profile = Instant::now() + BETWEEN_PROFILES.max(started.elapsed() * SEALING_SHARE);
            }
            if started >= next_seal {
                // The last sealing meets the same trouble, and reports it.
                drop(self.seal(client, job));
                next_seal = Instant::now() + BETWEEN_SEALS.max(started.elapsed() * SEALING_SHARE);
            }
        })
    }

    fn send_profile(&self, client: &JobClient, status: &JobStatus, counters: &Counters) {
        let profile = Profile::of(status, &client.task_events(&status.id, 0).unwrap_or_default(), counters);
        drop(self.news.send((self.index, News::Profile(profile.into()))));
    }

    fn close(&self, client: &JobClient, status: &JobStatus) -> Result<()> {
        let counters = client.counters(&status.id).unwrap_or_default();
        self.tally.counters.lock().merge(&counters);
        if !self.run.is_foreground {
            self.send_profile(client, status, &counters);
            drop(self.news.send((self.index, News::Logs(client.logs(&status.id).unwrap_or_default()))));
        }
        self.seal(client, &status.id)?;
        let Some(keeper) = self.tally.keeper.lock().take() else { return Ok(()) };
        *self.tally.bytes_kept.lock() += keeper.close()?;
        let unread = status
            .failure
            .as_ref()
            .filter(|failure| matches!(failure.cause.kind(), ErrorKind::Corrupt | ErrorKind::NotFound));
        if let Some(task) = unread.and_then(|failure| failure.attempt.as_ref()).map(|attempt| attempt.task())
        {
            self.tally
                .has_met_damage
                .store(task.kind() == TaskKind::Map && keeper.distrust(task.index())?, SeqCst);
        }
        Ok(())
    }
}

impl Supervisor for Supervision {
    fn plan(&self, context: &Context, usual: &str) -> Result<Vec<Split>> {
        self.run.stop.check()?;
        *self.tally.output.lock() =
            Some(context.storage().qualify(&context.conf().require(keys::OUTPUT_DIR)?)?);
        if self.tally.jobs.fetch_add(1, SeqCst) > 0 || self.run.plan.node(self.index).is_passing() {
            return plan_splits(context, usual);
        }
        let mut splits = self.splits(context, usual)?;
        let planned = self.readings.iter().flat_map(|reading| &reading.files);
        let files: HashMap<_, _> = planned.map(|file| (file.status.path.clone(), file.clone())).collect();
        let ranges = splits.iter().flat_map(|split| &split.ranges);
        let read: HashMap<_, _> =
            ranges.map(|range| (&range.path, (range.file_len, &range.version))).collect();
        let is_as_planned =
            read.iter().all(|(path, &found)| {
                files.get(*path).is_some_and(|file| (file.status.len, &file.status.version) == found)
            }) && files.iter().all(|(path, file)| file.status.len == 0 || read.contains_key(path));
        self.tally.has_read_other_files.store(!is_as_planned, SeqCst);
        // The hunt for a record that fails runs a mapper on parts of its split.
        let skips = context.conf().parse::<u64>(keys::SKIP_MAX_RECORDS)?.is_some_and(|most| most > 0);
        if is_as_planned && !skips && self.has_steady_sources {
            *self.tally.keeper.lock() = Some(self.assign_pieces(context, &mut splits, &files)?);
        }
        Ok(splits)
    }

    fn follow(
        &self,
        client: &JobClient,
        job: &JobId,
        shown: &dyn Fn() -> Result<JobStatus>,
    ) -> Result<JobStatus> {
        let (own_client, own_job) = (client.clone(), job.clone());
        let _kill_on_stop = self.run.stop.on_request(move || drop(own_client.kill(&own_job)));
        let plan = &self.run.plan;
        let note = plan.note_of(RUNNING, &plan.node(self.index).name);
        let far = self
            .tally
            .output
            .lock()
            .take()
            .filter(|_| !client.runs_here())
            .map(|output| Far { job: job.clone(), output });
        far.iter().try_for_each(|far| plan.cache.write(&note, far))?;
        let status = if self.run.is_foreground { shown() } else { self.watch(client, job) }?;
        far.iter().try_for_each(|_| self.context.storage().delete(&note, false))?;
        if let Err(error) = self.close(client, &status) {
            warn(format_args!("the map output of {job} is not kept: {error}"));
        }
        Ok(status)
    }

    fn take_core(&self) -> Box<dyn Send + '_> {
        let Cores(free, freed) = &self.run.cores;
        let mut free = free.lock();
        freed.wait_while(&mut free, |free| *free == 0);
        *free -= 1;
        Box::new(Core(&self.run.cores))
    }
}
