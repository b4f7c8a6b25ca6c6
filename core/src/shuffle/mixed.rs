//! Runs that hold all partitions in one segment, with each key's partition in front of it.
//!
//! A small map has a record or two for each of many reducers, and a segment for each would cost more than its
//! records. No reducer can read a mixed run, so it is only for output that is merged into a file first.

use super::buffer::Sorted;
use super::digit::{DUPLICATE, load, shared_digits};
use super::merge::Merger;
use super::run::{Run, RunWriter, Segment, size_bound};
use super::store::Shuffle;
use crate::Result;
use crate::record::Slack;

/// With fewer bytes than this for each partition, a run is better mixed.
const SMALL_SEGMENT: usize = 2 << 10;
/// The bytes of a partition's number. They leave room for some of the key in the first digit, so few merges tie.
const FRONT: usize = 2;
/// A merge of more runs than this misses the cache at every record, which costs more than a second pass.
const FAN_IN: usize = 128;

pub fn is_worth_it(sorted: &Sorted<'_>, partitions: usize) -> bool {
    (3..=1 << (8 * FRONT)).contains(&partitions) && sorted.payload < partitions * SMALL_SEGMENT
}

pub fn write_run(shuffle: &Shuffle, sorted: &Sorted<'_>, partitions: usize) -> Result<Run> {
    let payload = sorted.payload + sorted.len() * FRONT;
    let run = shuffle.keep_run(size_bound(payload as u64, sorted.len() as u64, 1), |writer| {
        let (mut before, mut long_key) = (Vec::new(), Vec::new());
        for partition in 0..partitions {
            for (shared, key, value) in sorted.partition(partition) {
                std::mem::swap(&mut before, &mut long_key);
                long_key.clear();
                long_key.extend_from_slice(&(partition as u16).to_be_bytes());
                key.append_to(&mut long_key);
                let shared = if shared == DUPLICATE { shared } else { shared_digits(&before, &long_key) };
                writer.push(shared, Slack::exact(&long_key), value)?;
            }
        }
        writer.end_segment(0)
    })?;
    Ok(Run { mixed_payload: payload as u32, ..run })
}

/// The segments of mixed runs, which are first merged in groups if there are many.
pub fn join(shuffle: &Shuffle, runs: &[&Run]) -> Result<Vec<Segment>> {
    let mut joined = Vec::new();
    for group in runs.chunks(FAN_IN) {
        let segments: Vec<Segment> = group.iter().flat_map(|run| run.segments()).collect();
        if runs.len() <= 2 * FAN_IN {
            joined.extend(segments);
            continue;
        }
        let payload = group.iter().map(|run| u64::from(run.mixed_payload)).sum();
        let most = size_bound(payload, segments.iter().map(|segment| segment.extent.records).sum(), 1);
        joined.extend(
            shuffle.keep_run(most, |writer| Merger::of_whole(&segments)?.write_to(writer, 0))?.segments(),
        );
    }
    Ok(joined)
}

/// Merges mixed runs, and takes their partitions apart.
pub struct Unmixer<'a>(Merger<'a>);

impl<'a> Unmixer<'a> {
    pub fn new(segments: &'a [Segment]) -> Result<Self> {
        Merger::of_whole(segments).map(Self)
    }

    /// Writes the segment of `partition`. Call it for each, in order.
    pub fn write(&mut self, partition: usize, writer: &mut RunWriter<'_>) -> Result<()> {
        let mut before = Vec::new();
        while let Some((cursor, mut shared)) = self.0.peek() {
            if u16::from_be_bytes(load(&cursor.key(), 0)) != partition as u16 {
                break;
            }
            let key = cursor.key().skip(FRONT);
            if shared != DUPLICATE {
                shared = shared_digits(&before, &key);
                before.clear();
                key.append_to(&mut before);
            }
            writer.push(shared, key, cursor.value())?;
            self.0.pop()?;
        }
        writer.end_segment(partition)
    }
}
