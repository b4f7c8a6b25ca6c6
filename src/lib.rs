//! MapReduce without the JVM: all of [`howdah_core`], the stock plugins, and the command.
//!
//! A crate that registers a job or a plugin with [`register_plugins!`] and calls [`main`] gets the whole command.
//! A program with a `main` of its own calls [`context`] first, and then submits a [`Job`].
//! [`flow`] joins jobs into graphs, [`splits`] compares split strategies, and [`shell`] has the verbs of `howdah fs`.

mod cli;
mod open_files;
mod progress_bars;

use std::process::ExitCode;

pub use howdah_core::*;
pub use {howdah_flow as flow, howdah_shell as shell, howdah_splits as splits};
// The linker would drop a plugin crate that nothing names.
use howdah_archives as _;
use howdah_codecs as _;
#[cfg(feature = "dynamic")]
use howdah_dynamic as _;
use howdah_format_csv as _;
#[cfg(feature = "parquet")]
use howdah_format_parquet as _;
use howdah_format_sequence as _;
use howdah_format_text as _;
#[cfg(feature = "hdfs")]
use howdah_fs_hdfs as _;
use howdah_fs_local as _;
#[cfg(feature = "object")]
use howdah_fs_object as _;
use howdah_hadoop_lib as _;
use howdah_jobs as _;
use howdah_python as _;
#[cfg(feature = "kubernetes")]
use howdah_runner_kubernetes as _;
use howdah_runner_local as _;
#[cfg(feature = "tracker")]
use howdah_runner_rpc as _;
use howdah_runner_slurm as _;
#[cfg(feature = "yarn")]
use howdah_runner_yarn as _;
use howdah_streaming as _;

/// Runs the `howdah` command on this process's arguments, with every linked plugin.
pub fn main() -> ExitCode {
    serve_if_asked();
    job::set_progress_display(progress_bars::on_a_terminal);
    cli::main()
}

/// The site's configuration with every linked plugin, and those that it asks to load.
///
/// Call it before anything else: if a runner started this process as a worker, it does that work and exits.
pub fn context() -> Result<Context> {
    serve_if_asked();
    job::set_progress_display(progress_bars::on_a_terminal);
    let conf = Configuration::new();
    open_files::make_room(&conf);
    Context::new(conf, Registry::linked()?).with_libraries()
}

fn serve_if_asked() {
    open_files::raise_low_limit();
    protocol::worker::serve_if_asked(Registry::linked);
    #[cfg(feature = "tracker")]
    howdah_tracker::supervise_if_asked(Registry::linked);
}
