//! The last step of a round: commit if every task has finished, else start another round or give up.

use std::fmt::Display;

use super::board::{END, Stop};
use super::ending::Ending;
use super::run::Run;
use super::steps::Round;
use super::{Cluster, ending};
use crate::coordinator::{Decision, Entry};
use crate::engine::staged::StagedJob;
use crate::journal::{Journal, MAPS, REDUCES};
use crate::{Cancel, Error, ErrorKind, Result};

/// Is there once the winners are settled. A commit that has begun no longer finds their files where they were.
const COMMITTING: &str = "committing";

pub(super) enum Next {
    Round(Round),
    /// None means that the job was committed.
    End(Option<Stop>),
}

/// Judges a round whose workers have ended.
pub(super) fn judge(cluster: &dyn Cluster, run: &Run, round: &Round, stop: &Cancel) -> Result<Next> {
    let mut journal = run.journal()?;
    if journal.coordinator().decision() == Decision::Commit && run.has(COMMITTING)? {
        return Ok(Next::End(commit(run, &journal).err().map(Stop::failed)));
    }
    journal.fence(Entry::RoundEnded)?;
    if journal.coordinator().decision() == Decision::Commit {
        journal.void_missing_output(&run.ledger()?, run.patience()?, stop)?;
    }
    stop.check()?;
    if run.is_stopping()? {
        return Ok(Next::End(Some(Stop::Killed)));
    }
    if let Some(failure) = journal.failure() {
        return Ok(Next::End(Some(Stop::failed(failure))));
    }
    let coordinator = journal.coordinator();
    if coordinator.decision() == Decision::Commit {
        let committed = run.write(COMMITTING, &round.number).and_then(|()| commit(run, &journal));
        return Ok(Next::End(committed.err().map(Stop::failed)));
    }
    let next = Round::new(round.number + 1, coordinator);
    let why = match round.number {
        _ if (next.starts, next.tasks) == (round.starts, round.tasks) => {
            "the workers ended before they began any".into()
        }
        rounds if rounds >= run.max_rounds()? => {
            format!("their workers were stopped or lost, and {} is {rounds}", run.key("rounds"))
        }
        _ => return Ok(Next::Round(next)),
    };
    let [maps, reduces] = [MAPS, REDUCES].map(|stage| coordinator.unfinished(stage));
    let cause = format!("{maps} map and {reduces} reduce tasks did not finish: {why}");
    Ok(Next::End(Some(Stop::failed(with_logs(run, with_mishaps(cluster, run, cause))))))
}

pub(super) fn with_mishaps(cluster: &dyn Cluster, run: &Run, cause: String) -> String {
    [vec![cause], cluster.mishaps(run)].concat().join("\n  ")
}

fn commit(run: &Run, journal: &Journal) -> Result<()> {
    let winners =
        journal.summarized(|summary| Some(summary.commit_messages(journal.coordinator().max_skipped())));
    StagedJob::load(&run.context, run.folder())?.commit(&winners.transpose()?.unwrap_or_default())
}

/// A failure of the workers themselves, with the last that they printed.
pub(super) fn with_logs(run: &Run, cause: impl Display) -> Error {
    let printed = ending::workers_output(run);
    let mut lines: Vec<String> =
        printed.lines().rev().take(12).map(|line| format!("\n  | {}", line.escape_debug())).collect();
    lines.reverse();
    Error::new(
        ErrorKind::Other,
        format_args!("{cause}{}", lines.concat().replace("\\'", "'").replace("\\\"", "\"")),
    )
}

/// The commit step as a process of its own. A cluster may run it twice.
pub(super) fn commit_step(cluster: &dyn Cluster, run: &Run, this: &Round, stop: &Cancel) -> Result<()> {
    if let Some(ending) = run.read::<Ending>(END)? {
        return ending.archive(run);
    }
    if run.has(&format!("round-{}", this.number + 1))? {
        return Ok(());
    }
    let reason = match judge(cluster, run, this, stop)? {
        Next::End(reason) => reason,
        Next::Round(next) => match cluster.start(run, &next) {
            Ok(()) => return Ok(()),
            Err(refusal) => {
                Some(Stop::failed(refusal.context("some tasks did not finish, and no new workers came")))
            }
        },
    };
    let ending = Ending::gather(run, reason);
    run.write(END, &ending)?;
    ending.archive(run)
}

/// Runs rounds inside an allocation until the job ends. None means that it was committed.
pub(super) fn drive(cluster: &dyn Cluster, run: &Run, mut round: Round) -> Result<Option<Stop>> {
    loop {
        cluster.start(run, &round).map_err(|refusal| with_logs(run, refusal))?;
        match judge(cluster, run, &round, &Cancel::default())? {
            Next::Round(next) => round = next,
            Next::End(stop) => return Ok(stop),
        }
    }
}
