//! `-ls`, `-stat`, `-find` and `-test`.

use std::cmp::Reverse;

use howdah_core::fs::{FileKind, FileStatus, ReadOptions, name_matches};
use howdah_core::{ErrorKind, Result, bail, host};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::mode::{bits_of, letters};
use crate::paths::{Entry, Side};
use crate::session::Session;
use crate::sizes::size_text;
use crate::words::{Outcome, Words, misuse};

fn described(entry: &Entry) -> Value {
    let FileStatus { path, kind, len, modified, block_size, owner, group, mode, replication, .. } =
        &entry.status;
    let kind = match kind {
        FileKind::File => "file",
        FileKind::Folder => "directory",
        _ => "special",
    };
    json!({
        "path": entry.shown, "uri": path, "type": kind, "length": len, "modified": modified,
        "block_size": block_size, "owner": owner, "group": group, "replication": replication,
        "mode": mode.map(|mode| format!("{mode:03o}")),
    })
}

/// Storage without owners shows the user, so that the columns that scripts count stay in place.
fn name_or_user(name: &Option<String>) -> String {
    name.clone().unwrap_or_else(host::hadoop_user_name)
}

fn time_text(status: &FileStatus, zone: &TimeZone, format: &str) -> String {
    let time = Timestamp::from_millisecond(status.modified as i64).unwrap_or_default();
    zone.to_datetime(time).strftime(format).to_string()
}

struct Listing<'a> {
    session: &'a Session<'a>,
    words: &'a Words,
    zone: TimeZone,
    /// Of the replication, owner, group and length. They only grow, as the lines above cannot change.
    widths: [usize; 4],
}

impl Listing<'_> {
    fn cells(&self, status: &FileStatus) -> [String; 4] {
        let copies =
            if status.is_folder() { "-".into() } else { status.replication.unwrap_or(1).to_string() };
        [copies, name_or_user(&status.owner), name_or_user(&status.group), size_text(status.len, self.words)]
    }

    fn make_room(&mut self, entry: &Entry) {
        for (cell, width) in self.cells(&entry.status).iter().zip(&mut self.widths) {
            *width = cell.chars().count().max(*width);
        }
    }

    fn print(&mut self, entry: &Entry) -> Result<()> {
        self.make_room(entry);
        let status = &entry.status;
        let hides = self.words.has("-q");
        let path = entry.shown.replace(|c: char| hides && c.is_control(), "?");
        if self.words.has("-C") {
            return self.session.row(|| described(entry), format_args!("{path}\n"));
        }
        let [copies, owner, group, len] = self.cells(status);
        let [a, b, c, d] = self.widths;
        let kind = if status.is_folder() { 'd' } else { '-' };
        let mode = letters(bits_of(status));
        let time = time_text(status, &self.zone, "%F %H:%M");
        let line = format!("{kind}{mode} {copies:>a$} {owner:b$} {group:c$} {len:>d$} {time} {path}\n");
        self.session.row(|| described(entry), line)
    }

    fn folder(&mut self, folder: &Entry) -> Result<()> {
        let mut children = self.session.children(folder)?;
        if self.words.has("-t") {
            children.sort_by_key(|child| Reverse(child.status.modified));
        } else if self.words.has("-S") {
            children.sort_by_key(|child| Reverse(child.status.len));
        }
        if self.words.has("-r") {
            children.reverse();
        }
        if !children.is_empty() && !self.words.has("-C") {
            self.session.line(format_args!("Found {} items", children.len()))?;
        }
        children.iter().for_each(|child| self.make_room(child));
        children.iter().try_for_each(|child| self.print(child))
    }
}

pub fn ls(session: &Session, words: &Words) -> Outcome {
    session.start_report();
    let mut listing = Listing { session, words, zone: TimeZone::system(), widths: [3, 0, 0, 10] };
    session.each(&words.operands, |entry| {
        if !entry.is_folder() || words.has("-d") {
            listing.print(&entry)
        } else if words.has("-R") {
            let top = entry.path().clone();
            session.walk(entry, |below| if *below.path() == top { Ok(()) } else { listing.print(below) });
            Ok(())
        } else {
            listing.folder(&entry)
        }
    });
    Ok(())
}

