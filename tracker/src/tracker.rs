//! What the calls and the pages share: who may do what, and starting jobs when their turn comes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use howdah_core::job::{JobId, JobStatus, State, warn};
use howdah_core::{Context, Result, bail, error};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::access::holds;
use crate::intake::Tickets;
use crate::job::folder::JobFolder;
use crate::job::keeper::Keeper;
use crate::programs::Programs;
use crate::settings::Settings;
use crate::store::jobs::StoredJob;
use crate::store::search::Filter;
use crate::store::{Store, make_passage};
use crate::{User, Users, keys};

pub struct Tracker {
    pub context: Context,
    pub settings: Settings,
    pub store: Store,
    pub users: Users,
    pub programs: Programs,
    pub tickets: Tickets,
    /// What clients give to `-jt`.
    pub address: String,
    pub web_url: String,
    /// Found at the start, as the name of a running program is lost when an upgrade replaces its file.
    pub own_program: PathBuf,
    jobs_folder: PathBuf,
    watchers: Mutex<HashMap<JobId, watch::Sender<()>>>,
}

impl Tracker {
    pub fn open(
        context: &Context,
        settings: Settings,
        folder: PathBuf,
        address: String,
        web_url: String,
    ) -> Result<Self> {
        let jobs_folder = folder.join("jobs");
        make_passage(&jobs_folder)?;
        Ok(Self {
            context: context.clone(),
            settings,
            store: Store::open(&folder)?,
            users: Users::open()?,
            programs: Programs::open(folder.join("programs"))?,
            tickets: Tickets::new(),
            address,
            web_url,
            own_program: std::env::current_exe()?,
            jobs_folder,
            watchers: Mutex::default(),
        })
    }

    /// Runs work that blocks, as all use of the store does, off the threads that serve connections.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let tracker = self.clone();
        tokio::task::spawn_blocking(move || work(&tracker)).await?
    }

    pub fn folder_of(&self, job: &JobId) -> JobFolder {
        JobFolder::new(self.jobs_folder.join(job.as_str()))
    }

    /// Takes up where the last tracker left off.
    pub fn recover(self: &Arc<Self>) -> Result<()> {
        for entry in std::fs::read_dir(&self.jobs_folder)? {
            let Some(id) = entry?.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
            if self.store.find(&id)?.is_none_or(|job| job.status.state.is_final()) {
                self.folder_of(&id).remove();
            }
        }
        self.store.running()?.into_iter().for_each(|job| Keeper::start(self, job));
        self.dispatch();
        Ok(())
    }

    /// Starts the waiting jobs for which there is room.
    pub fn dispatch(self: &Arc<Self>) {
        loop {
            match self.store.claim_next(&self.settings) {
                Ok(Some(job)) => Keeper::start(self, job),
                Ok(None) => return,
                Err(error) => return warn(error.context("cannot start the next job")),
            }
        }
    }

    /// Wakes whenever the job may have changed.
    pub fn changes(&self, job: &JobId) -> watch::Receiver<()> {
        let mut watchers = self.watchers.lock();
        watchers.retain(|_, sender| !sender.is_closed());
        watchers.entry(job.clone()).or_default().subscribe()
    }

    pub fn announce(&self, job: &JobId) {
        if let Some(sender) = self.watchers.lock().get(job) {
            sender.send_replace(());
        }
    }

    /// The status as clients get it.
    pub fn shown(&self, mut status: JobStatus) -> JobStatus {
        status.profile.url = Some(format!("{}/#/jobs/{}", self.web_url, status.id));
        status
    }

    pub fn queues_of(&self, user: &User) -> Vec<&str> {
        let queues =
            self.settings.queues.iter().filter(|(_, queue)| user.is_admin || queue.admins.allows(user));
        queues.map(|(name, _)| &**name).collect()
    }

    fn allows(&self, user: &User, job: &StoredJob, marks: &str) -> bool {
        let profile = &job.status.profile;
        user.is_admin
            || profile.user == user.name
            || holds(marks, user)
            || self.queues_of(user).contains(&&*profile.queue)
    }

    pub fn may_modify(&self, user: &User, job: &StoredJob) -> bool {
        self.allows(user, job, &job.modifiers)
    }

    fn known(&self, id: &JobId) -> Result<StoredJob> {
        self.store.find(id)?.ok_or_else(|| error!(NotFound, "{id} is not among its jobs"))
    }

    pub fn view(&self, user: &User, id: &JobId) -> Result<StoredJob> {
        let job = self.known(id)?;
        if !self.allows(user, &job, &job.viewers) {
            let owner = &job.status.profile.user;
            bail!(
                PermissionDenied,
                "{id} belongs to {owner}, and {} may not view it ({})",
                user.name,
                keys::VIEWERS
            );
        }
        Ok(job)
    }

    pub fn search(&self, user: &User, filter: &Filter, most: u32) -> Result<Vec<StoredJob>> {
        self.store.search(filter, user, &self.queues_of(user), most)
    }

    pub fn kill(self: &Arc<Self>, user: &User, id: &JobId) -> Result<()> {
        let job = self.known(id)?;
        if !self.may_modify(user, &job) {
            let owner = &job.status.profile.user;
            bail!(
                PermissionDenied,
                "{id} belongs to {owner}, and {} may not kill it ({})",
                user.name,
                keys::MODIFIERS
            );
        }
        if job.status.state.is_final() {
            return Ok(());
        }
        if let Err(error) = self.folder_of(id).request_kill(&user.name) {
            // Its folder goes when it ends.
            return if self.known(id)?.status.state.is_final() { Ok(()) } else { Err(error) };
        }
        // Only a supervisor may clear a job's staging folder, so one is started out of turn.
        if job.status.state == State::Prep {
            self.store.claim(job.number)?.into_iter().for_each(|job| Keeper::start(self, job));
        }
        Ok(())
    }
}
