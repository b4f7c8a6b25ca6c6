//! Permission bits as text, and `-chmod`.

use howdah_core::fs::FileStatus;

use crate::paths::{Entry, Side};
use crate::session::Session;
use crate::words::{Outcome, Words, misuse};

const STICKY: u32 = 0o1000;

/// Storage without modes shows everything as open, as Hadoop's object stores do.
pub fn bits_of(status: &FileStatus) -> u32 {
    status.mode.unwrap_or(if status.is_folder() { 0o777 } else { 0o666 })
}

pub fn letters(mode: u32) -> String {
    let letter = |(place, letter): (usize, char)| match (
        mode & (0o400 >> place) != 0,
        place == 8 && mode & STICKY != 0,
    ) {
        (true, true) => 't',
        (false, true) => 'T',
        (true, false) => letter,
        (false, false) => '-',
    };
    "rwxrwxrwx".chars().enumerate().map(letter).collect()
}

/// The mode that `change`, such as `640` or `u+x,go=rX`, gives. None if it makes no sense.
fn changed(change: &str, before: u32, is_folder: bool) -> Option<u32> {
    if change.starts_with(|c: char| c.is_ascii_digit()) {
        return u32::from_str_radix(change, 8).ok().filter(|&mode| change.len() >= 3 && mode <= 0o1777);
    }
    change.split(',').try_fold(before, |mode, clause| {
        let (classes, rest) = clause.trim().split_at(clause.trim().find(['+', '-', '='])?);
        let class = |letter| {
            [('u', 0o700), ('g', 0o070), ('o', 0o007), ('a', 0o777)].into_iter().find(|it| it.0 == letter)
        };
        let mask = classes.chars().try_fold(0, |mask, letter| Some(mask | class(letter)?.1))?;
        let mask = if classes.is_empty() { 0o777 } else { mask };
        let bit = |letter| match letter {
            'r' => Some(0o444 & mask),
            'w' => Some(0o222 & mask),
            'x' => Some(0o111 & mask),
            'X' => Some(if is_folder || before & 0o111 != 0 { 0o111 & mask } else { 0 }),
            't' => Some(STICKY),
            _ => None,
        };
        let bits = rest[1..].chars().try_fold(0, |bits, letter| Some(bits | bit(letter)?))?;
        Some(match &rest[..1] {
            "+" => mode | bits,
            "-" => mode & !bits,
            _ => mode & !mask | bits,
        })
    })
}

pub fn chmod(session: &Session, words: &Words) -> Outcome {
    let change = &words.operands[0];
    let operands = &words.operands[1..];
    if changed(change, 0, false).is_none() {
        return misuse(format_args!("chmod : mode '{change}' does not match the expected pattern."));
    }
    let apply = |entry: &Entry| match changed(change, bits_of(&entry.status), entry.is_folder()) {
        Some(mode) if Some(mode) != entry.status.mode => {
            session.guard.check_change(&entry.shown, entry.path(), Side::Default)?;
            session.storage.set_mode(entry.path(), mode)
        }
        _ => Ok(()),
    };
    session.each(operands, |entry| {
        if !words.has("-R") {
            return apply(&entry);
        }
        session.walk(entry, apply);
        Ok(())
    });
    Ok(())
}
