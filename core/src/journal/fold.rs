//! One process's reading of a job's log, and its way to add to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::ledger::Ledger;
use super::pages::{Detail, Pages};
use super::{MAPS, Page, REDUCES, Summary, plan_of};
use crate::base::ids::JobId;
use crate::contracts::status::Failure;
use crate::coordinator::{Attempt, Change, Coordinator, Decision, Entry, Plan};
use crate::fs::FsPath;
use crate::shuffle::MapOutput;
use crate::{Context, Result, error, keys};

/// The longest pause after another process has taken the page that this one wanted.
const LONGEST_PAUSE_MILLIS: u64 = 4000;

/// What the finished maps left, with the first attempt behind each output.
#[derive(Clone, Default)]
pub(crate) struct Inputs {
    pub attempts: Arc<[Attempt]>,
    pub outputs: Arc<[MapOutput]>,
}

pub(crate) struct Journal {
    /// None if the log lives in this process alone.
    pages: Option<Pages>,
    /// What a ledger says, while the log is empty. It becomes the first page.
    imported: Option<Page>,
    conflicts: u32,
    reading: Reading,
}

struct Reading {
    coordinator: Coordinator,
    /// The finished maps' outputs are either here or in `inputs`, as a job may have a million.
    outputs: Vec<(Attempt, MapOutput)>,
    inputs: Option<Inputs>,
    /// None for a reader of entries alone.
    summary: Option<Arc<Mutex<Summary>>>,
    opened: Instant,
}

impl Reading {
    fn now(&self) -> u64 {
        self.opened.elapsed().as_millis() as u64
    }

    fn take(&mut self, page: &Page) {
        let now = self.now();
        let changes: Vec<Change> =
            page.entries.iter().flat_map(|entry| self.coordinator.handle(entry, now)).collect();
        let mut offered: BTreeMap<_, _> =
            page.outputs.iter().map(|(attempt, output)| (attempt, output)).collect();
        let mut voided = BTreeSet::new();
        for &change in &changes {
            let (Change::Won(attempt) | Change::Voided(attempt)) = change else { continue };
            if let Some(Inputs { attempts, outputs }) = self.inputs.take_if(|_| attempt.stage == MAPS) {
                self.outputs = attempts.iter().copied().zip(outputs.iter().cloned()).collect();
            }
            match change {
                Change::Won(_) => {
                    self.outputs.extend(offered.remove(&attempt).map(|own| (attempt, own.clone())))
                }
                _ => drop(voided.insert(attempt)),
            }
        }
        if !voided.is_empty() {
            self.outputs.retain(|(attempt, _)| !voided.contains(attempt));
        }
        self.summary.iter().for_each(|summary| summary.lock().take(page, &changes));
    }
}

impl Journal {
    pub fn in_memory(plan: Plan, summary: Option<Arc<Mutex<Summary>>>) -> Self {
        // A list that grows by doubling leaves its old places in the heap.
        let tasks = [MAPS, REDUCES].map(|stage| plan.stages[stage as usize].tasks);
        summary.iter().for_each(|summary| summary.lock().reserve(tasks));
        let reading = Reading {
            coordinator: Coordinator::new(plan),
            outputs: Vec::with_capacity(tasks[0]),
            inputs: None,
            summary,
            opened: Instant::now(),
        };
        Self { pages: None, imported: None, conflicts: 0, reading }
    }

    /// Moves an empty journal onto the log in the staging folder `staged`, and reads that.
    pub fn stored(mut self, context: &Context, staged: &FsPath, patience: Duration) -> Result<Self> {
        let detail = if self.reading.summary.is_some() { Detail::Reports } else { Detail::Entries };
        let mut pages = Pages::new(context, staged, detail, patience)?;
        if detail == Detail::Entries {
            pages.read_summary(|page| self.reading.take(page))?;
        }
        self.pages = Some(pages);
        self.catch_up()?;
        if self.pages.as_ref().is_some_and(|pages| pages.count == 0) && Ledger::has_attempts(context, staged)?
        {
            let page = Ledger::open(context, staged)?.survey()?.as_page(self.reading.coordinator.clone());
            self.reading.take(&page);
            self.imported = Some(page);
        }
        Ok(self)
    }

