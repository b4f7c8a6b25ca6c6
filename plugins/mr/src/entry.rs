//! The ways into a command: anew, under `howdah check`, and after `howdah resume`.

use std::io::{self, IsTerminal};

use howdah_core::format::SchemaNeed;
use howdah_core::fs::FsPath;
use howdah_core::job::{JobReport, State, warn};
use howdah_core::{Configuration, Context, ErrorKind, Job, Result, ResultExt, bail, keys};

use crate::jobs::{Ended, Jobs};
use crate::sequel::{Request, Sequel};
use crate::{NAME, Options, layout, print, schema};

/// Does what `howdah mr` does. With `json`, it ends with a report: on stdout, or on stderr if the records go there.
pub fn run(context: &Context, options: Options, json: bool) -> Result<()> {
    let (context, request) = settle(context, options)?;
    check_printing(&context, &request.options)?;
    let mut jobs = Jobs::new(context);
    let output = request.options.folder().unwrap_or("-").to_owned();
    if output == "-" {
        print::stop_when_reader_leaves()?;
    }
    let ended = unless_reader_left(jobs.carry_out(&request));
    if let Some(Ended { id, state, counters, failure }) = jobs.ended.as_ref().filter(|_| json) {
        let failure =
            ended.as_ref().err().map(|error| failure.clone().unwrap_or_else(|| error.clone().into()));
        let state = match (state, &failure) {
            (_, None) => State::Succeeded,
            (State::Killed, _) => State::Killed,
            _ => State::Failed,
        };
        let report =
            JobReport { id: id.as_ref(), state, output: &output, counters, failure: failure.as_ref() };
        report.print(if output == "-" { "stderr" } else { "stdout" })?;
    }
    ended
}

/// Runs the commands of `options` as one job into `output`, which is how `howdah check` can judge them.
pub fn check(context: &Context, options: Options, output: String) -> Result<()> {
    let parts = options.parts.or((!options.group_by.is_empty()).then_some(2));
    let parts = parts.filter(|_| !options.group_by.is_empty() || options.sort_by.is_empty());
    let (to, compress, schema, limit, runner, partition_by) = Default::default();
    let output = Some(output);
    run(
        context,
        Options { output, parts, to, compress, schema, limit, runner, partition_by, ..options },
        false,
    )
}

/// Finishes the command, if any, that `job` was part of. The job has been resumed, and has succeeded.
pub fn conclude(context: &Context, job: &Job) -> Result<()> {
    let Some(sequel) = Sequel::of(job.context().conf())? else { return Ok(()) };
    let output = job.context().storage().qualify(&job.context().conf().require(keys::OUTPUT_DIR)?)?;
    unless_reader_left(Jobs::new(sequel.context(context)).follow_up(&sequel, &output))
}

/// Prints a result that stays where it is.
pub fn print_kept(context: &Context, folder: &FsPath) -> Result<()> {
    let mut printer = print::Printer::new(None)?;
    unless_reader_left(
        print::parts_in(context, folder)?.iter().try_for_each(|part| printer.print_file(context, part)),
    )
}

/// Refuses options that cannot go to stdout, if that is where the result goes.
pub fn check_printing(context: &Context, options: &Options) -> Result<()> {
    if options.folder().is_some() {
        return Ok(());
    }
    if !options.partition_by.is_empty() {
        bail!(Usage, "--partition-by writes folders, so it needs -o");
    }
    let mut conf = context.conf().clone();
    layout::choose_output(context, options, &mut conf)?;
    let is_binary = options.compress.is_some()
        || layout::schema_need(&context.with_conf(conf))? == Some(SchemaNeed::Types);
    if is_binary && io::stdout().is_terminal() {
        bail!(Usage, "this output is not text, so it does not go to a terminal; add -o, or a pipe");
    }
    Ok(())
}

/// Applies `--runner`.
pub fn choose_runner(conf: &mut Configuration, name: &str) {
    conf.set_from(if name.contains(':') { keys::TRACKER } else { keys::FRAMEWORK }, name, "--runner");
}

fn unless_reader_left(ended: Result<()>) -> Result<()> {
    ended.or_else(|error| {
        if error.kind() == ErrorKind::Killed && print::has_reader_left() { Ok(()) } else { Err(error) }
    })
}

/// Moves the options that hold for every job into the configuration.
fn settle(context: &Context, options: Options) -> Result<(Context, Request)> {
    let mut options = options.without_needless_sides();
    if options.inputs.is_empty() && io::stdin().is_terminal() {
        bail!(Usage, "mr needs files to read, or a pipe; see howdah mr --help");
    }
    let mut job = Job::new(context, NAME);
    for file in std::mem::take(&mut options.files) {
        job.add_file(&file)?;
    }
    let mut conf = job.context().conf().clone();
    conf.set("mapred.mapper.new-api", false);
    if conf.get_raw(keys::JOB_NAME)?.is_none() {
        conf.set(keys::JOB_NAME, "mr");
    }
    options.runner.take().iter().for_each(|name| choose_runner(&mut conf, name));
    if let Some(file) = options.schema.take() {
        conf.set(
            keys::OUTPUT_SCHEMA,
            schema::of_file(context, &file).context(|| format!("--schema {file}"))?,
        );
    }
    if options.parts.is_none() && conf.is_overlaid(keys::REDUCES) {
        options.parts = conf.parse(keys::REDUCES)?.filter(|&parts| parts > 0);
    }
    options.check_sides()?;
    options.overwrite |= conf.flag(keys::OUTPUT_OVERWRITE, false)?;
    if let Some(folder) = options.folder() {
        let suffix = folder.rsplit_once('.').map_or("", |(_, suffix)| suffix);
        if options.to.is_none() && ["csv", "parquet"].contains(&suffix) {
            warn(format_args!("{folder} will be a folder of lines; for {suffix}, add --to {suffix}"));
        }
        options.output = Some(context.storage().qualify(folder)?.into());
    }
    Ok((context.with_conf(conf), Request { options, ..Request::default() }))
}
