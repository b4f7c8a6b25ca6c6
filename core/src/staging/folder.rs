//! A job's staging folder: making it, filling it and reading it back.

use std::collections::{BTreeMap, HashSet};

use super::split_files;
use crate::base::ids::JobId;
use crate::contracts::submission::Needs;
use crate::format::Split;
use crate::fs::{CreateOptions, FsPath};
use crate::{Configuration, Context, Error, Owner, Result, ResultExt, bail, host, keys, stored};

pub(crate) const CONF_FILE: &str = "job.xml";
/// The splits with all that Hadoop's `job.split` cannot hold.
pub(crate) const PLAN_FILE: &str = "job.plan";
pub(crate) const CREDENTIALS_FILE: &str = "job.credentials";
pub(crate) const OWNER_FILE: &str = "job.owner";
const PLAN_VERSION: u32 = 1;
const CREDENTIALS_VERSION: u32 = 1;
const PRIVATE_FOLDER: u32 = 0o700;

/// The key that holds the folder in which the client was started, if tasks run on its machine.
pub const CLIENT_FOLDER: &str = "howdah.staged.client-folder";
/// True for a job whose runner said [that](Needs::sees_no_disk).
pub(crate) const SEES_NO_DISK: &str = "howdah.staged.sees-no-disk";
pub(crate) const ORIGINAL_FILES: &str = "howdah.staged.files";
pub(crate) const ORIGINAL_ARCHIVES: &str = "howdah.staged.archives";

/// A new job's folder. It is removed on drop, unless a runner has taken it over.
pub(crate) struct StagingFolder<'a> {
    context: &'a Context,
    path: FsPath,
}

impl<'a> StagingFolder<'a> {
    /// If the job dies with its client, the folder is marked so that a later job can sweep it after a `kill -9`.
    pub fn create(context: &'a Context, area: &FsPath, job: &JobId, needs: Needs) -> Result<Self> {
        let (storage, path) = (context.storage(), area.join(job.as_str()));
        make_private(context, area, "staging area").context(|| "cannot stage the job")?;
        // Such a runner keeps a folder for each ended job, and each look at one is a request.
        if !needs.sees_no_disk {
            sweep(context, area);
        }
        if storage.find(&path)?.is_some() {
            bail!(AlreadyExists, "the staging folder {path} already exists");
        }
        // Another job may remove the empty area at this very moment.
        let make = || storage.make_folder(&path, Some(PRIVATE_FOLDER));
        make().or_else(|_| make())?;
        let folder = Self { context, path };
        if !needs.outlives_client {
            let owner = Owner::current().to_string();
            storage.write(&folder.path.join(OWNER_FILE), owner.as_bytes(), &CreateOptions::default())?;
        }
        Ok(folder)
    }

    pub fn path(&self) -> &FsPath {
        &self.path
    }

    /// From now on the runner removes the folder.
    pub fn hand_over(self) {
        std::mem::forget(self);
    }
}

impl Drop for StagingFolder<'_> {
    fn drop(&mut self) {
        // The failure that led here is the one to report.
        drop(remove(self.context, &self.path));
    }
}

/// The user's own staging area below `root`.
pub(crate) fn area_below(context: &Context, root: &FsPath) -> FsPath {
    root.join(&context.storage().user(root)).join(".staging")
}

/// Removes a job's staging folder, and the area around it if that is then empty.
pub fn remove(context: &Context, folder: &FsPath) -> Result<()> {
    context.storage().delete(folder, true)?;
    // Another job may be using the area.
    drop(folder.parent().map(|area| context.storage().delete(&area, false)));
    Ok(())
}

/// Makes a staged job's configuration name the files that the user shipped, in place of their staged copies.
pub(crate) fn point_at_originals(conf: &mut Configuration) -> Result<()> {
    for (key, originals) in [(keys::CACHE_FILES, ORIGINAL_FILES), (keys::CACHE_ARCHIVES, ORIGINAL_ARCHIVES)] {
        match conf.get_raw(originals)? {
            Some(list) => conf.set(key, list),
            None => conf.unset(key),
        }
    }
    Ok(())
}

/// Makes `area`, the `role` of this user, such that no other can enter it. One that another owns is refused.
pub fn make_private(context: &Context, area: &FsPath, role: &str) -> Result<()> {
    let storage = context.storage();
    let Some(found) = storage.find(area)? else { return storage.make_folder(area, Some(PRIVATE_FOLDER)) };
    let user = storage.user(area);
    if let Some(owner) = found.owner.filter(|owner| ![&host::user_name(), &user].contains(&owner)) {
        bail!(PermissionDenied, "the {role} {area} belongs to {owner}, not to {user}");
    }
    if found.mode.is_some_and(|mode| mode & 0o777 != PRIVATE_FOLDER) {
        storage.set_mode(area, PRIVATE_FOLDER)?;
    }
    Ok(())
}

