//! Finds the one schema that all parts of an output have.

use std::io::BufRead;

use howdah_core::format::{SchemaNeed, sample_input};
use howdah_core::fs::FsPath;
use howdah_core::record::{Batch, RecordSink, RecordSource, RecordTypes};
use howdah_core::table::{Inference, Place, Rows, Schema};
use howdah_core::task::{Operator, Stage};
use howdah_core::{Context, Result, ResultExt, Task, bail};

use crate::formats::BySuffix;
use crate::inputs::Inputs;
use crate::shaper::{Shaper, Work};
use crate::step::Step;

/// How many places of the input a guess looks at.
const PROBES: u64 = 16;
const LONGEST_FILE: u64 = 16 << 20;

/// The schema that a file states, as Parquet does, or holds as its text.
pub fn of_file(context: &Context, name: &str) -> Result<Schema> {
    let storage = context.storage();
    // As with a script, a plain name is one on this machine.
    let file = storage.status(&name.parse().or_else(|_| FsPath::local(name))?)?;
    if let Some(stated) = BySuffix::new(context).format_of(&file.path)?.schema(context, &file)? {
        return Ok(stated);
    }
    if file.len > LONGEST_FILE {
        bail!(Limit, "it is too long for a schema");
    }
    str::from_utf8(&storage.read(&file.path)?)?.parse()
}

/// The schema of the step's rows, if its input states it.
pub fn stated(step: &Step, inputs: &Inputs) -> Result<Option<Schema>> {
    let Some(whole) = inputs.schema()? else { return Ok(None) };
    if step.columns.is_empty() {
        return Ok(Some(whole));
    }
    let mut picked = Schema::default();
    for name in step.columns.iter().map(ToString::to_string) {
        let Some(column) = whole.field(&name) else { return Ok(None) };
        picked.push(name, column.clone())?;
    }
    Ok(Some(picked))
}

/// The schema of some of the step's rows. A writer refuses any other row that does not fit it.
pub fn guess(context: &Context, step: &Step, need: SchemaNeed) -> Result<Schema> {
    let mut shaper = Shaper::new(context, step, Work { picks_columns: true, makes_keys: false }, [0; 4]);
    let (mut survey, mut shaped) = (Survey::new(context, need)?, Batch::default());
    sample_input(context, PROBES, |batch, _| {
        shaped.clear();
        shaper.shape(batch, &mut shaped).and_then(|()| survey.add(&shaped))
    })?;
    survey.inference.schema()
}

/// The schema of all rows, from the output of a job of [`Surveyor`]s.
pub fn of_surveys(context: &Context, folder: &FsPath, need: SchemaNeed) -> Result<Schema> {
    let mut all = Inference::new(need);
    for part in crate::print::parts_in(context, folder)? {
        for line in context.storage().read(&part)?.lines() {
            // An inference nests a few levels for each of a row's.
            let line = line?;
            let mut reader = serde_json::Deserializer::from_str(&line);
            reader.disable_recursion_limit();
            all.merge(context, serde::Deserialize::deserialize(&mut reader).context(|| &part)?)?;
        }
    }
    all.schema()
}

/// The stage that writes what its rows show of their schema.
pub struct Surveyor(pub SchemaNeed);

impl Stage for Surveyor {
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        Ok(Box::new(Survey::new(task.context(), self.0)?))
    }
}

struct Survey<'a> {
    context: &'a Context,
    rows: Rows,
    inference: Inference,
}

impl<'a> Survey<'a> {
    fn new(context: &'a Context, need: SchemaNeed) -> Result<Self> {
        Ok(Self { context, rows: Rows::new(context)?, inference: Inference::new(need) })
    }

    fn add(&mut self, batch: &Batch) -> Result<()> {
        for record in batch.records() {
            let added = self
                .rows
                .row(record)
                .and_then(|row| row.map_or(Ok(()), |row| self.inference.add(self.context, row, record)));
            added.map_err(|error| Place::of(record).blame(self.context, error))?;
        }
        Ok(())
    }
}

impl Operator for Survey<'_> {
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        let mut batch = Batch::default();
        while input.refill(&mut batch)? {
            self.add(&batch)?;
        }
        let mut found = Batch::of(RecordTypes::VALUES);
        found.push(&[], &serde_json::to_vec(&self.inference)?);
        output.write(&mut found)
    }
}
