//! Which paths a job's tasks can reach, on a runner that sees no disk of the client's.

use std::fmt::Display;

use super::job_client::JobClient;
use crate::format::Source;
use crate::fs::FsPath;
use crate::{Result, bail, keys};

impl JobClient {
    /// Refuses an input that tasks could not reach.
    #[doc(hidden)]
    pub fn check_readable(&self, path: &FsPath) -> Result<()> {
        let quoted = shlex::try_quote(path.path()).unwrap_or_default();
        let remedy = format_args!(
            "copy it to a bucket, as with `howdah fs -put {quoted} s3a://BUCKET/`, and name it there"
        );
        self.check_reach("input", path, remedy)
    }

    /// Refuses a folder that they could not write. `role` says what it is to the job.
    #[doc(hidden)]
    pub fn check_writable(&self, role: &str, path: &FsPath) -> Result<()> {
        self.check_reach(role, path, "name a folder in a bucket, such as s3a://BUCKET/NAME")
    }

    fn check_reach(&self, role: &str, path: &FsPath, remedy: impl Display) -> Result<()> {
        if self.runner.needs().sees_no_disk && path.scheme() == "file" {
            bail!(
                Usage,
                "the {role} {path} is on this machine's disk, which the job's tasks cannot reach; {remedy}"
            );
        }
        Ok(())
    }

    /// A folder that the client and the tasks both reach, for results that the user has given no place.
    #[doc(hidden)]
    pub fn shared_folder(&self) -> Result<FsPath> {
        let (conf, storage) = (self.context.conf(), self.context.storage());
        if !self.runner.needs().sees_no_disk {
            return storage.working_folder();
        }
        let folder = match conf.is_explicit(keys::STAGING_ROOT)? {
            true => storage.qualify(&conf.require(keys::STAGING_ROOT)?)?,
            false => storage.working_folder()?,
        };
        if folder.scheme() == "file" {
            bail!(
                Usage,
                "the job's tasks cannot reach this machine's disk, so they need a place for the result; give it an \
                 output in a bucket, or set {}=s3a://BUCKET/tmp",
                keys::STAGING_ROOT
            );
        }
        Ok(folder)
    }

    pub(super) fn check_paths(&self) -> Result<()> {
        let (conf, storage) = (self.context.conf(), self.context.storage());
        for pattern in Source::all(&self.context)?.iter().flat_map(|source| &source.patterns) {
            self.check_readable(&storage.qualify_pattern(pattern)?)?;
        }
        conf.get(keys::OUTPUT_DIR)?
            .map_or(Ok(()), |output| self.check_writable("output", &storage.qualify(&output)?))
    }
}
