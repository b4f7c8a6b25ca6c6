//! Finds the range that a key lies in, for partitioners whose parts join in order.

use serde::{Deserialize, Serialize};

use super::digit::digit;

/// Ranges of keys in the order of bytes. Each but the first starts at a cut.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Cut>", into = "Vec<Cut>")]
pub struct KeyRanges {
    cuts: Vec<Vec<u8>>,
    /// Each cut's first digit. Most keys are placed by these alone, with no call to compare bytes.
    fronts: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
struct Cut(#[serde(with = "hex")] Vec<u8>);

impl KeyRanges {
    /// `cuts` must ascend.
    pub fn new(cuts: Vec<Vec<u8>>) -> Self {
        Self { fronts: cuts.iter().map(|cut| digit(cut, 0, cut.len(), 0)).collect(), cuts }
    }

    /// The number of cuts that are not above `key`.
    #[inline]
    pub fn range_of(&self, key: &[u8]) -> usize {
        let front = digit(key, 0, key.len(), 0);
        let below = self.fronts.partition_point(|&cut| cut < front);
        if self.fronts.get(below) != Some(&front) {
            return below;
        }
        let tied = self.fronts[below..].partition_point(|&cut| cut == front);
        below + self.cuts[below..below + tied].partition_point(|cut| **cut <= *key)
    }
}

impl From<Vec<Cut>> for KeyRanges {
    fn from(cuts: Vec<Cut>) -> Self {
        Self::new(cuts.into_iter().map(|cut| cut.0).collect())
    }
}

impl From<KeyRanges> for Vec<Cut> {
    fn from(ranges: KeyRanges) -> Self {
        ranges.cuts.into_iter().map(Cut).collect()
    }
}

#[test]
fn a_key_is_placed_as_by_comparing_bytes() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut key = || (0..random.usize(..10)).map(|_| [0, 0, 0, 255][random.usize(..4)]).collect::<Vec<u8>>();
    let mut cuts: Vec<_> = (0..200).map(|_| key()).collect();
    cuts.sort();
    let ranges = KeyRanges::new(cuts.clone());
    for key in (0..2000).map(|_| key()) {
        assert_eq!(ranges.range_of(&key), cuts.partition_point(|cut| *cut <= key), "{key:?}");
    }
}
