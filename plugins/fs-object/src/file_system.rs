//! The buckets of one cloud as a [`FileSystem`] with deferred uploads.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use howdah_core::conf::is_secret;
use howdah_core::fs::{
    Capabilities, CreateOptions, Depth, FileReader, FileStatus, FileSystem, FileWriter, FsPath, ReadOptions,
    Stamp, UploadWriter, Uploads,
};
use howdah_core::{Configuration, ErrorKind, Result, async_trait, bail, keys};
use object_store::path::Path;
use object_store::{Attribute, GetResult, PutPayload};

use crate::bucket::{Bucket, UploadId};
use crate::clouds::Cloud;
use crate::connection::{Opened, key_of};
use crate::failure;
use crate::listing::{MARKER, folder_status};
use crate::reader::RangeReader;
use crate::settings::Sources;
use crate::writer::{ObjectWriter, PartWriter};

pub struct ObjectFileSystem {
    conf: Configuration,
    cloud: Cloud,
    buckets: Opened<Bucket>,
}

impl ObjectFileSystem {
    pub fn new(conf: &Configuration, cloud: Cloud) -> Self {
        Self { conf: conf.clone(), cloud, buckets: Opened::new() }
    }

    fn locate(&self, path: &FsPath) -> Result<(Arc<Bucket>, Path)> {
        let bucket = self.buckets.get_or_open(path, || {
            let sources = Sources { conf: &self.conf, environment: &|name| std::env::var(name).ok() };
            (self.cloud)(&sources, path.authority()).map(Arc::new)
        })?;
        Ok((bucket, key_of(path)?))
    }

    fn locate_new_file(&self, path: &FsPath) -> Result<(Arc<Bucket>, Path)> {
        match path.name() {
            "" => bail!(AlreadyExists, "it is a bucket"),
            MARKER => bail!(Usage, "the name {MARKER} is kept for the markers of folders"),
            _ => self.locate(path),
        }
    }
}

