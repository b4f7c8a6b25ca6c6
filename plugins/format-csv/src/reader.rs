//! Reads the records that start in one range.

use std::ops::Range;

use howdah_core::Result;
use howdah_core::record::{Batch, RecordSource, RecordTypes};

use crate::front::Front;
use crate::line::LineMaker;
use crate::scanner::Scanner;

pub struct CsvReader {
    scanner: Scanner,
    lines: LineMaker,
    owned: Range<u64>,
    /// Set if the scanner started at the front of the file.
    front: Option<Front>,
    /// The header as a line, once it has been passed.
    pub header: Option<Vec<u8>>,
}

impl CsvReader {
    /// `scanner` stands between two records, and before any that the range owns.
    pub fn new(scanner: Scanner, owned: Range<u64>) -> Self {
        let front = (scanner.position() == 0).then(|| Front::new(scanner.csv));
        Self { lines: LineMaker::new(scanner.csv), scanner, owned, front, header: None }
    }
}

impl RecordSource for CsvReader {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.set_types(RecordTypes::LINES);
        while !batch.is_full()
            && let Some(record) = self.scanner.next_record(self.owned.end)?
        {
            let data = batch.data_mut();
            let start = data.len();
            self.lines.append(data, &record);
            let line = start..data.len();
            let is_header =
                self.front.as_mut().map_or(Ok(false), |front| front.is_header(&record, &data[start..]))?;
            if is_header {
                self.header = Some(data[start..].to_vec());
            }
            if is_header || record.position < self.owned.start {
                data.truncate(start);
                continue;
            }
            // With its line ends, the buffer can go to a streaming child as it is.
            data.push(b'\n');
            batch.mark_by_position(record.position, line);
        }
        Ok(!batch.is_empty())
    }
}
