//! A job's progress as bars on a terminal.

use std::io::IsTerminal;

use howdah_core::Result;
use howdah_core::job::{FlowStep, JobClient, JobId, JobStatus};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

pub fn on_a_terminal(client: &JobClient, job: &JobId) -> Option<Result<JobStatus>> {
    (std::io::stderr().is_terminal() && !ProgressDrawTarget::stderr().is_hidden())
        .then(|| draw_bars(client, job))
}

/// Of a flow with more steps, those that are under way come first.
const MOST_STEPS: usize = 12;

/// A name, the done share, and what to say beside it.
type Line = (String, f32, String);

fn waiting_for(task: Option<&String>) -> String {
    task.map_or(String::new(), |task| format!("  waiting for {task}"))
}

fn phases(status: &JobStatus) -> Vec<Line> {
    let is_reducing = status.map_progress >= 1.0 && status.profile.reduces > 0;
    let phases = [
        ("map", status.profile.maps, status.map_progress),
        ("reduce", status.profile.reduces, status.reduce_progress),
    ];
    let line = |(index, (name, tasks, share)): (usize, (&str, usize, f32))| {
        let mut words = format!("{tasks} task{}", if tasks == 1 { "" } else { "s" });
        if index == usize::from(is_reducing) {
            words += &waiting_for(status.held_up_by().as_ref());
            words.extend(status.message.iter().flat_map(|message| ["  ", message]));
        }
        (name.into(), share, words)
    };
    phases.into_iter().enumerate().map(line).collect()
}

fn steps(all: &[FlowStep]) -> Vec<Line> {
    let mut shown: Vec<_> = all.iter().filter(|step| step.state != "not needed").collect();
    if shown.len() > MOST_STEPS {
        shown.sort_by_key(|step| (step.state != "running", step.state != "waiting"));
    }
    let line = |step: &FlowStep| match (&*step.state, step.progress) {
        ("running", (maps, reduces)) => {
            let words = format!("map {:.0}% reduce {:.0}%", maps * 100.0, reduces * 100.0);
            (step.name.clone(), (maps + reduces) / 2.0, words + &waiting_for(step.held_up_by.as_ref()))
        }
        ("fused", _) => (step.name.clone(), 0.0, format!("runs inside {}", step.reason)),
        (state, _) => (step.name.clone(), f32::from(["done", "reused"].contains(&state)), state.into()),
    };
    shown.into_iter().take(MOST_STEPS).map(line).collect()
}

fn draw_bars(client: &JobClient, job: &JobId) -> Result<JobStatus> {
    let style = ProgressStyle::with_template("{prefix} {bar:30} {pos:>3}% {wide_msg}")?;
    let (display, mut bars) = (MultiProgress::new(), Vec::new());
    let status = client.watch(job, |status| {
        if status.running.is_empty() && status.map_progress >= 1.0 && status.profile.reduces == 0 {
            // Only the commit is left, and a flow's steps would give way to its one task.
            return;
        }
        let lines =
            status.running.iter().find_map(|own| own.steps.as_deref()).map_or_else(|| phases(status), steps);
        let width = lines.iter().map(|line| line.0.chars().count()).max().unwrap_or(0).min(20);
        bars.drain(lines.len().min(bars.len())..).for_each(|bar: ProgressBar| bar.finish_and_clear());
        bars.resize_with(lines.len(), || display.add(ProgressBar::new(100).with_style(style.clone())));
        for (bar, (name, share, words)) in bars.iter().zip(lines) {
            bar.set_prefix(format!("{name:width$.width$}"));
            bar.set_position((share * 100.0) as u64);
            bar.set_message(words);
        }
    });
    bars.iter().for_each(ProgressBar::finish_and_clear);
    status
}
