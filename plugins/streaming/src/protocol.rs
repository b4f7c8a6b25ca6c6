//! The bytes on a child's stdin and stdout.

use std::ops::Range;

use howdah_core::format::max_record_bytes;
use howdah_core::record::{Batch, DataType, RecordTypes, scan, typed_bytes, wire};
use howdah_core::{Configuration, Record, Result, bail, error, keys};
use memchr::memmem;

use crate::keys::{IGNORE_KEY, Role};

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Text,
    KeyOnlyText,
    RawBytes,
    TypedBytes,
    /// Input only: the values' bytes with nothing around them, for whole files.
    ValueOnly,
    /// Each value is a line, and keys play no part.
    Lines,
}

impl Protocol {
    fn configured(conf: &Configuration, key: &str) -> Result<Self> {
        Ok(match conf.get_or(key, "text")?.trim().to_lowercase().as_str() {
            "text" => Self::Text,
            "keyonlytext" => Self::KeyOnlyText,
            "rawbytes" => Self::RawBytes,
            "typedbytes" => Self::TypedBytes,
            "valueonly" if key.ends_with("input") => Self::ValueOnly,
            other => bail!(
                Config,
                "{key} is `{other}`; the protocols are text, keyonlytext, rawbytes and typedbytes"
            ),
        })
    }
}

/// Writes records for a child.
pub struct Encoder {
    protocol: Protocol,
    separator: Vec<u8>,
    sends_key: bool,
}

impl Encoder {
    pub fn new(conf: &Configuration, role: Role) -> Result<Self> {
        let key = format!("stream.{}.input", role.side());
        Ok(Self {
            protocol: Protocol::configured(conf, &key)?,
            separator: conf.get_or(&format!("{key}.field.separator"), "\t")?.into_bytes(),
            sends_key: role != Role::Mapper || !conf.flag(IGNORE_KEY, true)?,
        })
    }

    pub fn of_lines() -> Self {
        Self { protocol: Protocol::Text, separator: Vec::new(), sends_key: false }
    }

    pub fn sends_whole_files(&self) -> bool {
        self.protocol == Protocol::ValueOnly
    }

    /// The bytes for `batch`: its own where they are already right, else made in `out`.
    pub fn encode<'a>(&self, batch: &'a Batch, out: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let RecordTypes { key, value } = batch.types();
        let is_plain = self.protocol == Protocol::Text && !self.sends_key && value == DataType::Text;
        if let Some(lines) = is_plain.then(|| batch.values_as_lines()).flatten() {
            return Ok(lines);
        }
        out.clear();
        for record in batch.records() {
            match self.protocol {
                Protocol::Text | Protocol::Lines => {
                    if self.sends_key {
                        write_key(out, record)?;
                        match self.separator[..] {
                            [byte] => out.push(byte),
                            ref bytes => out.extend_from_slice(bytes),
                        }
                    }
                    match value {
                        DataType::Bytes => out.extend_from_slice(record.value()),
                        _ => record.write_value_text(out)?,
                    }
                    out.push(b'\n');
                }
                Protocol::KeyOnlyText => {
                    write_key(out, record)?;
                    out.push(b'\n');
                }
                Protocol::RawBytes => {
                    write_raw(out, key, record.key()).and(write_raw(out, value, record.value()))?
                }
                Protocol::TypedBytes => {
                    typed_bytes::write(out, key, record.key())?;
                    typed_bytes::write(out, value, record.value())?;
                }
                Protocol::ValueOnly => out.extend_from_slice(record.value()),
            }
        }
        Ok(out)
    }
}

/// Unlike a text file, a child gets bytes as they are and not in hexadecimal.
#[inline]
fn write_key(out: &mut Vec<u8>, record: Record<'_>) -> Result<()> {
    if record.types().key != DataType::Bytes {
        return record.write_key_text(out);
    }
    out.extend_from_slice(record.key());
    Ok(())
}

/// A length, then the content of bytes or the wire form of anything else.
fn write_raw(out: &mut Vec<u8>, data_type: DataType, bytes: &[u8]) -> Result<()> {
    if matches!(data_type, DataType::Bytes | DataType::TypedBytes) {
        return data_type.write_wire(out, bytes);
    }
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    data_type.write_wire(out, bytes)?;
    let len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&len.to_be_bytes());
    Ok(())
}

