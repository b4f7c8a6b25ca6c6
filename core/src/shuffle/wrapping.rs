//! Records under an order other than their bytes': the shuffle's key is then a sort key, and the real key
//! rides in front of the value.

use super::ordering::SortOrder;
use crate::Result;
use crate::record::wire::{read_string, write_string};
use crate::record::{Batch, RecordTypes, Slack};

use serde::{Deserialize, Serialize};

/// What a map task's shuffled bytes mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub types: RecordTypes,
    pub is_wrapped: bool,
}

impl Shape {
    /// The key and value that the mapper wrote.
    #[inline(always)]
    pub fn unwrap<'a>(self, key: Slack<'a>, value: Slack<'a>) -> Result<(Slack<'a>, Slack<'a>)> {
        if !self.is_wrapped {
            return Ok((key, value));
        }
        let mut rest = value.bytes();
        Ok((Slack::exact(read_string(&mut rest)?), Slack::exact(rest)))
    }
}

/// Fills `wrapped` with the records of `batch`, keyed by `order` or else by their type's own order.
pub fn wrap(batch: &Batch, order: Option<&dyn SortOrder>, wrapped: &mut Batch) -> Result<()> {
    wrapped.clear();
    let key_type = batch.types().key;
    for record in batch.records() {
        let data = wrapped.data_mut();
        let start = data.len();
        match order {
            Some(order) => order.write_sort_key(data, key_type, record.key())?,
            None => key_type.write_sort_key(data, record.key())?,
        }
        let middle = data.len();
        write_string(data, record.key());
        data.extend_from_slice(record.value());
        let end = data.len();
        wrapped.mark(0, start..middle, middle..end);
    }
    Ok(())
}