    /// Reads a stored log in full. `context` holds the job's configuration; the job's code is not needed.
    pub fn open(context: &Context, staged: &FsPath, patience: Duration) -> Result<Self> {
        let conf = context.conf();
        let plan =
            plan_of(conf, conf.parse(keys::MAPS)?.unwrap_or(0), conf.parse(keys::REDUCES)?.unwrap_or(0))?;
        let job: JobId = conf.require(keys::JOB_ID)?.parse()?;
        Self::in_memory(plan, Some(Arc::new(Mutex::new(Summary::new(job))))).stored(context, staged, patience)
    }

    pub fn coordinator(&self) -> &Coordinator {
        &self.reading.coordinator
    }

    /// The clock that the coordinator is given, in milliseconds.
    pub fn now(&self) -> u64 {
        self.reading.now()
    }

    pub fn is_stored(&self) -> bool {
        self.pages.is_some()
    }

    /// Whether it shows a ledger, which catching up does not read again.
    pub fn is_imported(&self) -> bool {
        self.imported.is_some()
    }

    /// Asks the summary, which a reader of entries alone does not have.
    pub fn summarized<T: Default>(&self, ask: impl FnOnce(&Summary) -> T) -> T {
        self.reading.summary.as_ref().map(|summary| ask(&summary.lock())).unwrap_or_default()
    }

    pub fn inputs(&mut self) -> Inputs {
        let Reading { inputs, outputs, .. } = &mut self.reading;
        let gather = || {
            let mut all = std::mem::take(outputs);
            all.sort_unstable_by_key(|&(attempt, _)| attempt);
            let attempts = all.iter().map(|&(attempt, _)| attempt).collect();
            Inputs { attempts, outputs: all.into_iter().map(|(_, output)| output).collect() }
        };
        inputs.get_or_insert_with(gather).clone()
    }

    /// Why the job cannot go on, if it cannot.
    pub fn failure(&self) -> Option<Failure> {
        match self.coordinator().decision() {
            Decision::GiveUp(attempt) => {
                let reported = self.summarized(|summary| summary.failure_of(attempt));
                Some(reported.unwrap_or_else(|| error!(Task, "a task failed, and its report is lost").into()))
            }
            Decision::TooManySkipped => {
                Some(Summary::too_many_skipped(self.coordinator().max_skipped()).into())
            }
            Decision::GoOn | Decision::Commit => None,
        }
    }

    /// Reads the pages that have appeared. On storage that shows new files late, there may be more.
    pub fn catch_up(&mut self) -> Result<()> {
        while let Some(page) = self.pages.as_mut().map_or(Ok(None), Pages::read_next)? {
            self.reading.take(&page);
        }
        Ok(())
    }

    /// Adds a page that is right only if nothing has happened since the last reading. Says whether nothing had.
    pub fn offer(&mut self, page: &Page) -> Result<bool> {
        if let Some(pages) = &mut self.pages {
            if self.imported.take().map_or(Ok(None), |imported| pages.offer(&imported))?.is_some() {
                return Err(error!(Io, "another process has taken the job up"));
            }
            if let Some(theirs) = pages.offer(page)? {
                self.reading.take(&theirs);
                self.conflicts += 1;
                let longest = LONGEST_PAUSE_MILLIS.min(1 << self.conflicts.min(20));
                std::thread::sleep(Duration::from_millis(fastrand::u64(..longest)));
                return self.catch_up().map(|()| false);
            }
        }
        self.conflicts = 0;
        self.reading.take(page);
        Ok(true)
    }

    /// Adds a page that is right whatever has happened. Afterwards this process has seen all that came before it.
    pub fn append(&mut self, page: &Page) -> Result<()> {
        self.catch_up()?;
        while !self.offer(page)? {}
        Ok(())
    }

    /// Declares all workers gone, with `entry`, and leaves a summary for those that come next.
    pub fn fence(&mut self, entry: Entry) -> Result<()> {
        self.append(&Page::of(vec![entry]))?;
        self.write_summary()
    }

    pub fn write_summary(&self) -> Result<()> {
        self.pages.as_ref().map_or(Ok(()), Pages::write_summary)
    }
}
