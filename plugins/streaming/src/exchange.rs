//! Feeds a child and drains it on one thread, which waits for all of its pipes at once.

use std::io::{self, PipeReader, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use howdah_core::record::{Batch, RecordSink};
use howdah_core::{Error, Result, ResultExt, Task, bail, error, keys};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::child::{Child, Launch, Pipes, describe};
use crate::keys::{EXIT_IS_FAILURE, JOIN_DELAY};
use crate::protocol::Decoder;
use crate::reporter::Reporter;
use crate::unread::{EarlyExit, MAX_UNREAD, Outcome};
use crate::warnings::{Warnings, quote};

/// Stderr shows that a child is alive, but this much of it and nothing else shows that it is stuck.
const MAX_STDERR_ALONE: u64 = 256 << 20;
/// How long stderr may stay open after the child has exited and stdout has closed.
const STDERR_GRACE: Duration = Duration::from_secs(1);
/// A program's first read may take this much, and so all of a small input.
const READ_AHEAD: usize = 64 << 10;

/// Most programs read and write 4 KiB at a time, and waking this thread for each would slow them down.
/// So after a round that moved less than this, it lets the pipes fill and empty for a moment.
const TRICKLE: usize = 32 << 10;
const NAP: Timespec = Timespec { tv_sec: 0, tv_nsec: 1_000_000 };

/// How strictly a child is judged.
pub struct Rules {
    pub timeout: Option<Duration>,
    pub join_delay: Option<Duration>,
    pub exit_is_failure: bool,
    pub early_exit: EarlyExit,
    pub warnings: Warnings,
}

/// One child at work.
pub struct Exchange<'a> {
    /// Such as "the mapper `cat`".
    name: &'a str,
    task: &'a Task,
    rules: &'a Rules,
    decoder: &'a Decoder,
    output: &'a mut dyn RecordSink,
    child: Child,
    pipes: Pipes,
    reporter: Reporter<'a>,
    /// Its buffer holds the output that is not yet decoded.
    batch: Batch,
    decode_at: usize,
    records: u64,
    unread: u64,
    stderr_alone: u64,
    /// The bytes that went either way since the last wait. Plenty, as long as the child can take more.
    moved: usize,
}

impl<'a> Exchange<'a> {
    pub fn start(
        (name, rules, decoder): (&'a str, &'a Rules, &'a Decoder),
        launch: &Launch,
        task: &'a Task,
        output: &'a mut dyn RecordSink,
    ) -> Result<Self> {
        let reporter = Reporter::new(task, &rules.warnings)?;
        let (child, pipes) = Child::spawn(launch, task.cancel())?;
        Ok(Self {
            name,
            task,
            rules,
            decoder,
            output,
            child,
            pipes,
            reporter,
            batch: Batch::default(),
            decode_at: Batch::TARGET_BYTES,
            records: 0,
            unread: 0,
            stderr_alone: 0,
            moved: TRICKLE,
        })
    }

    /// Sends all of `bytes`, draining the child meanwhile. Returns false once more input can change nothing.
    pub fn send(&mut self, mut bytes: &[u8]) -> Result<bool> {
        while !bytes.is_empty() && self.pipes.stdin.is_some() {
            if self.wait()?
                && let Some(stdin) = &mut self.pipes.stdin
            {
                match stdin.write(bytes) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    written => {
                        let written = written?;
                        self.moved += if written == bytes.len() { TRICKLE } else { written };
                        (bytes, self.stderr_alone) = (&bytes[written..], 0);
                    }
                }
            }
        }
        self.unread += bytes.len() as u64;
        Ok(self.unread <= MAX_UNREAD)
    }

    /// As [`send`](Self::send), for the first bytes. If they are few, the last is sent once the others are read.
    ///
    /// `head -1` would take a small input in one read, and so seem to have used it. This way it leaves a byte.
    pub fn send_in_step(&mut self, bytes: &[u8]) -> Result<bool> {
        let Some((&last, front)) = bytes.split_last().filter(|_| bytes.len() <= READ_AHEAD) else {
            return self.send(bytes);
        };
        self.pipes.narrow_stdin(true);
        self.send(front)?;
        let wants_more = self.send(&[last]);
        self.pipes.narrow_stdin(false);
        wants_more
    }

    /// Ends the input, drains the child to its end, and judges it.
    pub fn finish(mut self) -> Result<()> {
        self.pipes.stdin = None;
        while self.pipes.stdout.is_some() || self.pipes.stderr.is_some() || self.pipes.running.is_some() {
            self.wait()?;
        }
        self.reporter.take(&[])?;
        let (name, status) = (self.name, self.child.reap()?);
        self.task.cancel().check()?;
        if !status.success() {
            let hint = if self.child.is_bare_script { "; it has no #! line, so /bin/sh ran it" } else { "" };
            let failure = error!(Task, "{name} {}{hint}", describe(status));
            if self.rules.exit_is_failure {
                return Err(if matches!(status.code(), Some(126 | 127)) {
                    failure.permanent()
                } else {
                    failure
                });
            }
            self.task.log(format!("howdah: {failure}, which {EXIT_IS_FAILURE} allows\n").as_bytes());
        }
        self.decode(true)?;
        let unread = self.unread + self.bytes_in_stdin()?;
        if unread == 0 {
            return Ok(());
        }
        let complaint = |name: &str| self.rules.early_exit.complaint(name);
        match self.rules.early_exit.judge(unread, self.records) {
            Outcome::Refused => return Err(error!(Task, "{}", complaint(name)).permanent()),
            Outcome::Warned => {
                self.rules.warnings.add(self.task, &complaint(&quote(name)), &complaint("a mapper"))
            }
            Outcome::Allowed => {}
        }
        self.task.counter("Streaming", "Commands that left input unread")?.add(1);
        Ok(())
    }

