//! Which part a key goes to. Parts are ranges of keys, so the order of a result does not rest on their number.

use std::sync::Arc;

use howdah_core::for_flows::{HotKeys, KeySample};
use howdah_core::format::sample_input;
use howdah_core::record::{Batch, RecordSink, RecordSource, RecordTypes};
use howdah_core::task::{KeyRanges, Operator, Partitioner, Stage};
use howdah_core::{Configuration, Context, Result, Task};
use howdah_python_packing::keys::{self, COPY, HASH_BYTES, LEFT};
use serde::{Deserialize, Serialize};

use crate::items::TYPES;
use crate::settings::{Shuffle, load};

/// Internal: how the shuffle's keys are spread over its parts.
pub const SPREAD: &str = "howdah.python.spread";
/// Slices of a join's right side change the order of its pairs, which is worth it only for so many bytes.
const WORTH_REORDERING: f64 = (4 << 20) as f64;

#[derive(Serialize, Deserialize)]
pub struct Spread {
    shuffle: Shuffle,
    /// Without them, the hash in front of each key chooses.
    ranges: Option<KeyRanges>,
    pub hot_keys: HotKeys,
    /// In a join, for each hot key: the side that is sliced. The other goes to every slice.
    sliced_sides: Vec<u8>,
}

impl Spread {
    pub fn of(conf: &Configuration) -> Result<Self> {
        load(conf, SPREAD)
    }

    /// `keyed_bytes` is the size of the job's input, if that has its keys already and so can be sampled.
    pub fn choose(
        context: &Context,
        shuffle: Shuffle,
        parts: usize,
        keyed_bytes: Option<u64>,
    ) -> Result<Self> {
        let mut spread =
            Self { shuffle, ranges: None, hot_keys: HotKeys::default(), sliced_sides: Vec::new() };
        let Some(bytes) = keyed_bytes.filter(|_| parts > 1) else { return Ok(spread) };
        let mut spare = Batch::default();
        let sample = KeySample::of_input(context, parts, |batch| {
            spare.clear();
            batch.records().for_each(|record| spare.push(spread.group_of(record.key()), record.value()));
            std::mem::swap(batch, &mut spare);
            Ok(())
        })?;
        if shuffle != Shuffle::Range && !sample.is_skewed() {
            return Ok(spread);
        }
        let mut sides = Vec::new();
        if shuffle == Shuffle::Join {
            sample_input(context, KeySample::probes(parts), |batch, _| {
                let heavy = batch.records().step_by(batch.len() / 64 + 1);
                sides.extend(heavy.map(|record| record.key().to_vec()));
                Ok(())
            })?;
        }
        // A side that was seen has a record, so the other side's copies never lack a partner.
        let larger_side = |key: &[u8]| {
            let seen = |side: u8| sides.iter().filter(|own| own.split_last() == Some((&side, key))).count();
            [keys::RIGHT, LEFT].into_iter().max_by_key(|&side| seen(side)).filter(|&side| seen(side) > 0)
        };
        let (ranges, hot_keys) = sample.ranges(|key, share| match shuffle {
            Shuffle::Join => {
                larger_side(key).is_some_and(|side| side == LEFT || share * bytes as f64 > WORTH_REORDERING)
            }
            _ => shuffle == Shuffle::Range,
        });
        spread.sliced_sides = hot_keys.keys().filter_map(larger_side).collect();
        (spread.ranges, spread.hot_keys) = (Some(ranges), hot_keys);
        Ok(spread)
    }

    /// The front of a record's key that all of its group share.
    fn group_of<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        match self.shuffle {
            Shuffle::Range | Shuffle::Folder => key,
            _ => {
                key.get(HASH_BYTES..).and_then(keys::skip).map_or(key, |rest| &key[..key.len() - rest.len()])
            }
        }
    }
}

impl Partitioner for Spread {
    fn partition(&self, _: RecordTypes, key: &[u8], _: &[u8], partitions: usize) -> Result<usize> {
        Ok(match &self.ranges {
            // A cut is a whole group's front, or that of a slice, so what follows in a key cannot cross one.
            Some(ranges) => ranges.range_of(key),
            None => {
                (key.first_chunk().map_or(0, |hash| u32::from_be_bytes(*hash)) as usize * partitions) >> 32
            }
        })
    }

    fn key_text(&self, _: RecordTypes, key: &[u8]) -> Option<Vec<u8>> {
        let key = if self.shuffle == Shuffle::Range { key } else { key.get(HASH_BYTES..)? };
        let is_reversed = key.first().is_some_and(|&tag| tag > 127);
        keys::text(&key.iter().map(|&byte| if is_reversed { !byte } else { byte }).collect::<Vec<_>>())
            .map(Into::into)
    }
}

/// The mapper of keyed records if some keys are hot. It puts the slice behind those.
pub struct Slicer(pub Arc<Spread>);

impl Stage for Slicer {
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        Ok(Box::new(Slicing(&self.0, task)))
    }
}

struct Slicing<'a>(&'a Spread, &'a Task);

impl Operator for Slicing<'_> {
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        let (Self(spread, task), mut batch, mut sliced, mut key) =
            (self, Batch::default(), Batch::default(), Vec::new());
        let side_bytes = usize::from(spread.shuffle == Shuffle::Join);
        while input.refill(&mut batch)? {
            let share = task.input_share.get();
            sliced.clear();
            sliced.set_types(TYPES);
            for record in batch.records() {
                let (group, side) = record.key().split_at(record.key().len().saturating_sub(side_bytes));
                let Some((number, slices)) = spread.hot_keys.find(group) else {
                    sliced.push(record.key(), record.value());
                    continue;
                };
                let mut push = |slice: [u8; 4], mark: u8| {
                    group.clone_into(&mut key);
                    key.extend(slice.into_iter().chain(side.iter().map(|side| side | mark)));
                    sliced.push(&key, record.value());
                };
                if side.first() == spread.sliced_sides.get(number) {
                    push(HotKeys::slice_at(slices, share), 0);
                } else {
                    slices.iter().for_each(|slice| push(slice.to_be_bytes(), COPY));
                }
            }
            output.write(&mut sliced)?;
        }
        Ok(())
    }
}
