//! Reads the records of a segment that lie in one range of keys.

use std::borrow::Cow;
use std::ops::Range;

use super::blocks::{Blocks, READ_SIZE, unpack};
use super::digit::{DUPLICATE, WIDTH, digit, load};
use super::pages::prefetch;
use super::run::{BLOCK_HEADER, LONG_HEADER, SHORT_DUPLICATE, Segment};
use crate::Result;
use crate::record::Slack;

/// The part of a segment that can hold a range's keys.
#[derive(Clone)]
pub struct Window<'a> {
    /// Whole blocks, as offsets in the segment.
    pub blocks: Range<u64>,
    /// The least key wanted.
    pub from: &'a [u8],
    /// The first key not wanted, and the offset of the first block that can hold it.
    pub until: Option<(&'a [u8], u64)>,
}

impl Window<'_> {
    pub fn whole(segment: &Segment) -> Self {
        Self { blocks: 0..segment.extent.data_len, from: &[], until: None }
    }
}

pub struct Cursor<'a> {
    /// All of a segment that is in memory, else the blocks read so far, or the one last unpacked.
    data: Cow<'a, [u8]>,
    key_start: usize,
    key_len: usize,
    value: Range<usize>,
    next: usize,
    block_end: usize,
    /// Set only in the last blocks, so that most records need no comparison.
    until: Option<&'a [u8]>,
    /// The offset in the segment of `data[0]`.
    base: u64,
    segment: &'a Segment,
    window: Window<'a>,
    packed: Option<Box<Blocks<'a>>>,
}

impl<'a> Cursor<'a> {
    /// Stands on the window's first record, if it has one.
    pub fn open(segment: &'a Segment, window: Window<'a>) -> Result<Option<Self>> {
        let Range { start, end } = window.blocks;
        let data = match segment.store.in_memory().filter(|_| !segment.coding.is_packed) {
            Some(bytes) => {
                Cow::Borrowed(&bytes[segment.extent.offset as usize..][start as usize..end as usize])
            }
            None => Cow::Owned(Vec::new()),
        };
        let mut cursor = Self {
            data,
            key_start: 0,
            key_len: 0,
            value: 0..0,
            next: 0,
            block_end: 0,
            until: None,
            base: start,
            segment,
            window,
            packed: segment.coding.is_packed.then(|| Box::new(Blocks::new(segment, start..end))),
        };
        while cursor.advance()?.is_some() {
            // The C library compares with an empty slice, which points nowhere, very slowly.
            if cursor.window.from.is_empty() || cursor.key().bytes() >= cursor.window.from {
                return Ok(Some(cursor));
            }
        }
        Ok(None)
    }

    #[inline(always)]
    pub fn key(&self) -> Slack<'_> {
        Slack::within(&self.data, self.key_start..self.key_start + self.key_len)
    }

    #[inline(always)]
    pub fn value(&self) -> Slack<'_> {
        Slack::within(&self.data, self.value.clone())
    }

    #[inline(always)]
    pub fn digit(&self, depth: u32) -> u64 {
        digit(&self.data, self.key_start, self.key_len, depth)
    }

    /// Moves to the next record, and says how many digits its key shares with the last one.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<Option<u32>> {
        let starts_block = self.next == self.block_end;
        if starts_block && !self.enter_block()? {
            return Ok(None);
        }
        let data = &*self.data;
        // Too many segments are read at once for the processor to follow them all.
        prefetch(data, self.next + 320);
        prefetch(data, self.next + 384);
        let (shared, key_len, value_len, body) = match load::<4>(data, self.next) {
            [LONG_HEADER, ..] => {
                let field = |index: usize| u32::from_le_bytes(load(data, self.next + 1 + 4 * index));
                (field(0), field(1) as usize, field(2) as usize, self.next + 13)
            }
            [shared, key_len, value_len, _] => {
                let shared = if shared == SHORT_DUPLICATE { DUPLICATE } else { shared.into() };
                (shared, key_len.into(), value_len.into(), self.next + 3)
            }
        };
        if shared != DUPLICATE || starts_block {
            (self.key_start, self.key_len) = (body, key_len);
        }
        self.next = body + key_len + value_len;
        self.value = body + key_len..self.next;
        if self.next > self.block_end || (shared != DUPLICATE && shared as usize * WIDTH > key_len) {
            return self.segment.damaged();
        }
        Ok(Some(shared).filter(|_| self.until.is_none_or(|until| self.key().bytes() < until)))
    }

    #[inline(never)]
    fn enter_block(&mut self) -> Result<bool> {
        let offset = self.packed.as_ref().map_or(self.base + self.next as u64, |blocks| blocks.left.start);
        if offset == self.window.blocks.end {
            return Ok(false);
        }
        self.until = self.window.until.filter(|&(_, first_block)| offset >= first_block).map(|(key, _)| key);
        if let Some(blocks) = &mut self.packed {
            if blocks.next()?.and_then(|packed| unpack(packed, self.data.to_mut())).is_none() {
                return self.segment.damaged();
            }
            self.next = 0;
            self.block_end = self.data.len();
            return Ok(true);
        }
        self.buffer(BLOCK_HEADER)?;
        let len = BLOCK_HEADER + u32::from_le_bytes(load(&self.data, self.next)) as usize;
        self.buffer(len)?;
        self.block_end = self.next + len;
        self.segment.check_block(&self.data[self.next..self.block_end])?;
        self.next += BLOCK_HEADER;
        Ok(true)
    }

    /// Makes sure that `data` holds `len` bytes from `next` on.
    fn buffer(&mut self, len: usize) -> Result<()> {
        let left = self.window.blocks.end - self.base - self.next as u64;
        if len as u64 > left {
            return self.segment.damaged();
        }
        if let Cow::Owned(data) = &mut self.data
            && data.len() < self.next + len
        {
            let kept = data.len() - self.next;
            data.copy_within(self.next.., 0);
            self.base += std::mem::take(&mut self.next) as u64;
            let wanted = left.min(len.max(READ_SIZE) as u64) as usize;
            data.reserve_exact(wanted.saturating_sub(data.len()));
            data.resize(wanted, 0);
            self.segment
                .store
                .read_at(&mut data[kept..], self.segment.extent.offset + self.base + kept as u64)?;
        }
        Ok(())
    }
}
