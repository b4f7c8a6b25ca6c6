//! What every verb works with: storage, stdout, and the complaints that make the exit status.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};

use howdah_core::fs::Storage;
use howdah_core::{Context, Error, ErrorKind, Result, ResultExt, keys};
use indicatif::ProgressBar;
use parking_lot::Mutex;
use serde_json::Value;

use super::guard::Guard;
use crate::cli::output::Output;

pub struct Shell<'a> {
    pub context: &'a Context,
    pub storage: Storage<'a>,
    /// Resolves the operands that Hadoop takes as local whatever the default file system is.
    pub local: Context,
    pub guard: Guard<'a>,
    pub verb: &'static str,
    /// Hidden until a copy has run for a while.
    pub bar: ProgressBar,
    output: Output,
    stdout: Mutex<BufWriter<File>>,
    rows: Mutex<Option<Vec<Value>>>,
    has_failed: AtomicBool,
}

pub fn to_stderr(text: impl Display) {
    drop(io::stderr().write_all(format!("{text}\n").as_bytes()));
}

impl<'a> Shell<'a> {
    pub fn new(context: &'a Context, verb: &'static str, output: Output) -> Result<Self> {
        let mut conf = context.conf().clone();
        for key in [keys::DEFAULT_FS, keys::MOUNTS, keys::WORKING_DIR] {
            conf.unset(key);
        }
        // The standard handle would search every block for its last line end.
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        Ok(Self {
            context,
            storage: context.storage(),
            local: context.with_conf(conf),
            guard: Guard::new(context),
            verb,
            bar: ProgressBar::hidden(),
            output,
            stdout: Mutex::new(BufWriter::with_capacity(64 << 10, stdout)),
            rows: Mutex::default(),
            has_failed: AtomicBool::new(false),
        })
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.on_stdout(|stdout| stdout.write_all(bytes))
    }

    pub fn flush(&self) -> Result<()> {
        self.on_stdout(Write::flush)
    }

    fn on_stdout(&self, call: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<()> {
        match call(&mut self.stdout.lock()) {
            // A reader that has had enough is no failure, and nothing more need be fetched for it.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                std::process::exit(self.has_failed().into())
            }
            written => written.context(|| "cannot write to stdout"),
        }
    }

    /// Makes the verb's result a JSON array under `--json`, even if no row follows.
    pub fn start_report(&self) {
        *self.rows.lock() = self.output.is_json().then(Vec::new);
    }

    /// Prints a line of a report that JSON does without.
    pub fn line(&self, text: impl Display) -> Result<()> {
        if self.output.is_json() { Ok(()) } else { self.on_stdout(|stdout| writeln!(stdout, "{text}")) }
    }

    /// Prints `text` as it is, or adds a row to the JSON array.
    pub fn row(&self, json: impl FnOnce() -> Value, text: impl Display) -> Result<()> {
        match &mut *self.rows.lock() {
            Some(rows) => rows.push(json()),
            None => self.on_stdout(|stdout| write!(stdout, "{text}"))?,
        }
        Ok(())
    }

    pub fn say(&self, text: impl Display) {
        self.bar.suspend(|| to_stderr(text));
    }

    /// Reports trouble with one path. The verb goes on with the others, and fails in the end.
    pub fn complain(&self, error: &Error) {
        self.fail();
        if error.kind() != ErrorKind::Killed {
            // Keeps the order on a terminal. A stdout that fails is reported at the end.
            drop(self.stdout.lock().flush());
            self.say(format_args!("{}: {error}", self.verb));
        }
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

    /// Ends the output, and tells whether anything failed.
    pub fn finish(self) -> Result<bool> {
        self.guard.finish();
        self.flush()?;
        if let Some(rows) = self.rows.lock().take() {
            self.output.report(&rows, "")?;
        }
        Ok(self.has_failed())
    }
}
