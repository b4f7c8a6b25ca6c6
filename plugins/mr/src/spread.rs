//! Shares records among parts.

use howdah_core::record::RecordTypes;
use howdah_core::task::{KeyRanges, Partitioner};
use howdah_core::{Result, Task, keys};
use serde::{Deserialize, Serialize};

use crate::key;
use crate::step::Step;

/// Which part a key goes to.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Spread {
    /// By the hash of this many of its values.
    Hash(usize),
    /// The same, by ranges of hashes that hold even bytes.
    Weighed(usize, KeyRanges),
    Ranges(KeyRanges),
    /// The key is a [`place_of`] a task.
    #[default]
    Place,
}

/// The share of the job's tasks that come before this one, out of 2³².
pub fn place_of(task: &Task) -> Result<[u8; 4]> {
    let (index, maps) = (task.attempt().task().index() as u64, task.conf().parse::<u64>(keys::MAPS)?);
    Ok(((index << 32).div_ceil(maps.unwrap_or(0).max(index + 1)) as u32).to_be_bytes())
}

impl Partitioner for Step {
    fn partition(&self, _: RecordTypes, key: &[u8], _: &[u8], partitions: usize) -> Result<usize> {
        let share = match &self.spread {
            Spread::Weighed(values, ranges) => {
                return Ok(ranges.range_of(&key::hash(key, *values).to_be_bytes()));
            }
            Spread::Ranges(ranges) => return Ok(ranges.range_of(key)),
            &Spread::Hash(values) => key::hash(key, values.max(1)),
            Spread::Place => key.first_chunk().map_or(0, |&place| u32::from_be_bytes(place)),
        };
        Ok(((u64::from(share) * partitions as u64) >> 32) as usize)
    }

    fn may_have_more_parts(&self) -> bool {
        self.limit.is_none() && (self.reduce.is_none() || !self.groups.is_empty())
    }

    fn key_text(&self, _: RecordTypes, key: &[u8]) -> Option<Vec<u8>> {
        if !self.folders.is_empty() {
            return key.split(|&byte| byte == 0).next().map(Into::into);
        }
        let count = if self.groups.is_empty() { self.order.len() } else { self.groups.len() };
        (count > 0).then(|| key::text(key, count))
    }
}
