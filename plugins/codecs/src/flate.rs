//! gzip, and the zlib streams that Hadoop calls deflate.

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use howdah_core::{Configuration, Result, bail};

use crate::members::{Member, Members, Step};
use crate::stock::{Algorithm, Decode, Encode, ROOM};

/// The level of gzip and deflate output: 0 to 9, or one of Hadoop's names, such as `BEST_SPEED`. By default
/// `DEFAULT_COMPRESSION`.
const LEVEL: &str = "zlib.compress.level";
/// Hadoop's names for the levels 0 to 9.
const LEVELS: [&str; 10] = [
    "NO_COMPRESSION",
    "BEST_SPEED",
    "TWO",
    "THREE",
    "FOUR",
    "FIVE",
    "SIX",
    "SEVEN",
    "EIGHT",
    "BEST_COMPRESSION",
];
const WINDOW_BITS: u8 = 15;

fn level(conf: &Configuration) -> Result<Compression> {
    let given = conf.get_or(LEVEL, "DEFAULT_COMPRESSION")?.trim().to_uppercase();
    match (0..).zip(LEVELS).find(|(number, name)| given == *name || given.parse() == Ok(*number)) {
        Some((number, _)) => Ok(Compression::new(number)),
        None if given == "DEFAULT_COMPRESSION" => Ok(Compression::default()),
        None => bail!(Config, "{LEVEL} is `{given}`, not 0 to 9 or one of {}", LEVELS.join(", ")),
    }
}

pub struct Gzip(Compression);

impl Algorithm for Gzip {
    const NAME: &str = "gzip";
    const SUFFIX: &str = ".gz";
    const CLASS: &str = "org.apache.hadoop.io.compress.GzipCodec";
    const WEIGHT: u32 = 7;

    fn new(conf: &Configuration) -> Result<Self> {
        level(conf).map(Self)
    }

    fn decode(&self) -> Result<Box<dyn Decode>> {
        Ok(Members::of(GzipMember(Decompress::new_gzip(WINDOW_BITS))))
    }

    fn encode(&self) -> Result<Box<dyn Encode>> {
        Ok(Box::new(Compress::new_gzip(self.0, WINDOW_BITS)))
    }
}

pub struct Deflate(Compression);

impl Algorithm for Deflate {
    const NAME: &str = "deflate";
    const SUFFIX: &str = ".deflate";
    const CLASS: &str = "org.apache.hadoop.io.compress.DefaultCodec";
    const WEIGHT: u32 = 7;

    fn new(conf: &Configuration) -> Result<Self> {
        level(conf).map(Self)
    }

    fn decode(&self) -> Result<Box<dyn Decode>> {
        Ok(Members::of(Decompress::new(true)))
    }

    fn encode(&self) -> Result<Box<dyn Encode>> {
        Ok(Box::new(Compress::new(self.0, true)))
    }
}

impl Member for Decompress {
    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Step {
        let (read, written) = (self.total_in(), self.total_out());
        let status = self.decompress(input, out, FlushDecompress::None);
        Step {
            read: (self.total_in() - read) as usize,
            written: (self.total_out() - written) as usize,
            outcome: status
                .map(|status| status == Status::StreamEnd)
                .map_err(|cause| cause.message().map_or_else(|| cause.to_string(), str::to_owned)),
        }
    }

    fn restart(&mut self) {
        self.reset(true);
    }
}

struct GzipMember(Decompress);

impl Member for GzipMember {
    fn magic(&self) -> &'static [u8] {
        b"\x1f\x8b"
    }

    fn allows_padding(&self) -> bool {
        true
    }

    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Step {
        self.0.step(input, out)
    }

    fn restart(&mut self) {
        // `reset` would expect a zlib header next.
        self.0 = Decompress::new_gzip(WINDOW_BITS);
    }
}

impl Encode for Compress {
    fn write(&mut self, mut plain: &[u8], out: &mut Vec<u8>) -> Result<()> {
        while !plain.is_empty() {
            let read = self.total_in();
            out.reserve(ROOM);
            self.compress_vec(plain, out, FlushCompress::None)?;
            plain = &plain[(self.total_in() - read) as usize..];
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        out.reserve(ROOM);
        while self.compress_vec(&[], out, FlushCompress::Finish)? != Status::StreamEnd {
            out.reserve(ROOM);
        }
        self.reset();
        Ok(())
    }
}
