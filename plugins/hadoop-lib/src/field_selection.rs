//! Hadoop's `FieldSelectionMapReduce`: picks a record's fields for a new key and value, as `cut` does.

use std::ops::{Range, RangeInclusive};

use howdah_core::job::TaskKind;
use howdah_core::record::{Batch, DataType, RecordSink, RecordSource, RecordTypes};
use howdah_core::task::{Operator, Stage};
use howdah_core::{Configuration, Record, Result, Task, bail, error};
use memchr::memmem::Finder;

/// What separates the fields for `FieldSelectionMapReduce`. By default a tab.
const SEPARATOR: &str = "mapreduce.fieldsel.data.field.separator";

/// Such as `4,1-2,7-`. Fields count from 0, and the open range comes last wherever it is written.
#[derive(Default)]
struct FieldList {
    closed: Vec<RangeInclusive<u16>>,
    open_from: Option<u16>,
}

impl FieldList {
    fn parse(text: &str) -> Option<Self> {
        let mut list = Self::default();
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let first = if first.is_empty() { 0 } else { first.parse().ok()? };
            match last {
                "" => list.open_from = Some(first),
                _ => list.closed.push(first..=last.parse().ok()?),
            }
        }
        Some(list)
    }

    fn is_empty(&self) -> bool {
        self.closed.is_empty() && self.open_from.is_none()
    }

    fn indexes(&self, fields: usize) -> impl Iterator<Item = usize> {
        let open = self.open_from.map_or(fields, usize::from)..fields;
        self.closed.iter().cloned().flatten().map(usize::from).chain(open)
    }
}

struct Selection {
    key: FieldList,
    value: FieldList,
    reads_key: bool,
    types: RecordTypes,
}

impl Selection {
    fn new(conf: &Configuration, kind: TaskKind) -> Result<Self> {
        let is_map = kind == TaskKind::Map;
        let name = format!(
            "mapreduce.fieldsel.{}.output.key.value.fields.spec",
            if is_map { "map" } else { "reduce" }
        );
        let spec = conf.get_or(&name, "0-:")?;
        let (key, value) = spec.split_once(':').unwrap_or((&spec, ""));
        let lists = FieldList::parse(key).zip(FieldList::parse(value));
        let (mut key, mut value) =
            lists.filter(|(key, value)| !key.is_empty() || !value.is_empty()).ok_or_else(|| {
                error!(
                    Config,
                    "{name} is `{spec}`, but must list key and value fields below 65536, as in 2,0:1,3-"
                )
            })?;
        if is_map && key.is_empty() {
            std::mem::swap(&mut key, &mut value);
        }
        let type_of =
            |list: &FieldList| if list.is_empty() && !is_map { DataType::Null } else { DataType::Text };
        let types = RecordTypes::new(type_of(&key), type_of(&value));
        Ok(Self { key, value, reads_key: !is_map || !conf.flag("stream.map.input.ignoreKey", true)?, types })
    }
}

pub struct FieldSelection {
    separator: Finder<'static>,
    map: Selection,
    reduce: Selection,
}

impl FieldSelection {
    pub fn new(conf: &Configuration) -> Result<Self> {
        let separator = conf.get_or(SEPARATOR, "\t")?;
        if separator.is_empty() {
            bail!(Config, "{SEPARATOR} must not be empty");
        }
        // A stage is not told its role, and in a map task this one acts as the mapper.
        if conf.get_or("mapred.combiner.class", "")?.contains("FieldSelection") {
            bail!(Unsupported, "field selection cannot be a combiner, which may run any number of times");
        }
        let (map, reduce) = (Selection::new(conf, TaskKind::Map)?, Selection::new(conf, TaskKind::Reduce)?);
        Ok(Self { separator: Finder::new(&separator).into_owned(), map, reduce })
    }
}

impl Stage for FieldSelection {
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        let selection = if task.attempt().task().kind() == TaskKind::Map { &self.map } else { &self.reduce };
        Ok(Box::new(Selecting {
            separator: &self.separator,
            selection,
            line: Vec::new(),
            fields: Vec::new(),
        }))
    }

    fn is_stateless(&self) -> bool {
        true
    }
}

struct Selecting<'a> {
    separator: &'a Finder<'static>,
    selection: &'a Selection,
    line: Vec<u8>,
    fields: Vec<Range<usize>>,
}

impl Selecting<'_> {
    fn split(&mut self, record: Record<'_>) -> Result<()> {
        self.line.clear();
        if self.selection.reads_key {
            record.write_key_text(&mut self.line)?;
            self.line.extend_from_slice(self.separator.needle());
        }
        record.write_value_text(&mut self.line)?;
        self.fields.clear();
        let mut start = 0;
        for end in self.separator.find_iter(&self.line).chain([self.line.len()]) {
            self.fields.push(start..end);
            start = end + self.separator.needle().len();
        }
        // As in Hadoop, an open range leaves out the empty fields at the end.
        while self.fields.pop_if(|field| field.start == field.end).is_some() {}
        Ok(())
    }

    fn join(&self, list: &FieldList, out: &mut Vec<u8>) -> Range<usize> {
        let start = out.len();
        for (place, index) in list.indexes(self.fields.len()).enumerate() {
            if place > 0 {
                out.extend_from_slice(self.separator.needle());
            }
            out.extend_from_slice(self.fields.get(index).map_or(&[], |field| &self.line[field.clone()]));
        }
        start..out.len()
    }
}

impl Operator for Selecting<'_> {
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        let (mut batch, mut selected) = (Batch::default(), Batch::default());
        while input.refill(&mut batch)? {
            for (left, record) in (0..batch.len()).rev().zip(batch.records()) {
                self.split(record)?;
                let key = self.join(&self.selection.key, selected.data_mut());
                let value = self.join(&self.selection.value, selected.data_mut());
                selected.mark(0, key, value);
                if left == 0 || selected.is_full() {
                    selected.set_types(self.selection.types);
                    output.write(&mut selected)?;
                    selected.clear();
                }
            }
        }
        Ok(())
    }
}
