//! The `hdfs`, `webhdfs` and `swebhdfs` schemes, with no JVM.
//!
//! A cluster is reached over one of two kinds of connection, Hadoop's RPC or its REST API. Retries, failover,
//! reading ahead and the pipelining of writes sit above both.

mod address;
mod cluster;
mod connection;
mod exception;
mod link;
mod login;
mod native;
mod reader;
mod settings;
mod tokens;
mod web;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use howdah_core::fs::{
    BlockLocation, Capabilities, CreateOptions, Depth, FileReader, FileStatus, FileSystem, FileWriter,
    FsPath, ReadOptions, Stamp,
};
use howdah_core::{Context, ErrorKind, Plugin, Registry, Result, async_trait, bail};
use parking_lot::Mutex;

use self::cluster::Cluster;
use self::connection::NewFile;
use self::link::within;
use self::reader::Reader;
use self::settings::Settings;
use self::writer::Writer;

howdah_core::register_plugins!(register);

/// Adds the `hdfs`, `webhdfs` and `swebhdfs` schemes.
pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add_keys(settings::KEYS);
    registry.add(Plugin::new::<dyn FileSystem>("hdfs", "HDFS, over its own protocol", Hdfs::make))?;
    registry.add(Plugin::new::<dyn FileSystem>("webhdfs", "HDFS, over its REST API", Hdfs::make))?;
    registry.add(Plugin::new::<dyn FileSystem>("swebhdfs", "HDFS, over its REST API and TLS", Hdfs::make))
}

struct Hdfs {
    settings: Arc<Settings>,
    clusters: Mutex<HashMap<String, Arc<Cluster>>>,
}

impl Hdfs {
    fn make(context: &Context) -> Result<Arc<dyn FileSystem>> {
        Ok(Arc::new(Self { settings: Arc::new(Settings::read(context.conf())?), clusters: Mutex::default() }))
    }

    fn cluster(&self, path: &FsPath) -> Result<Arc<Cluster>> {
        if path.path().contains(':') {
            bail!(Usage, "HDFS allows no `:` in a name");
        }
        let mut clusters = self.clusters.lock();
        if let Some(known) = clusters.get(path.authority()) {
            return Ok(known.clone());
        }
        let cluster = Arc::new(Cluster::new(&self.settings, path)?);
        clusters.insert(path.authority().to_owned(), cluster.clone());
        Ok(cluster)
    }
}

