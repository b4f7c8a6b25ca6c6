//! A child's stderr: `reporter:` lines become counters and status, and the rest is its log.

use std::collections::HashMap;

use howdah_core::task::Counter;
use howdah_core::{Result, Task};

use crate::warnings::{Warnings, quote};

const FORMS: &str = "write counter:GROUP,NAME,WHOLE-NUMBER or status:TEXT";
/// An unended line is logged once it is this long.
const LONGEST_LINE: usize = 64 << 10;

pub struct Reporter<'a> {
    task: &'a Task,
    warnings: &'a Warnings,
    prefix: String,
    /// By `group,name`, as children often count once a record.
    counters: HashMap<String, Counter>,
    pending: Vec<u8>,
    is_mid_line: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(task: &'a Task, warnings: &'a Warnings) -> Result<Self> {
        let prefix = task.conf().get_or("stream.stderr.reporter.prefix", "reporter:")?;
        Ok(Self { task, warnings, prefix, counters: HashMap::new(), pending: Vec::new(), is_mid_line: false })
    }

    /// Takes what was read. No bytes mean that stderr has closed.
    pub fn take(&mut self, bytes: &[u8]) -> Result<()> {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend_from_slice(bytes);
        let ended = memchr::memrchr2(b'\n', b'\r', &pending).map_or(0, |last| last + 1);
        let whole =
            if bytes.is_empty() || pending.len() - ended > LONGEST_LINE { pending.len() } else { ended };
        let (mut log, mut status) = (Vec::new(), None);
        for line in pending[..whole].split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let starts_line =
                !std::mem::replace(&mut self.is_mid_line, !line.ends_with(b"\n") && !line.ends_with(b"\r"));
            let Some(report) = line.strip_prefix(self.prefix.as_bytes()).filter(|_| starts_line) else {
                if starts_line && self.is_near_report(line) {
                    self.warn(line);
                }
                log.extend_from_slice(line);
                continue;
            };
            let report = String::from_utf8_lossy(report);
            if let Some(text) = report.strip_prefix("status:") {
                status = Some(text.trim().to_owned());
            } else if !self.count(&report)? {
                log.extend([b"howdah: cannot make sense of ", line].concat());
                self.warn(line);
            }
        }
        self.task.log(&log);
        status.iter().for_each(|status| self.task.set_status(status));
        pending.drain(..whole);
        self.pending = pending;
        Ok(())
    }

    /// Whether a line is a report but for its case or its spaces.
    fn is_near_report(&self, line: &[u8]) -> bool {
        fn after<'a>(start: &str, text: &'a [u8]) -> Option<&'a [u8]> {
            let (front, rest) = text.trim_ascii_start().split_at_checked(start.len())?;
            front.eq_ignore_ascii_case(start.as_bytes()).then_some(rest)
        }
        let rest =
            after(self.prefix.trim_end_matches(':'), line).map(|rest| after(":", rest).unwrap_or(rest));
        rest.is_some_and(|rest| after("counter:", rest).or(after("status:", rest)).is_some())
    }

    #[cold]
    fn warn(&self, line: &[u8]) {
        let line = quote(String::from_utf8_lossy(line).trim_end());
        let text = format!("a command's line `{line}` was ignored; after `{}`, {FORMS}", quote(&self.prefix));
        self.warnings.add(self.task, &text, "more lines like that were ignored; see `howdah job -logs`");
    }

    fn count(&mut self, report: &str) -> Result<bool> {
        let parse = || {
            let (id, amount) = report.strip_prefix("counter:")?.trim().rsplit_once(',')?;
            Some((
                id,
                id.split_once(',').filter(|(_, name)| !name.contains(','))?,
                amount.trim().parse().ok()?,
            ))
        };
        let Some((id, (group, name), amount)) = parse() else { return Ok(false) };
        if !self.counters.contains_key(id) {
            self.counters.insert(id.to_owned(), self.task.counter(group, name)?);
        }
        self.counters[id].add(amount);
        Ok(true)
    }
}
