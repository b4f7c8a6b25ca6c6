//! Records from all over a job's input, without reading all of it.

use super::{InputFile, Source, SplitReader};
use crate::record::{Batch, RecordSource};
use crate::{Context, Result};

const PROBE_BYTES: u64 = 64 << 10;

/// Visits a batch at each of up to `probes` even places. They depend on the files alone, and not on the splits.
#[doc(hidden)]
pub fn sample_input(
    context: &Context,
    probes: u64,
    mut visit: impl FnMut(&mut Batch) -> Result<()>,
) -> Result<()> {
    let (files, sources) = (InputFile::list(context)?, Source::all(context)?);
    let step = (files.iter().map(|file| file.status().len).sum::<u64>() / probes).max(PROBE_BYTES);
    let mut batch = Batch::default();
    let mut offset = 0;
    for file in &files {
        let len = file.status().len;
        while offset < len {
            let start = if offset < PROBE_BYTES { 0 } else { file.next_cut(offset) };
            // A file that cannot be cut here is sampled at its front.
            let range = if start < len {
                file.range(start, file.next_cut((offset + PROBE_BYTES).max(start + 1)))
            } else {
                file.range(0, len)
            };
            let mut reader = SplitReader::new(context, sources[range.source].format.clone(), vec![range]);
            while reader.refill(&mut batch)? && batch.is_empty() {}
            visit(&mut batch)?;
            offset += step;
        }
        offset -= len;
    }
    Ok(())
}
