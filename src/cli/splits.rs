//! `howdah splits`: the words for the laboratory of split strategies.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, value_parser};
use howdah_core::format::Split;
use howdah_core::{Context, Result, bail, keys};
use howdah_splits::{Bench, Cluster, Plan, Size, Verification};
use serde::Serialize;

use super::output::Output;
use super::run::take_options;

#[derive(Parser)]
#[command(
    name = "howdah splits",
    bin_name = "howdah splits",
    about = "See, prove and compare the ways to cut an input into map tasks",
    no_binary_name = true,
    arg_required_else_help = true,
    after_help = "-inputformat NAME and the generic options apply too."
)]
pub enum Action {
    /// List the splits, and say why there are that many
    Plan {
        #[command(flatten)]
        input: Planned,
        /// Print only how many there are, and why
        #[arg(long)]
        count: bool,
    },
    /// Prove that every record is read exactly once
    Verify {
        #[command(flatten)]
        input: Planned,
        /// Also try every split size, on as many files as fit in this many bytes
        #[arg(long, value_name = "SIZE", default_value = "8k", value_parser = size)]
        every_cut: u64,
    },
    /// Time a job under each strategy and size
    Bench(BenchArguments),
}

#[derive(Args)]
pub struct Planned {
    /// The same as -D howdah.split.strategy=NAME [default: the format's own, or balanced; streaming jobs use mapred]
    #[arg(long, value_name = "NAME")]
    strategy: Option<String>,
    /// Files, folders and globs
    #[arg(required = true, value_name = "IN")]
    inputs: Vec<String>,
}

impl Planned {
    fn plan(&self, context: &Context) -> Result<Plan> {
        let mut conf = context.conf().clone();
        self.strategy.iter().for_each(|strategy| conf.set(keys::SPLIT_STRATEGY, strategy));
        Plan::new(&context.with_conf(conf), &self.inputs)
    }
}

#[derive(Args)]
#[command(after_help = "After `--` comes the job, without its input and output: `run wordcount`, or \
                        `streaming -mapper … -reducer …`. The default is a plain scan.")]
pub struct BenchArguments {
    /// Files, folders and globs
    #[arg(required = true, value_name = "IN")]
    inputs: Vec<String>,
    /// [default: all that are registered]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    strategies: Vec<String>,
    /// Split sizes; `default` is what a strategy does when it is told none
    #[arg(long, value_name = "SIZE,…", value_delimiter = ',', default_value = "default,8m,64m")]
    sizes: Vec<Size>,
    /// Timed runs of each, after one to warm up
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..=1000))]
    repeats: u32,
    /// Also write a page with a timeline for each
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Plan for a cluster, and replay the measured costs of the tasks on it
    #[arg(long)]
    simulate: bool,
    #[command(flatten)]
    cluster: ClusterArguments,
}

#[derive(Args)]
#[command(next_help_heading = "The simulated cluster")]
struct ClusterArguments {
    /// Its machines
    #[arg(long, value_name = "N", default_value_t = Cluster::default().nodes, requires = "simulate")]
    #[arg(value_parser = value_parser!(u32).range(1..=20_000))]
    nodes: u32,
    /// The tasks that each runs at once
    #[arg(long, value_name = "N", default_value_t = Cluster::default().slots, requires = "simulate")]
    #[arg(value_parser = value_parser!(u32).range(1..=256))]
    slots: u32,
    /// What it costs to start a task
    #[arg(long, value_name = "SECONDS", default_value_t = Cluster::default().start_up_seconds)]
    #[arg(requires = "simulate", value_parser = seconds)]
    start_up: f64,
    /// What it costs, on top, to read a GiB from another node
    #[arg(long, value_name = "SECONDS", default_value_t = Cluster::default().remote_seconds_per_gib)]
    #[arg(requires = "simulate", value_parser = seconds)]
    remote_read: f64,
}

pub fn run(context: &Context, words: &[String], output: Output) -> Result<ExitCode> {
    let mut halves = words.splitn(2, |word| word == "--");
    let (context, own) = take_options(context, halves.next().unwrap_or_default())?;
    let job = halves.next();
    let is_sound = match Action::parse_from(own) {
        Action::Bench(arguments) => {
            let bench = bench(&context, arguments, job.unwrap_or_default())?;
            super::handle_interrupts()?;
            let report = bench.run()?;
            output.report(&report, &report).map(|()| report.outputs_agree)?
        }
        _ if job.is_some() => bail!(Usage, "only `splits bench` takes a job after `--`"),
        Action::Plan { input, count } => print_plan(input.plan(&context)?, count, output).map(|()| true)?,
        Action::Verify { input, every_cut } => {
            let verification = Verification::of(input.plan(&context)?, every_cut)?;
            output.report(&verification, &verification).map(|()| verification.is_sound())?
        }
    };
    Ok(ExitCode::from(u8::from(!is_sound)))
}

fn bench(context: &Context, arguments: BenchArguments, job: &[String]) -> Result<Bench> {
    let BenchArguments { inputs, strategies, sizes, repeats, html, simulate, cluster } = arguments;
    let title = shlex::try_join(job.iter().map(String::as_str))?;
    let mut bench = match job {
        [] => Bench::new(context, &inputs),
        [verb, name, words @ ..] if verb == "run" => {
            let (context, words) = take_options(context, words)?;
            Bench::new(&context, &inputs)
                .job(name, &Vec::from_iter(words.iter().map(String::as_str)))
                .title(&title)
        }
        [verb, words @ ..] if verb == "streaming" => {
            Bench::new(context, &inputs).job(verb, &Vec::from_iter(words.iter().map(String::as_str)))
        }
        _ => bail!(Usage, "the job after `--` starts with `streaming` or `run JOB`"),
    };
    if let Some(file) = html {
        bench = bench.page(file);
    }
    if simulate {
        let mut simulated = Cluster::default();
        simulated.nodes = cluster.nodes;
        simulated.slots = cluster.slots;
        simulated.start_up_seconds = cluster.start_up;
        simulated.remote_seconds_per_gib = cluster.remote_read;
        bench = bench.simulate(simulated);
    }
    if !context.conf().flag(keys::QUIET, false)? {
        bench = bench.on_round(move |round| {
            let done = if round == 0 { "warmed up".into() } else { format!("round {round} of {repeats}") };
            drop(writeln!(std::io::stderr(), "{done}"));
        });
    }
    Ok(bench.strategies(&strategies).sizes(sizes).repeats(repeats))
}

#[derive(Serialize)]
struct PlanJson<'a> {
    strategy: &'a str,
    files: usize,
    count: usize,
    reason: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    splits: Option<&'a [Split]>,
}

fn print_plan(mut plan: Plan, only_count: bool, output: Output) -> Result<()> {
    // With a million files, this makes room for the text.
    let files = std::mem::take(&mut plan.files).len();
    let splits = (!only_count).then_some(&plan.splits[..]);
    let json =
        PlanJson { strategy: &plan.strategy, files, count: plan.splits.len(), reason: &plan.reason, splits };
    if only_count { output.report(&json, plan.summary()) } else { output.report(&json, &plan) }
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| (0.0..=86_400.0).contains(it)).ok_or("it is not a number from 0 to 86400")
}

/// Reads `32m` as a setting would be read.
fn size(text: &str) -> Result<u64, String> {
    let mut conf = howdah_core::Configuration::defaults();
    conf.set("size", text);
    conf.size("size").ok().flatten().ok_or_else(|| "it is not a size, such as 4096 or 32m".into())
}
