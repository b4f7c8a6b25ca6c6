//! Finds where records start and end without taking them apart, and refuses quoting that would swallow records.

use howdah_core::fs::ByteReader;
use howdah_core::record::Batch;
use howdah_core::{Result, ResultExt, bail, keys};

use crate::{Csv, DELIMITER, MULTILINE, SKIP_SPACES, delimiter};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const FIRST_READ: usize = 8 << 10;

/// A record as it is stored, without its line end.
pub struct RawRecord<'a> {
    pub position: u64,
    pub bytes: &'a [u8],
    pub has_quotes: bool,
}

pub struct Scanner {
    pub csv: Csv,
    file: ByteReader,
    buffer: Vec<u8>,
    /// The position of the buffer's first byte, and how much of the buffer is filled.
    base: u64,
    filled: usize,
    /// Where the record at hand starts in the buffer.
    start: usize,
}

impl Scanner {
    /// `file` begins at `position`.
    pub fn new(csv: Csv, file: ByteReader, position: u64) -> Self {
        Self { csv, file, buffer: Vec::new(), base: position, filled: 0, start: 0 }
    }

    /// Moves to the first line end, or gives up at `end`.
    pub fn past_line_end(mut self, end: u64) -> Result<Self> {
        self.find_line_end(end).map(|()| self)
    }

    fn find_line_end(&mut self, end: u64) -> Result<()> {
        loop {
            let found = memchr::memchr2(b'\n', b'\r', self.unread());
            self.start += found.unwrap_or(self.unread().len());
            if found.is_some() || self.position() >= end || !self.read_more()? {
                return Ok(());
            }
        }
    }

    pub fn position(&self) -> u64 {
        self.base + self.start as u64
    }

    #[inline]
    fn unread(&self) -> &[u8] {
        &self.buffer[self.start..self.filled]
    }

    /// Returns false at the end of the file.
    fn read_more(&mut self) -> Result<bool> {
        if self.filled == self.buffer.len() {
            self.buffer.copy_within(self.start.., 0);
            (self.base, self.filled, self.start) = (self.position(), self.filled - self.start, 0);
            let usual = (2 * self.buffer.len()).clamp(FIRST_READ, Batch::TARGET_BYTES);
            self.buffer.resize(usual.max(self.filled + self.filled / 2), 0);
        }
        let here = self.base + self.filled as u64;
        let count = self.file.read(&mut self.buffer[self.filled..]).context(|| format!("at byte {here}"))?;
        self.filled += count;
        Ok(count > 0)
    }

    /// The byte `offset` bytes into the record at hand.
    #[inline]
    fn byte(&mut self, offset: usize) -> Result<Option<u8>> {
        while offset >= self.unread().len() && self.read_more()? {}
        Ok(self.unread().get(offset).copied())
    }

    /// The offset of the first quote or line end from `offset` on, or of the end of the file.
    #[inline]
    fn next_special(&mut self, mut offset: usize, open_quote: Option<usize>) -> Result<usize> {
        loop {
            let rest = &self.unread()[offset..];
            let found = match open_quote {
                Some(_) if self.csv.is_multiline => memchr::memchr(b'"', rest),
                _ => memchr::memchr3(b'"', b'\n', b'\r', rest),
            };
            offset += found.unwrap_or(rest.len());
            if offset > self.csv.longest_record {
                return self.refuse_length(open_quote);
            }
            if found.is_some() || !self.read_more()? {
                return Ok(offset);
            }
        }
    }

    #[cold]
    fn refuse_length<T>(&self, open_quote: Option<usize>) -> Result<T> {
        let (start, most, key) = (self.position(), self.csv.longest_record, keys::RECORD_MAX_SIZE);
        let cause = open_quote.map(|at| format!("close the quote at byte {}, or ", start + at as u64));
        let cause = cause.unwrap_or_default();
        bail!(Limit, "the record at byte {start} is longer than {most} bytes; {cause}raise {key} to read it")
    }

