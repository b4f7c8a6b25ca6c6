//! What a waiting user sees on stderr: Hadoop's lines, or the program's own display, and then the counters.

use std::fmt::Display;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::job_client::JobClient;
use crate::Result;
use crate::base::counters::MAP_SKIPPED_RECORDS;
use crate::base::ids::JobId;
use crate::base::messages::{say, warn};
use crate::contracts::status::{JobStatus, State};

const BETWEEN_LINES: Duration = Duration::from_secs(1);

/// Watches a job to its end, and shows its progress. None means that it cannot, as when stderr is no terminal.
pub type ProgressDisplay = fn(&JobClient, &JobId) -> Option<Result<JobStatus>>;

static DISPLAY: OnceLock<ProgressDisplay> = OnceLock::new();

/// Has [`Job::wait_for_completion`](crate::Job::wait_for_completion) try `display` before it prints lines.
///
/// The first call in a process counts.
pub fn set_progress_display(display: ProgressDisplay) {
    DISPLAY.get_or_init(|| display);
}

fn percents(status: &JobStatus) -> [u64; 2] {
    [status.map_progress, status.reduce_progress].map(|share| (share * 100.0) as u64)
}

/// As Hadoop's client logs. Programs that drive it find the counters by this prefix, and give it a terminal.
fn log(text: &dyn Display) {
    say(format_args!("{} INFO mapreduce.Job: {text}", jiff::Zoned::now().strftime("%F %T,%3f")));
}

pub(crate) fn follow(client: &JobClient, job: &JobId, as_log: bool) -> Result<JobStatus> {
    let tell = |text: &dyn Display| if as_log { log(text) } else { say(text) };
    if client.is_detached()
        && let Some(url) = client.status(job).ok().and_then(|status| status.profile.url)
    {
        tell(&format_args!("The url to track the job: {url}"));
    }
    tell(&format_args!("Running job: {job}"));
    let displayed = DISPLAY.get().filter(|_| !as_log).and_then(|display| display(client, job));
    let status = displayed.unwrap_or_else(|| print_lines(client, job, tell))?;
    if status.state == State::Succeeded {
        let counters = client.counters(job)?;
        tell(&format_args!("Job {job} completed successfully"));
        tell(&counters);
        tell(&format_args!("Output directory: {}", status.profile.output));
        if let skipped @ 1.. = counters.total(MAP_SKIPPED_RECORDS) {
            warn(format_args!(
                "records that failed the mapper: {skipped}, saved in {}/_skipped",
                status.profile.output
            ));
        }
    }
    Ok(status)
}

/// Shows the program's display if it has one, and else nothing.
pub(crate) fn display(client: &JobClient, job: &JobId) -> Result<JobStatus> {
    DISPLAY.get().and_then(|display| display(client, job)).unwrap_or_else(|| client.watch(job, |_| {}))
}

fn print_lines(client: &JobClient, job: &JobId, tell: impl Fn(&dyn Display)) -> Result<JobStatus> {
    let mut shown: Option<([u64; 2], Instant)> = None;
    client.watch(job, |status| {
        let [map, reduce] = percents(status);
        let is_due = |(before, at): ([u64; 2], Instant)| {
            before != [map, reduce] && (status.state.is_final() || at.elapsed() >= BETWEEN_LINES)
        };
        if shown.is_none_or(is_due) {
            tell(&format_args!(" map {map}% reduce {reduce}%"));
            shown = Some(([map, reduce], Instant::now()));
        }
    })
}
