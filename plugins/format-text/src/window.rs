//! A sliding view of a range's stream, addressed by position.

use std::ops::Range;

use howdah_core::format::{Input, RangeStream};
use howdah_core::record::Batch;
use howdah_core::{Result, ResultExt};

/// Reads start at this size and double, so that a small range costs little.
const FIRST_READ: usize = 4 << 10;

/// Makes the first read of a text, which refuses a file that is none.
pub fn read_front(mut text: Box<dyn RangeStream>) -> Result<()> {
    Ok(text.read(&mut [0; FIRST_READ]).map(drop)?)
}

pub struct Window {
    stream: Box<dyn RangeStream>,
    data: Vec<u8>,
    /// The position of the first byte of `data`.
    base: u64,
    read_size: usize,
    largest_read: usize,
}

impl Window {
    pub fn over(input: &Input) -> Result<Self> {
        Ok(Self::new(input.decoded()?, input.range().start, Batch::TARGET_BYTES))
    }

    pub fn over_text(input: &Input) -> Result<Self> {
        Ok(Self::new(input.text()?, input.range().start, Batch::TARGET_BYTES))
    }

    fn new(stream: Box<dyn RangeStream>, start: u64, largest_read: usize) -> Self {
        Self { stream, data: Vec::new(), base: start, read_size: FIRST_READ.min(largest_read), largest_read }
    }

    /// The position after the last byte read.
    pub fn filled(&self) -> u64 {
        self.base + self.data.len() as u64
    }

    /// Whether `position`, which has been read, lies past the range.
    pub fn is_past_range(&self, position: u64) -> bool {
        self.stream.end().is_some_and(|end| position >= end)
    }

    pub fn bytes(&self, positions: Range<u64>) -> &[u8] {
        &self.data[(positions.start - self.base) as usize..(positions.end - self.base) as usize]
    }

    /// Forgets what lies before `keep_from`, and reads more. Returns false at the stream's end.
    pub fn advance(&mut self, keep_from: u64) -> Result<bool> {
        let forgotten = keep_from.clamp(self.base, self.filled()) - self.base;
        self.data.drain(..forgotten as usize);
        self.base += forgotten;
        let (kept, here) = (self.data.len(), self.filled());
        self.data.resize(kept + self.read_size, 0);
        let count = self.stream.read(&mut self.data[kept..]).context(|| format!("at byte {here}"))?;
        self.data.truncate(kept + count);
        if count == self.read_size {
            self.read_size = self.largest_read.min(2 * count);
        }
        Ok(count > 0)
    }
}

#[cfg(test)]
pub mod testing {
    use std::io::{self, Read};

    use howdah_core::record::RecordSource;

    use super::*;

    /// Each record's position and text.
    pub type Records = Vec<(u64, Vec<u8>)>;

    /// Like a codec's stream, it tells its end only once it has given a byte there.
    struct Stream(io::Cursor<Vec<u8>>, u64);

    impl Read for Stream {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(buffer)
        }
    }

    impl RangeStream for Stream {
        fn end(&self) -> Option<u64> {
            (self.0.position() > self.1).then_some(self.1)
        }
    }

    pub fn stream(file: &[u8], range: Range<usize>) -> Box<dyn RangeStream> {
        let mut bytes = io::Cursor::new(file.to_vec());
        bytes.set_position(range.start as u64);
        Box::new(Stream(bytes, range.end as u64))
    }

    /// What `file` gives, which must be the same for every size of split and several sizes of read.
    pub fn read_at_every_cut<R: RecordSource>(
        file: &[u8],
        open: impl Fn(Window) -> R,
    ) -> Result<Records, String> {
        let read = |split_size: usize, read_size: usize| {
            let (mut records, mut batch) = (Records::new(), Batch::default());
            for start in (0..file.len().max(1)).step_by(split_size) {
                let mut reader =
                    open(Window::new(stream(file, start..start + split_size), start as u64, read_size));
                while reader.refill(&mut batch).map_err(|error| error.to_string())? {
                    records.extend(batch.records().map(|record| {
                        let is_keyed = batch.types() == howdah_core::record::RecordTypes::TEXT;
                        (record.position(), if is_keyed { record.key() } else { record.value() }.to_vec())
                    }));
                }
            }
            Ok(records)
        };
        let whole = read(file.len() + 1, 999);
        for split_size in 1..=file.len() {
            for read_size in [1, 2, 3, 7, 999] {
                let text = file.escape_ascii();
                assert_eq!(
                    read(split_size, read_size),
                    whole,
                    "{text} in {split_size}s, read in {read_size}s"
                );
            }
        }
        whole
    }

    pub fn random_file(random: &mut fastrand::Rng, pieces: &[&str]) -> String {
        (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect()
    }
}
