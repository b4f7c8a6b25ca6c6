//! `howdah completions`, and the hidden `howdah complete` that its scripts call.
//!
//! The usual generators know neither options with one dash and many letters, nor what plugins register.

use std::collections::BTreeSet;

use howdah_core::format::{InputFormat, OutputFormat};
use howdah_core::job::JobProgram;
use howdah_core::registry::PluginKind;
use howdah_core::{Context, Result};

use super::{help_of, visible};
use crate::cli::generic;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Fish,
    Zsh,
}

impl Shell {
    /// Each falls back to the names of files.
    pub fn script(self) -> &'static str {
        match self {
            Self::Bash => concat!(
                r#"_howdah() { mapfile -t COMPREPLY < <(howdah complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null); }"#,
                "\ncomplete -o default -F _howdah howdah"
            ),
            Self::Fish => {
                r#"complete -c howdah -a '(howdah complete -- (commandline -opc)[2..] "$(commandline -ct)" 2>/dev/null)'"#
            }
            Self::Zsh => concat!(
                "#compdef howdah\n",
                r#"_howdah() { compadd -- ${(f)"$(howdah complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"} || _files }"#,
                "\nif [[ $funcstack[1] == _howdah ]]; then _howdah; else compdef _howdah howdah; fi"
            ),
        }
    }
}

/// What the last of `words` may become.
pub fn candidates(context: &Context, root: &clap::Command, words: &[String]) -> Result<BTreeSet<String>> {
    let Some((begun, before)) = words.split_last() else { return Ok(BTreeSet::new()) };
    let mut command = root;
    let mut path = Vec::new();
    for word in before {
        if let Some(below) = command.find_subcommand(word) {
            command = below;
            path.push(below.get_name());
        }
    }
    let registered = |kind: &str| {
        let plugins = context.registry().plugins().into_iter();
        plugins.filter(|plugin| plugin.kind() == kind).map(|plugin| plugin.name().to_owned()).collect()
    };
    let mut all: BTreeSet<String> = match before.last().map(String::as_str) {
        Some("-D" | "get" | "explain") => {
            let declared = context.registry().keys().iter().filter(|key| !key.contains('*')).cloned();
            declared.chain(context.conf().keys()?).collect()
        }
        Some("-inputformat" | "--from") => registered(<dyn InputFormat>::KIND),
        Some("-outputformat" | "--to") => registered(<dyn OutputFormat>::KIND),
        _ if begun.starts_with('-') => {
            options_in(&help_of(&path)?).chain(options_in(generic::HELP)).collect()
        }
        Some("run") => registered(<dyn JobProgram>::KIND),
        _ => visible(command).map(|below| below.get_name().to_owned()).collect(),
    };
    all.retain(|candidate| candidate.starts_with(begun.as_str()));
    Ok(all)
}

fn options_in(help: &str) -> impl Iterator<Item = String> {
    let words = help.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    words.filter(|word| word.starts_with('-') && !word.ends_with('-')).map(String::from)
}
