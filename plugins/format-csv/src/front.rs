//! The first records of a file: its header, and the signs that it is not the table that the settings describe.

use howdah_core::{Result, bail};

use crate::scanner::RawRecord;
use crate::{CUT_DISTANCE, Csv, DELIMITER, HEADER, SKIP_LINES, delimiter};

pub struct Front {
    csv: Csv,
    /// That of the first record, once it is seen.
    width: Option<usize>,
}

impl Front {
    pub fn new(csv: Csv) -> Self {
        Self { csv, width: None }
    }

    /// Takes each record in turn, with the line that was made of it.
    #[inline]
    pub fn is_header(&mut self, record: &RawRecord<'_>, line: &[u8]) -> Result<bool> {
        let Some(width) = self.width else {
            self.check_delimiter(record.bytes)?;
            self.width = Some(width_of(line));
            return Ok(self.csv.has_header);
        };
        // These records are read together with the header however the file is cut.
        if self.csv.has_header && record.position < CUT_DISTANCE && width_of(line) > width {
            bail!(
                Config,
                "the record at byte {} has {} fields, and the header {width}; if a title comes first, set \
                 {SKIP_LINES} to its lines; if the header is right, set {SKIP_LINES}=1 and {HEADER}=false",
                record.position,
                width_of(line)
            );
        }
        Ok(false)
    }

    /// A file with another delimiter would pass for one of a single column.
    fn check_delimiter(&self, first: &[u8]) -> Result<()> {
        if let [b's', b'e', b'p', b'=', named] = first {
            let named = named.escape_ascii();
            bail!(
                Config,
                "the file starts with Excel's line `sep={named}`; add -D {SKIP_LINES}=1 -D '{DELIMITER}={named}'"
            );
        }
        if self.csv.is_delimiter_chosen { Ok(()) } else { delimiter::check_first(first) }
    }
}

/// The number of fields up to the last one that is not empty.
fn width_of(line: &[u8]) -> usize {
    let end = line.iter().rposition(|&byte| byte != b'\t').unwrap_or(0);
    1 + memchr::memchr_iter(b'\t', &line[..end]).count()
}
