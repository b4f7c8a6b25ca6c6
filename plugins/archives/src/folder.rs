//! The folder that an archive fills, and cannot leave.
//!
//! Every write goes through folders that are real, to a name that is new. So a symbolic link may point anywhere,
//! as a Python environment's does: nothing here follows one.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use howdah_core::{Configuration, Result, ResultExt, bail};

/// The most that one shipped archive may unpack to. By default `32g`.
pub const MAX_SIZE: &str = "howdah.archive.max-size";
/// The most files and folders that one shipped archive may hold. By default 1000000.
pub const MAX_ENTRIES: &str = "howdah.archive.max-entries";
const MAX_DEPTH: usize = 200;
/// Leaves out the set-id and sticky bits.
const PERMISSION_BITS: u32 = 0o777;

#[derive(Clone, Copy)]
pub struct Limits {
    bytes: u64,
    entries: u64,
}

impl Limits {
    pub fn new(conf: &Configuration) -> Result<Self> {
        Ok(Self {
            bytes: conf.size(MAX_SIZE)?.unwrap_or(32 << 30),
            entries: conf.parse(MAX_ENTRIES)?.unwrap_or(1_000_000),
        })
    }

    pub fn check(&self, bytes: u64, entries: u64) -> Result<()> {
        if bytes > self.bytes {
            bail!(Limit, "the archive unpacks to more than {} bytes; raise {MAX_SIZE}", self.bytes);
        }
        if entries > self.entries {
            bail!(Limit, "the archive has more than {} entries; raise {MAX_ENTRIES}", self.entries);
        }
        Ok(())
    }
}

/// An entry's name or a link's target, fit for a message.
pub fn shown(name: &[u8]) -> String {
    String::from_utf8_lossy(&name[..name.len().min(300)]).escape_debug().to_string()
}

pub struct Folder<'a> {
    root: &'a Path,
    limits: Limits,
    bytes: u64,
    entries: u64,
    /// The last parent that was found real. It stays so, since nothing replaces a folder.
    checked: PathBuf,
}

impl<'a> Folder<'a> {
    pub fn new(root: &'a Path, limits: Limits) -> Self {
        Self { root, limits, bytes: 0, entries: 0, checked: PathBuf::new() }
    }

    /// Counts towards the limits.
    pub fn count(&mut self, bytes: u64, entries: u64) -> Result<()> {
        (self.bytes, self.entries) = (self.bytes.saturating_add(bytes), self.entries + entries);
        self.limits.check(self.bytes, self.entries)
    }

    pub fn add_folder(&mut self, name: &[u8], mode: u32) -> Result<()> {
        let path = self.locate(name)?;
        if path == self.root {
            return Ok(());
        }
        self.make_real(&path)?;
        // The owner must be able to fill it, and later to remove it.
        Ok(fs::set_permissions(path, Permissions::from_mode(mode & PERMISSION_BITS | 0o700))?)
    }

    /// Writes a file, whose content must have exactly `len` bytes.
    pub fn add_file(&mut self, name: &[u8], mode: u32, len: u64, mut content: impl Read) -> Result<File> {
        self.count(len, 0)?;
        let mut file = File::create_new(self.vacate(name)?)?;
        let mut buffered = io::BufWriter::with_capacity(len.min(256 << 10) as usize, &mut file);
        if io::copy(&mut content.by_ref().take(len), &mut buffered)? < len || content.read(&mut [0])? > 0 {
            bail!(Corrupt, "its content does not have the stated {len} bytes");
        }
        buffered.into_inner().map_err(io::IntoInnerError::into_error)?;
        file.set_permissions(Permissions::from_mode(mode & PERMISSION_BITS | 0o400))?;
        Ok(file)
    }

    pub fn add_symbolic_link(&mut self, name: &[u8], target: &[u8]) -> Result<()> {
        Ok(symlink(OsStr::from_bytes(target), self.vacate(name)?)?)
    }

    pub fn add_hard_link(&mut self, name: &[u8], target: &[u8]) -> Result<()> {
        let place = || format!("it is a hard link to `{}`", shown(target));
        let original = self.locate(target).context(place)?;
        // tar stores a file that it is given twice as a link to itself.
        if original == self.locate(name)? && original.symlink_metadata().is_ok() {
            return Ok(());
        }
        let link = self.vacate(name)?;
        match original.read_link() {
            // Some systems would link to what a symbolic link points at.
            Ok(pointed_at) => symlink(pointed_at, link).context(place),
            Err(_) => fs::hard_link(original, link).context(place),
        }
    }

    /// The path for a name, with real folders all the way to it.
    fn locate(&mut self, name: &[u8]) -> Result<PathBuf> {
        let mut parts = Vec::new();
        for part in Path::new(OsStr::from_bytes(name)).components() {
            match part {
                Component::Normal(_) if parts.len() == MAX_DEPTH => {
                    bail!(Limit, "the name is more than {MAX_DEPTH} folders deep")
                }
                Component::Normal(part) => parts.push(part),
                Component::CurDir => {}
                _ => bail!(Corrupt, "a name that is absolute or holds `..` could lead outside the folder"),
            }
        }
        let Some((last, parents)) = parts.split_last() else { return Ok(self.root.to_owned()) };
        let mut path = self.root.to_owned();
        for parent in parents {
            path.push(parent);
            if !self.checked.starts_with(&path) && self.make_real(&path)? {
                self.count(0, 1)?;
            }
        }
        self.checked.clone_from(&path);
        Ok(path.join(last))
    }

    /// Makes a folder unless it is there, and says whether it is new.
    fn make_real(&self, path: &Path) -> Result<bool> {
        let name = || shown(path.strip_prefix(self.root).unwrap_or(path).as_os_str().as_bytes());
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => Ok(false),
            Ok(found) if found.is_symlink() => {
                bail!(Corrupt, "`{}` is a symbolic link, which could lead outside the folder", name())
            }
            Ok(_) => bail!(Corrupt, "`{}` is both a file and a folder", name()),
            Err(_) => Ok(fs::create_dir(path).map(|()| true)?),
        }
    }

    /// The path for a name, with nothing at it: of two entries with one name, the later wins.
    fn vacate(&mut self, name: &[u8]) -> Result<PathBuf> {
        let path = self.locate(name)?;
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => bail!(Corrupt, "it is both a file and a folder"),
            Ok(_) => fs::remove_file(&path)?,
            Err(_) => {}
        }
        Ok(path)
    }
}
