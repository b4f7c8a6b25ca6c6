//! `-cp`, `-put`, `-get`, `-getmerge`, `-appendToFile` and the moves: what goes where.

use std::fs::OpenOptions;
use std::io::Write;

use howdah_core::{Result, ResultExt, bail, error};

use crate::paths::{Entry, Place, Side, exists, is_a_folder, missing, not_a_folder, shown_below};
use crate::session::Session;
use crate::streams::{Piece, pump_pieces};
use crate::transfer::{CopyOptions, Transfer};
use crate::words::{Outcome, Words};

pub const MOVE: CopyOptions = CopyOptions {
    overwrites: false,
    preserves: true,
    removes_source: true,
    threads: None,
    to: Side::Default,
};

fn options(words: &Words, removes_source: bool) -> Outcome<CopyOptions> {
    Ok(CopyOptions {
        overwrites: words.has("-f"),
        preserves: words.has("-p"),
        removes_source,
        threads: words.number("-t")?,
        to: Side::Default,
    })
}

pub fn cp(session: &Session, words: &Words) -> Outcome {
    Ok(copy(session, words, [Side::Default; 2], options(words, false)?)?)
}

pub fn put(session: &Session, words: &Words) -> Outcome {
    Ok(copy(session, words, [Side::Local, Side::Default], options(words, false)?)?)
}

pub fn get(session: &Session, words: &Words) -> Outcome {
    let (sources, target) = sources_and_target(words);
    if is_stdout(target) {
        session.each(sources, |entry| print(session, vec![Piece::file(entry.file()?)]));
        return Ok(());
    }
    Ok(copy(session, words, [Side::Default, Side::Local], options(words, false)?)?)
}

pub fn move_from_local(session: &Session, words: &Words) -> Outcome {
    Ok(copy(session, words, [Side::Local, Side::Default], options(words, true)?)?)
}

pub fn move_to_local(session: &Session, words: &Words) -> Outcome {
    Ok(copy(session, words, [Side::Default, Side::Local], options(words, true)?)?)
}

pub fn mv(session: &Session, words: &Words) -> Outcome {
    let (sources, target) = sources_and_target(words);
    let target = destination(session, target, Side::Default)?;
    let sources = session.places(sources, Side::Default);
    check_destination(session, &target, sources.len(), MOVE)?;
    let mut transfer = Transfer::new(session, MOVE);
    for source in sources {
        session.attempt(source.existing().and_then(|source| {
            let target = target_for(session, &source, &target)?;
            if target.status.is_some() {
                return Err(exists(&target.shown));
            }
            check_apart(session, &source, &target)?;
            session.guard.check_removal(&source, Side::Default)?;
            transfer.add_move(source, &target)
        }));
    }
    Ok(transfer.run().map(drop)?)
}

fn is_stdout(operand: &str) -> bool {
    ["-", "/dev/stdout"].contains(&operand)
}

fn print(session: &Session, pieces: Vec<Piece>) -> Result<()> {
    pump_pieces(session.context, pieces, |block| session.write(block))
}

/// A lone operand is copied into the working folder.
fn sources_and_target(words: &Words) -> (&[String], &str) {
    match &words.operands[..] {
        [sources @ .., target] if !sources.is_empty() => (sources, target),
        lone => (lone, "."),
    }
}

fn copy(session: &Session, words: &Words, [from, to]: [Side; 2], options: CopyOptions) -> Result<()> {
    let (sources, target) = sources_and_target(words);
    let target = destination(session, target, to)?;
    let mut transfer = Transfer::new(session, CopyOptions { to, ..options });
    if from == Side::Local && sources == ["-"] {
        check_destination(session, &target, 1, options)?;
        if target.is_folder() {
            return Err(is_a_folder(&target.shown));
        }
        transfer.add_pieces(vec![Piece::Stdin], target)?;
        return transfer.run().map(drop);
    }
    let sources = session.places(sources, from);
    check_destination(session, &target, sources.len(), options)?;
    for source in sources {
        session.attempt(source.existing().and_then(|source| {
            let target = target_for(session, &source, &target)?;
            if source.is_folder() || options.overwrites {
                check_apart(session, &source, &target)?;
            }
            if options.removes_source && source.is_folder() && target.status.is_some() {
                return Err(exists(&target.shown));
            }
            if options.removes_source {
                session.guard.check_removal(&source, from)?;
            }
            transfer.add_tree(source, &target);
            Ok(())
        }));
    }
    transfer.run().map(drop)
}

fn destination(session: &Session, operand: &str, side: Side) -> Result<Place> {
    if side == Side::Local {
        return session.place(operand, side);
    }
    match <[Place; 1]>::try_from(session.expand(operand, side)?) {
        Ok([only]) => Ok(only),
        Err(_) => bail!(Usage, "`{operand}': Too many matches"),
    }
}