#[async_trait]
impl FileSystem for Hdfs {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        (capabilities.atomic_rename, capabilities.permissions, capabilities.block_locations) =
            (true, true, true);
        capabilities
    }

    async fn status(&self, path: &FsPath) -> Result<FileStatus> {
        self.cluster(path)?.status(path).await
    }

    async fn list(&self, folder: &FsPath, _: Depth) -> Result<BoxStream<'static, Result<FileStatus>>> {
        let cluster = self.cluster(folder)?;
        // A listing of any length may take any time, so the limit is on each page. One that breaks starts
        // again, which is why it is gathered before it is handed on.
        let children = cluster.link.retry(|node, limit| async move {
            let (mut listing, mut children) = (node.list(folder), Vec::new());
            while let Some(child) = within(limit, listing.try_next()).await? {
                children.push(child);
            }
            Ok(children)
        });
        match children.await? {
            only if only.iter().any(|child| child.path == *folder) => bail!(NotFound, "it is not a folder"),
            children => Ok(stream::iter(children).map(Ok).boxed()),
        }
    }

    async fn open(&self, path: &FsPath, options: &ReadOptions) -> Result<Box<dyn FileReader>> {
        Ok(Box::new(Reader::open(self.cluster(path)?, path, options).await?))
    }

    async fn create(&self, path: &FsPath, options: &CreateOptions) -> Result<Box<dyn FileWriter>> {
        let file = &NewFile {
            overwrite: options.overwrite,
            mode: options.mode.unwrap_or(0o666 & !self.settings.umask),
            replication: options.replication.or(self.settings.replication),
            block_size: self.settings.block_size,
        };
        let (cluster, mut tries) = (self.cluster(path)?, 0);
        let created = cluster.link.call(|node| {
            tries += 1;
            async move { node.create(path, file).await }
        });
        match created.await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && tries > 1 && !file.overwrite => {
                bail!(Io, "the connection broke while it was being made; it exists now, and may be empty")
            }
            sink => Ok(Box::new(Writer::new(sink?, &self.settings))),
        }
    }

    async fn make_folder(&self, path: &FsPath, mode: Option<u32>) -> Result<()> {
        let (cluster, usual) = (self.cluster(path)?, 0o777 & !self.settings.umask);
        // HDFS would give the mode to every folder that it makes on the way.
        let above = path.parent().filter(|_| mode.is_some()).map(|parent| (parent, usual));
        for (folder, mode) in above.into_iter().chain([(path.clone(), mode.unwrap_or(usual))]) {
            let folder = &folder;
            cluster.link.call(|node| async move { node.make_folder(folder, mode).await }).await?;
        }
        Ok(())
    }

    async fn rename(&self, from: &FsPath, to: &FsPath) -> Result<()> {
        if (from.scheme(), from.authority()) != (to.scheme(), to.authority()) {
            bail!(Unsupported, "they are on different file systems");
        }
        let (cluster, mut tries) = (self.cluster(to)?, 0);
        let renamed = cluster.link.call(|node| {
            tries += 1;
            async move { node.rename(from, to).await }
        });
        match renamed.await {
            // An earlier try went through, and only its answer was lost.
            Err(error) if error.kind() == ErrorKind::NotFound && tries > 1 => {
                cluster.status(to).await.map(drop)
            }
            renamed => renamed,
        }
    }

    async fn delete(&self, path: &FsPath, recursive: bool) -> Result<()> {
        if path.parent().is_none() {
            bail!(PermissionDenied, "it is the root");
        }
        let cluster = self.cluster(path)?;
        match cluster.link.call(|node| async move { node.delete(path, recursive).await }).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    async fn set_mode(&self, path: &FsPath, mode: u32) -> Result<()> {
        self.cluster(path)?.link.call(|node| async move { node.set_mode(path, mode).await }).await
    }

    /// DataNodes are told to sync each block as it ends, and the NameNode journals a change before it answers.
    async fn sync(&self, _path: &FsPath) -> Result<()> {
        Ok(())
    }

    async fn block_locations(&self, file: &FileStatus) -> Result<Vec<BlockLocation>> {
        Ok(self.cluster(&file.path)?.locate(file).await)
    }

    async fn stamp(&self, file: &FileStatus) -> Result<Option<Stamp>> {
        let id = self.cluster(&file.path)?.file_id(&file.path).await;
        Ok(id.map(|id| Stamp::new(format!("{id}-{}-{}", file.modified, file.len))))
    }

    async fn credentials(&self, path: &FsPath) -> Result<Vec<(String, String)>> {
        self.cluster(path)?.credentials(path).await
    }

    async fn renew_credentials(&self, path: &FsPath) -> Result<Option<u64>> {
        let Some(token) = &tokens::in_key(&self.settings.conf, &tokens::key_of_issued(path))? else {
            return Ok(None);
        };
        self.cluster(path)?.link.call(|node| async move { node.renew_token(token).await }).await.map(Some)
    }

    async fn cancel_credentials(&self, path: &FsPath) -> Result<()> {
        let Some(token) = &tokens::in_key(&self.settings.conf, &tokens::key_of_issued(path))? else {
            return Ok(());
        };
        self.cluster(path)?.link.call(|node| async move { node.cancel_token(token).await }).await
    }

    fn user(&self, path: &FsPath) -> Option<String> {
        self.settings
            .is_secure
            .then(|| self.cluster(path).ok())
            .flatten()
            .map(|cluster| cluster.login.user.clone())
    }
}
