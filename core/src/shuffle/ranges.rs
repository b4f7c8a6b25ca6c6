//! A reducer's input: its segments, cut into ranges of keys that can be merged apart from each other.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::cursor::Window;
use super::digit::DUPLICATE;
use super::merge::Merger;
use super::output::{Fetched, MapOutput, common_shape, fetch};
use super::passes::shorten;
use super::run::{Segment, index_entries};
use super::store::Shuffle;
use super::wrapping::Shape;
use crate::fs::Storage;
use crate::record::{Batch, RecordSource};
use crate::{Cancel, Result, bail};

/// Seeking a range wastes about a block of each segment, so a range has this many for each.
const BLOCKS_PER_SEGMENT: usize = 8;
const LEAST_BLOCKS: usize = 64;

/// The records of one partition, from every map task.
pub struct Partition {
    segments: Vec<Segment>,
    shape: Shape,
    /// What was fetched for it, and how often storage was asked.
    pub bytes: u64,
    pub reads: usize,
    /// How long it took to merge its segments down to as many as the budget can read at once.
    pub extra_passes: Duration,
    /// The keys at which ranges start, but for the first.
    cuts: Vec<Vec<u8>>,
    /// For each segment and cut: the last indexed block that starts below the cut, and the first that does not.
    bounds: Vec<Vec<(u64, u64)>>,
    records_read: AtomicU64,
    groups_read: AtomicU64,
}

impl Partition {
    /// Gathers the segments of `partition` in input order.
    pub fn gather(
        shuffle: &Shuffle,
        storage: Storage<'_>,
        outputs: &[MapOutput],
        partition: usize,
        cancel: &Cancel,
    ) -> Result<Self> {
        shuffle.free_buffers();
        shuffle.retire_spill_files();
        let mut outputs: Vec<&MapOutput> = outputs.iter().collect();
        outputs.sort_by_key(|output| output.place());
        if outputs.iter().any(|output| output.is_spent()) {
            bail!(Usage, "an earlier attempt used up the map output, so the map tasks must run again");
        }
        let shape = common_shape(outputs.iter().copied())?;
        let Fetched { segments, reads } = fetch(shuffle, storage, &outputs, partition, cancel)?;
        let (bytes, count, start) =
            (segments.iter().map(|segment| segment.extent.len()).sum(), segments.len(), Instant::now());
        let segments = shorten(shuffle, segments, shuffle.budget.per_thread, cancel)?;
        Ok(Self {
            bytes,
            extra_passes: if segments.len() < count { start.elapsed() } else { Duration::ZERO },
            segments,
            shape,
            reads,
            cuts: Vec::new(),
            bounds: Vec::new(),
            records_read: AtomicU64::new(0),
            groups_read: AtomicU64::new(0),
        })
    }

    /// Whether each of several threads can afford a merge of its own.
    pub fn may_be_cut(&self, shuffle: &Shuffle) -> bool {
        self.segments.iter().map(Segment::reading_cost).sum::<usize>()
            <= shuffle.budget.per_thread.max(1 << 20)
    }

    /// Cuts the partition into ranges of a few megabytes. No key lies in two.
    pub fn cut(&mut self) -> Result<()> {
        let indexes = self.segments.iter().map(Segment::read_index).collect::<Result<Vec<_>>>()?;
        let mut keys: Vec<&[u8]> =
            indexes.iter().flat_map(|index| index_entries(index).map(|(_, key)| key)).collect();
        let step = (self.segments.len() * BLOCKS_PER_SEGMENT).max(LEAST_BLOCKS);
        // An even sample of each index places the cuts as well as all of it would.
        keys = keys.into_iter().step_by(4).collect();
        keys.sort_unstable();
        self.cuts = keys.into_iter().step_by(step / 4).skip(1).map(<[u8]>::to_vec).collect();
        self.cuts.dedup();
        let bounds_in = |(segment, index): (&Segment, &Vec<u8>)| {
            let (mut entries, mut below) = (index_entries(index).peekable(), 0);
            let bound = |cut: &Vec<u8>| {
                // An index key may be cut short, but so is `cut`, so it compares as the whole key would.
                while let Some((offset, _)) = entries.next_if(|&(_, key)| key < &cut[..]) {
                    below = offset;
                }
                (below, entries.peek().map_or(segment.extent.data_len, |&(offset, _)| offset))
            };
            self.cuts.iter().map(bound).collect()
        };
        self.bounds = self.segments.iter().zip(&indexes).map(bounds_in).collect();
        Ok(())
    }

    pub fn ranges(&self) -> usize {
        self.cuts.len() + 1
    }

    /// The records of range number `range`, in order.
    pub fn range(&self, range: usize) -> Result<RangeSource<'_>> {
        let windows = self.segments.iter().enumerate().map(|(index, segment)| {
            let mut window = Window::whole(segment);
            if let Some(before) = range.checked_sub(1) {
                (window.from, window.blocks.start) = (&self.cuts[before], self.bounds[index][before].0);
            }
            if let Some(cut) = self.cuts.get(range) {
                let (last_block, end) = self.bounds[index][range];
                (window.until, window.blocks.end) = (Some((&cut[..], last_block)), end);
            }
            (segment, window)
        });
        Ok(RangeSource { merger: Merger::new(windows)?, partition: self })
    }

    /// Frees what only ranges up to `range` needed. They must all have been read, and never be read again.
    pub fn discard_through(&self, range: usize) {
        for (segment, bounds) in self.segments.iter().zip(&self.bounds).filter(|_| range < self.cuts.len()) {
            let (start, before) =
                (segment.extent.offset, range.checked_sub(1).map_or(0, |last| bounds[last].0));
            segment.store.discard(start..start + bounds[range].0, start + before);
        }
    }

    pub fn records(&self) -> u64 {
        self.segments.iter().map(|segment| segment.extent.records).sum()
    }

    /// The records, and the distinct keys, that all ranges have given so far.
    pub fn read_so_far(&self) -> (u64, u64) {
        (self.records_read.load(Relaxed), self.groups_read.load(Relaxed))
    }
}

/// The merged records of one range.
pub struct RangeSource<'a> {
    merger: Merger<'a>,
    partition: &'a Partition,
}

impl RecordSource for RangeSource<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let shape = self.partition.shape;
        batch.set_types(shape.types);
        let (mut groups, mut last_key) = (0, None);
        while !batch.is_full() {
            let Some((cursor, shared)) = self.merger.peek() else { break };
            let (key, value) = shape.unwrap(cursor.key(), cursor.value())?;
            groups += u64::from(shared != DUPLICATE);
            let data = batch.data_mut();
            let key = last_key.filter(|_| shared == DUPLICATE && !shape.is_wrapped).unwrap_or_else(|| {
                key.append_to(data);
                data.len() - key.len()..data.len()
            });
            value.append_to(data);
            let value = data.len() - value.len()..data.len();
            last_key = Some(key.clone());
            batch.mark(0, key, value);
            self.merger.pop()?;
        }
        self.partition.records_read.fetch_add(batch.len() as u64, Relaxed);
        self.partition.groups_read.fetch_add(groups, Relaxed);
        Ok(!batch.is_empty())
    }
}
