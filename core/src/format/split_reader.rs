//! Reads all the ranges of a split as one stream of records.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::input::{Rejected, Tally};
use super::{FileRange, Input, InputFormat};
use crate::record::{Batch, RecordSource};
use crate::{Context, Error, Result, error, keys};

/// The records of some ranges, in order. Each batch comes from one file, and names it.
pub struct SplitReader {
    context: Context,
    format: Arc<dyn InputFormat>,
    pending: std::vec::IntoIter<FileRange>,
    open: Option<(FileRange, Box<dyn RecordSource>)>,
    tally: Arc<Tally>,
}

impl SplitReader {
    /// Reads `ranges` with `format`. Files are opened one at a time.
    pub fn new(context: &Context, format: Arc<dyn InputFormat>, ranges: Vec<FileRange>) -> Self {
        // A value that is no number has failed the job at its submission.
        let may_reject = context.conf().parse(keys::SKIP_MAX_RECORDS).ok().flatten().unwrap_or(0);
        Self {
            context: context.clone(),
            format,
            pending: ranges.into_iter(),
            open: None,
            tally: Arc::new(Tally { may_reject, ..Tally::default() }),
        }
    }

    /// A reader whose batches do not depend on how much the storage gives at a time.
    pub(super) fn sampling(context: &Context, format: Arc<dyn InputFormat>, range: FileRange) -> Self {
        let reader = Self::new(context, format, vec![range]);
        let tally = Tally { may_reject: reader.tally.may_reject, fills_reads: true, ..Tally::default() };
        Self { tally: Arc::new(tally), ..reader }
    }

    /// The stored bytes read so far.
    pub fn bytes_read(&self) -> u64 {
        self.tally.bytes_read.load(Ordering::Relaxed)
    }

    /// The malformed records that were left out.
    pub(crate) fn into_rejected(self) -> Vec<Rejected> {
        std::mem::take(&mut self.tally.rejected.lock())
    }
}

impl RecordSource for SplitReader {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        loop {
            if let Some((range, reader)) = &mut self.open
                && reader.fill(batch).map_err(|error| naming(range, error))?
            {
                batch.set_file(Some(range.path.clone()));
                return Ok(true);
            }
            if let Some((range, _)) = self.open.as_ref().filter(|_| !batch.is_empty()) {
                return Err(naming(range, error!(Other, "its format gave records together with their end")));
            }
            batch.clear();
            self.open = None;
            let Some(range) = self.pending.next() else { return Ok(false) };
            let input = Input::counted(&self.context, range.clone(), self.tally.clone());
            let reader = self.format.reader(input).map_err(|error| naming(&range, error))?;
            self.open = Some((range, reader));
        }
    }
}

/// Storage names the file in its own errors; a format or codec does not know it.
fn naming(range: &FileRange, error: Error) -> Error {
    if error.to_string().contains(range.path.as_str()) { error } else { error.context(&range.path) }
}
