//! Guesses, from the text of a command or a script, at the names that it uses. It looks at no file.

use std::collections::BTreeSet;
use std::path::Path;

use howdah_streaming::command_ingredients;

const SCRIPT_ENDINGS: [&str; 12] =
    ["R", "awk", "bash", "jq", "js", "lua", "pl", "pm", "py", "rb", "sed", "sh"];
const IMPORTS: [&str; 3] = ["import", "require", "use"];
/// On a line with one of these, a word may be a folder in which other names are looked for.
const FOLDER_SIGNS: [&str; 6] = ["cd", "chdir", "lib", "pushd", "sys.path.append", "sys.path.insert"];

pub fn has_script_ending(file: &Path) -> bool {
    file.extension().is_some_and(|own| SCRIPT_ENDINGS.iter().any(|known| own == *known))
}

/// `text` without the targets of `>`. What a command writes is no part of its code.
fn without_targets(text: &str) -> String {
    let mut pieces = text.split('>');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.map(str::trim_start).fold(first, |kept, piece| {
        let end = piece.find(|c: char| c.is_whitespace() || ";|&()<".contains(c)).unwrap_or(piece.len());
        kept + " " + &piece[end..]
    })
}

/// What follows a variable, as in `$DIR/lib.sh`, is a word of its own.
fn plain_words(line: &str) -> Vec<&str> {
    let words =
        line.split(|c: char| !c.is_alphanumeric() && !"_-./$".contains(c)).filter(|word| !word.is_empty());
    let tail = |word: &'_ str| {
        word.split_once('/')
            .filter(|(front, _)| front.is_empty() || front.starts_with('$'))
            .map(|(front, _)| front.len() + 1)
    };
    words
        .flat_map(|word| [Some(word), tail(word).map(|at| &word[at..])])
        .flatten()
        .filter(|word| !word.is_empty())
        .collect()
}

/// The names in some text, by how they are used.
#[derive(Default)]
pub struct Names {
    /// Each counts if it is a file.
    pub files: BTreeSet<String>,
    /// Each counts if it is a script.
    pub scripts: BTreeSet<String>,
    /// Each counts if it is on `PATH`.
    pub programs: BTreeSet<String>,
    pub modules: BTreeSet<String>,
    pub globs: BTreeSet<String>,
    pub folders: BTreeSet<String>,
    /// Every word that could be a variable or a module.
    pub all: BTreeSet<String>,
}

impl Names {
    pub fn of_command(command: &str) -> Self {
        let read = without_targets(command);
        let mut names = Self::of_script(&read, true);
        names.files.extend(command_ingredients(&read).flatten().chain(names.scripts.clone()));
        names.programs = names.files.iter().filter(|word| read.contains(word.as_str())).cloned().collect();
        // A star alone is more often a product or a pattern.
        let is_glob =
            |word: &&String| word.contains(['*', '?']) && (word.contains('/') || word.contains("*."));
        names.globs = names.files.iter().filter(is_glob).cloned().collect();
        names
    }

    pub fn of_script(text: &str, is_shell: bool) -> Self {
        let mut names = Self::default();
        names.all.extend(text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').map(String::from));
        for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
            let words = plain_words(line);
            let owned = || words.iter().map(|&word| word.to_owned());
            names.scripts.extend(owned());
            if words.iter().any(|word| IMPORTS.contains(word)) {
                names.modules.extend(
                    words
                        .iter()
                        .filter_map(|word| word.split(['.', '/']).find(|part| !part.is_empty()))
                        .map(String::from),
                );
            }
            if words.iter().any(|word| FOLDER_SIGNS.contains(word)) || is_shell && line.contains('=') {
                names.folders.extend(owned().filter(|word| !word.starts_with('/') || word.len() > 1));
            }
            if is_shell {
                names.programs.extend(owned());
                let sourced = words.windows(2).filter(|pair| [".", "source"].contains(&pair[0]));
                names.files.extend(sourced.flat_map(|pair| plain_words(pair[1])).map(String::from));
            }
        }
        names
    }
}
