//! From options and what is known of the input to the step and the settings of one job.

use std::sync::Arc;

use howdah_core::format::{OutputFormat, SchemaNeed, SplitStrategy};
use howdah_core::job::JobClient;
use howdah_core::record::Batch;
use howdah_core::table::{ColumnType, Schema, fields, output_schema};
use howdah_core::{Configuration, Context, Result, ResultExt, bail, keys};

use crate::field::{Field, KeyField, Reading};
use crate::inputs::Inputs;
use crate::key;
use crate::shaper::{Shaper, Work};
use crate::spread::Spread;
use crate::step::Step;
use crate::{NAME, Options};
use howdah_core::for_flows::KeySample;

/// The input for which another part is worth its cost, and the most that one should have to take.
const BYTES_A_PART: (u64, u64) = (16 << 20, 1 << 30);
const MOST_USUAL_PARTS: u64 = 10_000;
/// A few columns of up to this much input make few runs even in a buffer of this size, which stays in the cache.
const SMALL_SORT: (u64, u64) = (1 << 30, 8 << 20);

pub struct Layout {
    pub step: Step,
    /// The number of reducers.
    pub parts: usize,
    /// Whether the parts of a whole order lack their bounds, which only the mapper's output can show.
    pub needs_map_first: bool,
    workers: usize,
    weight: u64,
}

/// Names the output's format and codec.
pub fn choose_output(context: &Context, options: &Options, conf: &mut Configuration) -> Result<()> {
    let format = options.to.clone().map_or_else(|| conf.get_or(keys::OLD_OUTPUT_FORMAT, NAME), Ok)?;
    // A format that compresses inside its files has codecs of its own.
    let own_key = format!("howdah.{format}.compression");
    match options.compress.as_deref() {
        Some(codec) if context.registry().keys().contains(&own_key) => {
            conf.set_from(&own_key, codec, "--compress")
        }
        Some("none") => conf.set(keys::OUTPUT_COMPRESS, false),
        Some(codec) => {
            conf.set(keys::OUTPUT_COMPRESS, true);
            conf.set_from(keys::OUTPUT_CODEC, codec, "--compress");
        }
        None => {}
    }
    conf.set(keys::OLD_OUTPUT_FORMAT, format);
    Ok(())
}

/// What the output's format must know of its rows.
pub fn schema_need(context: &Context) -> Result<Option<SchemaNeed>> {
    let format: Arc<dyn OutputFormat> = context.plugin(&context.conf().require(keys::OLD_OUTPUT_FORMAT)?)?;
    Ok(format.needs_schema())
}

impl Layout {
    pub fn new(context: &Context, options: &Options, inputs: &Inputs) -> Result<Self> {
        let need = schema_need(context)?;
        let wants_rows = need.is_some() || options.to.as_deref() == Some("jsonl");
        let mut sides = Vec::new();
        for (index, side) in options.sides.iter().enumerate() {
            let name = side.tag.clone().unwrap_or_else(|| format!("input {}", index + 1));
            let own = fields_of(&options.for_side(side), &inputs.of_side(index)).context(|| &name)?;
            sides.push(Step { side: Some(name), tag: side.tag.clone(), ..own });
        }
        let mut step = match sides.first().cloned() {
            Some(first) => Step { columns: Vec::new(), side: None, tag: None, sides, ..first },
            None => fields_of(options, inputs)?,
        };
        step.keeps_names =
            wants_rows && !options.has_commands() && step.columns.iter().all(|field| field.name().is_some());
        step.keeps_offsets =
            need.is_some() && options.map.is_none() && options.sides.is_empty() && inputs.have_one_format();
        step.is_map_whole = options.per_file;
        if let Some(schema) =
            output_schema(context)?.filter(|_| step.columns.is_empty() && step.reduce.is_none())
        {
            for (name, field) in &mut step.folders {
                let Field::Numbered(number) = field else { continue };
                schema.columns().nth(*number - 1).into_iter().for_each(|(column, _)| *name = column.into());
            }
        }

        let workers = JobClient::new(context)?.workers()?;
        let weight = inputs.weight()?;
        let parts = count_parts(options, need.is_some(), weight, workers)?;
        step.has_shuffle = parts > 0;
        step.is_reduce_whole = step.groups.is_empty() && (parts == 1 || !step.folders.is_empty());
        let has_ranges =
            parts > 1 && step.folders.is_empty() && step.groups.is_empty() && !step.order.is_empty();
        let needs_map_first = has_ranges && !step.keys_the_input();
        step.spread = match (step.folders.len(), step.groups.len()) {
            _ if has_ranges && !needs_map_first => {
                // A reducer must see all of a key.
                let ranges;
                (ranges, step.hot_keys) =
                    sample_keys(context, &step, parts, None)?.ranges(|_, _| step.reduce.is_none());
                Spread::Ranges(ranges)
            }
            (0, 0) if step.order.is_empty() => Spread::Place,
            (0, 0) => Spread::Hash(0),
            (0, _) => spread_of_groups(context, &step, parts),
            _ => Spread::Hash(1),
        };
        Ok(Self { step, parts, needs_map_first, workers, weight })
    }

