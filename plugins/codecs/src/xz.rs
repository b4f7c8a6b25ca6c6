//! xz, and its forerunner lzma, which is only read.

use howdah_core::{Configuration, Result};
use liblzma::stream::{Action, Check, Error, Status, Stream};

use crate::members::{Member, Members, Step};
use crate::stock::{Algorithm, Decode, Encode, ROOM};
use crate::window::Budget;

/// The `xz` command's usual 6 would take 94 MiB for each open file, and this takes 9.
const PRESET: u32 = 1;
/// What a decoder needs beside its window.
const TABLES: u64 = 1 << 20;
const FIRST_WINDOW: u64 = 8 << 20;
/// The format has none that is larger.
const LARGEST_WINDOW: u64 = 4 << 30;

pub struct Xz(Budget);

impl Algorithm for Xz {
    const NAME: &str = "xz";
    const SUFFIX: &str = ".xz";
    const CLASS: &str = "io.sensesecure.hadoop.xz.XZCodec";
    const WEIGHT: u32 = 30;

    fn new(conf: &Configuration) -> Result<Self> {
        Budget::new(conf, Self::NAME).map(Self)
    }

    fn decode(&self) -> Result<Box<dyn Decode>> {
        Ok(Members::within(self.0, Decoder { stream: None, window: FIRST_WINDOW, follows_stream: false }))
    }

    fn encode(&self) -> Result<Box<dyn Encode>> {
        Ok(Box::new(Encoder(None)))
    }
}

struct Decoder {
    stream: Option<Stream>,
    /// The library tells only whether a limit is enough, so this doubles until it is.
    window: u64,
    follows_stream: bool,
}

impl Decoder {
    fn run(&mut self, input: &[u8], out: &mut [u8], step: &mut Step) -> Result<bool, Error> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            none => none.insert(Stream::new_auto_decoder(self.window + TABLES, 0)?),
        };
        loop {
            let read = stream.total_in();
            let written = stream.total_out();
            let status = stream.process(&input[step.read..], &mut out[step.written..], Action::Run);
            step.read += (stream.total_in() - read) as usize;
            step.written += (stream.total_out() - written) as usize;
            if status != Err(Error::MemLimit) || self.window >= LARGEST_WINDOW {
                return status.map(|status| status == Status::StreamEnd);
            }
            self.window *= 2;
            // This fails as long as the limit is too low, and then so does the next call.
            _ = stream.set_memlimit(self.window + TABLES);
        }
    }
}

impl Member for Decoder {
    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Step {
        // Zeros may stand between streams and after the last.
        if self.follows_stream && self.stream.is_none() && input.first() == Some(&0) {
            return Step {
                read: input.iter().take_while(|&&byte| byte == 0).count(),
                written: 0,
                outcome: Ok(true),
            };
        }
        let mut step = Step { read: 0, written: 0, outcome: Ok(false) };
        step.outcome = self.run(input, out, &mut step).map_err(|cause| match cause {
            Error::Format if self.follows_stream => "other bytes follow a whole stream".into(),
            Error::Format => "it does not start as such data does; is the file's suffix right?".into(),
            cause => cause.to_string(),
        });
        step
    }

    fn window(&self) -> u64 {
        self.window
    }

    fn free_window(&mut self) -> Result<()> {
        self.stream = None;
        Ok(())
    }

    fn restart(&mut self) {
        *self = Self { stream: None, window: FIRST_WINDOW, follows_stream: true };
    }
}

struct Encoder(Option<Stream>);

impl Encoder {
    fn stream(&mut self) -> Result<&mut Stream> {
        Ok(match &mut self.0 {
            Some(stream) => stream,
            none => none.insert(Stream::new_easy_encoder(PRESET, Check::Crc64)?),
        })
    }
}

impl Encode for Encoder {
    fn write(&mut self, mut plain: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let stream = self.stream()?;
        while !plain.is_empty() {
            let read = stream.total_in();
            out.reserve(ROOM);
            stream.process_vec(plain, out, Action::Run)?;
            plain = &plain[(stream.total_in() - read) as usize..];
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        out.reserve(ROOM);
        while self.stream()?.process_vec(&[], out, Action::Finish)? != Status::StreamEnd {
            out.reserve(ROOM);
        }
        self.0 = None;
        Ok(())
    }
}
