//! Passes one task's records through a worker.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use howdah_core::format::Source;
use howdah_core::fs::{CreateOptions, FsPath};
use howdah_core::record::{Batch, RecordSink, RecordSource, RecordTypes};
use howdah_core::table::{Place, write_folder_name};
use howdah_core::task::{Operator, Stage};
use howdah_core::{CancelGuard, Error, Result, Task, bail, error, host, keys, resources};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Deserialize;
use serde_json::json;

use crate::frames::{self, HEADER};
use crate::settings::{CODE, EXECUTABLE, MODULES, Run, Versions};
use crate::tables::{Hint, Survey};
use crate::worker::Worker;

/// The group of the user's counters.
pub const COUNTERS: &str = "Python";
/// A worker's death shows no later than this, even if a child of it keeps its socket open.
const LONGEST_POLL: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
const READ_BYTES: usize = 256 << 10;
/// The bounds on the values that a worker holds. Between them it is an eighth of a core's memory.
const ROOM: (u64, u64) = (4 << 10, 128 << 20);

/// Whether this process has the user's stdout and stderr.
pub static IS_CLIENT: AtomicBool = AtomicBool::new(false);

pub struct PythonStage {
    pub run: Run,
    pub code: String,
    /// Its place among the step's stages: the mappers, then the reducer.
    pub index: usize,
    pub types: RecordTypes,
    pub needs_schema: bool,
    pub surveys: bool,
    /// If there are any, each key is a JSON list of their values, and is to become a folder's name.
    pub folders: Vec<String>,
}

impl Stage for PythonStage {
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        Ok(Box::new(Lazy { stage: self, task, exchange: None }))
    }

    fn output_types(&self) -> Option<RecordTypes> {
        Some(self.types)
    }
}

/// A task with no records needs no worker.
struct Lazy<'a> {
    stage: &'a PythonStage,
    task: &'a Task,
    exchange: Option<Exchange<'a>>,
}

impl Operator for Lazy<'_> {
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        let mut batch = Batch::default();
        while !self.exchange.as_ref().is_some_and(|own| own.has_enough) && input.refill(&mut batch)? {
            match &mut self.exchange {
                _ if batch.is_empty() => {}
                Some(exchange) => exchange.send(&batch, output)?,
                none => none.insert(Exchange::new(self.stage, self.task)?).send(&batch, output)?,
            }
        }
        Ok(())
    }

    fn finish(&mut self, output: &mut dyn RecordSink) -> Result<()> {
        self.exchange.take().map_or(Ok(()), |exchange| exchange.finish(output))
    }
}

struct Exchange<'a> {
    stage: &'a PythonStage,
    task: &'a Task,
    /// Before the worker, so that it is dropped while the process id is still the worker's.
    kill_on_cancel: CancelGuard,
    worker: Worker,
    outgoing: Vec<u8>,
    sent: usize,
    incoming: Vec<u8>,
    /// The files that the worker has been told of.
    files: Vec<(FsPath, RecordTypes)>,
    results: Batch,
    survey: Option<Survey>,
    timeout: Option<Duration>,
    has_enough: bool,
    is_done: bool,
}

#[derive(Deserialize)]
struct Done {
    counters: BTreeMap<String, i64>,
    hints: Vec<Hint>,
}

#[derive(Deserialize)]
struct Failed {
    text: String,
    may_heal: bool,
    /// The last of the files that it had reached, and the place of the record at fault.
    file: Option<usize>,
    position: Option<u64>,
}

impl<'a> Exchange<'a> {
    fn new(stage: &'a PythonStage, task: &'a Task) -> Result<Self> {
        let (conf, mut outgoing) = (task.conf(), Vec::new());
        let room = resources::memory(conf)? / resources::threads(conf)? as u64 / 8;
        let order = json!({
            "code_file": task.file(CODE)?,
            "modules": task.file(MODULES).ok(),
            "work_folder": task.work_folder(),
            "home": stage.run.home_here(),
            "code": stage.code,
            "stage": stage.index,
            "room": room.clamp(ROOM.0, ROOM.1),
        });
        frames::push_json(&mut outgoing, frames::ORDER, &order)?;
        // A model may think for a long time, so only a limit that the user has set holds.
        let timeout = conf.parse(keys::TASK_TIMEOUT)?.filter(|&millis| millis > 0 && stage.run.has_timeout);
        let worker = Worker::take(task, &stage.run.interpreter)?;
        Ok(Self {
            stage,
            task,
            kill_on_cancel: task.cancel().on_request(worker.killer()),
            worker,
            outgoing,
            sent: 0,
            incoming: Vec::new(),
            files: Vec::new(),
            results: Batch::default(),
            survey: stage.surveys.then(Survey::default),
            timeout: timeout.map(Duration::from_millis),
            has_enough: false,
            is_done: false,
        })
    }

