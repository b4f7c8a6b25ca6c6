//! Many records in one reusable buffer.

use std::ops::Range;

use super::scan::{Words, find_byte};
use super::view::{POSITION_KEY, Span};
use super::{DataType, RecordTypes, Slack};
use crate::fs::FsPath;

/// Records whose keys and values are ranges of one buffer, which stays below 4 GiB.
///
/// A reader may read a file straight into [`data_mut`](Self::data_mut) and then mark the records in place.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(crate) data: Vec<u8>,
    pub(crate) spans: Vec<Span>,
    types: RecordTypes,
    file: Option<FsPath>,
}

impl Batch {
    /// The size at which a batch is passed on: large enough to spread the cost of a call, small enough for the cache.
    pub const TARGET_BYTES: usize = 128 << 10;
    const TARGET_RECORDS: usize = 4096;

    /// An empty batch of records of these types.
    pub fn of(types: RecordTypes) -> Self {
        Self { types, ..Self::default() }
    }

    /// Drops the records, and keeps the types and the memory.
    #[inline]
    pub fn clear(&mut self) {
        self.data.clear();
        self.spans.clear();
        self.file = None;
    }

    /// The number of records.
    #[inline]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there is no record.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// Whether it is time to pass the batch on.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.spans.len() >= Self::TARGET_RECORDS || self.data.len() >= Self::TARGET_BYTES
    }

    /// What the keys and values mean.
    #[inline]
    pub fn types(&self) -> RecordTypes {
        self.types
    }

    /// Says what the keys and values mean.
    pub fn set_types(&mut self, types: RecordTypes) {
        self.types = types;
    }

    /// The input file that the records came from.
    pub fn file(&self) -> Option<&FsPath> {
        self.file.as_ref()
    }

    /// Says which input file the records came from.
    pub fn set_file(&mut self, file: Option<FsPath>) {
        self.file = file;
    }

    /// The buffer.
    #[inline]
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// The buffer, to append to.
    #[inline]
    pub fn data_mut(&mut self) -> &mut Vec<u8> {
        &mut self.data
    }

    /// Copies a record in.
    #[inline]
    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        self.push_at(0, key, value);
    }

    /// Copies in a record that starts at `position` of its file.
    #[inline]
    pub fn push_at(&mut self, position: u64, key: &[u8], value: &[u8]) {
        let start = self.data.len();
        self.data.extend_from_slice(key);
        self.data.extend_from_slice(value);
        self.mark(position, start..start + key.len(), start + key.len()..self.data.len());
    }

    /// Copies in a record of another batch. A key that is only its position stays that.
    pub(crate) fn push_copy(&mut self, record: Record<'_>) {
        if record.span.key_start != POSITION_KEY {
            return self.push_at(record.position(), record.key(), record.value());
        }
        let start = self.data.len();
        self.data.extend_from_slice(record.value());
        self.mark_by_position(record.position(), start..self.data.len());
    }

    /// Marks a record that is already in the buffer.
    #[inline]
    pub fn mark(&mut self, position: u64, key: Range<usize>, value: Range<usize>) {
        self.spans.push(Span {
            key_start: key.start as u32,
            key_end: key.end as u32,
            value_start: value.start as u32,
            value_end: value.end as u32,
            position: position.to_be_bytes(),
        });
    }

    /// Marks a record whose key is its position, as a [`Long`](super::DataType::Long).
    #[inline]
    pub fn mark_by_position(&mut self, position: u64, value: Range<usize>) {
        self.mark(position, POSITION_KEY as usize..POSITION_KEY as usize, value);
    }

    /// Marks a value that takes the place of `original`'s, and has its position. Set the types to the original's.
    #[doc(hidden)]
    #[inline]
    pub fn mark_like(&mut self, original: Record<'_>, value: Range<usize>) {
        match original.span.key_start {
            POSITION_KEY => self.mark_by_position(original.position(), value),
            _ => self.mark(original.position(), 0..0, value),
        }
    }

    /// Whether each record's [`line`](Record::line) is its value.
    #[doc(hidden)]
    pub fn is_plain_lines(&self) -> bool {
        self.get(0).is_none_or(|first| first.is_plain_line())
    }

    /// Leaves the records their values alone.
    #[doc(hidden)]
    pub fn drop_keys(&mut self) {
        self.types.key = DataType::Null;
        self.spans.iter_mut().for_each(|span| (span.key_start, span.key_end) = (0, 0));
    }

    /// Keeps the records that `keep` accepts.
    pub fn retain(&mut self, mut keep: impl FnMut(Record<'_>) -> bool) {
        let mut spans = std::mem::take(&mut self.spans);
        spans.retain(|span| keep(Record { batch: self, span }));
        self.spans = spans;
    }

    /// The record at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Record<'_>> {
        self.spans.get(index).map(|span| Record { batch: self, span })
    }

    /// The records in order.
    #[inline]
    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> + DoubleEndedIterator + Clone {
        self.spans.iter().map(|span| Record { batch: self, span })
    }

    /// The values as lines, if the buffer already holds exactly that: each value, then a line feed.
    pub fn values_as_lines(&self) -> Option<&[u8]> {
        self.as_lines(|span| Some(span.value_start))
    }

    /// The records as lines, if the buffer already holds exactly that: key, `separator`, value, line feed.
    pub fn pairs_as_lines(&self, separator: u8) -> Option<&[u8]> {
        self.as_lines(|span| {
            let joined = span.key_end.wrapping_add(1) == span.value_start
                && self.data.get(span.key_end as usize) == Some(&separator);
            joined.then_some(span.key_start)
        })
    }

    fn as_lines(&self, line_start: impl Fn(&Span) -> Option<u32>) -> Option<&[u8]> {
        let first = line_start(self.spans.first()?)?;
        let end = self.spans.iter().try_fold(first, |expected, span| {
            let is_next =
                line_start(span)? == expected && self.data.get(span.value_end as usize) == Some(&b'\n');
            is_next.then_some(span.value_end + 1)
        })?;
        self.data.get(first as usize..end as usize)
    }
}