    /// Only at the start of a field does a quote open anything.
    #[inline]
    fn starts_field(&self, quote: usize) -> Result<bool> {
        let before = &self.unread()[..quote];
        let is_boundary = |byte: Option<&u8>| byte.is_none_or(|&byte| byte == self.csv.delimiter);
        if is_boundary(before.last()) {
            return Ok(true);
        }
        match (is_boundary(before.iter().rfind(|&&byte| byte != b' ')), self.csv.skips_spaces) {
            (false, _) => Ok(false),
            (true, Some(skips)) => Ok(skips),
            (true, None) => bail!(
                Corrupt,
                "spaces come before the quote at byte {}; set {SKIP_SPACES} to true if it opens a field, or to false if it is text",
                self.position() + quote as u64
            ),
        }
    }

    /// The offset after the quoted field that opens at `opening`.
    fn skip_quoted(&mut self, opening: usize) -> Result<usize> {
        let (place, mut offset) = (self.position() + opening as u64, opening + 1);
        loop {
            offset = self.next_special(offset, Some(opening))?;
            match (self.byte(offset)?, self.byte(offset + 1)?) {
                (Some(b'"'), Some(b'"')) => offset += 2,
                (Some(b'"'), None | Some(b'\n' | b'\r')) => return Ok(offset + 1),
                (Some(b'"'), Some(next)) if next == self.csv.delimiter => return Ok(offset + 1),
                (Some(b'"'), Some(next)) => bail!(
                    Corrupt,
                    "the quote at byte {place} closes at byte {}, and `{}` follows instead of `{}`; \
                     double each quote inside a field, or set {DELIMITER}",
                    self.position() + offset as u64,
                    next.escape_ascii(),
                    self.csv.delimiter.escape_ascii()
                ),
                (Some(_), _) => {
                    bail!(
                        Corrupt,
                        "the quote at byte {place} is not closed on its line, and {MULTILINE} is false"
                    )
                }
                (None, _) => bail!(Corrupt, "the quote at byte {place} is never closed"),
            }
        }
    }

    /// Moves past a byte order mark, and the lines that are to be skipped. Judges the delimiter by what follows.
    fn skip_front(&mut self) -> Result<()> {
        self.byte(BYTE_ORDER_MARK.len())?;
        if self.unread().starts_with(BYTE_ORDER_MARK) {
            self.start += BYTE_ORDER_MARK.len();
        }
        for _ in 0..self.csv.skipped_lines {
            self.find_line_end(u64::MAX)?;
            self.start += match (self.byte(0)?, self.byte(1)?) {
                (Some(b'\r'), Some(b'\n')) => 2,
                (Some(_), _) => 1,
                (None, _) => break,
            };
        }
        if self.csv.is_delimiter_chosen {
            return Ok(());
        }
        let is_whole = self.byte(delimiter::SAMPLE)?.is_none();
        delimiter::check_sample(&self.unread()[..self.unread().len().min(delimiter::SAMPLE)], is_whole)
    }

    /// The next record, if it starts before `end`. Blank lines are no records.
    pub fn next_record(&mut self, end: u64) -> Result<Option<RawRecord<'_>>> {
        if self.position() == 0 {
            self.skip_front()?;
        }
        loop {
            match self.byte(0)? {
                _ if self.position() >= end => return Ok(None),
                None => return Ok(None),
                Some(b'\n' | b'\r') => self.start += 1,
                Some(b' ') if self.csv.delimiter != b' ' => match self.next_special(0, None)? {
                    len if self.unread().get(len) != Some(&b'"')
                        && self.unread()[..len].iter().all(|&byte| byte == b' ') =>
                    {
                        self.start += len
                    }
                    _ => break,
                },
                Some(_) => break,
            }
        }
        let (mut len, mut has_quotes) = (self.next_special(0, None)?, false);
        while self.unread().get(len) == Some(&b'"') {
            let opens = self.starts_field(len)?;
            let after = if opens { self.skip_quoted(len)? } else { len + 1 };
            (len, has_quotes) = (self.next_special(after, None)?, has_quotes | opens);
        }
        let (position, start) = (self.position(), self.start);
        self.start += len;
        Ok(Some(RawRecord { position, bytes: &self.buffer[start..start + len], has_quotes }))
    }
}
