//! Carrying out copies: many files at once, none ever seen half written, and sources removed only when safe.

use std::collections::HashMap;
use std::fs::File;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use howdah_core::fs::{CreateOptions, FileKind, FileStatus, FsPath};
use howdah_core::{Cancel, ErrorKind, Result, ResultExt, bail, resources};

use crate::Progress;
use crate::paths::{Entry, Place, Side, exists, not_a_folder, shown_below};
use crate::session::Session;
use crate::streams::{Piece, pump_pieces};

/// Small files wait on round trips, not on cores.
const USUAL_THREADS: u64 = 8;
const MAX_THREADS: usize = 256;
/// What one copy may hold in read-ahead and upload buffers.
const MEMORY_PER_THREAD: u64 = 64 << 20;
const BETWEEN_REPORTS: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Default)]
pub struct CopyOptions {
    pub overwrites: bool,
    /// Keeps modes, and on local disk times too.
    pub preserves: bool,
    pub removes_source: bool,
    pub threads: Option<usize>,
    /// Where the target was looked for.
    pub to: Side,
}

struct FileCopy {
    pieces: Vec<Piece>,
    shown: String,
    target: FsPath,
    /// False where the folder is known to be new, which saves a call for each file.
    may_exist: bool,
    /// The index of the tree that it is part of.
    tree: Option<usize>,
}

/// One source with all below it.
struct Tree {
    top: Entry,
    files: Vec<FileStatus>,
    folders: Vec<(FileStatus, FsPath)>,
    is_whole: AtomicBool,
}

pub struct Transfer<'a> {
    session: &'a Session<'a>,
    options: CopyOptions,
    copies: Vec<FileCopy>,
    by_target: HashMap<FsPath, usize>,
    trees: Vec<Tree>,
    bytes: AtomicU64,
}

impl<'a> Transfer<'a> {
    pub fn new(session: &'a Session, options: CopyOptions) -> Self {
        Self {
            session,
            options,
            copies: Vec::new(),
            by_target: HashMap::new(),
            trees: Vec::new(),
            bytes: AtomicU64::new(0),
        }
    }

    /// Plans one file that is made of `pieces`.
    pub fn add_pieces(&mut self, pieces: Vec<Piece>, target: Place) -> Result<()> {
        let may_exist = target.status.is_some();
        self.note_write(&target.shown, &target.path)?;
        self.add(FileCopy { pieces, shown: target.shown, target: target.path, may_exist, tree: None })
    }

    fn note_write(&self, shown: &str, target: &FsPath) -> Result<()> {
        if self.options.to == Side::Local { Ok(()) } else { self.session.guard.note_write(shown, target) }
    }

    /// Of two sources with one target, the outcome is that of copying them in turn.
    fn add(&mut self, copy: FileCopy) -> Result<()> {
        match self.by_target.get(&copy.target) {
            Some(&earlier) if self.options.overwrites && !self.options.removes_source => {
                self.copies[earlier] = copy
            }
            Some(_) => return Err(exists(&copy.shown)),
            None => {
                self.by_target.insert(copy.target.clone(), self.copies.len());
                self.copies.push(copy);
            }
        }
        Ok(())
    }

    /// Plans the copy of a file, or of a folder with all in it.
    pub fn add_tree(&mut self, top: Entry, target: &Place) {
        let session = self.session;
        let tree = Some(self.trees.len());
        let may_exist = target.status.is_some();
        let mut files = Vec::new();
        let mut folders = Vec::new();
        // A file makes the folders above it, so only those that hold nothing need a call.
        let mut bare: Vec<FsPath> = Vec::new();
        let mut is_whole = session.walk(top.clone(), |entry| {
            let below = entry.path().relative_to(top.path()).unwrap_or_default();
            let shown =
                if below.is_empty() { target.shown.clone() } else { shown_below(&target.shown, below) };
            let target = target.path.join(below);
            if may_exist || below.is_empty() {
                self.note_write(&shown, &target)?;
            }
            bare.pop_if(|folder| target.relative_to(folder).is_some());
            if entry.is_folder() {
                if may_exist && session.storage.find(&target)?.is_some_and(|there| !there.is_folder()) {
                    return Err(not_a_folder(&shown));
                }
                bare.push(target.clone());
                folders.push((entry.status.clone(), target));
                return Ok(());
            }
            if entry.status.kind != FileKind::File && (!below.is_empty() || self.options.removes_source) {
                bail!(Unsupported, "`{}': Is a pipe, a device or a broken link", entry.shown);
            }
            files.push(entry.status.clone());
            self.add(FileCopy { pieces: vec![Piece::file(&entry.status)], shown, target, may_exist, tree })
        });
        for folder in &bare {
            is_whole &= session.attempt(session.storage.make_folder(folder, None)).is_some();
        }
        self.trees.push(Tree { top, files, folders, is_whole: is_whole.into() });
    }

