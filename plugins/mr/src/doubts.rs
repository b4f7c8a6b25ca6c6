//! Warns where a key is compared as text, though it looks as if numbers were meant.

use howdah_core::job::Counters;
use howdah_core::record::{Batch, RecordSource};
use howdah_core::table::{JsonKind, Number};
use howdah_core::{Result, Task};

use crate::field::{Field, Picker, Reading, Value};
use crate::key;
use crate::step::Step;

/// How many records of a batch are looked at.
const LOOKED_AT: usize = 64;

/// The warnings for named `--sort-by` fields whose strings in `batch` are all numbers, in another order than as text.
pub fn about_order(fields: &[Field], batch: &Batch) -> Vec<String> {
    let is_doubtful = |field: &&Field| {
        let mut picker = Picker::default();
        picker.add(field);
        let (mut picked, mut values) = (picker.blank(), Vec::new());
        for record in batch.records().take(LOOKED_AT) {
            match picker.pick(record.value(), &mut picked).map(|()| picked.values[0]) {
                Ok(Value::Json(json)) if json.kind() == JsonKind::String => values.extend(json.plain_text()),
                Ok(Value::Json(json)) if json.kind() == JsonKind::Number => return false,
                _ => {}
            }
        }
        values.retain(|text| !text.is_empty());
        values.sort_unstable();
        let numbers =
            values.iter().map(|text| Number::parse(text).and(str::from_utf8(text).ok()?.parse().ok()));
        numbers.collect::<Option<Vec<f64>>>().is_some_and(|numbers| !numbers.is_sorted())
    };
    let warning =
        |field| format!("`{field}` is text, so 10 sorts before 9; for numbers, sort by `{field}:n`");
    fields.iter().filter(is_doubtful).map(warning).collect()
}

/// The named fields that a step sorts as they are.
pub fn order_fields(step: &Step) -> Vec<Field> {
    let plain = step.order.iter().filter(|key| key.reading == Reading::Text && key.field.name().is_some());
    plain.map(|key| key.field.clone()).collect()
}

/// A reducer's input. It notes whether the first group field is a number in some keys, and the text of one in others.
pub struct Groups<'a> {
    input: &'a mut dyn RecordSource,
    folders: usize,
    has_number: bool,
    has_number_as_text: bool,
}

impl<'a> Groups<'a> {
    pub fn new(step: &Step, input: &'a mut dyn RecordSource) -> Self {
        Self { input, folders: step.folders.len().min(1), has_number: false, has_number_as_text: false }
    }

    pub fn report(&self, step: &Step, task: &Task) -> Result<()> {
        if let Some(group) = step.groups.first().filter(|_| self.has_number && self.has_number_as_text) {
            let warning = format!(
                "`{0}` is a number in some records and text in others, so 7 and \"7\" are two groups; \
                 to make them one, group by `{0}:n`",
                group.field
            );
            task.counter(Counters::WARNINGS, &warning)?.add(1);
        }
        Ok(())
    }
}

impl RecordSource for Groups<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let is_filled = self.input.fill(batch)?;
        let places = (0..batch.len()).rev().step_by(batch.len().div_ceil(LOOKED_AT).max(1));
        for record in places.filter_map(|place| batch.get(place)) {
            let value = record.key().split(|&byte| byte == 0).nth(self.folders).unwrap_or_default();
            self.has_number |= key::is_number(value);
            self.has_number_as_text |= key::string(value).and_then(Number::parse).is_some();
        }
        Ok(is_filled)
    }
}
