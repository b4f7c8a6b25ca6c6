//! The trash, in Hadoop's layout: `HOME/.Trash/Current`, beside checkpoints that are named for their time.

use std::time::Duration;

use howdah_core::commit::Receipts;
use howdah_core::fs::FsPath;
use howdah_core::{Result, bail, error};
use jiff::Zoned;
use jiff::civil::DateTime;

use crate::copy::MOVE;
use crate::paths::{Entry, Place, Side};
use crate::session::Session;
use crate::transfer::Transfer;
use crate::words::{Outcome, Words};

const INTERVAL: &str = "fs.trash.interval";
const CURRENT: &str = "Current";
const CHECKPOINT: &str = "%y%m%d%H%M%S";

/// How long checkpoints are kept. Zero turns the trash off.
pub fn interval(session: &Session) -> Result<Duration> {
    let minutes: f64 = session.context.conf().parse(INTERVAL)?.unwrap_or(0.0);
    Duration::try_from_secs_f64(minutes * 60.0)
        .map_err(|_| error!(Config, "{INTERVAL} must be 0 or more minutes"))
}

/// The user's trash on the storage that holds `path`.
fn folder_for(session: &Session, path: &FsPath) -> Result<FsPath> {
    let is_mounted = |path: &FsPath| session.storage.is_in_mounted_folder(&path.with_parent_resolved()?);
    let own = session.storage.qualify(".")?;
    let stands_in_for_cluster =
        own.scheme() == "file" && session.storage.working_folder()?.scheme() != "file";
    let home = if stands_in_for_cluster && path.scheme() == "file" && is_mounted(path)? {
        own
    } else if path.scheme() == "file" {
        FsPath::local(std::env::home_dir().ok_or_else(|| error!(Config, "the trash needs HOME to be set"))?)?
    } else {
        FsPath::new(path.scheme(), path.authority(), "/user").join(&session.storage.user(path))
    };
    Ok(home.join(".Trash"))
}

/// Moves `entry` to the trash. False if it is there already, and so is to be removed for good.
pub fn take(session: &Session, entry: &Entry) -> Result<bool> {
    let path = entry.path();
    let trash = folder_for(session, path)?;
    if path.relative_to(&trash).is_some() {
        return Ok(false);
    }
    let put_away = || {
        if trash.relative_to(path).is_some() {
            bail!(Usage, "it contains the trash");
        }
        let target = free_name(session, trash.join(CURRENT), path)?;
        session.storage.make_folder(&target.join(".."), Some(0o700))?;
        relocate(session, entry.clone(), &target)?;
        session.say(format_args!("Moved: '{path}' to trash at: {target}"));
        Ok(true)
    };
    put_away().map_err(|cause| {
        howdah_core::Error::new(
            cause.kind(),
            format_args!("Failed to move to trash: {path}: {cause}. Consider using -skipTrash option"),
        )
    })
}

/// Repeats `path` below `folder`. A name that earlier trash has taken gets the time added.
fn free_name(session: &Session, mut folder: FsPath, path: &FsPath) -> Result<FsPath> {
    let mut names = path.path().split('/').filter(|name| !name.is_empty()).peekable();
    while let Some(name) = names.next() {
        let mut next = folder.join(name);
        let mut millis = jiff::Timestamp::now().as_millisecond();
        while session.storage.find(&next)?.is_some_and(|there| !there.is_folder() || names.peek().is_none()) {
            next = folder.join(&format!("{name}{millis}"));
            millis += 1;
        }
        folder = next;
    }
    Ok(folder)
}

fn relocate(session: &Session, entry: Entry, to: &FsPath) -> Result<()> {
    let target = Place { shown: to.to_string(), name: to.name().into(), path: to.clone(), status: None };
    let mut transfer = Transfer::new(session, MOVE);
    transfer.add_move(entry, &target)?;
    if !transfer.run()? {
        bail!(Io, "not all of it could be moved to {to}");
    }
    Ok(())
}

pub fn expunge(session: &Session, words: &Words) -> Outcome {
    let trash = folder_for(session, &session.storage.qualify(".")?)?;
    let kept_for = interval(session)?;
    let now = Zoned::now();
    let Some(status) = session.storage.find(&trash)? else { return Ok(()) };
    if Receipts::are_needed(session.context, &trash)? {
        let advice = "may hold your own files, so only `howdah fs -expunge` empties it";
        return Err(error!(PermissionDenied, "`{trash}': Is left alone, as it {advice}").into());
    }
    let parts = session.children(&Entry { shown: trash.to_string(), name: trash.name().into(), status })?;
    let is_expired = |name: &str| {
        let made = DateTime::strptime(CHECKPOINT, name.split('-').next()?)
            .ok()?
            .to_zoned(now.time_zone().clone())
            .ok()?;
        Some(Duration::try_from(now.duration_since(&made)).is_ok_and(|age| age > kept_for))
    };
    let is_immediate = words.has("-immediate");
    for part in &parts {
        let is_current = part.name == CURRENT;
        if is_expired(&part.name).map_or(is_current && is_immediate, |is_old| is_old || is_immediate) {
            let allowed = session.guard.check_removal(part, Side::Local);
            session.attempt(allowed.and_then(|()| session.storage.delete(part.path(), true)));
        }
    }
    if let Some(current) = parts.iter().find(|part| part.name == CURRENT && !is_immediate) {
        let time = now.strftime(CHECKPOINT).to_string();
        let mut names = std::iter::once(time.clone()).chain((1..).map(|number| format!("{time}-{number}")));
        let name = names.find(|name| parts.iter().all(|part| part.name != *name)).unwrap_or_default();
        relocate(session, current.clone(), &trash.join(&name))?;
    }
    Ok(())
}
