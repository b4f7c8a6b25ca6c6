//! The command line: a file for each subcommand.

mod cache;
mod check;
mod conf;
mod flow;
mod fs;
mod generic;
mod hadoop_home;
mod help;
mod job;
mod links;
mod output;
mod plugins;
mod profile;
mod replay;
mod resume;
mod run;
mod splits;
mod token_file;
#[cfg(feature = "tracker")]
mod tracker;

use std::io::Write;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{CommandFactory, Parser, Subcommand};
use howdah_core::{Cancel, Context, Error, ErrorKind, Registry, Result, error};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};

use self::output::Output;

const INTERRUPTED: u8 = 130;

const FIRST_STEPS: &str = "\
MapReduce without the JVM: run your own commands over more data than fits in memory, here or on a cluster.

  howdah mr log.jsonl --columns user --group-by user --reduce 'uniq -c'    one step, printed
  howdah flow steps.toml                                                   many steps; redoes only what changed
  howdah flow steps.toml --runner slurm                                    the same on a cluster
  howdah job -profile last                                                 where the time went

`howdah mr --help` has more examples, and the manual starts at docs/tutorial.md. In Python: import howdah.";

/// MapReduce without the JVM.
#[derive(Parser)]
#[command(name = "howdah", version, about = FIRST_STEPS, after_help = generic::HELP, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Words that a subcommand reads itself, as Hadoop's options have one dash.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Words {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Map, group, sort and reduce text, JSON lines, CSV or Parquet with shell commands
    Mr(Box<howdah_mr::Options>),
    /// Run the steps in a TOML file, and only those that have changed
    Flow(flow::Arguments),
    /// See what a job does, read its logs, ask why it was slow, or kill it
    Job(Words),
    /// Run a failed task again in the foreground
    Replay(replay::Arguments),
    /// Carry on a stopped job with the tasks that it had finished; alone, list such jobs
    Resume(Words),
    /// List, read, copy and remove files on any storage, as `hadoop fs` does
    Fs(Words),
    /// Show or prune the results that flows have kept
    Cache(cache::Arguments),
    /// Run a job that is written in Rust, such as wordcount or sort; alone, list them
    Run(Words),
    /// Run a Hadoop Streaming job, with the options of `mapred streaming`
    Streaming(Words),
    /// Lay out a folder to use as HADOOP_HOME, for scripts that were written for Hadoop
    HadoopHome(hadoop_home::Arguments),
    /// Find out whether a job is right only by luck
    Check(check::Arguments),
    /// Plan, verify and compare the ways to cut an input into map tasks
    Splits(Words),
    /// Show the configuration
    #[command(subcommand)]
    Conf(conf::Action),
    /// Serve jobs for a team, with queues, history and a web page
    #[cfg(feature = "tracker")]
    Tracker(tracker::Arguments),
    /// List what is registered, and where it came from
    Plugins,
    /// Print the script that completes this command in a shell
    Completions { shell: help::complete::Shell },
    /// Print the manual page
    Man,
    /// What the last word may become
    #[command(hide = true)]
    Complete { words: Vec<String> },
    /// What `hadoop version` prints
    #[command(hide = true)]
    Version,
    /// Run one action of `import howdah`
    #[command(hide = true)]
    ForPython,
}

pub fn main() -> ExitCode {
    dispatch().unwrap_or_else(|error| {
        drop(writeln!(std::io::stderr(), "howdah: {error}"));
        ExitCode::from(exit_status(&error))
    })
}