/// Finds the records in a child's output.
pub struct Decoder {
    protocol: Protocol,
    separator: memmem::Finder<'static>,
    key_fields: usize,
    limit: usize,
}

impl Decoder {
    pub fn new(conf: &Configuration, role: Role) -> Result<Self> {
        let (key, fields_key) = (
            format!("stream.{}.output", role.side()),
            format!("stream.num.{}.output.key.fields", role.side()),
        );
        let separator = conf.get_or(&format!("{key}.field.separator"), "\t")?;
        let key_fields = conf.parse(&fields_key)?.unwrap_or(1);
        if separator.is_empty() || key_fields == 0 {
            bail!(Config, "{key}.field.separator must not be empty, and {fields_key} must be at least 1");
        }
        let (protocol, separator) =
            (Protocol::configured(conf, &key)?, memmem::Finder::new(&separator).into_owned());
        Ok(Self { protocol, separator, key_fields, limit: max_record_bytes(conf)? })
    }

    pub fn of_lines(conf: &Configuration) -> Result<Self> {
        let separator = memmem::Finder::new(b"\t");
        Ok(Self { protocol: Protocol::Lines, separator, key_fields: 1, limit: max_record_bytes(conf)? })
    }

    pub fn types(&self) -> RecordTypes {
        match self.protocol {
            Protocol::KeyOnlyText => RecordTypes::new(DataType::Text, DataType::Null),
            Protocol::RawBytes => RecordTypes::new(DataType::Bytes, DataType::Bytes),
            Protocol::TypedBytes => RecordTypes::new(DataType::TypedBytes, DataType::TypedBytes),
            Protocol::Lines => RecordTypes::VALUES,
            Protocol::Text | Protocol::ValueOnly => RecordTypes::TEXT,
        }
    }

    /// Marks the whole records of `data` in `batch`, and returns where the rest starts.
    pub fn decode(&self, data: &[u8], at_end: bool, batch: &mut Batch) -> Result<usize> {
        let mut longest = 0;
        let rest = match self.protocol {
            Protocol::RawBytes | Protocol::TypedBytes => {
                let mut start = 0;
                while let Some(key) = self.binary_item(data, start)?
                    && let Some(value) = self.binary_item(data, key.end)?
                {
                    (longest, start) = (longest.max(value.end - start), value.end);
                    batch.mark(0, key, value);
                }
                start
            }
            Protocol::Lines => scan::lines_to_lf(data, 0, at_end, |line| {
                longest = longest.max(line.len());
                batch.mark(0, 0..0, line);
            }),
            _ => scan::lines(data, 0, at_end, |line| {
                longest = longest.max(line.len());
                match self.key_end(data, line.clone()) {
                    Some(at) => batch.mark(0, line.start..at, at + self.separator.needle().len()..line.end),
                    None => batch.mark(0, line.clone(), line.end..line.end),
                }
            }),
        };
        if longest.max((data.len() - rest).saturating_sub(1)) > self.limit {
            bail!(
                Limit,
                "it wrote a record longer than {} bytes; raise {}",
                self.limit,
                keys::RECORD_MAX_SIZE
            );
        }
        if at_end && rest < data.len() {
            return Err(error!(
                Task,
                "its output ends inside a record, {} bytes after the last whole one",
                data.len() - rest
            ));
        }
        Ok(rest)
    }

    #[inline(always)]
    fn key_end(&self, data: &[u8], line: Range<usize>) -> Option<usize> {
        match (self.protocol, self.separator.needle(), self.key_fields) {
            (Protocol::KeyOnlyText, ..) => None,
            (_, &[byte], 1) => scan::find_byte(data, line, byte),
            (_, _, fields) => {
                self.separator.find_iter(&data[line.clone()]).nth(fields - 1).map(|at| line.start + at)
            }
        }
    }

    fn binary_item(&self, data: &[u8], start: usize) -> Result<Option<Range<usize>>> {
        if self.protocol == Protocol::TypedBytes {
            return Ok(typed_bytes::measure(&data[start..])?.map(|len| start..start + len));
        }
        let Some(mut header) = data.get(start..start + 4) else { return Ok(None) };
        Ok(Some(start + 4..start + 4 + wire::read_length(&mut header)?).filter(|item| item.end <= data.len()))
    }
}
