//! The map tasks in input order, which decides the order of a key's values and what may be merged.

use crate::format::Split;
use crate::shuffle::MapOutput;
use crate::{Result, bail};

pub(crate) struct InputOrder {
    places: Vec<(u64, u64)>,
    /// For each map task, the one that follows it. Empty if two have one place.
    pub successors: Vec<Option<u32>>,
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
        Self { places, successors }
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