/// The object of exactly this key, if there is one.
async fn find_object(bucket: &Arc<Bucket>, key: &Path) -> Result<Option<GetResult>> {
    if key.as_ref().is_empty() {
        return Ok(None);
    }
    match bucket.connection.head(key).await {
        Ok(found) => Ok(Some(found)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::Io => Err(error),
        // The answer to HEAD has no body to say why, and that to a listing has. Keys may also allow only the folder.
        Err(error) => {
            if bucket.is_folder(key).await? {
                Ok(None)
            } else {
                Err(error)
            }
        }
    }
}

/// Hadoop's Azure drivers keep a folder as an empty blob of its own name, and so does a hierarchical namespace.
fn stands_for_folder(object: &GetResult) -> bool {
    object.attributes.get(&Attribute::Metadata("hdi_isfolder".into())).is_some()
}

async fn is_folder_object(bucket: &Arc<Bucket>, key: &Path) -> Result<bool> {
    Ok(find_object(bucket, key).await?.as_ref().is_some_and(stands_for_folder))
}

/// The folders below one that has no file left, each after all that it holds.
///
/// A hierarchical namespace removes only an empty folder, and a listing shows folders only level by level.
async fn folders_below(bucket: &Arc<Bucket>, key: &Path) -> Result<Vec<Path>> {
    let (mut found, mut unlisted) = (Vec::new(), vec![key.clone()]);
    while let Some(folder) = unlisted.pop() {
        let mut pages = bucket.pages(&folder, Depth::Children, None);
        while let Some(page) = pages.try_next().await? {
            found.extend(page.common_prefixes.iter().cloned());
            unlisted.extend(page.common_prefixes);
        }
    }
    found.reverse();
    Ok(found)
}

#[async_trait]
impl FileSystem for ObjectFileSystem {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.flat_listing = true;
        capabilities
    }

    /// The store gives an object another ETag whenever its content changes.
    async fn stamp(&self, file: &FileStatus) -> Result<Option<Stamp>> {
        Ok(file.version.clone().map(Stamp::new))
    }

    async fn status(&self, path: &FsPath) -> Result<FileStatus> {
        let (bucket, key) = self.locate(path)?;
        match find_object(&bucket, &key).await? {
            Some(object) if !stands_for_folder(&object) => {
                Ok(bucket.connection.describe_file(path.clone(), &object.meta))
            }
            None if !bucket.is_folder(&key).await? => Err(failure::missing()),
            _ => Ok(folder_status(path.clone())),
        }
    }

    async fn list(&self, folder: &FsPath, depth: Depth) -> Result<BoxStream<'static, Result<FileStatus>>> {
        let (bucket, key) = self.locate(folder)?;
        match bucket.list(folder, depth).await {
            Err(error) if error.kind() == ErrorKind::NotFound && is_folder_object(&bucket, &key).await? => {
                Ok(stream::empty().boxed())
            }
            listing => listing,
        }
    }

    async fn open(&self, path: &FsPath, options: &ReadOptions) -> Result<Box<dyn FileReader>> {
        let (bucket, key) = self.locate(path)?;
        if key.as_ref().is_empty() {
            bail!(Usage, "it is a bucket, not a file");
        }
        Ok(Box::new(RangeReader::open(bucket.connection.clone(), key, options).await?))
    }

    async fn create(&self, path: &FsPath, options: &CreateOptions) -> Result<Box<dyn FileWriter>> {
        let (bucket, key) = self.locate_new_file(path)?;
        if !options.overwrite && bucket.is_folder(&key).await? {
            bail!(AlreadyExists, "it is a folder");
        }
        Ok(Box::new(ObjectWriter {
            parts: PartWriter::new(bucket, key, None),
            is_exclusive: !options.overwrite,
        }))
    }

    async fn make_folder(&self, path: &FsPath, _: Option<u32>) -> Result<()> {
        let (bucket, key) = self.locate(path)?;
        match find_object(&bucket, &key).await? {
            Some(object) if !stands_for_folder(&object) => bail!(AlreadyExists, "it is a file"),
            _ if key.as_ref().is_empty() => bucket.is_folder(&key).await.map(drop),
            _ => bucket.put(&bucket.marker_of(&key), PutPayload::new(), false).await,
        }
    }

    async fn rename(&self, _: &FsPath, _: &FsPath) -> Result<()> {
        bail!(Unsupported, "an object store cannot rename")
    }

    async fn delete(&self, path: &FsPath, recursive: bool) -> Result<()> {
        let (bucket, key) = self.locate(path)?;
        let remove = async |keys: Vec<Path>| bucket.connection.retry(|| bucket.dialect.remove(&keys)).await;
        let object = find_object(&bucket, &key).await?;
        if object.as_ref().is_none_or(stands_for_folder) {
            let (mut pages, own_marker) =
                (bucket.pages(&key, Depth::AllFiles, None), key.clone().join(MARKER));
            while let Some(page) = pages.try_next().await? {
                if !recursive && page.objects.iter().any(|object| object.location != own_marker) {
                    bail!(AlreadyExists, "the folder is not empty");
                }
                remove(
                    page.objects.into_iter().flat_map(|object| bucket.stored_as(object.location)).collect(),
                )
                .await?;
            }
        }
        if recursive && object.as_ref().is_some_and(stands_for_folder) {
            for folder in folders_below(&bucket, &key).await? {
                remove(vec![folder]).await?;
            }
        }
        if object.is_some() { remove(vec![key]).await } else { Ok(()) }
    }

    async fn set_mode(&self, _: &FsPath, _: u32) -> Result<()> {
        Ok(())
    }

    async fn sync(&self, _: &FsPath) -> Result<()> {
        Ok(())
    }

    async fn credentials(&self, path: &FsPath) -> Result<Vec<(String, String)>> {
        let (bucket, _) = self.locate(path)?;
        if bucket.connection.tuning.conf.flag(keys::WORKLOAD_IDENTITY, false)? {
            return Ok(bucket.found_settings.iter().filter(|(key, _)| !is_secret(key)).cloned().collect());
        }
        Ok([bucket.found_settings.clone(), bucket.connection.retry(|| bucket.dialect.lend()).await?].concat())
    }

    fn uploads(&self) -> Option<&dyn Uploads> {
        Some(self)
    }
}

#[async_trait]
impl Uploads for ObjectFileSystem {
    async fn begin(&self, path: &FsPath) -> Result<String> {
        let (bucket, key) = self.locate_new_file(path)?;
        Ok(bucket.begin(&key).await?.to_text())
    }

    async fn writer(&self, path: &FsPath, id: &str) -> Result<Box<dyn UploadWriter>> {
        let (bucket, key) = self.locate(path)?;
        Ok(Box::new(PartWriter::new(bucket, key, Some(UploadId::from_text(id)?))))
    }

    async fn complete(&self, path: &FsPath, id: &str, receipt: &str) -> Result<()> {
        let ((bucket, key), parts) = (self.locate(path)?, serde_json::from_str::<Vec<String>>(receipt)?);
        bucket.complete(&key, &UploadId::from_text(id)?, &parts, false).await
    }

    async fn holds(&self, path: &FsPath, id: &str, receipt: &str) -> Result<bool> {
        let ((bucket, key), parts) = (self.locate(path)?, serde_json::from_str::<Vec<String>>(receipt)?);
        bucket.holds(&key, &UploadId::from_text(id)?, &parts).await
    }

    async fn abort(&self, path: &FsPath, id: &str) -> Result<()> {
        let (bucket, key) = self.locate(path)?;
        bucket.abort(&key, &UploadId::from_text(id)?).await
    }
}