fn is_spelled_as_folder(place: &Place) -> bool {
    matches!(place.shown.rsplit('/').next(), Some("" | "." | ".."))
}

fn check_destination(session: &Session, target: &Place, sources: usize, options: CopyOptions) -> Result<()> {
    let has_real_folders = session.storage.capabilities(&target.path)?.atomic_rename;
    match &target.status {
        Some(there) if there.is_folder() => Ok(()),
        Some(_) if sources > 1 => Err(not_a_folder(&target.shown)),
        Some(_) if options.overwrites => Ok(()),
        Some(_) => Err(exists(&target.shown)),
        None if is_spelled_as_folder(target) && !has_real_folders => Ok(()),
        None if sources > 1 => Err(missing(&target.shown)),
        None if is_spelled_as_folder(target) => {
            bail!(NotFound, "{}: `{}'", missing(&target.shown), target.path)
        }
        None => session.require_parent(target),
    }
}

fn target_for(session: &Session, source: &Entry, destination: &Place) -> Result<Place> {
    if !destination.is_folder() && (destination.status.is_some() || !is_spelled_as_folder(destination)) {
        return Ok(destination.clone());
    }
    let name = source.name.clone();
    let path = destination.path.join(&name);
    Ok(Place {
        shown: shown_below(&destination.shown, &name),
        name,
        status: session.storage.find(&path)?,
        path,
    })
}

/// Refuses a target that is the source, or lies in it, under any name.
fn check_apart(session: &Session, source: &Entry, target: &Place) -> Result<()> {
    if !session.guard.is_within(&target.path, source.path())? {
        return Ok(());
    }
    if session.guard.is_within(source.path(), &target.path)? {
        bail!(Usage, "`{}' to `{}': are identical", source.shown, target.path);
    }
    bail!(Usage, "`{}' to `{}': is a subdirectory of itself", source.shown, target.shown)
}

pub fn merge(session: &Session, words: &Words) -> Outcome {
    let (sources, target) = sources_and_target(words);
    let mut pieces = Vec::new();
    session.each(sources, |entry| {
        for part in if entry.is_folder() { session.children(&entry)? } else { vec![entry] } {
            if part.is_folder() {
                session
                    .say(format_args!("getmerge: warning: `{}' is a directory, and is left out", part.shown));
            } else if part.status.len > 0 || !words.has("-skip-empty-file") {
                pieces.push(Piece::file(&part.status));
                pieces.extend(words.has("-nl").then_some(Piece::LineEnd));
            }
        }
        Ok(())
    });
    if session.has_failed() {
        return Ok(());
    }
    if is_stdout(target) {
        return Ok(print(session, pieces)?);
    }
    let target = session.place(target, Side::Local)?;
    if target.is_folder() {
        return Err(is_a_folder(&target.shown).into());
    }
    for piece in pieces.iter().filter(|_| target.status.is_some()) {
        if let Piece::File(part) = piece
            && session.guard.is_within(&part.path, &target.path)?
        {
            return Err(error!(Usage, "`{}': Is one of the files to be merged", target.shown).into());
        }
    }
    Ok(write_one(
        session,
        pieces,
        target,
        CopyOptions { overwrites: true, to: Side::Local, ..CopyOptions::default() },
    )?)
}

fn write_one(session: &Session, pieces: Vec<Piece>, target: Place, options: CopyOptions) -> Result<()> {
    let mut transfer = Transfer::new(session, options);
    transfer.add_pieces(pieces, target)?;
    transfer.run().map(drop)
}

pub fn append(session: &Session, words: &Words) -> Outcome {
    let (sources, target) = sources_and_target(words);
    let target = destination(session, target, Side::Default)?;
    let mut pieces = Vec::new();
    for operand in sources {
        if operand == "-" {
            pieces.push(Piece::Stdin);
            continue;
        }
        for place in session.expand(operand, Side::Local)? {
            let source = place.existing()?;
            pieces.push(Piece::file(source.file()?));
            check_apart(session, &source, &target)?;
        }
    }
    if target.status.is_none() {
        return Ok(write_one(session, pieces, target, CopyOptions::default())?);
    }
    Ok(append_to(session, pieces, &target.existing()?)?)
}

fn append_to(session: &Session, pieces: Vec<Piece>, target: &Entry) -> Result<()> {
    let Some(path) = session.storage.local_path(&target.file()?.path)? else {
        bail!(Unsupported, "`{}': Howdah adds to an existing file only on local disk", target.shown);
    };
    session.guard.check_replacement(&target.shown, target.path(), Side::Default)?;
    let place = || format!("cannot write {}", target.path());
    let mut file = OpenOptions::new().append(true).open(path).context(place)?;
    pump_pieces(session.context, pieces, |block| file.write_all(block).context(place))
}
