//! The files that a command may run or read. A name that is no file costs nothing, so any guess is welcome.

use std::collections::BTreeSet;

use super::split;
use crate::environment::Variables;

/// What an interpreter adds to the name of a module or a class.
const MODULE_ENDINGS: [&str; 7] = [".py", "/__init__.py", "/__main__.py", ".pm", ".rb", ".js", ".class"];
/// The most one-letter options that are tried before a joined value, as in `-nEfscript`.
const MOST_JOINED: usize = 4;

/// Every name that can be made out in `command`, whether or not a shell runs it.
pub fn names(command: &str, variables: &Variables) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    add_words(&mut found, command, 3);
    add_words(&mut found, &expanded(command, variables), 3);
    // A script may find a file through a variable that its command line never mentions.
    found.extend(variables.values().cloned());
    for word in found.clone() {
        found.extend(word.split(['=', ',', ':', '@']).map(String::from));
    }
    for word in found.clone() {
        let letters = word.strip_prefix('-').unwrap_or_default();
        let joined = letters.bytes().take(MOST_JOINED).take_while(u8::is_ascii_alphabetic).count();
        found.extend((1..=joined).map(|count| letters[count..].to_owned()));
    }
    found.retain(|word| !word.is_empty() && !word.contains('\0'));
    for word in found.clone().iter().filter(|word| !word.starts_with(['-', '.', '/'])) {
        found.extend(MODULE_ENDINGS.map(|ending| word.replace('.', "/") + ending));
    }
    found
}

/// A word may be a command in turn, as after `sh -c`.
fn add_words(found: &mut BTreeSet<String>, command: &str, depth: usize) {
    let is_cut = |c: char| "|&;<>()`".contains(c);
    found.extend(
        command.split(|c: char| c.is_whitespace() || is_cut(c) || "'\"".contains(c)).map(String::from),
    );
    let in_shell = shlex::split(&command.replace(is_cut, " ")).unwrap_or_default();
    for word in split(command).into_iter().map(|word| word.text).chain(in_shell) {
        if depth > 0 && word.contains(' ') {
            add_words(found, &word, depth - 1);
        }
        found.insert(word);
    }
}

fn expanded(command: &str, variables: &Variables) -> String {
    let mut pieces = command.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let piece = piece.trim_start_matches('{');
        let (name, rest) = piece
            .split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()));
        // Tasks start in the job's folder, wherever this process does.
        let value = if name == "PWD" { Some(".".into()) } else { variables.get(name).cloned() };
        text += &value
            .or_else(|| std::env::var(name).ok().filter(|_| !howdah_core::conf::is_secret(name)))
            .unwrap_or_default();
        text += rest.trim_start_matches('}');
    }
    std::env::home_dir().map_or(text.clone(), |home| text.replace("~/", &format!("{}/", home.display())))
}
