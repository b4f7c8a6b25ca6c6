//! Hadoop's `FixedLengthInputFormat`. A range owns the records that begin in it.

use howdah_core::format::{Cuts, Input, InputFormat, codec_of, max_record_bytes};
use howdah_core::fs::FileStatus;
use howdah_core::record::{Batch, DataType, RecordSource, RecordTypes};
use howdah_core::{Configuration, Context, Result, bail, keys};

use crate::window::Window;

/// The bytes in each record of the input format `fixed-length`, which needs this key.
const LENGTH: &str = "fixedlengthinputformat.record.length";

pub struct FixedLength {
    length: u64,
}

impl FixedLength {
    pub fn new(conf: &Configuration) -> Result<Self> {
        match conf.size(LENGTH)? {
            None | Some(0) => {
                bail!(Config, "the input format `fixed-length` needs -D {LENGTH}=BYTES, at least 1")
            }
            Some(length) if length > max_record_bytes(conf)? as u64 => {
                bail!(Limit, "{LENGTH} is {length}; raise {} to read such records", keys::RECORD_MAX_SIZE)
            }
            Some(length) => Ok(Self { length }),
        }
    }
}

impl InputFormat for FixedLength {
    fn cuts(&self, context: &Context, file: &FileStatus) -> Result<Cuts> {
        Ok(match codec_of(context, &file.path)? {
            Some(codec) => Cuts::Nowhere(format!("fixed-length records in {} cannot be cut", codec.suffix())),
            None => Cuts::Anywhere,
        })
    }

    fn reader(&self, input: Input) -> Result<Box<dyn RecordSource>> {
        Ok(Box::new(Reader::new(Window::over(&input)?, self.length)))
    }
}

struct Reader {
    window: Window,
    length: u64,
    position: u64,
}

impl Reader {
    fn new(window: Window, length: u64) -> Self {
        Self { position: window.filled().next_multiple_of(length), window, length }
    }
}

impl RecordSource for Reader {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.set_types(RecordTypes::new(DataType::Long, DataType::Bytes));
        while !batch.is_full() && !self.window.is_past_range(self.position) {
            let (start, end) = (self.position, self.position + self.length);
            if end <= self.window.filled() {
                let first = batch.data().len();
                batch.data_mut().extend_from_slice(self.window.bytes(start..end));
                batch.mark_by_position(start, first..first + self.length as usize);
                self.position = end;
            } else if !self.window.advance(start)? {
                match self.window.filled().saturating_sub(start) {
                    0 => break,
                    found => bail!(
                        Corrupt,
                        "the last record, at byte {start}, has {found} bytes, and {LENGTH} is {}",
                        self.length
                    ),
                }
            }
        }
        Ok(!batch.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::window::testing::read_at_every_cut;

    #[test]
    fn records_come_once_at_every_cut_and_a_short_one_is_refused() {
        let mut random = fastrand::Rng::with_seed(6);
        for (size, length) in (0..25).flat_map(|size| (1..7).map(move |length| (size, length))) {
            let file: Vec<u8> = (0..size).map(|_| random.u8(..)).collect();
            let found = read_at_every_cut(&file, |window| Reader::new(window, length as u64));
            match size % length {
                0 => assert_eq!(
                    found,
                    Ok((0..).step_by(length).zip(file.chunks(length).map(Vec::from)).collect())
                ),
                short => {
                    assert!(found.unwrap_err().contains(&format!("byte {}, has {short} ", size - short)))
                }
            }
        }
    }
}