    /// The layout of a job that only maps.
    pub fn of_mappers(&self, step: Step) -> Self {
        Self { step, parts: 0, needs_map_first: false, ..*self }
    }

    pub fn apply(&self, context: &Context, options: &Options, conf: &mut Configuration) -> Result<()> {
        let step = &self.step;
        step.store(conf)?;
        conf.set(keys::REDUCES, self.parts);
        conf.set(keys::OLD_PARTITIONER, NAME);
        let is_short = !step.columns.is_empty() && step.map.is_none() && step.combine.is_none();
        if is_short && self.weight <= SMALL_SORT.0 && conf.get_raw(keys::SORT_BUFFER)?.is_none() {
            conf.set(keys::SORT_BUFFER, SMALL_SORT.1);
        }
        if !step.folders.is_empty() {
            conf.set(keys::OUTPUT_FOLDERS, list(step.folders.iter().map(|(name, _)| name.as_str())));
        }
        let keyed = step.groups.iter().chain(&step.order).map(|key| &key.field);
        let keyed =
            keyed.chain(step.folders.iter().map(|(_, field)| field)).filter(|_| step.keys_the_input());
        let read: Option<Vec<&str>> = step.columns.iter().chain(keyed).map(Field::name).collect();
        if let Some(names) =
            read.filter(|names| !step.columns.is_empty() && !names.iter().any(|name| name.contains(',')))
        {
            conf.set(keys::INPUT_FIELDS, list(names.into_iter()));
        }

        let strategy = if options.per_file {
            "whole-file".into()
        } else {
            <dyn SplitStrategy>::chosen(context, "balanced")?
        };
        conf.set(keys::SPLIT_STRATEGY, strategy);
        if step.has_key_fields() {
            return Ok(());
        }
        conf.set(keys::SPLIT_IN_ORDER, true);
        // Each part is then the output of as many tasks as any other.
        if self.parts > 1 && conf.get_raw(keys::MAPS)?.is_none() {
            conf.set(keys::MAPS, self.workers.next_multiple_of(self.parts));
        }
        Ok(())
    }
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.collect::<Vec<_>>().join(",")
}

/// The number of reducers, or 0 where the mappers' own parts will do.
fn count_parts(options: &Options, has_header: bool, weight: u64, workers: usize) -> Result<usize> {
    let is_printed = options.folder().is_none();
    // The printer can join parts that have no header, and cut plain lines short.
    let needs_one =
        is_printed && has_header || options.limit.is_some() && !(is_printed && options.writes_plain_lines());
    let is_ungrouped = options.group_by.is_empty() && options.partition_by.is_empty();
    Ok(match options.parts {
        _ if needs_one => 1,
        _ if is_printed && options.only_maps() => 0,
        Some(parts) => parts as usize,
        None if options.only_maps() => 0,
        None if options.limit.is_some() || is_ungrouped && (is_printed || options.has_commands()) => 1,
        None => {
            let most = (workers as u64).max(weight.div_ceil(BYTES_A_PART.1).min(MOST_USUAL_PARTS));
            (weight / BYTES_A_PART.0).clamp(1, most.max(1)) as usize
        }
    })
}