/// One record of a [`Batch`]. For a line of text, the value is the line and the key is its offset.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    batch: &'a Batch,
    span: &'a Span,
}

impl<'a> Record<'a> {
    /// The key's bytes.
    #[inline]
    pub fn key(&self) -> &'a [u8] {
        self.key_with_slack().bytes()
    }

    /// The value's bytes.
    #[inline]
    pub fn value(&self) -> &'a [u8] {
        &self.batch.data[self.value_range()]
    }

    /// Appends the key as Hadoop prints it.
    #[inline]
    pub fn write_key_text(&self, out: &mut Vec<u8>) -> crate::Result<()> {
        write_text(out, self.batch.types.key, self.key_with_slack())
    }

    /// Appends the value as Hadoop prints it.
    #[inline]
    pub fn write_value_text(&self, out: &mut Vec<u8>) -> crate::Result<()> {
        write_text(out, self.batch.types.value, self.value_with_slack())
    }

    #[inline(always)]
    pub(crate) fn key_with_slack(&self) -> Slack<'a> {
        self.span.key_in(&self.batch.data)
    }

    #[inline(always)]
    pub(crate) fn value_with_slack(&self) -> Slack<'a> {
        self.span.value_in(&self.batch.data)
    }

    /// The record as a line: its key unless that is only its offset, and then its value, with a tab between.
    ///
    /// It is made in `spare` if need be.
    #[inline]
    pub fn line<'s>(&self, spare: &'s mut Vec<u8>) -> crate::Result<&'s [u8]>
    where
        'a: 's,
    {
        if self.is_plain_line() {
            return Ok(self.value());
        }
        spare.clear();
        if self.has_key() {
            self.write_key_text(spare)?;
            spare.extend((!self.value().is_empty()).then_some(b'\t'));
        }
        if self.batch.types.value != DataType::Null {
            self.write_value_text(spare)?;
        }
        Ok(spare)
    }

    #[inline]
    fn has_key(&self) -> bool {
        self.span.key_start != POSITION_KEY && self.batch.types.key != DataType::Null
    }

    #[inline]
    fn is_plain_line(&self) -> bool {
        !self.has_key() && self.batch.types.value == DataType::Text
    }

    /// The value as a string. Bytes that are not UTF-8 are an error.
    #[inline]
    pub fn text(&self) -> crate::Result<&'a str> {
        str::from_utf8(self.value())
            .map_err(|cause| crate::error!(Corrupt, "the record is not UTF-8: {cause}"))
    }

    /// The value's words, which end at space, tab, CR, LF and FF.
    #[inline]
    pub fn words(&self) -> Words<'a> {
        Words::within(&self.batch.data, self.value_range())
    }

    /// The offset in the value of the first `byte`.
    #[inline]
    pub fn find(&self, byte: u8) -> Option<usize> {
        find_byte(&self.batch.data, self.value_range(), byte).map(|at| at - self.span.value_start as usize)
    }

    /// What the key and the value mean.
    #[inline]
    pub fn types(&self) -> RecordTypes {
        self.batch.types
    }

    /// Where the record starts in its file, after decompression.
    #[inline]
    pub fn position(&self) -> u64 {
        u64::from_be_bytes(self.span.position)
    }

    /// The input file that the record came from.
    #[inline]
    pub fn file(&self) -> Option<&'a FsPath> {
        self.batch.file.as_ref()
    }

    #[inline]
    fn value_range(&self) -> Range<usize> {
        self.span.value_start as usize..self.span.value_end as usize
    }
}

#[inline(always)]
fn write_text(out: &mut Vec<u8>, data_type: DataType, bytes: Slack<'_>) -> crate::Result<()> {
    if data_type != DataType::Text {
        return data_type.write_text(out, &bytes);
    }
    bytes.append_to(out);
    Ok(())
}
