//! The stock plugins again, as `loaded-NAME`, so that tests and benchmarks can set the same code side by side,
//! loaded and linked. Also jobs that try the boundary.

mod jobs;

use std::sync::Arc;

use howdah_core::commit::OutputCommitter;
use howdah_core::format::{InputFile, InputFormat, OutputFormat, Split, SplitStrategy};
use howdah_core::fs::FileSystem;
use howdah_core::job::JobProgram;
use howdah_core::protocol::{LaunchingRunner, SubmissionProtocol, TaskLauncher};
use howdah_core::registry::PluginKind;
use howdah_core::task::{Monitor, Partitioner, StagedJob, TaskReport, TaskRequest};
use howdah_core::{Context, Plugin, Registry, Result};

howdah_dynamic::export_plugins!(register);

fn register(registry: &mut Registry) -> Result<()> {
    let mut stock = Registry::new();
    howdah_format_text::register(&mut stock)?;
    howdah_fs_local::register(&mut stock)?;
    howdah_jobs::register(&mut stock)?;
    let stock = Arc::new(stock);
    let plugins = [
        mirror::<dyn FileSystem>(&stock, "file"),
        mirror::<dyn InputFormat>(&stock, "jsonl"),
        mirror::<dyn InputFormat>(&stock, "text"),
        mirror::<dyn JobProgram>(&stock, "grep"),
        mirror::<dyn JobProgram>(&stock, "sort"),
        mirror::<dyn JobProgram>(&stock, "wordcount"),
        mirror::<dyn OutputFormat>(&stock, "text"),
        mirror::<dyn Partitioner>(&stock, "hash"),
        mirror::<dyn SplitStrategy>(&stock, "mapreduce"),
        Plugin::new::<dyn SplitStrategy>("forgetful", "is faulty", |_| Ok(Arc::new(Forgetful))),
        // These two are made by the host, so each call crosses there and back.
        Plugin::new::<dyn OutputCommitter>("loaded-rename", "the host's own", |context| {
            context.plugin("rename")
        }),
        Plugin::new::<dyn FileSystem>("loaded-mem", "the host's own", |context| context.file_system("mem")),
        Plugin::new::<dyn SubmissionProtocol>("loaded-local", "runs the engine in the library", |context| {
            Ok(Arc::new(LaunchingRunner::new(context, InProcess)?))
        }),
    ];
    plugins.into_iter().try_for_each(|plugin| registry.add(plugin))?;
    jobs::register(registry)
}

fn mirror<K: PluginKind + ?Sized>(stock: &Arc<Registry>, name: &'static str) -> Plugin {
    let stock = stock.clone();
    Plugin::new::<K>(&format!("loaded-{name}"), "a copy of the stock one", move |context| {
        Context::new(context.conf().clone(), stock.clone()).plugin(name)
    })
}

struct Forgetful;

impl SplitStrategy for Forgetful {
    fn plan(&self, _: &Context, files: &[InputFile]) -> Result<Vec<Split>> {
        Ok(files.iter().skip(1).map(|file| file.split(0, file.status().len)).collect())
    }

    fn explain(&self, _: &Context, _: &[InputFile]) -> Result<Option<String>> {
        Ok(Some("one for each file but the first".into()))
    }
}

struct InProcess;

impl TaskLauncher for InProcess {
    fn is_remote(&self) -> bool {
        false
    }

    fn launch(&self, job: &StagedJob, request: &TaskRequest, monitor: &Monitor) -> TaskReport {
        job.run_task(request, monitor)
    }
}
