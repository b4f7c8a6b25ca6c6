//! Says what would make a job faster, where its figures show that it would.

use super::profile::Ran;
use crate::base::counters::{
    COMBINE_INPUT_RECORDS, Counters, MAP_OUTPUT_RECORDS, REDUCE_INPUT_RECORDS, REDUCE_OUTPUT_RECORDS,
};
use crate::base::ids::TaskKind;
use crate::contracts::figures::{Advice, Phase};
use crate::contracts::status::{JobStatus, State};
use crate::format::strategies::HumanBytes;
use crate::keys;

/// An ill is named only if it costs this many milliseconds, and this share of the job.
const WORTH_NAMING: (f64, f64) = (250.0, 0.15);
/// A combiner is advised if it would leave at most this share of the records.
const WORTH_COMBINING: f64 = 0.1;

pub(super) struct Evidence<'a> {
    pub status: &'a JobStatus,
    pub counters: &'a Counters,
    pub all: &'a [Ran<'a>],
    pub millis: f64,
    pub keys: &'a [(String, f64)],
}

pub(super) fn advice(evidence: &Evidence<'_>) -> Vec<Advice> {
    let found = [
        ("uncut-file", evidence.uncut_file()),
        ("no-combiner", evidence.no_combiner()),
        ("extra-passes", evidence.extra_passes()),
        ("hot-key", evidence.hot_key()),
        ("few-reducers", evidence.few_reducers()),
    ];
    found.into_iter().filter_map(|(ill, text)| Some(Advice { ill: ill.into(), text: text? })).collect()
}

fn seconds(millis: f64) -> String {
    format!("{:.1} s", millis / 1000.0)
}

