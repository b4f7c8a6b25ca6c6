//! Blocking calls on any path: picks the file system, and names the path in every error.

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::TryStreamExt;

use super::mounts::Mounts;
use super::streams::{Reading, Writing};
use super::{
    BlockLocation, ByteReader, ByteWriter, Capabilities, CreateOptions, Depth, FileStatus, FileSystem,
    FsPath, ReadOptions,
};
use crate::base::error::unless_missing;
use crate::{Context, Result, ResultExt, bail, block_on, host, keys};

const COPY_BUFFER: usize = 1 << 20;
/// How many folders are worth a thread that lists them, and the most such threads.
const LISTERS: (usize, usize) = (16, 8);

/// Every registered file system behind one set of blocking calls. See [`FileSystem`] for their contracts.
#[derive(Clone, Copy)]
pub struct Storage<'a> {
    context: &'a Context,
}

impl Context {
    /// Blocking access to every registered file system.
    pub fn storage(&self) -> Storage<'_> {
        Storage { context: self }
    }

    /// The file system that serves `scheme`. One instance serves all of its authorities.
    pub fn file_system(&self, scheme: &str) -> Result<Arc<dyn FileSystem>> {
        self.shared_plugin(scheme)
    }
}

impl Storage<'_> {
    fn of(&self, path: &FsPath) -> Result<Arc<dyn FileSystem>> {
        self.context.file_system(path.scheme()).context(|| path)
    }

    fn call<T>(
        &self,
        action: &str,
        path: &FsPath,
        call: impl AsyncFnOnce(&dyn FileSystem) -> Result<T>,
    ) -> Result<T> {
        block_on(call(&*self.of(path)?)).context(|| format!("cannot {action} {path}"))
    }

    /// Resolves a user's path against `fs.defaultFS`, the working folder and the mount table.
    pub fn qualify(&self, text: &str) -> Result<FsPath> {
        Ok(self.mounts()?.for_text(text).resolve(self.qualify_unmounted(text)?))
    }

    /// As [`qualify`](Self::qualify) without the mount table: the name that the user knows, for display.
    pub fn qualify_unmounted(&self, text: &str) -> Result<FsPath> {
        match self.past_links(text)? {
            Some((folder, rest)) => Ok(folder.join(rest)),
            None => self.qualify_as_text(text, || self.working_folder()),
        }
    }

    /// Whether the real path `path` lies in a folder that the mount table stands in for other storage.
    #[doc(hidden)]
    pub fn is_in_mounted_folder(&self, path: &FsPath) -> Result<bool> {
        let holds = |folder: &FsPath| folder.resolved().is_ok_and(|real| path.relative_to(&real).is_some());
        Ok(self.mounts()?.entries().any(|(_, folder)| holds(folder)))
    }

    /// On local disk, `link/..` is the folder above the link's target. If `text` holds such a step, this gives
    /// the folder that the last one reaches, and the text after it.
    fn past_links<'t>(&self, text: &'t str) -> Result<Option<(FsPath, &'t str)>> {
        let mut reached: Option<(FsPath, usize)> = None;
        for (at, step) in text.match_indices("/..") {
            let end = at + step.len();
            if at == 0 || !matches!(text[end..].chars().next(), None | Some('/')) {
                continue;
            }
            let before = match &reached {
                Some((folder, from)) => folder.join(&text[*from..at]),
                None => self.qualify_as_text(&text[..at], || self.working_folder())?,
            };
            let mounted = self.mounts()?.for_text(text).resolve(before.clone());
            if !mounted.on_disk().is_some_and(Path::is_symlink) {
                continue;
            }
            if mounted != before {
                bail!(
                    Usage,
                    "in `{text}`, `..` follows the link {mounted}: to the mount table it is the folder above \
                     the link, and to the disk the one above its target; write the path without `..`"
                );
            }
            reached = Some((before.resolved()?.join(".."), end));
        }
        Ok(reached.map(|(folder, from)| (folder, &text[from..])))
    }

    pub(super) fn mounts(&self) -> Result<Mounts> {
        let default = self.default_root()?;
        Mounts::read(self.context.conf(), |text| {
            absolute(text, &default).unwrap_or_else(|| default.join(text))
        })
    }

    /// Completes a pattern, whose relative form starts at `base`.
    pub(super) fn qualify_against(
        &self,
        pattern: &str,
        base: impl FnOnce() -> Result<FsPath>,
    ) -> Result<FsPath> {
        match self.past_links(pattern)? {
            Some((folder, rest)) => {
                Ok(FsPath::new("file", "", &super::escape_glob(folder.path())).join(rest))
            }
            None => self.qualify_as_text(pattern, base),
        }
    }

    fn qualify_as_text(&self, text: &str, base: impl FnOnce() -> Result<FsPath>) -> Result<FsPath> {
        if text.is_empty() {
            bail!(Usage, "a path is empty");
        }
        absolute(text, &self.default_root()?).map_or_else(|| Ok(base()?.join(text)), Ok)
    }

    fn default_root(&self) -> Result<FsPath> {
        let name = self.context.conf().get_or(keys::DEFAULT_FS, "file:///")?;
        // Hadoop still takes the oldest spellings: `local`, and a bare host and port.
        Ok(match FsPath::split_uri(name.trim()) {
            Some((scheme, authority, _)) => FsPath::new(scheme, authority, "/"),
            None if name.trim() == "local" => FsPath::new("file", "", "/"),
            None => FsPath::new("hdfs", name.trim(), "/"),
        })
    }

    /// Where relative paths start: the process's folder on local disk, `/user/NAME` elsewhere.
    ///
    /// The mount table has not been applied: to reach the folder, [`qualify`](Self::qualify) `.`.
    pub fn working_folder(&self) -> Result<FsPath> {
        if let Some(folder) = self.context.conf().get(keys::WORKING_DIR)? {
            return self.qualify_as_text(&folder, || FsPath::local("."));
        }
        let root = self.default_root()?;
        if root.scheme() == "file" {
            return FsPath::local(".").context(|| "cannot find the working folder");
        }
        Ok(root.join("user").join(&self.user(&root)))
    }

    /// The name under which the storage at `path` knows the user: as a rule [`host::hadoop_user_name`].
    pub fn user(&self, path: &FsPath) -> String {
        // Storage that cannot be opened is reported when it is used.
        self.of(path).ok().and_then(|storage| storage.user(path)).unwrap_or_else(host::hadoop_user_name)
    }

    /// What the storage under `path` can promise.
    pub fn capabilities(&self, path: &FsPath) -> Result<Capabilities> {
        Ok(self.of(path)?.capabilities())
    }

    /// The path under which another program on this machine finds `path`, if there is one.
    pub fn local_path(&self, path: &FsPath) -> Result<Option<PathBuf>> {
        Ok(self.of(path)?.local_path(path))
    }

    /// Describes a path that must exist.
    pub fn status(&self, path: &FsPath) -> Result<FileStatus> {
        self.call("find", path, async |fs| fs.status(path).await)
    }

    /// Describes a path, if it exists.
    pub fn find(&self, path: &FsPath) -> Result<Option<FileStatus>> {
        unless_missing(self.status(path))
    }

    /// The files and folders directly inside `folder`, by name.
    pub fn list(&self, folder: &FsPath) -> Result<Vec<FileStatus>> {
        let mut children = self.list_unsorted(folder, Depth::Children)?;
        children.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(children)
    }

    /// The children of all these folders. Local disk answers on the caller's thread, so only threads can overlap its calls.
    fn list_each(&self, folders: &[FsPath]) -> Result<Vec<Vec<FileStatus>>> {
        // One large list for each thread, as the allocator would keep the room of many small ones.
        let list = |share: &[FsPath]| {
            let mut children = Vec::new();
            share
                .iter()
                .try_for_each(|folder| self.list(folder).map(|own| children.extend(own)))
                .map(|()| children)
        };
        let mut shares = folders.chunks(folders.len().div_ceil(LISTERS.1).max(LISTERS.0));
        let own = shares.next().unwrap_or_default();
        std::thread::scope(|scope| {
            let start = |share| std::thread::Builder::new().spawn_scoped(scope, move || list(share));
            let others = shares.map(start).collect::<io::Result<Vec<_>>>()?;
            let mut listed = vec![list(own)?];
            for other in others {
                listed.push(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok(listed)
        })
    }

    fn list_unsorted(&self, folder: &FsPath, depth: Depth) -> Result<Vec<FileStatus>> {
        self.call("list", folder, async |fs| fs.list(folder, depth).await?.try_collect().await)
    }

    /// Everything below `folder` but folders, by path. Names that `keep` refuses are neither listed nor entered.
    pub fn list_files(&self, folder: &FsPath, keep: impl Fn(&str) -> bool) -> Result<Vec<FileStatus>> {
        let mut files = Vec::new();
        if self.capabilities(folder)?.flat_listing {
            files = self.list_unsorted(folder, Depth::AllFiles)?;
            files.retain(|file| !file.is_folder());
            files.retain(|file| file.path.relative_to(folder).is_some_and(|rest| rest.split('/').all(&keep)));
        } else {
            let mut level = vec![folder.clone()];
            while !level.is_empty() {
                for child in self.list_each(&std::mem::take(&mut level))?.into_iter().flatten() {
                    match (keep(child.path.name()), child.is_folder()) {
                        (false, _) => {}
                        (true, true) => level.push(child.path),
                        (true, false) => files.push(child),
                    }
                }
            }
        }
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    /// Where a file's blocks are; empty when every host is equally near.
    pub fn block_locations(&self, file: &FileStatus) -> Result<Vec<BlockLocation>> {
        self.call("locate", &file.path, async |fs| fs.block_locations(file).await)
    }

    /// Opens a file. The stream is not buffered.
    pub fn open(&self, path: &FsPath, options: &ReadOptions) -> Result<ByteReader> {
        let file = self.call("read", path, async |fs| fs.open(path, options).await)?;
        Ok(Box::new(Reading { path: path.clone(), file }))
    }

    /// Reads a whole file.
    pub fn read(&self, path: &FsPath) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(path, &ReadOptions::default())?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Starts a file, and any folders above it.
    pub fn create(&self, path: &FsPath, options: &CreateOptions) -> Result<Box<dyn ByteWriter>> {
        let file = self.call("create", path, async |fs| fs.create(path, options).await)?;
        Ok(Box::new(Writing { path: path.clone(), file }))
    }

    /// Writes a whole file.
    pub fn write(&self, path: &FsPath, bytes: &[u8], options: &CreateOptions) -> Result<()> {
        let mut file = self.create(path, options)?;
        file.write_all(bytes)?;
        Ok(file.finish()?)
    }

    /// Copies a file, or a folder with all in it, between any two file systems.
    pub fn copy(&self, from: &FileStatus, to: &FsPath, options: &CreateOptions) -> Result<()> {
        if from.is_folder() {
            self.make_folder(to, None)?;
            let children = self.list(&from.path)?;
            return children
                .iter()
                .try_for_each(|child| self.copy(child, &to.join(child.path.name()), options));
        }
        let pinned = ReadOptions { version: from.version.clone(), ..ReadOptions::default() };
        let capacity = usize::try_from(from.len).map_or(COPY_BUFFER, |len| len.clamp(8192, COPY_BUFFER));
        let mut source = BufReader::with_capacity(capacity, self.open(&from.path, &pinned)?);
        let mut target = self.create(to, options)?;
        io::copy(&mut source, &mut target)?;
        Ok(target.finish()?)
    }

    /// Makes a folder and those above it.
    pub fn make_folder(&self, path: &FsPath, mode: Option<u32>) -> Result<()> {
        self.call("make the folder", path, async |fs| fs.make_folder(path, mode).await)
    }

    /// Moves a file or folder in one step, never replacing `to`.
    pub fn rename(&self, from: &FsPath, to: &FsPath) -> Result<()> {
        block_on(self.of(from)?.rename(from, to)).context(|| format!("cannot move {from} to {to}"))
    }

    /// Removes a path. A missing one is fine.
    pub fn delete(&self, path: &FsPath, recursive: bool) -> Result<()> {
        self.call("remove", path, async |fs| fs.delete(path, recursive).await)
    }

    /// Changes the permission bits.
    pub fn set_mode(&self, path: &FsPath, mode: u32) -> Result<()> {
        self.call("change the mode of", path, async |fs| fs.set_mode(path, mode).await)
    }

    /// Makes a closed file, or a folder's list of names, survive a loss of power.
    pub fn sync(&self, path: &FsPath) -> Result<()> {
        self.call("sync", path, async |fs| fs.sync(path).await)
    }
}

/// Completes a URI or an absolute path from the default file system.
fn absolute(text: &str, default: &FsPath) -> Option<FsPath> {
    match FsPath::split_uri(text) {
        Some((scheme, "", path)) if scheme == default.scheme() => Some(default.join(path)),
        Some((scheme, authority, path)) => Some(FsPath::new(scheme, authority, path)),
        None => text.starts_with('/').then(|| default.join(text)),
    }
}
