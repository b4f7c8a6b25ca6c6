//! From the operating system's metadata to a [`FileStatus`].

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use howdah_core::fs::{FileKind, FileStatus, FsPath, Stamp};

pub struct Describer {
    block_size: u64,
}

/// Names by number. Each look-up may go to a directory server, so a process makes it once.
struct Names(Mutex<BTreeMap<u32, String>>);

static USERS: Names = Names(Mutex::new(BTreeMap::new()));
static GROUPS: Names = Names(Mutex::new(BTreeMap::new()));

impl Names {
    fn get(&self, id: u32, look_up: impl FnOnce() -> Option<String>) -> Option<String> {
        Some(
            self.0
                .lock()
                .ok()?
                .entry(id)
                .or_insert_with(|| look_up().unwrap_or_else(|| id.to_string()))
                .clone(),
        )
    }
}

/// Changes when a file is written to or replaced, and is the same on every machine that mounts it.
pub fn version(metadata: &Metadata) -> String {
    format!("{:x}-{:x}.{:x}", metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

/// No program can set the time of a file's last change of status, so this also shows a write that hides its time.
pub fn stamp(metadata: &Metadata) -> Stamp {
    let (seconds, nanos) = (metadata.ctime(), metadata.ctime_nsec());
    let mut stamp = Stamp::new(format!("{}-{seconds:x}.{nanos:x}-{:x}", version(metadata), metadata.ino()));
    // The kernel's clock for files ticks at least 100 times a second, but some file systems store every other second.
    let tick = if nanos == 0 { Duration::from_secs(2) } else { Duration::from_millis(11) };
    let changed = UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanos as u32);
    stamp.settles_in = tick.saturating_sub(changed.elapsed().unwrap_or_default());
    stamp
}

impl Describer {
    pub fn new(block_size: u64) -> Self {
        Self { block_size }
    }

    /// `own` describes the path itself. A link is followed, and is special if it leads nowhere.
    pub fn describe(&self, path: FsPath, own: Metadata) -> FileStatus {
        let metadata = if own.is_symlink() { fs::metadata(path.path()).unwrap_or(own) } else { own };
        let (kind, len) = match metadata.file_type() {
            kind if kind.is_file() => (FileKind::File, metadata.len()),
            kind if kind.is_dir() => (FileKind::Folder, 0),
            _ => (FileKind::Special, 0),
        };
        let text = |name: &OsStr| name.to_string_lossy().into_owned();
        let (user, group) = (metadata.uid(), metadata.gid());
        let mut status = FileStatus::new(path, kind, len);
        status.modified =
            u64::try_from(metadata.mtime().saturating_mul(1000) + metadata.mtime_nsec() / 1_000_000)
                .unwrap_or(0);
        status.block_size = self.block_size;
        status.version = (kind == FileKind::File).then(|| version(&metadata));
        status.owner = USERS.get(user, || uzers::get_user_by_uid(user).map(|found| text(found.name())));
        status.group = GROUPS.get(group, || uzers::get_group_by_gid(group).map(|found| text(found.name())));
        status.mode = Some(metadata.mode() & 0o7777);
        status.replication = Some(1);
        status
    }
}
