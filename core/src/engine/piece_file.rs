//! The kept output of one mapper on one split. `docs/formats.md` specifies the bytes.
//!
//! ```text
//! MAGIC │ a frame for each batch │ a frame with the counters
//! ```

use std::io::Read;

use crate::base::counters::Counters;
use crate::record::wire::{read_vlong, take, write_vlong};
use crate::record::{Batch, RecordTypes};
use crate::{Result, bail};

/// Its last byte is the version of the format.
pub(super) const MAGIC: &[u8; 8] = b"HOWMAP\0\x01";
const RECORDS: u8 = 0;
const END: u8 = 1;
const HEADER: usize = 8;

fn write_frame(out: &mut Vec<u8>, kind: u8, body: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
    let start = out.len();
    out.extend([0; HEADER].into_iter().chain([kind]));
    body(out)?;
    let (header, body) = out[start..].split_at_mut(HEADER);
    header.copy_from_slice(
        [u32::try_from(body.len())?, crc32fast::hash(body)].map(u32::to_le_bytes).as_flattened(),
    );
    Ok(())
}

/// Each value is followed by a line feed, so that lines come back in the form that writers pass on without a copy.
pub(super) fn write_batch(out: &mut Vec<u8>, batch: &Batch) -> Result<()> {
    write_frame(out, RECORDS, |out| {
        let types = serde_json::to_vec(&batch.types())?;
        write_vlong(out, types.len() as i64);
        out.extend(types);
        write_vlong(out, batch.len() as i64);
        for record in batch.records() {
            write_vlong(out, record.key().len() as i64);
            write_vlong(out, record.value().len() as i64);
        }
        for record in batch.records() {
            record.key_with_slack().append_to(out);
            record.value_with_slack().append_to(out);
            out.push(b'\n');
        }
        Ok(())
    })
}

pub(super) fn write_end(out: &mut Vec<u8>, counters: &Counters) -> Result<()> {
    write_frame(out, END, |out| Ok(serde_json::to_writer(out, counters)?))
}

/// Gives `each` every batch, and then the counters.
pub(super) fn read(
    mut source: impl Read,
    mut each: impl FnMut(&mut Batch) -> Result<()>,
) -> Result<Counters> {
    let mut next = |len: usize, bytes: &mut Vec<u8>| {
        bytes.clear();
        source.by_ref().take(len as u64).read_to_end(bytes).map(|count| count == len)
    };
    let (mut header, mut batch) = (Vec::new(), Batch::default());
    if !next(MAGIC.len(), &mut header)? || header != MAGIC {
        return damaged();
    }
    while next(HEADER, &mut header)? {
        let [len, checksum] = [0, 1].map(|field| u32::from_le_bytes(header.as_chunks().0[field]));
        batch.clear();
        if !next(len as usize, batch.data_mut())? || crc32fast::hash(batch.data()) != checksum {
            break;
        }
        match batch.data().split_first() {
            Some((&RECORDS, _)) => mark_records(&mut batch).or_else(|_| damaged())?,
            Some((&END, json)) => return serde_json::from_slice(json).or_else(|_| damaged()),
            _ => break,
        }
        each(&mut batch)?;
    }
    damaged()
}

fn mark_records(batch: &mut Batch) -> Result<()> {
    let frame = std::mem::take(batch.data_mut());
    let mut rest = &frame[1..];
    let length = |rest: &mut &[u8]| Result::<_>::Ok(u32::try_from(read_vlong(rest)?)? as usize);
    let types_len = length(&mut rest)?;
    batch.set_types(serde_json::from_slice::<RecordTypes>(take(&mut rest, types_len)?)?);
    let count = length(&mut rest)?;
    let lengths = (0..2 * count).map(|_| length(&mut rest)).collect::<Result<Vec<_>>>()?;
    let mut start = frame.len() - rest.len();
    for &[key, value] in lengths.as_chunks().0 {
        batch.mark(0, start..start + key, start + key..start + key + value);
        start += key + value + 1;
    }
    if start != frame.len() {
        return damaged();
    }
    *batch.data_mut() = frame;
    Ok(())
}

fn damaged<T>() -> Result<T> {
    bail!(Corrupt, "the kept map output is damaged")
}

#[test]
fn records_come_back_whole_or_not_at_all() {
    let (mut batch, mut counters, mut file) = (Batch::default(), Counters::default(), MAGIC.to_vec());
    let records = [(vec![], vec![]), (vec![7; 300], b"a\nb".to_vec()), (b"k".to_vec(), vec![0; 200])];
    records.iter().for_each(|(key, value)| batch.push(key, value));
    counters.add("group", "name", 3);
    write_batch(&mut file, &batch).and_then(|()| write_end(&mut file, &counters)).unwrap();
    let reread = |bytes: &[u8]| {
        let mut found = Vec::new();
        let counters = read(bytes, |batch| {
            found.extend(batch.records().map(|record| (record.key().to_vec(), record.value().to_vec())));
            Ok(())
        });
        counters.map(|counters| (found, counters.get("group", "name"))).map_err(|error| error.kind())
    };
    assert_eq!(reread(&file), Ok((records.to_vec(), Some(3))));
    for at in 0..file.len() {
        let mut flipped = file.clone();
        flipped[at] ^= 1;
        assert_eq!(reread(&flipped), Err(crate::ErrorKind::Corrupt), "byte {at}");
        assert_eq!(reread(&file[..at]), Err(crate::ErrorKind::Corrupt), "{at} bytes");
    }
}
