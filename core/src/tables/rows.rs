//! From records to rows.

use crate::json::{Json, write_json_string};
use crate::record::Record;
use crate::{Context, Result, bail, keys};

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

/// Undoes [`write_between_tabs`]. Any other backslash stays.
fn unescaped(mut field: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    loop {
        let byte;
        (byte, field) = match field {
            [] => return plain,
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b'r', rest @ ..] => (b'\r', rest),
            [b'\\', byte @ b'\\', rest @ ..] | [byte, rest @ ..] => (*byte, rest),
        };
        plain.push(byte);
    }
}

/// Makes JSON objects of lines. The first line shows whether they are that already, or fields between tabs.
#[derive(Default)]
pub struct Rows {
    /// The names of the fields between tabs, if not their numbers.
    names: Option<Vec<String>>,
    is_json: Option<bool>,
    is_escaped: bool,
    line: Vec<u8>,
    row: Vec<u8>,
}

impl Rows {
    /// Fields between tabs get the names of the schema's columns. With none they are called `1`, `2` and so on.
    pub fn new(context: &Context) -> Result<Self> {
        let schema = super::output_schema(context)?;
        let names = schema.map(|schema| schema.columns().map(|(name, _)| name.to_owned()).collect());
        let is_json = match context.conf().get(keys::OUTPUT_LINES)?.as_deref() {
            None => None,
            Some(form @ ("json" | "tabs")) => Some(form == "json"),
            Some(other) => bail!(Config, "{} is `{other}`, and must be json or tabs", keys::OUTPUT_LINES),
        };
        let is_escaped = context.conf().flag(keys::OUTPUT_LINES_ARE_ESCAPED, false)?;
        Ok(Self { names, is_json, is_escaped, ..Self::default() })
    }

    /// Whether lines that start with this one are JSON.
    pub fn are_json(&self, first: &[u8]) -> bool {
        self.is_json.unwrap_or_else(|| is_meant_as_json(first))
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
            match self.is_escaped && field.contains(&b'\\') {
                true => write_json_string(&mut self.row, &unescaped(field)),
                false => write_json_string(&mut self.row, field),
            }
        }
        self.row.push(b'}');
        Ok(Some(&self.row))
    }
}

/// A torn object counts, so that it is refused. One with a tab behind it is a first field.
fn is_meant_as_json(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"{") && (!line.contains(&b'\t') || Json::parse(line).is_ok())
}
