//! Hands a job that a far client defined to a runner here, as a job server does.

use super::job_client::{JobClient, check_definition, check_splits, plan};
use super::output;
use crate::base::ids::JobId;
use crate::contracts::status::JobProfile;
use crate::format::Split;
use crate::fs::FsPath;
use crate::staging::folder::PLAN_FILE;
use crate::staging::{compatibility, shipping};
use crate::{Context, Result, ResultExt, bail, block_on, keys, staging};

/// A job on its way from one runner to the next.
pub struct Relay {
    pub(crate) context: Context,
    /// The client's own plan, if it made one.
    pub(crate) splits: Option<Vec<Split>>,
}

impl Relay {
    /// Takes up the job that `context` configures.
    ///
    /// If `folder` has a `job.plan`, the job keeps those splits; otherwise it is planned here. `has_files` says
    /// that the shipped files were moved there too, from the folder in which the client staged them.
    pub fn open(context: &Context, folder: &FsPath, has_files: bool) -> Result<Self> {
        let mut conf = context.conf().clone();
        let is_planned = context.storage().find(&folder.join(PLAN_FILE))?.is_some();
        if is_planned {
            shipping::take_up(context, &mut conf, has_files.then_some(folder))?;
        }
        compatibility::choose_api(&mut conf)?;
        let splits = is_planned.then(|| staging::read_splits(context, folder)).transpose()?;
        Ok(Self { context: context.with_conf(conf).with_shipped_libraries()?, splits })
    }

    /// Makes the checks of a submission from this machine, and describes the job.
    pub fn check(&self) -> Result<JobProfile> {
        let (context, reduces) = (&self.context, check_definition(&self.context)?);
        let output = output::check(context)?;
        let maps = match &self.splits {
            Some(splits) => self.check_input(splits).map(|()| splits.len())?,
            None => {
                let splits = plan(context, reduces)?;
                check_splits(context.conf(), &splits).map(|()| splits.len())?
            }
        };
        for item in shipping::Shipped::of_job(context)? {
            context.storage().status(&item.path).context(|| "cannot reach a shipped file")?;
        }
        JobProfile::of(context.conf(), maps, reduces, &output)
    }

    fn check_input(&self, splits: &[Split]) -> Result<()> {
        let mut seen = std::collections::BTreeSet::new();
        for range in splits.iter().flat_map(|split| &split.ranges).filter(|range| seen.insert(&range.path)) {
            let found = self.context.storage().status(&range.path).context(|| "cannot reach the input")?;
            // A local file's status needs no right to read it.
            if range.path.scheme() == "file" && !found.is_folder() {
                std::fs::File::open(range.path.path())
                    .context(|| format!("cannot read the input {}", range.path))?;
            }
            if found.len != range.file_len || found.version != range.version {
                bail!(Changed, "the input {} is not the file that the client saw there", range.path);
            }
        }
        Ok(())
    }

    /// The id under which `client`'s runner will know the job: its own, if that runner takes any.
    pub fn choose_id(&self, client: &JobClient) -> Result<JobId> {
        match client.runner().needs().takes_any_id {
            true => self.context.conf().require(keys::JOB_ID)?.parse(),
            false => block_on(client.runner().new_job_id()),
        }
    }

    /// Stages the job for `client`'s runner, and submits it as `id`.
    pub fn submit(self, client: &JobClient, id: JobId) -> Result<()> {
        client.with_context(self.context).submit_as(Some(id), self.splits).map(drop)
    }
}
