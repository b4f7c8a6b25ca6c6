//! A MapReduce job's log: its pages, where they are kept, and what reading them gives.
//!
//! ```text
//! Page ─► Journal ─┬─► Coordinator   what runs next
//!   ▲              ├─► map outputs   what reducers read
//!   │              └─► Summary       events, counters, and what the commit needs
//! memory, or Pages on storage
//! ```

pub(crate) mod fingerprint;
mod fold;
pub(crate) mod ledger;
mod losses;
mod page;
mod pages;
mod plan;
mod summary;
pub(crate) mod survey;

pub(crate) use fold::{Inputs, Journal};
pub(crate) use page::{Page, Report};
pub(crate) use plan::{MAPS, REDUCES, attempt_id, attempt_of, fault_of, plan_of, stage_of};
pub use summary::Summary;
