//! `-cp`, `-put`, `-get`, `-getmerge`, `-appendToFile` and the moves: what goes where.

use std::fs::OpenOptions;
use std::io::Write;

use howdah_core::{Result, ResultExt, bail, error};

use super::paths::{Entry, Place, Side, exists, is_a_folder, missing, not_a_folder, shown_below};
use super::shell::Shell;
use super::streams::{Piece, pump_pieces};
use super::transfer::{Manner, Transfer};
use super::words::{Outcome, Words};

pub const MOVE: Manner =
    Manner { overwrites: false, preserves: true, removes_source: true, threads: None, to: Side::Default };

fn manner(words: &Words, removes_source: bool) -> Outcome<Manner> {
    Ok(Manner {
        overwrites: words.has("-f"),
        preserves: words.has("-p"),
        removes_source,
        threads: words.number("-t")?,
        to: Side::Default,
    })
}

pub fn cp(shell: &Shell, words: &Words) -> Outcome {
    Ok(copy(shell, words, [Side::Default; 2], manner(words, false)?)?)
}

pub fn put(shell: &Shell, words: &Words) -> Outcome {
    Ok(copy(shell, words, [Side::Local, Side::Default], manner(words, false)?)?)
}

pub fn get(shell: &Shell, words: &Words) -> Outcome {
    let (sources, target) = sources_and_target(words);
    if is_stdout(target) {
        shell.each(sources, |entry| print(shell, vec![Piece::file(entry.file()?)]));
        return Ok(());
    }
    Ok(copy(shell, words, [Side::Default, Side::Local], manner(words, false)?)?)
}

pub fn move_from_local(shell: &Shell, words: &Words) -> Outcome {
    Ok(copy(shell, words, [Side::Local, Side::Default], manner(words, true)?)?)
}

pub fn move_to_local(shell: &Shell, words: &Words) -> Outcome {
    Ok(copy(shell, words, [Side::Default, Side::Local], manner(words, true)?)?)
}

pub fn mv(shell: &Shell, words: &Words) -> Outcome {
    let (sources, target) = sources_and_target(words);
    let target = destination(shell, target, Side::Default)?;
    let sources = shell.places(sources, Side::Default);
    check_destination(shell, &target, sources.len(), MOVE)?;
    let mut transfer = Transfer::new(shell, MOVE);
    for source in sources {
        shell.attempt(source.existing().and_then(|source| {
            let target = target_for(shell, &source, &target)?;
            if target.status.is_some() {
                return Err(exists(&target.shown));
            }
            check_apart(shell, &source, &target)?;
            shell.guard.check_removal(&source, Side::Default)?;
            transfer.add_move(source, &target)
        }));
    }
    Ok(transfer.run().map(drop)?)
}

fn is_stdout(operand: &str) -> bool {
    ["-", "/dev/stdout"].contains(&operand)
}

fn print(shell: &Shell, pieces: Vec<Piece>) -> Result<()> {
    pump_pieces(shell.context, pieces, |block| shell.write(block))
}

/// A lone operand is copied into the working folder.
fn sources_and_target(words: &Words) -> (&[String], &str) {
    match &words.operands[..] {
        [sources @ .., target] if !sources.is_empty() => (sources, target),
        lone => (lone, "."),
    }
}

fn copy(shell: &Shell, words: &Words, [from, to]: [Side; 2], manner: Manner) -> Result<()> {
    let (sources, target) = sources_and_target(words);
    let target = destination(shell, target, to)?;
    let mut transfer = Transfer::new(shell, Manner { to, ..manner });
    if from == Side::Local && sources == ["-"] {
        check_destination(shell, &target, 1, manner)?;
        if target.is_folder() {
            return Err(is_a_folder(&target.shown));
        }
        transfer.add_pieces(vec![Piece::Stdin], target)?;
        return transfer.run().map(drop);
    }
    let sources = shell.places(sources, from);
    check_destination(shell, &target, sources.len(), manner)?;
    for source in sources {
        shell.attempt(source.existing().and_then(|source| {
            let target = target_for(shell, &source, &target)?;
            if source.is_folder() || manner.overwrites {
                check_apart(shell, &source, &target)?;
            }
            if manner.removes_source && source.is_folder() && target.status.is_some() {
                return Err(exists(&target.shown));
            }
            if manner.removes_source {
                shell.guard.check_removal(&source, from)?;
            }
            transfer.add_tree(source, &target);
            Ok(())
        }));
    }
    transfer.run().map(drop)
}

fn destination(shell: &Shell, operand: &str, side: Side) -> Result<Place> {
    if side == Side::Local {
        return shell.place(operand, side);
    }
    match <[Place; 1]>::try_from(shell.expand(operand, side)?) {
        Ok([only]) => Ok(only),
        Err(_) => bail!(Usage, "`{operand}': Too many matches"),
    }
}

