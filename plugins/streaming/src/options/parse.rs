//! The options of `mapred streaming`: one table that both the parser and the help come from.

use std::fmt::Write;

use howdah_core::{Result, bail};

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    One,
    /// One value each time that it is given.
    Repeated,
    /// Also the words that follow, as a shell's glob gives them.
    Many,
}

use Takes::{Many, Nothing, One, Repeated};

const OPTIONS: &[(&str, Takes, &str, &str)] = &[
    ("input", Many, "PATH…", "files, folders, globs or pipes to read, or - for stdin; required"),
    ("output", One, "FOLDER", "the folder to make; required"),
    ("mapper", One, "COMMAND", "a command, or one of Hadoop's classes"),
    ("combiner", One, "COMMAND", "runs on sorted parts of a mapper's output, any number of times"),
    ("reducer", One, "COMMAND", "a command, a class, `aggregate`, or NONE for no shuffle"),
    ("numReduceTasks", One, "N", "the number of reducers and parts; 1 unless set"),
    ("cmdenv", Repeated, "NAME=VALUE", "a variable for the commands"),
    ("inputformat", One, "NAME", "see `howdah plugins`; Hadoop's class names work too"),
    ("outputformat", One, "NAME", "likewise"),
    ("partitioner", One, "NAME", "likewise"),
    ("inputreader", One, "CLASS,K=V…", "StreamXmlRecordReader,begin=…,end=…"),
    ("io", One, "PROTOCOL", "text, keyonlytext, rawbytes or typedbytes"),
    ("lazyOutput", Nothing, "", "make no part that would be empty"),
    ("overwrite", Nothing, "", "replace the output, once the new one is whole"),
    ("background", Nothing, "", "leave once the job is submitted, if its runner goes on alone"),
    ("verbose", Nothing, "", "print the configuration first"),
    ("help", Nothing, "", "print this"),
    ("info", Nothing, "", "the same"),
    ("file", Many, "FILE…", "deprecated: as -files"),
    ("cacheFile", Repeated, "URI#NAME", "deprecated: as -files"),
    ("cacheArchive", Repeated, "URI#NAME", "deprecated: as -archives"),
    ("jobconf", Repeated, "KEY=VALUE", "deprecated: as -D"),
    ("dfs", One, "URI", "deprecated: as -fs"),
    ("additionalconfspec", Repeated, "FILE", "deprecated: as -conf"),
    ("mapdebug", One, "SCRIPT", "recorded, not run: use `howdah replay`"),
    ("reducedebug", One, "SCRIPT", "likewise"),
    ("debug", Nothing, "", "no effect"),
];

pub fn usage() -> String {
    let mut text =
        "Usage: howdah streaming -input PATH -output FOLDER [options]\n\nOptions, in any order:\n".to_owned();
    for (name, _, value, meaning) in OPTIONS {
        _ = writeln!(text, "  {:28} {meaning}", format!("-{name} {value}"));
    }
    text + "\nThe generic options work too: --runner -D -conf -fs -jt -files -archives -libjars -tokenCacheFile.\n"
}

/// A command line, as each option's name with one value.
pub struct Options<'a>(Vec<(&'static str, &'a str)>);

impl<'a> Options<'a> {
    pub fn parse(arguments: &'a [String]) -> Result<Self> {
        let (mut given, mut words) = (Self(Vec::new()), arguments.iter().map(String::as_str).peekable());
        while let Some(word) = words.next() {
            let Some(spelled) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
                bail!(Usage, "`{word}` belongs to no option; quote a command that has arguments");
            };
            let (spelled, joined) =
                spelled.split_once('=').map_or((spelled, None), |(name, value)| (name, Some(value)));
            let spelled = if spelled == "h" { "help" } else { spelled };
            let Some(&(name, takes, ..)) =
                OPTIONS.iter().find(|option| option.0.eq_ignore_ascii_case(spelled))
            else {
                let mut names = OPTIONS.iter().map(|option| option.0);
                match names.find(|name| strsim::osa_distance(name, spelled) == 1) {
                    Some(meant) => bail!(Usage, "streaming has no option {word}; did you mean -{meant}?"),
                    None => bail!(Usage, "streaming has no option {word}; see howdah streaming -help"),
                }
            };
            let value = match (takes, joined) {
                (Nothing, None) => "",
                (Nothing, Some(_)) => bail!(Usage, "-{name} takes no value"),
                (_, Some(value)) => value,
                _ => match words.next_if(|next| !is_option(next)) {
                    Some(value) => value,
                    None => bail!(Usage, "-{name} needs a value"),
                },
            };
            if takes == One && given.one(name).is_some_and(|earlier| earlier != value) {
                bail!(Usage, "-{name} is given twice, with different values");
            }
            given.0.push((name, value));
            while let Some(more) =
                words.next_if(|next| takes == Many && (*next == "-" || !next.starts_with('-')))
            {
                given.0.push((name, more));
            }
        }
        Ok(given)
    }

    pub fn all(&self, name: &str) -> Vec<&'a str> {
        self.0.iter().filter(|(given, _)| *given == name).map(|&(_, value)| value).collect()
    }

    pub fn one(&self, name: &str) -> Option<&'a str> {
        self.all(name).first().copied()
    }

    pub fn has(&self, name: &str) -> bool {
        self.one(name).is_some()
    }
}

fn is_option(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|name| OPTIONS.iter().any(|option| option.0 == name))
}
