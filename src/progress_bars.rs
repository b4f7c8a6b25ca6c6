//! A job's progress as bars on a terminal.

use std::io::IsTerminal;

use howdah_core::Result;
use howdah_core::job::{JobClient, JobId, JobStatus};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

pub fn on_a_terminal(client: &JobClient, job: &JobId) -> Option<Result<JobStatus>> {
    (std::io::stderr().is_terminal() && !ProgressDrawTarget::stderr().is_hidden())
        .then(|| draw_bars(client, job))
}

fn draw_bars(client: &JobClient, job: &JobId) -> Result<JobStatus> {
    let style = ProgressStyle::with_template("{prefix:6} {bar:40} {pos:>3}% {wide_msg}")?;
    let display = MultiProgress::new();
    let bars = ["map", "reduce"]
        .map(|name| display.add(ProgressBar::new(100).with_style(style.clone()).with_prefix(name)));
    let status = client.watch(job, |status| {
        let is_reducing = status.map_progress >= 1.0 && status.profile.reduces > 0;
        let percents = [status.map_progress, status.reduce_progress].map(|share| (share * 100.0) as u64);
        for (index, (bar, percent)) in bars.iter().zip(percents).enumerate() {
            let tasks = [status.profile.maps, status.profile.reduces][index];
            let message =
                status.message.as_deref().filter(|_| index == usize::from(is_reducing)).unwrap_or("");
            bar.set_position(percent);
            bar.set_message(format!("{tasks} task{}  {message}", if tasks == 1 { "" } else { "s" }));
        }
    });
    bars.iter().for_each(ProgressBar::finish_and_clear);
    status
}
