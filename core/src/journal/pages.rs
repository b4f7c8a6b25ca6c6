//! A log on storage, in `log` under the job's staging folder.
//!
//! ```text
//! log/0, log/1, …   a page each: a line with its entries, then a line with its reports
//! log/summary       the first lines of the first pages, so that a worker that starts late reads one file
//! ```
//! A page appears whole, and only if its number is free. So whoever writes page N has read all before it, the
//! pages have one order for good, and no process needs a lock, a lease or a common clock.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use super::Page;
use crate::fs::{CreateOptions, FsPath, ReadOptions};
use crate::{Cancel, Context, ErrorKind, Result, ResultExt, bail, host, stored};

const VERSION: u32 = 1;
const SUMMARY: &str = "summary";
/// Fewer pages are read as quickly one by one.
const WORTH_SUMMING: u64 = 32;
/// About what a line of entries takes at most.
const ENTRIES_BYTES: u64 = 64 << 10;

/// How much of each page a reader wants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    Entries,
    Reports,
}

pub(super) struct Pages {
    context: Context,
    folder: FsPath,
    detail: Detail,
    /// How long a page that another machine has written may take to show.
    patience: Duration,
    can_rename: bool,
    /// The number of pages read or written.
    pub count: u64,
    first_lines: Vec<u8>,
}

impl Pages {
    pub fn new(context: &Context, staged: &FsPath, detail: Detail, patience: Duration) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            folder: staged.join("log"),
            detail,
            patience,
            can_rename: context.storage().capabilities(staged)?.atomic_rename,
            count: 0,
            first_lines: Vec::new(),
        })
    }

    fn next_path(&self) -> FsPath {
        self.folder.join(&self.count.to_string())
    }

    fn pass(&mut self, first_line: &[u8]) {
        self.first_lines.extend_from_slice(first_line);
        self.count += 1;
    }

    /// Gives `each` the pages that the summary holds. Call it first, if at all.
    pub fn read_summary(&mut self, mut each: impl FnMut(&Page)) -> Result<()> {
        let text = match self.context.storage().read(&self.folder.join(SUMMARY)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            text => text?,
        };
        // Its end may be missing while it is written.
        for line in text.split_inclusive(|&byte| byte == b'\n').take_while(|line| line.ends_with(b"\n")) {
            let Ok(page) = stored::from_json(VERSION, line) else { break };
            each(&page);
            self.pass(line);
        }
        Ok(())
    }

    pub fn write_summary(&self) -> Result<()> {
        if self.count < WORTH_SUMMING {
            return Ok(());
        }
        self.context.storage().write(
            &self.folder.join(SUMMARY),
            &self.first_lines,
            &CreateOptions::overwriting(),
        )
    }

    /// The next page, if this machine sees it. One that is damaged counts as empty, and its tasks run again.
    pub fn read_next(&mut self) -> Result<Option<Page>> {
        let mut read = Ok(None);
        // Without a rename, some storage may show a page that is still being written.
        Cancel::default().poll(if self.can_rename { Duration::ZERO } else { self.patience }, || {
            read = self.parse_next();
            Ok(!read.as_ref().is_err_and(|error| error.kind() == ErrorKind::Corrupt))
        })?;
        let (line, page) = match read {
            Ok(None) => return Ok(None),
            Ok(Some(read)) => read,
            Err(error) if error.kind() == ErrorKind::Corrupt => (line_of(&Page::default())?, Page::default()),
            Err(error) => return Err(error),
        };
        self.pass(&line);
        Ok(Some(page))
    }

    fn parse_next(&self) -> Result<Option<(Vec<u8>, Page)>> {
        let path = self.next_path();
        let expected_end = (self.detail == Detail::Entries).then_some(ENTRIES_BYTES);
        let mut lines = [Vec::new(), Vec::new()];
        let wanted = if self.detail == Detail::Entries { 1 } else { 2 };
        let read =
            self.context.storage().open(&path, &ReadOptions { expected_end, ..ReadOptions::default() });
        let read = read.map(BufReader::new).and_then(|mut file| {
            lines[..wanted].iter_mut().try_for_each(|line| Ok(file.read_until(b'\n', line).map(drop)?))
        });
        match read {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read?,
        }
        let [mut entries, reports] = lines;
        let mut page: Page = stored::from_json(VERSION, &entries).context(|| &path)?;
        entries.extend((!entries.ends_with(b"\n")).then_some(b'\n'));
        // Every reader must take the same entries. An attempt whose report is damaged is voided before the commit.
        page.reports = stored::from_json(VERSION, &reports).unwrap_or_default();
        Ok(Some((entries, page)))
    }

    /// Makes `page` the next one. If another process was first, gives its page instead.
    pub fn offer(&mut self, page: &Page) -> Result<Option<Page>> {
        let first_line = line_of(page)?;
        match self.create(&[&first_line[..], &line_of(&page.reports)?].concat()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return created.map(|()| self.pass(&first_line)).map(|()| None),
        }
        let mut theirs = None;
        Cancel::default()
            .poll(self.patience, || self.read_next().map(|read| theirs = read).map(|()| theirs.is_some()))?;
        if theirs.is_none() {
            bail!(Io, "{} cannot see {}", host::host_name(), self.next_path());
        }
        // A request that was sent twice meets its own page.
        Ok(theirs.filter(|_| !self.first_lines.ends_with(&first_line)))
    }

    fn create(&self, bytes: &[u8]) -> Result<()> {
        let storage = self.context.storage();
        if !self.can_rename {
            return storage.write(&self.next_path(), bytes, &CreateOptions::default());
        }
        let draft = self.folder.join(&format!("draft-{:x}", fastrand::u64(..)));
        storage.write(&draft, bytes, &CreateOptions::default())?;
        // The staging folder's removal takes any draft that is left.
        storage.rename(&draft, &self.next_path()).inspect_err(|_| drop(storage.delete(&draft, false)))
    }
}

fn line_of(content: &impl serde::Serialize) -> Result<Vec<u8>> {
    let mut line = stored::to_json(VERSION, content)?;
    line.push(b'\n');
    Ok(line)
}
