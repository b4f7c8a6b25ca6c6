//! The split strategy of Hadoop's `NLineInputFormat`: a split for every so many lines.

use std::io::{BufRead, BufReader};
use std::sync::Mutex;

use howdah_core::format::{Cuts, Input, InputFile, Source, Split, SplitReader, SplitStrategy, codec_of};
use howdah_core::job::warn;
use howdah_core::record::{Batch, RecordSource};
use howdah_core::{Context, Result, bail};

/// How many lines each map task gets under `nline`. By default 1.
const LINES_PER_MAP: &str = "mapreduce.input.lineinputformat.linespermap";
const MAX_SPLITS: usize = 10_000_000;

pub struct NLine;

impl SplitStrategy for NLine {
    fn plan(&self, context: &Context, files: &[InputFile]) -> Result<Vec<Split>> {
        let lines: u64 = context.conf().parse(LINES_PER_MAP)?.unwrap_or(1);
        if lines == 0 {
            bail!(Config, "{LINES_PER_MAP} must be at least 1");
        }
        let (sources, mut splits, mut uncut) = (Source::all(context)?, Vec::new(), Vec::new());
        for file in files {
            let whole = file.range(0, file.status().len);
            let mut ends = Vec::new();
            if matches!(file.cuts(), Cuts::Nowhere(_)) || codec_of(context, &whole.path)?.is_some() {
                uncut.push(whole.path.clone());
                ends.push(whole.len);
            } else if whole.len > 0 {
                // A line reader skips to its first line end, so Hadoop cuts one byte before a line.
                let early = u64::from(*file.cuts() == Cuts::Anywhere);
                let bytes =
                    BufReader::with_capacity(Batch::TARGET_BYTES, Input::new(context, whole.clone()).raw(0)?);
                let starts = group_starts(bytes, lines, MAX_SPLITS.saturating_sub(splits.len()))?;
                ends.extend(starts.into_iter().map(|start| file.next_cut(start - early)));
                let may_stop_early =
                    early == 1 && !last_byte_has_records(context, &sources[whole.source], file)?;
                let last = whole.len - u64::from(may_stop_early);
                // Two ranges that start at zero would both give the first line.
                ends.retain(|&end| 0 < end && end < last);
                ends.dedup();
                ends.push(last);
            }
            let starts = std::iter::once(0).chain(ends.iter().copied());
            splits.extend(starts.zip(&ends).map(|(start, &end)| Split::new(vec![file.range(start, end)])));
        }
        if let Some(first) = uncut.first() {
            warn_unless_repeated(format!(
                "{first} cannot be cut by lines; each such file ({} in all) is one task",
                uncut.len()
            ));
        }
        Ok(splits)
    }

    fn explain(&self, context: &Context, _: &[InputFile]) -> Result<Option<String>> {
        let lines = context.conf().parse::<u64>(LINES_PER_MAP)?.filter(|&lines| lines > 1);
        let group = lines.map_or_else(|| "line".into(), |lines| format!("{lines} lines"));
        Ok(Some(format!("one for each {group} of a file ({LINES_PER_MAP})")))
    }
}

/// A benchmark plans one input many times.
fn warn_unless_repeated(message: String) {
    static LAST: Mutex<String> = Mutex::new(String::new());
    if LAST.lock().is_ok_and(|mut last| std::mem::replace(&mut *last, message.clone()) != message) {
        warn(message);
    }
}

/// Hadoop leaves out a file's last byte, which no line needs. Another format may.
fn last_byte_has_records(context: &Context, source: &Source, file: &InputFile) -> Result<bool> {
    let last = file.range(file.status().len - 1, file.status().len);
    let (mut reader, mut batch) =
        (SplitReader::new(context, source.format.clone(), vec![last]), Batch::default());
    while reader.refill(&mut batch)? && batch.is_empty() {}
    Ok(!batch.is_empty())
}

/// Where each group of `lines` lines but the first starts.
fn group_starts(mut bytes: impl BufRead, lines: u64, most: usize) -> Result<Vec<u64>> {
    let (mut starts, mut base, mut ended, mut after_cr) = (Vec::new(), 0, 0, None);
    loop {
        let block = bytes.fill_buf()?;
        if block.is_empty() {
            starts.pop_if(|start| *start == base);
            return Ok(starts);
        }
        for at in memchr::memchr2_iter(b'\n', b'\r', block) {
            let here = base + at as u64;
            if block[at] == b'\n' && after_cr == Some(here) {
                starts.last_mut().into_iter().filter(|start| **start == here).for_each(|start| *start += 1);
                continue;
            }
            after_cr = (block[at] == b'\r').then_some(here + 1);
            ended += 1;
            if ended % lines == 0 {
                starts.push(here + 1);
            }
        }
        if starts.len() > most {
            bail!(Limit, "the input makes more than {MAX_SPLITS} splits; raise {LINES_PER_MAP}");
        }
        let len = block.len();
        base += len as u64;
        bytes.consume(len);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_end_counts_once_wherever_a_read_ends() {
        let file = b"a\r\nb\rc\n\n\r\nd\r\n";
        for read_size in 1..=file.len() {
            let starts =
                |lines| group_starts(BufReader::with_capacity(read_size, &file[..]), lines, 9).unwrap();
            assert_eq!(starts(1), [3, 5, 7, 8, 10]);
            assert_eq!(starts(2), [5, 8]);
            assert!(starts(6).is_empty());
        }
        assert!(group_starts(&file[..], 1, 2).is_err());
    }
}
