//! `word<TAB>count` for each word.

use howdah_core::typed::{Emitter, Mapper, Reducer, Values};
use howdah_core::{Context, Pipeline, Record, Result};

pub fn pipeline(_: &Context) -> Result<Pipeline> {
    Ok(Pipeline::map(|_| Ok(Words)).combine(|a, b| a + b).reduce(|_| Ok(Sum)))
}

struct Words;

impl Mapper for Words {
    type Key = Vec<u8>;
    type Value = u64;

    #[inline]
    fn map(&mut self, line: Record, out: &mut Emitter<Vec<u8>, u64>) -> Result<()> {
        line.words().for_each(|word| out.emit(word, 1));
        Ok(())
    }
}

struct Sum;

impl Reducer<Vec<u8>, u64> for Sum {
    type Key = Vec<u8>;
    type Value = u64;
    const STATELESS: bool = true;

    #[inline]
    fn reduce(
        &mut self,
        word: &[u8],
        counts: &mut Values<Vec<u8>, u64>,
        out: &mut Emitter<Vec<u8>, u64>,
    ) -> Result<()> {
        out.emit(word, counts.sum::<u64>());
        Ok(())
    }
}
