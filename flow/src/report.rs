//! What became of each step of a flow, or what would.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use howdah_core::job::{Counters, JobId};
use serde::Serialize;

/// A deeper step is drawn at this depth.
const DEEPEST: usize = 20;

/// What became of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fate {
    /// It would run.
    WillRun,
    /// It ran.
    Ran,
    /// Its mapper is part of another step, which runs.
    Fused,
    /// Its result was there.
    Reused,
    /// Nothing that had to run reads it.
    NotNeeded,
}

/// One step of a [`Report`].
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct StepReport {
    /// Its name.
    pub name: String,
    /// Its inputs, as they were declared.
    pub inputs: Vec<String>,
    /// Its output, as it was declared.
    pub output: Option<String>,
    /// What became of it.
    pub fate: Fate,
    /// Why it runs, or the step that it is fused into.
    pub reason: Option<String>,
    /// How many milliseconds it ran.
    pub millis: Option<u64>,
    /// The counters of its jobs, by their titles, if it ran.
    pub counters: Counters,
}

/// Each step of a flow, after those that it reads. It prints as a line for each.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The job that drove the flow. None if nothing was submitted.
    pub id: Option<JobId>,
    /// The steps.
    pub steps: Vec<StepReport>,
}

impl StepReport {
    fn outcome(&self) -> String {
        let reason =
            self.reason.as_deref().unwrap_or_default().escape_debug().to_string().replace("\\'", "'");
        match self.fate {
            Fate::WillRun => format!("will run: {reason}"),
            Fate::Ran => format!("ran in {:.2} s: {reason}", self.millis.unwrap_or(0) as f64 / 1000.0),
            Fate::Fused => format!("runs inside {reason}"),
            Fate::Reused if self.output.is_some() => "up to date".into(),
            Fate::Reused => "reused".into(),
            Fate::NotNeeded if self.output.is_some() => "not asked for".into(),
            Fate::NotNeeded => "not needed".into(),
        }
    }

    fn heading(&self) -> String {
        self.output
            .as_ref()
            .map_or_else(|| self.name.clone(), |output| format!("{} → {}", self.name, output.escape_debug()))
    }
}

fn lined_up(rows: &[(String, String)]) -> String {
    let width = rows
        .iter()
        .filter(|(_, right)| !right.is_empty())
        .map(|(left, _)| left.chars().count())
        .max()
        .unwrap_or(0);
    rows.iter()
        .map(|(left, right)| format!("{left:width$}  {right}").trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

impl Report {
    /// The step of that name.
    pub fn step(&self, name: &str) -> Option<&StepReport> {
        self.steps.iter().find(|step| step.name == name)
    }

    /// The graph as a tree for each step that no other reads, with what it reads below it.
    pub fn drawing(&self) -> String {
        let steps: BTreeMap<String, &StepReport> =
            self.steps.iter().map(|step| (format!("@{}", step.name), step)).collect();
        let read: BTreeSet<&String> = self.steps.iter().flat_map(|step| &step.inputs).collect();
        let tops =
            self.steps.iter().rev().map(|step| format!("@{}", step.name)).filter(|name| !read.contains(name));
        // Each with the branch that leads to it, and what stands in front of the lines below it.
        let mut pending: Vec<(String, String, String)> =
            tops.map(|name| (name, String::new(), String::new())).collect();
        let (mut rows, mut drawn) = (Vec::new(), BTreeSet::new());
        while let Some((input, branch, indent)) = pending.pop() {
            let step = match steps.get(&input) {
                Some(step) if drawn.insert(&step.name) => step,
                Some(step) => {
                    rows.push((format!("{branch}{}", step.name), "see above".into()));
                    continue;
                }
                None => {
                    rows.push((format!("{branch}{}", input.escape_debug()), String::new()));
                    continue;
                }
            };
            rows.push((branch + &step.heading(), step.outcome()));
            for (from_last, input) in step.inputs.iter().rev().enumerate() {
                let (fork, below) = if from_last == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                let below = if indent.chars().count() < 3 * DEEPEST { below } else { "" };
                pending.push((input.clone(), format!("{indent}{fork}"), format!("{indent}{below}")));
            }
        }
        lined_up(&rows)
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&lined_up(
            &self.steps.iter().map(|step| (step.heading(), step.outcome())).collect::<Vec<_>>(),
        ))
    }
}
