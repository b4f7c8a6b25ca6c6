//! The contract of [`OutputCommitter`], as checks.

use std::sync::Arc;

use super::{AWKWARD_NAMES, Check, checks, fails, race, run_suite, same, sole_winner};
use crate::ErrorKind::AlreadyExists;
use crate::base::ids::{AttemptId, JobId, TaskKind};
use crate::contracts::committer::{CommitMessage, OutputCommitter, SUCCESS, committer_for};
use crate::fs::{CreateOptions, FileSystem, FsPath};
use crate::{Context, Result, keys};

const CHECKS: &[Check] = checks![
    nothing_shows_before_the_commit if can_commit,
    a_job_without_files if can_commit,
    awkward_names_and_side_files if can_commit,
    one_racing_attempt_is_published if can_commit,
    an_unfinished_attempt_shows_nothing if can_commit,
    an_aborted_job_leaves_nothing if can_commit,
    a_lost_or_doubled_file_fails_the_commit if can_commit,
    a_taken_output_is_refused if can_commit,
    one_racing_job_wins if can_commit,
    neighbours_are_left_alone if can_commit,
    overwriting if can_commit,
];

/// Tests the committer that a job would get for an output in `scratch`, an empty folder.
///
/// The `upload` committer keeps side files on local disk, so it needs the `file` scheme too.
pub fn check_committer(context: &Context, scratch: &FsPath) -> Result<()> {
    run_suite(CHECKS, context, scratch)
}

fn can_commit(file_system: &dyn FileSystem) -> bool {
    file_system.capabilities().atomic_rename || file_system.uploads().is_some()
}

/// A job that has claimed its output.
struct Run {
    context: Context,
    output: FsPath,
    job: JobId,
}

impl Run {
    fn start(context: &Context, output: FsPath) -> Result<Self> {
        let run = Self { context: context.clone(), output, job: JobId::local() };
        run.committer()?.check(&run.output)?;
        run.committer()?.set_up_job(&run.output, &run.job)?;
        Ok(run)
    }

    /// A new one for each call, as each may be made in another process.
    fn committer(&self) -> Result<Arc<dyn OutputCommitter>> {
        committer_for(&self.context, &self.output)
    }

    fn id(&self, task: usize, attempt: u32) -> AttemptId {
        self.job.task(TaskKind::Reduce, task).attempt(attempt)
    }

    fn attempt(&self, task: usize, attempt: u32, files: &[(&str, &str)]) -> Result<CommitMessage> {
        let output = self.committer()?.begin_attempt(&self.output, &self.id(task, attempt))?;
        for (name, content) in files {
            let mut file = output.create(name)?;
            file.write_all(content.as_bytes())?;
            file.finish()?;
        }
        output.prepare()
    }

    /// Commits, and aborts if that fails, as a runner does.
    fn commit(&self, winners: &[CommitMessage]) -> Result<()> {
        let committed = self.committer()?.commit_job(&self.output, &self.job, winners);
        committed.or_else(|error| self.abort().and(Err(error)))
    }

    fn abort(&self) -> Result<()> {
        self.committer()?.abort_job(&self.output, &self.job)
    }

    /// The output holds exactly these files and `_SUCCESS`.
    fn shows(&self, files: &[(&str, &str)]) -> Result<()> {
        let (storage, mut found) = (self.context.storage(), Vec::new());
        for file in storage.list_files(&self.output, |_| true)? {
            let name = file.path.relative_to(&self.output).unwrap_or_default().to_owned();
            found.push((name, String::from_utf8(storage.read(&file.path)?)?));
        }
        let wanted = files.iter().chain(&[(SUCCESS, "")]);
        let mut wanted: Vec<_> = wanted.map(|&(name, text)| (name.to_owned(), text.to_owned())).collect();
        wanted.sort();
        same("the output", found, wanted)
    }
}

fn holds_only(context: &Context, folder: &FsPath, wanted: &[&str]) -> Result<()> {
    let children = context.storage().list(folder)?;
    same("beside the output", children.iter().map(|child| child.path.name()).collect::<Vec<_>>(), wanted)
}

fn nothing_shows_before_the_commit(context: &Context, folder: &FsPath) -> Result<()> {
    let (run, files) = (Run::start(context, folder.join("out"))?, [("part-0", "a"), ("part-1", "")]);
    let winners = [run.attempt(0, 0, &files[..1])?, run.attempt(1, 0, &files[1..])?];
    same("the output before the commit", context.storage().find(&run.output)?, None)?;
    run.commit(&winners)?;
    run.shows(&files)?;
    holds_only(context, folder, &["out"])
}

fn a_job_without_files(context: &Context, folder: &FsPath) -> Result<()> {
    let run = Run::start(context, folder.join("new/out"))?;
    run.commit(&[run.attempt(0, 0, &[])?])?;
    run.shows(&[])
}

fn awkward_names_and_side_files(context: &Context, folder: &FsPath) -> Result<()> {
    let run = Run::start(context, folder.join("o +%20#é"))?;
    let mut files: Vec<_> = AWKWARD_NAMES.iter().map(|&name| (name, name)).collect();
    files.push(("day=1/a b/part-0", "nested"));
    let output = run.committer()?.begin_attempt(&run.output, &run.id(1, 0))?;
    let side = output.side_folder()?;
    same("the side folder exists", context.storage().status(&side)?.is_folder(), true)?;
    context.storage().write(&side.join("s/ü #"), b"side", &CreateOptions::default())?;
    run.commit(&[run.attempt(0, 0, &files)?, output.prepare()?])?;
    files.push(("s/ü #", "side"));
    run.shows(&files)?;
    holds_only(context, folder, &[run.output.name()])
}

