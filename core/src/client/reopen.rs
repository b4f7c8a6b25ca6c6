//! Stages a stopped job anew, around the work that it has finished.

use std::time::Duration;

use super::changes::{check_code, check_input, check_settings};
use super::ingredients::IMAGE;
use super::job_client::JobClient;
use super::kept::KeptJob;
use super::program::JobProgram;
use crate::base::ids::JobId;
use crate::contracts::status::State;
use crate::coordinator::Decision;
use crate::fs::{CreateOptions, FsPath};
use crate::journal::fingerprint::Code;
use crate::journal::ledger::{Ledger, Origin, write_origin};
use crate::journal::{Journal, MAPS};
use crate::staging::credentials::{is_fetched, is_for_storage};
use crate::staging::shipping::{Shipped, orphaned_copies};
use crate::{Cancel, Configuration, Context, ErrorKind, Job, Owner, Result, bail, block_on, keys, staging};

/// Checks and resubmits a job. What `base` was given with `-D` applies to it, and so do `arguments`.
pub(crate) fn reopen(
    base: &Context,
    id: &JobId,
    arguments: &[String],
    is_same_mapper: bool,
) -> Result<(JobClient, Context)> {
    let kept = KeptJob::seek(base, id)?;
    let old = kept.conf(base)?;
    let base = &with_libraries_of(base, &old)?;
    let _turn = Turn::take(base, &kept.folder)?;
    if kept.check_stopped(base)? == Some(State::Succeeded) {
        bail!(Usage, "it has already succeeded");
    }
    let mut conf = old.clone();
    // What they named is among the originals.
    [keys::FILES, keys::ARCHIVES, keys::LIBJARS].iter().for_each(|key| conf.unset(key));
    let at_hand = base.conf().secrets()?;
    for key in old.secrets()?.keys().filter(|key| is_fetched(key) && !at_hand.contains_key(*key)) {
        conf.unset(key);
    }
    for key in base.conf().keys()?.iter().filter(|key| base.conf().is_overlaid(key)) {
        conf.set(key, base.conf().get_raw(key)?.unwrap_or_default());
    }
    conf.set(keys::RESUME, true);
    let mut job = Job::of_conf(&base.with_conf(conf));
    base.plugin::<dyn JobProgram>(old.require(keys::PROGRAM)?.trim())?.amend(&mut job, arguments)?;
    let is_setting_changed = check_settings(&old, job.context(), &kept.runner)?;
    let splits = staging::read_splits(base, &kept.folder)?;
    check_input(job.context(), &splits)?;

    let client = kept.client(job.context())?;
    let context = client.restage(&kept.folder, &splits, false)?;
    // Only the names of these count; the job gets its own below.
    staging::credentials::cancel(&context);
    let ledger = Ledger::open(&context, &kept.folder)?;
    let Origin { code: old_code, secrets, epoch } = &ledger.origin;
    let shipped = Shipped::of_job(&context)?;
    let mut code =
        Code::of(&context)?.without_newcomers(old_code, |name| shipped.iter().any(|item| item.name == name));
    for copy in orphaned_copies(&base.with_conf(old.clone()))? {
        code.0.extend(old_code.0.get(&copy.name).map(|piece| (copy.name, piece.clone())));
    }
    let mut old_code = old_code.clone();
    // A wrong image is mended before anything has run.
    if let Some(image) = code.0.get(IMAGE)
        && Journal::open(&context, &kept.folder, Duration::ZERO)?.coordinator().winners(MAPS).next().is_none()
    {
        old_code.0.insert(IMAGE.into(), image.clone());
    }
    let is_code_changed = check_code(&old_code, &code, is_same_mapper)?;
    let given = context.conf().secrets()?;
    // Storage may be reached by other means now, and says so itself if it cannot be.
    if let Some(missing) = secrets.iter().find(|name| !given.contains_key(*name) && !is_for_storage(name)) {
        bail!(Config, "secrets are not kept, so give this one again: -D {missing}=…");
    }
    check_output(&context, &kept.folder)?;

    let epoch = epoch + u32::from(is_setting_changed || is_code_changed);
    write_origin(&context, &kept.folder, &Origin { code, secrets: secrets.clone(), epoch })?;
    let hand_back = || {
        let context = client.restage(&kept.folder, &splits, true)?;
        // First the claim, so that no other job clears what is found to be there.
        let ledger = Ledger::open(&context, &kept.folder)?;
        ledger.hand_over(Owner::current())?;
        let (survey, stop) = (ledger.survey()?, Cancel::interrupt());
        ledger.void_missing_maps(&survey, Duration::ZERO, stop)?;
        ledger.void_missing_output(&survey, Duration::ZERO, stop)?;
        block_on(client.runner().resume(id, &kept.folder, &context)).map(|()| context)
    };
    let context = hand_back().inspect_err(|_| drop(ledger.suspend()))?;
    Ok((client, context))
}

/// `base`, with the plugins that the job was started with, as they are now.
fn with_libraries_of(base: &Context, staged: &Configuration) -> Result<Context> {
    let mut original = staged.clone();
    staging::point_at_originals(&mut original)?;
    Ok(base.with_conf(original).with_shipped_libraries()?.with_conf(base.conf().clone()))
}

/// An output that exists is in the way, unless a commit that was cut short may have made it.
fn check_output(context: &Context, folder: &FsPath) -> Result<()> {
    let output = context.storage().qualify(&context.conf().require(keys::OUTPUT_DIR)?)?;
    if context.conf().flag(keys::OUTPUT_OVERWRITE, false)? {
        return super::output::check_overwrite(context, &output);
    }
    let is_in_the_way = context.storage().capabilities(&output)?.atomic_rename
        && context.storage().find(&output)?.is_some()
        && Journal::open(context, folder, Duration::ZERO)?.coordinator().decision() != Decision::Commit;
    if is_in_the_way {
        bail!(AlreadyExists, "the output {output} has been made since; remove it, or add -overwrite");
    }
    Ok(())
}

/// Keeps two commands from resuming one job at once.
struct Turn<'a>(&'a Context, FsPath);

impl<'a> Turn<'a> {
    fn take(context: &'a Context, folder: &FsPath) -> Result<Self> {
        let (storage, path) = (context.storage(), folder.join("job.resuming"));
        let holder =
            storage.read(&path).ok().and_then(|name| String::from_utf8_lossy(&name).parse::<Owner>().ok());
        if holder.is_some_and(|holder| holder.is_dead()) {
            storage.delete(&path, false)?;
        }
        match storage.write(&path, Owner::current().to_string().as_bytes(), &CreateOptions::default()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => bail!(
                AlreadyExists,
                "another command is resuming it. If that one is gone, run: howdah fs -rm {}",
                shlex::try_quote(path.as_str())?
            ),
            taken => taken.map(|()| Self(context, path)),
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        drop(self.0.storage().delete(&self.1, false));
    }
}
