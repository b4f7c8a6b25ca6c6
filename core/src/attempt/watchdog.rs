//! Holds a job's own code to `mapreduce.task.timeout`, and to a request to stop.
//!
//! A thread cannot be killed, so the code runs on one of its own, which is left behind if it does not come back.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::engine::catch::catch;
use crate::engine::handle::Task;
use crate::engine::staged::StagedJob;
use crate::{Result, error, keys};

/// The job's own code gets a main thread's stack.
pub(crate) const STACK_SIZE: usize = 8 << 20;
/// How long code that was asked to stop may take to notice.
const GRACE: Duration = Duration::from_secs(5);
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

impl StagedJob {
    /// Runs `work` for `task`. A panic or too long a silence is an error.
    pub(crate) fn watched<T: Send + 'static>(
        &self,
        task: &Arc<Task>,
        work: impl FnOnce(&Self, &Task) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        // Stages that are other programs time those themselves, and can kill them.
        if self.runs_programs(task.attempt().task().kind()) {
            return catch(|| work(self, task));
        }
        let timeout = task.conf().duration(keys::TASK_TIMEOUT, Duration::from_millis(1))?;
        let timeout = timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(Duration::MAX);
        let (sender, receiver) = mpsc::sync_channel(1);
        let job = self.clone();
        let own = task.clone();
        let thread = std::thread::Builder::new().name("howdah-task".into()).stack_size(STACK_SIZE);
        let thread = thread
            .spawn(move || drop(sender.send(catch(|| work(&job, &own)))))
            .map_err(|cause| error!(Limit, "cannot start a thread: {cause}; lower {}", keys::THREADS))?;

        let mut last_sign = Instant::now();
        let mut counted = 0;
        let mut stopping = None;
        loop {
            match receiver.recv_timeout(BETWEEN_LOOKS.min(timeout)) {
                Err(RecvTimeoutError::Timeout) => {}
                ended => {
                    // Its share of the job goes with it, which may be what keeps scratch files.
                    drop(thread.join());
                    return stopping.map_or_else(|| ended?, |(_, reason)| Err(reason));
                }
            }
            let total = task.own_total();
            if task.pulse.take() | (std::mem::replace(&mut counted, total) != total) {
                last_sign = Instant::now();
            }
            match (&stopping, task.cancel().check()) {
                (Some((deadline, reason)), _) if Instant::now() > *deadline => return Err(reason.clone()),
                (Some(_), _) => {}
                (None, Err(stopped)) => stopping = Some((Instant::now() + GRACE, stopped)),
                (None, Ok(())) if last_sign.elapsed() > timeout => {
                    let reason = error!(
                        Task,
                        "the task timed out: it read, wrote and reported nothing for {timeout:?} ({})",
                        keys::TASK_TIMEOUT
                    );
                    stopping = Some((Instant::now() + GRACE.min(timeout), reason));
                    task.cancel().request();
                }
                (None, Ok(())) => {}
            }
        }
    }
}
