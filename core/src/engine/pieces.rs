//! Keeps what a mapper makes of one split, or gives it back in the mapper's place.
//!
//! A task only writes and reads such a piece. Whoever plans the job names it, and decides that it may be reused.

use std::collections::BTreeMap;
use std::io::{BufReader, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::handle::Task;
use super::piece_file::{self, MAGIC};
use super::pipeline::{Pipeline, Stage};
use crate::base::counters::Counters;
use crate::base::ids::AttemptId;
use crate::fs::{ByteWriter, CreateOptions, FsPath, ReadOptions};
use crate::record::{Batch, RecordSink, RecordSource, RecordTypes};
use crate::shuffle::combine::Operator;
use crate::tables::fields::{FOUND, NEAREST};
use crate::{Result, ResultExt, keys};

/// The label of a job's mapper as a whole.
pub const WHOLE_MAPPER: &str = "";
/// Output is gathered up to this size before any is written.
const BUFFER: usize = 1 << 20;
/// A mapper that gives more bytes a second is run again. Keeping them would add over a tenth to its time.
const CHEAP_RATE: f64 = 64e6;

/// What a split's task does about each labelled stage.
#[derive(Default, Serialize, Deserialize)]
pub struct Pieces(pub BTreeMap<String, Piece>);

impl Pieces {
    /// As a split's `extra`. Its start tells it from a strategy's own bytes.
    pub fn to_extra(&self) -> Result<Vec<u8>> {
        Ok([&MAGIC[..], &serde_json::to_vec(self)?].concat())
    }
}

/// One stage's output on one split.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Piece {
    /// It is in this file.
    Read(FsPath),
    /// It may be written into this folder, under [`Piece::file_name`].
    Write(FsPath),
}

impl Piece {
    /// What `attempt` calls its file.
    pub fn file_name(attempt: &AttemptId) -> String {
        format!("{}.{}", attempt.task().index(), attempt.number())
    }
}

/// `stage`, but for the splits whose [`Pieces`] hold `label`.
pub fn keeping(label: &str, stage: Arc<dyn Stage>) -> Arc<dyn Stage> {
    Arc::new(Keeping { label: label.into(), stage })
}

impl Pipeline {
    pub(crate) fn keeping_map_output(mut self) -> Self {
        let tagged = self.tagged_mappers.iter_mut().map(|(_, mapper)| mapper);
        tagged.chain([&mut self.mapper]).for_each(|mapper| *mapper = keeping(WHOLE_MAPPER, mapper.clone()));
        self
    }
}

struct Keeping {
    label: String,
    stage: Arc<dyn Stage>,
}

impl Stage for Keeping {
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        let extra = task.split().map_or(&[][..], |split| &split.extra);
        if !task.conf().flag(keys::KEEPS_PIECES, false)? || !extra.starts_with(MAGIC) {
            return self.stage.start(task);
        }
        Ok(match serde_json::from_slice::<Pieces>(&extra[MAGIC.len()..])?.0.remove(&self.label) {
            Some(Piece::Read(file)) => Box::new(Replaying { task, file }),
            Some(Piece::Write(folder)) => {
                let path = folder.join(&Piece::file_name(task.attempt()));
                let copy = Draft { task, path, started: Instant::now(), pending: MAGIC.to_vec(), file: None };
                Box::new(Copying { inner: self.stage.start(task)?, copy: Some(copy), has_read_all: false })
            }
            None => self.stage.start(task)?,
        })
    }

    fn output_types(&self) -> Option<RecordTypes> {
        self.stage.output_types()
    }

    fn write_reproduction(&self, task: &Task, input: &mut dyn RecordSource, folder: &Path) -> Result<bool> {
        self.stage.write_reproduction(task, input, folder)
    }
}

struct Replaying<'a> {
    task: &'a Task,
    file: FsPath,
}

impl Operator for Replaying<'_> {
    fn process(&mut self, _: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        let source = self.task.context().storage().open(&self.file, &ReadOptions::default())?;
        let counters =
            piece_file::read(BufReader::new(source), |batch| output.write(batch)).context(|| &self.file)?;
        self.task.counter("Reuse", "Map outputs that were kept")?.add(1);
        counters
            .iter()
            .try_for_each(|(group, name, total)| self.task.counter(group, name).map(|own| own.add(total)))
    }
}

struct Copying<'a> {
    inner: Box<dyn Operator + 'a>,
    /// None once it is given up.
    copy: Option<Draft<'a>>,
    /// A limit ends a mapper early, or before it starts, and its task still succeeds.
    has_read_all: bool,
}

struct Draft<'a> {
    task: &'a Task,
    path: FsPath,
    started: Instant,
    pending: Vec<u8>,
    file: Option<Box<dyn ByteWriter>>,
}

impl Draft<'_> {
    /// Says whether the copy is still worth making.
    fn add(&mut self, batch: &Batch) -> Result<bool> {
        piece_file::write_batch(&mut self.pending, batch)?;
        if self.pending.len() < BUFFER {
            return Ok(true);
        }
        if self.file.is_none()
            && self.pending.len() as f64 > CHEAP_RATE * self.started.elapsed().as_secs_f64()
        {
            return Ok(false);
        }
        self.write_pending().map(|()| true)
    }

    fn write_pending(&mut self) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(self.task.context().storage().create(&self.path, &CreateOptions::default())?),
        };
        file.write_all(&self.pending)?;
        self.pending.clear();
        Ok(())
    }

    /// Says whether the piece holds all that the mapper made.
    fn close(&mut self) -> Result<bool> {
        if self.task.parts.has_other_output()? {
            return Ok(false);
        }
        // These decide whether the job succeeds. All others count only the work that is done.
        let (all, mut kept) = (self.task.counters(), Counters::default());
        let fields = all.iter().filter(|(group, ..)| [FOUND, NEAREST].contains(group));
        fields.for_each(|(group, name, total)| kept.add(group, name, total));
        piece_file::write_end(&mut self.pending, &kept)?;
        self.write_pending()?;
        self.file.take().map_or(Ok(()), |file| file.finish())?;
        Ok(true)
    }

    /// A file that stays would pass for a whole one.
    fn give_up(mut self) -> Result<()> {
        drop(self.file.take());
        self.task.context().storage().delete(&self.path, false)
    }
}

/// A full cache fails no job, so trouble with the copy only ends it.
fn step<'a>(copy: &mut Option<Draft<'a>>, work: impl FnOnce(&mut Draft<'a>) -> Result<bool>) -> Result<()> {
    copy.take_if(|copy| !work(copy).unwrap_or(false)).map_or(Ok(()), Draft::give_up)
}

struct Tee<'a, 'b>(&'b mut Option<Draft<'a>>, &'b mut dyn RecordSink);

impl RecordSink for Tee<'_, '_> {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        step(self.0, |copy| copy.add(batch))?;
        self.1.write(batch)
    }
}

impl Operator for Copying<'_> {
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        let processed = self.inner.process(input, &mut Tee(&mut self.copy, output));
        self.has_read_all = processed.is_ok();
        processed
    }

    fn finish(&mut self, output: &mut dyn RecordSink) -> Result<()> {
        self.inner.finish(&mut Tee(&mut self.copy, output))?;
        step(&mut self.copy, |copy| Ok(self.has_read_all && copy.close()?))
    }
}