    fn send(&mut self, batch: &Batch, output: &mut dyn RecordSink) -> Result<()> {
        if let Some(file) = batch.file().filter(|&file| self.files.last().is_none_or(|last| last.0 != *file))
        {
            let told = json!({ "number": self.files.len(), "schema": self.schema_of(file)? });
            frames::push_json(&mut self.outgoing, frames::FILE, &told)?;
            self.files.push((file.clone(), batch.types()));
        }
        frames::push_records(&mut self.outgoing, batch)?;
        self.pump(output, |own| own.outgoing.is_empty())
    }

    fn schema_of(&self, file: &FsPath) -> Result<Option<String>> {
        let Some(split) = self.task.split().filter(|_| self.stage.needs_schema) else { return Ok(None) };
        let context = self.task.context();
        let format = &Source::all(context)?[split.source()].format;
        Ok(format.schema(context, &context.storage().status(file)?)?.map(|schema| schema.to_string()))
    }

    fn finish(mut self, output: &mut dyn RecordSink) -> Result<()> {
        frames::push(&mut self.outgoing, frames::END, |_| Ok(()))?;
        self.pump(output, |own| own.is_done)?;
        self.relay_printed();
        if let Some(survey) = &self.survey {
            survey.store(self.task, &self.stage.run, &self.stage.code)?;
        }
        drop(self.kill_on_cancel);
        self.task.cancel().check().map(|()| self.worker.release())
    }

