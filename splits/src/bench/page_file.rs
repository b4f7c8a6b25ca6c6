//! The file that gets the page. It is checked before the runs, and replaced only by a whole page.

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use howdah_core::fs::{FsPath, Spared};
use howdah_core::{Context, Result, ResultExt, bail};
use tempfile::NamedTempFile;

/// Near the top of every page, whichever release wrote it.
const TITLE: &str = "<title>Split strategies compared</title>";
const HEAD_BYTES: u64 = 1024;

pub struct PageFile {
    path: PathBuf,
    /// A pipe or a device is written to, never replaced.
    is_device: bool,
}

impl PageFile {
    /// Refuses a file of `job`, a file that is no earlier page, and a folder that cannot be written.
    pub fn check(job: &Context, path: &Path) -> Result<Self> {
        if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return Ok(Self { path: path.into(), is_device: true });
        }
        let real = FsPath::local(path)?.resolved()?;
        let file = Self { path: real.path().into(), is_device: false };
        if file.path.exists() {
            if let Some(lost) = Spared::of_job(job)?.lost_with(&real)? {
                bail!(Usage, "the page would replace {lost}; name another file");
            }
            file.check_kind()?;
        }
        file.draft().map(|_| file)
    }

    fn check_kind(&self) -> Result<()> {
        let mut head = Vec::new();
        let read = File::open(&self.path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
        read.context(|| format!("cannot replace {}", self.path.display()))?;
        let is_blank_page = head.is_empty() && self.path.extension().is_some_and(|suffix| suffix == "html");
        if !is_blank_page && !String::from_utf8_lossy(&head).contains(TITLE) {
            bail!(
                Usage,
                "{} exists, and is not a page from `splits bench`; name a new file for the page, before the inputs",
                self.path.display()
            );
        }
        Ok(())
    }

    /// Hidden, so that no job takes it for input.
    fn draft(&self) -> Result<NamedTempFile> {
        let folder = self.path.parent().unwrap_or(&self.path);
        let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
        draft.context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn write(&self, page: &str) -> Result<()> {
        let place = || format!("cannot write {}", self.path.display());
        if self.is_device {
            return fs::write(&self.path, page).context(place);
        }
        let mut draft = self.draft()?;
        draft.write_all(page.as_bytes()).context(place)?;
        if let Ok(old) = self.path.metadata() {
            self.check_kind()?;
            draft.as_file().set_permissions(old.permissions()).context(place)?;
        }
        draft.persist(&self.path).map(drop).context(place)
    }
}
