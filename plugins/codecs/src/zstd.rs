//! Zstandard. Hadoop and the `zstd` command write the same frames.

use howdah_core::{Configuration, Result, bail};
use zstd::stream::raw::{CParameter, DParameter, Decoder, Encoder, InBuffer, Operation, OutBuffer};

use crate::members::{Member, Members, Step};
use crate::stock::{Algorithm, Decode, Encode, ROOM};
use crate::window::Budget;

/// The level of zstd output. By default 3.
const LEVEL: &str = "io.compression.codec.zstd.level";

/// That of `zstd --long=31`, the most that the library takes. The budget decides what is read.
const LARGEST_WINDOW_LOG: u32 = 31;
const LONGEST_HEADER: usize = 18;

pub struct Zstd {
    level: i32,
    budget: Budget,
}

impl Algorithm for Zstd {
    const NAME: &str = "zstd";
    const SUFFIX: &str = ".zst";
    const CLASS: &str = "org.apache.hadoop.io.compress.ZStandardCodec";
    const WEIGHT: u32 = 6;

    fn new(conf: &Configuration) -> Result<Self> {
        let level = conf.parse(LEVEL)?.unwrap_or(3);
        let known = zstd::compression_level_range();
        if !known.contains(&level) {
            bail!(Config, "{LEVEL} is {level}, not {} to {}", known.start(), known.end());
        }
        Ok(Self { level, budget: Budget::new(conf, Self::NAME)? })
    }

    fn decode(&self) -> Result<Box<dyn Decode>> {
        Ok(Members::within(self.budget, Frames::new()?))
    }

    fn encode(&self) -> Result<Box<dyn Encode>> {
        let mut encoder = Encoder::new(self.level)?;
        encoder.set_parameter(CParameter::ChecksumFlag(true))?;
        Ok(Box::new(encoder))
    }
}

struct Frames {
    decoder: Decoder<'static>,
    /// The first bytes of the frame at hand.
    header: Vec<u8>,
}

impl Frames {
    fn new() -> Result<Self> {
        let mut decoder = Decoder::new()?;
        decoder.set_parameter(DParameter::WindowLogMax(LARGEST_WINDOW_LOG))?;
        Ok(Self { decoder, header: Vec::new() })
    }
}

impl Member for Frames {
    fn step(&mut self, bytes: &[u8], out: &mut [u8]) -> Step {
        let mut input = InBuffer::around(bytes);
        let mut out = OutBuffer::around(out);
        let outcome =
            self.decoder.run(&mut input, &mut out).map(|due| due == 0).map_err(|cause| cause.to_string());
        let seen = if outcome.is_ok() { input.pos() } else { bytes.len() };
        self.header.extend(&bytes[..seen.min(LONGEST_HEADER - self.header.len())]);
        Step { read: input.pos(), written: out.pos(), outcome }
    }

    /// See "Frame Header" in RFC 8878.
    fn window(&self) -> u64 {
        const SINGLE_SEGMENT: u8 = 0x20;
        let content = zstd::zstd_safe::get_frame_content_size(&self.header).ok().flatten();
        match self.header[..] {
            [0x28, 0xb5, 0x2f, 0xfd, flags, window, ..] => match flags & SINGLE_SEGMENT {
                0 => content.unwrap_or(u64::MAX).min((8 + u64::from(window & 7)) << (7 + (window >> 3))),
                _ => content.unwrap_or(0),
            },
            _ => 0,
        }
    }

    fn free_window(&mut self) -> Result<()> {
        Self::new().map(|fresh| *self = fresh)
    }

    /// The library goes on to the next frame by itself.
    fn restart(&mut self) {
        self.header.clear();
    }
}

fn with_room(out: &mut Vec<u8>) -> OutBuffer<'_, Vec<u8>> {
    out.reserve(ROOM);
    let filled = out.len();
    OutBuffer::around_pos(out, filled)
}

impl Encode for Encoder<'static> {
    fn write(&mut self, plain: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut input = InBuffer::around(plain);
        while input.pos() < plain.len() {
            self.run(&mut input, &mut with_room(out))?;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        while Operation::finish(self, &mut with_room(out), false)? > 0 {}
        Ok(self.reinit()?)
    }
}
