//! Copies short byte strings without a call or a branch on their length.

use std::ops::{Deref, Range};

/// Strings up to this long are copied as one block of this size.
const BLOCK: usize = 32;

/// Some bytes, with the rest of their buffer after them, which may be read and ignored.
#[derive(Clone, Copy)]
pub(crate) struct Slack<'a> {
    onward: &'a [u8],
    len: usize,
}

impl<'a> Slack<'a> {
    #[inline(always)]
    pub fn within(buffer: &'a [u8], range: Range<usize>) -> Self {
        Self { onward: &buffer[range.start..], len: range.end - range.start }
    }

    /// Bytes with nothing after them.
    #[inline(always)]
    pub fn exact(bytes: &'a [u8]) -> Self {
        Self { onward: bytes, len: bytes.len() }
    }

    #[inline(always)]
    pub fn emptied(self) -> Self {
        Self { len: 0, ..self }
    }

    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        Self { onward: &self.onward[count..], len: self.len - count }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.onward[..self.len]
    }

    #[inline(always)]
    pub fn append_to(self, out: &mut Vec<u8>) {
        match self.onward.first_chunk::<BLOCK>() {
            Some(block) if self.len <= BLOCK => {
                let end = out.len() + self.len;
                out.extend_from_slice(block);
                out.truncate(end);
            }
            _ => out.extend_from_slice(self.bytes()),
        }
    }

    /// Copies to the front of `target`, and may overwrite a block's worth after that.
    #[inline(always)]
    pub fn copy_to(self, target: &mut [u8]) {
        match (self.onward.first_chunk::<BLOCK>(), target.first_chunk_mut()) {
            (Some(block), Some(front)) if self.len <= BLOCK => *front = *block,
            _ => target[..self.len].copy_from_slice(self.bytes()),
        }
    }
}

impl Deref for Slack<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}

/// Appends `part`. That is quickest if it is short, and lies in `buffer`.
#[doc(hidden)]
#[inline(always)]
pub fn append_part(out: &mut Vec<u8>, buffer: &[u8], part: &[u8]) {
    let start = part.as_ptr().addr().wrapping_sub(buffer.as_ptr().addr());
    let onward = buffer.get(start..).filter(|onward| onward.len() >= part.len());
    Slack { onward: onward.unwrap_or(part), len: part.len() }.append_to(out);
}
