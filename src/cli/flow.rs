//! `howdah flow`.

use std::path::{Path, PathBuf};

use howdah_core::job::Verbosity;
use howdah_core::{Configuration, Context, Result, ResultExt, keys};
use howdah_flow::Flow;

use super::output::Output;

#[derive(clap::Args)]
#[command(after_help = "--dry-run draws the graph, and says of each step whether it will run, and why.")]
pub struct Arguments {
    /// The flow. Its paths and commands start in its folder
    file: PathBuf,
    /// Only these steps, and what they rest on
    #[arg(value_name = "STEP")]
    steps: Vec<String>,
    /// Run this step again, and all that read it, whatever is kept
    #[arg(long, value_name = "STEP")]
    force: Vec<String>,
    /// Also replace outputs that this flow did not write
    #[arg(long)]
    overwrite: bool,
    /// local, kubernetes, slurm, yarn, another runner, or a tracker's HOST:PORT
    #[arg(long, value_name = "NAME")]
    runner: Option<String>,
    /// Print the flow's id and leave, if its runner goes on alone
    #[arg(long)]
    background: bool,
    /// Print the flow's id, progress and counters
    #[arg(short, long)]
    verbose: bool,
}

pub fn run(context: &Context, arguments: &Arguments, output: Output) -> Result<()> {
    let mut conf = context.conf().clone();
    arguments.runner.iter().for_each(|name| howdah_mr::choose_runner(&mut conf, name));
    if arguments.overwrite {
        conf.set(keys::OUTPUT_OVERWRITE, true);
    }
    pin_paths(&mut conf)?;
    let mut flow = Flow::read(&context.with_conf(conf), &arguments.file)?;
    if let Some(folder) = arguments.file.parent().filter(|folder| *folder != Path::new("")) {
        std::env::set_current_dir(folder).context(|| format!("cannot enter {}", folder.display()))?;
    }
    arguments.steps.iter().for_each(|step| _ = flow.target(step));
    arguments.force.iter().for_each(|step| _ = flow.force(step));
    if context.conf().flag(keys::DRY_RUN, false)? {
        return flow.explain().and_then(|report| output.report(&report, report.drawing()));
    }
    super::handle_interrupts()?;
    if arguments.background {
        return flow.submit().and_then(|id| output.report(&id, &id));
    }
    let verbosity = if arguments.verbose { Verbosity::Full } else { Verbosity::Display };
    let report = flow.run_showing(verbosity, |client, id| {
        if client.hosts_jobs() {
            eprintln!("Running flow: {id}");
        }
    })?;
    output.report(&report, &report)
}

/// A path on the command line starts where the command was typed.
fn pin_paths(conf: &mut Configuration) -> Result<()> {
    let lists = [keys::FILES, keys::ARCHIVES, keys::LIBJARS, keys::PLUGIN_PATH, keys::LOCAL_DIR];
    let single = [
        keys::HISTORY_DIR,
        keys::PROGRAM_PATH,
        keys::TOKEN_FILE,
        keys::WORKER_BINARY,
        "hadoop.tmp.dir",
        "howdah.kubernetes.pod-template",
    ];
    let is_local = conf.get_or(keys::DEFAULT_FS, "file:")?.starts_with("file:");
    let stored = [keys::STAGING_ROOT, "howdah.cache.dir"].into_iter().filter(|_| is_local);
    let here = std::env::current_dir()?;
    for key in lists.into_iter().chain(single).chain(stored) {
        let pinned =
            |item: String| if item.contains(":/") { item } else { here.join(item).display().to_string() };
        if conf.is_overlaid(key) {
            conf.set_from(
                key,
                conf.list(key)?.into_iter().map(pinned).collect::<Vec<_>>().join(","),
                "the command line",
            );
        }
    }
    Ok(())
}
