//! Maps stdin as it arrives. A job would have to wait for its end, which may never come.

use std::io;

use howdah_core::job::{Counters, JobClient};
use howdah_core::record::Batch;
use howdah_core::table::fields;
use howdah_core::task::map_stream;
use howdah_core::{Context, Result, keys};

use crate::formats::USUAL;
use crate::inputs::Inputs;
use crate::layout::Layout;
use crate::stages::{Sink, pipeline};
use crate::step::Step;
use crate::{NAME, Options};

/// The formats that read their input once, from its start.
const FORMATS: [&str; 5] = ["tsv", "jsonl", "csv-rows", "key-value", NAME];

/// Whether the command's mapper can do without a job.
pub fn is_possible(context: &Context, options: &Options) -> Result<bool> {
    let conf = context.conf();
    let format = conf.require(keys::OLD_INPUT_FORMAT)?;
    let format = context.registry().find::<dyn howdah_core::format::InputFormat>(&format);
    let needs_job = |key| conf.get_raw(key).is_ok_and(|value| value.is_some());
    Ok(options.reads_stdin_alone()
        && options.only_maps()
        // Only a header that is read ahead tells which name a number stands for.
        && (options.columns.iter().all(|column| column.name().is_some()) || format.is_some_and(|format| format.name() != "csv-rows"))
        && format.is_some_and(|format| FORMATS.contains(&format.name()))
        && ![keys::FILES, keys::ARCHIVES, keys::SKIP_MAX_RECORDS, keys::DRY_RUN].into_iter().any(needs_job)
        && JobClient::new(context)?.runs_here())
}

/// Gives `write` the mapper's lines.
pub fn map(
    context: &Context,
    options: &Options,
    mut write: impl FnMut(&[u8]) -> Result<()> + Send,
) -> Result<Counters> {
    let mut conf = context.conf().clone();
    if conf.require(keys::OLD_INPUT_FORMAT)? == NAME {
        conf.set(keys::OLD_INPUT_FORMAT, conf.require(USUAL)?);
    }
    let context = &context.with_conf(conf);
    let planned = Layout::new(context, options, &Inputs::unknown(context))?.step;
    let step = Step { is_map_whole: true, has_shuffle: false, keeps_offsets: false, ..planned };
    let mut lines = Vec::new();
    let mut output = Sink(|batch: &mut Batch| match batch.values_as_lines() {
        Some(lines) => write(lines),
        None => {
            lines.clear();
            batch.records().for_each(|record| lines.extend(record.value().iter().chain(b"\n")));
            write(&lines)
        }
    });
    let counters = map_stream(context, &pipeline(context, &step)?, Box::new(io::stdin()), &mut output)?;
    fields::check(&counters).map(|()| counters)
}
