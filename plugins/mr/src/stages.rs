//! A step as stages of the engine: its commands, with fields read before and after them.

use std::path::Path;
use std::sync::Arc;

use howdah_core::record::{Batch, DataType, RecordSink, RecordSource, RecordTypes};
use howdah_core::table::{JsonKind, find_fields, write_folder_name};
use howdah_core::task::{Identity, Operator, Stage};
use howdah_core::{Context, Pipeline, Result, Task, bail};
use howdah_streaming::{Role, shell_stage};

use crate::doubts::Groups;
use crate::schema::Surveyor;
use crate::shaper::{KEYED, Shaped, Shaper, Work};
use crate::sides::source_name;
use crate::step::Step;
use crate::{chain, spread};

/// A mapper that has reached its limit reads this many more batches for a field that it has not seen yet.
const BATCHES_SEARCHED: usize = 256;

pub fn pipeline(context: &Context, step: &Step) -> Result<Pipeline> {
    let stage = |step: &Step, role, command: &Option<String>, is_whole| {
        let inner: Arc<dyn Stage> = match (command, step.surveys) {
            _ if role == Role::Mapper && !step.commands.is_empty() => {
                chain::mapper(context, &step.commands, is_whole)?
            }
            (Some(command), _) => shell_stage(context, role, command, is_whole)?,
            (None, Some(need)) => Arc::new(Surveyor(need)),
            (None, None) => Arc::new(Identity),
        };
        Result::<Arc<dyn Stage>>::Ok(Arc::new(Framed { step: step.clone(), role, inner }))
    };
    let mapper = |step: &Step| stage(step, Role::Mapper, &step.map, step.is_map_whole);
    let mut pipeline =
        Pipeline::of_stages(mapper(step)?, stage(step, Role::Reducer, &step.reduce, step.is_reduce_whole)?);
    for (index, side) in step.sides.iter().enumerate() {
        pipeline = pipeline.with_tagged_mapper(&source_name(index), mapper(&step.for_side(side))?);
    }
    Ok(match step.combine {
        Some(_) => pipeline.with_combiner(stage(step, Role::Combiner, &step.combine, false)?),
        None => pipeline,
    })
}

/// A command, or none, with what the step does around it.
struct Framed {
    step: Step,
    role: Role,
    inner: Arc<dyn Stage>,
}

impl Framed {
    /// The shapers for what the command reads, and for what it prints.
    fn shapers(&self, task: &Task) -> Result<(Shaper, Option<Shaper>)> {
        let (step, place) = (&self.step, spread::place_of(task)?);
        let shaper = |picks_columns, makes_keys| {
            let mut shaper = Shaper::new(task.context(), step, Work { picks_columns, makes_keys }, place);
            shaper.input_share = task.input_share.clone();
            shaper
        };
        let keys_first = step.has_shuffle && step.keys_the_input();
        Ok((
            shaper(true, keys_first),
            (self.role == Role::Combiner || step.has_shuffle && !keys_first).then(|| shaper(false, true)),
        ))
    }
}

impl Stage for Framed {
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        let (step, inner) = (&self.step, self.inner.start(task)?);
        if self.role == Role::Reducer {
            return Ok(Box::new(Reducer { step, task, inner }));
        }
        let (before, after) = self.shapers(task)?;
        Ok(Box::new(Mapper {
            step,
            task,
            inner,
            before: (self.role == Role::Mapper).then_some(before),
            after,
        }))
    }

    fn output_types(&self) -> Option<RecordTypes> {
        Some(RecordTypes::VALUES)
    }

    fn is_stateless(&self) -> bool {
        self.step.reduce.is_none() && self.step.limit.is_none()
    }

    fn write_reproduction(&self, task: &Task, input: &mut dyn RecordSource, folder: &Path) -> Result<bool> {
        match self.role {
            Role::Mapper => self.inner.write_reproduction(
                task,
                &mut Shaped::new(&mut self.shapers(task)?.0, input),
                folder,
            ),
            _ => self.inner.write_reproduction(task, input, folder),
        }
    }
}

/// Also the combiner, which has nothing `before` it.
struct Mapper<'a> {
    step: &'a Step,
    task: &'a Task,
    before: Option<Shaper>,
    inner: Box<dyn Operator + 'a>,
    after: Option<Shaper>,
}

impl Operator for Mapper<'_> {
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        let (step, mut spare) = (self.step, Batch::default());
        let mut output = Sink(|batch: &mut Batch| {
            spare.clear();
            match (&mut self.after, &step.mirrors) {
                (Some(shaper), _) => shaper.shape(batch, &mut spare)?,
                (None, Some(root)) => {
                    let folder = batch.file().and_then(|file| file.relative_to(root)?.rsplit_once('/'));
                    put_in_folder(batch, folder.unwrap_or_default().0.as_bytes(), &mut spare);
                }
                (None, None) => {
                    if !step.has_shuffle && !step.keeps_offsets {
                        batch.drop_keys();
                        batch.set_file(None);
                    }
                    return output.write(batch);
                }
            }
            output.write(&mut spare)
        });
        let Some(before) = &mut self.before else { return self.inner.process(input, &mut output) };
        let mut input = Shaped::new(before, input);
        // The first records of all are among the first of each task.
        let limit = step.limit.filter(|_| !step.has_key_fields() && step.reduce.is_none());
        up_to(limit, &mut output, |output| self.inner.process(&mut input, output))?;
        let mut unused = Batch::default();
        for _ in (0..BATCHES_SEARCHED).filter(|_| limit.is_some() && !step.are_fields_stated) {
            if !input.shaper.census.lacks_a_field() || !input.refill(&mut unused)? {
                break;
            }
        }
        Ok(())
    }

    fn finish(&mut self, output: &mut dyn RecordSink) -> Result<()> {
        let Some(before) = &self.before else { return self.inner.finish(output) };
        // In this order, as kept map output holds what was counted of its input, and nothing of its keys.
        before.report(self.task, !self.step.are_fields_stated)?;
        self.inner.finish(output)?;
        self.after.iter().try_for_each(|after| after.report(self.task, self.step.map.is_some()))
    }
}

