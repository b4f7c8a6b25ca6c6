//! The client's side: checks a flow, and explains, submits or runs it.

use std::collections::BTreeMap;
use std::path::Path;

use howdah_core::fs::FsPath;
use howdah_core::job::{Counters, JobClient, JobId, State, Verbosity};
use howdah_core::{Context, Error, ErrorKind, Job, Result, ResultExt, bail, error, keys};

use crate::cache::Cache;
use crate::code::{Halves, Search};
use crate::graph::{Graph, shipped_name};
use crate::node::{Node, Origin};
use crate::plan::{Order, Plan, Verdict};
use crate::report::{Fate, Report, StepReport};
use crate::settings::shared_parts;
use crate::{Keeping, Step, digest, host};

/// A graph of [`Step`]s. Relative paths in it start at the working folder.
#[derive(Clone)]
pub struct Flow {
    context: Context,
    name: String,
    steps: Vec<Step>,
    targets: Vec<String>,
    forced: Vec<String>,
}

impl Flow {
    /// A flow with no step. Its name tells its outputs from those of other flows.
    pub fn new(context: &Context, name: &str) -> Self {
        Self {
            context: context.clone(),
            name: name.into(),
            steps: Vec::new(),
            targets: Vec::new(),
            forced: Vec::new(),
        }
    }

    /// Adds a step. It may read steps that are added later.
    pub fn add(&mut self, step: Step) -> &mut Self {
        self.steps.push(step);
        self
    }

    /// Asks for this step and what it rests on. Without any such call, every step is asked for.
    pub fn target(&mut self, step: &str) -> &mut Self {
        self.targets.push(step.into());
        self
    }

    /// Runs this step, and all that read it, whatever is kept.
    pub fn force(&mut self, step: &str) -> &mut Self {
        self.forced.push(step.into());
        self
    }

    /// Says of each step whether it would run, and why. It writes nothing.
    pub fn explain(&self) -> Result<Report> {
        let (context, _, order) = self.order()?;
        self.judged(&Plan::new(&context, &order)?)
    }

    /// Brings the flow's results up to date, and waits for that. A step that fails is an error.
    pub fn run(&self) -> Result<Report> {
        self.run_showing(Verbosity::Warnings, |_, _| {})
    }

    /// Hands the flow to a runner that carries it on alone, such as Slurm or a tracker. `howdah job` knows the id.
    pub fn submit(&self) -> Result<JobId> {
        let (context, client, order) = self.order()?;
        if !client.hosts_jobs() {
            bail!(
                Unsupported,
                "on this runner a flow needs its client to stay; Slurm and a tracker let it leave, and so does \
                 Kubernetes with howdah.kubernetes.flow-account"
            );
        }
        self.is_up_to_date(&context, &order)?;
        let job = host::submit(&context, &client, &order)?;
        job.id().cloned().ok_or_else(|| error!(Other, "the flow got no id"))
    }

    /// As [`run`](Self::run). `started` hears of the job that drives it, unless it has nothing to do.
    #[doc(hidden)]
    pub fn run_showing(
        &self,
        verbosity: Verbosity,
        started: impl FnOnce(&JobClient, &JobId),
    ) -> Result<Report> {
        let (context, client, order) = self.order()?;
        // It would be a pity to wait in a queue to learn that.
        let looks_first = client.hosts_jobs() || context.conf().flag(keys::DRY_RUN, false)?;
        if looks_first && let Some(report) = self.is_up_to_date(&context, &order)? {
            return Ok(report);
        }
        let mut job = host::submit(&context, &client, &order)?;
        if let Some((client, id)) = job.client().zip(job.id()) {
            started(client, id);
        }
        job.wait(verbosity).map_err(|error| own_failure(&job).unwrap_or(error))?;
        let counters = job.counters()?;
        Ok(Report { id: job.id().cloned(), ..self.report(&order.graph, |node| ended_as(node, &counters)) })
    }

