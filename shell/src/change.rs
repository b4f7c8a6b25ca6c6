//! `-mkdir`, `-touch`, `-touchz`, `-rm` and `-rmdir`.

use std::time::SystemTime;

use howdah_core::fs::CreateOptions;
use howdah_core::{ErrorKind, Result, bail};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::paths::{Entry, Place, Side, exists, is_a_folder, missing, not_a_folder};
use crate::session::Session;
use crate::transfer::set_time;
use crate::trash;
use crate::words::{Outcome, Words, misuse};

fn each_place(session: &Session, words: &Words, act: impl Fn(&Place) -> Result<()>) -> Outcome {
    for place in session.places(&words.operands, Side::Default) {
        session.attempt(session.guard.note_write(&place.shown, &place.path).and_then(|()| act(&place)));
    }
    Ok(())
}

pub fn mkdir(session: &Session, words: &Words) -> Outcome {
    let makes_parents = words.has("-p");
    each_place(session, words, |place| match &place.status {
        Some(there) if !there.is_folder() => Err(not_a_folder(&place.shown)),
        Some(_) if makes_parents => Ok(()),
        Some(_) => Err(exists(&place.shown)),
        None if !makes_parents && !session.has_parent(place)? => Err(missing(place.path.join(".."))),
        None => session.storage.make_folder(&place.path, None),
    })
}

/// Of several callers that race for a new name, one wins, and no content is ever cut.
fn create_empty(session: &Session, place: &Place) -> Result<()> {
    session.require_parent(place)?;
    match session.storage.write(&place.path, b"", &CreateOptions::default()) {
        Err(error)
            if error.kind() == ErrorKind::AlreadyExists && session.storage.status(&place.path)?.len == 0 =>
        {
            Ok(())
        }
        written => written,
    }
}

/// Renews the time of an empty file. Storage that cannot set times gets the file anew.
fn renew_empty(session: &Session, place: &Place) -> Result<()> {
    if set_time(session, &place.path, SystemTime::now())? {
        return Ok(());
    }
    session.storage.write(&place.path, b"", &CreateOptions::overwriting())
}

pub fn touchz(session: &Session, words: &Words) -> Outcome {
    each_place(session, words, |place| match &place.status {
        None => create_empty(session, place),
        Some(there) if there.is_folder() => Err(is_a_folder(&place.shown)),
        Some(there) if there.len > 0 => bail!(AlreadyExists, "`{}': Not a zero-length file", place.shown),
        Some(_) => renew_empty(session, place),
    })
}

pub fn touch(session: &Session, words: &Words) -> Outcome {
    let parse = |text| DateTime::strptime("%Y%m%d:%H%M%S", text)?.to_zoned(TimeZone::system());
    let time = match words.value("-t").map(parse).transpose() {
        Ok(time) => time.map(SystemTime::from),
        Err(cause) => return misuse(format_args!("-t takes yyyyMMdd:HHmmss: {cause}")),
    };
    each_place(session, words, |place| {
        match (&place.status, time) {
            (None, _) if words.has("-c") => return Ok(()),
            (None, None) => return create_empty(session, place),
            (None, Some(_)) => create_empty(session, place)?,
            (Some(there), None) if there.len == 0 && !there.is_folder() => {
                return renew_empty(session, place);
            }
            (Some(_), _) => {}
        }
        if !set_time(session, &place.path, time.unwrap_or_else(SystemTime::now))? {
            bail!(Unsupported, "`{}': Howdah sets times only on local disk", place.shown);
        }
        Ok(())
    })
}

/// A folder that stands in for HDFS belongs to whoever runs the script.
pub fn ignore_owner(session: &Session, words: &Words) -> Outcome {
    session.each(&words.operands[1..], |entry| {
        let real = entry.path().resolved()?;
        if real.scheme() != "file" || !session.storage.is_in_mounted_folder(&real)? {
            bail!(Unsupported, "`{}': Howdah does not change owners", entry.shown);
        }
        session.say(format_args!(
            "{}: `{}' keeps its owner, as it is in a mounted folder",
            session.verb, entry.shown
        ));
        Ok(())
    });
    Ok(())
}

pub fn setrep(session: &Session, words: &Words) -> Outcome {
    if let Err(cause) = words.operands[0].parse::<std::num::NonZeroU16>() {
        return misuse(format_args!("`{}' is not a number of copies: {cause}", words.operands[0]));
    }
    session.each(&words.operands[1..], |entry| {
        if entry.path().scheme() != "file" {
            bail!(Unsupported, "`{}': Howdah does not change the number of copies", entry.shown);
        }
        session.say(format_args!("setrep: `{}' keeps its one copy, as it is on local disk", entry.shown));
        Ok(())
    });
    Ok(())
}

pub fn rm(session: &Session, words: &Words) -> Outcome {
    let uses_trash = !words.has("-skipTrash") && !trash::interval(session)?.is_zero();
    let unless_forgiven = |result: Result<()>| match result {
        Err(error) if error.kind() == ErrorKind::NotFound && words.has("-f") => {}
        result => drop(session.attempt(result)),
    };
    let remove = |entry: Entry| {
        if entry.is_folder() && !words.has("-r") && !words.has("-R") {
            return Err(is_a_folder(&entry.shown));
        }
        // A script whose variable is empty must not empty a disk or a bucket.
        if entry.name.is_empty() || entry.path().parent().is_none() {
            bail!(
                PermissionDenied,
                "`{}': Is the root of a file system, which is never removed",
                entry.shown
            );
        }
        session.guard.check_removal(&entry, Side::Default)?;
        if uses_trash && trash::take(session, &entry)? {
            return Ok(());
        }
        session.storage.delete(entry.path(), entry.is_folder())?;
        session.line(format_args!("Deleted {}", entry.shown))
    };
    let mut places = Vec::new();
    for operand in &words.operands {
        unless_forgiven(session.expand(operand, Side::Default).map(|found| places.extend(found)));
    }
    for place in places {
        unless_forgiven(place.existing().map(|entry| session.attempt(remove(entry)).unwrap_or_default()));
    }
    Ok(())
}

pub fn rmdir(session: &Session, words: &Words) -> Outcome {
    session.each(&words.operands, |entry| {
        if !entry.is_folder() {
            return Err(not_a_folder(&entry.shown));
        }
        if session.children(&entry)?.is_empty()
            || entry.path().resolved()? != entry.path().with_parent_resolved()?
        {
            session.guard.check_removal(&entry, Side::Default)?;
        }
        match session.storage.delete(entry.path(), false) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            Err(_) if !words.has("--ignore-fail-on-non-empty") => {
                bail!(AlreadyExists, "`{}': Directory is not empty", entry.shown)
            }
            _ => Ok(()),
        }
    });
    Ok(())
}
