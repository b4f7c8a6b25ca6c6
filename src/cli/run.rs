//! `howdah run` and `howdah streaming`.

use howdah_core::job::JobProgram;
use howdah_core::registry::PluginKind;
use howdah_core::{Context, Job, Result, bail, keys};
use serde_json::json;

use super::generic::RUNNER;
use super::output::{Output, table};

pub fn run(context: &Context, words: &[String], output: Output) -> Result<()> {
    let is_help = |word: &String| ["-h", "-help", "--help"].contains(&word.as_str());
    match words {
        [name, arguments @ ..] if !is_help(name) && !arguments.first().is_some_and(is_help) => {
            let (context, arguments) = take_options(&output.reporting_jobs(context), arguments)?;
            let (context, arguments) = take_runner(&context, name, arguments)?;
            job(&context, name, &arguments)
        }
        _ => list(context, output),
    }
}

/// Takes `--runner`, unless the job's usage names it.
fn take_runner(context: &Context, job: &str, mut arguments: Vec<String>) -> Result<(Context, Vec<String>)> {
    let Some(at) = arguments.iter().position(|word| word == RUNNER) else {
        return Ok((context.clone(), arguments));
    };
    let mut conf = context.conf().clone();
    if context.plugin::<dyn JobProgram>(job)?.usage().is_some_and(|usage| !usage.contains(RUNNER)) {
        let Some(name) = arguments.get(at + 1) else { bail!(Usage, "{RUNNER} needs a value") };
        howdah_mr::choose_runner(&mut conf, name);
        arguments.drain(at..at + 2);
    }
    Ok((context.with_conf(conf), arguments))
}

/// Takes the options that every job has. Other words that start with a dash are the job's own.
pub fn take_options(context: &Context, arguments: &[String]) -> Result<(Context, Vec<String>)> {
    let (mut conf, mut rest, mut words) = (context.conf().clone(), Vec::new(), arguments.iter());
    while let Some(word) = words.next() {
        let key = match word.as_str() {
            "-numReduceTasks" => keys::REDUCES,
            "-inputformat" => keys::INPUT_FORMAT,
            "-outputformat" => keys::OUTPUT_FORMAT,
            other => {
                match other {
                    "-overwrite" | "--overwrite" => conf.set(keys::OUTPUT_OVERWRITE, true),
                    "--" => rest.extend(words.by_ref().cloned()),
                    _ => rest.push(word.clone()),
                }
                continue;
            }
        };
        let Some(value) = words.next() else { bail!(Usage, "{word} needs a value") };
        conf.set_from(key, value, word);
    }
    Ok((context.with_conf(conf), rest))
}

pub fn job(context: &Context, name: &str, arguments: &[String]) -> Result<()> {
    let program = context.plugin::<dyn JobProgram>(name)?;
    super::handle_interrupts()?;
    program.run(Job::new(context, name), arguments)
}

fn list(context: &Context, output: Output) -> Result<()> {
    let (mut rows, mut jobs) = (Vec::new(), Vec::new());
    for plugin in
        context.registry().plugins().into_iter().filter(|plugin| plugin.kind() == <dyn JobProgram>::KIND)
    {
        if let Some(usage) = context.plugin::<dyn JobProgram>(plugin.name())?.usage() {
            rows.push([format!("  {} {usage}", plugin.name()), plugin.summary().to_owned()]);
            jobs.push(json!({ "name": plugin.name(), "arguments": usage, "summary": plugin.summary() }));
        }
    }
    let usage = "Usage: howdah run JOB [-overwrite] [-numReduceTasks N] [-inputformat NAME] [-outputformat NAME] ARGUMENTS";
    output.report(&jobs, format_args!("{usage}\n\nJobs:\n{}", table(rows)))
}