fn sweep(context: &Context, area: &FsPath) {
    let storage = context.storage();
    // The last job to leave removes the area.
    for other in storage.list(area).unwrap_or_default() {
        let named = storage.read(&other.path.join(OWNER_FILE)).unwrap_or_default();
        let is_left_over = match String::from_utf8_lossy(&named).parse::<Owner>() {
            Ok(owner) => owner.is_dead(),
            // Its client was killed in the moment before it could name itself.
            Err(_) => {
                let is_bare =
                    || storage.list(&other.path).is_ok_and(|all| all.iter().all(|file| file.len == 0));
                other.modified > 0
                    && crate::base::clock::now().saturating_sub(other.modified) > 3_600_000
                    && is_bare()
            }
        };
        if is_left_over {
            // Another job may be sweeping too.
            drop(storage.delete(&other.path, true));
        }
    }
}

/// Writes the splits, the credentials and `job.xml`, with Hadoop's modes.
pub(crate) fn write_job(context: &Context, folder: &FsPath, splits: &[Split], is_remote: bool) -> Result<()> {
    let (storage, conf) = (context.storage(), context.conf());
    let readable = CreateOptions::default().with_mode(0o644);
    let (split_file, meta_file) = split_files::encode(conf, splits)?;
    let files = [
        ("job.split", split_file, widely_read(conf, 0o644)?),
        ("job.splitmetainfo", meta_file, readable.clone()),
        (PLAN_FILE, stored::to_json(PLAN_VERSION, &splits)?, readable),
    ];
    let write =
        |(name, bytes, options): &(&str, Vec<u8>, _)| storage.write(&folder.join(name), bytes, options);
    if folder.scheme() == "file" {
        files.iter().try_for_each(write)?;
        return write_conf(context, folder, is_remote);
    }
    // Each file on HDFS takes several round trips, and a user is waiting.
    std::thread::scope(|scope| {
        let writers = files.each_ref().map(|file| scope.spawn(move || write(file)));
        write_conf(context, folder, is_remote)?;
        writers
            .into_iter()
            .try_for_each(|writer| writer.join().map_err(|panic| Error::from_panic(&*panic))?)
    })
}

/// Writes the credentials and `job.xml`, in place of any earlier ones.
pub(crate) fn write_conf(context: &Context, folder: &FsPath, is_remote: bool) -> Result<()> {
    let (storage, conf) = (context.storage(), context.conf());
    // A runner in this process gets the secrets from memory, and storage without modes cannot keep them private.
    let secrets = conf.secrets()?;
    if is_remote && !secrets.is_empty() && storage.capabilities(folder)?.permissions {
        let json = stored::to_json(CREDENTIALS_VERSION, &secrets)?;
        storage.write(
            &folder.join(CREDENTIALS_FILE),
            &json,
            &CreateOptions::overwriting().with_mode(0o600),
        )?;
    }
    storage.write(
        &folder.join(CONF_FILE),
        conf.to_xml()?.as_bytes(),
        &CreateOptions::overwriting().with_mode(0o644),
    )
}

/// For files that every task reads, Hadoop keeps more copies.
pub(crate) fn widely_read(conf: &Configuration, mode: u32) -> Result<CreateOptions> {
    let replication = conf.parse("mapreduce.client.submit.file.replication")?;
    Ok(CreateOptions { replication, ..CreateOptions::default().with_mode(mode) })
}

/// A staged job's configuration, with the secrets of its credentials file and then those of `base`.
pub fn read_conf(base: &Context, folder: &FsPath) -> Result<Configuration> {
    let (storage, path) = (base.storage(), folder.join(CONF_FILE));
    let mut conf = Configuration::defaults();
    conf.add_xml(path.as_str(), storage.read(&path)?);
    let path = folder.join(CREDENTIALS_FILE);
    let staged: BTreeMap<String, String> = match storage.find(&path)? {
        Some(_) => stored::from_json(CREDENTIALS_VERSION, &storage.read(&path)?).context(|| &path)?,
        None => BTreeMap::new(),
    };
    staged.into_iter().chain(base.conf().secrets()?).for_each(|(key, secret)| conf.set(&key, secret));
    Ok(conf)
}

pub(crate) fn read_splits(base: &Context, folder: &FsPath) -> Result<Vec<Split>> {
    let path = folder.join(PLAN_FILE);
    let mut splits: Vec<Split> =
        stored::from_json(PLAN_VERSION, &base.storage().read(&path)?).context(|| &path)?;
    let mut paths = HashSet::new();
    for range in splits.iter_mut().flat_map(|split| &mut split.ranges).filter(|range| !range.is_whole_file())
    {
        // The many ranges of one file share its name.
        paths.insert(range.path.clone());
        range.path = paths.get(&range.path).unwrap_or(&range.path).clone();
    }
    Ok(splits)
}