pub fn stat(session: &Session, words: &Words) -> Outcome {
    let (format, operands) = match words.operands.split_first() {
        Some((format, [])) if format.contains('%') => {
            return misuse("Not enough arguments: expected 1 but got 0");
        }
        Some((format, rest)) if format.contains('%') => (format.as_str(), rest),
        _ => ("%y", &words.operands[..]),
    };
    if format.replace("%%", "").to_lowercase().contains("%x") {
        return misuse("Howdah does not know access times; use %y or %Y");
    }
    session.start_report();
    let zone = TimeZone::system();
    session.each(operands, |entry| {
        let mut line = String::new();
        let mut chars = format.chars();
        let status = &entry.status;
        while let Some(c) = chars.next() {
            line += &match if c == '%' { chars.next() } else { None } {
                Some('a') => format!("{:o}", bits_of(status) & 0o1777),
                Some('A') => letters(bits_of(status)),
                Some('b') => status.len.to_string(),
                Some('F') => if status.is_folder() { "directory" } else { "regular file" }.into(),
                Some('g') => name_or_user(&status.group),
                Some('n') => entry.name.clone(),
                Some('o') => status.block_size.to_string(),
                Some('r') => status.replication.unwrap_or(1).to_string(),
                Some('u') => name_or_user(&status.owner),
                Some('y') => time_text(status, &zone, "%F %T"),
                Some('Y') => status.modified.to_string(),
                other => other.unwrap_or(c).to_string(),
            };
        }
        session.row(|| described(&entry), line + "\n")
    });
    Ok(())
}

pub fn find(session: &Session, words: &Words) -> Outcome {
    let first_test = words.operands.iter().position(|word| word.starts_with('-'));
    let (operands, expression) = words.operands.split_at(first_test.unwrap_or(words.operands.len()));
    let mut patterns = Vec::new();
    let mut end = '\n';
    let mut expression = expression.iter();
    while let Some(word) = expression.next() {
        match word.as_str() {
            "-a" | "-and" | "-print" => {}
            "-print0" => end = '\0',
            test @ ("-name" | "-iname") => {
                let Some(pattern) = expression.next() else {
                    return misuse(format_args!("{test} needs a pattern"));
                };
                name_matches(pattern, "").map_err(|error| error.context(pattern))?;
                patterns.push((pattern, test == "-iname"));
            }
            other => return misuse(format_args!("Unexpected argument: {other}")),
        }
    }
    session.start_report();
    let report = |entry: &Entry| {
        for &(pattern, ignores_case) in &patterns {
            let fold = |text: &str| if ignores_case { text.to_lowercase() } else { text.into() };
            if !name_matches(&fold(pattern), &fold(&entry.name))? {
                return Ok(());
            }
        }
        session.row(|| described(entry), format_args!("{}{end}", entry.shown))
    };
    session.each(operands, |top| {
        session.walk(top, report);
        Ok(())
    });
    Ok(())
}

pub fn test(session: &Session, words: &Words) -> Outcome {
    let flags: Vec<&str> =
        ["-d", "-e", "-f", "-r", "-s", "-w", "-z"].into_iter().filter(|it| words.has(it)).collect();
    let [flag] = flags[..] else {
        return misuse(if flags.is_empty() { "No test flag given" } else { "Only one test flag is allowed" });
    };
    for place in session.expand(&words.operands[0], Side::Default)? {
        let holds = match (place.status, flag) {
            (None, _) => false,
            (Some(status), "-d") => status.is_folder(),
            (Some(status), "-f") => status.kind == FileKind::File,
            (Some(status), "-s") => status.len > 0,
            (Some(status), "-z") => status.len == 0,
            (Some(status), "-r" | "-w") => is_allowed(session, &status, flag == "-w")?,
            (Some(_), _) => true,
        };
        if !holds {
            session.fail();
        }
    }
    Ok(())
}

fn is_allowed(session: &Session, status: &FileStatus, to_write: bool) -> Result<bool> {
    use rustix::fs::{Access, access};
    if let Some(path) = session.storage.local_path(&status.path)? {
        return Ok(access(path, if to_write { Access::WRITE_OK } else { Access::READ_OK }).is_ok());
    }
    if to_write {
        let is_owner = status.owner.as_ref().is_none_or(|owner| *owner == session.storage.user(&status.path));
        return match bits_of(status) & 0o222 {
            bits if is_owner => Ok(bits & 0o200 != 0),
            bits if (bits & 0o020 == 0) == (bits & 0o002 == 0) => Ok(bits & 0o002 != 0),
            _ => bail!(Unsupported, "`{}': That depends on groups that only the storage knows", status.path),
        };
    }
    let tried = if status.is_folder() {
        session.storage.list(&status.path).map(drop)
    } else {
        let reader = session.storage.open(&status.path, &ReadOptions::default());
        reader.and_then(|mut reader| Ok(reader.read(&mut [0]).map(drop)?))
    };
    match tried {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(false),
        tried => tried.map(|()| true),
    }
}
