//! A rename that fails if its target exists, on both kinds of server.
//!
//! A NameNode does that when it is given options. HttpFS ignores them: it moves the source into a target that is a
//! folder, and answers most failures with status 200 and `false`.

use std::sync::atomic::Ordering::Relaxed;

use howdah_core::fs::FsPath;
use howdah_core::{Error, ErrorKind, Result, bail, error};
use howdah_http::reqwest::Method;

use super::{Web, http, json};

fn taken() -> Error {
    error!(AlreadyExists, "the target exists")
}

impl Web {
    pub(super) async fn rename_to_free_name(&self, from: &FsPath, to: &FsPath) -> Result<()> {
        if self.renames_strictly.load(Relaxed) {
            return self.ask_to_rename(from, to).await;
        }
        let source = self.file_id(from).await?;
        self.require_free(to).await?;
        self.ask_to_rename(from, to).await?;
        if self.renames_strictly.load(Relaxed) {
            return Ok(());
        }
        // A folder of that name may have appeared since the look.
        let astray = to.join(from.name());
        match self.find(&astray).await? {
            Some(found) if found.file_id.is_some() && found.file_id == source => {
                self.ask_to_rename(&astray, from).await.and(Err(taken()))
            }
            _ => Ok(()),
        }
    }

    async fn ask_to_rename(&self, from: &FsPath, to: &FsPath) -> Result<()> {
        let parameters = [("destination", to.path()), ("renameoptions", "NONE")];
        match http::json_if_any(self.send(Method::PUT, from, "RENAME", &parameters).await?).await? {
            None => self.renames_strictly.store(true, Relaxed),
            Some(json::Outcome { is_done: true }) => {}
            Some(json::Outcome { is_done: false }) => {
                for needed in [Some(from.clone()), to.parent()].iter().flatten() {
                    self.file_id(needed).await?;
                }
                self.require_free(to).await?;
                bail!(Other, "{} did not rename it, and does not say why", self.address);
            }
        }
        Ok(())
    }

    async fn require_free(&self, path: &FsPath) -> Result<()> {
        self.find(path).await?.map_or(Ok(()), |_| Err(taken()))
    }

    async fn find(&self, path: &FsPath) -> Result<Option<json::Status>> {
        match self.ask::<json::Described>(Method::GET, path, "GETFILESTATUS", &[]).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => Ok(Some(found?.status)),
        }
    }
}
