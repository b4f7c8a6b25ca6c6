//! `howdah resume`.

use std::time::Duration;

use howdah_core::job::{JobClient, JobId, State, warn};
use howdah_core::resume::KeptJob;
use howdah_core::{Configuration, Context, Job, Result, bail, error, keys};
use serde::Serialize;

use super::output::{Output, table};

const USAGE: &str = "\
Usage: howdah resume [--list]               the jobs whose work is kept
       howdah resume ID [options]           run the tasks that the job had not finished
       howdah resume --clean ID…            remove kept work
       howdah resume --clean --older-than TIME

Options:
  -D KEY=VALUE, -files …    change the job, unless that may change map output
  -reducer COMMAND          for a streaming job: another reducer
  --reduce COMMAND          for a job of `howdah mr`: the same
  -overwrite                replace an output that has been made since
  -background               leave once the job is submitted, if its runner goes on alone
  --same-mapper             keep the maps though a file or program that they use has changed

`last` stands for the newest kept job's ID. TIME is such as 12h or 7d.";

pub fn run(context: &Context, words: &[String], output: Output) -> Result<()> {
    if context.conf().flag(keys::DRY_RUN, false)? {
        bail!(Usage, "resume has no --dry-run");
    }
    let plain: Vec<&str> = words.iter().map(String::as_str).collect();
    match plain[..] {
        [] | ["--list" | "-list"] => list(context, output),
        ["-h" | "-help" | "--help", ..] => output.report(&USAGE, USAGE),
        ["--clean" | "-clean", "--older-than", age] => clean(context, &older_than(context, age)?, output),
        ["--clean" | "-clean", ref ids @ ..] if !ids.is_empty() => {
            let find = |text: &&str| KeptJob::seek(context, &resolve(context, text)?);
            clean(context, &ids.iter().map(find).collect::<Result<Vec<_>>>()?, output)
        }
        [id, ..] if !id.starts_with('-') => resume(context, &resolve(context, id)?, &words[1..], output),
        _ => bail!(Usage, "resume cannot do `{}`\n{USAGE}", plain.join(" ")),
    }
}

fn resolve(context: &Context, text: &str) -> Result<JobId> {
    if text != "last" {
        return text.parse();
    }
    let newest = KeptJob::list(context.conf())?.pop();
    newest
        .map(|kept| kept.id)
        .ok_or_else(|| error!(NotFound, "no job's work is kept; a local job needs -D {}=true", keys::RESUME))
}

fn resume(context: &Context, id: &JobId, words: &[String], output: Output) -> Result<()> {
    let (mut conf, mut rest) = (context.conf().clone(), words.to_vec());
    let mut take = |flag: &str| {
        rest.extract_if(.., |word| word.starts_with('-') && word.trim_start_matches('-') == flag).count() > 0
    };
    let (is_same_mapper, leaves) = (take("same-mapper"), take("background"));
    if take("overwrite") {
        conf.set(keys::OUTPUT_OVERWRITE, true);
    }
    super::handle_interrupts()?;
    let mut job = Job::resume(&output.reporting_jobs(&context.with_conf(conf)), id, &rest, is_same_mapper)?;
    if leaves && job.client().is_some_and(JobClient::is_detached) {
        return output.report(id, id);
    }
    job.wait_for_completion(true)?;
    howdah_mr::conclude(context, &job)
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    job: KeptJob,
    /// None if the runner has forgotten the job, or cannot be asked.
    state: Option<State>,
    /// The size of its staging folder, if this machine sees it.
    bytes: Option<u64>,
}

fn list(context: &Context, output: Output) -> Result<()> {
    let mut all = Vec::new();
    for job in KeptJob::list(context.conf())? {
        let state =
            job.status(context).inspect_err(|error| warn(error)).ok().flatten().map(|status| status.state);
        let files = context.storage().list_files(&job.folder, |_| true).ok();
        let bytes = files.map(|files| files.iter().map(|file| file.len).sum());
        all.extend((state != Some(State::Succeeded)).then_some(Listed { job, state, bytes }));
    }
    let row = |Listed { job, state, bytes }: &Listed| {
        let [state, bytes] = [state.map(|state| state.to_string()), bytes.map(|bytes| bytes.to_string())]
            .map(|text| text.unwrap_or("-".into()));
        [job.id.to_string(), state, super::job::clock(job.started), bytes, job.profile.output.clone()]
    };
    let heading = ["JobId", "State", "StartTime", "Bytes", "Output"].map(String::from);
    let text = table([heading].into_iter().chain(all.iter().map(row)));
    output.report(&all, if all.is_empty() { "No job's work is kept." } else { &text })
}

fn older_than(context: &Context, age: &str) -> Result<Vec<KeptJob>> {
    let mut given = Configuration::defaults();
    given.set_from("--older-than", age, "the command line");
    let age = given.duration("--older-than", Duration::from_secs(24 * 3600))?.unwrap_or_default();
    let mut old = Vec::new();
    for job in KeptJob::list(context.conf())? {
        old.extend(job.has_rested(context, age)?.then_some(job));
    }
    Ok(old)
}

fn clean(context: &Context, jobs: &[KeptJob], output: Output) -> Result<()> {
    // One that cannot be removed does not keep the others.
    let outcomes: Vec<Result<&JobId>> = jobs.iter().map(|job| job.clean(context).map(|()| &job.id)).collect();
    let cleaned: Vec<&JobId> = outcomes.iter().flatten().copied().collect();
    let lines: Vec<String> = cleaned.iter().map(|id| format!("Removed the work of {id}")).collect();
    output
        .report(&cleaned, if lines.is_empty() { "Nothing was removed.".into() } else { lines.join("\n") })?;
    outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
}
