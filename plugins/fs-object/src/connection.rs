//! The way to one bucket or web server: what reading needs, and the rule for trying again.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use howdah_core::fs::{FileKind, FileStatus, FsPath};
use howdah_core::protocol::RetryPolicy;
use howdah_core::{Cancel, Error, ErrorKind, Result, error};
use object_store::path::Path;
use object_store::{GetOptions, GetResult, ObjectMeta, ObjectStore};
use parking_lot::Mutex;

use crate::failure;
use crate::settings::Tuning;
use crate::transport::Transport;

/// How long a server that has never answered is tried: it is more likely mistyped than restarting.
const BRIEF: Duration = Duration::from_secs(2);

pub struct Connection {
    pub objects: Arc<dyn ObjectStore>,
    pub tuning: Tuning,
    transport: Option<Transport>,
    /// Set when a call has used up its patience, so that the clean-up after it does not wait as long again.
    is_down: AtomicBool,
}

pub fn key_of(path: &FsPath) -> Result<Path> {
    Path::parse(path.path())
        .map_err(|_| error!(Unsupported, "an object's name cannot hold a control character"))
}

/// Azure quotes an ETag in a header and not in a listing; a web server may send none.
pub fn version_of(object: &ObjectMeta) -> String {
    match &object.e_tag {
        Some(tag) => tag.replace('"', ""),
        None => format!("{}-{}", object.last_modified.timestamp(), object.size),
    }
}

impl Connection {
    pub fn new(objects: Arc<dyn ObjectStore>, transport: Option<Transport>, tuning: Tuning) -> Arc<Self> {
        Arc::new(Self { objects, tuning, transport, is_down: false.into() })
    }

    /// Repeats `call` while it fails in a way that may pass.
    pub async fn retry<T, F: Future<Output = Result<T>>>(&self, call: impl FnMut() -> F) -> Result<T> {
        let outcome =
            RetryPolicy::endless().run_while(call, |error, outage| self.is_worth_a_try(error, outage));
        outcome.await.inspect(|_| self.is_down.store(false, Relaxed))
    }

    fn is_worth_a_try(&self, error: &Error, outage: Duration) -> bool {
        if error.kind() != ErrorKind::Io {
            return false;
        }
        let has_answered = self.transport.as_ref().is_some_and(Transport::has_answered);
        let is_patient = has_answered && !self.is_down.load(Relaxed) && !Cancel::interrupt().is_requested();
        let patience = if is_patient { self.tuning.retry_time } else { self.tuning.retry_time.min(BRIEF) };
        self.is_down.fetch_or(outage >= patience, Relaxed);
        outage < patience
    }

    pub async fn head(&self, key: &Path) -> Result<GetResult> {
        let options = || GetOptions::new().with_head(true);
        self.retry(|| async { self.objects.get_opts(key, options()).await.map_err(failure::of_store) }).await
    }

    pub fn describe_file(&self, path: FsPath, object: &ObjectMeta) -> FileStatus {
        let mut status = FileStatus::new(path, FileKind::File, object.size);
        status.modified = object.last_modified.timestamp_millis().try_into().unwrap_or(0);
        (status.block_size, status.version) = (self.tuning.block_size, Some(version_of(object)));
        status
    }
}

/// What has been opened so far, by scheme and authority.
pub struct Opened<T>(Mutex<HashMap<String, Arc<T>>>);

impl<T> Opened<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn get_or_open(&self, path: &FsPath, open: impl FnOnce() -> Result<Arc<T>>) -> Result<Arc<T>> {
        let (root, mut opened) = (&path.as_str()[..path.as_str().len() - path.path().len()], self.0.lock());
        if let Some(known) = opened.get(root) {
            return Ok(known.clone());
        }
        Ok(opened.entry(root.to_owned()).or_insert(open()?).clone())
    }
}
