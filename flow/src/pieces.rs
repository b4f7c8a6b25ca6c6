//! Tells each map task of one job which output is kept already, and seals what the tasks add.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use howdah_core::for_flows::{Piece, Pieces};
use howdah_core::format::Split;
use howdah_core::fs::FsPath;
use howdah_core::job::{State, TaskEvent, TaskKind};
use howdah_core::{Context, Result};

use crate::cache::{Cache, Entry, Seal};
use crate::digest::{self, Digest};
use crate::files::{Contents, Stamped, contents};
use crate::plan::Recipe;

/// The pieces of one recipe.
struct Shelf {
    /// The file of each piece that is as it was sealed.
    kept: HashMap<Digest, (FsPath, Entry)>,
    /// Where this job's tasks write.
    new: Entry,
    /// The name of the piece that each of them may write, by its number.
    expected: HashMap<usize, Digest>,
    seal: Seal,
}

pub struct Keeper {
    context: Context,
    cache: Cache,
    shelves: BTreeMap<Digest, Shelf>,
    /// The entry that each task reads from, by its number.
    read: HashMap<usize, Entry>,
    /// Whose pieces they are: the flow and the step.
    makers: (String, String),
}

impl Keeper {
    pub fn new(context: &Context, cache: &Cache, flow: &str, step: &str) -> Self {
        Self {
            context: context.clone(),
            cache: cache.clone(),
            shelves: BTreeMap::new(),
            read: HashMap::new(),
            makers: (flow.into(), step.into()),
        }
    }

    fn open_shelf(&self, recipe: &Recipe) -> Result<Shelf> {
        let mut kept = HashMap::new();
        for (entry, seal) in self.cache.sealed(&recipe.name)? {
            let found = contents(&self.context, &entry.data())?.unwrap_or_default();
            let sound = seal
                .pieces
                .into_iter()
                .filter(|(_, file)| found.get(file).is_some_and(|stamp| seal.files.get(file) == Some(stamp)));
            sound.for_each(|(piece, file)| {
                _ = kept.entry(piece).or_insert((entry.data().join(&file), entry.clone()))
            });
        }
        let step = if recipe.label.is_empty() { &self.makers.1 } else { &recipe.label };
        let seal = Seal { flow: self.makers.0.clone(), step: step.clone(), ..Seal::default() };
        Ok(Shelf { kept, new: self.cache.new_entry(&recipe.name), expected: HashMap::new(), seal })
    }

    /// Has task number `task` read the last of its `recipes` that is kept, and keep those after it.
    ///
    /// `reading` sums up the job's settings that shape what a mapper gets.
    pub fn assign(
        &mut self,
        task: usize,
        split: &mut Split,
        recipes: &[Recipe],
        reading: &str,
        files: &HashMap<FsPath, Stamped>,
    ) -> Result<()> {
        let ranges: Vec<_> = split
            .ranges
            .iter()
            .map(|range| (&range.path, &files[&range.path].stamp, range.start, range.len))
            .collect();
        let name = digest::of(&(reading, ranges))?;
        let mut pieces = Pieces::default();
        for recipe in recipes.iter().rev() {
            if !self.shelves.contains_key(&recipe.name) {
                self.shelves.insert(recipe.name.clone(), self.open_shelf(recipe)?);
            }
            let Some(shelf) = self.shelves.get_mut(&recipe.name) else { continue };
            if let Some((file, entry)) = shelf.kept.get(&name) {
                self.read.insert(task, entry.clone());
                pieces.0.insert(recipe.label.clone(), Piece::Read(file.clone()));
                break;
            }
            shelf.expected.insert(task, name.clone());
            pieces.0.insert(recipe.label.clone(), Piece::Write(shelf.new.data()));
        }
        split.extra = pieces.to_extra()?;
        Ok(())
    }

    /// Keeps the entries that the job reads from being the next to be pruned.
    pub fn note_uses(&self) -> Result<()> {
        self.read
            .values()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .try_for_each(|entry| self.cache.note_use(entry))
    }

    /// Gives up the entry that a task has failed to read, and says whether there was one.
    pub fn distrust(&self, task: usize) -> Result<bool> {
        self.read.get(&task).map_or(Ok(false), |entry| self.cache.unseal(entry).map(|()| true))
    }

    pub fn expects_pieces(&self) -> bool {
        self.shelves.values().any(|shelf| !shelf.expected.is_empty())
    }

    /// Seals the pieces of the attempts that count. An attempt's own word is not enough: it may have been cut short.
    pub fn seal(&mut self, events: &[TaskEvent]) -> Result<()> {
        let won = events
            .iter()
            .filter(|event| event.state == State::Succeeded && event.attempt.task().kind() == TaskKind::Map);
        for shelf in self.shelves.values_mut().filter(|shelf| !shelf.expected.is_empty()) {
            let mut found: Contents = contents(&self.context, &shelf.new.data())?.unwrap_or_default();
            let before = shelf.seal.pieces.len();
            for attempt in won.clone().map(|event| &event.attempt) {
                let Some((file, stamp)) = found.remove_entry(&Piece::file_name(attempt)) else { continue };
                let Some(piece) = shelf.expected.remove(&attempt.task().index()) else { continue };
                shelf.seal.pieces.insert(piece, file.clone());
                shelf.seal.files.insert(file, stamp);
            }
            if shelf.seal.pieces.len() > before {
                shelf.seal.bytes = self.cache.bytes_in(&shelf.new)?;
                self.cache.seal(&shelf.new, &shelf.seal)?;
            }
        }
        Ok(())
    }

    /// Once the job has ended: removes the folders that got no seal, and gives the bytes of the others.
    pub fn close(&self) -> Result<u64> {
        let mut empty =
            self.shelves.values().filter(|shelf| shelf.seal.pieces.is_empty() && !shelf.expected.is_empty());
        empty.try_for_each(|shelf| self.cache.remove(&shelf.new))?;
        Ok(self.shelves.values().map(|shelf| shelf.seal.bytes).sum())
    }
}
