//! Reads the lines that belong to one range of a file.
//!
//! As in Hadoop, a range owns the lines that begin after its start and no later than its end, and the first range
//! also owns the first line. So each reader skips to the first line end, and reads one line past its own end.

use std::ops::Range;

use howdah_core::format::{Input, RangeStream, max_record_bytes};
use howdah_core::record::{Batch, RecordSource, RecordTypes, scan};
use howdah_core::{Configuration, Result, ResultExt, bail, keys};
use memchr::memmem::Finder;

/// The longest line of input; a longer one fails the job, with its file and offset. By default only
/// `howdah.record.max-size` limits it.
const HADOOP_LIMIT: &str = "mapreduce.input.linerecordreader.line.maxlength";
pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// Past its end a reader needs only the rest of one line.
const READ_PAST_END: usize = 4 << 10;

/// The longest line, and the key that sets it.
#[derive(Clone, Copy)]
pub struct LineLimit {
    pub bytes: usize,
    pub key: &'static str,
}

impl LineLimit {
    pub fn of_records(conf: &Configuration) -> Result<Self> {
        Ok(Self { bytes: max_record_bytes(conf)?, key: keys::RECORD_MAX_SIZE })
    }

    /// The lower of our limit and Hadoop's.
    pub fn configured(conf: &Configuration) -> Result<Self> {
        let own = Self::of_records(conf)?;
        let hadoops = conf.size(HADOOP_LIMIT)?.filter(|&bytes| bytes < own.bytes as u64);
        Ok(hadoops.map_or(own, |bytes| Self { bytes: bytes as usize, key: HADOOP_LIMIT }))
    }

    #[inline]
    pub fn check(self, what: &str, position: u64, len: u64) -> Result<()> {
        if len > self.bytes as u64 { self.refuse(what, position) } else { Ok(()) }
    }

    fn refuse<T>(self, what: &str, position: u64) -> Result<T> {
        let Self { bytes, key } = self;
        bail!(Limit, "the {what} at byte {position} is longer than {bytes} bytes; raise {key} to read it")
    }
}

pub struct LineReader {
    stream: Box<dyn RangeStream>,
    /// The position at which the stream ends, if it is known. It keeps the buffer for a small file small.
    stream_end: Option<u64>,
    limit: LineLimit,
    /// If set, a line's key is what comes before this, and not its position.
    separator: Option<Finder<'static>>,
    /// Whether a CR with no LF after it ends a line, as in Hadoop.
    ends_at_cr: bool,
    read_size: usize,
    /// What was read after the last whole line, and its position.
    rest: Vec<u8>,
    position: u64,
    /// The first line belongs to the range before.
    is_skipping: bool,
    has_ended: bool,
}

impl LineReader {
    pub fn new(stream: Box<dyn RangeStream>, start: u64, stream_end: Option<u64>, limit: LineLimit) -> Self {
        let (read_size, rest, is_skipping) = (Batch::TARGET_BYTES, Vec::new(), start > 0);
        let (separator, position) = (None, start);
        Self {
            stream,
            stream_end,
            limit,
            separator,
            ends_at_cr: true,
            read_size,
            rest,
            position,
            is_skipping,
            has_ended: false,
        }
    }

    /// Reads the range of `input`.
    pub fn of(input: &Input, limit: LineLimit) -> Result<Self> {
        let stored = input.is_stored_as_text()?.then(|| input.range().file_len);
        Ok(Self::new(input.text()?, input.range().start, stored, limit))
    }

    /// Leaves a lone CR in its line.
    pub fn ending_at_lf(self) -> Self {
        Self { ends_at_cr: false, ..self }
    }

    /// Cuts each line into key and value at its first `separator`.
    pub fn keyed_at(self, separator: &[u8]) -> Self {
        Self { separator: Some(Finder::new(separator).into_owned()), ..self }
    }

    /// Reads more into `data`, and says whether the stream has ended.
    fn read_more(&mut self, data: &mut Vec<u8>) -> Result<bool> {
        let (filled, here) = (data.len(), self.position + data.len() as u64);
        let until = |end: Option<u64>| end.map_or(usize::MAX, |end| end.saturating_sub(here) as usize);
        let wanted = self.read_size.min(until(self.stream.end()).saturating_add(READ_PAST_END.max(filled)));
        data.resize(filled + wanted.min(until(self.stream_end)), 0);
        let count = self.stream.read(&mut data[filled..]).context(|| format!("at byte {here}"))?;
        data.truncate(filled + count);
        Ok(count == 0 || Some(here + count as u64) == self.stream_end)
    }

    /// Reads until `data` holds the end of a line, or the stream ends.
    fn read_a_line_end(&mut self, data: &mut Vec<u8>) -> Result<bool> {
        let other_end = if self.ends_at_cr { b'\r' } else { b'\n' };
        loop {
            // A CR ends a line only once the next byte is known.
            let unsearched = data.len().saturating_sub(1);
            let at_end = self.read_more(data)?;
            let found = memchr::memchr2(b'\n', other_end, &data[unsearched..]).map(|at| unsearched + at);
            if at_end || found.is_some_and(|at| data[at] == b'\n' || at + 1 < data.len()) {
                return Ok(at_end);
            }
            if self.is_skipping {
                self.position += data.drain(..data.len() - 1).len() as u64;
                if self.stream.end().is_some_and(|end| self.position > end) {
                    return Ok(true);
                }
            } else if data.len() > self.limit.bytes + BYTE_ORDER_MARK.len() + 1 {
                return self.limit.refuse("line", self.position);
            }
        }
    }
}

