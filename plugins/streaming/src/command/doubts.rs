//! Finds the commands that get no shell, and that a shell would run in another way.

use std::path::Path;

use howdah_core::{Result, bail};

use super::syntax::{self, Simple, Word, base_name};
use super::{needs_shell, split};
use crate::keys::Role;
use crate::program::Search;

const BUILTINS: [&str; 17] = [
    ".", ":", "cd", "command", "declare", "eval", "exec", "exit", "export", "for", "read", "set", "source",
    "trap", "ulimit", "unset", "wait",
];
/// Programs whose patterns and scripts are full of a shell's operators.
const PATTERN_TAKERS: [&str; 13] =
    ["awk", "egrep", "expr", "fgrep", "gawk", "grep", "jq", "mawk", "nawk", "perl", "rg", "sed", "zgrep"];

/// What a command's words may refer to.
pub struct Surroundings<'a> {
    pub search: Search<'a>,
    /// The names under which files are shipped.
    pub shipped: Vec<String>,
    /// The names of the variables that the command gets.
    pub variables: Vec<String>,
}

impl Surroundings<'_> {
    fn is_shipped(&self, name: &str) -> bool {
        self.shipped.iter().any(|shipped| Path::new(name.trim_start_matches("./")).starts_with(shipped))
    }

    fn has_file(&self, name: &str) -> bool {
        self.is_shipped(name) || self.search.folder.join(name).metadata().is_ok_and(|file| !file.is_dir())
    }

    fn has_program(&self, name: &str) -> bool {
        BUILTINS.contains(&name)
            || name.starts_with("./")
            || name.starts_with(['$', '~']) && name.contains('/')
            || self.is_shipped(name)
            || !self.search.lacks(name.as_ref())
    }

    fn runs(&self, simple: &Simple<'_>) -> bool {
        simple.invocation().first().is_some_and(|program| self.has_program(&program.unquoted()))
    }
}

/// Refuses a command that has two evident readings. Gives a warning for one that a shell would only read otherwise.
pub fn check(role: Role, command: &str, around: &Surroundings<'_>) -> Result<Option<String>> {
    if needs_shell(command) {
        return Ok(None);
    }
    let simples = syntax::parse(command).filter(|simples| is_well_formed(simples)).unwrap_or_default();
    let takes_pattern =
        split(command).first().is_some_and(|word| PATTERN_TAKERS.contains(&base_name(&word.text)));
    let doubt = second_command(&simples, takes_pattern, around)
        .or_else(|| redirection(&simples.first()?.words, takes_pattern, around))
        .or_else(|| substitution(&simples.first()?.words, around));
    if let Some(doubt) = doubt {
        bail!(
            Usage,
            "the {role} `{command}` has two readings: to a shell, {doubt}, and to Hadoop it is plain text. \
             For the first, {}; for the second, put quotes around the word that holds it",
            shell_remedy(command)
        );
    }
    let remark = unknown_command(&simples, takes_pattern)
        .or_else(|| variable(command, around))
        .or_else(|| quoting(command));
    Ok(remark.map(|remark| {
        format!("the {role} `{command}` gets no shell, so {remark}; for one, {}", shell_remedy(command))
    }))
}

fn shell_remedy(command: &str) -> String {
    match ['\'', '"'].into_iter().find(|&quote| !command.contains(quote)) {
        Some(quote) => format!("write bash -c {quote}{command}{quote}"),
        None => "put the command into a script".into(),
    }
}

