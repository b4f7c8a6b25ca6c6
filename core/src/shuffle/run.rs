//! The bytes of a sorted run. `docs/formats.md` specifies them.
//!
//! A run is a segment for each partition that has records. A segment is blocks of records, then one more
//! block that indexes some of them by their first keys.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use super::blocks::{PACKED_HEADER, READ_SIZE, pack};
use super::digit::DUPLICATE;
use super::store::Store;
use crate::record::Slack;
use crate::record::wire::{take, take_array};
use crate::{Result, bail};

/// A block's length and checksum.
pub const BLOCK_HEADER: usize = 8;
const BLOCK_BYTES: usize = 16 << 10;
pub const BLOCK_RECORDS: usize = 512;
/// A record's header is three bytes, or this byte and three 32-bit numbers.
pub const LONG_HEADER: u8 = 0xff;
pub const SHORT_DUPLICATE: u8 = 0xfe;
/// The index keeps this much of a key.
const INDEX_KEY: usize = 96;
/// An index that reaches this many entries is halved, so a merge's memory does not grow with its input.
const INDEX_ENTRIES: usize = 4096;

/// Where one partition's records lie in a run.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Extent {
    pub partition: usize,
    pub offset: u64,
    pub data_len: u64,
    pub index_len: u64,
    pub records: u64,
}

impl Extent {
    pub fn len(&self) -> u64 {
        self.data_len + self.index_len
    }
}

/// How a run's blocks are stored.
#[derive(Clone, Copy)]
pub struct Coding {
    /// Bytes that never leave memory skip the checksum.
    pub is_checksummed: bool,
    /// Whether the blocks of records are compressed.
    pub is_packed: bool,
}

/// Records sorted by partition and key.
pub struct Run {
    pub store: Arc<Store>,
    pub extents: Box<[Extent]>,
    pub coding: Coding,
    /// The length of its longest block of records, which a reader must hold at once.
    pub widest_block: u32,
    /// Sums up the blocks' checksums, if they have any.
    pub checksums: u32,
    /// The bytes of its keys and values if it is [`mixed`](super::mixed), and else 0.
    pub mixed_payload: u32,
    /// A job's only reducer has freed it while reading.
    pub is_spent: AtomicBool,
}

impl Run {
    /// Its extents are counted from `start` in `store`.
    pub fn new(store: Arc<Store>, start: u64, coding: Coding, written: Written) -> Self {
        let Written { extents, widest_block, checksums } = written;
        let extents =
            extents.iter().map(|&extent| Extent { offset: start + extent.offset, ..extent }).collect();
        Self { store, extents, coding, widest_block, checksums, mixed_payload: 0, is_spent: false.into() }
    }

    pub fn is_mixed(&self) -> bool {
        self.mixed_payload > 0
    }

    pub fn segment(&self, partition: usize) -> Option<Segment> {
        let index = self.extents.binary_search_by_key(&partition, |extent| extent.partition).ok()?;
        Some(self.segment_at(self.extents[index]))
    }

    /// Its segments, in the order of their partitions.
    pub fn segments(&self) -> impl Iterator<Item = Segment> {
        self.extents.iter().map(|&extent| self.segment_at(extent))
    }

    fn segment_at(&self, extent: Extent) -> Segment {
        Segment { store: self.store.clone(), extent, coding: self.coding, widest_block: self.widest_block }
    }

    pub fn digest(&self) -> u64 {
        let len = self.extents.iter().map(Extent::len).sum::<u64>() as usize;
        self.store.in_memory().map_or(self.checksums, |all| crc32fast::hash(&all[..len])).into()
    }
}

/// One partition of one run.
#[derive(Clone)]
pub struct Segment {
    pub store: Arc<Store>,
    pub extent: Extent,
    pub coding: Coding,
    pub widest_block: u32,
}

impl Segment {
    /// The memory that a cursor on it takes.
    pub fn reading_cost(&self) -> usize {
        let widest = self.widest_block as usize;
        let stored = match self.store.in_memory() {
            Some(_) => 0,
            None => self.extent.data_len.min(widest.max(READ_SIZE) as u64) as usize,
        };
        stored + if self.coding.is_packed { widest.max(BLOCK_BYTES) } else { 0 }
    }

    /// The bytes of the index, for [`index_entries`].
    pub fn read_index(&self) -> Result<Vec<u8>> {
        let mut block = vec![0; self.extent.index_len as usize];
        self.store.read_at(&mut block, self.extent.offset + self.extent.data_len)?;
        self.check_block(&block)?;
        Ok(block.split_off(BLOCK_HEADER))
    }

    /// Checks a block, with its header, against its length and checksum.
    pub fn check_block(&self, mut block: &[u8]) -> Result<()> {
        let len = u32::from_le_bytes(take_array(&mut block)?) as usize;
        let checksum = u32::from_le_bytes(take_array(&mut block)?);
        if len != block.len()
            || len == 0
            || (self.coding.is_checksummed && checksum != crc32fast::hash(block))
        {
            return self.damaged();
        }
        Ok(())
    }

    pub fn damaged<T>(&self) -> Result<T> {
        bail!(
            Corrupt,
            "map output for partition {} is damaged: a block fails its checksum",
            self.extent.partition
        )
    }
}

