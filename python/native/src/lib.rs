//! `howdah._native`: decodes records, calls the user's functions on them, combines, and encodes the results.
//!
//! It does no input or output but for spilled groups. The engine is in the `howdah` command.

mod calls;
mod combine;
mod held;
mod json;
mod keys;
mod narrow;
mod shuffled;
mod sinks;
mod sources;
mod stream;
mod values;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::calls::{call, take_culprit};
    #[pymodule_export]
    use super::held::{Group, Room};
    #[pymodule_export]
    use super::json::to_json;
    #[pymodule_export]
    use super::sinks::Sink;
    #[pymodule_export]
    use super::sources::position;
    #[pymodule_export]
    use super::stream::Stream;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

type Object<'py> = Bound<'py, PyAny>;
