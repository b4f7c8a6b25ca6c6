//! Checks a flow's steps against each other, puts them in order, and fuses those that only map.

use std::collections::{BTreeMap, BTreeSet};

use howdah_core::fs::FsPath;
use howdah_core::{Context, Result, ResultExt, bail};
use serde::{Deserialize, Serialize};

use crate::Step;
use crate::node::{Feed, Node, Origin, command_options, unknown};

const MOST_STEPS: usize = 2000;
/// Each is a process for every task that runs.
const MOST_FUSED: usize = 16;

/// Each node comes after those that it reads.
#[derive(Clone, Serialize, Deserialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
}

impl Graph {
    pub fn of(context: &Context, steps: &[Step]) -> Result<Self> {
        match steps.len() {
            0 => bail!(Usage, "the flow has no step"),
            count if count > MOST_STEPS => {
                bail!(Limit, "the flow has {count} steps; the most is {MOST_STEPS}")
            }
            _ => {}
        }
        let (ordered, known) = (in_order(steps)?, command_options());
        let places: BTreeMap<&str, usize> =
            ordered.iter().enumerate().map(|(index, step)| (&*step.name, index)).collect();
        let nodes = ordered.iter().map(|step| Node::of(context, step, &known, |name| places[name]));
        let mut graph = Self { nodes: nodes.collect::<Result<_>>()? };
        graph.check_outputs(&ordered)?;
        graph.choose_formats();
        graph.nodes.iter().try_for_each(|node| graph.check_inputs(node).context(|| &node.place))?;
        graph.fuse();
        Ok(graph)
    }

    pub fn index_of(&self, name: &str) -> Result<usize> {
        let names = self.nodes.iter().map(|node| node.name.as_str());
        names.clone().position(|own| own == name).ok_or_else(|| unknown("step", name, names))
    }

    /// The nodes that must be up to date for `targets` to be: those, and the ones with an output that they rest on.
    ///
    /// With no target, they are the nodes that have an output or that no other reads.
    pub fn goals(&self, targets: &[String]) -> Result<BTreeSet<usize>> {
        let mut named = targets.iter().map(|name| self.index_of(name)).collect::<Result<BTreeSet<_>>>()?;
        if named.is_empty() {
            let read: BTreeSet<&str> = (self.nodes.iter())
                .flat_map(|node| node.sources().map(|source| &*self.nodes[source].name).chain(node.fused()))
                .collect();
            named.extend((0..self.nodes.len()).filter(|&index| !read.contains(&*self.nodes[index].name)));
        }
        let below = self.with_sources(&named).into_iter();
        Ok(below.filter(|index| named.contains(index) || self.nodes[*index].output.is_some()).collect())
    }

    /// `nodes`, and all that they read by any way.
    pub fn with_sources(&self, nodes: &BTreeSet<usize>) -> BTreeSet<usize> {
        let mut all = nodes.clone();
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if all.contains(&index) {
                all.extend(node.sources());
            }
        }
        all
    }

    fn check_outputs(&self, steps: &[&Step]) -> Result<()> {
        let written =
            steps.iter().zip(&self.nodes).filter_map(|(step, node)| Some((step, node.output.as_ref()?)));
        for (count, (step, output)) in written.clone().enumerate() {
            let place = step.place_of(&step.output_place);
            let overlaps = |&(_, other): &(_, &FsPath)| {
                output.relative_to(other).or(other.relative_to(output)).is_some()
            };
            match written.clone().take(count).find(overlaps) {
                Some((other, same)) if same == output => {
                    bail!(Usage, "{place}: step {} also writes {output}", other.name)
                }
                Some((other, near)) => bail!(
                    Usage,
                    "{place}: its output {output} and {near} of step {} lie one inside the other",
                    other.name
                ),
                None => {}
            }
        }
        Ok(())
    }

    fn check_inputs(&self, node: &Node) -> Result<()> {
        if let Some(kept) =
            node.awaited.iter().map(|&index| &self.nodes[index]).find(|own| own.output.is_none())
        {
            bail!(Usage, "it depends on step {}, which has no output for its code to read", kept.name);
        }
        if node.job.is_none() {
            return node.mr_options().check_sides();
        }
        // Each of a job's mappers reads one format.
        let mut formats = BTreeMap::new();
        if node
            .feeds
            .iter()
            .any(|Feed { side, .. }| *formats.entry(&side.tag).or_insert(&side.from) != &side.from)
        {
            bail!(Usage, "inputs in different formats need different tags");
        }
        Ok(())
    }

    /// A step's result is read in the format that it was written in.
    fn choose_formats(&mut self) {
        let formats: Vec<Option<String>> = self.nodes.iter().map(|node| node.options.to.clone()).collect();
        for node in &mut self.nodes {
            let converts = node.options.to.is_some() && node.options.reduce.is_none();
            for Feed { origin, side } in &mut node.feeds {
                let Origin::Step(source) = *origin else { continue };
                // To write rows, a step must know whether lines are JSON, which their files' names say.
                let is_by_suffix = converts && side.commands.is_empty();
                let lines = (node.job.is_none() && !is_by_suffix).then(|| "text".into());
                side.from = side.from.take().or(formats[source].clone()).or(lines);
            }
        }
    }

    /// Gives each node the mappers of those that only it reads. They stay in the graph, to be asked for by name.
    fn fuse(&mut self) {
        let mut readers = vec![0; self.nodes.len()];
        self.nodes.iter().flat_map(Node::sources).for_each(|source| readers[source] += 1);
        for index in 0..self.nodes.len() {
            let (earlier, [node, ..]) = self.nodes.split_at_mut(index) else { continue };
            let apart = std::mem::take(&mut node.feeds);
            for feed in apart.clone() {
                let source =
                    feed.step().filter(|&source| readers[source] == 1).map(|source| &earlier[source]);
                let Some(source) = source.filter(|source| can_fuse(source, &feed, node)) else {
                    node.feeds.push(feed);
                    continue;
                };
                node.feeds.extend(source.feeds.iter().cloned().map(|mut own| {
                    own.side.commands.extend(feed.side.commands.iter().cloned());
                    (own.side.group_by, own.side.tag) = (feed.side.group_by.clone(), feed.side.tag.clone());
                    own
                }));
            }
            // Inputs of several kinds cannot do all that one kind can.
            if node.job.is_none() && node.mr_options().check_sides().is_err() {
                node.feeds = apart;
            }
        }
    }
}