    /// Also finds what would fail the flow at its start.
    fn is_up_to_date(&self, context: &Context, order: &Order) -> Result<Option<Report>> {
        let is_dry = context.conf().flag(keys::DRY_RUN, false)?;
        let report = match Plan::new(context, order).and_then(|plan| self.judged(&plan)) {
            // A tracker may keep the cache under its own account, and another run may be writing an output.
            Err(error)
                if !is_dry
                    && matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::AlreadyExists) =>
            {
                return Ok(None);
            }
            report => report?,
        };
        if is_dry {
            return Err(Error::new(ErrorKind::DryRun, report.drawing()));
        }
        Ok(Some(report).filter(|report| report.steps.iter().all(|step| step.fate != Fate::WillRun)))
    }

    fn order(&self) -> Result<(Context, JobClient, Order)> {
        let context = self.context.with_libraries()?;
        let (client, graph) = (JobClient::new(&context)?, Graph::of(&context, &self.steps)?);
        let order = Order::new(&context, &client, &self.name, graph, &self.targets, &self.forced)?;
        Ok((context, client, order))
    }

    fn judged(&self, plan: &Plan) -> Result<Report> {
        let mut fates = BTreeMap::new();
        for (node, verdict) in plan.order.graph.nodes.iter().zip(plan.judge()?) {
            let fate = match verdict {
                Verdict::Unneeded => (Fate::NotNeeded, None),
                Verdict::Reused(_) => (Fate::Reused, None),
                Verdict::Runs(reason) => plan
                    .replaces_output(node)
                    .context(|| &node.place)
                    .map(|_| (Fate::WillRun, Some(reason)))?,
            };
            fates.insert(&node.name, fate);
        }
        Ok(self
            .report(&plan.order.graph, |node| blank(node, fates[&node.name].0, fates[&node.name].1.clone())))
    }

    fn report(&self, graph: &Graph, describe: impl Fn(&Node) -> StepReport) -> Report {
        let declared: BTreeMap<&str, &Step> = self.steps.iter().map(|step| (&*step.name, step)).collect();
        let mut steps: Vec<StepReport> = graph.nodes.iter().map(describe).collect();
        let running =
            graph.nodes.iter().zip(&steps).filter(|(_, step)| matches!(step.fate, Fate::WillRun | Fate::Ran));
        let hosts: BTreeMap<&str, &String> =
            running.flat_map(|(node, _)| node.fused().map(|fused| (fused, &node.name))).collect();
        for step in &mut steps {
            let Step { inputs, depends, output, .. } = declared[&*step.name];
            let awaited = depends.iter().filter(|own| own.starts_with('@'));
            (step.inputs, step.output) =
                (inputs.iter().map(|input| &input.path).chain(awaited).cloned().collect(), output.clone());
            if let Some(&host) = hosts.get(&*step.name).filter(|_| step.fate == Fate::NotNeeded) {
                (step.fate, step.reason) = (Fate::Fused, Some(host.clone()));
            }
        }
        Report { id: None, steps }
    }
}

