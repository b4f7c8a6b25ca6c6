//! Reads many lines faster than one at a time could be read, as most have the names of the line before.
//!
//! A line that has another's text between its values needs only those values scanned. Any other is read in full.

use std::convert::Infallible;
use std::ops::Range;

use wide::u8x16;

use super::value::find_inner;
use super::{Json, JsonKind, find_fields, scan};
use crate::Result;

/// After this many lines that did not fit, the next such line is learnt.
const PATIENCE: u32 = 64;

/// The text before a value.
struct Gap {
    text: Box<[u8]>,
    /// Its first 16 bytes, and a bit for each of them that it has.
    front: u8x16,
    bits: u32,
    /// How many objects the value lies in.
    depth: usize,
}

impl Gap {
    fn new(text: &[u8], depth: usize) -> Self {
        let (mut front, len) = ([0; 16], text.len().min(16));
        front[..len].copy_from_slice(&text[..len]);
        Self { text: text.into(), front: u8x16::new(front), bits: (1 << len) - 1, depth }
    }

    #[inline(always)]
    fn starts(&self, rest: &[u8]) -> bool {
        match rest.first_chunk() {
            Some(&lane) if self.text.len() <= 16 => {
                u8x16::new(lane).simd_eq(self.front).to_bitmask() & self.bits == self.bits
            }
            _ => rest.len() >= self.text.len() && self.text.iter().zip(rest).all(|(a, b)| a == b),
        }
    }
}

#[derive(Default)]
struct Skeleton {
    gaps: Vec<Gap>,
    misses: u32,
}

impl Skeleton {
    /// Visits the value after each gap, and gives the offset after the last. None if the line does not fit.
    #[inline(always)]
    fn follow<'a>(&self, line: &'a [u8], mut visit: impl FnMut(usize, Json<'a>)) -> Option<usize> {
        let mut at = 0;
        for (index, gap) in self.gaps.iter().enumerate() {
            if !gap.starts(&line[at..]) {
                return None;
            }
            at += gap.text.len();
            let value = scan::value::<Infallible>(line, (at, *line.get(at)?), gap.depth).ok()?;
            visit(index, value);
            at += value.bytes.len();
        }
        Some(at).filter(|&at| at > 0)
    }

    /// Counts a line that did not fit. If it is the one to learn, the old gaps are gone.
    fn misses(&mut self) -> bool {
        let is_due = self.misses == 0;
        self.misses = (self.misses + 1) % PATIENCE;
        if is_due {
            self.gaps.clear();
        }
        is_due
    }
}

/// Where a value of `line` lies in it.
fn place_in(line: &[u8], value: Json<'_>) -> Range<usize> {
    let start = value.bytes.as_ptr().addr() - line.as_ptr().addr();
    start..start + value.bytes.len()
}

/// Tells the lines that [`Json::parse`] accepts.
#[derive(Default)]
pub struct JsonChecker {
    skeleton: Skeleton,
    /// What follows the last value.
    end: Vec<u8>,
}

impl JsonChecker {
    /// Whether `line` holds one value and nothing else.
    #[inline]
    pub fn accepts(&mut self, line: &[u8]) -> bool {
        let ends = |at: usize| line.len() - at == self.end.len() && self.end.iter().eq(&line[at..]);
        self.skeleton.follow(line, |_, _| {}).is_some_and(ends) || self.accepts_another(line)
    }

    fn accepts_another(&mut self, line: &[u8]) -> bool {
        let Ok(whole) = Json::parse(line) else { return false };
        if self.skeleton.misses() {
            let mut passed = 0;
            let is_learnt = self.learn(line, whole, 0, &mut passed).is_ok();
            self.end = line[passed..].into();
            return is_learnt;
        }
        true
    }

    fn learn(&mut self, line: &[u8], value: Json<'_>, depth: usize, passed: &mut usize) -> Result<()> {
        if value.kind() == JsonKind::Object {
            return Json::for_members(value.bytes, |_, member| self.learn(line, member, depth + 1, passed));
        }
        let place = place_in(line, value);
        self.skeleton.gaps.push(Gap::new(&line[*passed..place.start], depth));
        *passed = place.end;
        Ok(())
    }
}

/// Finds in each row what [`find_fields`] would.
#[derive(Default)]
pub struct FieldFinder {
    names: Vec<String>,
    skeleton: Skeleton,
    /// For each member up to the last one that is wanted: the name that it is, or starts.
    uses: Vec<Option<usize>>,
    /// Each name that lies inside its member, with the length of the member's name.
    inner: Vec<(usize, usize)>,
}

