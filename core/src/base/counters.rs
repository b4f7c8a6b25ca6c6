//! A job's counters, under Hadoop's names.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::messages::warn;

/// Totals by group and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters(BTreeMap<String, BTreeMap<String, i64>>);

/// A counter that the engine keeps: its group's class and title, its name and its title.
#[derive(Clone, Copy)]
pub(crate) struct Builtin((&'static str, &'static str), &'static str, &'static str);

const TASK: (&str, &str) = ("org.apache.hadoop.mapreduce.TaskCounter", "Map-Reduce Framework");
const JOB: (&str, &str) = ("org.apache.hadoop.mapreduce.JobCounter", "Job Counters");
const INPUT: (&str, &str) =
    ("org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter", "File Input Format Counters");
const OUTPUT: (&str, &str) =
    ("org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter", "File Output Format Counters");
const STORAGE: (&str, &str) = ("org.apache.hadoop.mapreduce.FileSystemCounter", "File System Counters");

macro_rules! builtins {
    ($($group:ident $name:ident $title:literal,)*) => {
        $(pub(crate) const $name: Builtin = Builtin($group, stringify!($name), $title);)*
        /// In the order in which Hadoop prints them.
        const BUILTINS: &[Builtin] = &[$($name),*];
    };
}

builtins! {
    JOB NUM_FAILED_MAPS "Failed map tasks",
    JOB NUM_FAILED_REDUCES "Failed reduce tasks",
    JOB TOTAL_LAUNCHED_MAPS "Launched map tasks",
    JOB TOTAL_LAUNCHED_REDUCES "Launched reduce tasks",
    JOB MILLIS_MAPS "Total time spent by all map tasks (ms)",
    JOB MILLIS_REDUCES "Total time spent by all reduce tasks (ms)",
    TASK MAP_INPUT_RECORDS "Map input records",
    TASK MAP_OUTPUT_RECORDS "Map output records",
    TASK MAP_SKIPPED_RECORDS "Map skipped records",
    TASK MAP_OUTPUT_BYTES "Map output bytes",
    TASK MAP_OUTPUT_MATERIALIZED_BYTES "Map output materialized bytes",
    TASK COMBINE_INPUT_RECORDS "Combine input records",
    TASK COMBINE_OUTPUT_RECORDS "Combine output records",
    TASK REDUCE_INPUT_GROUPS "Reduce input groups",
    TASK REDUCE_SHUFFLE_BYTES "Reduce shuffle bytes",
    TASK REDUCE_INPUT_RECORDS "Reduce input records",
    TASK REDUCE_OUTPUT_RECORDS "Reduce output records",
    TASK SPILLED_RECORDS "Spilled Records",
    TASK SHUFFLED_MAPS "Shuffled Maps",
    INPUT BYTES_READ "Bytes Read",
    OUTPUT BYTES_WRITTEN "Bytes Written",
}

/// The counters of the launched attempts at a kind of task, of the failed ones, and of their time.
pub(crate) fn of_attempts(kind: super::ids::TaskKind) -> [Builtin; 3] {
    match kind {
        super::ids::TaskKind::Map => [TOTAL_LAUNCHED_MAPS, NUM_FAILED_MAPS, MILLIS_MAPS],
        super::ids::TaskKind::Reduce => [TOTAL_LAUNCHED_REDUCES, NUM_FAILED_REDUCES, MILLIS_REDUCES],
    }
}

const MOST_WARNINGS: usize = 10;

impl Counters {
    /// The group in which tasks count what the user must be told. Each name is a warning's text.
    #[doc(hidden)]
    pub const WARNINGS: &str = "Howdah Warnings";

    /// Prints the first few of the [`WARNINGS`](Self::WARNINGS).
    #[doc(hidden)]
    pub fn print_warnings(&self) {
        self.warnings().into_iter().for_each(warn);
    }