    /// Renames where the storage can, and otherwise plans a copy, after which the source is removed.
    pub fn add_move(&mut self, source: Entry, target: &Place) -> Result<()> {
        let storage = self.session.storage;
        let from = source.path();
        let to = &target.path;
        self.note_write(&target.shown, to)?;
        if (from.scheme(), from.authority()) == (to.scheme(), to.authority())
            && storage.capabilities(to)?.atomic_rename
        {
            match storage.rename(from, to) {
                Err(error) if error.kind() == ErrorKind::Unsupported => {}
                Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(exists(&target.shown)),
                renamed => return renamed,
            }
        }
        self.add_tree(source, target);
        Ok(())
    }

    /// Copies all that was planned. Tells whether all of it arrived; the rest has been complained of.
    pub fn run(self) -> Result<bool> {
        if self.copies.is_empty() && self.trees.is_empty() {
            return Ok(true);
        }
        self.session.console.copy_started()?;
        let conf = self.session.context.conf();
        let usual = (resources::memory(conf)? / MEMORY_PER_THREAD).min(USUAL_THREADS) as usize;
        let threads = self.options.threads.unwrap_or(usual).clamp(1, MAX_THREADS);
        let (running, ended) = mpsc::channel();
        let done = AtomicUsize::new(0);
        let all_arrived = AtomicBool::new(true);
        std::thread::scope(|scope| {
            let transfer = &self;
            let done = &done;
            scope.spawn(move || transfer.report_progress(done, &ended));
            in_parallel(&self.copies, threads, |copy| {
                if self.session.attempt(self.copy(copy)).is_none() {
                    all_arrived.store(false, Ordering::Relaxed);
                    copy.tree.inspect(|&tree| self.trees[tree].is_whole.store(false, Ordering::Relaxed));
                }
                done.fetch_add(1, Ordering::Relaxed);
            });
            drop(running);
        });
        Cancel::interrupt().check()?;
        in_parallel(&self.trees, threads, |tree| {
            if !tree.is_whole.load(Ordering::Relaxed) || self.session.attempt(self.finish(tree)).is_none() {
                all_arrived.store(false, Ordering::Relaxed);
            }
        });
        Ok(all_arrived.into_inner())
    }

    fn report_progress(&self, done: &AtomicUsize, ended: &mpsc::Receiver<()>) {
        let started = Instant::now();
        let total_bytes = self.copies.iter().flat_map(|copy| &copy.pieces).map(Piece::len).sum();
        while ended.recv_timeout(BETWEEN_REPORTS) == Err(RecvTimeoutError::Timeout) {
            self.session.console.copy_progressed(&Progress {
                elapsed: started.elapsed(),
                bytes: self.bytes.load(Ordering::Relaxed),
                total_bytes,
                files: done.load(Ordering::Relaxed),
                total_files: self.copies.len(),
            });
        }
        self.session.console.copy_ended();
    }

    fn copy(&self, copy: &FileCopy) -> Result<()> {
        let storage = self.session.storage;
        let old = if copy.may_exist { storage.find(&copy.target)? } else { None };
        if old.as_ref().is_some_and(|old| old.is_folder() || !self.options.overwrites) {
            return Err(exists(&copy.shown));
        }
        // A device such as /dev/null is written to, never replaced.
        let is_device = old.as_ref().is_some_and(|old| old.kind != FileKind::File);
        if old.is_some() && !is_device {
            self.session.guard.check_replacement(&copy.shown, &copy.target, self.options.to)?;
        }
        let written = if storage.capabilities(&copy.target)?.atomic_rename && !is_device {
            self.write_then_rename(copy, old.is_some())
        } else {
            // An object store shows nothing of an unfinished file, so whatever is there is someone else's.
            let shows_drafts = self.session.context.file_system(copy.target.scheme())?.uploads().is_none();
            self.write(copy, &copy.target, self.options.overwrites).inspect_err(|error| {
                if shows_drafts && old.is_none() && error.kind() != ErrorKind::AlreadyExists {
                    drop(storage.delete(&copy.target, false));
                }
            })
        };
        written.map_err(
            |error| if error.kind() == ErrorKind::AlreadyExists { exists(&copy.shown) } else { error },
        )
    }