fn one_racing_attempt_is_published(context: &Context, folder: &FsPath) -> Result<()> {
    let run = Run::start(context, folder.join("out"))?;
    let texts = ["first", "second", "third"];
    let attempts = race(3, |i| run.attempt(0, i as u32, &[("part-0", texts[i]), (texts[i], "")]));
    let attempts = attempts.into_iter().collect::<Result<Vec<_>>>()?;
    run.committer()?.abort_attempt(&run.output, &run.id(0, 0))?;
    run.commit(&attempts[1..2])?;
    run.shows(&[("part-0", "second"), ("second", "")])?;
    holds_only(context, folder, &["out"])
}

fn an_unfinished_attempt_shows_nothing(context: &Context, folder: &FsPath) -> Result<()> {
    let run = Run::start(context, folder.join("out"))?;
    let output = run.committer()?.begin_attempt(&run.output, &run.id(0, 0))?;
    output.create("part-0")?.write_all(&vec![b'x'; 9 << 20])?;
    same("the output before the commit", context.storage().find(&run.output)?, None)?;
    run.committer()?.abort_attempt(&run.output, &run.id(0, 0))?;
    run.commit(&[run.attempt(0, 1, &[("part-0", "whole")])?])?;
    run.shows(&[("part-0", "whole")])?;
    holds_only(context, folder, &["out"])
}

fn an_aborted_job_leaves_nothing(context: &Context, folder: &FsPath) -> Result<()> {
    let run = Run::start(context, folder.join("out"))?;
    run.attempt(0, 0, &[("part-0", "x")])?;
    run.abort()?;
    run.abort()?;
    holds_only(context, folder, &[])?;
    run.committer()?.check(&run.output)
}

fn a_lost_or_doubled_file_fails_the_commit(context: &Context, folder: &FsPath) -> Result<()> {
    let run = Run::start(context, folder.join("out"))?;
    let winners = [run.attempt(0, 0, &[("part-0", "x")])?, run.attempt(1, 0, &[("part-1", "y")])?];
    run.committer()?.abort_attempt(&run.output, &run.id(1, 0))?;
    same("a commit with a lost file fails", run.commit(&winners).is_err(), true)?;
    let run = Run::start(context, run.output)?;
    let winners = [run.attempt(0, 0, &[("same", "x")])?, run.attempt(1, 0, &[("same", "y")])?];
    fails("two tasks with one name", run.commit(&winners), AlreadyExists)?;
    holds_only(context, folder, &[])
}

fn a_taken_output_is_refused(context: &Context, folder: &FsPath) -> Result<()> {
    let run = Run::start(context, folder.join("out"))?;
    let winners = [run.attempt(0, 0, &[("part-0", "x")])?];
    fails("while a live job writes it", run.committer()?.check(&run.output), AlreadyExists)?;
    run.commit(&winners)?;
    fails("once it exists", run.committer()?.check(&run.output), AlreadyExists)?;
    fails("a file", run.committer()?.check(&run.output.join("part-0")), AlreadyExists)?;
    run.shows(&[("part-0", "x")])?;

    let run = Run::start(context, folder.join("late"))?;
    let (winners, theirs) = ([run.attempt(0, 0, &[("part-0", "x")])?], run.output.join("part-0"));
    context.storage().write(&theirs, b"theirs", &CreateOptions::overwriting())?;
    fails("when it appeared meanwhile", run.commit(&winners), AlreadyExists)?;
    same("the other writer's file", context.storage().read(&theirs)?, b"theirs")
}

fn one_racing_job_wins(context: &Context, folder: &FsPath) -> Result<()> {
    let texts = ["first", "second", "third"];
    let files = |i: usize| [("part-0", texts[i]), ("part-1", texts[i]), (texts[i], "")];
    for round in ["a", "b", "c"] {
        let output = folder.join(round);
        let run = || Run { context: context.clone(), output: output.clone(), job: JobId::local() };
        // All have passed the check before any claims the output.
        let winner = sole_winner(race(3, |i| {
            let run = run();
            run.committer()?.set_up_job(&output, &run.job).or_else(|error| run.abort().and(Err(error)))?;
            run.commit(&[run.attempt(0, 0, &files(i))?])
        }))?;
        run().shows(&files(winner))?;
    }
    holds_only(context, folder, &["a", "b", "c"])
}

fn neighbours_are_left_alone(context: &Context, folder: &FsPath) -> Result<()> {
    let (kept, dropped) =
        (Run::start(context, folder.join("out2"))?, Run::start(context, folder.join("out"))?);
    let winners = [kept.attempt(0, 0, &[("part-0", "kept")])?];
    dropped.attempt(0, 0, &[("part-0", "dropped")])?;
    dropped.abort()?;
    kept.commit(&winners)?;
    kept.shows(&[("part-0", "kept")])?;
    holds_only(context, folder, &["out2"])
}

fn overwriting(context: &Context, folder: &FsPath) -> Result<()> {
    let mut conf = context.conf().clone();
    conf.set(keys::OUTPUT_OVERWRITE, true);
    let (context, old) = (&context.with_conf(conf), [("part-0", "old"), ("d/part-1", "old")]);
    let run = Run::start(context, folder.join("out"))?;
    run.commit(&[run.attempt(0, 0, &old)?])?;

    let run = Run::start(context, run.output)?;
    run.attempt(0, 0, &[("part-0", "aborted")])?;
    run.abort()?;
    run.shows(&old)?;

    let run = Run::start(context, run.output)?;
    let winners = [run.attempt(0, 0, &[("part-0", "new")])?];
    run.shows(&old)?;
    run.commit(&winners)?;
    run.shows(&[("part-0", "new")])?;
    same("the old folder", context.storage().find(&run.output.join("d"))?, None)?;
    holds_only(context, folder, &["out"])
}
