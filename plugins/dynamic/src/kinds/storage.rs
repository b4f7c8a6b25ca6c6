//! File systems. A call blocks, and the side that serves it runs the future on its own runtime.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use howdah_core::fs::{
    BlockLocation, Capabilities, CreateOptions, Depth, FileReader, FileStatus, FileSystem, FileWriter,
    FsPath, ReadOptions, Stamp, UploadWriter, Uploads,
};
use howdah_core::{Context, Result, async_trait, block_on, error};
use parking_lot::Mutex;

use super::streams::{ServedMessages, messages, read_from, serve_read};
use super::{Bridged, open};
use crate::object::{Call, Object, Serve};
use crate::value::{Value, args, json};

impl Bridged for dyn FileSystem {
    fn export(plugin: Arc<Self>, _: &Context) -> Object {
        Object::new(plugin)
    }

    fn import(object: Object, _: &Context) -> Result<Arc<Self>> {
        let (capabilities, uploads) =
            (object.json_or_default("describe", &[])?, object.object_if_any("uploads")?);
        Ok(Arc::new(StorageProxy { object, capabilities, uploads }))
    }
}

impl Serve for Arc<dyn FileSystem> {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        let (path, other) = (call.take(), call.take());
        match method {
            b"describe" => call.put_json(&self.capabilities()),
            b"status" => call.put_json(&block_on(self.status(&path.path()?))?),
            b"list" => {
                let depth = if other.number()? == 0 { Depth::Children } else { Depth::AllFiles };
                call.put_object(ServedMessages::new(block_on(self.list(&path.path()?, depth))?))
            }
            b"open" => call.put_object(Mutex::new(block_on(self.open(&path.path()?, &other.json()?))?)),
            b"create" => {
                call.put_object(Mutex::new(Some(block_on(self.create(&path.path()?, &other.json()?))?)))
            }
            b"make-folder" => block_on(
                self.make_folder(&path.path()?, other.optional(Value::number)?.map(|mode| mode as u32)),
            ),
            b"rename" => block_on(self.rename(&path.path()?, &other.path()?)),
            b"delete" => block_on(self.delete(&path.path()?, other.number()? != 0)),
            b"set-mode" => block_on(self.set_mode(&path.path()?, other.number()? as u32)),
            b"sync" => block_on(self.sync(&path.path()?)),
            b"block-locations" => call.put_json(&block_on(self.block_locations(&path.json()?))?),
            b"stamp" => call.put_json(&block_on(self.stamp(&path.json()?))?),
            b"credentials" => call.put_json(&block_on(self.credentials(&path.path()?))?),
            b"renew-credentials" => call.put_json(&block_on(self.renew_credentials(&path.path()?))?),
            b"cancel-credentials" => block_on(self.cancel_credentials(&path.path()?)),
            b"user" => call.put_json(&self.user(&path.path()?)),
            b"uploads" if self.uploads().is_some() => call.put_object(ServedUploads(self.clone())),
            b"local-path" => call.put(self.local_path(&path.path()?).as_deref()),
            _ => call.unknown(),
        }
    }
}

/// It holds no context, since a context holds its file systems.
struct StorageProxy {
    object: Object,
    capabilities: Capabilities,
    uploads: Option<Object>,
}

#[async_trait]
impl FileSystem for StorageProxy {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    async fn status(&self, path: &FsPath) -> Result<FileStatus> {
        self.object.ask_json("status", args![path])
    }