    /// Writes and reads together, as the worker stops reading while its results are not taken.
    fn pump(&mut self, output: &mut dyn RecordSink, is_over: impl Fn(&Self) -> bool) -> Result<()> {
        let mut last_sign = Instant::now();
        loop {
            self.write_some();
            if is_over(self) {
                return Ok(());
            }
            let wanted =
                if self.outgoing.is_empty() { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT };
            let mut watched = vec![PollFd::new(&self.worker.socket, wanted)];
            watched.extend(self.worker.printed.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
            let is_silent = rustix::io::retry_on_intr(|| poll(&mut watched, Some(&LONGEST_POLL)))? == 0;
            let has_sent = !(watched[0].revents() - PollFlags::OUT).is_empty();
            if watched[1..].iter().any(|pipe| !pipe.revents().is_empty()) {
                self.relay_printed();
            }
            let is_gone = is_silent && self.worker.child.try_wait()?.is_some();
            if (has_sent || is_gone) && !self.read_some(output)? {
                return Err(self.death());
            }
            match self.timeout {
                _ if !is_silent => last_sign = Instant::now(),
                Some(limit) if last_sign.elapsed() > limit => {
                    bail!(
                        Task,
                        "Python took, gave and printed nothing for {limit:?}, which is {}",
                        keys::TASK_TIMEOUT
                    )
                }
                _ => {}
            }
        }
    }

    fn write_some(&mut self) {
        if self.outgoing.is_empty() {
            return;
        }
        // If the worker has gone, reading shows why.
        self.sent += (&self.worker.socket).write(&self.outgoing[self.sent..]).unwrap_or(0);
        if self.sent == self.outgoing.len() {
            self.outgoing.clear();
            self.sent = 0;
        }
    }

    /// False if there was nothing.
    fn read_some(&mut self, output: &mut dyn RecordSink) -> Result<bool> {
        let mut incoming = std::mem::take(&mut self.incoming);
        incoming.reserve(READ_BYTES);
        let count = rustix::io::read(&self.worker.socket, rustix::buffer::spare_capacity(&mut incoming));
        let mut rest = &incoming[..];
        while let Some((header, after)) = rest.split_first_chunk::<HEADER>()
            && let (kind, length) = frames::header(header)
            && let Some((body, after)) = after.split_at_checked(length)
        {
            self.hear(kind, body, output)?;
            rest = after;
        }
        incoming.drain(..incoming.len() - rest.len());
        self.incoming = incoming;
        Ok(count.is_ok_and(|count| count > 0))
    }

    fn hear(&mut self, kind: u8, body: &[u8], output: &mut dyn RecordSink) -> Result<()> {
        match kind {
            frames::HELLO => self.greet(&serde_json::from_slice(body)?)?,
            frames::RECORDS => self.pass_on(body, output)?,
            frames::ENOUGH => self.has_enough = true,
            frames::DONE => {
                let Done { counters, hints } = serde_json::from_slice(body)?;
                counters.iter().try_for_each(|(name, &total)| {
                    self.task.counter(COUNTERS, name).map(|own| own.add(total))
                })?;
                self.survey.iter_mut().for_each(|survey| survey.hints.extend(hints.iter().cloned()));
                self.is_done = true;
            }
            frames::FAILED => return Err(self.failure(body)?),
            _ => bail!(Corrupt, "the Python worker sent a message of no known kind"),
        }
        Ok(())
    }

    fn greet(&mut self, found: &Versions) -> Result<()> {
        let wanted = &self.stage.run.interpreter.versions;
        if found != wanted {
            bail!(
                Config,
                "{} on {} is {} with Howdah {}, and the job needs {} with Howdah {}; install those, or set {EXECUTABLE}",
                self.worker.executable.display(),
                host::host_name(),
                found.python,
                found.howdah,
                wanted.python,
                wanted.howdah
            );
        }
        self.worker.has_greeted = true;
        Ok(())
    }

    fn pass_on(&mut self, pack: &[u8], output: &mut dyn RecordSink) -> Result<()> {
        self.results.clear();
        self.results.set_types(self.stage.types);
        for record in frames::records(pack) {
            let record = record?;
            if self.stage.folders.is_empty() {
                self.results.push(record.key, record.value);
            } else {
                self.results.push(&folder_of(&self.stage.folders, record.key)?, record.value);
            }
        }
        self.survey.iter_mut().try_for_each(|survey| survey.add(self.task.context(), &self.results))?;
        output.write(&mut self.results)
    }

    fn relay_printed(&mut self) {
        for (number, slot) in self.worker.printed.iter_mut().enumerate() {
            let (Some(pipe), mut text) = (slot.as_mut(), Vec::new()) else { continue };
            if pipe.take(READ_BYTES as u64).read_to_end(&mut text).is_ok_and(|count| count == 0) {
                *slot = None;
            }
            self.task.log(&text);
            if IS_CLIENT.load(Relaxed) && !text.is_empty() {
                // Nobody may be reading.
                _ = match number {
                    0 => io::stdout().write_all(&text).and_then(|()| io::stdout().flush()),
                    _ => io::stderr().write_all(&text),
                };
            }
        }
    }

    /// Also leaves the exception where the client finds it.
    fn failure(&mut self, body: &[u8]) -> Result<Error> {
        self.relay_printed();
        let (line, pickled) =
            body.split_at(body.iter().position(|&byte| byte == b'\n').unwrap_or(body.len()));
        let Failed { text, may_heal, file, position } = serde_json::from_slice(line)?;
        let context = self.task.context();
        let mut error = error!(Task, "{text}");
        match (file.and_then(|number| self.files.get(number)), position) {
            (Some((file, types)), Some(position)) => {
                let mut culprit = Batch::of(*types);
                culprit.set_file(Some(file.clone()));
                culprit.mark(position, 0..0, 0..0);
                error =
                    culprit.records().fold(error, |error, record| Place::of(record).blame(context, error));
            }
            (Some((file, _)), None) => error = error.context(file),
            (None, _) => {}
        }
        let report = [json!({ "text": error.to_string() }).to_string().as_bytes(), pickled].concat();
        let path = self.stage.run.failures().join(&self.task.attempt().task().to_string());
        // Without it, the client raises an error of its own with the same text.
        _ = context.storage().write(&path, &report, &CreateOptions::overwriting());
        Ok(if may_heal { error } else { error.permanent() })
    }

    fn death(&mut self) -> Error {
        if let Err(stopped) = self.task.cancel().check() {
            return stopped;
        }
        self.worker.wait_from(Instant::now());
        self.relay_printed();
        let status = self.worker.child.try_wait().ok().flatten();
        let how = status.map_or("closed its socket".into(), howdah_streaming::describe);
        let (python, host) = (self.worker.executable.display(), host::host_name());
        if !self.worker.has_greeted && status.is_some_and(|status| status.code().is_some()) {
            return error!(
                Config,
                "{python} on {host} {how} at its start; install Howdah for it, or set {EXECUTABLE}"
            );
        }
        error!(Task, "the Python worker (process {} on {host}) {how}", self.worker.child.id())
    }
}

fn folder_of(fields: &[String], values: &[u8]) -> Result<Vec<u8>> {
    let mut folder = Vec::new();
    for (field, value) in fields.iter().zip(serde_json::from_slice::<Vec<Option<String>>>(values)?) {
        folder.extend((!folder.is_empty()).then_some(b'/'));
        write_folder_name(&mut folder, field, value.as_ref().map(String::as_bytes))?;
    }
    Ok(folder)
}
