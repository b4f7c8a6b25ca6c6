//! What a verb works with while it runs: storage, the console, and the complaints that make its status.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use howdah_core::fs::Storage;
use howdah_core::{Context, Error, ErrorKind, Result, ResultExt, bail, keys};
use parking_lot::Mutex;
use serde_json::Value;

use crate::guard::Guard;
use crate::{Action, Console, Status};

const BUFFER: usize = 64 << 10;

pub struct Session<'a> {
    pub context: &'a Context,
    pub storage: Storage<'a>,
    /// Resolves the operands that Hadoop takes as local whatever the default file system is.
    pub local: Context,
    pub guard: Guard<'a>,
    pub verb: &'static str,
    /// What the verb does, if it is not a stock one.
    pub action: Option<&'a Action>,
    pub console: &'a dyn Console,
    is_json: bool,
    pending: Mutex<Vec<u8>>,
    rows: Mutex<Option<Vec<Value>>>,
    has_failed: AtomicBool,
    is_reader_gone: AtomicBool,
}

impl Write for &Session<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Session::write(self, bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(Session::flush(self)?)
    }
}

impl<'a> Session<'a> {
    pub fn new(context: &'a Context, verb: &'static str, is_json: bool, console: &'a dyn Console) -> Self {
        let mut conf = context.conf().clone();
        for key in [keys::DEFAULT_FS, keys::MOUNTS, keys::WORKING_DIR] {
            conf.unset(key);
        }
        Self {
            context,
            storage: context.storage(),
            local: context.with_conf(conf),
            guard: Guard::new(context),
            verb,
            action: None,
            console,
            is_json,
            pending: Mutex::default(),
            rows: Mutex::default(),
            has_failed: AtomicBool::new(false),
            is_reader_gone: AtomicBool::new(false),
        }
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        if bytes.len() >= BUFFER {
            return self.flush().and_then(|()| self.send(bytes));
        }
        self.pending.lock().extend_from_slice(bytes);
        self.flush_if_full()
    }

    fn print(&self, text: impl Display) -> Result<()> {
        write!(self.pending.lock(), "{text}")?;
        self.flush_if_full()
    }

    fn flush_if_full(&self) -> Result<()> {
        let is_full = self.pending.lock().len() >= BUFFER;
        if is_full { self.flush() } else { Ok(()) }
    }

    pub fn flush(&self) -> Result<()> {
        let mut pending = self.pending.lock();
        if !pending.is_empty() {
            self.send(&pending)?;
            pending.clear();
        }
        Ok(())
    }

    fn send(&self, bytes: &[u8]) -> Result<()> {
        match self.console.write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                self.is_reader_gone.store(true, Ordering::Relaxed);
                bail!(Killed, "the output's reader has left")
            }
            written => written.context(|| "cannot write to stdout"),
        }
    }

    /// A reader that has had enough is no failure, and nothing more need be fetched for it.
    pub fn is_reader_gone(&self) -> bool {
        self.is_reader_gone.load(Ordering::Relaxed)
    }

    /// Makes the verb's result a JSON array under `--json`, even if no row follows.
    pub fn start_report(&self) {
        *self.rows.lock() = self.is_json.then(Vec::new);
    }

    /// Prints a line of a report that JSON does without.
    pub fn line(&self, text: impl Display) -> Result<()> {
        if self.is_json { Ok(()) } else { self.print(format_args!("{text}\n")) }
    }

    /// Prints `text` as it is, or adds a row to the JSON array.
    pub fn row(&self, json: impl FnOnce() -> Value, text: impl Display) -> Result<()> {
        match &mut *self.rows.lock() {
            Some(rows) => rows.push(json()),
            None => self.print(text)?,
        }
        Ok(())
    }

    pub fn say(&self, text: impl Display) {
        self.console.note(&text.to_string());
    }

    /// Reports trouble with one path. The verb goes on with the others, and fails in the end.
    pub fn complain(&self, error: &Error) {
        if error.kind() != ErrorKind::Killed {
            // Keeps the order on a terminal. An output that fails is reported at the end.
            drop(self.flush());
            self.console.error(&error.clone().context(self.verb));
        } else if self.is_reader_gone() {
            return;
        }
        self.fail();
    }

    pub fn attempt<T>(&self, result: Result<T>) -> Option<T> {
        result.inspect_err(|error| self.complain(error)).ok()
    }

    pub fn fail(&self) {
        self.has_failed.store(true, Ordering::Relaxed);
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    /// Ends the output.
    pub fn finish(self) -> Result<Status> {
        self.guard.finish();
        let rows = self.rows.lock().take().map(|rows| serde_json::to_string_pretty(&rows)).transpose()?;
        let written = rows.map_or(Ok(()), |json| self.write((json + "\n").as_bytes()));
        match written.and_then(|()| self.flush()) {
            Err(error) if !self.is_reader_gone() => Err(error),
            _ if self.has_failed() => Ok(Status::Failure),
            _ => Ok(Status::Success),
        }
    }
}
