//! Where a step's code is looked for, and which of it its mappers may use.

use std::collections::BTreeSet;

use howdah_core::for_flows::shipped_items;
use howdah_core::resume::Ingredients;
use howdah_core::{Context, Job, Result};

use super::words::Names;
use super::{Code, Search, Written};
use crate::graph::Graph;
use crate::node::{CARGO, Node};
use crate::settings::matters;

/// The code of one step's own mappers, and the rest of its code.
pub struct Halves {
    pub maps: Code,
    pub rest: Code,
    /// The files of both that were found by their relative names.
    pub relative: BTreeSet<String>,
}

impl Graph {
    /// Its outputs, as `node` sees them.
    pub fn written(&self, node: &Node) -> Vec<Written<'_>> {
        let outputs = self
            .nodes
            .iter()
            .enumerate()
            .filter_map(|(index, own)| Some((index, &own.name, own.output.as_ref()?)));
        outputs
            .map(|(index, step, folder)| Written { step, folder, is_awaited: node.awaited.contains(&index) })
            .collect()
    }
}

impl Halves {
    /// `context` holds the step's settings.
    pub fn of(context: &Context, graph: &Graph, node: &Node) -> Result<Self> {
        let written = graph.written(node);
        let (mut maps, mut rest) = (Search::new(context, &written)?, Search::new(context, &written)?);
        let others = node.options.combine.iter().chain(&node.options.reduce);
        let other_words: BTreeSet<_> =
            others.clone().flat_map(|command| Names::of_command(command).files).collect();
        let mut shipping = Job::of_conf(context);
        node.files.iter().try_for_each(|item| shipping.add_file(item).map(drop))?;
        let mut for_reducers = Vec::new();
        for (name, path) in
            shipped_items(shipping.context())?.into_iter().filter(|(name, _)| !name.starts_with(CARGO))
        {
            rest.add_shipped(&name, &path)?;
            if other_words.iter().any(|word| super::plain(word) == name) && !node.depends.contains(&name) {
                for_reducers.push((name, path));
            } else {
                maps.add_shipped(&name, &path)?;
            }
        }
        others.into_iter().try_for_each(|command| rest.add_command(command))?;
        node.options.schema.iter().try_for_each(|file| rest.add_word(file))?;
        add_mappers(&mut maps, context, node)?;
        // A mapper may import the reducer's file, and that another.
        while let Some(at) = for_reducers.iter().position(|(name, _)| maps.mentions(name)) {
            let (name, path) = for_reducers.swap_remove(at);
            maps.add_shipped(&name, &path)?;
        }
        let relative = maps.relative.union(&rest.relative).cloned().collect();
        Ok(Self { maps: maps.finish(&node.variables)?, rest: rest.finish(&[])?, relative })
    }
}

fn add_mappers(maps: &mut Search<'_>, context: &Context, node: &Node) -> Result<()> {
    node.depends.iter().try_for_each(|pattern| maps.add_declared(pattern))?;
    let commands =
        node.feeds.iter().flat_map(|feed| &feed.side.commands).filter(|command| command.step == node.name);
    commands
        .map(|command| &command.text)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .try_for_each(|text| maps.add_command(text))?;
    // A setting or an argument may name a file that a job reads, or hold a command.
    let conf = context.conf();
    for key in
        conf.keys()?.iter().filter(|key| conf.is_explicit(key).unwrap_or(true) && matters(context, key))
    {
        conf.get_public(key).into_iter().flatten().try_for_each(|value| maps.add_word(&value))?;
    }
    let Some(job) = &node.job else { return Ok(()) };
    job.arguments.iter().try_for_each(|word| maps.add_command(word))?;
    let Ingredients { map_commands, reduce_commands, .. } =
        Ingredients::of(Job::new(context, &job.name).context())?;
    map_commands.iter().chain(&reduce_commands).flatten().try_for_each(|word| maps.add_command(word))
}
