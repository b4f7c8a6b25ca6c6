//! A file system that passes calls on to a real one, and fails those that a test picks.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use parking_lot::Mutex;
use rustix::process::{Signal, getpid, kill_process};

use crate::fs::{
    BlockLocation, Capabilities, CreateOptions, Depth, FileReader, FileStatus, FileSystem, FileWriter,
    FsPath, ReadOptions, Stamp, UploadWriter, Uploads,
};
use crate::{Context, Error, ErrorKind, Plugin, Registry, Result, bail, error};

/// A kind of call on a file system or an open file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named after its method")]
pub enum Call {
    /// Stands for all the others.
    Any,
    Status,
    List,
    Open,
    Read,
    Create,
    Write,
    Close,
    MakeFolder,
    Rename,
    Delete,
    SetMode,
    Sync,
    CompleteUpload,
    AbortUpload,
}

/// The faults to inject. Clones share them, so a test can change them while the storage is in use.
#[derive(Clone, Default)]
pub struct Faults(Arc<Mutex<Plan>>);

#[derive(Default)]
struct Plan {
    rules: Vec<Rule>,
    longest_read: Option<usize>,
    room: Option<usize>,
    injected: usize,
}

struct Rule {
    call: Call,
    path_part: String,
    /// Which of the matching calls fail, counted from 1.
    failing: std::ops::RangeInclusive<usize>,
    seen: usize,
    /// What happens in place of a failure.
    event: Option<Event>,
}

type Event = Box<dyn FnOnce() -> Result<()> + Send>;

impl Faults {
    /// A plugin for `scheme` that injects these faults into the one that `inner` holds.
    pub fn around(&self, scheme: &str, inner: Registry) -> Plugin {
        let (faults, inner, name) = (self.clone(), Arc::new(inner), scheme.to_owned());
        Plugin::new::<dyn FileSystem>(scheme, "storage with injected faults", move |context| {
            let inner = Context::new(context.conf().clone(), inner.clone()).file_system(&name)?;
            Ok(Arc::new(Faulty { inner, faults: faults.clone() }))
        })
    }

    /// Fails only the `n`-th such call, counted from 1, on paths that contain `path_part`.
    pub fn fail_nth(&self, call: Call, path_part: &str, n: usize) {
        self.add(call, path_part, n..=n, None);
    }

    /// Fails the `n`-th such call and all later ones. With [`Call::Any`], it is as if the process had died.
    pub fn fail_from(&self, call: Call, path_part: &str, n: usize) {
        self.add(call, path_part, n..=usize::MAX, None);
    }

    /// Sends this process `kill -9` in the place of the `n`-th such call.
    pub fn die_at(&self, call: Call, path_part: &str, n: usize) {
        self.stall_at(call, path_part, n, || Ok(kill_process(getpid(), Signal::KILL)?));
    }

    /// Holds up all calls, from the `n`-th such one on, while `meanwhile` does what another process might.
    /// That must not use these faults.
    pub fn stall_at(
        &self,
        call: Call,
        path_part: &str,
        n: usize,
        meanwhile: impl FnOnce() -> Result<()> + Send + 'static,
    ) {
        self.add(call, path_part, n..=n, Some(Box::new(meanwhile)));
    }

    fn add(
        &self,
        call: Call,
        path_part: &str,
        failing: std::ops::RangeInclusive<usize>,
        event: Option<Event>,
    ) {
        self.0.lock().rules.push(Rule { call, path_part: path_part.into(), failing, seen: 0, event });
    }

    /// Lets no read return more than `bytes`.
    pub fn shorten_reads(&self, bytes: usize) {
        self.0.lock().longest_read = Some(bytes.max(1));
    }

    /// Reports a full disk once `bytes` more have been written.
    pub fn fill_after(&self, bytes: usize) {
        self.0.lock().room = Some(bytes);
    }

    /// Ends all faults, and tells how many calls were failed or stalled, so that a test can see that it tested something.
    pub fn heal(&self) -> usize {
        std::mem::take(&mut *self.0.lock()).injected
    }

    fn pass(&self, call: Call, path: &FsPath) -> Result<()> {
        let (mut plan, mut fails, mut has_stalled) = (self.0.lock(), false, false);
        for rule in &mut plan.rules {
            if [call, Call::Any].contains(&rule.call) && path.as_str().contains(&rule.path_part) {
                rule.seen += 1;
                if rule.failing.contains(&rule.seen) {
                    match rule.event.take() {
                        Some(event) => has_stalled = event().map(|()| true)?,
                        None => fails = true,
                    }
                }
            }
        }
        plan.injected += usize::from(has_stalled);
        if fails {
            plan.injected += 1;
            bail!(Io, "an injected fault ({call:?})");
        }
        Ok(())
    }

    fn pass_write(&self, path: &FsPath, len: usize) -> Result<()> {
        self.pass(Call::Write, path)?;
        let mut plan = self.0.lock();
        let is_full = plan.room.is_some_and(|room| room < len);
        plan.room = plan.room.map(|room| room.saturating_sub(len));
        plan.injected += usize::from(is_full);
        if is_full { Err(Error::new(ErrorKind::StorageFull, "no space left (injected)")) } else { Ok(()) }
    }

    fn watch<T>(&self, path: &FsPath, file: T) -> Box<Open<T>> {
        Box::new(Open { file, path: path.clone(), faults: self.clone() })
    }
}

