//! The engine's side of `import howdah`.
//!
//! The module sends a plan to `serve`, which runs it as a flow. Each task of it passes its records through a
//! Python worker. This crate does not link to Python.

mod frames;
mod settings;

mod tables;
mod worker;

mod exchange;
mod items;
mod job;
mod serve;
mod spread;

use std::sync::Arc;

use howdah_core::task::Partitioner;
use howdah_core::{Plugin, Registry, Result};

#[doc(hidden)]
pub use self::serve::serve;

/// The name of the job, and of its partitioner.
const NAME: &str = "howdah.python";

howdah_core::register_plugins!(register);

/// Adds the job that runs a step of Python.
pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add_keys(&[settings::EXECUTABLE, settings::RUN, settings::STEP, spread::SPREAD]);
    registry.add_job(NAME, "a step of `import howdah`", job::PythonJob)?;
    registry.add(Plugin::new::<dyn Partitioner>(
        NAME,
        "for Python: by a key's hash, or by range",
        |context| Ok(Arc::new(spread::Spread::of(context.conf())?)),
    ))
}
