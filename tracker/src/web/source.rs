//! The two histories that the pages show: the tracker's own, and that of local jobs under its `HOWDAH_HOME`.

use std::collections::BTreeMap;
use std::sync::Arc;

use howdah_core::job::{AttemptLog, Counters, JobClient, JobId, JobStatus, TaskEvent};
use howdah_core::{Context, Result, bail, keys};

use crate::User;
use crate::store::jobs::Total;
use crate::store::search::Filter;
use crate::tracker::Tracker;

/// A history as one user may see it.
pub trait Source {
    /// Of the jobs whose name or id holds `text`.
    fn totals(&self, text: Option<String>) -> Result<Vec<Total>>;
    /// Newest first, each with its number.
    fn search(&self, filter: &Filter, most: u32) -> Result<Vec<(i64, JobStatus)>>;
    /// With whether the user may kill it.
    fn status(&self, id: &JobId) -> Result<(JobStatus, bool)>;
    fn events(&self, id: &JobId, first: u64) -> Result<Vec<TaskEvent>>;
    fn counters(&self, id: &JobId) -> Result<Counters>;
    fn logs(&self, id: &JobId) -> Result<Vec<AttemptLog>>;
    fn job_xml(&self, id: &JobId) -> Result<Vec<u8>>;
    fn kill(&self, id: &JobId) -> Result<()>;
}

pub fn open(tracker: &Arc<Tracker>, user: User, is_local: bool) -> Result<Box<dyn Source>> {
    if !is_local {
        return Ok(Box::new(Own { tracker: tracker.clone(), user }));
    }
    if !user.is_admin {
        bail!(
            PermissionDenied,
            "the local history is that of the tracker's account, so only an admin may view it"
        );
    }
    let mut conf = tracker.context.conf().clone();
    conf.set(keys::TRACKER, "local");
    let context = tracker.context.with_conf(conf);
    Ok(Box::new(Local { client: JobClient::new(&context)?, context }))
}

struct Own {
    tracker: Arc<Tracker>,
    user: User,
}

impl Own {
    fn number(&self, id: &JobId) -> Result<i64> {
        Ok(self.tracker.view(&self.user, id)?.number)
    }
}

impl Source for Own {
    fn totals(&self, text: Option<String>) -> Result<Vec<Total>> {
        self.tracker.store.totals_for(text, &self.user, &self.tracker.queues_of(&self.user))
    }

    fn search(&self, filter: &Filter, most: u32) -> Result<Vec<(i64, JobStatus)>> {
        let jobs = self.tracker.search(&self.user, filter, most)?;
        Ok(jobs.into_iter().map(|job| (job.number, self.tracker.shown(job.status))).collect())
    }

    fn status(&self, id: &JobId) -> Result<(JobStatus, bool)> {
        let job = self.tracker.view(&self.user, id)?;
        let may_kill = self.tracker.may_modify(&self.user, &job);
        Ok((self.tracker.shown(job.status), may_kill))
    }

    fn events(&self, id: &JobId, first: u64) -> Result<Vec<TaskEvent>> {
        self.tracker.store.events(self.number(id)?, first)
    }

    fn counters(&self, id: &JobId) -> Result<Counters> {
        self.tracker.store.counters(self.number(id)?)
    }

    fn logs(&self, id: &JobId) -> Result<Vec<AttemptLog>> {
        self.tracker.store.logs(self.number(id)?)
    }

    fn job_xml(&self, id: &JobId) -> Result<Vec<u8>> {
        Ok(self.tracker.store.file(self.number(id)?, "job.xml")?.unwrap_or_default())
    }

    fn kill(&self, id: &JobId) -> Result<()> {
        self.tracker.kill(&self.user, id)
    }
}

/// The jobs of any runner, through its client.
pub struct Local {
    pub context: Context,
    pub client: JobClient,
}

impl Source for Local {
    fn totals(&self, text: Option<String>) -> Result<Vec<Total>> {
        let mut counts = BTreeMap::new();
        for (_, job) in self.search(&Filter { text, ..Filter::default() }, u32::MAX)? {
            *counts.entry((job.state.to_string(), job.profile.queue, job.profile.user)).or_default() += 1;
        }
        Ok(counts
            .into_iter()
            .map(|((state, queue, user), jobs)| Total { state, queue, user, jobs })
            .collect())
    }

    fn search(&self, filter: &Filter, most: u32) -> Result<Vec<(i64, JobStatus)>> {
        let is = |wanted: &Option<String>, found: &str| wanted.as_ref().is_none_or(|wanted| wanted == found);
        let text = filter.wanted_text().unwrap_or_default();
        let mut jobs: Vec<_> = (0..).zip(self.client.list()?).collect();
        jobs.retain(|(number, job)| {
            is(&filter.state, &job.state.to_string())
                && is(&filter.queue, &job.profile.queue)
                && is(&filter.user, &job.profile.user)
                && filter.before.is_none_or(|before| *number < before)
                && (job.profile.name.to_lowercase().contains(&text) || job.id.as_str().contains(&text))
        });
        Ok(jobs.into_iter().rev().take(most as usize).collect())
    }

    fn status(&self, id: &JobId) -> Result<(JobStatus, bool)> {
        Ok((self.client.status(id)?, true))
    }

    fn events(&self, id: &JobId, first: u64) -> Result<Vec<TaskEvent>> {
        self.client.task_events(id, first.try_into()?)
    }

    fn counters(&self, id: &JobId) -> Result<Counters> {
        self.client.counters(id)
    }

    fn logs(&self, id: &JobId) -> Result<Vec<AttemptLog>> {
        self.client.logs(id)
    }

    fn job_xml(&self, id: &JobId) -> Result<Vec<u8>> {
        self.context.storage().read(&self.client.replay_folder(id)?.join("job.xml"))
    }

    fn kill(&self, id: &JobId) -> Result<()> {
        self.client.kill(id)
    }
}
