//! Packs a flow into a job's configuration, and unpacks it in that job's task.

use std::collections::{BTreeMap, BTreeSet};

use howdah_core::format::{FileRange, Split};
use howdah_core::fs::{FileKind, FileStatus, FsPath};
use howdah_core::job::{JobClient, read_staged_conf};
use howdah_core::{Configuration, Context, Job, Result, ResultExt, Task, keys, stored};
use serde::{Deserialize, Serialize};

use crate::graph::shipped_name;
use crate::node::Origin;
use crate::plan::Order;

/// Internal: the flow's graph, as JSON, for the job that drives it.
pub const ORDER: &str = "howdah.flow.order";
/// The job's program, and its committer.
pub(super) const NAME: &str = "howdah.flow";
const VERSION: u32 = 1;
const STEP_FILE: &str = "howdah-step-file-";

/// An order, and how to get back from the job's configuration to the client's.
#[derive(Serialize, Deserialize)]
struct Mission {
    order: Order,
    /// The client's values of the keys that this job has its own for.
    restored: BTreeMap<String, Option<String>>,
    /// The keys that the client had from its command line, which `job.xml` does not tell.
    overlaid: Vec<String>,
    /// Whether the job runs on the steps' cluster, and not in the client.
    is_hosted: bool,
}

/// Submits the job for `order`: to `client`'s runner if that can host the steps, and else to this process.
pub fn submit(context: &Context, client: &JobClient, order: &Order) -> Result<Job> {
    let (conf, mut order) = (context.conf(), order.clone());
    let is_hosted = client.hosts_jobs();
    let mut job = Job::of_conf(context);
    let steps_files = order.graph.nodes.iter_mut().flat_map(|node| &mut node.files);
    for (number, item) in steps_files.enumerate().filter(|_| is_hosted && client.shares_no_files()) {
        job.add_file(&format!(
            "{}#{STEP_FILE}{number}",
            item.rsplit_once('#').map_or(&**item, |(path, _)| path)
        ))?;
        *item = format!("{STEP_FILE}{number}#{}", shipped_name(item));
    }
    let shown_output = order
        .goals
        .iter()
        .rev()
        .find_map(|&goal| order.graph.nodes[goal].output.as_ref())
        .unwrap_or(&order.cache);
    let name = conf.get_or(keys::JOB_NAME, order.title())?;
    let mut own = vec![
        (keys::PROGRAM, Some(NAME)),
        (keys::JOB_NAME, Some(&*name)),
        (keys::OUTPUT_DIR, Some(shown_output.as_str())),
        (keys::OUTPUT_COMMITTER, Some(NAME)),
        (keys::OUTPUT_FORMAT, Some("null")),
        (keys::REDUCES, Some("0")),
        (keys::RESUME, Some("false")),
        (keys::ROLE, is_hosted.then_some("host")),
        ("mapreduce.map.maxattempts", Some("1")),
    ];
    own.extend(RESET.map(|key| (key, None)));
    if !is_hosted && !client.runs_here() {
        own.extend([(keys::FRAMEWORK, Some("local")), (keys::TRACKER, None)]);
    }
    let explicit = |key: &str| {
        Result::<_>::Ok((
            key.to_owned(),
            conf.get_raw(key)?.filter(|_| conf.is_explicit(key).unwrap_or(true)),
        ))
    };
    let restored = own.iter().map(|(key, _)| explicit(key)).collect::<Result<_>>()?;
    let overlaid = conf.keys()?.into_iter().filter(|key| conf.is_overlaid(key)).collect();
    let split = Split::new(storages_of(context, &order)?);
    let mission = stored::to_json(VERSION, &Mission { order: order.clone(), restored, overlaid, is_hosted })?;
    job.configure(|conf| {
        own.iter().for_each(|&(key, value)| put(conf, key, value));
        // With no dollar sign in it, nothing is taken for a variable of Hadoop's.
        conf.set(ORDER, String::from_utf8(mission)?.replace('$', "\\u0024"));
        Ok(())
    })?;
    job.submit_planned(Some(vec![split]))?;
    Ok(job)
}

/// Keys that are meant for the steps, or that submission fills in.
const RESET: [&str; 15] = [
    keys::INPUT_FORMAT,
    keys::LAZY_OUTPUT_FORMAT,
    keys::MAPS,
    keys::OLD_INPUT_FORMAT,
    keys::OLD_OUTPUT_FORMAT,
    keys::OLD_PARTITIONER,
    keys::OUTPUT_OVERWRITE,
    keys::PARTITIONER,
    keys::REPORT_JSON,
    keys::SKIP_MAX_RECORDS,
    keys::SPLIT_WORKERS,
    ORDER,
    "mapred.mapper.new-api",
    "mapred.reducer.new-api",
    "mapreduce.map.speculative",
];

