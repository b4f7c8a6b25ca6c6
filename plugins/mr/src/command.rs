//! Carries out a command: one job as a rule, and a second where the first must have ended to plan it.

use std::io::Write;

use howdah_core::format::SchemaNeed;
use howdah_core::fs::{CreateOptions, FsPath};
use howdah_core::job::{Counters, State};
use howdah_core::resume::KeptJob;
use howdah_core::table::{Schema, output_schema};
use howdah_core::task::scratch_folder;
use howdah_core::{Configuration, Context, Error, ErrorKind, Job, Result, keys};

use crate::inputs::{self, Inputs};
use crate::jobs::{Ended, Jobs};
use crate::layout::{self, Layout};
use crate::planned::{Planned, writing_lines};
use crate::print::Printer;
use crate::sequel::{Next, Request, Sequel};
use crate::step::Step;
use crate::{Options, schema, stream};

impl Jobs {
    pub fn carry_out(&mut self, request: &Request) -> Result<()> {
        let options = &request.options;
        let mut reading = Job::of_conf(&self.context);
        reading.configure(|conf| {
            conf.set(keys::OUTPUT_OVERWRITE, options.overwrite);
            if request.interim.is_some() {
                [keys::INPUT_ENCODING, keys::SPLIT_STRATEGY].iter().for_each(|key| conf.unset(key));
            }
            inputs::choose_format(&self.context, options, conf)?;
            layout::choose_output(&self.context, options, conf)
        })?;
        let prints_lines = options.folder().is_none() && options.writes_plain_lines();
        if request.interim.is_none()
            && (prints_lines || options.limit.is_some())
            && stream::is_possible(reading.context(), options)?
        {
            return self.map_stdin(&mut reading, options, prints_lines);
        }
        match &request.interim {
            Some(folder) => reading.add_input_path(folder)?,
            None if !options.sides.is_empty() => {
                inputs::add_sides(&mut reading, options).map(|()| &mut reading)?
            }
            None if options.inputs.is_empty() => reading.add_input("-")?,
            None => reading.add_inputs(&options.inputs)?,
        };
        let output = match options.folder() {
            Some(folder) => self.context.storage().qualify(folder)?,
            None => self.temporary(None)?,
        };
        // Its copies of pipes last as long as it does.
        reading.set_output(output.as_str())?.copy_streams()?;
        let inputs = Inputs::list(reading.context())?;
        reading.configure(|conf| describe_lines(request, &inputs, conf))?;
        let context = reading.context().clone();
        let mut layout = Layout::new(&context, options, &inputs)?;
        layout.step.mirrors = request.interim.clone().filter(|_| !request.mirrored.is_empty());
        let planned = Planned { request, context, layout };

        let given = output_schema(&planned.context)?;
        let need = layout::schema_need(&planned.context)?.filter(|_| given.is_none());
        let is_one_file = planned.layout.parts == 1 && options.partition_by.is_empty();
        match need {
            _ if planned.layout.needs_map_first => self.in_two_jobs(planned, &output, true),
            Some(need) if !options.has_commands() => self.with_schema(&planned, &inputs, &output, need),
            Some(_) if !is_one_file => self.in_two_jobs(planned, &output, false),
            _ => self.finish(&planned, &output, None),
        }
    }

    /// With a limit, the few lines that it leaves become the input of a job.
    fn map_stdin(&mut self, reading: &mut Job, options: &Options, prints_lines: bool) -> Result<()> {
        let mut noted = |counters: Result<Counters>| {
            let found = counters.as_ref().cloned().unwrap_or_default();
            found.print_warnings();
            self.ended = Some(Ended { id: None, state: State::Succeeded, counters: found, failure: None });
            counters.map(drop)
        };
        if prints_lines {
            let mut printer = Printer::new(None)?;
            return noted(stream::map(reading.context(), options, |lines| printer.print(lines)));
        }
        if let Some(folder) = options.folder() {
            reading.set_output(folder)?.check_output()?;
        }
        let scratch = scratch_folder(self.context.conf())?;
        let mut file = std::fs::File::create(scratch.path().join("stdin"))?;
        noted(stream::map(reading.context(), options, |lines| Ok(file.write_all(lines)?)))?;
        let counted = self.ended.take();
        let rest = Options { parts: Some(1), ..without_commands(options) };
        self.carry_out(&Request {
            options: rest,
            interim: Some(FsPath::local(scratch.path())?),
            mirrored: Vec::new(),
            is_escaped: options.columns.iter().any(|column| column.name().is_some()),
        })?;
        self.ended.iter_mut().zip(counted).for_each(|(ended, mapped)| ended.counters = mapped.counters);
        Ok(())
    }

