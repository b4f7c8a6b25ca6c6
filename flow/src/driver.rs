//! Runs the steps of a plan, each as soon as those that it reads have ended.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use howdah_core::fs::CreateOptions;
use howdah_core::job::{AttemptLog, Counters, FlowStep, now, warn};
use howdah_core::{Cancel, Context, Error, ErrorKind, Result, ResultExt, error, resources};

use crate::cache::{Cache, Turn};
use crate::node::Node;
use crate::plan::{Made, Order, Plan, Verdict};
use crate::step_run::StepRun;
use crate::supervision::{Cores, News, Run};

/// How many steps of a flow may run at once, if they do not read each other. By default 4.
pub const SIDE_BY_SIDE: &str = "howdah.flow.side-by-side";
/// Each step that runs takes a share of the memory.
const USUAL_SIDE_BY_SIDE: usize = 4;
const BETWEEN_SHOWINGS: Duration = Duration::from_millis(100);

/// Hears what a driver does. By default it does not care, and each job shows itself on the terminal.
pub trait Observer {
    fn shows_jobs(&self) -> bool {
        false
    }

    fn event(&self, _step: &str, _text: &str) {}

    fn logs(&self, _step: &str, _logs: &[AttemptLog]) {}

    fn progress(&self, _steps: &[FlowStep]) {}

    /// The flow cannot begin yet.
    fn waiting(&self);
}

pub enum Stand {
    Unneeded,
    Reused(Made),
    /// Each with the reason why it runs.
    Waiting(String),
    Running(String, Instant),
    Ran {
        reason: String,
        made: Made,
        millis: u64,
        counters: Counters,
    },
    Failed,
    Stopped,
}

impl Stand {
    pub fn made(&self) -> Option<&Made> {
        if let Self::Reused(made) | Self::Ran { made, .. } = self { Some(made) } else { None }
    }
}

/// A run of a flow. Until it is dropped, no pruning takes its results.
pub struct Driver<'a> {
    run: Arc<Run>,
    observer: &'a dyn Observer,
    /// For each node of the graph.
    pub stands: Vec<Stand>,
    /// The same as people see it.
    shown: Vec<FlowStep>,
    bytes_kept: u64,
}

impl<'a> Driver<'a> {
    /// Waits for the flow's turn, and decides what must run.
    pub fn new(context: &Context, order: &Order, stop: &Cancel, observer: &'a dyn Observer) -> Result<Self> {
        let cache = Cache::at(context, order.cache.clone());
        cache.max_size().and(cache.open())?;
        let turn = Turn::take(&cache, &order.id, stop, || observer.waiting())?;
        let plan = Plan::new(context, order)?;
        turn.need(plan.needs())?;
        let cores = Cores::new(resources::threads(context.conf())?);
        let run = Arc::new(Run {
            plan,
            turn,
            stop: Cancel::default(),
            cores,
            is_foreground: !observer.shows_jobs(),
        });
        run.clear_leftovers()?;

        let plan = &run.plan;
        let mut stands = Vec::new();
        for ((index, node), verdict) in order.graph.nodes.iter().enumerate().zip(plan.judge()?) {
            stands.push(match verdict {
                Verdict::Unneeded => Stand::Unneeded,
                Verdict::Reused(made) => {
                    if let Some(entry) = &made.entry {
                        cache.note_use(entry)?;
                        // It may be an older result than the last, and reasons compare with this one from now on.
                        cache.write(&plan.note_of("steps", &node.name), &plan.receipt(index, None)?)?;
                    }
                    observer.event(&node.name, "reused");
                    Stand::Reused(made)
                }
                Verdict::Runs(reason) => {
                    run.claim_output(node).context(|| &node.place).map(|_| Stand::Waiting(reason))?
                }
            });
        }
        for (step, salt) in &order.forced {
            context.storage().write(
                &plan.note_of("forced", step),
                salt.as_bytes(),
                &CreateOptions::overwriting(),
            )?;
        }
        let shown = order.graph.nodes.iter().map(|node| {
            let sources = node.sources().map(|source| plan.node(source).name.as_str());
            let reads: BTreeSet<_> = sources.chain(node.fused()).collect();
            FlowStep {
                name: node.name.clone(),
                reads: reads.into_iter().map(Into::into).collect(),
                ..FlowStep::default()
            }
        });
        let shown = shown.collect();
        Ok(Self { run, observer, stands, shown, bytes_kept: 0 })
    }

