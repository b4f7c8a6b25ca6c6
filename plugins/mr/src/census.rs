//! Counts the records that have each field, so that a job can tell a field that none has.

use std::collections::BTreeSet;

use howdah_core::record::Batch;
use howdah_core::table::{Json, JsonKind, fields};
use howdah_core::{Result, Task};

use crate::field::{Field, Value};

/// Names are gathered from this many records, up to this many names.
const GATHERED: (usize, usize) = (64, 1000);

#[derive(Default)]
pub struct Census {
    records: usize,
    found: Vec<i64>,
    /// What the first records have, if they lack a field.
    names: BTreeSet<String>,
}

impl Census {
    pub fn new(fields: usize) -> Self {
        Self { found: vec![0; fields], ..Self::default() }
    }

    #[inline]
    pub fn count(&mut self, values: &[Value<'_>]) {
        for (found, value) in self.found.iter_mut().zip(values) {
            *found += i64::from(!matches!(value, Value::Missing));
        }
    }

    /// Follows the counting of a batch's records.
    pub fn end_batch(&mut self, batch: &Batch) {
        if self.lacks_a_field() {
            let first = batch.records().take(GATHERED.0.saturating_sub(self.records));
            first.for_each(|record| self.gather("", record.value()));
        }
        self.records += batch.len();
    }

    pub fn lacks_a_field(&self) -> bool {
        self.found.contains(&0)
    }

    fn gather(&mut self, prefix: &str, object: &[u8]) {
        // A line that is no object has no names to offer.
        drop(Json::for_members(object, |name, value| {
            let name = format!("{prefix}{}", String::from_utf8_lossy(&name.text()?));
            if self.names.len() < GATHERED.1 {
                if value.kind() == JsonKind::Object {
                    self.gather(&format!("{name}."), value.bytes());
                }
                self.names.insert(name);
            }
            Ok(())
        }));
    }

    /// Each `side` of a join must have its fields, whatever the others have.
    pub fn report(&self, task: &Task, fields: &[Field], side: Option<&str>) -> Result<()> {
        for (field, &found) in fields.iter().zip(&self.found).filter(|_| self.records > 0) {
            let field = field.to_string();
            let counted = side.map_or_else(|| field.clone(), |side| format!("{side}: {field}"));
            task.counter(fields::FOUND, &counted)?.add(found);
            if found == 0
                && let Some(near) = fields::nearest_to(&field, self.names.iter().map(String::as_str))
            {
                task.counter(fields::NEAREST, &format!("{counted}\t{near}"))?.add(1);
            }
        }
        Ok(())
    }
}
