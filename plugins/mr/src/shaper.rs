//! Turns records into lines, cuts them down to their columns, and gives them their keys, in one pass.

use std::collections::BinaryHeap;

use howdah_core::for_flows::{HotKeys, InputShare};
use howdah_core::job::Counters;
use howdah_core::record::{Batch, DataType, RecordSource, RecordTypes, append_part};
use howdah_core::table::{JsonKind, Place, write_between_tabs, write_folder_name, write_json_string};
use howdah_core::{Context, Record, Result, Task};

use crate::census::Census;
use crate::field::{Field, KeyField, Picked, Picker, Value};
use crate::step::Step;
use crate::{doubts, key};

pub const KEYED: RecordTypes = RecordTypes::new(DataType::Bytes, DataType::Text);
/// Up to this limit, a mapper passes on only the records that may be among the first.
const MOST_RANKED: u64 = 10_000;

/// Which of its two jobs a shaper does.
#[derive(Clone, Copy)]
pub struct Work {
    pub picks_columns: bool,
    pub makes_keys: bool,
}

pub struct Shaper {
    context: Context,
    picker: Picker,
    pub census: Census,
    /// How far its task has read, which chooses a hot key's slice.
    pub input_share: InputShare,
    /// The place of each column's value, and what stands before it.
    columns: Vec<(usize, Vec<u8>)>,
    keeps_names: bool,
    key: Option<KeyMaker>,
    /// In a join: its input's name, and what stands in front of each keyed line.
    side: Option<String>,
    prefix: Vec<u8>,
    lines: Batch,
    /// The lines in which names were looked for, and that are no objects.
    strays: i64,
    /// The fields whose order the first records will be checked for, and what that gave.
    unchecked: Vec<Field>,
    doubts: Vec<String>,
}

struct KeyMaker {
    /// The whole key, if it has no fields.
    place: Option<[u8; 4]>,
    folders: Vec<(usize, String)>,
    /// Each field, with the number of its values that were no numbers.
    fields: Vec<(usize, KeyField, i64)>,
    hot_keys: HotKeys,
    /// A limit, and the smallest keys so far.
    ranking: Option<(usize, BinaryHeap<Vec<u8>>)>,
}

impl Shaper {
    /// `place` is the key of a step that has no key fields.
    pub fn new(context: &Context, step: &Step, work: Work, place: [u8; 4]) -> Self {
        let mut picker = Picker::default();
        let mut columns = Vec::new();
        for (index, field) in step.columns.iter().enumerate().filter(|_| work.picks_columns) {
            let mut before = Vec::new();
            if step.keeps_names {
                before.push(if index == 0 { b'{' } else { b',' });
                write_json_string(&mut before, field.to_string().as_bytes());
            }
            before.extend(if step.keeps_names { Some(b':') } else { (index > 0).then_some(b'\t') });
            columns.push((picker.add(field), before));
        }
        let is_ranked = |limit: &u64| *limit <= MOST_RANKED && step.has_key_fields() && step.reduce.is_none();
        let key = work.makes_keys.then(|| KeyMaker {
            place: (!step.has_key_fields()).then_some(place),
            folders: step.folders.iter().map(|(name, field)| (picker.add(field), name.clone())).collect(),
            fields: (step.groups.iter().chain(&step.order))
                .map(|key| (picker.add(&key.field), key.clone(), 0))
                .collect(),
            hot_keys: step.hot_keys.clone(),
            ranking: step.limit.filter(is_ranked).map(|limit| (limit as usize, BinaryHeap::new())),
        });
        let census = Census::new(picker.fields().len());
        let (context, keeps_names, lines) = (context.clone(), step.keeps_names, Batch::default());
        let prefix = step
            .tag
            .iter()
            .filter(|_| work.makes_keys)
            .flat_map(|tag| format!("{tag}\t").into_bytes())
            .collect();
        Self {
            context,
            picker,
            census,
            columns,
            keeps_names,
            key,
            side: step.side.clone(),
            prefix,
            lines,
            strays: 0,
            unchecked: if work.makes_keys { doubts::order_fields(step) } else { Vec::new() },
            doubts: Vec::new(),
            input_share: InputShare::default(),
        }
    }

    /// Fills the empty `out` from `input`, which is left in no set state.
    pub fn shape(&mut self, input: &mut Batch, out: &mut Batch) -> Result<()> {
        if !input.is_plain_lines() {
            self.make_lines(input)?;
        }
        if self.columns.is_empty() && self.key.is_none() {
            std::mem::swap(input, out);
            return Ok(());
        }
        out.set_types(if self.key.is_some() { KEYED } else { input.types() });
        out.set_file(input.file().filter(|_| self.key.is_none()).cloned());
        if !input.is_empty() {
            self.doubts.extend(doubts::about_order(&std::mem::take(&mut self.unchecked), input));
        }
        let mut picked = self.picker.blank();
        for record in input.records() {
            self.add(record, input.data(), &mut picked, out).map_err(|error| match record.file() {
                Some(_) => Place::of(record).blame(&self.context, error),
                None => {
                    let front = &record.value()[..record.value().len().min(60)];
                    error.context(format_args!("the line `{}`", front.escape_ascii()))
                }
            })?;
        }
        self.census.end_batch(input);
        Ok(())
    }

