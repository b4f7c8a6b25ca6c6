//! Commits or aborts a job's output, once.
//!
//! Hadoop's master cannot run Howdah's committers, so the task that finishes last commits, and no task that sees
//! all winners ends before the verdict is in. Tasks and clients take turns under a numbered lease, whose holder
//! rewrites it as a sign of life.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use howdah_core::commit::committer_for;
use howdah_core::fs::{CreateOptions, FsPath};
use howdah_core::job::{JobId, JobProfile};
use howdah_core::{Context, ErrorKind, Owner, Result, bail, keys};
use serde::{Deserialize, Serialize};

use crate::records::Records;

const RENEWAL: Duration = Duration::from_secs(5);
/// A holder on another machine that is silent for this long counts as dead.
const SILENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    Committed,
    Aborted,
}

/// Publishes the winners' files.
pub fn commit(context: &Context, records: &Records, job: &JobId, profile: &JobProfile) -> Result<Verdict> {
    let max_skipped = context.conf().parse(keys::SKIP_MAX_RECORDS)?.unwrap_or(0);
    let messages = records.summary()?.commit_messages(max_skipped)?;
    let tasks = profile.maps + profile.reduces;
    if messages.len() != tasks {
        bail!(Other, "only {} of the job's {tasks} tasks left a result", messages.len());
    }
    let output: FsPath = profile.output.parse()?;
    committer_for(context, &output)?.commit_job(&output, job, &messages).map(|()| Verdict::Committed)
}

/// Gives the job's verdict. If there is none, `judge` makes it, and is told whether another had begun to.
pub fn decide(records: &Records, judge: impl FnOnce(bool) -> Result<Verdict>) -> Result<Verdict> {
    let storage = records.context.storage();
    let lease = |number: u32| records.folder.join(&format!("lease/{number}"));
    let sign = |number, owner: &Owner, options| {
        storage.write(&lease(number), owner.to_string().as_bytes(), &options)
    };
    let (mut number, mut last_sign) = (0, (None, Instant::now()));
    loop {
        if let Some(verdict) = records.read("verdict")? {
            return Ok(verdict);
        }
        let Some(held) = storage.find(&lease(number))? else {
            match sign(number, Owner::current(), CreateOptions::default()) {
                Ok(()) => break,
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                Err(error) => return Err(error),
            }
        };
        if last_sign.0 != Some((number, held.modified)) {
            last_sign = (Some((number, held.modified)), Instant::now());
        }
        // It is unreadable for a moment while it is rewritten.
        let holder = String::from_utf8_lossy(&storage.read(&held.path).unwrap_or_default()).parse::<Owner>();
        let is_over = holder.is_ok_and(|holder| holder.is_dead()) || last_sign.1.elapsed() > SILENCE;
        if is_over || storage.find(&lease(number + 1))?.is_some() {
            number += 1;
        } else {
            std::thread::sleep(Duration::from_millis(100));
        }
    }
    let (is_judging, has_judged) = mpsc::channel::<()>();
    let verdict = std::thread::scope(|scope| {
        scope.spawn(move || {
            while has_judged.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout) {
                // Storage that stays away fails the commit too.
                drop(sign(number, Owner::current(), CreateOptions::overwriting()));
            }
        });
        let _is_judging = is_judging;
        // The last holder may have finished between the look for a verdict and its exit.
        let verdict = records.read("verdict")?.map_or_else(|| judge(number > 0), Ok)?;
        match records.publish("verdict", &verdict)? {
            true => Ok(verdict),
            false => Ok(records.read("verdict")?.unwrap_or(verdict)),
        }
    });
    if verdict.is_err() {
        // Spares the next holder the wait.
        drop(sign(number, &Owner::NOBODY, CreateOptions::overwriting()));
    }
    verdict
}
