//! `howdah job`, with the verbs of `mapred job`.

use howdah_core::job::{AttemptLog, JobClient, JobId, JobStatus, RunningAttempt, TaskEvent, warn};
use howdah_core::{Configuration, Context, Job, Result, bail, error, keys};
use serde_json::json;

use super::output::{Output, table};

const USAGE: &str = "\
Usage: howdah job VERB

  -list [all|active]        the jobs that the runner knows, oldest first
  -status ID                state, progress, the failure if any, and counters
  -counter ID GROUP NAME    one counter's total
  -logs ID [TASK|STEP]      what the tasks wrote to stderr
  -events ID                how each attempt ended
  -profile ID [--html FILE] where the time went, and what would make it faster
  -kill ID                  stop a job, and discard its output
  -submit FILE              run the job that a job.xml describes

`last` stands for the newest job's ID.";

/// A job's runner and id, or the newest job's for `last`.
pub fn resolve(context: &Context, text: &str) -> Result<(JobClient, JobId)> {
    if text != "last" {
        let id = text.parse()?;
        return Ok((JobClient::of_job(context, &id)?, id));
    }
    let client = JobClient::new(context)?;
    let newest = client.list()?.pop().ok_or_else(|| error!(NotFound, "no job has run yet"))?;
    // After a flow, the flow is meant, unless another runner has it.
    let flow = newest.profile.flow.filter(|flow| client.status(flow).is_ok());
    Ok((client, flow.unwrap_or(newest.id)))
}

pub fn run(context: &Context, words: &[String], output: Output) -> Result<()> {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let Some((verb, operands)) = words.split_first() else { bail!(Usage, "job needs a verb\n{USAGE}") };
    match (verb.trim_start_matches('-'), operands) {
        ("h" | "help", _) => output.report(&USAGE, USAGE),
        ("submit", [file]) => submit(context, file, output),
        ("list", [] | ["all" | "active"]) => {
            let mut jobs = JobClient::new(context)?.list()?;
            jobs.retain(|job| operands != ["active"] || !job.state.is_final());
            output.report(&jobs, list(&jobs))
        }
        (verb, [id, rest @ ..]) => {
            let (client, id) = resolve(context, id)?;
            about(context, &client, verb, &id, rest, output)
        }
        _ => bail!(Usage, "job cannot do `{}`\n{USAGE}", words.join(" ")),
    }
}

fn about(
    context: &Context,
    client: &JobClient,
    verb: &str,
    id: &JobId,
    rest: &[&str],
    output: Output,
) -> Result<()> {
    match (verb, rest) {
        ("status", []) => {
            let (status, counters) = (client.status(id)?, client.counters(id)?);
            output.report(
                &json!({ "status": status, "counters": counters }),
                format_args!("{}\n{counters}", describe(&status, context.conf())),
            )
        }
        ("counter", [group, name]) => {
            let total = client.counters(id)?.get(group, name);
            let total = total.unwrap_or_else(|| {
                warn(format_args!("{id} has no counter `{name}` in the group `{group}`"));
                0
            });
            output.report(&total, total)
        }
        ("logs", [] | [_]) => {
            let running = client.status(id)?.running.into_iter().filter(|own| !own.log.is_empty());
            let mut logs = client.logs(id)?;
            let so_far = running.filter(|own| logs.iter().all(|log| log.attempt != own.attempt));
            let so_far: Vec<_> =
                so_far.map(|own| AttemptLog { attempt: own.attempt, text: own.log }).collect();
            logs.extend(so_far);
            // A flow's log starts each line with its step.
            let of_step = |text: &str| {
                let lines = logs.iter().flat_map(|log| log.text.lines());
                lines.filter_map(|line| line.strip_prefix(text)?.strip_prefix(": ")).collect::<Vec<_>>()
            };
            if let Some(lines) = rest.first().map(|text| of_step(text)).filter(|lines| !lines.is_empty()) {
                return output.report(&lines, lines.join("\n"));
            }
            if let [text] = rest {
                let wanted = super::replay::attempt_of(id, text, None)?;
                let is_one_attempt = text.starts_with("attempt_");
                logs.retain(|log| {
                    if is_one_attempt { log.attempt == wanted } else { log.attempt.task() == wanted.task() }
                });
            }
            let texts: Vec<String> =
                logs.iter().map(|log| format!("==> {} <==\n{}", log.attempt, log.text.trim_end())).collect();
            output.report(
                &logs,
                if texts.is_empty() { "No task wrote to stderr.".into() } else { texts.join("\n") },
            )
        }
        ("profile", words) => super::profile::run(context, client, id, words, output),
        ("events", []) => {
            let events = client.task_events(id, 0)?;
            output.report(&events, table(events.iter().map(event_row)))
        }
        ("kill", []) => {
            client.kill(id)?;
            let status = client.watch(id, |_| {})?;
            let was_killed = status.state == howdah_core::job::State::Killed;
            output.report(
                &status,
                if was_killed {
                    format!("Killed job {id}")
                } else {
                    format!("{id} has already ended: {}", status.state)
                },
            )
        }
        _ => bail!(Usage, "job cannot do `-{verb}` with those words\n{USAGE}"),
    }
}