    fn make_lines(&mut self, input: &mut Batch) -> Result<()> {
        let mut spare = Vec::new();
        self.lines.clear();
        self.lines.set_types(RecordTypes::VALUES);
        for record in input.records() {
            self.lines.push(&[], record.line(&mut spare)?);
        }
        std::mem::swap(input, &mut self.lines);
        Ok(())
    }

    #[inline(always)]
    fn add<'a>(
        &mut self,
        record: Record<'a>,
        buffer: &[u8],
        picked: &mut Picked<'a>,
        out: &mut Batch,
    ) -> Result<()> {
        self.picker.pick(record.value(), picked)?;
        self.census.count(&picked.values);
        if self.picker.has_names() && !record.value().starts_with(b"{") {
            self.strays +=
                i64::from(record.value().trim_ascii_start().first().is_some_and(|&first| first != b'{'));
        }
        let data = out.data_mut();
        let start = data.len();
        if let Some(key) = &mut self.key {
            key.write(data, buffer, &picked.values)?;
            if !key.hot_keys.is_empty()
                && let Some((_, slices)) = key.hot_keys.find(&data[start..])
            {
                data.extend(HotKeys::slice_at(slices, self.input_share.get()));
            }
            if !key.may_rank(&data[start..]) {
                data.truncate(start);
                return Ok(());
            }
        }
        let middle = data.len();
        if !self.prefix.is_empty() {
            data.extend_from_slice(&self.prefix);
        }
        if self.columns.is_empty() {
            data.extend_from_slice(record.value());
        }
        for (place, before) in &self.columns {
            before.iter().for_each(|&byte| data.push(byte));
            write_column(data, buffer, picked.values[*place], self.keeps_names)?;
        }
        if self.keeps_names && !self.columns.is_empty() {
            data.push(b'}');
        }
        let end = data.len();
        match self.key {
            Some(_) => out.mark(0, start..middle, middle..end),
            None => {
                data.push(b'\n');
                out.mark_like(record, middle..end);
            }
        }
        Ok(())
    }

    /// Adds what was found, and what was not, to the task's counters.
    pub fn report(&self, task: &Task, counts_fields: bool) -> Result<()> {
        for (_, key, count) in self.key.iter().flat_map(|key| &key.fields).filter(|(.., count)| *count > 0) {
            let warning = format!("a value of `{}` is no number, and sorts as a missing one", key.field);
            task.counter(Counters::WARNINGS, &warning)?.add(*count);
        }
        for doubt in &self.doubts {
            task.counter(Counters::WARNINGS, doubt)?.add(1);
        }
        if self.strays > 0 {
            task.counter(Counters::WARNINGS, "a line is no JSON object, so its named fields are missing")?
                .add(self.strays);
        }
        if counts_fields {
            self.census.report(task, self.picker.fields(), self.side.as_deref())
        } else {
            Ok(())
        }
    }
}

#[inline(always)]
fn write_column(out: &mut Vec<u8>, buffer: &[u8], value: Value<'_>, as_json: bool) -> Result<()> {
    match value {
        Value::Missing if as_json => out.extend_from_slice(b"null"),
        Value::Text(text) if as_json => write_json_string(out, text),
        Value::Json(json) if as_json => append_part(out, buffer, json.bytes()),
        Value::Missing => {}
        Value::Text(text) => append_part(out, buffer, text),
        Value::Json(json) => match json.plain_text() {
            Some(text) => append_part(out, buffer, text),
            None if json.kind() == JsonKind::Null => {}
            None => write_between_tabs(out, &json.text()?),
        },
    }
    Ok(())
}

impl KeyMaker {
    #[inline(always)]
    fn write(&mut self, out: &mut Vec<u8>, buffer: &[u8], values: &[Value<'_>]) -> Result<()> {
        if let Some(place) = &self.place {
            out.extend_from_slice(place);
        }
        for (index, (place, name)) in self.folders.iter().enumerate() {
            let text = match values[*place] {
                Value::Text(text) => Some(text.into()),
                Value::Json(json) if json.kind() != JsonKind::Null => Some(json.text()?),
                _ => None,
            };
            write_folder_name(out, name, text.as_deref())?;
            out.push(if index + 1 < self.folders.len() { b'/' } else { 0 });
        }
        for (place, field, misfits) in &mut self.fields {
            let start = out.len();
            *misfits += i64::from(!key::write_value(out, buffer, values[*place], field.reading)?);
            if field.is_reversed {
                key::reverse(&mut out[start..]);
            }
        }
        Ok(())
    }

    /// Whether a record with this key may be among those that the limit lets through. Of ties, the earlier win.
    #[inline(always)]
    fn may_rank(&mut self, key: &[u8]) -> bool {
        let Some((limit, smallest)) = &mut self.ranking else { return true };
        if smallest.len() == *limit && smallest.peek().is_none_or(|worst| key >= worst.as_slice()) {
            return false;
        }
        smallest.push(key.into());
        if smallest.len() > *limit {
            smallest.pop();
        }
        true
    }
}

/// The records of `input`, shaped.
pub struct Shaped<'a> {
    pub shaper: &'a mut Shaper,
    input: &'a mut dyn RecordSource,
    read: Batch,
}

impl<'a> Shaped<'a> {
    pub fn new(shaper: &'a mut Shaper, input: &'a mut dyn RecordSource) -> Self {
        Self { shaper, input, read: Batch::default() }
    }
}

impl RecordSource for Shaped<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let is_filled = self.input.refill(&mut self.read)?;
        self.shaper.shape(&mut self.read, batch).map(|()| is_filled)
    }
}