    /// Runs the steps. The first that fails stops the others.
    pub fn drive(&mut self, stop: &Cancel) -> Result<()> {
        let run = self.run.clone();
        let own_stop = run.stop.clone();
        let _stops_on_request = stop.on_request(move || own_stop.request());
        let most = run.plan.context.conf().parse(SIDE_BY_SIDE)?.unwrap_or(USUAL_SIDE_BY_SIDE).max(1);
        if self.stands.iter().any(|stand| matches!(stand, Stand::Waiting(_))) {
            std::thread::sleep(run.plan.settles_in());
        }
        let (sender, news) = mpsc::channel();
        let (mut has_changed, mut last_shown) = (true, Instant::now());
        let (mut threads, mut failure) = (BTreeMap::new(), None);
        loop {
            while let Some(index) =
                self.next_ready().filter(|_| threads.len() < most && !run.stop.is_requested())
            {
                let sources =
                    run.plan.node(index).feeds.iter().map(|feed| self.stands[feed.step()?].made().cloned());
                let has_steady_sources = run
                    .plan
                    .node(index)
                    .sources()
                    .all(|source| self.stands[source].made().is_some_and(|made| made.is_steady));
                let sharers = self.sharers(index).min(most);
                let step = StepRun {
                    run: run.clone(),
                    index,
                    sources: sources.collect(),
                    has_steady_sources,
                    sharers,
                    news: sender.clone(),
                };
                let thread = std::thread::Builder::new().name("howdah-step".into()).stack_size(8 << 20);
                match thread.spawn(move || step.carry_out()) {
                    Ok(thread) => threads.extend([(index, thread)]),
                    Err(cause) => {
                        failure.get_or_insert(error!(Limit, "cannot start a thread: {cause}"));
                        run.stop.request();
                    }
                }
                self.note_start(index);
            }
            // Each showing copies all steps, so progress alone does not cause many.
            if has_changed || last_shown.elapsed() >= BETWEEN_SHOWINGS {
                self.show();
                last_shown = Instant::now();
            }
            if threads.is_empty() {
                break;
            }
            let Ok((index, news)) = news.recv_timeout(BETWEEN_SHOWINGS) else { continue };
            has_changed = matches!(news, News::Ended(..));
            if has_changed {
                threads.remove(&index).into_iter().for_each(|thread| drop(thread.join()));
            }
            if let Err(error) = self.hear(index, news) {
                failure.get_or_insert(error);
                run.stop.request();
            }
        }
        let ended = failure.map_or_else(|| run.stop.check(), Err);
        if ended.is_err() {
            // While this run has its turn, what it needs to carry on is spared.
            prune(&run.plan.cache, self.bytes_kept);
        }
        ended
    }

    /// Ends a run that has succeeded, and holds the cache to its size.
    pub fn finish(self) {
        let (cache, bytes_kept) = (self.run.plan.cache.clone(), self.bytes_kept);
        drop(self);
        prune(&cache, bytes_kept);
    }

    fn next_ready(&self) -> Option<usize> {
        (0..self.stands.len()).find(|&index| {
            matches!(self.stands[index], Stand::Waiting(_))
                && self.run.plan.node(index).sources().all(|source| self.stands[source].made().is_some())
        })
    }

    /// How many steps may run at once with the one at `index`, itself included.
    fn sharers(&self, index: usize) -> usize {
        let mut readers = BTreeSet::from([index]);
        for later in index..self.stands.len() {
            if self.run.plan.node(later).sources().any(|source| readers.contains(&source)) {
                readers.insert(later);
            }
        }
        let is_beside = |(other, stand): &(usize, &Stand)| {
            matches!(stand, Stand::Waiting(_) | Stand::Running(..)) && !readers.contains(other)
        };
        1 + self.stands.iter().enumerate().filter(is_beside).count()
    }

    fn note_start(&mut self, index: usize) {
        let Stand::Waiting(reason) = &self.stands[index] else { return };
        let node = self.run.plan.node(index);
        let fused: BTreeSet<_> = node.fused().collect();
        fused.iter().for_each(|step| self.observer.event(step, &format!("runs inside {}", node.name)));
        self.observer.event(&node.name, &format!("runs: {reason}"));
        self.stands[index] = Stand::Running(reason.clone(), Instant::now());
        self.shown[index].started = Some(now());
    }