impl FieldFinder {
    /// Looks for one more field.
    pub fn add(&mut self, name: &str) {
        self.names.push(name.into());
        self.skeleton = Skeleton::default();
    }

    /// Fills `found`, which has a place for each name.
    #[inline(always)]
    pub fn find<'a>(&mut self, row: &'a [u8], found: &mut [Option<Json<'a>>]) -> Result<()> {
        let note =
            |member: usize, value| self.uses[member].into_iter().for_each(|name| found[name] = Some(value));
        if self.skeleton.follow(row, note).is_some() && (self.inner.is_empty() || self.look_inside(found)) {
            return Ok(());
        }
        self.find_in_another(row, found)
    }

    fn look_inside(&self, found: &mut [Option<Json<'_>>]) -> bool {
        self.inner.iter().all(|&(name, outer_len)| {
            let rest = &self.names[name].as_bytes()[outer_len + 1..];
            found[name] = found[name].and_then(|outer| find_inner(outer, rest).ok().flatten());
            found[name].is_some()
        })
    }

    fn find_in_another<'a>(&mut self, row: &'a [u8], found: &mut [Option<Json<'a>>]) -> Result<()> {
        if self.skeleton.misses() && !self.learn(row) {
            self.skeleton.gaps.clear();
        }
        find_fields(row, &self.names, found)
    }

    /// Only a row in which each name has a member of its own will do.
    fn learn(&mut self, row: &[u8]) -> bool {
        let (mut passed, mut is_shared) = (0, false);
        let mut wanted: Vec<usize> = (0..self.names.len()).collect();
        self.uses.clear();
        self.inner.clear();
        let scanned = Json::for_members(row, |member, value| {
            if wanted.is_empty() {
                return Ok(());
            }
            let (member, place) = (member.text()?, place_in(row, value));
            let rest = |name: usize| self.names[name].as_bytes().strip_prefix(&*member);
            let users: Vec<usize> =
                wanted.extract_if(.., |name| matches!(rest(*name), Some([] | [b'.', ..]))).collect();
            is_shared |= users.len() > 1;
            self.inner.extend(
                users.iter().filter(|&&name| rest(name) != Some(b"")).map(|&name| (name, member.len())),
            );
            self.uses.push(users.first().copied());
            self.skeleton.gaps.push(Gap::new(&row[passed..place.start], 1));
            passed = place.end;
            Ok(())
        });
        scanned.is_ok() && wanted.is_empty() && !is_shared
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Mostly one row, with a piece here and there replaced.
    fn rows(seed: u64) -> impl Iterator<Item = String> {
        let usual = [
            "{",
            r#""a": "#,
            "1",
            ",",
            r#""a longer name than sixteen":"#,
            r#""x""#,
            ", ",
            r#""b":"#,
            "{",
            r#""c":"#,
            "true",
            "}",
            ",",
            r#""d":"#,
            "[2]",
            "}",
        ];
        let odd = [
            "",
            " ",
            "null",
            "12",
            "1.",
            "{}",
            r#"{"c":3}"#,
            r#""b.c":"#,
            r#""a":"#,
            r#""\u0064":"#,
            r#""\n""#,
            "\"",
            "}",
            ",",
        ];
        let mut random = fastrand::Rng::with_seed(seed);
        let mut piece =
            move |usual| if random.u8(..20) == 0 { odd[random.usize(..odd.len())] } else { usual };
        (0..50_000).map(move |_| usual.map(&mut piece).concat())
    }

    #[test]
    fn the_checker_agrees_with_the_parser() {
        let (mut checker, mut fitted) = (JsonChecker::default(), 0);
        for row in rows(1) {
            assert_eq!(checker.accepts(row.as_bytes()), Json::parse(row.as_bytes()).is_ok(), "{row}");
            fitted += usize::from(checker.skeleton.follow(row.as_bytes(), |_, _| {}).is_some());
        }
        assert!(fitted > 10_000);
    }

    #[test]
    fn the_finder_agrees_with_a_search() {
        for names in [&["a"][..], &["d", "a"], &["b.c", "a"], &["b", "b.c"], &["b.c", "none"]] {
            let mut finder = FieldFinder::default();
            names.iter().for_each(|name| finder.add(name));
            for row in rows(2).filter(|row| Json::parse(row.as_bytes()).is_ok()) {
                let (mut quick, mut slow) = (vec![None; names.len()], vec![None; names.len()]);
                finder.find(row.as_bytes(), &mut quick).unwrap();
                find_fields(row.as_bytes(), names, &mut slow).unwrap();
                assert_eq!(format!("{quick:?}"), format!("{slow:?}"), "{row}");
            }
        }
    }
}