fn put(conf: &mut Configuration, key: &str, value: Option<&str>) {
    match value {
        Some(value) => conf.set(key, value),
        // Their defaults would pass for a choice on the command line.
        None if [keys::REDUCES, keys::TRACKER].contains(&key) => conf.unset(key),
        None => conf.reset(key),
    }
}

/// An empty range on each storage that the flow uses, so that submission fetches the credentials for it.
fn storages_of(context: &Context, order: &Order) -> Result<Vec<FileRange>> {
    let nodes = &order.graph.nodes;
    let mut paths: Vec<FsPath> =
        nodes.iter().filter_map(|node| node.output.clone()).chain([order.cache.clone()]).collect();
    for feed in nodes.iter().flat_map(|node| &node.feeds) {
        if let Origin::Files(pattern) = &feed.origin {
            paths.push(context.storage().qualify_pattern(pattern)?);
        }
    }
    let far = paths.iter().filter(|path| !["file", "http", "https"].contains(&path.scheme()));
    let roots: BTreeSet<_> = far.map(|path| FsPath::new(path.scheme(), path.authority(), "/")).collect();
    Ok(roots
        .into_iter()
        .map(|root| FileRange::of(&FileStatus::new(root, FileKind::Folder, 0), 0, 0))
        .collect())
}

/// The order, and the context that its steps start from.
pub(super) fn unpack(task: &Task) -> Result<(Order, Context)> {
    let json = task.conf().get_raw(ORDER)?.unwrap_or_default();
    let Mission { mut order, restored, overlaid, is_hosted } =
        stored::from_json(VERSION, json.as_bytes()).context(|| ORDER)?;
    // The task's own has been fitted to its machine.
    let mut conf = read_staged_conf(task.context(), &task.conf().require(keys::JOB_DIR)?.parse()?)?;
    for (key, value) in &restored {
        match value.as_ref().and_then(|value| value.trim().parse::<u32>().ok()) {
            // `howdah mr` takes its number of parts from a command line, and never from a site's file.
            Some(count) if key == keys::REDUCES && !overlaid.contains(key) => {
                let file =
                    format!(r#"<configuration><property name="{key}" value="{count}"/></configuration>"#);
                conf.add_xml("the client's files", file.into());
            }
            _ => put(&mut conf, key, value.as_deref()),
        }
    }
    // A tracker has put its own runner in the place of the client's.
    for key in
        overlaid.iter().filter(|key| !is_hosted || ![keys::FRAMEWORK, keys::TRACKER].contains(&key.as_str()))
    {
        conf.get_raw(key)?.into_iter().for_each(|value| conf.set_from(key, value, "-D"));
    }
    let shipped = conf.list(keys::CACHE_FILES)?;
    let (of_steps, of_all): (Vec<_>, Vec<_>) =
        shipped.iter().map(String::as_str).partition(|item| shipped_name(item).starts_with(STEP_FILE));
    put(&mut conf, keys::CACHE_FILES, Some(&*of_all.join(",")).filter(|list| !list.is_empty()));
    for item in order.graph.nodes.iter_mut().flat_map(|node| &mut node.files) {
        let Some((stand_in, name)) = item.split_once('#') else { continue };
        if let Some(copy) = of_steps.iter().find_map(|copy| copy.strip_suffix(stand_in)?.strip_suffix('#')) {
            *item = format!("{copy}#{name}");
        }
    }
    // What these name is among the shipped files, or loaded.
    [keys::FILES, keys::ARCHIVES, keys::LIBJARS, keys::PLUGIN_PATH].iter().for_each(|key| conf.unset(key));
    conf.set(keys::FLOW_ID, task.attempt().task().job());
    if is_hosted {
        conf.set(keys::ROLE, "guest");
    }
    // The steps' workers run the copy that was staged for this job.
    if let Some(program) = conf.parse::<String>(keys::PROGRAM_BINARY)?.filter(|_| is_hosted) {
        let path = task.context().storage().local_path(&program.parse()?)?;
        path.iter().for_each(|path| conf.set(keys::WORKER_BINARY, path.display()));
    }
    Ok((order, task.context().with_conf(conf)))
}