/// A step with the commands and fields of `options`. On rows, a number stands for a column's name.
fn fields_of(options: &Options, inputs: &Inputs) -> Result<Step> {
    let (are_rows, stated) = (inputs.are_rows()?, inputs.schema_with(options.input_fields())?);
    let in_input = |field: &Field| match (field, &stated) {
        (&Field::Numbered(number), _) if are_rows => {
            let own = number.to_string();
            let numbered = stated.as_ref().filter(|schema| schema.field(&own).is_none());
            let name =
                numbered.and_then(|schema| schema.columns().nth(number - 1)).map(|(name, _)| name.into());
            Field::Named(name.unwrap_or(own))
        }
        _ => field.clone(),
    };
    let Options { map, commands, combine, reduce, limit, .. } = options.clone();
    let columns = options.columns.iter().map(in_input).collect();
    let mut step = Step { columns, map, commands, combine, reduce, limit, ..Step::default() };

    let is_past = |field: &&Field| matches!(field, Field::Numbered(number) if *number > step.columns.len());
    let counts_columns = are_rows && step.map.is_none() && !step.columns.is_empty();
    if let Some(field) = options.key_fields().find(is_past).filter(|_| counts_columns) {
        bail!(
            Usage,
            "the field {field} counts among the --columns, and they are only {}",
            step.columns.len()
        );
    }
    let in_record = |field: &Field| match field {
        _ if step.map.is_some() => field.clone(),
        Field::Numbered(number) if are_rows && *number <= step.columns.len() => {
            step.columns[number - 1].clone()
        }
        _ => in_input(field),
    };
    let column_of = |field: &Field| {
        field.name().and_then(|name| stated.as_ref()?.field(name)).filter(|_| step.map.is_none())
    };
    // A combiner prints columns, so these must hold the key.
    let in_columns = |field: Field| match step.columns.iter().position(|column| *column == field) {
        _ if step.keys_the_input() || step.map.is_some() => Ok(field),
        Some(index) => Ok(Field::Numbered(index + 1)),
        None => bail!(Usage, "the combiner's lines must keep `{field}`, so add it to --columns"),
    };
    let resolve = |key: &KeyField, is_order: bool| {
        let found = in_record(&key.field);
        let field = in_columns(found.clone())?;
        let reading = match (key.reading, column_of(&found)) {
            (Reading::Text, Some(ColumnType::Date | ColumnType::Timestamp(..))) => Reading::Time,
            (Reading::Text, Some(ColumnType::String)) => Reading::Text,
            (Reading::Text, _) if is_order && field != found => {
                bail!(
                    Usage,
                    "a combiner's columns are text, so sort by `{found}:n`, or pick the fields with --map"
                )
            }
            (reading, _) => reading,
        };
        if key.is_reversed && !is_order {
            bail!(Usage, "--group-by has no `:r`; to order by `{}`, use --sort-by", key.field);
        }
        Ok(KeyField { field, reading, is_reversed: key.is_reversed })
    };
    let groups = options.group_by.iter().map(|key| resolve(key, false)).collect::<Result<_>>()?;
    let order = options.sort_by.iter().map(|key| resolve(key, true)).collect::<Result<_>>()?;
    let folder = |field| match in_record(field) {
        found if in_columns(found.clone())? != found => {
            bail!(
                Usage,
                "a combiner's columns are text, so they cannot name folders; pick the fields with --map"
            )
        }
        found => Ok((found.to_string(), found)),
    };
    let folders = options.partition_by.iter().map(folder).collect::<Result<_>>()?;

    if let Some(schema) = &stated {
        let keyed = options.key_fields().filter(|_| step.map.is_none()).map(in_record);
        let read: Vec<Field> = step.columns.iter().cloned().chain(keyed).collect();
        let names = names_in(schema);
        if let Some(name) = read.iter().filter_map(Field::name).find(|name| schema.field(name).is_none()) {
            return Err(fields::missing(name, names.iter().map(String::as_str)));
        }
        // A map or a column of JSON may have any member, and only its rows can tell.
        step.are_fields_stated =
            read.iter().all(|field| names.iter().any(|name| Some(&**name) == field.name()));
    }
    Ok(Step { groups, order, folders, ..step })
}

fn names_in(schema: &Schema) -> Vec<String> {
    let mut names = Vec::new();
    for (name, column) in schema.columns() {
        if let ColumnType::Struct(inner) = column {
            names.extend(names_in(inner).iter().map(|member| format!("{name}.{member}")));
        }
        names.push(name.into());
    }
    names
}

/// A sample of the input's keys, or of the hashes of their first `groups` values.
fn sample_keys(context: &Context, step: &Step, parts: usize, groups: Option<usize>) -> Result<KeySample> {
    let mut shaper = Shaper::new(context, step, Work { picks_columns: true, makes_keys: true }, [0; 4]);
    let mut keyed = Batch::default();
    KeySample::of_input(context, parts, |batch| {
        keyed.clear();
        shaper.shape(batch, &mut keyed)?;
        batch.clear();
        for record in keyed.records() {
            let hash = groups.map(|count| key::hash(record.key(), count).to_be_bytes());
            batch.push(hash.as_ref().map_or(record.key(), |hash| hash), record.value());
        }
        Ok(())
    })
}

/// By hash, unless a group is so large that its part should have fewer others.
fn spread_of_groups(context: &Context, step: &Step, parts: usize) -> Spread {
    let count = step.groups.len();
    let can_look = parts > 1 && step.keys_the_input() && step.sides.is_empty();
    // The job itself reports a bad record, or leaves it out.
    match can_look.then(|| sample_keys(context, step, parts, Some(count))) {
        Some(Ok(sample)) if sample.is_skewed() => Spread::Weighed(count, sample.ranges(|_, _| false).0),
        _ => Spread::Hash(count),
    }
}
