//! One run of a flow at a time. Its turn also tells a pruning which results to spare.
//!
//! The holder of the highest-numbered file has the turn. A file appears only if its number is free, so this needs
//! no lock of the storage's.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use howdah_core::fs::{CreateOptions, FileStatus, FsPath};
use howdah_core::job::now;
use howdah_core::{Cancel, ErrorKind, Owner, Result, bail, stored};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Cache, VERSION};
use crate::digest::Digest;

const BETWEEN_SIGNS: Duration = Duration::from_secs(10);
/// A holder on another machine that has not written its file for this long is taken for dead.
const SILENCE_MILLIS: u64 = 90_000;
/// A file that cannot be read is being written, unless it has been so for this long.
const TORN_MILLIS: u64 = 5_000;

#[derive(Serialize, Deserialize)]
struct Holder {
    owner: Owner,
    needs: BTreeSet<Digest>,
}

/// What a flow's last turn says.
pub(super) enum Standing {
    Free,
    /// With the names that it needs, if they can be read.
    Held(Option<BTreeSet<Digest>>),
}

pub struct Turn {
    shared: Arc<Shared>,
    signs: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

struct Shared {
    cache: Cache,
    folder: FsPath,
    number: u64,
    holder: Mutex<Holder>,
}

impl Shared {
    fn write(&self, change: impl FnOnce(&mut Holder)) -> Result<()> {
        let mut holder = self.holder.lock();
        change(&mut holder);
        self.cache.write(&file_of(&self.folder, self.number), &*holder)
    }
}

fn file_of(folder: &FsPath, number: u64) -> FsPath {
    folder.join(&format!("turn-{number}"))
}

impl Cache {
    fn turns(&self, folder: &FsPath) -> Result<Vec<(u64, FileStatus)>> {
        let numbered = |file: FileStatus| Some((file.path.name().strip_prefix("turn-")?.parse().ok()?, file));
        let mut turns: Vec<_> = self.list(folder)?.into_iter().filter_map(numbered).collect();
        turns.sort_by_key(|&(number, _)| number);
        Ok(turns)
    }

    /// The number of the last turn at the flow in `folder`, and how it stands.
    pub(super) fn standing(&self, folder: &FsPath) -> Result<(u64, Standing)> {
        let Some((number, file)) = self.turns(folder)?.pop() else { return Ok((0, Standing::Free)) };
        let silence = now().saturating_sub(file.modified);
        let standing = match self.read::<Holder>(&file.path)? {
            None if silence < TORN_MILLIS => Standing::Held(None),
            Some(Holder { owner, needs })
                if !owner.is_dead() && (owner.is_here() || silence < SILENCE_MILLIS) =>
            {
                Standing::Held(Some(needs))
            }
            // The file may have been rewritten since it was listed.
            None if self.turns(folder)?.last() != Some(&(number, file)) => Standing::Held(None),
            _ => Standing::Free,
        };
        Ok((number, standing))
    }
}

impl Turn {
    /// Waits until no other run has the flow. `waiting` is called while one does.
    pub fn take(cache: &Cache, flow: &str, stop: &Cancel, waiting: impl Fn()) -> Result<Self> {
        let (storage, folder) = (cache.context.storage(), cache.flow_folder(flow));
        let holder = Holder { owner: Owner::current().clone(), needs: BTreeSet::new() };
        let (json, mut number) = (stored::to_json(VERSION, &holder)?, 0);
        stop.poll(Duration::MAX, || {
            let (last, Standing::Free) = cache.standing(&folder)? else {
                waiting();
                return Ok(false);
            };
            number = last + 1;
            match storage.write(&file_of(&folder, number), &json, &CreateOptions::default()) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
                written => written?,
            }
            // The number may be one that a later holder had cleared away.
            let mut turns = cache.turns(&folder)?;
            let is_last = turns.pop().is_some_and(|(last, _)| last == number);
            turns.iter().try_for_each(|(_, file)| storage.delete(&file.path, false)).map(|()| is_last)
        })?;
        let shared = Arc::new(Shared { cache: cache.clone(), folder, number, holder: Mutex::new(holder) });
        let ((sender, receiver), own) = (mpsc::channel(), shared.clone());
        let signs = std::thread::Builder::new().name("howdah-turn".into()).spawn(move || {
            while receiver.recv_timeout(BETWEEN_SIGNS) == Err(RecvTimeoutError::Timeout) {
                // If this keeps failing, another run takes over, and `check` says so.
                drop(own.write(|_| {}));
            }
        })?;
        Ok(Self { shared, signs: Some((sender, signs)) })
    }

    /// Call it before looking for these results. A pruning then either sees the need, or has hidden them already.
    pub fn need(&self, names: BTreeSet<Digest>) -> Result<()> {
        self.shared.write(|holder| holder.needs.extend(names))
    }

    /// Fails if another run has taken this one for dead.
    pub fn check(&self) -> Result<()> {
        if self
            .shared
            .cache
            .turns(&self.shared.folder)?
            .pop()
            .is_none_or(|(last, _)| last != self.shared.number)
        {
            bail!(Changed, "another run has taken the flow over");
        }
        Ok(())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some((sender, signs)) = self.signs.take() {
            drop(sender);
            drop(signs.join());
        }
        // A turn that is not given up ends with its process.
        drop(self.shared.write(|holder| *holder = Holder { owner: Owner::NOBODY, needs: BTreeSet::new() }));
    }
}
