//! The rules of attempts, once, for every runner: what starts next, what is tried again or raced, and when a job
//! commits or gives up.
//!
//! A job's only state is its log, a list of [`Entry`]s in one order. A [`Coordinator`] folds that list. It has no
//! I/O, clock or thread, so every process that has read the same entries gives the same answers, and a simulator
//! can drive it as well as a cluster does.
//!
//! | Methods | Use |
//! |---|---|
//! | [`handle`](Coordinator::handle) | Give it each entry of the log, in order |
//! | [`next_attempts`](Coordinator::next_attempts), [`attempt_to_race`](Coordinator::attempt_to_race) | Ask what to start. The answer holds once its [`Entry::Started`] is the log's next entry. |
//! | [`decision`](Coordinator::decision) | Ask whether the job goes on |
//!
//! ```
//! use howdah_core::coordinator::{Coordinator, Decision, Entry, Fault, Plan, StagePlan, Success};
//!
//! let mut coordinator = Coordinator::new(Plan::new(vec![StagePlan::new(1, &[])]));
//! let run = |coordinator: &mut Coordinator, end: fn(_) -> Entry| {
//!     let attempts = coordinator.next_attempts(None, 1);
//!     coordinator.handle(&Entry::Started { worker: "only".into(), attempts: attempts.clone() }, 0);
//!     coordinator.handle(&end(attempts[0]), 0);
//! };
//! run(&mut coordinator, |attempt| Entry::Failed(attempt, Fault::Transient));
//! assert_eq!(coordinator.decision(), Decision::GoOn);
//! run(&mut coordinator, |attempt| Entry::Finished(Success::new(attempt, 0, 0)));
//! assert_eq!(coordinator.decision(), Decision::Commit);
//! ```

mod entry;
mod fold;
mod pace;
mod plan;
mod retry;
mod schedule;
mod state;

pub use entry::{Attempt, Entry, Success};
pub use fold::Change;
#[doc(hidden)]
pub use pace::Pace;
pub use plan::{Plan, StagePlan};
pub use retry::Fault;
pub use schedule::Decision;
pub use state::Coordinator;