struct Reducer<'a> {
    step: &'a Step,
    task: &'a Task,
    inner: Box<dyn Operator + 'a>,
}

impl Operator for Reducer<'_> {
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        if self.step.groups.is_empty() {
            return self.reduce(input, output);
        }
        let mut groups = Groups::new(self.step, input);
        self.reduce(&mut groups, output)?;
        groups.report(self.step, self.task)
    }
}

impl Reducer<'_> {
    fn reduce(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        up_to(self.step.limit, output, |output| {
            if self.step.folders.is_empty() {
                let without_keys = |batch: &mut Batch| {
                    batch.drop_keys();
                    output.write(batch)
                };
                return self.inner.process(input, &mut Sink(without_keys));
            }
            let mut records = FolderRecords {
                input,
                held: Batch::default(),
                next: 0,
                folder: Vec::new(),
                has_ended: false,
            };
            let mut spare = Batch::default();
            while let Some(folder) = records.next_folder()? {
                let in_folder = |batch: &mut Batch| {
                    if self.step.reduce.is_some() {
                        check_folder(self.step, batch, &folder)?;
                    }
                    put_in_folder(batch, &folder, &mut spare);
                    output.write(&mut spare)
                };
                self.inner.process(&mut records, &mut Sink(in_folder))?;
            }
            Ok(())
        })
    }
}

/// Refuses a reducer's row that names another folder than its own. Parquet would keep the folder's value alone.
fn check_folder(step: &Step, batch: &Batch, folder: &[u8]) -> Result<()> {
    for ((name, _), own) in step.folders.iter().zip(folder.split(|&byte| byte == b'/')) {
        let (mut found, mut named) = ([None], Vec::new());
        for record in batch.records() {
            let (Ok(()), Some(value)) = (find_fields(record.value(), &[name], &mut found), found[0]) else {
                continue;
            };
            named.clear();
            write_folder_name(
                &mut named,
                name,
                Some(&*value.text()?).filter(|_| value.kind() != JsonKind::Null),
            )?;
            if named != own {
                bail!(
                    Corrupt,
                    "the reducer of the folder {} printed a row whose `{name}` is {value}",
                    own.escape_ascii()
                );
            }
        }
    }
    Ok(())
}

/// The engine takes each record's key for its folder.
fn put_in_folder(batch: &Batch, folder: &[u8], out: &mut Batch) {
    out.clear();
    out.set_types(RecordTypes::new(DataType::Text, DataType::Text));
    out.data_mut().extend_from_slice(folder);
    for record in batch.records() {
        let start = out.data().len();
        out.data_mut().extend_from_slice(record.value());
        out.mark(0, 0..folder.len(), start..start + record.value().len());
    }
}

/// A reducer's input, one folder at a time.
struct FolderRecords<'a> {
    input: &'a mut dyn RecordSource,
    held: Batch,
    next: usize,
    folder: Vec<u8>,
    has_ended: bool,
}

impl FolderRecords<'_> {
    /// Passes over what is left of the folder at hand.
    fn next_folder(&mut self) -> Result<Option<Vec<u8>>> {
        let mut unread = Batch::default();
        while self.refill(&mut unread)? {}
        let Some(record) = self.held.get(self.next) else { return Ok(None) };
        self.folder = record.key().iter().copied().take_while(|&byte| byte != 0).collect();
        Ok(Some(self.folder.clone()))
    }
}

impl RecordSource for FolderRecords<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        while self.next == self.held.len() && !self.has_ended {
            (self.has_ended, self.next) = (!self.input.refill(&mut self.held)?, 0);
        }
        batch.set_types(KEYED);
        while let Some(record) = self.held.get(self.next)
            && matches!(record.key().strip_prefix(&*self.folder), Some([0, ..]))
        {
            batch.push(&[], record.value());
            self.next += 1;
        }
        Ok(!batch.is_empty())
    }
}

pub struct Sink<F>(pub F);

impl<F: FnMut(&mut Batch) -> Result<()> + Send> RecordSink for Sink<F> {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.0(batch)
    }
}

/// Stops `work` once it has written `limit` records.
fn up_to(
    limit: Option<u64>,
    output: &mut dyn RecordSink,
    work: impl FnOnce(&mut dyn RecordSink) -> Result<()>,
) -> Result<()> {
    let Some(mut left) = limit else { return work(output) };
    let mut is_reached = left == 0;
    if is_reached {
        return Ok(());
    }
    let worked = work(&mut Sink(|batch: &mut Batch| {
        batch.retain(|_| left.checked_sub(1).map(|fewer| left = fewer).is_some());
        output.write(batch)?;
        is_reached = left == 0;
        if is_reached { bail!(Killed, "the limit is reached") } else { Ok(()) }
    }));
    if is_reached { Ok(()) } else { worked }
}
