//! `howdah job -profile`: a profile as text, or as a page.

use howdah_core::job::{FlowStep, JobClient, JobId, Profile, State, now};
use howdah_core::{Context, Result, bail};

use super::output::{Output, table};

pub fn run(context: &Context, client: &JobClient, id: &JobId, words: &[&str], output: Output) -> Result<()> {
    let profile = Profile::fetch(client, id)?;
    match words {
        [] => {}
        ["--html" | "-html", file] => write_page(context, client, id, file)?,
        _ => bail!(Usage, "after its ID, job -profile takes only --html FILE"),
    }
    let (state, time) = (profile.state, duration(profile.millis as f64));
    let heading = if state.is_final() {
        format!("{id} {state} after {time}")
    } else {
        format!("{id} is {state}, for {time} so far")
    };
    let body = if profile.steps.is_empty() { of_job(&profile) } else { of_flow(&profile) };
    output.report(&profile, [vec![heading], body, vec![advice(&profile)]].concat().join("\n\n"))
}

#[cfg(feature = "tracker")]
fn write_page(context: &Context, client: &JobClient, id: &JobId, file: &str) -> Result<()> {
    howdah_tracker::write_job_page(context, client, id, file.as_ref())
}

#[cfg(not(feature = "tracker"))]
fn write_page(_: &Context, _: &JobClient, _: &JobId, _: &str) -> Result<()> {
    bail!(Unsupported, "the page is the tracker's, and this Howdah was built without the feature `tracker`")
}

fn duration(millis: f64) -> String {
    if millis < 1000.0 { format!("{millis:.0} ms") } else { format!("{:.2} s", millis / 1000.0) }
}

fn indented(heading: &str, text: &str) -> String {
    text.lines().fold(heading.into(), |all, line| format!("{all}\n  {line}").trim_end().into())
}

fn of_job(profile: &Profile) -> Vec<String> {
    let times = profile.times.iter().filter(|own| own.wall_millis.max(own.task_millis) >= 0.5).map(|own| {
        let share = format!("{:.0}%", 100.0 * own.wall_millis / profile.millis.max(1) as f64);
        let in_tasks = Some(own.task_millis).filter(|&millis| millis > 0.0).map(duration);
        [own.on.clone(), duration(own.wall_millis), share, in_tasks.unwrap_or_default()]
    });
    let heading = ["", "wall", "", "in all tasks"].map(String::from);
    let mut parts = vec![indented("Where the time went", &table([heading].into_iter().chain(times)))];
    if !profile.chain.is_empty() {
        let links = profile.chain.iter().map(|link| {
            let state =
                if link.state == State::Succeeded { String::new() } else { format!("{} ", link.state) };
            let remark = state + &link.input.as_deref().unwrap_or_default().escape_debug().to_string();
            [link.attempt.task().short(), duration(link.millis as f64), remark]
        });
        let cut = format!(" (the longest {} of {})", profile.chain.len(), profile.chain_length);
        let cut = if profile.chain_length > profile.chain.len() { &cut } else { "" };
        parts.push(indented(&format!("The tasks that set the total{cut}"), &table(links)));
    }
    if !profile.keys.is_empty() {
        let keys =
            profile.keys.iter().map(|(key, share)| [format!("{:.0}%", 100.0 * share), format!("`{key}`")]);
        parts.push(indented("The heaviest keys", &table(keys)));
    }
    parts.extend(
        profile.reducer_skew.map(|skew| format!("The largest reducer had {skew:.1}× the mean input.")),
    );
    parts
}

fn of_flow(profile: &Profile) -> Vec<String> {
    let row = |step: &FlowStep| {
        let time = step
            .started
            .map(|started| duration(step.finished.unwrap_or_else(now).saturating_sub(started) as f64));
        let remark =
            if step.state == "fused" { format!("inside {}", step.reason) } else { step.reason.clone() };
        [step.name.clone(), step.state.clone(), time.unwrap_or_default(), remark.escape_debug().to_string()]
    };
    let queue = profile.times.iter().find(|own| own.on == "queue").map_or(0.0, |own| own.wall_millis);
    let mut parts = vec![indented(
        &format!("Its steps, after {} in the queue", duration(queue)),
        &table(profile.steps.iter().map(row)),
    )];
    parts.extend(
        (!profile.step_chain.is_empty())
            .then(|| format!("The steps that set the total: {}", profile.step_chain.join(" → "))),
    );
    for (step, job) in profile.steps.iter().flat_map(|step| step.jobs.iter().map(move |job| (step, job))) {
        parts.push(indented(&format!("Step {}: {}", step.name, job.job), &of_job(job).join("\n")));
    }
    parts
}

fn advice(profile: &Profile) -> String {
    let of_steps = profile.steps.iter().flat_map(|step| {
        step.jobs.iter().flat_map(|job| &job.advice).map(|own| format!("- Step {}: {}", step.name, own.text))
    });
    let lines: Vec<_> = profile.advice.iter().map(|own| format!("- {}", own.text)).chain(of_steps).collect();
    if lines.is_empty() {
        "The figures show nothing to change.".into()
    } else {
        indented("What to do", &lines.join("\n"))
    }
}
