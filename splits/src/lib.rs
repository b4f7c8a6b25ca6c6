//! The laboratory for split strategies.
//!
//! | To | Use |
//! |---|---|
//! | see the splits that a strategy makes, and why | [`Plan`] |
//! | prove that they hold every record exactly once | [`Verification`] |
//! | time a job under several strategies, your own among them | [`Bench`] |
//!
//! Each result displays as the text of `howdah splits`, and a verification or report serialises as its `--json`.
//!
//! ```
//! # use howdah_core::{Configuration, Context, Registry, keys};
//! # use howdah_splits::{Plan, Verification};
//! # use {howdah_format_text as _, howdah_fs_local as _};
//! # let scratch = tempfile::tempdir()?;
//! # std::fs::write(scratch.path().join("a"), "one\ntwo\nthree\n")?;
//! # let input = scratch.path().to_str().unwrap();
//! let mut conf = Configuration::defaults();
//! conf.set(keys::SPLIT_STRATEGY, "mapred");
//! conf.set(keys::MAPS, 2);
//! let plan = Plan::new(&Context::new(conf, Registry::linked()?), &[input])?;
//! assert_eq!(plan.splits.len(), 2);
//! assert!(Verification::of(plan, 1024)?.is_sound());
//! # Ok::<(), howdah_core::Error>(())
//! ```

mod bench;
mod plan;
mod text;
mod verify;

pub use bench::{Bench, Cluster, Report, Row, Simulated, Size, Spread};
pub use plan::Plan;
#[doc(hidden)]
pub use text::{counted, table};
pub use verify::{Fault, FaultKind, Verification};
