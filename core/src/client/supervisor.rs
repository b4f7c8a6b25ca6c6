//! Lets a flow take part in the jobs that a step's own code defines, submits and waits for.

use std::sync::Arc;

use super::job_client::JobClient;
use crate::base::ids::JobId;
use crate::contracts::status::JobStatus;
use crate::format::Split;
use crate::{Context, Result};

/// Plans and follows every job of a [supervised](Context::supervised_by) context.
pub trait Supervisor: Send + Sync {
    /// The splits of the job that `context` describes. `usual` is its strategy if it names none.
    fn plan(&self, context: &Context, usual: &str) -> Result<Vec<Split>>;

    /// Waits for a job's end. `shown` would do so on the terminal, as for any other job.
    fn follow(
        &self,
        client: &JobClient,
        job: &JobId,
        shown: &dyn Fn() -> Result<JobStatus>,
    ) -> Result<JobStatus>;

    /// Waits until this process has a core for one more attempt, which keeps it until the value is dropped.
    fn take_core(&self) -> Box<dyn Send + '_>;
}

impl Context {
    /// The same context, whose jobs and those of all contexts that are made from it go through `supervisor`.
    #[doc(hidden)]
    #[must_use]
    pub fn supervised_by(&self, supervisor: Arc<dyn Supervisor>) -> Self {
        self.with_attachment(Arc::new(supervisor))
    }

    pub(crate) fn supervisor(&self) -> Option<&dyn Supervisor> {
        self.attachment::<Arc<dyn Supervisor>>().map(|supervisor| &**supervisor)
    }
}