/// Whether `reader` gets the same lines straight from the commands of `source` as from its files.
fn can_fuse(source: &Node, feed: &Feed, reader: &Node) -> bool {
    let is_default = |options| {
        serde_json::to_value(options).ok() == serde_json::to_value(howdah_mr::Options::default()).ok()
    };
    let only_maps = source.job.is_none()
        && source.output.is_none()
        && source.awaited.is_empty()
        && is_default(&source.options)
        && source.mr_options().only_maps();
    let is_command = |own: &Feed| {
        (1..MOST_FUSED).contains(&own.side.commands.len())
            && (own.side.columns.is_empty() || reader.options.to.is_none())
    };
    let takes_lines = reader.job.is_none()
        && feed.side.from.as_deref() == Some("text")
        && feed.side.columns.is_empty()
        && reader.options.encoding.is_none()
        && !reader.options.per_file;
    // Two files of one name cannot both be shipped.
    let clashes = |own: &String| {
        reader.files.iter().any(|other| other != own && shipped_name(other) == shipped_name(own))
    };
    only_maps
        && source.feeds.iter().all(is_command)
        && takes_lines
        && source.conf == reader.conf
        && !source.files.iter().any(clashes)
}

/// The name under which tasks see a shipped `path` or `path#name`.
pub fn shipped_name(item: &str) -> &str {
    item.rsplit_once('#')
        .map_or_else(|| item.trim_end_matches('/').rsplit('/').next().unwrap_or(item), |(_, name)| name)
}

/// Each step after those that it reads, and otherwise as they were declared.
fn in_order(steps: &[Step]) -> Result<Vec<&Step>> {
    let mut by_name = BTreeMap::new();
    for step in steps {
        if by_name.insert(step.name.as_str(), step).is_some() {
            bail!(Usage, "{}: an earlier step has that name", step.place());
        }
    }
    let (mut ordered, mut placed) = (Vec::new(), BTreeSet::new());
    // The way down to the step at hand, each with the number of its inputs that have been looked at.
    let mut path: Vec<(&Step, usize)> = Vec::new();
    for first in steps {
        path.extend((!placed.contains(&first.name)).then_some((first, 0)));
        while let Some((step, seen)) = path.pop() {
            let declared = step.depends.iter().map(|path| (path, &None));
            let Some((input, line)) =
                step.inputs.iter().map(|input| (&input.path, &input.place)).chain(declared).nth(seen)
            else {
                placed.insert(&step.name);
                ordered.push(step);
                continue;
            };
            path.push((step, seen + 1));
            let Some(name) = input.strip_prefix('@') else { continue };
            let source = by_name.get(name).ok_or_else(|| unknown("step", name, by_name.keys().copied()));
            let source = source.context(|| step.place_of(line))?;
            if let Some(start) = path.iter().position(|(own, _)| own.name == name) {
                let circle: Vec<_> =
                    path[start..].iter().map(|(own, _)| own.name.as_str()).chain([name]).collect();
                bail!(Usage, "{}: the steps form a cycle: {}", step.place_of(line), circle.join(" reads "));
            }
            path.extend((!placed.contains(&source.name)).then_some((*source, 0)));
        }
    }
    Ok(ordered)
}
