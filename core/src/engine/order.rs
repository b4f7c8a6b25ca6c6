//! The map tasks in input order, which decides the order of a key's values and what may be merged.

use crate::format::Split;
use crate::shuffle::MapOutput;
use crate::{Result, bail};

pub(crate) struct InputOrder {
    places: Vec<(u64, u64)>,
    /// For each map task, the one that follows it. Empty if two have one place.
    pub successors: Vec<Option<u32>>,
    /// For each place, the bytes of the splits before it; and then those of all.
    bytes_before: Vec<u64>,
}

impl InputOrder {
    pub fn of(splits: &[Split]) -> Self {
        let mut tasks: Vec<u32> = (0..splits.len() as u32).collect();
        tasks.sort_by_cached_key(|&task| splits[task as usize].place());
        let places: Vec<_> = tasks.iter().map(|&task| splits[task as usize].place()).collect();
        let mut successors = Vec::new();
        if places.windows(2).all(|pair| pair[0] != pair[1]) {
            successors.resize(tasks.len(), None);
            tasks.windows(2).for_each(|pair| successors[pair[0] as usize] = Some(pair[1]));
        }
        let sums = tasks.iter().scan(0, |sum, &task| {
            *sum += splits[task as usize].bytes();
            Some(*sum)
        });
        Self { places, successors, bytes_before: [0].into_iter().chain(sums).collect() }
    }

    /// The bytes of the job's input that come before `split`, and those of all of it.
    pub fn bytes_around(&self, split: &Split) -> (u64, u64) {
        let before = self.places.partition_point(|&place| place < split.place());
        (self.bytes_before[before], self.bytes_before[self.places.len()])
    }

    /// Refuses outputs that leave out a map task, or hold one twice.
    pub fn check_cover(&self, outputs: &[MapOutput]) -> Result<()> {
        let mut spans: Vec<_> = outputs.iter().map(|output| (output.place(), output.maps())).collect();
        spans.sort_unstable();
        let step =
            |next: usize, &(place, maps): &_| (self.places.get(next) == Some(&place)).then(|| next + maps);
        if spans.iter().try_fold(0, step) != Some(self.places.len()) {
            bail!(Usage, "a reducer needs the output of each of the {} map tasks, once", self.places.len());
        }
        Ok(())
    }
}
