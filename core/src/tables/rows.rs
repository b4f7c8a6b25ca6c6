//! From records to rows.

use crate::json::{Json, Schema, write_json_string};
use crate::record::Record;
use crate::{Result, bail};

/// Appends a field that is to stand between tabs, with `\t`, `\n`, `\r` and `\\` for those four bytes.
#[inline]
pub fn write_between_tabs(out: &mut Vec<u8>, mut field: &[u8]) {
    while let Some(at) = field.iter().position(|byte| matches!(byte, b'\t' | b'\n' | b'\r' | b'\\')) {
        out.extend_from_slice(&field[..at]);
        out.extend(field[at].escape_ascii());
        field = &field[at + 1..];
    }
    out.extend_from_slice(field);
}

/// Makes JSON objects of lines. The first line shows whether they are that already, or fields between tabs.
#[derive(Default)]
pub struct Rows {
    /// The names of the fields between tabs, if not their numbers.
    names: Option<Vec<String>>,
    is_json: Option<bool>,
    line: Vec<u8>,
    row: Vec<u8>,
}

impl Rows {
    /// Fields between tabs get the names of the schema's columns. With none they are called `1`, `2` and so on.
    pub fn new(schema: Option<&Schema>) -> Self {
        let names = schema.map(|schema| schema.columns().map(|(name, _)| name.to_owned()).collect());
        Self { names, ..Self::default() }
    }

    /// The row of a record, not yet checked. A blank line is no row.
    #[inline]
    pub fn row<'a>(&'a mut self, record: Record<'a>) -> Result<Option<&'a [u8]>> {
        let line = record.line(&mut self.line)?;
        if line.is_empty() || self.is_json == Some(true) && line.trim_ascii_start().is_empty() {
            return Ok(None);
        }
        if *self.is_json.get_or_insert_with(|| is_meant_as_json(line)) {
            return Ok(Some(line));
        }
        self.row.clear();
        for (index, field) in line.split(|&byte| byte == b'\t').enumerate() {
            self.row.push(if index == 0 { b'{' } else { b',' });
            match self.names.as_ref().map(|names| names.get(index)) {
                Some(Some(name)) => write_json_string(&mut self.row, name.as_bytes()),
                Some(None) => {
                    bail!(Corrupt, "the line has more fields than the {index} columns of the schema")
                }
                None => write_json_string(&mut self.row, itoa::Buffer::new().format(index + 1).as_bytes()),
            }
            self.row.push(b':');
            write_json_string(&mut self.row, field);
        }
        self.row.push(b'}');
        Ok(Some(&self.row))
    }
}

/// A torn object counts, so that it is refused. One with a tab behind it is a first field.
fn is_meant_as_json(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"{") && (!line.contains(&b'\t') || Json::parse(line).is_ok())
}