fn dispatch() -> Result<ExitCode> {
    let not_text = |word| error!(Usage, "the argument {word:?} is not UTF-8");
    let words =
        std::env::args_os().map(|word| word.into_string().map_err(not_text)).collect::<Result<Vec<_>>>()?;
    let (home, words) = hadoop_home::Home::of_command(words)?;
    let words = match links::translate(words, home.as_ref())? {
        links::Translation::Words(words) => words,
        links::Translation::Answer(text) => {
            return Output::new(false).report(&(), text).map(|()| ExitCode::SUCCESS);
        }
    };
    let generic::Parsed { mut conf, json, token_file, mut rest } = generic::parse(words)?;
    // A subcommand that reads its own words has its own help too.
    if rest.len() > 2 && rest[1] == "help" {
        rest.remove(1);
        rest.push("--help".into());
    }
    let command = Cli::parse_from(&rest).command;
    let output = Output::new(json);
    token_file.as_deref().map_or(Ok(()), token_file::export)?;
    conf.load()?;
    if let Some(home) = &home {
        home.stand_in_for_cluster(&mut conf, &rest)?;
    }
    crate::open_files::make_room(&conf);
    let context = Context::new(conf, Registry::linked()?).with_libraries()?;
    match command {
        Command::Mr(options) if options.reuse => {
            handle_interrupts().and_then(|()| howdah_flow::run_mr(&context, *options, json))
        }
        Command::ForPython => handle_interrupts().and_then(|()| howdah_python::serve(&context)),
        Command::Flow(arguments) => flow::run(&context, &arguments, output),
        Command::Cache(arguments) => cache::run(&context, &arguments, output),
        Command::Mr(options) => handle_interrupts().and_then(|()| howdah_mr::run(&context, *options, json)),
        Command::Streaming(Words { words }) => {
            run::job(&output.reporting_jobs(&context), "streaming", &words)
        }
        Command::Run(Words { words }) => run::run(&context, &words, output),
        Command::Job(Words { words }) => job::run(&context, &words, output),
        Command::Fs(Words { words }) => return fs::run(&context, &words, output),
        Command::HadoopHome(arguments) => hadoop_home::lay_out(&arguments, output),
        Command::Replay(arguments) => replay::run(&context, &arguments, output),
        Command::Resume(Words { words }) => resume::run(&context, &words, output),
        Command::Check(arguments) => return check::run(&context, &arguments, output),
        Command::Splits(Words { words }) => return splits::run(&context, &words, output),
        Command::Conf(action) => conf::run(&context, &action, output),
        Command::Plugins => plugins::run(&context, output),
        #[cfg(feature = "tracker")]
        Command::Tracker(arguments) => tracker::run(&context, arguments, output),
        Command::Completions { shell } => output.report(&shell.script(), shell.script()),
        Command::Version => output.report(&links::VERSION, links::VERSION),
        Command::Man => help::man::page(&whole_command()).and_then(|page| output.report(&page, &page)),
        Command::Complete { words } => {
            let all = help::complete::candidates(&context, &whole_command(), &words)?;
            all.iter().try_for_each(|candidate| output.report(candidate, candidate))
        }
    }
    .or_else(|error| match error.kind() {
        ErrorKind::DryRun => output.report(&error.to_string(), error),
        _ => Err(error),
    })
    .map(|()| ExitCode::SUCCESS)
}

/// With the subcommands of `splits`, which takes out the options of a job before it parses the rest.
fn whole_command() -> clap::Command {
    Cli::command().mut_subcommand("splits", splits::Action::augment_subcommands)
}

/// As in Hadoop Streaming: 5 for trouble with files before the job starts, 1 for the rest.
fn exit_status(error: &Error) -> u8 {
    use ErrorKind::*;
    match error.kind() {
        _ if Cancel::interrupt().is_requested() => INTERRUPTED,
        NotFound | AlreadyExists | PermissionDenied | StorageFull | Io => 5,
        _ => 1,
    }
}

/// From now on Ctrl-C stops jobs in order, and a second one exits at once.
fn handle_interrupts() -> Result<()> {
    static IS_HANDLING: AtomicBool = AtomicBool::new(false);
    if IS_HANDLING.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
    std::thread::Builder::new().name("howdah-signals".into()).spawn(move || {
        // Catching SIGXFSZ turns a write past `ulimit -f` from sudden death into an error.
        for _ in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            if Cancel::interrupt().is_requested() {
                std::process::exit(INTERRUPTED.into());
            }
            std::thread::spawn(|| Cancel::interrupt().request());
        }
    })?;
    Ok(())
}
