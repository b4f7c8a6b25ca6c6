//! The check that a plan reads each byte of its input once. A strategy is a plugin, and may be wrong.

use std::collections::HashMap;

use super::{InputFile, Split};
use crate::fs::FsPath;
use crate::keys::SPLIT_CHECK;
use crate::{Result, bail};

/// What is left of a file once its ranges are taken off. Ranges that tile it leave nothing of either sum.
#[derive(Default)]
struct Left {
    bytes: u64,
    squares: u64,
    /// How often the job names the file.
    copies: u64,
}

fn square(offset: u64) -> u64 {
    offset.wrapping_mul(offset)
}

pub(super) fn check(files: &[InputFile], splits: &[Split]) -> Result<()> {
    let mut all = HashMap::<&FsPath, Left>::with_capacity(files.len());
    for file in files.iter().map(InputFile::status) {
        let left = all.entry(&file.path).or_default();
        left.bytes = left.bytes.wrapping_add(file.len);
        left.squares = left.squares.wrapping_add(square(file.len));
        left.copies += 1;
    }
    for range in splits.iter().flat_map(|split| &split.ranges) {
        let Some(left) = all.get_mut(&range.path) else { continue };
        let [start, end] =
            [range.start, range.start.saturating_add(range.len)].map(|at| at.min(range.file_len));
        left.bytes = left.bytes.wrapping_sub(end - start);
        left.squares = left.squares.wrapping_sub(square(end).wrapping_sub(square(start)));
    }
    for file in files.iter().map(InputFile::status) {
        let Left { bytes, squares, copies } = all[&file.path];
        // As Hadoop's `NLineInputFormat` does, a strategy may leave out a last byte that begins no record.
        let of_last_byte = square(file.len).wrapping_sub(square(file.len.saturating_sub(1)));
        if bytes > copies || squares != bytes.wrapping_mul(of_last_byte) {
            bail!(
                Other,
                "it leaves out or repeats a part of {}; `howdah splits verify` shows where. If that is meant, add -D {SPLIT_CHECK}=false",
                file.path
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::Cuts;
    use crate::fs::{FileKind, FileStatus};

    #[test]
    fn a_gap_and_an_overlap_are_found_even_together() {
        let status = FileStatus::new(FsPath::new("file", "", "/in"), FileKind::File, 100);
        let file = InputFile::new(status, Cuts::Anywhere, 0, 0);
        let covers = |copies: usize, ranges: &[(u64, u64)]| {
            let splits: Vec<_> = ranges.iter().map(|&(start, end)| file.split(start, end)).collect();
            check(&vec![file.clone(); copies], &splits).is_ok()
        };
        assert!(
            covers(1, &[(40, 100), (0, 40)]) && covers(1, &[(0, 99)]) && covers(2, &[(0, 100), (0, 100)])
        );
        for wrong in [&[][..], &[(1, 100)], &[(0, 98)], &[(0, 50), (49, 100)], &[(0, 50), (40, 90)]] {
            assert!(!covers(1, wrong), "{wrong:?}");
        }
        assert!(!covers(2, &[(0, 100)]));
    }
}