fn is_spelled_as_folder(place: &Place) -> bool {
    matches!(place.shown.rsplit('/').next(), Some("" | "." | ".."))
}

fn check_destination(shell: &Shell, target: &Place, sources: usize, manner: Manner) -> Result<()> {
    let has_real_folders = shell.storage.capabilities(&target.path)?.atomic_rename;
    match &target.status {
        Some(there) if there.is_folder() => Ok(()),
        Some(_) if sources > 1 => Err(not_a_folder(&target.shown)),
        Some(_) if manner.overwrites => Ok(()),
        Some(_) => Err(exists(&target.shown)),
        None if is_spelled_as_folder(target) && !has_real_folders => Ok(()),
        None if sources > 1 => Err(missing(&target.shown)),
        None if is_spelled_as_folder(target) => {
            bail!(NotFound, "{}: `{}'", missing(&target.shown), target.path)
        }
        None => shell.require_parent(target),
    }
}

fn target_for(shell: &Shell, source: &Entry, destination: &Place) -> Result<Place> {
    if !destination.is_folder() && (destination.status.is_some() || !is_spelled_as_folder(destination)) {
        return Ok(destination.clone());
    }
    let name = source.name.clone();
    let path = destination.path.join(&name);
    Ok(Place {
        shown: shown_below(&destination.shown, &name),
        name,
        status: shell.storage.find(&path)?,
        path,
    })
}

/// Refuses a target that is the source, or lies in it, under any name.
fn check_apart(shell: &Shell, source: &Entry, target: &Place) -> Result<()> {
    if !shell.guard.is_within(&target.path, source.path())? {
        return Ok(());
    }
    if shell.guard.is_within(source.path(), &target.path)? {
        bail!(Usage, "`{}' to `{}': are identical", source.shown, target.path);
    }
    bail!(Usage, "`{}' to `{}': is a subdirectory of itself", source.shown, target.shown)
}

pub fn merge(shell: &Shell, words: &Words) -> Outcome {
    let (sources, target) = sources_and_target(words);
    let mut pieces = Vec::new();
    shell.each(sources, |entry| {
        for part in if entry.is_folder() { shell.children(&entry)? } else { vec![entry] } {
            if part.is_folder() {
                shell
                    .say(format_args!("getmerge: warning: `{}' is a directory, and is left out", part.shown));
            } else if part.status.len > 0 || !words.has("-skip-empty-file") {
                pieces.push(Piece::file(&part.status));
                pieces.extend(words.has("-nl").then_some(Piece::LineEnd));
            }
        }
        Ok(())
    });
    if shell.has_failed() {
        return Ok(());
    }
    if is_stdout(target) {
        return Ok(print(shell, pieces)?);
    }
    let target = shell.place(target, Side::Local)?;
    if target.is_folder() {
        return Err(is_a_folder(&target.shown).into());
    }
    for piece in pieces.iter().filter(|_| target.status.is_some()) {
        if let Piece::File(part) = piece
            && shell.guard.is_within(&part.path, &target.path)?
        {
            return Err(error!(Usage, "`{}': Is one of the files to be merged", target.shown).into());
        }
    }
    Ok(write_one(shell, pieces, target, Manner { overwrites: true, to: Side::Local, ..Manner::default() })?)
}

fn write_one(shell: &Shell, pieces: Vec<Piece>, target: Place, manner: Manner) -> Result<()> {
    let mut transfer = Transfer::new(shell, manner);
    transfer.add_pieces(pieces, target)?;
    transfer.run().map(drop)
}

pub fn append(shell: &Shell, words: &Words) -> Outcome {
    let (sources, target) = sources_and_target(words);
    let target = destination(shell, target, Side::Default)?;
    let mut pieces = Vec::new();
    for operand in sources {
        if operand == "-" {
            pieces.push(Piece::Stdin);
            continue;
        }
        for place in shell.expand(operand, Side::Local)? {
            let source = place.existing()?;
            pieces.push(Piece::file(source.file()?));
            check_apart(shell, &source, &target)?;
        }
    }
    if target.status.is_none() {
        return Ok(write_one(shell, pieces, target, Manner::default())?);
    }
    Ok(append_to(shell, pieces, &target.existing()?)?)
}

fn append_to(shell: &Shell, pieces: Vec<Piece>, target: &Entry) -> Result<()> {
    let Some(path) = shell.storage.local_path(&target.file()?.path)? else {
        bail!(Unsupported, "`{}': Howdah adds to an existing file only on local disk", target.shown);
    };
    shell.guard.check_replacement(&target.shown, target.path(), Side::Default)?;
    let place = || format!("cannot write {}", target.path());
    let mut file = OpenOptions::new().append(true).open(path).context(place)?;
    pump_pieces(shell.context, pieces, |block| file.write_all(block).context(place))
}