    async fn list(&self, folder: &FsPath, depth: Depth) -> Result<BoxStream<'static, Result<FileStatus>>> {
        Ok(messages(
            self.object.ask_object("list", args![folder, u64::from(depth == Depth::AllFiles)])?,
            false,
        ))
    }

    async fn open(&self, path: &FsPath, options: &ReadOptions) -> Result<Box<dyn FileReader>> {
        Ok(Box::new(self.object.ask_object("open", args![path, &json(options)?])?))
    }

    async fn create(&self, path: &FsPath, options: &CreateOptions) -> Result<Box<dyn FileWriter>> {
        Ok(Box::new(self.object.ask_object("create", args![path, &json(options)?])?))
    }

    async fn make_folder(&self, path: &FsPath, mode: Option<u32>) -> Result<()> {
        self.object.tell("make-folder", args![path, mode.map(u64::from)])
    }

    async fn rename(&self, from: &FsPath, to: &FsPath) -> Result<()> {
        self.object.tell("rename", args![from, to])
    }

    async fn delete(&self, path: &FsPath, recursive: bool) -> Result<()> {
        self.object.tell("delete", args![path, u64::from(recursive)])
    }

    async fn set_mode(&self, path: &FsPath, mode: u32) -> Result<()> {
        self.object.tell("set-mode", args![path, u64::from(mode)])
    }

    async fn sync(&self, path: &FsPath) -> Result<()> {
        self.object.tell("sync", args![path])
    }

    async fn block_locations(&self, file: &FileStatus) -> Result<Vec<BlockLocation>> {
        self.object.json_or_default("block-locations", args![&json(file)?])
    }

    async fn stamp(&self, file: &FileStatus) -> Result<Option<Stamp>> {
        self.object.json_or_default("stamp", args![&json(file)?])
    }

    async fn credentials(&self, path: &FsPath) -> Result<Vec<(String, String)>> {
        self.object.json_or_default("credentials", args![path])
    }

    async fn renew_credentials(&self, path: &FsPath) -> Result<Option<u64>> {
        self.object.json_or_default("renew-credentials", args![path])
    }

    async fn cancel_credentials(&self, path: &FsPath) -> Result<()> {
        self.object.try_ask("cancel-credentials", args![path], |_| Ok(())).map(drop)
    }

    fn user(&self, path: &FsPath) -> Option<String> {
        self.object.json_or_default("user", args![path]).ok()?
    }

    fn uploads(&self) -> Option<&dyn Uploads> {
        Some(self.uploads.as_ref()?)
    }

    fn local_path(&self, path: &FsPath) -> Option<PathBuf> {
        self.object.ask("local-path", args![path], |found| found.local_path().map(Into::into)).ok()
    }
}

impl Serve for Mutex<Box<dyn FileReader>> {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        match method {
            b"read" => serve_read(call, |buffer| block_on(self.lock().read(buffer))),
            _ => call.unknown(),
        }
    }
}

#[async_trait]
impl FileReader for Object {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        read_from(self, buffer)
    }
}

impl Serve for Mutex<Option<Box<dyn FileWriter>>> {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        match method {
            b"write" => block_on(open(self.lock().as_mut())?.write(call.take().bytes()?)),
            b"finish" => block_on(open(self.lock().take())?.close()),
            _ => call.unknown(),
        }
    }
}

#[async_trait]
impl FileWriter for Object {
    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.tell("write", args![bytes])
    }

    async fn close(self: Box<Self>) -> Result<()> {
        self.tell("finish", &[])
    }
}

struct ServedUploads(Arc<dyn FileSystem>);

impl Serve for ServedUploads {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        let uploads = self.0.uploads().ok_or_else(|| error!(Unsupported, "the storage has no uploads"))?;
        let (path, id) = (call.take(), call.take());
        match method {
            b"begin" => call.put(&*block_on(uploads.begin(&path.path()?))?),
            b"writer" => {
                call.put_object(Mutex::new(Some(block_on(uploads.writer(&path.path()?, id.text()?))?)))
            }
            b"complete" => block_on(uploads.complete(&path.path()?, id.text()?, call.take().text()?)),
            b"holds" => {
                let holds = block_on(uploads.holds(&path.path()?, id.text()?, call.take().text()?))?;
                call.put_json(&holds)
            }
            b"abort" => block_on(uploads.abort(&path.path()?, id.text()?)),
            _ => call.unknown(),
        }
    }
}

#[async_trait]
impl Uploads for Object {
    async fn begin(&self, path: &FsPath) -> Result<String> {
        self.ask("begin", args![path], |id| id.text().map(Into::into))
    }

    async fn writer(&self, path: &FsPath, id: &str) -> Result<Box<dyn UploadWriter>> {
        Ok(Box::new(self.ask_object("writer", args![path, id])?))
    }

    async fn complete(&self, path: &FsPath, id: &str, receipt: &str) -> Result<()> {
        self.tell("complete", args![path, id, receipt])
    }

    async fn holds(&self, path: &FsPath, id: &str, receipt: &str) -> Result<bool> {
        Ok(self.json_or_default::<Option<bool>>("holds", args![path, id, receipt])?.unwrap_or(true))
    }

    async fn abort(&self, path: &FsPath, id: &str) -> Result<()> {
        self.tell("abort", args![path, id])
    }
}

impl Serve for Mutex<Option<Box<dyn UploadWriter>>> {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        match method {
            b"write" => block_on(open(self.lock().as_mut())?.write(call.take().bytes()?)),
            b"finish" => call.put(&*block_on(open(self.lock().take())?.close())?),
            _ => call.unknown(),
        }
    }
}

#[async_trait]
impl UploadWriter for Object {
    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.tell("write", args![bytes])
    }

    async fn close(self: Box<Self>) -> Result<String> {
        self.ask("finish", &[], |receipt| receipt.text().map(Into::into))
    }
}