impl Order {
    pub fn new(
        context: &Context,
        client: &JobClient,
        flow: &str,
        mut graph: Graph,
        targets: &[String],
        forced: &[String],
    ) -> Result<Self> {
        let mut goals = graph.goals(targets)?;
        let needed = graph.with_sources(&goals);
        for step in forced {
            // One that is fused runs with its reader.
            let is_fused = needed.iter().any(|&index| graph.nodes[index].fused().any(|fused| fused == step));
            goals.extend(Some(graph.index_of(step)?).filter(|_| !is_fused));
        }
        graph.nodes.iter().try_for_each(|node| check_reach(context, client, node).context(|| &node.place))?;
        if client.shares_no_files() {
            let shipping = graph
                .nodes
                .iter()
                .map(|node| with_code_shipped(context, &graph, node).context(|| &node.place));
            graph.nodes = shipping.collect::<Result<_>>()?;
        }
        let output = graph.nodes.iter().find_map(|node| node.output.as_ref());
        let cache = match graph.nodes.first().map(|node| &node.keeping) {
            Some(Keeping::PassingIn(folder)) if graph.nodes.iter().all(Node::is_passing) => {
                Cache::at(context, folder.join("cache"))
            }
            _ => {
                let cache = Cache::choose(context, client, output)?;
                if !context.conf().flag(keys::DRY_RUN, false)? {
                    // It only lets `howdah cache` find the folder.
                    drop(cache.announce());
                }
                cache
            }
        };
        client.check_writable("cache", &cache.root)?;
        Ok(Self {
            flow: flow.into(),
            id: digest::of(&(flow, FsPath::local(".").ok().filter(|_| !flow.starts_with('/'))))?,
            cache: cache.root,
            graph,
            goals,
            forced: forced
                .iter()
                .map(|step| (step.clone(), format!("{:032x}", fastrand::u128(..))))
                .collect(),
            overwrite: context.conf().flag(keys::OUTPUT_OVERWRITE, false)?,
            shared: shared_parts(context, client)?,
        })
    }
}

fn check_reach(context: &Context, client: &JobClient, node: &Node) -> Result<()> {
    for feed in &node.feeds {
        if let Origin::Files(pattern) = &feed.origin {
            client.check_readable(&context.storage().qualify_pattern(pattern)?)?;
        }
    }
    node.output.iter().try_for_each(|output| client.check_writable("output", output))
}

/// Where tasks do not see the working folder, the files in it that a step's code names go with them.
fn with_code_shipped(context: &Context, graph: &Graph, node: &Node) -> Result<Node> {
    let (context, written, mut shipping) = (&node.context(context), graph.written(node), node.clone());
    shipping.depends.clear();
    for pattern in &node.depends {
        let mut own = Search::new(context, &written)?;
        own.add_declared(pattern)?;
        shipping.depends.extend(if own.relative.is_empty() {
            [pattern.clone()].into()
        } else {
            own.relative
        });
    }
    for name in Halves::of(context, graph, node)?.relative {
        if !shipping.files.iter().any(|item| Path::new(&name).starts_with(shipped_name(item))) {
            shipping.files.push(format!("{name}#{name}"));
        }
    }
    Ok(shipping)
}

fn blank(node: &Node, fate: Fate, reason: Option<String>) -> StepReport {
    let (inputs, output, millis, counters) = Default::default();
    StepReport { name: node.name.clone(), inputs, output, fate, reason, millis, counters }
}

fn ended_as(node: &Node, all: &Counters) -> StepReport {
    let prefix = format!("{}: ", node.name);
    let total = |wanted: &str| {
        all.iter().find(|&(group, name, _)| (group, name) == (wanted, &node.name)).map(|(.., total)| total)
    };
    let Some(millis) = total(host::RAN) else {
        return blank(node, if total(host::REUSED).is_some() { Fate::Reused } else { Fate::NotNeeded }, None);
    };
    let reason = all
        .iter()
        .filter(|&(group, ..)| group == host::REASONS)
        .find_map(|(_, name, _)| name.strip_prefix(&prefix));
    let mut step =
        StepReport { millis: Some(millis as u64), ..blank(node, Fate::Ran, reason.map(Into::into)) };
    for (group, name, total) in all.iter() {
        group.strip_prefix(&prefix).into_iter().for_each(|group| step.counters.add(group, name, total));
    }
    step
}

/// The step's own report, without that of the task which drove it.
fn own_failure(job: &Job) -> Option<Error> {
    let status = job.status().ok()?;
    let carry_on = "the same command carries it on";
    match status.state {
        State::Killed => Some(error!(
            Killed,
            "the flow {} was killed ({}); {carry_on}",
            status.id,
            status.message.unwrap_or("no step had begun".into())
        )),
        _ => Some(status.failure.filter(|failure| failure.attempt.is_some())?.cause),
    }
}
