//! `howdah check`.

use std::process::ExitCode;
use std::sync::{Arc, mpsc};

use howdah_core::fs::FsPath;
use howdah_core::protocol::SubmissionProtocol;
use howdah_core::task::check::{self, Findings};
use howdah_core::task::scratch_folder;
use howdah_core::{Context, Plugin, Result, bail, error, keys};

use super::output::Output;
use super::run;

#[derive(clap::Args)]
pub struct Arguments {
    /// How many records of the input to try, such as 500, 20k or 1m
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = parse_sample)]
    sample: usize,
    /// An `mr …`, `streaming …` or `run …` command line. Its output is not touched
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<String>,
}

pub fn run(context: &Context, arguments: &Arguments, output: Output) -> Result<ExitCode> {
    let scratch = scratch_folder(context.conf())?;
    let mut command = arguments.command.clone();
    let sample = match take_option(&mut command, &["--sample", "-sample"]) {
        Some(text) => parse_sample(&text).map_err(|cause| error!(Usage, "--sample {text}: {cause}"))?,
        None => arguments.sample,
    };
    let folder = FsPath::local(scratch.path())?;
    let (sender, receiver) = mpsc::channel();
    let stand_in = folder.join("output").to_string();
    let mut registry = context.registry().clone();
    registry.add(Plugin::new::<dyn SubmissionProtocol>(
        "check",
        "checks jobs on a sample",
        move |context| {
            let sender = sender.clone();
            Ok(Arc::new(check::runner(context, sample, folder.clone(), move |findings| {
                drop(sender.send(findings))
            })?))
        },
    ))?;
    let mut conf = context.conf().clone();
    conf.unset(keys::TRACKER);
    for (key, value) in [(keys::FRAMEWORK, "check"), (keys::QUIET, "true"), (keys::HISTORY_MAX_JOBS, "0")] {
        conf.set(key, value);
    }
    let ran = run_into(&Context::new(conf, registry), &command, stand_in);
    let all: Vec<Findings> = receiver.try_iter().collect();
    let has_difference = all.iter().any(|findings| findings.difference.is_some());
    if !has_difference {
        ran?;
    }
    output.report(&all, all.iter().map(describe).collect::<Vec<_>>().join("\n"))?;
    Ok(ExitCode::from(u8::from(has_difference)))
}

fn parse_sample(text: &str) -> Result<usize, &'static str> {
    let digits = text.to_lowercase().replace('k', "000").replace('m', "000000");
    let size = digits.parse().ok().filter(|size| (1..=1_000_000).contains(size));
    size.ok_or("it must be a number of records from 1 to 1m")
}

/// Takes an option out of the words before any `--`, and gives its last value.
fn take_option(words: &mut Vec<String>, spellings: &[&str]) -> Option<String> {
    let is_option = |word: &String| spellings.contains(&word.split('=').next().unwrap_or_default());
    let mut value = None;
    while let Some(at) = words.iter().take_while(|word| *word != "--").position(is_option) {
        value = Some(match words.remove(at).split_once('=') {
            Some((_, joined)) => joined.to_owned(),
            None if at < words.len() => words.remove(at),
            None => String::new(),
        });
    }
    value
}

/// Runs a command line with another output.
fn run_into(context: &Context, command: &[String], output: String) -> Result<()> {
    let command =
        if command.first().is_some_and(|word| word.ends_with("howdah")) { &command[1..] } else { command };
    match command {
        [verb, ..] if verb == "mr" => {
            super::handle_interrupts()?;
            howdah_mr::check(context, clap::Parser::parse_from(command), output)
        }
        [verb, words @ ..] if verb == "streaming" => {
            let mut words = words.to_vec();
            take_option(&mut words, &["-output", "--output"]);
            words.extend(["-output".into(), output]);
            run::job(context, verb, &words)
        }
        [verb, name, words @ ..] if verb == "run" => {
            let (context, mut words) = run::take_options(context, words)?;
            words.pop();
            words.push(output);
            run::job(&context, name, &words)
        }
        _ => bail!(Usage, "check takes a command line that starts with `mr`, `streaming` or `run JOB`"),
    }
}

fn describe(findings: &Findings) -> String {
    match &findings.difference {
        Some(difference) => difference.to_string(),
        None => format!(
            "On {} records, the result stays the same\n  {}",
            findings.records,
            findings.passed.join("\n  ")
        ),
    }
}
