//! Says why a step must run, from what its last result rested on.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use crate::digest::Digest;
use crate::files::Stamped;
use crate::settings::Parts;

const MOST_NAMED: usize = 3;

/// What a step's last result rested on.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub name: Digest,
    parts: Parts,
    /// The name of the result of each step that it read.
    sources: BTreeMap<String, Digest>,
    /// Short sums of each input file's path and stamp. They serve reasons alone.
    files: Vec<(u64, u64)>,
    /// Sums up its output's path and files, as it left them.
    pub output: Option<Digest>,
}

impl Receipt {
    pub fn new<'a>(
        name: Digest,
        parts: Parts,
        sources: BTreeMap<String, Digest>,
        files: impl Iterator<Item = &'a Stamped>,
        output: Option<Digest>,
    ) -> Self {
        let sum = |text: &str| XxHash3_128::oneshot(text.as_bytes()) as u64;
        let files = files.map(|file| (sum(file.status.path.as_str()), sum(&file.stamp))).collect();
        Self { name, parts, sources, files, output }
    }
}

pub fn why(last: &Receipt, now: &Receipt) -> String {
    let names: BTreeSet<&String> = last.parts.keys().chain(now.parts.keys()).collect();
    let changed = names.into_iter().filter(|&name| last.parts.get(name) != now.parts.get(name));
    let (forced, changed): (Vec<_>, Vec<_>) = changed.partition(|name| name.starts_with("--"));
    let mut reasons: Vec<String> = forced.into_iter().cloned().collect();
    // Another command names other programs, which is no news.
    let is_redefined = changed.iter().any(|name| *name == "its definition");
    let is_news =
        |name: &&String| !is_redefined || last.parts.contains_key(*name) && now.parts.contains_key(*name);
    reasons.extend(changed.into_iter().filter(is_news).map(|name| format!("{name} changed")));
    let sources = now.sources.iter().filter(|&(step, name)| last.sources.get(step) != Some(name));
    reasons.extend(sources.map(|(step, _)| format!("@{step} changed")));
    if reasons.len() > MOST_NAMED + 1 {
        let more = reasons.split_off(MOST_NAMED).len();
        reasons.push(format!("{more} more changes"));
    }
    reasons.extend(files_changed(last, now));
    if reasons.is_empty() { "the order of its inputs changed".into() } else { reasons.join(", ") }
}

fn files_changed(last: &Receipt, now: &Receipt) -> Option<String> {
    let [before, after] =
        [last, now].map(|receipt| receipt.files.iter().copied().collect::<BTreeMap<_, _>>());
    let counts = [
        (after.keys().filter(|path| !before.contains_key(path)).count(), "new"),
        (
            after.iter().filter(|&(path, stamp)| before.get(path).is_some_and(|old| old != stamp)).count(),
            "changed",
        ),
        (before.keys().filter(|path| !after.contains_key(path)).count(), "removed"),
    ];
    let total: usize = counts.iter().map(|(count, _)| count).sum();
    let words: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, kind)| format!("{count} {kind}"))
        .collect();
    let of_all = if after.is_empty() { String::new() } else { format!(" of {}", after.len()) };
    (total > 0).then(|| format!("{} file{}{of_all}", words.join(" and "), if total == 1 { "" } else { "s" }))
}
