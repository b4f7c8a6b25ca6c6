//! The buffer in which a map task's output waits to be sorted.

use std::ops::Range;

use memmap2::MmapMut;

use super::digit::load;
use super::fold_index::FoldIndex;
use super::pages::{self, HUGE_PAGE, prefetch};
use super::sort::{self, Entry, key_of, shared_of};
use crate::Result;
use crate::record::Slack;

/// The lengths of a record's key and value.
pub const HEADER: usize = 8;
/// In a value's length: a later record has taken this one's place.
const RETIRED: u32 = 1 << 31;
/// A record's entry, and as much scratch space.
const OVERHEAD: usize = 2 * size_of::<Entry>();
/// Room after the last record, so that keys can be read in whole words.
const PADDING: usize = 64;

/// Records in input order in one block of memory, with room after them for their sort entries.
pub struct Arena {
    pages: MmapMut,
    capacity: usize,
    used: usize,
    records: usize,
}

impl Arena {
    fn new(capacity: usize) -> Result<Self> {
        Ok(Self {
            pages: pages::allocate(capacity + PADDING + OVERHEAD, HUGE_PAGE)?,
            capacity,
            used: 0,
            records: 0,
        })
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.pages
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.pages
    }

    #[inline(always)]
    pub fn has_room(&self, payload: usize) -> bool {
        self.used + HEADER + payload + (self.records + 1) * OVERHEAD <= self.capacity
    }

    /// Appends a record that there is room for, and returns its offset.
    #[inline(always)]
    pub fn push(&mut self, key: Slack<'_>, value: Slack<'_>) -> usize {
        let offset = self.used;
        self.used += HEADER + key.len() + value.len();
        let (header, body) = self.pages[offset..].split_at_mut(HEADER);
        header.copy_from_slice(&((value.len() as u64) << 32 | key.len() as u64).to_le_bytes());
        key.copy_to(body);
        value.copy_to(&mut body[key.len()..]);
        self.records += 1;
        offset
    }

    #[inline(always)]
    pub fn key_len(&self, offset: usize) -> usize {
        u32::from_le_bytes(load(&self.pages, offset)) as usize
    }

    #[inline(always)]
    pub fn value_mut(&mut self, offset: usize, key_len: usize) -> &mut [u8] {
        let value_len = u32::from_le_bytes(load(&self.pages, offset + 4)) as usize;
        &mut self.pages[offset + HEADER + key_len..][..value_len]
    }

    pub fn retire(&mut self, offset: usize) {
        self.pages[offset + HEADER - 1] |= (RETIRED >> 24) as u8;
        self.records -= 1;
    }
}

/// The key and value of each record in `data` that is not retired.
fn live_records(data: &[u8]) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        while offset < data.len() {
            let header = u64::from_le_bytes(load(data, offset));
            let (key_len, value_len) = (header as u32, (header >> 32) as u32);
            let key = offset + HEADER..offset + HEADER + key_len as usize;
            offset = key.end + (value_len & !RETIRED) as usize;
            if value_len & RETIRED == 0 {
                return Some((key.clone(), key.end..offset));
            }
        }
        None
    })
}

pub struct SortBuffer {
    pub arena: Arena,
    /// Made when a task first folds.
    pub index: Option<FoldIndex>,
    capacity: usize,
}

impl SortBuffer {
    pub fn new(capacity: usize) -> Result<Self> {
        Ok(Self { arena: Arena::new(capacity)?, index: None, capacity })
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn is_empty(&self) -> bool {
        self.arena.used == 0
    }

    /// Drops the records, and makes sure that the next can have `payload` bytes.
    pub fn reset(&mut self, payload: usize) -> Result<()> {
        let capacity = self.capacity.max(HEADER + payload + OVERHEAD);
        if capacity != self.arena.capacity {
            self.arena = Arena::new(capacity)?;
        }
        (self.arena.used, self.arena.records) = (0, 0);
        self.index.iter_mut().for_each(FoldIndex::clear);
        Ok(())
    }

    /// Sorts the records by the partition that `partition_of` gives each key and value, and then by key.
    pub fn sort(
        &mut self,
        partitions: usize,
        mut partition_of: impl FnMut(&[u8], &[u8]) -> Result<usize>,
    ) -> Result<Sorted<'_>> {
        let Arena { pages, used, records, .. } = &mut self.arena;
        let (data, spare) = pages.split_at_mut((*used + PADDING).next_multiple_of(size_of::<Entry>()));
        let (entries, spare) = spare.split_at_mut(*records * size_of::<Entry>());
        let entries: &mut [Entry] = bytemuck::cast_slice_mut(entries);
        let scratch: &mut [Entry] = bytemuck::cast_slice_mut(&mut spare[..size_of_val(entries)]);
        let entry_of = |key: Range<usize>| sort::entry(data, key.start, key.len());
        let mut ends = vec![0; partitions];
        if partitions == 1 {
            entries
                .iter_mut()
                .zip(live_records(&data[..*used]))
                .for_each(|(slot, (key, _))| *slot = entry_of(key));
            ends[0] = *records;
        } else {
            let homes: &mut [u32] = &mut bytemuck::cast_slice_mut(scratch)[..*records];
            for (home, (key, value)) in homes.iter_mut().zip(live_records(&data[..*used])) {
                *home = partition_of(&data[key], &data[value])? as u32;
                ends[*home as usize] += 1;
            }
            ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            for (&home, (key, _)) in homes.iter().zip(live_records(&data[..*used])) {
                entries[ends[home as usize]] = entry_of(key);
                ends[home as usize] += 1;
            }
        }
        ends.iter().fold(0, |start, &end| {
            if end > start {
                sort::sort(&mut entries[start..end], scratch, data);
            }
            end
        });
        Ok(Sorted { data, entries, ends, payload: *used - *records * HEADER })
    }
}

/// A buffer's records in order.
pub struct Sorted<'a> {
    data: &'a [u8],
    entries: &'a [Entry],
    /// Where each partition's entries end.
    ends: Vec<usize>,
    /// At least the bytes of all keys and values.
    pub payload: usize,
}

impl<'a> Sorted<'a> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// For each record of a partition: the digits that it shares with the one before, its key and its value.
    pub fn partition(
        &self,
        partition: usize,
    ) -> impl Iterator<Item = (u32, Slack<'a>, Slack<'a>)> + Send + use<'a> {
        let start = partition.checked_sub(1).map_or(0, |before| self.ends[before]);
        let (data, entries) = (self.data, &self.entries[start..self.ends[partition]]);
        entries.iter().enumerate().map(move |(index, &entry)| {
            if let Some(&ahead) = entries.get(index + 12) {
                let header = key_of(ahead).0 - HEADER;
                prefetch(data, header);
                prefetch(data, header + 64);
                prefetch(data, header + 128);
            }
            let (key_start, key_len) = key_of(entry);
            let value_len = u32::from_le_bytes(load(data, key_start - 4)) as usize;
            let key_end = key_start + key_len;
            (
                shared_of(entry),
                Slack::within(data, key_start..key_end),
                Slack::within(data, key_end..key_end + value_len),
            )
        })
    }
}
