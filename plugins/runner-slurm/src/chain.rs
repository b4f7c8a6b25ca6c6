//! Submits a round as up to three Slurm jobs, each waiting for the one before.

use howdah_core::job::{TaskKind, warn};
use howdah_core::protocol::cluster::{PerKind, Round, Run, Step};
use howdah_core::{Result, error};

use crate::commands::{self, Submitted, sbatch, scancel};
use crate::script;
use crate::settings::Settings;

/// One call of `sbatch`.
struct Link {
    step: Step,
    options: Vec<String>,
    script: String,
}

/// How many workers each kind gets, given the most that an array may have.
fn workers(run: &Run, round: &Round, most: usize) -> Result<PerKind> {
    let of =
        |kind| Result::<_>::Ok(Settings(run.conf()).workers(kind, round.tasks.of(kind))?.min(most.max(1)));
    Ok(PerKind { maps: of(TaskKind::Map)?, reduces: of(TaskKind::Reduce)? })
}

fn links(run: &Run, round: &Round, workers: PerKind) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    for step in Step::ALL {
        let count = if let Step::Tasks(kind) = step { workers.of(kind) } else { 1 };
        if count == 0 {
            continue;
        }
        let mut options =
            vec!["--export=ALL".into(), "--output=/dev/null".into(), format!("--comment={step}")];
        options.extend(Settings(run.conf()).sbatch_options(step)?);
        options.extend(["--parsable".into(), "--kill-on-invalid-dep=yes".into()]);
        options.push(format!("--job-name={}", run.name()));
        options.extend((count > 1).then(|| format!("--array=0-{}", count - 1)));
        links.push(Link {
            step,
            options,
            script: script::of(run, round, step, "${SLURM_ARRAY_TASK_ID:-0}")?,
        });
    }
    Ok(links)
}

/// `afterany`, so that no job waits for a success that never comes. The log says what succeeded.
fn after(job: &str) -> String {
    format!("--dependency=afterany:{job}")
}

/// The first round, as the commands that would submit it.
pub fn describe(run: &Run, round: &Round) -> Result<String> {
    // The scripts can be read on a machine that has no Slurm.
    let workers = workers(run, round, commands::array_limit().unwrap_or(usize::MAX))?;
    let mut text = Vec::new();
    let mut before = None;
    for Link { step, mut options, script } in links(run, round, workers)? {
        options.extend(before.replace(step).map(|before| after(&format!("{before}_JOB").to_uppercase())));
        let options = options.iter().map(|option| quote_value(option)).collect::<Result<Vec<_>>>()?;
        text.push(format!("# The {step} job: sbatch {}\n{script}", options.join(" ")));
    }
    Ok(text.join("\n"))
}

fn quote_value(option: &str) -> Result<String> {
    match option.split_once('=') {
        Some((name, value)) if name.starts_with("--") => Ok(format!("{name}={}", script::quote(value)?)),
        _ => script::quote(option),
    }
}

/// Submits a round. If Slurm refuses any part, the rest is cancelled before it has done anything.
pub fn submit(run: &Run, round: &Round) -> Result<()> {
    let order = run.order()?;
    let mut most = commands::array_limit()?;
    loop {
        let workers = workers(run, round, most)?;
        let mut accepted = Vec::<String>::new();
        let mut submit_all = || {
            for mut link in links(run, round, workers)? {
                link.options.extend(accepted.last().map(|before| after(before)));
                match sbatch(&link.options, &link.script, (script::ORDER, &order))? {
                    Submitted::Job(id) => accepted.push(id),
                    Submitted::OverLimit(words) => return Ok(Some(words)),
                }
            }
            run.open(round, workers).map(|()| None)
        };
        let Some(refusal) = submit_all().transpose() else { return Ok(()) };
        if !accepted.is_empty() {
            // From the last, or a cancelled job would release the one that waits for it.
            accepted.reverse();
            scancel(&accepted).unwrap_or_else(warn);
        }
        let words = refusal?;
        most = workers.maps.max(workers.reduces) / 2;
        if most == 0 {
            return Err(error!(Limit, "{words}"));
        }
    }
}