impl RecordSource for LineReader {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        let mut data = std::mem::take(batch.data_mut());
        data.append(&mut self.rest);
        let at_end = self.read_a_line_end(&mut data)?;
        let (base, last_owned) = (self.position, self.stream.end().unwrap_or(u64::MAX));
        let first = if base == 0 && data.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let (mut is_skipping, mut too_long, limit) = (self.is_skipping, None, self.limit.bytes);
        // Only a closure that is an argument can have an attribute.
        let each = std::convert::identity(
            #[inline(always)]
            |line: Range<usize>| {
                let position = base + if line.start == first { 0 } else { line.start as u64 };
                if std::mem::take(&mut is_skipping) || position > last_owned {
                    return;
                }
                if line.len() > limit {
                    too_long.get_or_insert(position);
                }
                match &self.separator {
                    None => batch.mark_by_position(position, line),
                    Some(separator) => mark_pair(batch, &data, position, line, separator),
                }
            },
        );
        let rest = match self.ends_at_cr {
            true => scan::lines(&data, first, at_end, each),
            false if base == 0 && at_end && has_only_crs(&data) => {
                bail!(Unsupported, "its lines end in CR alone; convert them, as with: tr '\\r' '\\n'")
            }
            false => scan::lines_to_lf(&data, first, at_end, each),
        };
        if let Some(position) = too_long {
            return self.limit.refuse("line", position);
        }
        self.rest.extend_from_slice(&data[rest..]);
        (self.position, self.is_skipping) = (base + rest as u64, is_skipping);
        self.has_ended = at_end || self.position > last_owned;
        *batch.data_mut() = data;
        batch.set_types(if self.separator.is_some() { RecordTypes::TEXT } else { RecordTypes::LINES });
        Ok(true)
    }
}

/// Such a file would pass for one line.
fn has_only_crs(file: &[u8]) -> bool {
    memchr::memchr(b'\n', file).is_none() && memchr::memchr(b'\r', file).is_some()
}

fn mark_pair(batch: &mut Batch, data: &[u8], position: u64, line: Range<usize>, separator: &Finder<'_>) {
    let found = match separator.needle() {
        &[byte] => scan::find_byte(data, line.clone(), byte),
        _ => separator.find(&data[line.clone()]).map(|at| line.start + at),
    };
    match found {
        Some(at) => batch.mark(position, line.start..at, at + separator.needle().len()..line.end),
        None => batch.mark(position, line.clone(), line.end..line.end),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::window::testing::stream;

    fn read(file: &[u8], split_size: usize, read_size: usize, limit: usize) -> Result<Vec<(u64, Vec<u8>)>> {
        let (mut lines, mut batch) = (Vec::new(), Batch::default());
        for start in (0..file.len()).step_by(split_size) {
            let stream = stream(file, start..file.len().min(start + split_size));
            let stream_end = read_size.is_multiple_of(2).then_some(file.len() as u64);
            let mut reader =
                LineReader::new(stream, start as u64, stream_end, LineLimit { bytes: limit, key: "k" });
            reader.read_size = read_size;
            while reader.refill(&mut batch)? {
                lines.extend(batch.records().map(|line| (line.position(), line.value().to_vec())));
            }
        }
        Ok(lines)
    }

    fn model(file: &[u8]) -> Vec<(u64, Vec<u8>)> {
        let mut at = if file.starts_with(BYTE_ORDER_MARK) { 3 } else { 0 };
        let mut lines = Vec::new();
        while at < file.len() {
            let end = (at..file.len()).find(|&i| b"\r\n".contains(&file[i])).unwrap_or(file.len());
            lines.push((if lines.is_empty() { 0 } else { at as u64 }, file[at..end].to_vec()));
            at = end + if file[end..].starts_with(b"\r\n") { 2 } else { 1 };
        }
        lines
    }

    fn assert_at_every_cut(file: &[u8], expected: &[(u64, Vec<u8>)]) {
        for split_size in 1..=file.len() {
            for read_size in 1..=file.len() + 1 {
                assert_eq!(
                    read(file, split_size, read_size, 99).unwrap(),
                    expected,
                    "{file:?} {split_size} {read_size}"
                );
            }
        }
    }

    #[test]
    fn crlf_lines_come_once_at_every_cut_and_buffer_size() {
        assert_at_every_cut(b"a\r\nb\r\nc\r\n", &[(0, b"a".into()), (3, b"b".into()), (6, b"c".into())]);
    }

    #[test]
    fn the_byte_order_mark_is_dropped_at_offset_zero_only() {
        assert_at_every_cut(
            b"\xef\xbb\xbfk\n\xef\xbb\xbfk\n",
            &[(0, b"k".into()), (5, b"\xef\xbb\xbfk".into())],
        );
        assert_at_every_cut(BYTE_ORDER_MARK, &[]);
    }

    #[test]
    fn random_files_agree_with_a_model_at_every_cut_and_buffer_size() {
        let mut random = fastrand::Rng::with_seed(3);
        let pieces: [&[u8]; 6] = [b"\n", b"\r", b"\r\n", b"a", b"\xffbcd", BYTE_ORDER_MARK];
        for _ in 0..300 {
            let file: Vec<u8> =
                (0..random.usize(..10)).flat_map(|_| pieces[random.usize(..6)]).copied().collect();
            assert_at_every_cut(&file, &model(&file));
        }
    }

    #[test]
    fn a_line_past_the_limit_is_refused_with_its_offset_at_every_cut() {
        let file = b"12345\r\n123456789012345\nx";
        for (split_size, read_size) in
            (1..=file.len()).flat_map(|split| (1..30).map(move |read| (split, read)))
        {
            assert_eq!(read(file, split_size, read_size, 15).unwrap().len(), 3);
            let error = read(file, split_size, read_size, 5).unwrap_err().to_string();
            assert!(error.contains("byte 7 is longer than 5"), "{error}");
        }
    }
}