    fn write_then_rename(&self, copy: &FileCopy, replaces: bool) -> Result<()> {
        let storage = self.session.storage;
        let replaced_here = if replaces { storage.local_path(&copy.target)? } else { None };
        // A link is written through, as the file that it leads to is the one that others read.
        let target = match &replaced_here {
            Some(path) => FsPath::local(path.canonicalize().context(|| &copy.target)?)?,
            None => copy.target.clone(),
        };
        // Hidden, so that no job takes it for input, and unique, so that two copies never mix.
        let draft = target.join(&format!("../.{:016x}._COPYING_", fastrand::u64(..)));
        let written = self.write(copy, &draft, false).and_then(|()| Cancel::interrupt().check());
        written.inspect_err(|_| drop(storage.delete(&draft, false)))?;
        let renamed = match (replaces, replaced_here) {
            (false, _) => storage.rename(&draft, &target),
            (true, Some(_)) => {
                std::fs::rename(draft.path(), target.path()).context(|| format!("cannot replace {target}"))
            }
            (true, None) => {
                storage.delete(&target, false).inspect_err(|_| drop(storage.delete(&draft, false)))?;
                return storage
                    .rename(&draft, &target)
                    .context(|| format!("the new content is kept in {draft}"));
            }
        };
        renamed.inspect_err(|_| drop(storage.delete(&draft, false)))
    }

    fn write(&self, copy: &FileCopy, path: &FsPath, overwrite: bool) -> Result<()> {
        let session = self.session;
        let original = match &copy.pieces[..] {
            [Piece::File(original)] if self.options.preserves => Some(original),
            _ => None,
        };
        let mut create = CreateOptions::default();
        create.overwrite = overwrite;
        create.mode = original.and_then(|it| it.mode).map(|mode| mode & 0o1777);
        let mut file = session.storage.create(path, &create)?;
        pump_pieces(session.context, copy.pieces.clone(), |block| {
            self.bytes.fetch_add(block.len() as u64, Ordering::Relaxed);
            Ok(file.write_all(block)?)
        })?;
        Cancel::interrupt().check()?;
        file.finish()?;
        original.map_or(Ok(()), |original| self.keep_time(original, path))?;
        if self.options.removes_source { session.storage.sync(path) } else { Ok(()) }
    }

    fn keep_time(&self, original: &FileStatus, copy: &FsPath) -> Result<()> {
        set_time(self.session, copy, UNIX_EPOCH + Duration::from_millis(original.modified)).map(drop)
    }

    fn finish(&self, tree: &Tree) -> Result<()> {
        let session = self.session;
        for (original, copy) in tree.folders.iter().rev().filter(|_| self.options.preserves) {
            self.keep_time(original, copy)?;
            original.mode.map_or(Ok(()), |mode| session.storage.set_mode(copy, mode & 0o1777))?;
        }
        if !self.options.removes_source {
            return Ok(());
        }
        let top = Entry { status: session.storage.status(tree.top.path())?, ..tree.top.clone() };
        let mut copied = tree.files.iter();
        let mut is_same = true;
        let is_listed = session.walk(top, |Entry { status: now, .. }| {
            let matches = |then: &FileStatus| {
                (&then.path, then.len, &then.version) == (&now.path, now.len, &now.version)
            };
            is_same &= now.is_folder() || copied.next().is_some_and(matches);
            Ok(())
        });
        if !is_listed || !is_same {
            bail!(Changed, "`{}': Changed while it was copied, so it is not removed", tree.top.shown);
        }
        session.storage.delete(tree.top.path(), true)
    }
}

/// Sets the time of the last change, and tells whether the storage can: only local disk does.
pub fn set_time(session: &Session, path: &FsPath, time: SystemTime) -> Result<bool> {
    let Some(local) = session.storage.local_path(path)? else { return Ok(false) };
    File::open(local)
        .and_then(|file| file.set_modified(time))
        .context(|| format!("cannot set the time of {path}"))?;
    Ok(true)
}

/// Stops taking items on an interrupt.
fn in_parallel<T: Sync>(items: &[T], threads: usize, work: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    let serve = || {
        while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed))
            && !Cancel::interrupt().is_requested()
        {
            work(item);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads.min(items.len()) {
            // If the system refuses a thread, the others do its share.
            drop(std::thread::Builder::new().spawn_scoped(scope, serve));
        }
        serve();
    });
}
