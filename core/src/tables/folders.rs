//! Columns whose values are in the names of folders, as `status=200` is in Hive, Spark and DuckDB.

use percent_encoding::percent_decode_str;

use crate::format::Input;
use crate::fs::FsPath;
use crate::json::{ColumnType, Json, JsonKind, Schema, find_fields, write_json_string};
use crate::record::{Batch, RecordSource};
use crate::{Context, Result, ResultExt, bail, keys};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// What most file systems allow.
const LONGEST_NAME: usize = 255;

/// Appends `field=value`, escaped so that it is one visible name whatever the two hold. No value means null.
pub fn write_folder_name(out: &mut Vec<u8>, field: &str, value: Option<&[u8]>) -> Result<()> {
    let start = out.len();
    write_escaped(out, field.as_bytes(), field.starts_with(['_', '.']));
    out.push(b'=');
    match value {
        // Readers take these for null.
        Some(value) => {
            write_escaped(out, value, value == NULL.as_bytes() || value.eq_ignore_ascii_case(b"null"))
        }
        None => out.extend_from_slice(NULL.as_bytes()),
    }
    if out.len() - start > LONGEST_NAME {
        bail!(Limit, "the value of `{field}` would make a folder's name longer than {LONGEST_NAME} bytes");
    }
    Ok(())
}

fn write_escaped(out: &mut Vec<u8>, text: &[u8], mut escapes_first: bool) {
    let is_utf8 = text.is_ascii() || str::from_utf8(text).is_ok();
    for &byte in text {
        let is_plain = byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) || !byte.is_ascii() && is_utf8;
        if std::mem::take(&mut escapes_first) || !is_plain {
            out.extend_from_slice(format!("%{byte:02X}").as_bytes());
        } else {
            out.push(byte);
        }
    }
}

/// The names and values, still escaped, of the folders right above `file`. The working folder and those above it
/// say where the user is, and not what the rows hold.
fn named_folders<'a>(file: &'a FsPath, working: &FsPath) -> Vec<(String, &'a str)> {
    let mut found = Vec::new();
    let mut folder = file.as_str().rsplit_once('/').map_or("", |(folder, _)| folder);
    while let Some((above, name)) = folder.rsplit_once('/')
        && let Some((field, value)) = name.split_once('=').filter(|(field, _)| !field.is_empty())
        && !working.as_str().strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    {
        found.push((percent_decode_str(field).decode_utf8_lossy().into_owned(), value));
        folder = above;
    }
    found.reverse();
    found
}

/// The columns that the folders of `files` name. One whose values are all plain integers is `int64`.
pub fn folder_schema<'a>(context: &Context, files: impl IntoIterator<Item = &'a FsPath>) -> Result<Schema> {
    let working = context.storage().working_folder()?;
    let mut are_integers = indexmap::IndexMap::<String, bool>::new();
    for (field, value) in files.into_iter().flat_map(|file| named_folders(file, &working)) {
        let is_integer = value.parse::<i64>().is_ok_and(|number| number.to_string() == value);
        *are_integers.entry(field).or_insert(true) &= is_integer || [NULL, "NULL"].contains(&value);
    }
    let mut schema = Schema::default();
    for (field, is_integer) in are_integers {
        schema.push(field, if is_integer { ColumnType::Int(64) } else { ColumnType::String })?;
    }
    Ok(schema)
}

/// Adds the columns of the file's folders to each of its `rows` that lacks them.
///
/// Their types are those of `stored`, if the file itself tells; else of `howdah.input.folder-schema`; else strings.
pub fn with_folder_columns(
    input: &Input,
    stored: Option<&Schema>,
    rows: Box<dyn RecordSource>,
) -> Result<Box<dyn RecordSource>> {
    let (context, file) = (input.context(), &input.range().path);
    if !file.path().contains('=') {
        return Ok(rows);
    }
    let configured = context.conf().get_raw(keys::INPUT_FOLDER_SCHEMA)?.unwrap_or("{}".into());
    let configured = configured.parse::<Schema>().context(|| keys::INPUT_FOLDER_SCHEMA)?;
    let mut source = WithColumns { rows, read: Batch::default(), names: Vec::new(), members: Vec::new() };
    for (field, value) in named_folders(file, &context.storage().working_folder()?) {
        let column = stored.and_then(|stored| stored.field(&field)).or(configured.field(&field));
        source.members.push(member(&field, value, column.unwrap_or(&ColumnType::String)));
        source.names.push(field);
    }
    Ok(if source.names.is_empty() { source.rows } else { Box::new(source) })
}

fn member(field: &str, escaped: &str, column: &ColumnType) -> Vec<u8> {
    use ColumnType::{Binary, Date, String, Time, Timestamp, Uuid};
    let value: Vec<u8> = percent_decode_str(escaped).collect();
    let is_text = matches!(column, String | Binary(_) | Uuid | Date | Time(_) | Timestamp(..));
    let mut member = Vec::new();
    write_json_string(&mut member, field.as_bytes());
    member.push(b':');
    match Json::parse(&value) {
        _ if escaped == NULL || escaped == "NULL" && !is_text => member.extend_from_slice(b"null"),
        Ok(json) if !is_text && json.kind() != JsonKind::String && !value.contains(&b'\n') => {
            member.extend(value)
        }
        _ => write_json_string(&mut member, &value),
    }
    member
}

struct WithColumns {
    rows: Box<dyn RecordSource>,
    read: Batch,
    names: Vec<String>,
    members: Vec<Vec<u8>>,
}

impl RecordSource for WithColumns {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let is_filled = self.rows.refill(&mut self.read)?;
        batch.set_types(self.read.types());
        let mut found = vec![None; self.names.len()];
        for record in self.read.records() {
            let row = record.value();
            find_fields(row, &self.names, &mut found)?;
            let data = batch.data_mut();
            let start = data.len();
            data.extend_from_slice(row);
            let missing = self.members.iter().zip(&found).filter(|(_, found)| found.is_none());
            for (member, _) in missing.filter(|_| row.trim_ascii_end().ends_with(b"}")) {
                let brace = start + data[start..].trim_ascii_end().len() - 1;
                data.truncate(brace);
                if !data.trim_ascii_end().ends_with(b"{") {
                    data.push(b',');
                }
                data.extend_from_slice(member);
                data.push(b'}');
            }
            let end = data.len();
            data.push(b'\n');
            batch.mark_like(record, start..end);
        }
        Ok(is_filled)
    }
}
