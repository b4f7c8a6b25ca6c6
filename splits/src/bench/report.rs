//! The figures, what follows from them, and their tables.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use indicatif::HumanBytes;
use serde::Serialize;

use super::cluster::Cluster;
use super::timeline::Timeline;
use crate::text::counted;
use crate::text::table;

/// Fewer runs say too little about the noise.
const LEAST_RUNS: usize = 3;
/// A smaller gain is no reason to change a setting, however steady the runs.
const LEAST_GAIN: f64 = 0.03;

/// The times of several runs.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Spread {
    /// The middle one.
    pub median: f64,
    /// The fastest.
    pub least: f64,
    /// The slowest.
    pub most: f64,
    /// All of them, ascending.
    pub runs: Vec<f64>,
}

impl Spread {
    /// `runs` ascend, and there is at least one.
    pub(super) fn of(runs: Vec<f64>) -> Self {
        let median = f64::midpoint(runs[(runs.len() - 1) / 2], runs[runs.len() / 2]);
        Self { median, least: runs[0], most: runs[runs.len() - 1], runs }
    }

    /// Every run is faster than every one of `other`'s, and the medians are further apart than either's runs.
    fn clearly_beats(&self, other: &Self) -> bool {
        let noise = (self.most - self.least).max(other.most - other.least).max(other.median * LEAST_GAIN);
        self.runs.len() >= LEAST_RUNS && self.most < other.least && other.median - self.median > noise
    }
}

/// What was measured under one strategy and size.
#[derive(Serialize)]
pub struct Row {
    /// The strategy's name, then the size if it was told one.
    pub name: String,
    /// The keys that give a job these splits.
    pub settings: BTreeMap<&'static str, String>,
    /// Other strategies and sizes that gave the same splits, and so have no row.
    pub same_splits: Vec<String>,
    /// Listing the input and planning, timed once.
    pub planning_seconds: f64,
    /// The number of splits.
    pub splits: usize,
    /// The largest split over the mean, in stored bytes.
    pub skew: f64,
    /// The share of the bytes that each split's first host holds, if storage names hosts.
    pub locality: Option<f64>,
    /// Bytes read beyond the input's size.
    pub bytes_read_twice: u64,
    /// How long the maps go on after the first slot runs out of work.
    pub idle_tail_seconds: f64,
    /// The whole job.
    pub wall_seconds: Spread,
    /// Whether each run's output holds the same records as the very first run's.
    pub agrees: bool,
    /// The same on the simulated cluster, if there is one.
    pub simulated: Option<Simulated>,
    #[serde(skip)]
    pub(super) timeline: Timeline,
}

/// What the measured tasks would take on the simulated cluster.
#[derive(Serialize)]
pub struct Simulated {
    /// The whole job.
    pub wall_seconds: f64,
    /// How long the maps go on after the first slot runs out of work.
    pub idle_tail_seconds: f64,
    /// The share of the bytes that is read where it lies.
    pub locality: f64,
    /// What the same model says of this machine.
    pub predicted_here_seconds: f64,
    /// That over the measured median, less one.
    pub prediction_error: f64,
    #[serde(skip)]
    pub(super) timeline: Timeline,
}

/// The result of a [`Bench`](crate::Bench). It displays as tables and conclusions.
#[derive(Serialize)]
pub struct Report {
    job: String,
    files: usize,
    bytes: u64,
    simulated_cluster: Option<Cluster>,
    /// The first is the job as it stands.
    pub rows: Vec<Row>,
    /// Whether every row agrees.
    pub outputs_agree: bool,
    /// The settings of a row that beats the first by more than the noise, if one does.
    pub recommended: Option<BTreeMap<&'static str, String>>,
    /// What follows from the figures, in sentences.
    pub conclusions: Vec<String>,
}

