//! The code that the shuffle calls as it fills its buffers.

use crate::record::{RecordSink, RecordSource};
use crate::{Result, bail};

/// A stage at work in one attempt.
///
#[doc = include_str!("../../doc/stage.md")]
pub trait Operator: Send {
    /// Reads `input` and writes all that follows from it.
    ///
    /// A combiner gets a call for each sorted buffer, and a stateless reducer one for each range of keys.
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()>;

    /// Cleans up after the last input.
    fn finish(&mut self, _output: &mut dyn RecordSink) -> Result<()> {
        Ok(())
    }
}

/// A combiner that joins two values of one key.
///
#[doc = include_str!("../../doc/fold.md")]
pub trait Fold: Send + Sync {
    /// Folds `value` into `total`, or into `resized` if the result has another length.
    fn fold(&self, total: &mut [u8], value: &[u8], resized: &mut Vec<u8>) -> Result<Folded>;

    /// The length of every value, if that is always the same.
    fn width(&self) -> Option<usize> {
        None
    }

    /// For values of one [`width`](Self::width): does a fold for each offset in `totals` and offset in `values`.
    fn fold_all(
        &self,
        totals: &mut [u8],
        values: &[u8],
        pairs: &[[u32; 2]],
        spare: &mut Vec<u8>,
    ) -> Result<()> {
        let width = self.width().unwrap_or_default();
        for &[total, value] in pairs {
            let (total, value) = (&mut totals[total as usize..][..width], &values[value as usize..][..width]);
            if self.fold(total, value, spare)? == Folded::Resized {
                bail!(Usage, "a combiner whose values have {width} bytes made one of {}", spare.len());
            }
        }
        Ok(())
    }
}

/// Where the result of a [`Fold`] is.
#[derive(PartialEq, Eq)]
pub enum Folded {
    /// In the total.
    InPlace,
    /// In the other buffer.
    Resized,
}
