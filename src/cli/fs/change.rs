//! `-mkdir`, `-touch`, `-touchz`, `-rm` and `-rmdir`.

use std::time::SystemTime;

use howdah_core::fs::CreateOptions;
use howdah_core::{ErrorKind, Result, bail};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::paths::{Entry, Place, Side, exists, is_a_folder, missing, not_a_folder};
use super::shell::Shell;
use super::transfer::set_time;
use super::trash;
use super::words::{Outcome, Words, misuse};

fn each_place(shell: &Shell, words: &Words, act: impl Fn(&Place) -> Result<()>) -> Outcome {
    for place in shell.places(&words.operands, Side::Default) {
        shell.attempt(shell.guard.note_write(&place.shown, &place.path).and_then(|()| act(&place)));
    }
    Ok(())
}

pub fn mkdir(shell: &Shell, words: &Words) -> Outcome {
    let makes_parents = words.has("-p");
    each_place(shell, words, |place| match &place.status {
        Some(there) if !there.is_folder() => Err(not_a_folder(&place.shown)),
        Some(_) if makes_parents => Ok(()),
        Some(_) => Err(exists(&place.shown)),
        None if !makes_parents && !shell.has_parent(place)? => Err(missing(place.path.join(".."))),
        None => shell.storage.make_folder(&place.path, None),
    })
}

/// Of several callers that race for a new name, one wins, and no content is ever cut.
fn create_empty(shell: &Shell, place: &Place) -> Result<()> {
    shell.require_parent(place)?;
    match shell.storage.write(&place.path, b"", &CreateOptions::default()) {
        Err(error)
            if error.kind() == ErrorKind::AlreadyExists && shell.storage.status(&place.path)?.len == 0 =>
        {
            Ok(())
        }
        written => written,
    }
}

/// Renews the time of an empty file. Storage that cannot set times gets the file anew.
fn renew_empty(shell: &Shell, place: &Place) -> Result<()> {
    if set_time(shell, &place.path, SystemTime::now())? {
        return Ok(());
    }
    shell.storage.write(&place.path, b"", &CreateOptions::overwriting())
}

pub fn touchz(shell: &Shell, words: &Words) -> Outcome {
    each_place(shell, words, |place| match &place.status {
        None => create_empty(shell, place),
        Some(there) if there.is_folder() => Err(is_a_folder(&place.shown)),
        Some(there) if there.len > 0 => bail!(AlreadyExists, "`{}': Not a zero-length file", place.shown),
        Some(_) => renew_empty(shell, place),
    })
}

pub fn touch(shell: &Shell, words: &Words) -> Outcome {
    let parse = |text| DateTime::strptime("%Y%m%d:%H%M%S", text)?.to_zoned(TimeZone::system());
    let time = match words.value("-t").map(parse).transpose() {
        Ok(time) => time.map(SystemTime::from),
        Err(cause) => return misuse(format_args!("-t takes yyyyMMdd:HHmmss: {cause}")),
    };
    each_place(shell, words, |place| {
        match (&place.status, time) {
            (None, _) if words.has("-c") => return Ok(()),
            (None, None) => return create_empty(shell, place),
            (None, Some(_)) => create_empty(shell, place)?,
            (Some(there), None) if there.len == 0 && !there.is_folder() => return renew_empty(shell, place),
            (Some(_), _) => {}
        }
        if !set_time(shell, &place.path, time.unwrap_or_else(SystemTime::now))? {
            bail!(Unsupported, "`{}': Howdah sets times only on local disk", place.shown);
        }
        Ok(())
    })
}

/// A folder that stands in for HDFS belongs to whoever runs the script.
pub fn ignore_owner(shell: &Shell, words: &Words) -> Outcome {
    shell.each(&words.operands[1..], |entry| {
        let real = entry.path().resolved()?;
        if real.scheme() != "file" || !shell.storage.is_in_mounted_folder(&real)? {
            bail!(Unsupported, "`{}': Howdah does not change owners", entry.shown);
        }
        shell.say(format_args!(
            "{}: `{}' keeps its owner, as it is in a mounted folder",
            shell.verb, entry.shown
        ));
        Ok(())
    });
    Ok(())
}

pub fn setrep(shell: &Shell, words: &Words) -> Outcome {
    if let Err(cause) = words.operands[0].parse::<std::num::NonZeroU16>() {
        return misuse(format_args!("`{}' is not a number of copies: {cause}", words.operands[0]));
    }
    shell.each(&words.operands[1..], |entry| {
        if entry.path().scheme() != "file" {
            bail!(Unsupported, "`{}': Howdah does not change the number of copies", entry.shown);
        }
        shell.say(format_args!("setrep: `{}' keeps its one copy, as it is on local disk", entry.shown));
        Ok(())
    });
    Ok(())
}

pub fn rm(shell: &Shell, words: &Words) -> Outcome {
    let uses_trash = !words.has("-skipTrash") && !trash::interval(shell)?.is_zero();
    let unless_forgiven = |result: Result<()>| match result {
        Err(error) if error.kind() == ErrorKind::NotFound && words.has("-f") => {}
        result => drop(shell.attempt(result)),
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
        shell.guard.check_removal(&entry, Side::Default)?;
        if uses_trash && trash::take(shell, &entry)? {
            return Ok(());
        }
        shell.storage.delete(entry.path(), entry.is_folder())?;
        shell.line(format_args!("Deleted {}", entry.shown))
    };
    let mut places = Vec::new();
    for operand in &words.operands {
        unless_forgiven(shell.expand(operand, Side::Default).map(|found| places.extend(found)));
    }
    for place in places {
        unless_forgiven(place.existing().map(|entry| shell.attempt(remove(entry)).unwrap_or_default()));
    }
    Ok(())
}

pub fn rmdir(shell: &Shell, words: &Words) -> Outcome {
    shell.each(&words.operands, |entry| {
        if !entry.is_folder() {
            return Err(not_a_folder(&entry.shown));
        }
        if shell.children(&entry)?.is_empty()
            || entry.path().resolved()? != entry.path().with_parent_resolved()?
        {
            shell.guard.check_removal(&entry, Side::Default)?;
        }
        match shell.storage.delete(entry.path(), false) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            Err(_) if !words.has("--ignore-fail-on-non-empty") => {
                bail!(AlreadyExists, "`{}': Directory is not empty", entry.shown)
            }
            _ => Ok(()),
        }
    });
    Ok(())
}
