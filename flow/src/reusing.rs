//! `howdah mr --reuse`: a flow of one step, which this process drives and shows as the command's own job.

use std::cell::Cell;

use howdah_core::job::{JobClient, JobReport, State, warn};
use howdah_core::{Cancel, Context, Error, ErrorKind, Result, bail, keys};
use howdah_mr::{Options, Side};

use crate::digest;
use crate::driver::{Driver, Observer, Stand};
use crate::graph::Graph;
use crate::node::{Feed, Node, Origin, split_variables, without_side};
use crate::plan::{Order, Plan, Verdict};

const STEP: &str = "mr";

struct Terminal {
    has_warned: Cell<bool>,
}

impl Observer for Terminal {
    fn waiting(&self) {
        if !self.has_warned.replace(true) {
            warn("waiting for another run of this command to end");
        }
    }
}

fn node_of(context: &Context, mut options: Options) -> Result<Node> {
    if options.inputs.is_empty()
        || options.inputs.iter().any(|name| ["-", "/dev/stdin"].contains(&name.as_str()))
    {
        bail!(Usage, "--reuse needs files to read, as what a pipe gave cannot be had again");
    }
    let output = options.folder().map(|folder| context.storage().qualify(folder)).transpose()?;
    // Parts with a header cannot be joined.
    if output.is_none() && options.to.is_some() && !options.writes_plain_lines() {
        options.parts = Some(1);
    }
    let side = Side::of(&options, STEP);
    let feeds = std::mem::take(&mut options.inputs)
        .into_iter()
        .map(|pattern| Feed { origin: Origin::Files(pattern), side: side.clone() });
    let (files, overwrite) = (std::mem::take(&mut options.files), std::mem::take(&mut options.overwrite));
    let (depends, (conf, variables)) = (std::mem::take(&mut options.depends), split_variables(&options.env)?);
    if !conf.is_empty() {
        bail!(Usage, "--env takes a name; to set a variable, export it");
    }
    (options.output, options.runner, options.reuse, options.env, options.force) = Default::default();
    let (job, awaited) = Default::default();
    let (name, place, options) = (STEP.into(), "--reuse".into(), without_side(options));
    Ok(Node {
        keeping: crate::Keeping::Kept,
        name,
        place,
        job,
        options,
        feeds: feeds.collect(),
        conf,
        files,
        depends,
        awaited,
        variables,
        output,
        overwrite,
    })
}

/// A command on other input is another flow, and so may not replace this one's output.
fn flow_name(context: &Context, inputs: &[String]) -> Result<String> {
    let first = context.storage().qualify_pattern(inputs.first().map_or(".", String::as_str))?;
    // The names that a shell makes of a glob change as files come and go.
    Ok(format!("howdah mr --reuse {}", first.parent().filter(|_| inputs.len() > 1).unwrap_or(first)))
}

/// Does what `howdah mr --reuse` does. With `json`, it ends with a report.
pub fn run_mr(context: &Context, options: Options, json: bool) -> Result<()> {
    let mut conf = context.conf().clone();
    options.runner.iter().for_each(|name| howdah_mr::choose_runner(&mut conf, name));
    let context = &context.with_conf(conf);
    howdah_mr::check_printing(context, &options)?;
    let (flow, forced) =
        (flow_name(context, &options.inputs)?, Vec::from_iter(options.force.then(|| STEP.to_owned())));
    let node = node_of(context, options)?;
    let output = node.output.clone();
    // Commands with other results do not wait for each other.
    let result = output.as_ref().map_or_else(
        || serde_json::to_string(&(&node.feeds, &node.options.reduce)),
        |folder| Ok(folder.to_string()),
    )?;
    let order =
        Order::new(context, &JobClient::new(context)?, &flow, Graph { nodes: vec![node] }, &[], &forced)?;
    let order = Order { id: digest::of(&(&flow, result))?, ..order };
    if context.conf().flag(keys::DRY_RUN, false)? {
        return Err(match &Plan::new(context, &order)?.judge()?[..] {
            [Verdict::Runs(reason)] => Error::new(ErrorKind::DryRun, format_args!("It will run: {reason}")),
            _ => Error::new(ErrorKind::DryRun, "Its result is up to date."),
        });
    }
    let terminal = Terminal { has_warned: false.into() };
    let mut driver = Driver::new(context, &order, Cancel::interrupt(), &terminal)?;
    driver.drive(Cancel::interrupt())?;
    let counters = if let Stand::Ran { counters, .. } = &driver.stands[0] {
        counters.clone()
    } else {
        Default::default()
    };
    counters.print_warnings();
    if let Some(made) = driver.stands[0].made().filter(|_| output.is_none()) {
        howdah_mr::print_kept(context, &made.folder)?;
    }
    driver.finish();
    let shown = output.as_ref().map_or("-", |folder| folder.as_str());
    let report =
        JobReport { id: None, state: State::Succeeded, output: shown, counters: &counters, failure: None };
    if json { report.print(if output.is_some() { "stdout" } else { "stderr" }) } else { Ok(()) }
}
