//! The `file` scheme: this machine's own disks.
//!
//! Calls are made on the caller's thread, as the hop to a blocking pool would cost more than most of them.

mod files;
mod rename;
mod status;

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use howdah_core::fs::{
    Capabilities, CreateOptions, Depth, FileReader, FileStatus, FileSystem, FileWriter, FsPath, ReadOptions,
    Stamp,
};
use howdah_core::{Plugin, Registry, Result, async_trait, bail};

use self::status::Describer;

howdah_core::register_plugins!(register);

/// Adds the `file` scheme.
pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add(Plugin::new::<dyn FileSystem>("file", "local disk", |context| {
        let block_size = context.conf().size("fs.local.block.size")?.unwrap_or(32 << 20).max(1);
        Ok(Arc::new(LocalDisk(Describer::new(block_size))))
    }))
}

struct LocalDisk(Describer);

fn native(path: &FsPath) -> Result<&Path> {
    if !matches!(path.authority(), "" | "localhost") {
        bail!(Usage, "a local path has no host; write file:///{}{}", path.authority(), path.path());
    }
    Ok(Path::new(path.path()))
}

#[async_trait]
impl FileSystem for LocalDisk {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        (capabilities.atomic_rename, capabilities.permissions) = (true, true);
        capabilities
    }

    async fn status(&self, path: &FsPath) -> Result<FileStatus> {
        let own = fs::symlink_metadata(native(path)?)?;
        Ok(self.0.describe(path.clone(), own))
    }

    async fn stamp(&self, file: &FileStatus) -> Result<Option<Stamp>> {
        Ok(Some(status::stamp(&fs::metadata(native(&file.path)?)?)))
    }

    async fn list(&self, folder: &FsPath, _: Depth) -> Result<BoxStream<'static, Result<FileStatus>>> {
        let named = fs::read_dir(native(folder)?)?.map(|entry| entry.map(|entry| (entry.file_name(), entry)));
        let mut entries = named.collect::<io::Result<Vec<_>>>()?;
        // Made in this order, the statuses lie in memory as a plan goes through them.
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let describe = |(name, entry): &(OsString, fs::DirEntry)| {
            let Some(name) = name.to_str() else {
                bail!(Unsupported, "it holds the name {name:?}, which is not UTF-8; rename that file");
            };
            match entry.metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                own => Ok(Some(self.0.describe(folder.join(name), own?))),
            }
        };
        Ok(stream::iter(Vec::from_iter(entries.iter().map(describe).filter_map(Result::transpose))).boxed())
    }

    async fn open(&self, path: &FsPath, options: &ReadOptions) -> Result<Box<dyn FileReader>> {
        Ok(Box::new(files::Reader::new(File::open(native(path)?)?, options)?))
    }

    async fn create(&self, path: &FsPath, options: &CreateOptions) -> Result<Box<dyn FileWriter>> {
        let path = native(path)?;
        let mut how = OpenOptions::new();
        how.write(true)
            .create(true)
            .truncate(true)
            .create_new(!options.overwrite)
            .mode(options.mode.unwrap_or(0o666));
        let mut file = how.open(path);
        // Another job may remove an empty folder on the way between the two calls.
        for _ in 0..5 {
            if let (Err(error), Some(parent)) = (&file, path.parent())
                && error.kind() == io::ErrorKind::NotFound
            {
                file = fs::create_dir_all(parent).and_then(|()| how.open(path));
            }
        }
        let file = file?;
        if let Some(mode) = options.mode {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        Ok(Box::new(files::Writer(file)))
    }

    async fn make_folder(&self, path: &FsPath, mode: Option<u32>) -> Result<()> {
        let path = native(path)?;
        let Some(mode) = mode else { return Ok(fs::create_dir_all(path)?) };
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        match DirBuilder::new().mode(mode).create(path) {
            Err(_) if path.is_dir() => Ok(()),
            made => Ok(made.and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)))?),
        }
    }

    async fn rename(&self, from: &FsPath, to: &FsPath) -> Result<()> {
        Ok(rename::without_replacing(native(from)?, native(to)?)?)
    }

    async fn delete(&self, path: &FsPath, recursive: bool) -> Result<()> {
        let path = native(path)?;
        let removed = fs::symlink_metadata(path).and_then(|own| match (own.is_dir(), recursive) {
            (false, _) => fs::remove_file(path),
            (true, false) => fs::remove_dir(path),
            (true, true) => fs::remove_dir_all(path),
        });
        match removed {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(())
            }
            removed => Ok(removed?),
        }
    }

    async fn set_mode(&self, path: &FsPath, mode: u32) -> Result<()> {
        Ok(fs::set_permissions(native(path)?, Permissions::from_mode(mode))?)
    }

    async fn sync(&self, path: &FsPath) -> Result<()> {
        Ok(File::open(native(path)?)?.sync_all()?)
    }

    fn local_path(&self, path: &FsPath) -> Option<PathBuf> {
        native(path).ok().map(Into::into)
    }
}
