//! Runs a mapper on a pipe as its bytes arrive. No job can, as a job plans its input before it starts.

use std::sync::Arc;

use parking_lot::Mutex;

use super::trial::{ScratchOutput, with_log};
use crate::base::counters::Counters;
use crate::base::ids::{JobId, TaskKind};
use crate::engine::catch::catch;
use crate::engine::handle::{Monitor, Task};
use crate::engine::map_reduce::Engine;
use crate::engine::parts::Parts;
use crate::engine::pipeline::Pipeline;
use crate::format::{FileRange, Input, Source, Split};
use crate::fs::{ByteReader, FileKind, FileStatus, FsPath};
use crate::record::{Batch, RecordSink, RecordSource};
use crate::{Context, Result, ResultExt, error};

/// Reads `stdin` in the context's input format, through the pipeline's mapper, into `output`. It is tried once.
pub fn map_stream(
    context: &Context,
    pipeline: &Pipeline,
    stdin: ByteReader,
    output: &mut dyn RecordSink,
) -> Result<Counters> {
    let path = FsPath::new("file", "", "/dev/stdin");
    let range = FileRange::of(
        &FileStatus::new(path.clone(), FileKind::File, FileRange::ENDLESS),
        0,
        FileRange::ENDLESS,
    );
    let unread = Mutex::new(Some(stdin));
    let input = Input::through(context, range.clone(), move |start| {
        let stdin = unread.lock().take().filter(|_| start == 0);
        stdin.ok_or_else(|| error!(Unsupported, "a pipe can only be read once, from its start"))
    });
    let records = Source::all(context)?[0].format.reader(input).context(|| &path)?;
    let attempt = JobId::local().task(TaskKind::Map, 0).attempt(0);
    let parts = Parts::new(context, &attempt, Arc::new(ScratchOutput::new(context)));
    let task = Task::new(parts, 0, Some(Split::new(vec![range])), None, &Monitor::foreground());
    catch(|| Engine::map_into(&task, &*pipeline.mapper, &mut Named { path, records }, output))
        .map_err(|error| with_log(&task, &error))?;
    Ok(task.counters())
}

struct Named {
    path: FsPath,
    records: Box<dyn RecordSource>,
}

impl RecordSource for Named {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let is_filled = self.records.fill(batch).context(|| &self.path)?;
        batch.set_file(Some(self.path.clone()));
        Ok(is_filled)
    }
}