fn submit(context: &Context, file: &str, output: Output) -> Result<()> {
    let mut job = Job::of_conf(context);
    job.configure(|conf| {
        conf.add_resource(file);
        // Hadoop's own job.xml for a streaming job names no program of ours.
        if conf.get_raw(keys::PROGRAM)?.is_none() && conf.get_raw("stream.map.streamprocessor")?.is_some() {
            conf.set(keys::PROGRAM, "streaming");
            conf.set("mapred.mapper.new-api", false);
        }
        Ok(())
    })?;
    super::handle_interrupts()?;
    let id = job.submit()?.clone();
    output.report(&id, format_args!("Created job {id}"))?;
    if job.client().is_some_and(JobClient::is_detached) { Ok(()) } else { job.wait_for_completion(true) }
}

pub fn clock(millis: u64) -> String {
    let time = jiff::Timestamp::from_millisecond(millis as i64).unwrap_or_default();
    time.to_zoned(jiff::tz::TimeZone::system()).strftime("%F %T").to_string()
}

fn seconds(started: u64, finished: u64) -> String {
    format!("{:.2} s", finished.saturating_sub(started) as f64 / 1000.0)
}

fn list(jobs: &[JobStatus]) -> String {
    let row = |job: &JobStatus| {
        let time = job.finished.map_or("-".into(), |finished| seconds(job.started, finished));
        let (user, name) = (job.profile.user.clone(), job.profile.name.escape_debug().to_string());
        [job.id.to_string(), job.state.to_string(), clock(job.started), time, user, name]
    };
    let heading = ["JobId", "State", "StartTime", "Time", "UserName", "JobName"].map(String::from);
    format!("Total jobs:{}\n{}", jobs.len(), table([heading].into_iter().chain(jobs.iter().map(row))))
}

fn event_row(event: &TaskEvent) -> [String; 4] {
    let remark = event.cause.as_ref().map(ToString::to_string).or(event.message.clone()).unwrap_or_default();
    [event.attempt.to_string(), event.state.to_string(), seconds(event.started, event.finished), remark]
}

fn running_line(running: &RunningAttempt) -> String {
    let mut line = format!(
        "Running: {}, for {}, {:.0}%",
        running.attempt,
        seconds(0, running.age),
        running.progress * 100.0
    );
    line.extend(running.input.first().map(|range| format!(", on {}", range.to_string().escape_debug())));
    line
}

fn describe(status: &JobStatus, conf: &Configuration) -> String {
    let JobStatus { id, profile, state, map_progress, reduce_progress, .. } = status;
    let mut lines = vec![
        format!(
            "Job: {id}\nName: {}\nUser: {}\nQueue: {}",
            profile.name.escape_debug(),
            profile.user,
            profile.queue
        ),
        format!("Output: {}\nStarted: {}", profile.output, clock(status.started)),
        format!("Number of maps: {}\nNumber of reduces: {}", profile.maps, profile.reduces),
        format!(
            "map() completion: {map_progress:.2}\nreduce() completion: {reduce_progress:.2}\nJob state: {state}"
        ),
    ];
    lines.extend(profile.url.as_ref().map(|url| format!("Job Tracking URL: {url}")));
    lines.extend(status.running.iter().map(running_line));
    lines.extend(status.message.as_ref().map(|message| format!("Last status: {message}")));
    lines.extend(
        status.failure.as_ref().map(|failure| format!("reason for failure: {}", failure.report(conf))),
    );
    lines.join("\n")
}
