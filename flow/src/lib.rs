//! Flows: graphs of steps that are submitted once, and redo only what has changed.
//!
//! ```no_run
//! # fn main() -> howdah_core::Result<()> {
//! # let context: howdah_core::Context = unimplemented!();
//! use howdah_flow::{Flow, Step};
//!
//! let mut flow = Flow::new(&context, "words");
//! flow.add(Step::commands("clean").input("books/").option("map", "tr A-Z a-z"));
//! flow.add(Step::job("count", "wordcount").input("@clean").output("counts"));
//! flow.run()?;
//! # Ok(())
//! # }
//! ```

// From the lowest layer: what a flow is, what names its results, where they are kept, how it runs, and the ways in.

mod graph;
mod node;
mod step;

mod code;
mod digest;
mod files;
mod settings;

mod cache;

mod driver;
mod host;
mod outputs;
mod pieces;
mod plan;
mod reasons;
mod splits;
mod step_run;
mod supervision;

mod file;
mod flow;
mod report;
mod reusing;

use howdah_core::{Registry, Result};

#[doc(hidden)]
pub use self::cache::{Cache, KeptResult, Pruned};
pub use self::flow::Flow;
#[doc(hidden)]
pub use self::node::CARGO;
pub use self::report::{Fate, Report, StepReport};
#[doc(hidden)]
pub use self::reusing::run_mr;
#[doc(hidden)]
pub use self::step::Keeping;
pub use self::step::{Input, Step};

howdah_core::register_plugins!(register);

/// Adds the job that drives a flow.
pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add_keys(&[cache::DIR, cache::MAX_SIZE, host::ORDER, driver::SIDE_BY_SIDE]);
    host::register(registry)
}