    fn bytes_in_stdin(&self) -> Result<u64> {
        Ok(rustix::io::ioctl_fionread(&self.pipes.unread)?)
    }

    /// Waits for any pipe, and drains those that are ready. Returns whether stdin has room.
    fn wait(&mut self) -> Result<bool> {
        self.task.cancel().check()?;
        let Pipes { stdin, stdout, stderr, running, .. } = &self.pipes;
        if std::mem::take(&mut self.moved) < TRICKLE
            && let Some(running) = running.as_ref().filter(|_| self.pipes.are_large)
        {
            _ = poll(&mut [PollFd::new(running, PollFlags::IN)], Some(&NAP));
        }
        let patience = match (running, stdout) {
            (Some(_), _) => self.rules.timeout,
            (None, Some(_)) => self.rules.join_delay.or(self.rules.timeout),
            (None, None) => Some(STDERR_GRACE),
        };
        let readers =
            [stdout, stderr, running].map(|pipe| pipe.as_ref().map(|open| (open.as_fd(), PollFlags::IN)));
        let all =
            [stdin.as_ref().map(|open| (open.as_fd(), PollFlags::OUT)), readers[0], readers[1], readers[2]];
        let mut polled: Vec<PollFd<'_>> =
            all.iter().flatten().map(|&(fd, event)| PollFd::from_borrowed_fd(fd, event)).collect();
        let deadline = patience.and_then(|patience| Timespec::try_from(patience).ok());
        let waiting = self.bytes_in_stdin()?;
        if retry_on_intr(|| poll(&mut polled, deadline.as_ref())).map_err(io::Error::from)? == 0 {
            // No event tells of a child that reads what is left in the pipe.
            if self.bytes_in_stdin()? < waiting {
                return Ok(false);
            }
            return self.give_up(patience.unwrap_or_default()).map(|()| false);
        }
        let mut events = polled.iter().map(|fd| !fd.revents().is_empty());
        let [has_room, has_output, has_errors, has_exited] =
            all.map(|pipe| pipe.is_some() && events.next() == Some(true));
        if has_errors {
            self.drain_stderr()?;
        }
        if has_output {
            self.drain_stdout()?;
        }
        if has_exited {
            (self.pipes.running, self.pipes.stdin) = (None, None);
            if self.rules.exit_is_failure && !self.child.has_succeeded() {
                self.child.kill();
                self.pipes.stdout = None;
            }
        }
        Ok(has_room)
    }

    fn give_up(&mut self, waited: Duration) -> Result<()> {
        let (name, waited) = (self.name, waited.as_secs_f64());
        self.reporter.take(&[])?;
        if self.pipes.running.is_some() {
            bail!(
                Task,
                "{name} timed out: it neither read nor wrote for {waited} s; raise {} (0 lifts it)",
                keys::TASK_TIMEOUT
            );
        }
        if self.pipes.stdout.is_some() && self.rules.join_delay.is_none() {
            bail!(
                Task,
                "{name} exited, but a process that it started held its stdout for {waited} s; {JOIN_DELAY} ends that wait"
            );
        }
        (self.pipes.stdout, self.pipes.stderr) = (None, None);
        Ok(())
    }

    fn drain_stderr(&mut self) -> Result<()> {
        let mut bytes = Vec::with_capacity(64 << 10);
        let count = read_from(&mut self.pipes.stderr, &mut bytes)?;
        (self.moved, self.stderr_alone) = (self.moved + count, self.stderr_alone + count as u64);
        if self.stderr_alone > MAX_STDERR_ALONE {
            let megabytes = MAX_STDERR_ALONE >> 20;
            return Err(error!(
                Task,
                "{} wrote {megabytes} MiB to stderr without reading or writing a record", self.name
            )
            .permanent());
        }
        self.reporter.take(&bytes)
    }

    fn drain_stdout(&mut self) -> Result<()> {
        let data = self.batch.data_mut();
        data.reserve((2 * Batch::TARGET_BYTES).saturating_sub(data.len()).max(Batch::TARGET_BYTES / 2));
        self.moved += read_from(&mut self.pipes.stdout, data)?;
        self.stderr_alone = 0;
        if data.len() >= self.decode_at { self.decode(false) } else { Ok(()) }
    }

    fn decode(&mut self, at_end: bool) -> Result<()> {
        let data = std::mem::take(self.batch.data_mut());
        let rest = self.decoder.decode(&data, at_end, &mut self.batch).context(|| self.name)?;
        // Waiting for twice as much keeps the search for a long record's end linear.
        self.decode_at = Batch::TARGET_BYTES.max(2 * (data.len() - rest));
        let rest = data[rest..].to_vec();
        *self.batch.data_mut() = data;
        self.batch.set_types(self.decoder.types());
        self.records += self.batch.len() as u64;
        self.output.write(&mut self.batch)?;
        self.batch.clear();
        self.batch.data_mut().extend(rest);
        Ok(())
    }
}

/// Reads into the spare room of `buffer`, and closes the pipe at its end.
fn read_from(pipe: &mut Option<PipeReader>, buffer: &mut Vec<u8>) -> Result<usize> {
    let Some(open) = pipe else { return Ok(0) };
    let count = retry_on_intr(|| rustix::io::read(&open, spare_capacity(buffer)))
        .map_err(|errno| Error::from(io::Error::from(errno)))?;
    if count == 0 {
        *pipe = None;
    }
    Ok(count)
}
