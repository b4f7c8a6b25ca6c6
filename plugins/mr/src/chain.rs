//! The commands of several steps as one mapper, each reading what the one before prints.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use howdah_core::for_flows::keeping;
use howdah_core::record::{Batch, RecordSink, RecordSource, RecordTypes};
use howdah_core::task::{Operator, Stage};
use howdah_core::{Context, Error, ErrorKind, Result, Task, bail};
use howdah_streaming::{Role, shell_stage};

use crate::sides::Command;
use crate::stages::Sink;

/// Each command's output may be kept, and then none before it runs.
pub fn mapper(context: &Context, commands: &[Command], is_whole: bool) -> Result<Arc<dyn Stage>> {
    let [earlier @ .., last] = commands else { bail!(Config, "a mapper needs a command") };
    let mut stage = shell_stage(context, Role::Mapper, &last.text, is_whole)?;
    if let Some(before) = earlier.last() {
        stage = Arc::new(Chain {
            step: before.step.clone(),
            stages: [mapper(context, earlier, is_whole)?, stage],
        });
    }
    Ok(keeping(&last.step, stage))
}

struct Chain {
    /// That of the first stage.
    step: String,
    stages: [Arc<dyn Stage>; 2],
}

impl Stage for Chain {
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        let first = self.stages[0].start(task).map_err(|error| blame(&self.step, error))?;
        Ok(Box::new(Chained { step: &self.step, first, second: self.stages[1].start(task)? }))
    }

    fn output_types(&self) -> Option<RecordTypes> {
        self.stages[1].output_types()
    }

    fn write_reproduction(&self, task: &Task, input: &mut dyn RecordSource, folder: &Path) -> Result<bool> {
        self.stages[0].write_reproduction(task, input, folder)
    }
}

fn blame(step: &str, error: Error) -> Error {
    error.context(format_args!("in {step}"))
}

struct Chained<'a> {
    step: &'a str,
    first: Box<dyn Operator + 'a>,
    second: Box<dyn Operator + 'a>,
}

impl Operator for Chained<'_> {
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        let (sender, receiver) = sync_channel(2);
        std::thread::scope(|scope| {
            let first =
                std::thread::Builder::new().name("howdah-chain".into()).spawn_scoped(scope, || {
                    let mut pass_on = Sink(move |batch: &mut Batch| {
                        // Once the second has failed, its error is the one that counts.
                        sender
                            .send(std::mem::take(batch))
                            .or_else(|_| bail!(Killed, "the next command has stopped"))
                    });
                    self.first.process(input, &mut pass_on)
                })?;
            let mut lines = Lines(receiver);
            let second = self.second.process(&mut lines, output);
            // As a step of its own, the first would run to its end even if the second reads no further.
            match second {
                Ok(()) => lines.0.into_iter().for_each(drop),
                Err(_) => drop(lines),
            }
            let first = first.join().map_err(|panic| Error::from_panic(&*panic))?;
            match first {
                Err(error) if second.is_ok() || error.kind() != ErrorKind::Killed => {
                    Err(blame(self.step, error))
                }
                _ => second,
            }
        })
    }

    /// A command has printed all by the end of its input.
    fn finish(&mut self, output: &mut dyn RecordSink) -> Result<()> {
        self.first.finish(output)?;
        self.second.finish(output)
    }
}

struct Lines(Receiver<Batch>);

impl RecordSource for Lines {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        Ok(self.0.recv().map(|next| *batch = next).is_ok())
    }
}