    /// First the mapper alone or all commands, into lines; then the rest, which is planned on those.
    fn in_two_jobs(&mut self, planned: Planned<'_>, output: &FsPath, maps_first: bool) -> Result<()> {
        let Planned { request, context, layout } = planned;
        let options = &request.options;
        let mut whole = Job::of_conf(&context);
        whole.configure(|conf| layout.apply(&context, options, conf))?.check_output()?;
        let interim = self.temporary(Some(output))?;
        let mut rest = Request {
            options: without_commands(options),
            interim: Some(interim.clone()),
            mirrored: Vec::new(),
            is_escaped: context.conf().flag(keys::OUTPUT_LINES_ARE_ESCAPED, false)?,
        };
        let mut first = layout;
        if maps_first {
            let Options { combine, reduce, parts, .. } = options.clone();
            rest.options =
                Options { combine, reduce, parts, sort_by: first.step.order.clone(), ..rest.options };
            let Step { columns, map, commands, is_map_whole, are_fields_stated, .. } = first.step.clone();
            first = first.of_mappers(Step {
                columns,
                map,
                commands,
                is_map_whole,
                are_fields_stated,
                ..Step::default()
            });
        } else {
            rest.options.per_file = true;
            rest.mirrored = first.step.folders.iter().map(|(name, _)| name.clone()).collect();
        }
        let planned = Planned { request, context: writing_lines(&context), layout: first };
        let sequel = Sequel::new(self.context.conf(), Next::Run(rest.into()), request.interim.clone())?;
        let mut job = planned.job(&interim, &sequel)?;
        self.wait(&mut job, options).map_err(|error| match error.kind() {
            ErrorKind::DryRun => {
                Error::new(ErrorKind::DryRun, format_args!("{error}\nA second job then writes {output}"))
            }
            _ => error,
        })?;
        self.follow_up(&sequel, &interim)
    }

    /// Runs the job under the schema that its input states; else under a guess, and if that fails, after a survey.
    fn with_schema(
        &mut self,
        planned: &Planned<'_>,
        inputs: &Inputs,
        output: &FsPath,
        need: SchemaNeed,
    ) -> Result<()> {
        let step = &planned.layout.step;
        if let Some(stated) = schema::stated(step, inputs)? {
            return self.finish(planned, output, Some((&stated, false)));
        }
        // A limit may leave out the rows that would widen a schema, or spoil it.
        if step.limit.is_some() && step.folders.is_empty() {
            return self.finish(planned, output, None);
        }
        let guess = schema::guess(&planned.context, step, need)?;
        let earlier = self.ended.as_ref().map(|ended| ended.id.clone());
        let failed = match self.finish(planned, output, Some((&guess, true))) {
            Ok(()) => return Ok(()),
            Err(error) => error,
        };
        let is_misfit = |ended: &Ended| {
            ended.failure.as_ref().is_some_and(|failure| failure.cause.kind() == ErrorKind::Corrupt)
        };
        let Some(ended) =
            self.ended.as_ref().filter(|ended| is_misfit(ended) && Some(&ended.id) != earlier.as_ref())
        else {
            return Err(failed);
        };
        let first_try = ended.id.as_ref().and_then(|id| KeptJob::find(self.context.conf(), id).ok());
        first_try.map_or(Ok(()), |kept| kept.clean(&self.context))?;
        let surveyed = self.survey(planned, need)?;
        self.finish(planned, output, Some((&surveyed, true)))
    }

    fn survey(&mut self, planned: &Planned<'_>, need: SchemaNeed) -> Result<Schema> {
        let Step { columns, keeps_names, .. } = planned.layout.step.clone();
        let step =
            Step { columns, keeps_names, surveys: Some(need), are_fields_stated: true, ..Step::default() };
        let layout = planned.layout.of_mappers(step);
        let folder = self.temporary(None)?;
        let mut job = Planned { context: writing_lines(&planned.context), layout, ..*planned }
            .job(&folder, &Sequel::default())?;
        job.configure(|conf| {
            conf.unset(keys::OUTPUT_FOLDERS);
            conf.set(keys::RESUME, false);
            Ok(())
        })?;
        self.wait(&mut job, &planned.request.options)?;
        self.ended = None;
        let schema = schema::of_surveys(&self.context, &folder, need);
        self.context.storage().delete(&folder, true).and(schema)
    }

