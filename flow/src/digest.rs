//! The names of results: 128 bits that change when anything behind them does.

use std::io::{self, Read, Write};

use howdah_core::Result;
use serde::Serialize;
use twox_hash::XxHash3_128;

/// In hexadecimal, so that it can name a folder.
pub type Digest = String;

struct Sum(XxHash3_128);

impl Write for Sum {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// JSON keeps the parts of `value` apart, so that no two values run together into one text.
pub fn of(value: &impl Serialize) -> Result<Digest> {
    Ok(format!("{:032x}", XxHash3_128::oneshot(&serde_json::to_vec(value)?)))
}

pub fn of_content(source: impl Read) -> Result<Digest> {
    let mut sum = Sum(XxHash3_128::new());
    io::copy(&mut io::BufReader::with_capacity(256 << 10, source), &mut sum)?;
    Ok(format!("{:032x}", sum.0.finish_128()))
}