pub fn seconds(time: f64) -> String {
    if time < 1.0 { format!("{:.1} ms", time * 1000.0) } else { format!("{time:.2} s") }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

impl Report {
    pub(super) fn new(
        job: String,
        files: usize,
        bytes: u64,
        simulated_cluster: Option<Cluster>,
        rows: Vec<Row>,
    ) -> Self {
        let outputs_agree = rows.iter().all(|row| row.agrees);
        let (advice, recommended) = match simulated_cluster {
            _ if !outputs_agree => (vec![disagreement(&rows)], None),
            Some(_) => (simulated_advice(&rows), None),
            None => measured_advice(&rows),
        };
        let conclusions =
            outputs_agree.then(|| "All outputs agree.".into()).into_iter().chain(advice).collect();
        Self { job, files, bytes, simulated_cluster, rows, outputs_agree, recommended, conclusions }
    }

    pub(super) fn heading(&self) -> String {
        let first = &self.rows[0];
        let files = counted(self.files, "file");
        let slots = counted(first.timeline.slots, "slot");
        let runs = counted(first.wall_seconds.runs.len(), "run");
        format!("Measured: {} on {files}, {}; {slots}, {runs} each", self.job, HumanBytes(self.bytes))
    }

    pub(super) fn simulated_heading(&self) -> Option<String> {
        let Cluster { nodes, slots, start_up_seconds, remote_seconds_per_gib } = self.simulated_cluster?;
        let nodes = counted(nodes, "node");
        let slots = counted(slots, "slot");
        Some(format!(
            "Simulated: {nodes} of {slots}, {start_up_seconds} s to start a task, \
             {remote_seconds_per_gib} s to fetch a GiB"
        ))
    }

    pub(super) fn measured_cells(&self) -> Vec<[String; 9]> {
        let titles =
            ["STRATEGY", "PLANNING", "SPLITS", "SKEW", "LOCAL", "READ TWICE", "IDLE TAIL", "WALL", "SPREAD"];
        let cells = |row: &Row| {
            let wall = &row.wall_seconds;
            [
                row.name.clone(),
                seconds(row.planning_seconds),
                row.splits.to_string(),
                format!("{:.2}", row.skew),
                row.locality.map_or_else(|| "-".into(), percent),
                HumanBytes(row.bytes_read_twice).to_string(),
                seconds(row.idle_tail_seconds),
                seconds(wall.median),
                format!("{} to {}", seconds(wall.least), seconds(wall.most)),
            ]
        };
        [titles.map(String::from)].into_iter().chain(self.rows.iter().map(cells)).collect()
    }

    pub(super) fn simulated_cells(&self) -> Vec<[String; 6]> {
        let titles = ["STRATEGY", "SIM. LOCAL", "SIM. IDLE TAIL", "SIM. WALL", "PREDICTED HERE", "ERROR"];
        let cells = |(row, simulated): (&Row, &Simulated)| {
            [
                row.name.clone(),
                percent(simulated.locality),
                seconds(simulated.idle_tail_seconds),
                seconds(simulated.wall_seconds),
                seconds(simulated.predicted_here_seconds),
                format!("{:+.0}%", simulated.prediction_error * 100.0),
            ]
        };
        [titles.map(String::from)].into_iter().chain(simulated(&self.rows).map(cells)).collect()
    }

    /// The candidates that have no row, with the row that stands for them.
    pub(super) fn notes_on_same_splits(&self) -> impl Iterator<Item = String> {
        let shared = self.rows.iter().filter(|row| !row.same_splits.is_empty());
        shared.map(|row| format!("The same splits as {}: {}.", row.name, row.same_splits.join(", ")))
    }
}

fn simulated(rows: &[Row]) -> impl Iterator<Item = (&Row, &Simulated)> {
    rows.iter().filter_map(|row| Some((row, row.simulated.as_ref()?)))
}

fn options(row: &Row) -> String {
    Vec::from_iter(row.settings.iter().map(|(key, value)| format!("-D {key}={value}"))).join(" ")
}

fn disagreement(rows: &[Row]) -> String {
    let names = Vec::from_iter(rows.iter().filter(|row| !row.agrees).map(|row| row.name.as_str())).join(", ");
    format!(
        "The output differs from the first run's under: {names}. Nothing is recommended. \
         `howdah splits verify` tests the splits, and `howdah check` the job."
    )
}

fn measured_advice(rows: &[Row]) -> (Vec<String>, Option<BTreeMap<&'static str, String>>) {
    let now = &rows[0];
    let wall = |row: &Row| row.wall_seconds.median;
    let better = rows.iter().filter(|row| row.wall_seconds.clearly_beats(&now.wall_seconds));
    let best = better.min_by(|a, b| wall(a).total_cmp(&wall(b)));
    let advice = match best {
        Some(best) => {
            format!(
                "Use {}, at {:.2}× the speed of {}: {}",
                best.name,
                wall(now) / wall(best),
                now.name,
                options(best)
            )
        }
        None if now.wall_seconds.runs.len() < LEAST_RUNS => {
            format!("Nothing is recommended: it takes {LEAST_RUNS} runs to see the noise.")
        }
        None => format!("Keep {}: nothing is faster by more than the noise.", now.name),
    };
    let remarks = best.into_iter().flat_map(|best| [Some(reason(best, now)), ties(best, rows)]);
    let remarks = remarks.chain(best.is_none().then(|| ties(now, rows))).flatten();
    ([advice].into_iter().chain(remarks).collect(), best.map(|best| best.settings.clone()))
}

/// The measured thing that accounts for most of what `best` gains.
fn reason(best: &Row, now: &Row) -> String {
    let gain = now.wall_seconds.median - best.wall_seconds.median;
    let (planning, idle) =
        (now.planning_seconds - best.planning_seconds, now.idle_tail_seconds - best.idle_tail_seconds);
    let cause = match () {
        _ if idle >= gain / 3.0 && idle >= planning => {
            format!(
                "cores are idle for {:.2} s at the end of the maps, and not {:.2} s",
                best.idle_tail_seconds, now.idle_tail_seconds
            )
        }
        _ if planning >= gain / 3.0 => {
            format!("it plans in {:.2} s, and not {:.2} s", best.planning_seconds, now.planning_seconds)
        }
        _ if best.splits < now.splits => format!("it starts {} tasks, and not {}", best.splits, now.splits),
        _ if best.splits > now.splits => {
            format!("it has {} smaller tasks, and not {}", best.splits, now.splits)
        }
        _ => format!("its largest split is {:.1}× the mean, against {:.1}×", best.skew, now.skew),
    };
    format!("The likely reason: {cause}.")
}

fn ties(row: &Row, rows: &[Row]) -> Option<String> {
    let is_tied = |own: &&Row| own.name != row.name && !row.wall_seconds.clearly_beats(&own.wall_seconds);
    let names: Vec<_> = rows.iter().filter(is_tied).map(|own| own.name.as_str()).collect();
    let knows_noise = row.wall_seconds.runs.len() >= LEAST_RUNS;
    (knows_noise && !names.is_empty())
        .then(|| format!("Within the noise of {}: {}.", row.name, names.join(", ")))
}

fn simulated_advice(rows: &[Row]) -> Vec<String> {
    let mut errors: Vec<f64> = simulated(rows).map(|(_, it)| it.prediction_error.abs()).collect();
    errors.sort_by(f64::total_cmp);
    let Some((row, _)) = simulated(rows).min_by(|a, b| a.1.wall_seconds.total_cmp(&b.1.wall_seconds)) else {
        return Vec::new();
    };
    let errors = Spread::of(errors);
    let typical = percent(errors.median);
    let worst = percent(errors.most);
    vec![
        format!(
            "The model misses this machine's real runs by {typical} at the median, and {worst} at worst."
        ),
        format!("The fastest in the simulation is {}: {}", row.name, options(row)),
    ]
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", self.heading(), table(self.measured_cells()))?;
        self.notes_on_same_splits().try_for_each(|line| writeln!(f, "{line}"))?;
        if let Some(heading) = self.simulated_heading() {
            writeln!(f, "\n{heading}\n{}", table(self.simulated_cells()))?;
        }
        write!(f, "\n{}", self.conclusions.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_difference_beyond_the_noise_counts() {
        let beats = |new: &[f64], old: &[f64]| Spread::of(new.into()).clearly_beats(&Spread::of(old.into()));
        assert!(beats(&[1.0, 1.1, 1.2], &[1.9, 2.0, 2.1]));
        assert!(!beats(&[1.9, 2.0, 2.1], &[1.0, 1.1, 1.2]), "slower");
        assert!(!beats(&[1.0, 1.1, 1.95], &[1.9, 2.0, 2.1]), "the runs overlap");
        assert!(!beats(&[1.0, 1.7, 1.8], &[1.9, 2.0, 2.1]), "the gap is within the spread");
        assert!(!beats(&[1.98, 1.98, 1.98], &[2.0, 2.0, 2.0]), "too small to matter");
        assert!(!beats(&[1.0, 1.0], &[2.0, 2.0]), "too few runs");
    }
}