struct Faulty {
    inner: Arc<dyn FileSystem>,
    faults: Faults,
}

impl Faulty {
    fn after(&self, call: Call, path: &FsPath) -> Result<&dyn FileSystem> {
        self.faults.pass(call, path).map(|()| &*self.inner)
    }
}

#[async_trait]
impl FileSystem for Faulty {
    fn capabilities(&self) -> Capabilities {
        self.inner.capabilities()
    }

    async fn status(&self, path: &FsPath) -> Result<FileStatus> {
        self.after(Call::Status, path)?.status(path).await
    }

    async fn list(&self, folder: &FsPath, depth: Depth) -> Result<BoxStream<'static, Result<FileStatus>>> {
        self.after(Call::List, folder)?.list(folder, depth).await
    }

    async fn open(&self, path: &FsPath, options: &ReadOptions) -> Result<Box<dyn FileReader>> {
        Ok(self.faults.watch(path, self.after(Call::Open, path)?.open(path, options).await?))
    }

    async fn create(&self, path: &FsPath, options: &CreateOptions) -> Result<Box<dyn FileWriter>> {
        Ok(self.faults.watch(path, self.after(Call::Create, path)?.create(path, options).await?))
    }

    async fn make_folder(&self, path: &FsPath, mode: Option<u32>) -> Result<()> {
        self.after(Call::MakeFolder, path)?.make_folder(path, mode).await
    }

    async fn rename(&self, from: &FsPath, to: &FsPath) -> Result<()> {
        self.after(Call::Rename, from)?.rename(from, to).await
    }

    async fn delete(&self, path: &FsPath, recursive: bool) -> Result<()> {
        self.after(Call::Delete, path)?.delete(path, recursive).await
    }

    async fn set_mode(&self, path: &FsPath, mode: u32) -> Result<()> {
        self.after(Call::SetMode, path)?.set_mode(path, mode).await
    }

    async fn sync(&self, path: &FsPath) -> Result<()> {
        self.after(Call::Sync, path)?.sync(path).await
    }

    async fn block_locations(&self, file: &FileStatus) -> Result<Vec<BlockLocation>> {
        self.inner.block_locations(file).await
    }

    async fn stamp(&self, file: &FileStatus) -> Result<Option<Stamp>> {
        self.after(Call::Status, &file.path)?.stamp(file).await
    }

    async fn credentials(&self, path: &FsPath) -> Result<Vec<(String, String)>> {
        self.inner.credentials(path).await
    }

    async fn renew_credentials(&self, path: &FsPath) -> Result<Option<u64>> {
        self.inner.renew_credentials(path).await
    }

    async fn cancel_credentials(&self, path: &FsPath) -> Result<()> {
        self.inner.cancel_credentials(path).await
    }

    fn user(&self, path: &FsPath) -> Option<String> {
        self.inner.user(path)
    }

    fn uploads(&self) -> Option<&dyn Uploads> {
        self.inner.uploads().and(Some(self))
    }

    fn local_path(&self, path: &FsPath) -> Option<PathBuf> {
        self.inner.local_path(path)
    }
}

fn uploads_of(file_system: &dyn FileSystem) -> Result<&dyn Uploads> {
    file_system.uploads().ok_or_else(|| error!(Unsupported, "the storage has no deferred uploads"))
}

#[async_trait]
impl Uploads for Faulty {
    async fn begin(&self, path: &FsPath) -> Result<String> {
        uploads_of(self.after(Call::Create, path)?)?.begin(path).await
    }

    async fn writer(&self, path: &FsPath, id: &str) -> Result<Box<dyn UploadWriter>> {
        Ok(self.faults.watch(path, uploads_of(&*self.inner)?.writer(path, id).await?))
    }

    async fn complete(&self, path: &FsPath, id: &str, receipt: &str) -> Result<()> {
        uploads_of(self.after(Call::CompleteUpload, path)?)?.complete(path, id, receipt).await
    }

    async fn holds(&self, path: &FsPath, id: &str, receipt: &str) -> Result<bool> {
        uploads_of(&*self.inner)?.holds(path, id, receipt).await
    }

    async fn abort(&self, path: &FsPath, id: &str) -> Result<()> {
        uploads_of(self.after(Call::AbortUpload, path)?)?.abort(path, id).await
    }
}

struct Open<T> {
    file: T,
    path: FsPath,
    faults: Faults,
}

#[async_trait]
impl FileReader for Open<Box<dyn FileReader>> {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.faults.pass(Call::Read, &self.path)?;
        let len = self.faults.0.lock().longest_read.unwrap_or(usize::MAX).min(buffer.len());
        self.file.read(&mut buffer[..len]).await
    }
}

#[async_trait]
impl FileWriter for Open<Box<dyn FileWriter>> {
    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.faults.pass_write(&self.path, bytes.len())?;
        self.file.write(bytes).await
    }

    async fn close(self: Box<Self>) -> Result<()> {
        self.faults.pass(Call::Close, &self.path)?;
        self.file.close().await
    }
}

#[async_trait]
impl UploadWriter for Open<Box<dyn UploadWriter>> {
    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.faults.pass_write(&self.path, bytes.len())?;
        self.file.write(bytes).await
    }

    async fn close(self: Box<Self>) -> Result<String> {
        self.faults.pass(Call::Close, &self.path)?;
        self.file.close().await
    }
}
