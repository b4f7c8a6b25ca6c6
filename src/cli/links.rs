//! The words of `hadoop`, `mapred`, `hdfs` and `yarn`, for when the binary is called by such a name.

use std::os::unix::process::CommandExt;
use std::process::Command;

use howdah_core::commit::Receipts;
use howdah_core::{Error, Result, bail, keys};

use super::hadoop_home::Home;

pub const NAMES: [&str; 4] = ["hadoop", "mapred", "hdfs", "yarn"];
const STREAMING_CLASSES: [&str; 2] =
    ["org.apache.hadoop.streaming.HadoopStreaming", "org.apache.hadoop.streaming.StreamJob"];
const COMMANDS: &str = "jar, streaming, job, fs, dfs, getconf -confKey and version";

/// Clients choose their flags by the number on the first line: the release whose behaviour Howdah follows.
pub const VERSION: &str = concat!(
    "Hadoop 3.5.0\nThis is Howdah ",
    env!("CARGO_PKG_VERSION"),
    ", which takes the commands of that release."
);

pub enum Translation {
    /// Howdah's own command line.
    Words(Vec<String>),
    /// All that the command has to do is to print this.
    Answer(String),
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Turns a command line into Howdah's own. Under any other name it already is.
pub fn translate(words: Vec<String>, home: Option<&Home>) -> Result<Translation> {
    let name = words.first().map_or("", |program| file_name(program));
    if !NAMES.contains(&name) && home.is_none() {
        return Ok(Translation::Words(words));
    }
    let rest: Vec<&str> = words[1..].iter().map(String::as_str).collect();
    let mut rest = &rest[..];
    while let ["--loglevel", _, later @ ..] = rest {
        rest = later;
    }
    if let ["--config", folder, rest @ ..] = rest {
        // The children of a job must see the folder too, as they do under Hadoop's script.
        let mut again = Command::new(std::env::current_exe()?);
        match home {
            Some(home) => again.args(home.first_arguments()),
            None => again.arg0(name),
        };
        let failure = again.args(rest).env("HADOOP_CONF_DIR", folder).exec();
        return Err(Error::from(failure).context("cannot start again with --config"));
    }
    if let Some(answer) = home.and_then(|home| home.answer(name, rest)) {
        return Ok(Translation::Answer(answer));
    }
    let (command, rest): (&[&str], _) = match rest {
        ["jar", _, class, rest @ ..] | [class, rest @ ..] if STREAMING_CLASSES.contains(class) => {
            (&["streaming"], rest)
        }
        ["streaming", rest @ ..] => (&["streaming"], rest),
        ["jar", jar, rest @ ..] => (job_in(jar)?, rest),
        ["job", rest @ ..] => (&["job"], rest),
        ["fs" | "dfs", rest @ ..] => (&["fs"], rest),
        ["getconf", "-confKey", rest @ ..] => (&["conf", "get"], rest),
        ["version"] => (&["version"], &[][..]),
        [] => bail!(Usage, "as `{name}`, Howdah takes {COMMANDS}"),
        [command @ ("dfsadmin" | "namenode" | "--daemon"), ..] if home.is_none() => bail!(
            Usage,
            "cannot do `{name} {command}` through a link, which takes {COMMANDS}; see `howdah hadoop-home --help`"
        ),
        [command, ..] => bail!(Usage, "cannot do `{name} {command}`; as `{name}`, Howdah takes {COMMANDS}"),
    };
    let settings = [keys::LOG_LINES, Receipts::THROUGH_LINK].map(|key| format!("-D{key}=true"));
    let own = command.iter().chain(rest).map(|&word| word.to_owned());
    Ok(Translation::Words(["howdah".to_owned()].into_iter().chain(settings).chain(own).collect()))
}

/// Only the jar's name counts, so it need not exist, and may be a pattern that matched nothing.
fn job_in(jar: &str) -> Result<&'static [&'static str]> {
    let name = file_name(jar);
    let is_hadoops = |part: &str| {
        (name.starts_with("hadoop") || name.starts_with('*'))
            && name.contains(part)
            && (name.ends_with("jar") || name.ends_with('*'))
    };
    if is_hadoops("streaming") {
        Ok(&["streaming"])
    } else if is_hadoops("examples") {
        Ok(&["run"])
    } else {
        bail!(Usage, "Howdah runs no Java, so it cannot run {jar}; `jar` takes hadoop-streaming*.jar")
    }
}