    /// Runs the job that writes the command's result. `schema` comes with whether it was inferred.
    fn finish(
        &mut self,
        planned: &Planned<'_>,
        output: &FsPath,
        schema: Option<(&Schema, bool)>,
    ) -> Result<()> {
        let Request { options, interim, .. } = planned.request;
        let limit = options.limit.filter(|_| planned.layout.parts == 0);
        let next = if options.folder().is_some() { Next::Nothing } else { Next::Print(limit) };
        let sequel = Sequel::new(self.context.conf(), next, interim.clone())?;
        let mut job = planned.job(output, &sequel)?;
        if let Some((schema, is_inferred)) = schema {
            job.set(keys::OUTPUT_SCHEMA, schema)?.set(keys::OUTPUT_SCHEMA_IS_INFERRED, is_inferred)?;
        }
        // Other programs refuse a file that has no columns.
        let is_stated =
            schema.is_some_and(|(_, is_inferred)| !is_inferred) || output_schema(&planned.context)?.is_some();
        if !is_stated && layout::schema_need(&planned.context)? == Some(SchemaNeed::Types) {
            job.set(keys::LAZY_OUTPUT_FORMAT, planned.context.conf().require(keys::OLD_OUTPUT_FORMAT)?)?;
        }
        if options.folder().is_none() && self.runs_here()? {
            job.set(keys::RESUME, false)?;
            if planned.layout.parts == 0 && planned.has_its_columns()? {
                return self.print_meanwhile(&mut job, options, output);
            }
        }
        self.wait(&mut job, options)?;
        self.follow_up(&sequel, output)
    }

    /// Does what follows a job that has written `output`.
    pub fn follow_up(&mut self, sequel: &Sequel, output: &FsPath) -> Result<()> {
        let context = self.context.clone();
        sequel.spent.iter().try_for_each(|spent| remove_interim(&context, spent, output))?;
        match &sequel.next {
            Next::Nothing => Ok(()),
            Next::Print(limit) => {
                let printed =
                    Printer::new(*limit).and_then(|mut printer| printer.print_folder(&context, output));
                printed.and(context.storage().delete(output, true))
            }
            Next::Run(request) => self.carry_out(request).map_err(|error| {
                let kept = format!("the commands' lines are kept in {output}");
                if context.storage().find(output).is_ok_and(|found| found.is_some()) {
                    return Error::new(error.kind(), format_args!("{error}\n  {kept}"));
                }
                error
            }),
        }
    }
}

/// Tells the formats what is known of the input's folders, and of the lines that the output gets.
fn describe_lines(request: &Request, inputs: &Inputs, conf: &mut Configuration) -> Result<()> {
    let (options, are_rows) = (&request.options, inputs.are_rows()?);
    if inputs.folders.columns().len() > 0 && conf.get_raw(keys::INPUT_FOLDER_SCHEMA)?.is_none() {
        conf.set(keys::INPUT_FOLDER_SCHEMA, &inputs.folders);
    }
    let mut has_escapes = request.is_escaped || are_rows && !options.columns.is_empty();
    for (index, side) in options.sides.iter().enumerate() {
        has_escapes |= !side.columns.is_empty() && inputs.of_side(index).are_rows()?;
    }
    if has_escapes {
        conf.set(keys::OUTPUT_LINES_ARE_ESCAPED, true);
    }
    let is_text = request.interim.is_none() && matches!(options.from.as_deref(), Some("text" | "tsv"));
    if !options.has_commands()
        && (are_rows || is_text && options.input_fields().all(|field| field.name().is_none()))
    {
        conf.set(keys::OUTPUT_LINES, if are_rows { "json" } else { "tabs" });
    }
    Ok(())
}

/// The records that its job left out pass on to `output`.
fn remove_interim(context: &Context, interim: &FsPath, output: &FsPath) -> Result<()> {
    let storage = context.storage();
    for file in storage.list_files(interim, |_| true)? {
        if let Some(name) = file.path.relative_to(interim).and_then(|name| name.strip_prefix("_skipped/")) {
            storage.copy(
                &file,
                &output.join(&format!("_skipped/first-{name}")),
                &CreateOptions::default(),
            )?;
        }
    }
    storage.delete(interim, true)
}

/// The options for writing, as they are, lines that have been through the commands.
fn without_commands(options: &Options) -> Options {
    let Options { output, to, compress, overwrite, verbose, .. } = options.clone();
    Options { output, to, compress, overwrite, verbose, from: Some("text".into()), ..Options::default() }
}