/// A shell would refuse `grep -E (a|b)` and `sed s|a|b|`, so they have one reading.
fn is_well_formed(simples: &[Simple<'_>]) -> bool {
    simples.iter().all(|simple| match (simple.operator_before, simple.operator_after) {
        (_, "(") => simple.words.is_empty(),
        ("|" | "|&" | "&&" | "||", _) => !simple.words.is_empty(),
        _ => true,
    })
}

fn later_commands<'a>(simples: &'a [Simple<'a>]) -> impl Iterator<Item = &'a Simple<'a>> {
    simples.iter().skip(1).filter(|simple| !simple.words.is_empty())
}

fn second_command(simples: &[Simple<'_>], takes_pattern: bool, around: &Surroundings<'_>) -> Option<String> {
    let second = later_commands(simples).find(|simple| around.runs(simple))?;
    // In `grep -E error|warn|info`, one word is a program only by chance.
    let is_chance = takes_pattern
        && !later_commands(simples).all(|simple| around.runs(simple))
        && !later_commands(simples).any(|simple| around.runs(simple) && simple.words.len() > 1);
    let program = second.invocation().first()?.text;
    (!is_chance)
        .then(|| format!("`{}` starts the command `{program}`", second.operator_before.escape_debug()))
}

/// Such as `-d`, whose value may well be an operator.
fn is_short_option(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|letters| letters.chars().all(|c| c.is_ascii_alphabetic()))
}

fn redirection(words: &[Word<'_>], takes_pattern: bool, around: &Surroundings<'_>) -> Option<String> {
    words.iter().enumerate().find_map(|(index, word)| {
        let (before, rest) = word.text.split_at(word.redirection?);
        let (operator, joined) = rest.split_at(rest.len() - rest.trim_start_matches(['<', '>']).len());
        let target = if joined.is_empty() { words.get(index + 1)?.text } else { joined };
        let name = target.replace(['\'', '"'], "");
        let stands_alone = before == "&" || before.chars().all(|c| c.is_ascii_digit());
        let follows_pattern = words[..index].iter().skip(1).any(|earlier| !earlier.text.starts_with('-'));
        let may_redirect =
            if takes_pattern { stands_alone && follows_pattern } else { !is_short_option(before) };
        let is_stream = name.starts_with("/dev/") || ["&1", "&2", "&-"].contains(&&*name);
        let is_name = name.starts_with(|c: char| c.is_alphanumeric() || "./_~$".contains(c))
            && (stands_alone || name.parse::<f64>().is_err());
        let is_evident = match operator {
            ">" | ">>" => is_stream || may_redirect && is_name,
            "<" => is_stream || may_redirect && around.has_file(&name),
            "<<" | "<<<" => may_redirect && stands_alone,
            _ => false,
        };
        is_evident.then(|| format!("`{operator}{target}` is a redirection"))
    })
}

fn substitution(words: &[Word<'_>], around: &Surroundings<'_>) -> Option<String> {
    let mut programs = words
        .iter()
        .filter_map(|word| word.substitution?.trim_start().split([' ', ')', '`', '|', ';']).next());
    let program = programs.find(|program| around.has_program(program))?;
    Some(format!("`{program}` is a command whose output takes its place"))
}

fn unknown_command(simples: &[Simple<'_>], takes_pattern: bool) -> Option<String> {
    let second = later_commands(simples).next().filter(|_| !takes_pattern)?;
    let name = second.words[0].text;
    let is_likely = name.len() > 1
        && name.starts_with(char::is_alphabetic)
        && !is_short_option(simples[0].words.last()?.text);
    is_likely.then(|| {
        format!(
            "`{}` and `{name}`, which names no program here, are plain text",
            second.operator_before.escape_debug()
        )
    })
}

fn variable(command: &str, around: &Surroundings<'_>) -> Option<String> {
    // Single quotes ask for the text itself, and a shell that the command starts expands what it is given.
    let starts_shell = split(command).iter().any(|word| word.text == "-c");
    let open = command.split('\'').step_by(2).filter(|_| !starts_shell);
    let mut names = open.flat_map(|part| part.split('$').skip(1)).filter_map(|rest| {
        rest.trim_start_matches('{').split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()
    });
    let is_set = |name: &&str| {
        name.len() > 1 && (name.starts_with("mapreduce_") || name.starts_with("map_input_"))
            || name != &"_" && around.variables.iter().any(|known| known == name)
    };
    names.find(is_set).map(|name| format!("${name} is not expanded"))
}

fn quoting(command: &str) -> Option<String> {
    let ours: Vec<String> = split(command).into_iter().map(|word| word.text).collect();
    let Some(theirs) = shlex::split(&command.replace('#', "\u{0}")) else {
        return Some("a quote that is never closed runs to its end".into());
    };
    // Only the cuts between words count, and `-d' '` means the same as two words.
    let parts = |words: &[String]| -> usize {
        words
            .iter()
            .map(|word| {
                1 + usize::from(
                    word.len() > 2 && word.get(..2).is_some_and(is_short_option) && !word.starts_with("--"),
                )
            })
            .sum()
    };
    (ours.len() != theirs.len() && parts(&ours) != parts(&theirs)).then(|| {
        format!("its words are {ours:?}: as in Hadoop, each quote ends a word, an empty word is dropped, and `\\` protects nothing")
    })
}
