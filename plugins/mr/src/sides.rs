//! A flow's step may read several inputs, each in its own way. They meet in the shuffle, which makes a join.

use howdah_core::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::Options;
use crate::field::{Field, KeyField};

/// One of the commands that a mapper's lines pass through in turn.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Command {
    /// The step that it belongs to, which is also the label of its kept output.
    pub step: String,
    /// For the shell.
    pub text: String,
}

/// One input of a step.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Side {
    /// Its files, folders or globs.
    pub patterns: Vec<String>,
    /// Its format.
    pub from: Option<String>,
    /// What its first command gets of each record.
    pub columns: Vec<Field>,
    /// Its mapper.
    pub commands: Vec<Command>,
    /// Its fields that make a group.
    pub group_by: Vec<KeyField>,
    /// What stands in front of each of its lines after the shuffle, with a tab.
    pub tag: Option<String>,
}

impl Side {
    /// An input as `options` alone would read it. Its mapper belongs to `step`.
    pub fn of(options: &Options, step: &str) -> Self {
        let Options { from, columns, map, group_by, .. } = options.clone();
        let commands = map.into_iter().map(|text| Command { step: step.into(), text }).collect();
        Self { from, columns, commands, group_by, ..Self::default() }
    }

    /// Whether the two differ in nothing but their files, so that one mapper can read both.
    pub fn is_like(&self, other: &Self) -> bool {
        let bare = |side: &Self| Self { patterns: Vec::new(), ..side.clone() };
        bare(self) == bare(other)
    }
}

/// The tag under which the job knows side number `index`.
pub(crate) fn source_name(index: usize) -> String {
    format!("input-{}", index + 1)
}

impl Options {
    /// The options of a command that reads this side alone.
    pub(crate) fn for_side(&self, side: &Side) -> Self {
        let Side { patterns, from, columns, commands, group_by, .. } = side.clone();
        let map = commands.last().map(|command| command.text.clone());
        Self { inputs: patterns, from, columns, map, commands, group_by, sides: Vec::new(), ..self.clone() }
    }

    /// Makes sides that are all alike the command's plain input.
    pub(crate) fn without_needless_sides(self) -> Self {
        let Some(first) = self.sides.first() else { return self };
        let plain = self.for_side(first);
        if first.tag.is_none() && self.sides.iter().all(|side| side.is_like(first)) {
            return Self { inputs: self.sides.into_iter().flat_map(|side| side.patterns).collect(), ..plain };
        }
        Self { from: None, columns: Vec::new(), sides: self.sides, ..plain }
    }

    /// Refuses sides that cannot meet, and parts that cannot be made.
    pub fn check_sides(&self) -> Result<()> {
        if self.limit.is_some() && self.parts.is_some_and(|parts| parts > 1) {
            bail!(Usage, "--limit writes one part, so it cannot go with --parts");
        }
        let Some(first) = self.sides.first() else { return Ok(()) };
        let has_tags = self.sides.iter().any(|side| side.tag.is_some());
        if self.sides.iter().any(|side| side.group_by.len() != first.group_by.len()) {
            bail!(Usage, "each input must be grouped by the same number of fields");
        }
        if has_tags && self.only_maps() {
            bail!(Usage, "a tag shows after the shuffle, so it needs group-by, sort-by or reduce");
        }
        if !has_tags && self.sides.iter().all(|side| side.is_like(first)) {
            return Ok(());
        }
        let prints_alike = |side: &Side| !side.commands.is_empty() && side.group_by == first.group_by;
        if self.combine.is_some() && (has_tags || !self.sides.iter().all(prints_alike)) {
            bail!(
                Usage,
                "combine needs lines of one form: give each input a map, the same group-by, and no tag"
            );
        }
        let is_one_order =
            first.group_by.is_empty() && self.partition_by.is_empty() && !self.sort_by.is_empty();
        if is_one_order && self.parts.is_some_and(|parts| parts > 1) {
            bail!(
                Usage,
                "inputs of several kinds are sorted into one part; for more, sort in a further step"
            );
        }
        Ok(())
    }
}
