//! JSON lines as output. A line of JSON stays as it is, and fields between tabs become an object.

use howdah_core::format::{OutputFormat, RecordWriter};
use howdah_core::fs::ByteWriter;
use howdah_core::record::{Batch, RecordSink, RecordTypes};
use howdah_core::table::{ColumnType, Json, JsonKind, Rows, Schema, output_schema};
use howdah_core::{Context, Result, ResultExt, bail, error};

use crate::output::TextOutput;

pub struct JsonOutput {
    context: Context,
    text: TextOutput,
    suffix: String,
}

impl JsonOutput {
    pub fn new(context: &Context) -> Result<Self> {
        let text = TextOutput::new(context)?;
        Ok(Self { context: context.clone(), suffix: format!(".jsonl{}", text.suffix()), text })
    }
}

impl OutputFormat for JsonOutput {
    fn suffix(&self) -> &str {
        &self.suffix
    }

    fn writer(&self, file: Box<dyn ByteWriter>, _: RecordTypes) -> Result<Box<dyn RecordWriter>> {
        Ok(Box::new(JsonWriter {
            rows: Rows::new(&self.context)?,
            schema: output_schema(&self.context)?,
            lines: Batch::default(),
            text: self.text.writer(file, RecordTypes::VALUES)?,
        }))
    }
}

struct JsonWriter {
    rows: Rows,
    schema: Option<Schema>,
    lines: Batch,
    text: Box<dyn RecordWriter>,
}

impl RecordSink for JsonWriter {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.lines.clear();
        self.lines.set_types(RecordTypes::VALUES);
        for record in batch.records() {
            let Some(row) = self.rows.row(record)? else { continue };
            let start = self.lines.data().len();
            let written = match &self.schema {
                _ if str::from_utf8(row).is_err() => Err(error!(
                    Corrupt,
                    "it is not UTF-8; if the file has another encoding, name it with --encoding"
                )),
                Some(schema) => write_typed(self.lines.data_mut(), row, schema),
                None => Json::parse(row).map(|_| self.lines.data_mut().extend_from_slice(row)),
            };
            written.context(|| {
                format!(
                    "the line `{}`",
                    String::from_utf8_lossy(&row[..row.len().min(60)]).replace(char::is_control, " ")
                )
            })?;
            self.lines.mark(0, 0..0, start..self.lines.data().len());
            // In JSON a line break can only be a blank.
            self.lines.data_mut()[start..]
                .iter_mut()
                .filter(|byte| **byte == b'\n')
                .for_each(|byte| *byte = b' ');
        }
        self.text.write(&mut self.lines)
    }
}

impl RecordWriter for JsonWriter {
    fn close(self: Box<Self>) -> Result<()> {
        self.text.close()
    }
}

/// Appends `row` with each value as the kind of JSON that its column has. Sizes and members are not looked at.
fn write_typed(out: &mut Vec<u8>, row: &[u8], schema: &Schema) -> Result<()> {
    use ColumnType::{Boolean, Decimal, Duration, Float, Int, List, Map, Struct, UnsignedInt};
    let start = out.len();
    out.push(b'{');
    Json::for_members(row, |name, value| {
        let Some(column) = schema.field(str::from_utf8(&name.text()?)?) else {
            bail!(Corrupt, "the schema has no column {name}")
        };
        let wanted = match column {
            Boolean => JsonKind::Boolean,
            Int(_) | UnsignedInt(_) | Float(_) | Decimal(..) | Duration(_) => JsonKind::Number,
            List(_) => JsonKind::Array,
            Map(..) | Struct(_) => JsonKind::Object,
            _ => value.kind(),
        };
        let text = value.text()?;
        let typed = match Json::parse(&text) {
            _ if value.kind() == wanted || value.kind() == JsonKind::Null => value.bytes(),
            _ if text.is_empty() => b"null",
            Ok(inner) if inner.kind() == wanted => inner.bytes(),
            _ => bail!(Corrupt, "{name}: {value} does not fit its column, which is {column}"),
        };
        out.extend((out.len() > start + 1).then_some(b','));
        [name.bytes(), b":", typed].iter().for_each(|piece| out.extend_from_slice(piece));
        Ok(())
    })?;
    out.push(b'}');
    Ok(())
}
