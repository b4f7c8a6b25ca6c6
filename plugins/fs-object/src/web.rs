//! The `http` and `https` schemes: single files on a web server.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use howdah_core::fs::{
    Capabilities, CreateOptions, Depth, FileReader, FileStatus, FileSystem, FileWriter, FsPath, ReadOptions,
};
use howdah_core::{Configuration, Error, ErrorKind, Result, async_trait, bail, error};
use object_store::http::HttpBuilder;

use crate::connection::{Connection, Opened, key_of};
use crate::failure;
use crate::reader::{Pinned, RangeReader};
use crate::settings::Tuning;
use crate::transport::{Transport, no_retries, parse_endpoint, within};

pub struct Web {
    conf: Configuration,
    servers: Opened<Connection>,
}

fn read_only() -> Error {
    error!(Unsupported, "a web server is read-only")
}

impl Web {
    pub fn new(conf: &Configuration) -> Self {
        Self { conf: conf.clone(), servers: Opened::new() }
    }

    fn server(&self, path: &FsPath) -> Result<Arc<Connection>> {
        self.servers.get_or_open(path, || {
            let url = parse_endpoint(&format!("{}://{}", path.scheme(), path.authority()))?;
            let tuning = Tuning::new(&self.conf, "fs.http.block.size")?;
            let transport = Transport::new(&url, tuning.timeout, true)?;
            let builder = HttpBuilder::new().with_url(url).with_retry(no_retries());
            let store = builder.with_http_connector(transport.clone()).build().map_err(failure::of_store)?;
            Ok(Connection::new(Arc::new(store), Some(transport), tuning))
        })
    }
}

#[async_trait]
impl FileSystem for Web {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    async fn status(&self, path: &FsPath) -> Result<FileStatus> {
        let (server, key) = (self.server(path)?, key_of(path)?);
        let mut status = server.describe_file(path.clone(), &server.head(&key).await?.meta);
        if status.len > status.block_size {
            // Without ranges, each split would fetch all that lies before it.
            let probe = Pinned::new(server, key, &ReadOptions::default());
            if probe.get(Some(0..1)).await.is_err_and(|error| error.kind() == ErrorKind::Unsupported) {
                status.block_size = status.len;
            }
        }
        Ok(status)
    }

    async fn list(&self, _: &FsPath, _: Depth) -> Result<BoxStream<'static, Result<FileStatus>>> {
        bail!(Unsupported, "a web server has no folders; name each file, with no `*`, `?` or query")
    }

    async fn open(&self, path: &FsPath, options: &ReadOptions) -> Result<Box<dyn FileReader>> {
        let (server, key) = (self.server(path)?, key_of(path)?);
        match RangeReader::open(server.clone(), key.clone(), options).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                let object = Pinned::new(server, key, options);
                Ok(Box::new(WholeReader { object, position: options.start, answer: None }))
            }
            reader => Ok(Box::new(reader?)),
        }
    }

    async fn create(&self, _: &FsPath, _: &CreateOptions) -> Result<Box<dyn FileWriter>> {
        Err(read_only())
    }

    async fn make_folder(&self, _: &FsPath, _: Option<u32>) -> Result<()> {
        Err(read_only())
    }

    async fn rename(&self, _: &FsPath, _: &FsPath) -> Result<()> {
        Err(read_only())
    }

    async fn delete(&self, _: &FsPath, _: bool) -> Result<()> {
        Err(read_only())
    }

    async fn set_mode(&self, _: &FsPath, _: u32) -> Result<()> {
        Err(read_only())
    }

    async fn sync(&self, _: &FsPath) -> Result<()> {
        Ok(())
    }
}

/// Reads from a server that has no ranges. After a break it asks again, and passes over what it has had.
struct WholeReader {
    object: Pinned,
    position: u64,
    answer: Option<Answer>,
}

struct Answer {
    pieces: BoxStream<'static, object_store::Result<Bytes>>,
    piece: Bytes,
    /// Where `piece` starts in the file.
    offset: u64,
}

impl WholeReader {
    async fn try_read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut answer = match self.answer.take() {
            Some(answer) => answer,
            None => {
                Answer { pieces: self.object.get(None).await?.into_stream(), piece: Bytes::new(), offset: 0 }
            }
        };
        while answer.offset + answer.piece.len() as u64 <= self.position {
            let Some(piece) = within(self.object.connection.tuning.timeout, answer.pieces.next()).await?
            else {
                self.answer = Some(Answer { pieces: futures_util::stream::empty().boxed(), ..answer });
                return Ok(0);
            };
            answer.offset += answer.piece.len() as u64;
            answer.piece = piece.map_err(failure::of_store)?;
        }
        let mut rest = &answer.piece[(self.position - answer.offset) as usize..];
        let len = rest.len().min(buffer.len());
        rest.copy_to_slice(&mut buffer[..len]);
        self.position += len as u64;
        self.answer = Some(answer);
        Ok(len)
    }
}

#[async_trait]
impl FileReader for WholeReader {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let connection = self.object.connection.clone();
        let reading = tokio::sync::Mutex::new((self, buffer));
        let try_once = || async {
            let (reader, buffer) = &mut *reading.lock().await;
            reader.try_read(buffer).await
        };
        connection.retry(try_once).await
    }
}
