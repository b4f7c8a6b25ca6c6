//! The file shell: the verbs, output and exit statuses of `hadoop fs`, on any registered storage.
//!
//! ```
//! # use howdah_core::{Configuration, Context, Registry};
//! # use howdah_fs_local as _;
//! # use howdah_shell::Shell;
//! # let context = Context::new(Configuration::defaults(), Registry::linked()?);
//! # let scratch = tempfile::tempdir()?;
//! # let folder = scratch.path().to_str().unwrap();
//! let shell = Shell::new(&context).verb("name", "print each path's last name", |_, found, out| {
//!     Ok(writeln!(out, "{}", found.path.name())?)
//! });
//! shell.output(&["-touchz", &format!("{folder}/a"), &format!("{folder}/b")])?;
//! assert_eq!(shell.output(&["-name", &format!("{folder}/*")])?, b"a\nb\n");
//! # Ok::<(), howdah_core::Error>(())
//! ```

mod change;
mod console;
mod copy;
mod guard;
mod list;
mod mode;
mod paths;
mod read;
mod session;
mod sizes;
mod streams;
#[cfg(test)]
mod tests;
mod transfer;
mod trash;
mod verbs;
mod words;

use std::io::Write;
use std::process::ExitCode;

use howdah_core::fs::FileStatus;
use howdah_core::{Cancel, Context, Error, Result, error};

use self::console::Capture;
pub use self::console::{Console, Progress};
use self::session::Session;
use self::verbs::{MANY, VERBS, usage};
use self::words::{Failure, Outcome, Verb, Words};

type Action = dyn Fn(&Context, &FileStatus, &mut dyn Write) -> Result<()> + Send + Sync;

/// Runs command lines such as `-put a.txt /in`, with a context's storage, default file system and mounts.
pub struct Shell {
    context: Context,
    is_json: bool,
    added: Vec<(Verb, Box<Action>)>,
}

/// How a command line ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// Every path was handled, or `-test` says yes.
    Success,
    /// A path failed, or `-test` says no.
    Failure,
    /// The verb, a flag or the number of operands is wrong.
    Misuse,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Success => 0,
            Status::Failure => 1,
            // Hadoop's -1.
            Status::Misuse => 255,
        })
    }
}

impl Shell {
    /// A shell with the stock verbs.
    pub fn new(context: &Context) -> Self {
        Self { context: context.clone(), is_json: false, added: Vec::new() }
    }

    /// Has the verbs that list or measure print one JSON array.
    #[must_use]
    pub fn json(self, is_json: bool) -> Self {
        Self { is_json, ..self }
    }

    /// Adds the verb `-NAME PATH...`, or replaces a stock one. `action` gets each file or folder that a path or
    /// pattern matches, and the output. As with any verb, a failure does not stop the other paths.
    #[must_use]
    pub fn verb(
        mut self,
        name: &'static str,
        summary: &'static str,
        action: impl Fn(&Context, &FileStatus, &mut dyn Write) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.added.retain(|(verb, _)| verb.name != name);
        self.added.push((Verb::new(name, "PATH...", 1..=MANY, run_added, summary), Box::new(action)));
        self
    }

    /// Runs one command line, and gives what it printed. Anything but success is an error: the first that occurred.
    pub fn output(&self, words: &[impl AsRef<str>]) -> Result<Vec<u8>> {
        let capture = Capture::default();
        let status = self.run(words, &capture)?;
        match capture.first_error.into_inner() {
            Some(error) => Err(error),
            None if status == Status::Success => Ok(capture.output.into_inner()),
            None => Err(error!(Other, "the answer is no")),
        }
    }

    /// Runs one command line. Trouble with a path or with the words goes to `console` and into the status.
    pub fn run(&self, words: &[impl AsRef<str>], console: &dyn Console) -> Result<Status> {
        let words: Vec<String> = words.iter().map(|word| word.as_ref().to_owned()).collect();
        let is_replaced = |stock: &Verb| self.added.iter().any(|(verb, _)| verb.name == stock.name);
        let stock = VERBS.iter().filter(|verb| !is_replaced(verb));
        let verbs: Vec<&Verb> = stock.chain(self.added.iter().map(|(verb, _)| verb)).collect();
        let misused = |error: Error| {
            console.error(&error);
            Ok(Status::Misuse)
        };
        let Some((first, rest)) = words.split_first() else {
            return misused(error!(Usage, "{}", usage(&verbs, &[])));
        };
        if ["-help", "-usage", "-h", "--help"].contains(&first.as_str()) {
            let session = Session::new(&self.context, "help", self.is_json, console);
            let text = usage(&verbs, rest);
            let text = if self.is_json { serde_json::to_string(&text)? } else { text };
            session.attempt(session.write((text + "\n").as_bytes()));
            return session.finish();
        }
        let Some(verb) = verbs.iter().find(|verb| first.strip_prefix('-') == Some(verb.name)) else {
            return misused(error!(Usage, "{first}: Unknown command\n{}", usage(&verbs, &[])));
        };
        let mut session = Session::new(&self.context, verb.name, self.is_json, console);
        session.action = self.added.iter().find(|(added, _)| added.name == verb.name).map(|(_, it)| &**it);
        if let Some(newer) = verb.replacement {
            session.say(format_args!("{}: DEPRECATED: Please use '{newer}' instead.", verb.name));
        }
        match Words::parse(verb, rest).and_then(|words| (verb.run)(&session, &words)) {
            Ok(()) => {}
            Err(Failure::Misuse(cause)) => {
                return misused(error!(Usage, "{first}: {cause}\nUsage: howdah fs {first} {}", verb.usage));
            }
            Err(Failure::Error(error)) => session.complain(&error),
        }
        let status = session.finish()?;
        Cancel::interrupt().check().map(|()| status)
    }
}

fn run_added(session: &Session, words: &Words) -> Outcome {
    if let Some(action) = session.action {
        session.each(&words.operands, |entry| action(session.context, &entry.status, &mut &*session));
    }
    Ok(())
}