/// Each indexed block's offset in its segment, and the start of its first key.
pub fn index_entries(mut index: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    std::iter::from_fn(move || {
        let offset = u64::from_le_bytes(take_array(&mut index).ok()?);
        let [len] = take_array(&mut index).ok()?;
        Some((offset, take(&mut index, len.into()).ok()?))
    })
}

/// The most that a run can take, given the bytes of its keys and values.
pub fn size_bound(payload: u64, records: u64, partitions: u64) -> u64 {
    // A long header needs a key or value of hundreds of bytes.
    let data = payload + 3 * records + payload / 25;
    let blocks = data / BLOCK_BYTES as u64 + records / BLOCK_RECORDS as u64 + 2 * partitions.min(records);
    data + blocks * (BLOCK_HEADER + PACKED_HEADER + 9 + INDEX_KEY) as u64
}

/// Writes a run, one partition after another.
pub struct RunWriter<'a> {
    target: &'a mut dyn Write,
    coding: Coding,
    block: Vec<u8>,
    packed: Vec<u8>,
    block_records: usize,
    segment: Extent,
    blocks: usize,
    index: Vec<(u64, Vec<u8>)>,
    index_stride: usize,
    written: Written,
}

/// What a [`RunWriter`] has written.
#[derive(Default)]
pub struct Written {
    pub extents: Vec<Extent>,
    pub widest_block: u32,
    pub checksums: u32,
}

impl<'a> RunWriter<'a> {
    pub fn new(target: &'a mut dyn Write, coding: Coding) -> Self {
        Self {
            target,
            coding,
            block: vec![0; BLOCK_HEADER],
            packed: Vec::new(),
            block_records: 0,
            segment: Extent { partition: 0, offset: 0, data_len: 0, index_len: 0, records: 0 },
            blocks: 0,
            index: Vec::new(),
            index_stride: 1,
            written: Written::default(),
        }
    }

    /// Appends a record whose key has `shared` digits in common with the one before, or is a [`DUPLICATE`].
    #[inline(always)]
    pub fn push(&mut self, shared: u32, key: Slack<'_>, value: Slack<'_>) -> Result<()> {
        let mut key = key;
        if self.block_records == 0 {
            self.index_block(&key);
        } else if shared == DUPLICATE {
            key = key.emptied();
        }
        if key.len().max(value.len()) <= usize::from(u8::MAX) {
            let shared = shared.min(SHORT_DUPLICATE.into()) as u8;
            self.block.extend_from_slice(&[shared, key.len() as u8, value.len() as u8]);
        } else {
            self.block.push(LONG_HEADER);
            self.block
                .extend([shared, key.len() as u32, value.len() as u32].map(u32::to_le_bytes).as_flattened());
        }
        key.append_to(&mut self.block);
        value.append_to(&mut self.block);
        self.block_records += 1;
        if self.block_records == BLOCK_RECORDS || self.block.len() >= BLOCK_BYTES {
            self.end_block()?;
        }
        Ok(())
    }

    #[inline(never)]
    fn index_block(&mut self, first_key: &[u8]) {
        if self.index.len() == INDEX_ENTRIES {
            self.index = std::mem::take(&mut self.index).into_iter().step_by(2).collect();
            self.index_stride *= 2;
        }
        if self.blocks.is_multiple_of(self.index_stride) {
            self.index.push((self.segment.data_len, first_key[..first_key.len().min(INDEX_KEY)].to_vec()));
        }
        self.blocks += 1;
    }

    #[inline(never)]
    fn end_block(&mut self) -> Result<()> {
        self.segment.records += std::mem::take(&mut self.block_records) as u64;
        self.written.widest_block = self.written.widest_block.max(self.block.len() as u32);
        if self.coding.is_packed {
            self.packed.resize(BLOCK_HEADER, 0);
            pack(&self.block[BLOCK_HEADER..], &mut self.packed);
            std::mem::swap(&mut self.block, &mut self.packed);
        }
        self.segment.data_len += self.write_block()?;
        Ok(())
    }

    fn write_block(&mut self) -> Result<u64> {
        let (header, payload) = self.block.split_at_mut(BLOCK_HEADER);
        let checksum = if self.coding.is_checksummed { crc32fast::hash(payload) } else { 0 };
        self.written.checksums = self.written.checksums.rotate_left(5).wrapping_add(checksum);
        header.copy_from_slice([payload.len() as u32, checksum].map(u32::to_le_bytes).as_flattened());
        self.target.write_all(&self.block)?;
        let written = self.block.len() as u64;
        self.block.truncate(BLOCK_HEADER);
        Ok(written)
    }

    /// Ends the segment of `partition`. One with no records takes no room.
    pub fn end_segment(&mut self, partition: usize) -> Result<()> {
        if self.block_records > 0 {
            self.end_block()?;
        }
        if self.segment.records == 0 {
            return Ok(());
        }
        for (offset, key) in self.index.drain(..) {
            self.block.extend(offset.to_le_bytes().into_iter().chain([key.len() as u8]).chain(key));
        }
        let ended = Extent { partition, index_len: self.write_block()?, ..self.segment };
        self.written.extents.push(ended);
        self.segment = Extent { offset: ended.offset + ended.len(), data_len: 0, records: 0, ..ended };
        (self.blocks, self.index_stride) = (0, 1);
        Ok(())
    }

    pub fn finish(self) -> Written {
        self.written
    }
}
