//! Records from all over a job's input, without reading all of it.

use super::{InputFile, Source, SplitReader};
use crate::record::{Batch, RecordSource};
use crate::{Context, Result};

const PROBE_BYTES: u64 = 64 << 10;

/// `part` of `total`, out of 2³².
pub(crate) fn share_of(part: u64, total: u64) -> u32 {
    (part as f64 / total.max(1) as f64 * f64::from(u32::MAX)) as u32
}

/// Visits a batch at each of up to `probes` even places. They depend on the files alone, and not on the splits.
///
/// With each comes the share of the input that lies before it.
#[doc(hidden)]
pub fn sample_input(
    context: &Context,
    probes: u64,
    mut visit: impl FnMut(&mut Batch, u32) -> Result<()>,
) -> Result<()> {
    let (files, sources) = (InputFile::list(context)?, Source::all(context)?);
    let total = files.iter().map(|file| file.status().len).sum::<u64>();
    let step = (total / probes).max(PROBE_BYTES);
    let mut batch = Batch::default();
    let (mut offset, mut before) = (0, 0);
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
            let mut reader = SplitReader::sampling(context, sources[range.source].format.clone(), range);
            while reader.refill(&mut batch)? && batch.is_empty() {}
            visit(&mut batch, share_of(before + offset, total))?;
            offset += step;
        }
        (offset, before) = (offset - len, before + len);
    }
    Ok(())
}
