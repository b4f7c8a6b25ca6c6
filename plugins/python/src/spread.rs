//! Which part a key goes to. Parts are ranges of keys, so the order of a result does not rest on their number.

use howdah_core::format::sample_input;
use howdah_core::record::RecordTypes;
use howdah_core::task::{KeyRanges, Partitioner};
use howdah_core::{Configuration, Context, Result};
use serde::{Deserialize, Serialize};

use crate::settings::load;

pub const RANGES: &str = "howdah.python.ranges";
const PROBES: (usize, usize) = (32, 2000);
/// How many keys of a sampled batch are kept, and how many bytes of each.
const SAMPLED: (usize, usize) = (64, 256);

#[derive(Default, Serialize, Deserialize)]
pub struct Spread {
    /// Without them, each key starts with its hash.
    ranges: Option<KeyRanges>,
}

impl Spread {
    pub fn of(conf: &Configuration) -> Result<Self> {
        conf.get_raw(RANGES)?.map_or(Ok(Self::default()), |_| load(conf, RANGES))
    }

    /// Even ranges for a job whose input has its keys already.
    pub fn sampled(context: &Context, parts: usize) -> Result<Self> {
        let mut keys = Vec::new();
        sample_input(context, (4 * parts).clamp(PROBES.0, PROBES.1) as u64, |batch| {
            let picked = batch.records().step_by(batch.len() / SAMPLED.0 + 1).map(|record| record.key());
            keys.extend(picked.map(|key| key[..key.len().min(SAMPLED.1)].to_vec()));
            Ok(())
        })?;
        keys.sort_unstable();
        let cuts = (1..parts).filter_map(|part| keys.get(part * keys.len() / parts).cloned());
        Ok(Self { ranges: Some(KeyRanges::new(cuts.collect())) })
    }
}

impl Partitioner for Spread {
    fn partition(&self, _: RecordTypes, key: &[u8], _: &[u8], partitions: usize) -> Result<usize> {
        Ok(match &self.ranges {
            Some(ranges) => ranges.range_of(key),
            None => {
                (key.first_chunk().map_or(0, |hash| u32::from_be_bytes(*hash)) as usize * partitions) >> 32
            }
        })
    }
}
