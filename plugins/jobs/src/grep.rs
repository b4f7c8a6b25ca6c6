//! `count<TAB>match`, most frequent first. One job counts the matches, and a second ranks them.

use std::cmp::Reverse;

use howdah_core::job::JobProgram;
use howdah_core::typed::{Emitter, Mapper, Reducer, Values};
use howdah_core::{Context, Job, Pipeline, Record, Result, bail, error, keys};
use regex::bytes::Regex;

/// Internal: the pattern that `howdah run grep` was given.
pub const PATTERN: &str = "howdah.grep.pattern";
pub const RANK: &str = "grep-rank";

/// The user's settings for the input, which the second job must not apply to the counts.
const INPUT_KEYS: [&str; 6] = [
    keys::INPUT_DIR,
    keys::INPUT_ENCODING,
    keys::INPUT_FORMAT,
    keys::SPLIT_STRATEGY,
    keys::RECORD_MAX_SIZE,
    "textinputformat.record.delimiter",
];
/// Those for the output, which the first job must not apply to them.
const OUTPUT_KEYS: [&str; 8] = [
    keys::REPORT_JSON,
    keys::OUTPUT_SCHEMA,
    keys::OUTPUT_FORMAT,
    keys::LAZY_OUTPUT_FORMAT,
    keys::OUTPUT_SEPARATOR,
    keys::OUTPUT_COMPRESS,
    keys::OUTPUT_CODEC,
    "mapreduce.output.fileoutputformat.compress.type",
];

pub struct Grep;

impl JobProgram for Grep {
    fn pipeline(&self, context: &Context) -> Result<Pipeline> {
        let pattern = context.conf().get_raw(PATTERN)?.unwrap_or_default();
        let regex = Regex::new(&pattern).map_err(|cause| error!(Usage, "the pattern is wrong: {cause}"))?;
        Ok(Pipeline::map(move |_| Ok(Matches(regex.clone()))).combine(|a, b| a + b).reduce(|_| Ok(Count)))
    }

    fn run(&self, mut count: Job, arguments: &[String]) -> Result<()> {
        let [pattern, paths @ ..] = arguments else {
            bail!(Usage, "grep needs a pattern, its input and its output")
        };
        count.set(PATTERN, pattern)?.set_paths(paths)?;
        let (context, output) = (count.context().clone(), count.check_output()?);
        // The name is fixed, so that a rerun replaces what a killed run left.
        let counts = output.join(&format!("../.{}.counts", output.name()));
        without(&mut count, &OUTPUT_KEYS)?
            .set(keys::OUTPUT_DIR, &counts)?
            .set(keys::OUTPUT_OVERWRITE, true)?;
        count
            .set(keys::REDUCES, context.conf().parse(keys::REDUCES)?.unwrap_or(1_usize).max(1))?
            .wait_for_completion(true)?;

        let mut rank = Job::new(&context, RANK);
        without(&mut rank, &INPUT_KEYS)?.add_input_path(&counts)?.set(keys::REDUCES, 1)?;
        rank.wait_for_completion(true).and(context.storage().delete(&counts, true))
    }

    fn usage(&self) -> Option<&str> {
        Some("PATTERN IN… OUT")
    }
}

fn without<'a>(job: &'a mut Job, keys: &[&str]) -> Result<&'a mut Job> {
    job.configure(|conf| {
        keys.iter().for_each(|key| conf.unset(key));
        Ok(())
    })
}

struct Matches(Regex);

impl Mapper for Matches {
    type Key = Vec<u8>;
    type Value = u64;

    fn map(&mut self, line: Record, out: &mut Emitter<Vec<u8>, u64>) -> Result<()> {
        self.0
            .find_iter(line.value())
            .filter(|found| !found.is_empty())
            .for_each(|found| out.emit(found.as_bytes(), 1));
        Ok(())
    }
}

struct Count;

impl Reducer<Vec<u8>, u64> for Count {
    type Key = u64;
    type Value = String;
    const STATELESS: bool = true;

    /// In hexadecimal, as a match may hold any byte.
    fn reduce(
        &mut self,
        found: &[u8],
        counts: &mut Values<Vec<u8>, u64>,
        out: &mut Emitter<u64, String>,
    ) -> Result<()> {
        out.emit(counts.sum::<u64>(), hex::encode(found));
        Ok(())
    }
}

type Ranked = (Reverse<u64>, Vec<u8>);

pub struct Rank;

impl JobProgram for Rank {
    fn pipeline(&self, _: &Context) -> Result<Pipeline> {
        Ok(Pipeline::map(|_| Ok(Self)).reduce(|_| Ok(Self)))
    }

    fn usage(&self) -> Option<&str> {
        None
    }
}

impl Mapper for Rank {
    type Key = Ranked;
    type Value = ();

    fn map(&mut self, line: Record, out: &mut Emitter<Ranked, ()>) -> Result<()> {
        let (count, found) = line.text()?.split_once('\t').unwrap_or_default();
        out.emit((Reverse(count.parse::<u64>()?), hex::decode(found)?), ());
        Ok(())
    }
}

impl Reducer<Ranked, ()> for Rank {
    type Key = u64;
    type Value = Vec<u8>;
    const STATELESS: bool = true;

    fn reduce(
        &mut self,
        (count, found): Ranked,
        _: &mut Values<Ranked, ()>,
        out: &mut Emitter<u64, Vec<u8>>,
    ) -> Result<()> {
        out.emit(count.0, found);
        Ok(())
    }
}
