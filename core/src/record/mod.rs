//! Records as they move between formats, job code and the engine: batches of bytes, and what the bytes mean.

mod batch;
mod data_type;
mod java_number;
pub mod scan;
mod slack;
pub mod typed_bytes;
mod view;
pub mod wire;

pub use batch::{Batch, Record};
pub use data_type::{DataType, RecordTypes, fold_hash};
pub use java_number::write_java_double;
pub(crate) use slack::Slack;
pub use slack::append_part;
pub use view::{BatchView, Span};

use crate::Result;

/// Where records come from.
///
#[doc = include_str!("../../doc/input_format.md")]
pub trait RecordSource: Send {
    /// Adds the next records to an empty `batch` and sets its types. Returns false at the end, adding none.
    ///
    /// A batch holds about [`Batch::TARGET_BYTES`], and may hold no record at all.
    fn fill(&mut self, batch: &mut Batch) -> Result<bool>;

    /// Empties `batch` and fills it again.
    fn refill(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        self.fill(batch)
    }
}

/// Where records go.
///
#[doc = include_str!("../../doc/output_format.md")]
pub trait RecordSink: Send {
    /// Takes the records of `batch`. It may swap the batch for another, so clear it and set its types anew.
    fn write(&mut self, batch: &mut Batch) -> Result<()>;

    /// Takes records that are only lent. The default copies them into `spare`, and writes that.
    fn write_view(&mut self, view: BatchView<'_>, spare: &mut Batch) -> Result<()> {
        spare.copy_from(view)?;
        self.write(spare)
    }
}
