//! Typed mappers and reducers as the engine's stages. Each is compiled with its loop over a batch.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::emitter::output_types;
use super::{Data, Emitter, Mapper, Reducer, Role, Values};
use crate::base::counters::REDUCE_INPUT_GROUPS;
use crate::engine::catch::catch;
use crate::engine::handle::Task;
use crate::engine::pipeline::Stage;
use crate::engine::pulse::Pulse;
use crate::record::{Batch, RecordSink, RecordSource, RecordTypes};
use crate::shuffle::combine::Operator;
use crate::shuffle::ordering::SortOrder;
use crate::{Error, ErrorKind, Result};

pub(super) type Make<T> = Box<dyn Fn(&Task) -> Result<T> + Send + Sync>;

pub(super) struct MapStage<M>(pub Make<M>);

impl<M: Mapper> Stage for MapStage<M> {
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        Ok(Box::new(Mapping { mapper: self.0(task)?, pulse: &task.pulse, is_output: task.reduces == 0 }))
    }

    fn output_types(&self) -> Option<RecordTypes> {
        Some(output_types::<M::Key, M::Value>())
    }
}

struct Mapping<'a, M> {
    mapper: M,
    pulse: &'a Pulse,
    is_output: bool,
}

impl<M: Mapper> Operator for Mapping<'_, M> {
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        let mut out = Emitter::new(output, self.pulse, self.is_output);
        let mut batch = Batch::default();
        while input.refill(&mut batch)? {
            let mut done = 0;
            let mapped = out.mapping(batch.data(), |out| {
                catch(|| {
                    batch.records().try_for_each(|record| {
                        self.pulse.beat();
                        self.mapper.map(record, out).map(|()| done += 1)
                    })
                })
            });
            out.check()?;
            mapped.map_err(|error| blame_record(error, &batch, done))?;
        }
        out.close()
    }

    fn finish(&mut self, output: &mut dyn RecordSink) -> Result<()> {
        let mut out = Emitter::new(output, self.pulse, self.is_output);
        self.mapper.finish(&mut out)?;
        out.close()
    }
}

/// Makes the mapper's own error one of the kind `Task`, which skipping and `replay --find` look for.
#[cold]
fn blame_record(error: Error, batch: &Batch, index: usize) -> Error {
    if matches!(error.kind(), ErrorKind::Killed | ErrorKind::StorageFull | ErrorKind::Io) {
        return error;
    }
    let position = batch.get(index).map_or(0, |record| record.position());
    let file = batch.file().map(|file| format!(" of {file}")).unwrap_or_default();
    let blamed = crate::error!(Task, "the mapper failed on the record at byte {position}{file}: {error}");
    if error.is_retryable() { blamed } else { blamed.permanent() }
}

pub(super) struct ReduceStage<K, V, R> {
    pub make: Make<R>,
    pub grouping: Option<Arc<dyn SortOrder>>,
    pub input: PhantomData<fn(K, V)>,
}

impl<K: Data, V: Data, R: Reducer<K, V>> Stage for ReduceStage<K, V, R> {
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        task.parts.is_shared.store(R::STATELESS, Relaxed);
        Ok(Box::new(Reducing { reducer: (self.make)(task)?, stage: self, task }))
    }

    fn output_types(&self) -> Option<RecordTypes> {
        Some(output_types::<R::Key, R::Value>())
    }

    /// A range of keys may end within a group.
    fn is_stateless(&self) -> bool {
        R::STATELESS && self.grouping.is_none()
    }
}

struct Reducing<'a, K, V, R> {
    reducer: R,
    stage: &'a ReduceStage<K, V, R>,
    task: &'a Task,
}

impl<K: Data, V: Data, R: Reducer<K, V>> Operator for Reducing<'_, K, V, R> {
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        let mut values = Values::new(input, &self.task.pulse, self.stage.grouping.as_deref());
        let mut out = Emitter::new(output, &self.task.pulse, true);
        let mut key = Vec::new();
        let mut groups = 0;
        while values.next_group(&mut key)? {
            let reduced = self.reducer.reduce(K::view(Role::Key, &key)?, &mut values, &mut out);
            values.check()?;
            out.check()?;
            reduced.map_err(|error| error.context("the reducer failed"))?;
            groups += 1;
        }
        if self.stage.grouping.is_some() {
            self.task.builtin.lock().count(REDUCE_INPUT_GROUPS, groups);
        }
        out.close()
    }

    fn finish(&mut self, output: &mut dyn RecordSink) -> Result<()> {
        let mut out = Emitter::new(output, &self.task.pulse, true);
        self.reducer.finish(&mut out)?;
        out.close()
    }
}
