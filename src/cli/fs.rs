//! `howdah fs`: the file shell on this process's streams, with a progress bar.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use howdah_core::{Context, Error, Result, keys};
use howdah_shell::{Console, Progress, Shell};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::output::Output;

const BEFORE_BAR: Duration = Duration::from_secs(1);
const SECONDS_BETWEEN_LINES: u64 = 5;

pub fn run(context: &Context, words: &[String], output: Output) -> Result<ExitCode> {
    let terminal = Terminal {
        // The standard handle would search every block for its last line end.
        stdout: File::from(io::stdout().as_fd().try_clone_to_owned()?),
        bar: ProgressBar::hidden(),
        is_quiet: context.conf().flag(keys::QUIET, false)?,
        lines_shown: AtomicU64::new(0),
    };
    Shell::new(context).json(output.is_json()).run(words, &terminal).map(ExitCode::from)
}

struct Terminal {
    stdout: File,
    /// Hidden until a copy has run for a while.
    bar: ProgressBar,
    is_quiet: bool,
    lines_shown: AtomicU64,
}

impl Terminal {
    fn draw_bar(&self, progress: &Progress) -> Result<()> {
        if self.bar.is_hidden() {
            self.bar.set_style(ProgressStyle::with_template(match progress.total_bytes {
                Some(_) => "{bar:30} {binary_bytes} of {binary_total_bytes}, {binary_bytes_per_sec}, {msg}",
                None => "{binary_bytes}, {binary_bytes_per_sec}",
            })?);
            self.bar.set_length(progress.total_bytes.unwrap_or(0));
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_message(format!("{} of {} files", progress.files, progress.total_files));
        Ok(())
    }
}

impl Console for Terminal {
    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        (&self.stdout).write_all(bytes)
    }

    fn error(&self, error: &Error) {
        self.note(&error.to_string());
    }

    fn note(&self, line: &str) {
        self.bar.suspend(|| drop(io::stderr().write_all(format!("{line}\n").as_bytes())));
    }

    /// Other verbs leave nothing half done, so Ctrl-C may end them at once.
    fn copy_started(&self) -> Result<()> {
        self.bar.reset();
        self.lines_shown.store(0, Ordering::Relaxed);
        super::handle_interrupts()
    }

    /// A bar on a terminal, and otherwise a line now and then. A short copy shows nothing.
    fn copy_progressed(&self, progress: &Progress) {
        self.bar.set_position(progress.bytes);
        if self.is_quiet || progress.elapsed < BEFORE_BAR {
            return;
        }
        let has_terminal = io::stderr().is_terminal() && !ProgressDrawTarget::stderr().is_hidden();
        let lines_due = progress.elapsed.as_secs() / SECONDS_BETWEEN_LINES;
        let has_bar = has_terminal && self.draw_bar(progress).is_ok();
        if !has_bar && self.lines_shown.fetch_max(lines_due, Ordering::Relaxed) < lines_due {
            self.note(&progress.to_string());
        }
    }

    fn copy_ended(&self) {
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
    }
}