impl<'a> Evidence<'a> {
    /// The attempts that count, or may yet.
    fn of_kind(&self, kind: TaskKind) -> impl Iterator<Item = &'a Ran<'a>> + Clone + use<'a> {
        self.all
            .iter()
            .filter(move |own| own.kind() == kind && matches!(own.state, State::Succeeded | State::Running))
    }

    fn matters(&self, millis: f64) -> bool {
        millis >= WORTH_NAMING.0 && millis >= WORTH_NAMING.1 * self.millis
    }

    /// The most attempts that ran at once.
    fn busiest(&self) -> usize {
        let mut changes: Vec<_> =
            self.all.iter().flat_map(|own| [(own.started, 1), (own.finished, -1)]).collect();
        changes.sort_unstable();
        changes.iter().fold((0, 1), |(now, most), (_, change)| (now + change, i64::max(most, now + change))).1
            as usize
    }

    fn cores(&self) -> usize {
        self.all
            .iter()
            .filter_map(|own| Some(usize::from(own.figures?.cores)))
            .fold(self.busiest(), usize::max)
    }

    /// The longest attempt of a kind, and how much sooner its phase would end with the work spread over `slots`.
    fn longest(&self, kind: TaskKind, slots: usize) -> Option<(&'a Ran<'a>, f64)> {
        let longest = self.of_kind(kind).max_by_key(|own| own.millis())?;
        let work: u64 = self.of_kind(kind).map(Ran::millis).sum();
        Some((longest, longest.millis() as f64 - work as f64 / slots as f64))
    }

    pub fn reducer_skew(&self) -> Option<f64> {
        let sizes: Vec<u64> =
            self.of_kind(TaskKind::Reduce).map(|own| Some(own.figures?.bytes)).collect::<Option<_>>()?;
        let (largest, total) = (*sizes.iter().max()? as f64, sizes.iter().sum::<u64>() as f64);
        (sizes.len() > 1 && total > 0.0).then(|| largest * sizes.len() as f64 / total)
    }

    fn uncut_file(&self) -> Option<String> {
        let (map, gain) = self.longest(TaskKind::Map, self.cores())?;
        let (reason, file) = (map.figures?.details.as_ref()?.uncut.as_ref()?, map.input?);
        self.matters(gain).then(|| {
            format!(
                "One task spent {} on all of {} while other cores were idle, as it cannot be split: {reason}. \
                 Store it as many files, or as plain lines, which `howdah mr FILE -o FOLDER` writes.",
                seconds(map.millis() as f64),
                file.path.as_str().escape_debug()
            )
        })
    }

    fn no_combiner(&self) -> Option<String> {
        let total = |counter| self.counters.total(counter) as f64;
        let (shuffled, reduced) = (total(REDUCE_INPUT_RECORDS), total(REDUCE_OUTPUT_RECORDS));
        // At worst, every map has every key that the reducers give. But they may have dropped most.
        let distinct: Vec<f64> =
            self.of_kind(TaskKind::Map).filter_map(|own| Some(own.figures?.distinct_keys.into())).collect();
        let of_a_map = distinct.iter().sum::<f64>() / distinct.len() as f64;
        let left = reduced.max(of_a_map) * self.status.profile.maps as f64 / shuffled;
        let reducing = self.longest(TaskKind::Reduce, 1)?.0.millis() as f64;
        let is_whole = self.status.state == State::Succeeded && shuffled == total(MAP_OUTPUT_RECORDS);
        let is_ill =
            is_whole && total(COMBINE_INPUT_RECORDS) == 0.0 && of_a_map > 0.0 && left <= WORTH_COMBINING;
        (is_ill && self.matters(reducing)).then(|| {
            format!(
                "The reducers took {} to make {reduced} records of {shuffled}. If they only sum, count or the like, a \
                 combiner would leave about {:.0}% of that to shuffle: add `-combiner CMD` to streaming or \
                 `--combine CMD` to mr, or use reduce_by_key in Python.",
                seconds(reducing),
                (100.0 * left).ceil()
            )
        })
    }

    fn extra_passes(&self) -> Option<String> {
        let reducers = self.of_kind(TaskKind::Reduce);
        let at_once = self.busiest().min(reducers.clone().count()).max(1);
        let lost = reducers.clone().map(|own| own.spent(Phase::ExtraPasses)).sum::<f64>() / at_once as f64;
        let largest = reducers.filter_map(|own| Some(own.figures?.bytes)).max()?;
        // A merge reads a few dozen kilobytes of each run at a time, so its memory need only grow with the root.
        let enough =
            (((largest as f64).sqrt() as u64 * self.cores() as u64) >> 8).next_power_of_two().max(64);
        self.matters(lost).then(|| {
            format!(
                "Extra merge passes took {}, as the memory budget is small for a reducer's {}. Raise it, to at least \
                 -D {}={enough}m.",
                seconds(lost),
                HumanBytes(largest),
                keys::MEMORY
            )
        })
    }

    /// The key that is too much for a fair share of `parts` reducers.
    fn key_above(&self, parts: usize) -> Option<&(String, f64)> {
        let is_shuffled_whole = self.counters.total(COMBINE_INPUT_RECORDS) == 0;
        self.keys.first().filter(|(_, share)| is_shuffled_whole && share * parts as f64 >= 0.9)
    }

    fn hot_key(&self) -> Option<String> {
        let parts = self.status.profile.reduces;
        let (key, share) = self.key_above(parts).filter(|_| parts > 1)?;
        let (reducer, gain) = self.longest(TaskKind::Reduce, parts.min(self.cores()))?;
        (self.matters(gain) && self.reducer_skew().is_none_or(|skew| skew >= 1.4)).then(|| {
            format!(
                "The key `{key}` has {:.0}% of the records, so {} ran for {} while others had ended. More reducers will \
                 not help. Leave that key out or shorten its records in the mapper, or add a combiner.",
                100.0 * share,
                reducer.attempt.task().short(),
                seconds(reducer.millis() as f64)
            )
        })
    }

    fn few_reducers(&self) -> Option<String> {
        let (parts, cores) = (self.status.profile.reduces, self.cores());
        let (reducer, gain) = self.longest(TaskKind::Reduce, cores).filter(|_| 2 * parts <= cores)?;
        if self.all.iter().any(|own| own.figures.is_some_and(|figures| figures.has_fixed_parts)) {
            return None;
        }
        // What more reducers would share out: the engine merges on all cores already.
        let own_work = reducer.figures.map_or(1.0, |figures| match figures.is_parallel {
            true => 0.0,
            false => reducer.spent(Phase::Code) / reducer.millis().max(1) as f64,
        });
        (self.matters(gain * own_work) && self.key_above(2 * parts).is_none()).then(|| {
            format!(
                "{} worked for {} while {} of {cores} cores had little to do. If the output may have more parts, raise \
                 `--parts` if you set it, or use -D {}={cores}.",
                if parts == 1 { "One reducer".into() } else { format!("{parts} reducers") },
                seconds(reducer.millis() as f64),
                cores - parts,
                keys::REDUCES
            )
        })
    }
}