    fn warnings(&self) -> Vec<String> {
        let mut all = self.iter().filter(|&(group, ..)| group == Self::WARNINGS);
        let line =
            |(_, text, times)| if times > 1 { format!("{text} ({times} times)") } else { String::from(text) };
        let mut lines: Vec<_> = all.by_ref().take(MOST_WARNINGS).map(line).collect();
        if let left @ 1.. = all.count() {
            lines.push(format!("and {left} more, in the counters of the group `{}`", Self::WARNINGS));
        }
        lines
    }

    /// Adds to a counter, wrapping as Hadoop does.
    pub fn add(&mut self, group: &str, name: &str, amount: i64) {
        let total = self.0.entry(group.to_owned()).or_default().entry(name.to_owned()).or_default();
        *total = total.wrapping_add(amount);
    }

    /// Adds every counter of `other`.
    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(group, name, amount)| self.add(group, name, amount));
    }

    /// A counter's total. Hadoop's own counters also answer to their printed titles.
    pub fn get(&self, group: &str, name: &str) -> Option<i64> {
        let titled = self.iter().find(|&(own_group, own_name, _)| {
            let (_, group_title, title) = titles(own_group, own_name);
            let is_old_name = own_group == TASK.0 && group == "org.apache.hadoop.mapred.Task$Counter";
            (group == own_group || group == group_title || is_old_name) && (name == own_name || name == title)
        });
        self.0.get(group).and_then(|names| names.get(name).copied()).or(titled.map(|(_, _, total)| total))
    }

    /// Each counter's group, name and total.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        self.0.iter().flat_map(|(group, names)| names.iter().map(|(name, &total)| (&**group, &**name, total)))
    }

    /// As [`iter`](Self::iter), with the titles and in the order of the closing report.
    pub fn titled(&self) -> Vec<(&str, String, i64)> {
        let mut rows: Vec<_> = self.iter().map(|(group, name, total)| (titles(group, name), total)).collect();
        rows.sort();
        rows.into_iter().map(|((_, group, title), total)| (group, title, total)).collect()
    }

    pub(crate) fn count(&mut self, Builtin(group, name, _): Builtin, amount: u64) {
        self.add(group.0, name, amount as i64);
    }

    pub(crate) fn total(&self, Builtin(group, name, _): Builtin) -> u64 {
        self.0.get(group.0).and_then(|names| names.get(name)).map_or(0, |&total| total as u64)
    }

    /// Counts bytes for the format and for the file system of `scheme`.
    pub(crate) fn count_bytes(&mut self, counter: Builtin, scheme: &str, bytes: u64) {
        self.count(counter, bytes);
        self.add(STORAGE.0, &format!("{}_{}", scheme.to_uppercase(), counter.1), bytes as i64);
    }
}

/// A counter's rank in the report, its group's title and its own.
fn titles<'a>(group: &'a str, name: &str) -> (usize, &'a str, String) {
    if let Some((scheme, verb)) = name.split_once("_BYTES_").filter(|_| group == STORAGE.0) {
        return (0, STORAGE.1, format!("{scheme}: Number of bytes {}", verb.to_lowercase()));
    }
    match BUILTINS.iter().position(|known| known.0.0 == group && known.1 == name) {
        Some(index) => (1 + index, BUILTINS[index].0.1, BUILTINS[index].2.to_owned()),
        None => (usize::MAX, group, name.to_owned()),
    }
}

/// Hadoop's closing report, which scripts parse.
impl Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.titled();
        write!(f, "Counters: {}", rows.len())?;
        let mut heading = None;
        for (group, title, total) in rows {
            if heading.replace(group) != Some(group) {
                write!(f, "\n\t{group}")?;
            }
            write!(f, "\n\t\t{title}={total}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_past_the_limit_are_counted() {
        let mut counters = Counters::default();
        ('a'..='j').for_each(|text| counters.add(Counters::WARNINGS, &text.to_string(), 1));
        assert_eq!(counters.warnings().concat(), "abcdefghij");
        counters.add(Counters::WARNINGS, "k", 1);
        assert!(counters.warnings().concat().starts_with("abcdefghijand 1 more"));
    }
}