    fn hear(&mut self, index: usize, news: News) -> Result<()> {
        let step = &self.run.plan.node(index).name;
        let Stand::Running(reason, started) = &mut self.stands[index] else { return Ok(()) };
        let shown = &mut self.shown[index];
        if matches!(news, News::Ended(..)) {
            (shown.finished, shown.held_up_by) = (Some(now()), None);
        }
        match news {
            News::Progress(shares, task) => (shown.progress, shown.held_up_by) = (shares, task),
            News::Profile(profile) => {
                shown.jobs.retain(|own| own.job != profile.job);
                shown.jobs.push(*profile);
            }
            News::Logs(logs) => self.observer.logs(step, &logs),
            News::Ended(Ok(made), counters, bytes) => {
                let millis = started.elapsed().as_millis() as u64;
                self.observer.event(step, &format!("ended after {:.2} s", millis as f64 / 1000.0));
                self.bytes_kept += bytes;
                self.stands[index] = Stand::Ran { reason: std::mem::take(reason), made, millis, counters };
                self.delete_spent(index)?;
            }
            News::Ended(Err(error), _, bytes) => {
                let is_stopped = error.kind() == ErrorKind::Killed;
                self.observer.event(step, if is_stopped { "stopped" } else { "failed" });
                self.bytes_kept += bytes;
                self.stands[index] = if is_stopped { Stand::Stopped } else { Stand::Failed };
                return Err(self.blame(index, error));
            }
        }
        Ok(())
    }

    /// Deletes the passing results that the step at `index` was the last to read.
    fn delete_spent(&self, index: usize) -> Result<()> {
        let plan = &self.run.plan;
        let open = self
            .stands
            .iter()
            .enumerate()
            .filter(|(_, stand)| matches!(stand, Stand::Waiting(_) | Stand::Running(..)));
        let needed: BTreeSet<usize> = open.flat_map(|(reader, _)| plan.node(reader).sources()).collect();
        let spent = plan
            .node(index)
            .sources()
            .filter(|source| !needed.contains(source))
            .map(|source| plan.node(source));
        let folders: BTreeSet<_> =
            spent.filter(|node| node.output.is_none()).filter_map(Node::passing_folder).collect();
        folders.iter().try_for_each(|folder| plan.context.storage().delete(folder, true))
    }

    fn blame(&self, index: usize, error: Error) -> Error {
        let node = self.run.plan.node(index);
        let fused: Vec<_> = node.fused().collect::<BTreeSet<_>>().into_iter().collect();
        match fused.is_empty() {
            _ if self.run.is_foreground => error,
            true => error.context(format_args!("step {}", node.name)),
            false => {
                error.context(format_args!("step {}, with {} inside it", node.name, fused.join(" and ")))
            }
        }
    }

    fn show(&mut self) {
        let nodes = &self.run.plan.order.graph.nodes;
        let working = nodes
            .iter()
            .zip(&self.stands)
            .filter(|(_, stand)| !matches!(stand, Stand::Unneeded | Stand::Reused(_)));
        let hosts: BTreeMap<_, _> =
            working.flat_map(|(node, _)| node.fused().map(|fused| (fused, &node.name))).collect();
        for (shown, stand) in self.shown.iter_mut().zip(&self.stands) {
            let (state, reason) = match stand {
                Stand::Unneeded => {
                    hosts.get(&*shown.name).map_or(("not needed", None), |&host| ("fused", Some(host)))
                }
                Stand::Reused(_) => ("reused", None),
                Stand::Waiting(reason) => ("waiting", Some(reason)),
                Stand::Running(reason, _) => ("running", Some(reason)),
                Stand::Ran { reason, .. } => ("done", Some(reason)),
                Stand::Failed => ("failed", None),
                Stand::Stopped => ("stopped", None),
            };
            shown.state = state.into();
            reason.into_iter().for_each(|reason| shown.reason = format!("{reason:.200}"));
        }
        self.observer.progress(&self.shown);
    }
}

/// The flow's work is done by now, so trouble here does not fail it.
fn prune(cache: &Cache, bytes_kept: u64) {
    if let Some(Err(error)) = (bytes_kept > 0).then(|| cache.hold_to_size(bytes_kept)) {
        warn(format_args!("{} was not pruned: {error}", cache.root));
    }
}
