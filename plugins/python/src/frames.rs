//! Messages to and from Python: a letter, the body's length in 8 bytes, and the body. `howdah/_link.py` is the other end.

use howdah_core::record::Batch;
use howdah_core::{Result, error};
use howdah_python_packing::{Open, Packed};
use serde::Serialize;

pub const HEADER: usize = 9;

/// A worker's first message, with its versions. Every release must be able to read it.
pub const HELLO: u8 = b'H';
/// What to do: a plan for the engine, or a task for a worker.
pub const ORDER: u8 = b'O';
/// A file that goes with the plan.
pub const CARGO: u8 = b'C';
/// The records after it come from another file.
pub const FILE: u8 = b'F';
pub const RECORDS: u8 = b'R';
/// There are no more records.
pub const END: u8 = b'E';
/// The worker needs no more records.
pub const ENOUGH: u8 = b'N';
/// Where the steps stand.
pub const PROGRESS: u8 = b'P';
pub const DONE: u8 = b'D';
/// A line of JSON, then the pickled exception.
pub const FAILED: u8 = b'X';

/// The letter and the length of the body.
pub fn header(bytes: &[u8; HEADER]) -> (u8, usize) {
    let [kind, length @ ..] = *bytes;
    (kind, u64::from_le_bytes(length) as usize)
}

pub fn push(out: &mut Vec<u8>, kind: u8, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
    out.extend_from_slice(&[kind; HEADER]);
    let start = out.len();
    write(out)?;
    let length = (out.len() - start) as u64;
    out[start - 8..start].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

pub fn push_json(out: &mut Vec<u8>, kind: u8, body: &impl Serialize) -> Result<()> {
    push(out, kind, |out| Ok(serde_json::to_writer(out, body)?))
}

pub fn push_records(out: &mut Vec<u8>, batch: &Batch) -> Result<()> {
    push(out, RECORDS, |out| {
        batch.records().try_for_each(|record| {
            let mut open = Open::new(out);
            out.extend_from_slice(record.key());
            open.end_key(out);
            out.extend_from_slice(record.value());
            open.close(out, record.position()).ok_or_else(|| error!(Limit, "a record takes 4 GiB or more"))
        })
    })
}

pub fn records(mut pack: &[u8]) -> impl Iterator<Item = Result<Packed<'_>>> {
    std::iter::from_fn(move || {
        let record = (!pack.is_empty()).then(|| Packed::first(pack))?;
        pack = record.map_or(&[], |record| &pack[record.size()..]);
        Some(record.ok_or_else(|| error!(Corrupt, "Python sent half a record")))
    })
}
