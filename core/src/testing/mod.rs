//! What a plugin's own tests call: conformance suites, and storage that fails on request.

mod committer;
mod faults;
mod file_system;
mod input_format;
mod output_format;
mod read_only;
mod runner;
mod split_strategy;

use std::fmt::Debug;

pub use committer::check_committer;
pub use faults::{Call, Faults};
pub use file_system::check_file_system;
pub use input_format::check_input_format;
pub use output_format::check_output_format;
pub use read_only::check_read_only_file_system;
pub use runner::check_runner;
pub use split_strategy::check_split_strategy;

use crate::fs::{FileSystem, FsPath};
use crate::{Context, ErrorKind, Result, bail};

/// Names that break storage which encodes or decodes once too often.
const AWKWARD_NAMES: &[&str] = &[
    "a b",
    "100%",
    "a%20b",
    "a%2Fb",
    "f#1",
    "a+b",
    "k=v&w",
    "q?x",
    "[*]{1}",
    "it's",
    "größe",
    "日本語",
    "имя",
];

/// One promise, which is tested where the storage declares what it rests on.
struct Check {
    name: &'static str,
    applies: fn(&dyn FileSystem) -> bool,
    run: fn(&Context, &FsPath) -> Result<()>,
}

/// Lists checks as `function if condition`.
macro_rules! checks {
    ($($run:ident if $applies:expr,)+) => {
        &[$($crate::testing::Check { name: stringify!($run), applies: $applies, run: $run }),+]
    };
}
use checks;

/// Runs each check that applies in a folder of its own, and reports all that fail.
fn run_suite(checks: &[Check], context: &Context, scratch: &FsPath) -> Result<()> {
    let file_system = context.file_system(scratch.scheme())?;
    let selected: Vec<&Check> = checks.iter().filter(|check| (check.applies)(&*file_system)).collect();
    if selected.is_empty() {
        bail!(Unsupported, "no check applies to what the storage of {scratch} declares");
    }
    report(selected.iter().map(|check| {
        let (storage, folder) = (context.storage(), scratch.join(check.name));
        let outcome = storage.make_folder(&folder, None).and_then(|()| (check.run)(context, &folder));
        (check.name, outcome.and_then(|()| storage.delete(&folder, true)))
    }))
}

/// Fails with the name and the error of each check that failed.
fn report(outcomes: impl IntoIterator<Item = (&'static str, Result<()>)>) -> Result<()> {
    let outcomes: Vec<_> = outcomes.into_iter().collect();
    let failed = |(name, outcome): &(_, Result<()>)| Some(format!("{name}: {}", outcome.as_ref().err()?));
    let failures: Vec<String> = outcomes.iter().filter_map(failed).collect();
    if !failures.is_empty() {
        bail!(Other, "{} of {} checks failed:\n{}", failures.len(), outcomes.len(), failures.join("\n"));
    }
    Ok(())
}

fn same<T: PartialEq<U> + Debug, U: Debug>(what: &str, found: T, wanted: U) -> Result<()> {
    if found != wanted {
        bail!(Other, "{what}: found {found:?}, wanted {wanted:?}");
    }
    Ok(())
}

fn fails<T>(what: &str, outcome: Result<T>, wanted: ErrorKind) -> Result<()> {
    match outcome {
        Err(error) if error.kind() == wanted => Ok(()),
        Err(error) => bail!(Other, "{what}: wanted {wanted:?}, and it failed with {error:?}"),
        Ok(_) => bail!(Other, "{what}: wanted {wanted:?}, and it succeeded"),
    }
}

/// Runs `racer` on several threads that start together.
fn race<T: Send>(count: usize, racer: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, racer) = (&std::sync::Barrier::new(count), &racer);
    std::thread::scope(|scope| {
        let run = |index| {
            scope.spawn(move || {
                start.wait();
                racer(index)
            })
        };
        let threads: Vec<_> = (0..count).map(run).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|p| std::panic::resume_unwind(p)))
            .collect()
    })
}

/// The index of the one success among outcomes that are otherwise `AlreadyExists`.
fn sole_winner(outcomes: Vec<Result<()>>) -> Result<usize> {
    let mut winners = Vec::new();
    for (index, outcome) in outcomes.into_iter().enumerate() {
        match outcome {
            Ok(()) => winners.push(index),
            lost => fails("a loser of the race", lost, ErrorKind::AlreadyExists)?,
        }
    }
    same("winners of the race", winners.len(), 1)?;
    Ok(winners[0])
}
