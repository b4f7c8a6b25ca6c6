//! bzip2, as whole streams.

use bzip2::{Action, Compress, Compression, Decompress, Status};
use howdah_core::{Configuration, Result, bail};

use crate::bzip2_ranges;
use crate::members::{Member, Members, Step};
use crate::stock::{Algorithm, Decode, Encode, ROOM, RangeDecoder};

/// The block size of bzip2 output, from 1 to 9, in units of 100 kB. By default 9.
const BLOCK_SIZE: &str = "bzip2.compress.blocksize";

pub struct Bzip2(Compression);

impl Algorithm for Bzip2 {
    const NAME: &str = "bzip2";
    const SUFFIX: &str = ".bz2";
    const CLASS: &str = "org.apache.hadoop.io.compress.BZip2Codec";
    const WEIGHT: u32 = 40;
    const RANGE_DECODER: Option<RangeDecoder> = Some(bzip2_ranges::open);

    fn new(conf: &Configuration) -> Result<Self> {
        match conf.parse::<u32>(BLOCK_SIZE)?.unwrap_or(9) {
            size @ 1..=9 => Ok(Self(Compression::new(size))),
            size => bail!(Config, "{BLOCK_SIZE} is {size}, not 1 to 9"),
        }
    }

    fn decode(&self) -> Result<Box<dyn Decode>> {
        Ok(Members::of(Decompress::new(false)))
    }

    fn encode(&self) -> Result<Box<dyn Encode>> {
        Ok(Box::new(Encoder { block_size: self.0, stream: None }))
    }
}

impl Member for Decompress {
    fn magic(&self) -> &'static [u8] {
        b"BZh"
    }

    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Step {
        let (read, written) = (self.total_in(), self.total_out());
        let outcome = match self.decompress(input, out) {
            Ok(Status::MemNeeded) => Err("there is no memory for a block".to_owned()),
            Ok(status) => Ok(status == Status::StreamEnd),
            Err(_) => Err("a header, a block or a checksum is wrong".to_owned()),
        };
        Step {
            read: (self.total_in() - read) as usize,
            written: (self.total_out() - written) as usize,
            outcome,
        }
    }

    fn restart(&mut self) {
        *self = Self::new(false);
    }
}

struct Encoder {
    block_size: Compression,
    stream: Option<Compress>,
}

impl Encoder {
    fn stream(&mut self) -> &mut Compress {
        self.stream.get_or_insert_with(|| Compress::new(self.block_size, 0))
    }
}

impl Encode for Encoder {
    fn write(&mut self, mut plain: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let stream = self.stream();
        while !plain.is_empty() {
            let read = stream.total_in();
            out.reserve(ROOM);
            stream.compress_vec(plain, out, Action::Run)?;
            plain = &plain[(stream.total_in() - read) as usize..];
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        out.reserve(ROOM);
        while self.stream().compress_vec(&[], out, Action::Finish)? != Status::StreamEnd {
            out.reserve(ROOM);
        }
        self.stream = None;
        Ok(())
    }
}
