//! What lets tasks on other machines reach a job's storage: gathered at submission, renewed, and cancelled.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::base::clock::now;
use crate::base::messages::warn;
use crate::format::Split;
use crate::fs::FsPath;
use crate::{Configuration, Context, Error, Result, ResultExt, block_on, keys};

/// The roots of the storages that made credentials for this very job. The steps of a flow only borrow the flow's.
const ISSUERS: &str = "howdah.staged.credentials.path";
const ISSUED: &str = ".issued.token";
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// A job cancels its credentials as it ends, and its client hears of the end within this time.
const NEWS_DELAY: Duration = Duration::from_secs(15);

/// Whether a secret is one that each submission fetches anew.
pub(crate) fn is_fetched(key: &str) -> bool {
    key == keys::TOKENS || ["howdah.hdfs.", "howdah.object."].iter().any(|start| key.starts_with(start))
}

/// Whether a secret serves to reach storage, and not the job's own code.
pub(crate) fn is_for_storage(key: &str) -> bool {
    is_fetched(key) || key.starts_with("fs.")
}

/// Adds to `conf` the credentials for every storage that the job reads or writes.
pub(crate) fn collect(
    context: &Context,
    conf: &mut Configuration,
    splits: &[Split],
    written: [&FsPath; 2],
    is_remote: bool,
) -> Result<()> {
    if let Some(file) = conf.get(keys::TOKEN_FILE)? {
        let path = file.parse().or_else(|_| FsPath::local(&file))?;
        conf.set(keys::TOKENS, hex::encode(context.storage().read(&path)?));
    }
    let (mut context, mut asked, mut issuers) = (context.clone(), BTreeSet::new(), Vec::new());
    let read = splits.iter().flat_map(|split| &split.ranges).map(|range| &range.path);
    for path in
        read.chain(written).filter(|path| is_remote && asked.insert((path.scheme(), path.authority())))
    {
        // Each cluster adds its token to the one file.
        if conf.get_raw(keys::TOKENS)? != context.conf().get_raw(keys::TOKENS)? {
            context = context.with_conf(conf.clone());
        }
        let root = FsPath::new(path.scheme(), path.authority(), "/");
        for (key, secret) in
            block_on(context.file_system(path.scheme())?.credentials(path)).context(|| &root)?
        {
            issuers.extend(key.ends_with(ISSUED).then(|| root.to_string()));
            conf.set(&key, secret);
        }
    }
    if !issuers.is_empty() {
        conf.set(ISSUERS, issuers.join(","));
    } else if conf.get_raw(ISSUERS)?.is_some() {
        conf.unset(ISSUERS);
    }
    Ok(())
}

fn issuers(context: &Context) -> Vec<FsPath> {
    context.conf().list(ISSUERS).iter().flatten().filter_map(|root| root.parse().ok()).collect()
}

/// Cancels the credentials that were made for a job that has ended.
pub fn cancel(context: &Context) {
    for root in issuers(context) {
        // Another process may have done it. If none can, they lapse, as nobody renews them.
        drop(context.file_system(root.scheme()).and_then(|it| block_on(it.cancel_credentials(&root))));
    }
}

/// Renews a job's credentials for as long as it lives.
pub(crate) struct Renewal {
    /// Gets a message when the job has ended, and is dropped when the client leaves.
    job_end: Option<Sender<()>>,
    renewer: Option<JoinHandle<Option<u64>>>,
}

impl Renewal {
    /// None for a job that has nothing to renew.
    pub fn start(context: &Context) -> Option<Self> {
        let (context, roots) = (context.clone(), Some(issuers(context)).filter(|roots| !roots.is_empty())?);
        let (job_end, news) = mpsc::channel();
        let report = |error| warn(format_args!("the job's token was not renewed: {error}"));
        let renewer = std::thread::spawn(move || keep_renewing(|| renew(&context, &roots), &news, report));
        Some(Self { job_end: Some(job_end), renewer: Some(renewer) })
    }

    /// For a job that has ended.
    pub fn end(mut self) {
        _ = self.job_end.as_ref().map(|job_end| job_end.send(()));
        self.stop();
    }

    /// Gives the time that the credentials have left.
    fn stop(&mut self) -> Option<Duration> {
        self.job_end = None;
        time_until(self.renewer.take()?.join().ok()??)
    }
}

/// Reports the first failure, unless the job's own end explains it. Gives the time at which the credentials lapse.
fn keep_renewing(
    renew: impl Fn() -> Result<Option<u64>>,
    job_end: &Receiver<()>,
    report: impl FnOnce(Error),
) -> Option<u64> {
    let (mut end, mut report) = (None, Some(report));
    loop {
        match renew() {
            Ok(renewed) => end = Some(renewed?),
            Err(_) if report.is_some() && job_end.recv_timeout(NEWS_DELAY).is_ok() => return None,
            Err(error) => _ = report.take().map(|report| report(error)),
        }
        let left = end.map_or(Some(LONGEST_PAUSE), time_until)?;
        let pause = (left / 3).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        if job_end.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
            return end;
        }
    }
}

impl Drop for Renewal {
    fn drop(&mut self) {
        if let Some(left) = self.stop() {
            warn(format_args!(
                "the job's token is renewed only while its client stays; if the job still runs in {}, it will fail",
                match left.as_secs() {
                    seconds @ ..7200 => format!("{seconds} seconds"),
                    seconds => format!("{} hours", seconds / 3600),
                }
            ));
        }
    }
}

fn time_until(end: u64) -> Option<Duration> {
    end.checked_sub(now()).map(Duration::from_millis)
}

/// Gives the earliest of the new ends. One storage's failure does not keep the others from their turn.
fn renew(context: &Context, roots: &[FsPath]) -> Result<Option<u64>> {
    let renew = |root: &FsPath| {
        block_on(context.file_system(root.scheme())?.renew_credentials(root)).context(|| root)
    };
    let outcomes: Vec<_> = roots.iter().map(renew).collect();
    Ok(outcomes.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().min())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bail;

    #[test]
    fn a_failed_renewal_is_reported_unless_the_job_has_just_ended() {
        for has_ended in [true, false] {
            let (job_end, news) = mpsc::channel();
            let job_end = std::cell::Cell::new(Some(job_end));
            let fail = || {
                job_end.take().filter(|_| has_ended).inspect(|job_end| job_end.send(()).unwrap());
                bail!(Other, "unknown token")
            };
            let mut reported = None;
            keep_renewing(fail, &news, |error| reported = Some(error.to_string()));
            assert_eq!(reported.as_deref(), (!has_ended).then_some("unknown token"));
        }
    }
}
