//! A segment's blocks as they are stored, and their compression.

use std::ops::Range;

use super::digit::load;
use super::run::{BLOCK_HEADER, Segment};
use crate::Result;

/// How much of a spilled segment is read at a time.
pub const READ_SIZE: usize = 64 << 10;
/// A packed block starts with the length of its records, or with 0 if they follow as they are.
pub const PACKED_HEADER: usize = 4;
/// No byte of LZ4 stands for more than this many.
const GREATEST_RATIO: usize = 255;

/// Reads blocks in order, and checks each.
pub struct Blocks<'a> {
    segment: &'a Segment,
    /// What is still to be read, as offsets in the segment.
    pub left: Range<u64>,
    buffer: Vec<u8>,
    /// Where in the buffer `left` starts.
    next: usize,
}

impl<'a> Blocks<'a> {
    pub fn new(segment: &'a Segment, left: Range<u64>) -> Self {
        Self { segment, left, buffer: Vec::new(), next: 0 }
    }

    /// The next block, without its header.
    pub fn next(&mut self) -> Result<Option<&[u8]>> {
        if self.left.is_empty() {
            return Ok(None);
        }
        let segment = self.segment;
        let len = BLOCK_HEADER + u32::from_le_bytes(load(self.peek(BLOCK_HEADER)?, 0)) as usize;
        self.peek(len)?;
        let start = self.left.start;
        self.left.start += len as u64;
        self.next += len;
        let block = match segment.store.in_memory() {
            Some(all) => &all[(segment.extent.offset + start) as usize..][..len],
            None => &self.buffer[self.next - len..self.next],
        };
        segment.check_block(block)?;
        Ok(Some(&block[BLOCK_HEADER..]))
    }

    fn peek(&mut self, len: usize) -> Result<&[u8]> {
        let left = self.left.end - self.left.start;
        let start = self.segment.extent.offset + self.left.start;
        if len as u64 > left {
            return self.segment.damaged();
        }
        if let Some(all) = self.segment.store.in_memory() {
            return Ok(&all[start as usize..][..len]);
        }
        if self.buffer.len() < self.next + len {
            self.buffer.drain(..std::mem::take(&mut self.next));
            let kept = self.buffer.len();
            self.buffer.resize(left.min(len.max(READ_SIZE) as u64) as usize, 0);
            self.segment.store.read_at(&mut self.buffer[kept..], start + kept as u64)?;
        }
        Ok(&self.buffer[self.next..][..len])
    }
}

/// Appends `records` to `packed`, compressed if that saves an eighth.
pub fn pack(records: &[u8], packed: &mut Vec<u8>) {
    let start = packed.len();
    packed.extend((records.len() as u32).to_le_bytes());
    packed.resize(packed.len() + lz4_flex::block::get_maximum_output_size(records.len()), 0);
    match lz4_flex::block::compress_into(records, &mut packed[start + PACKED_HEADER..]) {
        Ok(len) if len <= records.len() / 8 * 7 => packed.truncate(start + PACKED_HEADER + len),
        _ => {
            packed.truncate(start);
            packed.extend([0; PACKED_HEADER]);
            packed.extend_from_slice(records);
        }
    }
}

/// Puts what [`pack`] was given into `records`. None means that `packed` is not its work.
pub fn unpack(packed: &[u8], records: &mut Vec<u8>) -> Option<()> {
    let (len, body) = packed.split_first_chunk::<PACKED_HEADER>()?;
    match u32::from_le_bytes(*len) as usize {
        0 => body.clone_into(records),
        len if len > body.len() * GREATEST_RATIO => return None,
        len => {
            records.resize(len, 0);
            lz4_flex::block::decompress_into(body, records).ok().filter(|&written| written == len)?;
        }
    }
    (!records.is_empty()).then_some(())
}
