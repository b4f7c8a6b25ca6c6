//! Lists a cache, and holds it to its size.

use std::collections::BTreeSet;

use howdah_core::Result;
use howdah_core::fs::FileStatus;
use howdah_core::job::now;
use serde::Serialize;

use super::turn::Standing;
use super::{Cache, Entry, MAX_SIZE, SEAL, Seal, USED};
use crate::digest::Digest;

const USUAL_MAX_SIZE: u64 = 10 << 30;
/// Reading every seal is slow, so a run that keeps less than this share of the limit leaves it to a later one.
const SMALL_SHARE: u64 = 1000;
const MILLIS_BETWEEN_PRUNINGS: u64 = 600_000;
/// What is known of a flow is dropped once it has not run for 90 days. Its steps then run once more.
const IDLE_MILLIS: u64 = 90 * 24 * 3_600_000;
const PRUNED: &str = "pruned";

/// One result in a cache.
#[derive(Serialize)]
#[non_exhaustive]
pub struct KeptResult {
    /// The digest that names it.
    pub name: String,
    /// The flow that made it. It is empty, as the step is, if it was never finished.
    pub flow: String,
    /// Its step.
    pub step: String,
    /// `result`, `map output` or `unfinished`.
    pub kind: &'static str,
    /// Its size.
    pub bytes: u64,
    /// When it was last made or reused, in milliseconds since 1970.
    pub used: u64,
    /// Whether a running flow needs it.
    pub is_in_use: bool,
    #[serde(skip)]
    entry: Entry,
    #[serde(skip)]
    seal: Option<Seal>,
}

/// What a pruning did.
#[derive(Default, Serialize)]
#[non_exhaustive]
pub struct Pruned {
    /// How many results it removed.
    pub removed: usize,
    /// Their size.
    pub freed: u64,
    /// The size of those that stay.
    pub left: u64,
    /// How many it spared for running flows.
    pub in_use: usize,
}

/// The names that running flows need. None means that any may be.
struct Needs(Option<BTreeSet<Digest>>);

impl Needs {
    fn hold(&self, name: &str) -> bool {
        self.0.as_ref().is_none_or(|names| names.contains(name))
    }
}

impl Cache {
    /// `howdah.cache.max-size`.
    pub fn max_size(&self) -> Result<u64> {
        Ok(self.context.conf().size(MAX_SIZE)?.unwrap_or(USUAL_MAX_SIZE))
    }

    fn needs(&self) -> Result<Needs> {
        let mut all = BTreeSet::new();
        for flow in self.list(&self.root.join("flows"))?.iter().filter(|flow| flow.is_folder()) {
            match self.standing(&flow.path)?.1 {
                Standing::Held(Some(names)) => all.extend(names),
                Standing::Held(None) => return Ok(Needs(None)),
                Standing::Free => {}
            }
        }
        Ok(Needs(Some(all)))
    }

    /// All that it holds, the least recently used first.
    pub fn kept(&self) -> Result<Vec<KeptResult>> {
        let mut kept = Vec::new();
        for named in self.list(&self.results())?.iter().filter(|named| named.is_folder()) {
            for folder in self.list(&named.path)?.into_iter().filter(FileStatus::is_folder) {
                kept.push(self.describe(named.path.name(), Entry(folder.path))?);
            }
        }
        let needs = self.needs()?;
        kept.iter_mut().for_each(|own| own.is_in_use = needs.hold(&own.name));
        kept.sort_by_key(|own| own.used);
        Ok(kept)
    }

    fn describe(&self, name: &str, entry: Entry) -> Result<KeptResult> {
        let marks = self.list(&entry.0)?.into_iter().filter(|file| [SEAL, USED].contains(&file.path.name()));
        let seal: Option<Seal> = self.read(&entry.0.join(SEAL))?;
        let (flow, step, kind, bytes) = match &seal {
            Some(Seal { flow, step, pieces, bytes, .. }) => {
                (flow.clone(), step.clone(), if pieces.is_empty() { "result" } else { "map output" }, *bytes)
            }
            None => (String::new(), String::new(), "unfinished", self.bytes_in(&entry)?),
        };
        let used = marks.map(|file| file.modified).max().filter(|_| seal.is_some()).unwrap_or(0);
        Ok(KeptResult { name: name.into(), flow, step, kind, bytes, used, is_in_use: false, entry, seal })
    }

    /// Removes what is unfinished, and the least recently used until `most` bytes are left. Running flows keep theirs.
    pub fn prune(&self, most: u64) -> Result<Pruned> {
        let (storage, kept) = (self.context.storage(), self.kept()?);
        let mut pruned = Pruned { left: kept.iter().map(|own| own.bytes).sum(), ..Pruned::default() };
        let mut doomed = Vec::new();
        for own in kept {
            match own.seal.is_none() || pruned.left > most || most == 0 {
                true if own.is_in_use => pruned.in_use += 1,
                true => {
                    pruned.left -= own.bytes;
                    self.unseal(&own.entry)?;
                    doomed.push(own);
                }
                false => {}
            }
        }
        self.forget_idle_flows()?;
        // A run that has begun since the first look has either said so by now, or can no longer find these.
        let needs = if doomed.is_empty() { return Ok(pruned) } else { self.needs()? };
        for own in doomed {
            if needs.hold(&own.name) {
                own.seal.iter().try_for_each(|seal| self.seal(&own.entry, seal))?;
                (pruned.left, pruned.in_use) = (pruned.left + own.bytes, pruned.in_use + 1);
                continue;
            }
            self.remove(&own.entry)?;
            // It stays if it holds another result.
            drop(storage.delete(&self.results().join(&own.name), false));
            (pruned.freed, pruned.removed) = (pruned.freed + own.bytes, pruned.removed + 1);
        }
        Ok(pruned)
    }

    /// A `--force` is never forgotten, or the results from before it would count again.
    fn forget_idle_flows(&self) -> Result<()> {
        for flow in self.list(&self.root.join("flows"))?.iter().filter(|flow| flow.is_folder()) {
            let is_old = |note: &FileStatus| {
                note.path.name() != "forced"
                    && (note.is_folder() || now().saturating_sub(note.modified) > IDLE_MILLIS)
            };
            if Some(self.list(&flow.path)?)
                .is_some_and(|notes| notes.iter().all(is_old) && !notes.iter().all(FileStatus::is_folder))
            {
                self.context.storage().delete(&flow.path, true)?;
            }
        }
        Ok(())
    }

    /// Prunes after a run that has kept `added` bytes, if it is time.
    pub(crate) fn hold_to_size(&self, added: u64) -> Result<()> {
        let (most, mark) = (self.max_size()?, self.root.join(PRUNED));
        let last: u64 = self.read(&mark)?.unwrap_or(0);
        if added >= most / SMALL_SHARE || now().abs_diff(last) > MILLIS_BETWEEN_PRUNINGS {
            self.prune(most)?;
            self.write(&mark, &now())?;
        }
        Ok(())
    }
}
