//! JSON lines: each line that is not blank is a record, once its syntax is checked.

use howdah_core::format::{FileRange, Input};
use howdah_core::record::{Batch, RecordSource};
use howdah_core::table::{Json, JsonChecker};
use howdah_core::{Error, Result, bail};

use crate::lines::{BYTE_ORDER_MARK, LineLimit, LineReader};

pub struct JsonLines {
    input: Input,
    limit: LineLimit,
    lines: LineReader,
    checker: JsonChecker,
    /// How many lines of the range came before the batch at hand.
    passed: usize,
}

impl JsonLines {
    pub fn new(input: &Input, limit: LineLimit) -> Result<Self> {
        Ok(Self {
            input: input.clone(),
            limit,
            lines: LineReader::of(input, limit)?.ending_at_lf(),
            checker: JsonChecker::default(),
            passed: 0,
        })
    }

    /// Makes `batch` anew, of only those of its lines that are JSON.
    #[cold]
    fn sift(&self, batch: &mut Batch) -> Result<()> {
        let mut rows = Batch::of(batch.types());
        for (index, record) in batch.records().enumerate() {
            // Files that were joined keep their marks.
            let line = record.value().strip_prefix(BYTE_ORDER_MARK).unwrap_or(record.value());
            match Json::parse(line) {
                Ok(_) => {
                    let start = rows.data().len();
                    rows.data_mut().extend_from_slice(line);
                    rows.mark_like(record, start..start + line.len());
                }
                Err(_) if line.trim_ascii().is_empty() => {}
                // Skipping would keep only its last item.
                Err(_) if record.position() <= BYTE_ORDER_MARK.len() as u64 && opens_array(line) => bail!(
                    Unsupported,
                    "it is one JSON array, and not a value on each line; convert it with jq -c '.[]'"
                ),
                Err(error) => self.input.reject(record.position(), line, || self.placed(error, index))?,
            }
        }
        *batch = rows;
        Ok(())
    }

    fn placed(&self, error: Error, index: usize) -> Error {
        match self.lines_before_range() {
            Ok(before) => error.context(format_args!("line {}", before + self.passed + index + 1)),
            Err(_) => error,
        }
    }

    fn lines_before_range(&self) -> Result<usize> {
        let mut front: FileRange = self.input.range().clone();
        (front.start, front.len) = (0, front.start);
        if front.len == 0 {
            return Ok(0);
        }
        let mut lines = LineReader::of(&Input::new(self.input.context(), front), self.limit)?.ending_at_lf();
        let mut batch = Batch::default();
        let mut count = 0;
        while lines.refill(&mut batch)? {
            count += batch.len();
        }
        Ok(count)
    }
}

fn opens_array(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [b'['] | [b'[', .., b',' | b'{'])
}

impl RecordSource for JsonLines {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let is_filled = self.lines.fill(batch)?;
        let count = batch.len();
        if !batch.records().all(|line| self.checker.accepts(line.value())) {
            self.sift(batch)?;
        }
        self.passed += count;
        Ok(is_filled)
    }
}
