//! Tables are written in two steps, as all parts need one schema: rows as JSON, and then `howdah mr` on those.

use std::collections::BTreeSet;

use clap::Parser;
use howdah_core::format::SchemaNeed;
use howdah_core::fs::CreateOptions;
use howdah_core::record::Batch;
use howdah_core::table::{ColumnType, Inference, Schema};
use howdah_core::{Context, Result, Task, bail, keys};
use serde::{Deserialize, Serialize};

use crate::settings::{Output, Run};

/// The way from a value up to its row, by field names and None for a list, and the type that its JSON stands for.
pub type Hint = (Vec<Option<String>>, String);

/// What one task's rows show of their schema.
#[derive(Serialize, Deserialize)]
pub struct Survey {
    inference: Inference,
    pub hints: BTreeSet<Hint>,
}

impl Default for Survey {
    fn default() -> Self {
        Self { inference: Inference::new(SchemaNeed::Types), hints: BTreeSet::new() }
    }
}

impl Survey {
    pub fn add(&mut self, context: &Context, rows: &Batch) -> Result<()> {
        rows.records().try_for_each(|row| self.inference.add(context, row.value(), row))
    }

    pub fn store(&self, task: &Task, run: &Run, code: &str) -> Result<()> {
        let path = run.folder.join("surveys").join(code).join(&task.attempt().to_string());
        task.context().storage().write(&path, &serde_json::to_vec(self)?, &CreateOptions::overwriting())
    }

    /// None if no task of the step made a survey.
    fn schema(context: &Context, run: &Run, code: &str) -> Result<Option<Schema>> {
        let (storage, folder) = (context.storage(), run.folder.join("surveys").join(code));
        if storage.find(&folder)?.is_none() {
            return Ok(None);
        }
        let (mut files, mut all) = (storage.list(&folder)?, Self::default());
        files.sort_by(|a, b| a.path.cmp(&b.path));
        for file in files {
            let own: Self = match serde_json::from_slice(&storage.read(&file.path)?) {
                // Its attempt was killed, and another has written a whole one.
                Err(error) if error.is_eof() => continue,
                own => own?,
            };
            all.inference.merge(context, own.inference)?;
            all.hints.extend(own.hints);
        }
        let hints: Vec<_> = all.hints.iter().map(|(way, column)| (&way[..], column.as_str())).collect();
        with_hints(&all.inference.schema()?, &hints)
            .map(|schema| Some(schema).filter(|own| own.columns().len() > 0))
    }
}

type Hints<'a> = [(&'a [Option<String>], &'a str)];

fn below<'a>(hints: &Hints<'a>, step: Option<&str>) -> Vec<(&'a [Option<String>], &'a str)> {
    let inner = hints.iter().filter_map(|(way, column)| Some((way.split_last()?, *column)));
    inner.filter(|((last, _), _)| last.as_deref() == step).map(|((_, rest), column)| (rest, column)).collect()
}

fn with_hints(schema: &Schema, hints: &Hints<'_>) -> Result<Schema> {
    let mut hinted = Schema::default();
    for (name, column) in schema.columns() {
        hinted.push(name, hinted_column(name, column, &below(hints, Some(name)))?)?;
    }
    Ok(hinted)
}

fn hinted_column(name: &str, column: &ColumnType, hints: &Hints<'_>) -> Result<ColumnType> {
    let mut found: Option<ColumnType> = None;
    for (_, text) in hints.iter().filter(|(way, _)| way.is_empty()) {
        let parsed = serde_json::json!({ "": text }).to_string().parse::<Schema>()?;
        let Some((_, own)) = parsed.columns().next() else { continue };
        found = Some(match (found, own) {
            (None, _) => own.clone(),
            (Some(ColumnType::Decimal(digits, a)), ColumnType::Decimal(_, b)) => {
                ColumnType::Decimal(digits, a.max(*b))
            }
            (Some(other), _) => bail!(Usage, "the field {name} has values of two types, {other} and {own}"),
        });
    }
    Ok(match column {
        ColumnType::Struct(fields) => ColumnType::Struct(with_hints(fields, hints)?),
        ColumnType::List(item) => ColumnType::List(Box::new(hinted_column(name, item, &below(hints, None))?)),
        ColumnType::Json => ColumnType::Json,
        _ => found.unwrap_or(column.clone()),
    })
}

/// `paths` are the folder of the rows, and the output.
pub fn write(
    context: &Context,
    run: &Run,
    rows_of: &str,
    output: &Output,
    fields: &[String],
    paths: &[String],
) -> Result<()> {
    let mut conf = context.conf().clone();
    if conf.get_raw(keys::OUTPUT_SCHEMA)?.is_none()
        && let Some(schema) = Survey::schema(context, run, rows_of)?
    {
        conf.set(keys::OUTPUT_SCHEMA, schema.to_string().replace('$', "\\u0024"));
    }
    let words = fields.iter().map(|field| format!("--partition-by={field}"));
    let mut options = howdah_mr::Options::try_parse_from(["mr".into()].into_iter().chain(words))?;
    (options.output, options.inputs) =
        paths.split_last().map(|(last, rest)| (Some(last.clone()), rest.into())).unwrap_or_default();
    (options.from, options.to) = (Some("jsonl".into()), Some(output.format.clone()));
    options.compress = output.compress.clone();
    howdah_mr::run(&context.with_conf(conf), options, false)
}
