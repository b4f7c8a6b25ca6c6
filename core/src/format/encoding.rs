//! Text that is stored in another encoding than UTF-8.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

use super::RangeStream;
use crate::{Configuration, Result, error, keys};

/// The encoding that `howdah.input.encoding` names, unless it is UTF-8.
pub(super) fn configured(conf: &Configuration) -> Result<Option<&'static Encoding>> {
    let Some(label) = conf.get(keys::INPUT_ENCODING)? else { return Ok(None) };
    // Python and iconv put dashes where the standard has none.
    let spellings = [label.clone(), label.replace('-', ""), label.replace("16-", "16")];
    let known = spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    let known = known.ok_or_else(|| {
        error!(
            Config,
            "no encoding is called `{label}`; some are utf-16, latin1, windows-1251, shift_jis and gbk"
        )
    })?;
    Ok((known != encoding_rs::UTF_8).then_some(known))
}

pub(super) const UTF32: &str = "UTF-32; save it as UTF-8";

pub(super) fn is_utf32(front: &[u8]) -> bool {
    matches!(front, [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..])
}

/// A whole file as UTF-8. Bytes that its encoding lacks are an error, where other decoders replace them.
pub(super) struct Decoded {
    stored: BufReader<Box<dyn RangeStream>>,
    /// It is gone once the file has ended.
    decoder: Option<Decoder>,
    position: u64,
    ready: io::Cursor<Vec<u8>>,
}

impl Decoded {
    pub fn new(stored: Box<dyn RangeStream>, encoding: &'static Encoding) -> Self {
        let stored = BufReader::with_capacity(64 << 10, stored);
        Self { stored, decoder: Some(encoding.new_decoder()), position: 0, ready: io::Cursor::default() }
    }
}

impl Read for Decoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let (Some(decoder), []) = (&mut self.decoder, self.ready.fill_buf()?) {
            let stored = self.stored.fill_buf()?;
            // Its mark starts as UTF-16's does.
            if self.position == 0 && is_utf32(stored) {
                return Err(error!(Unsupported, "the file is {UTF32}").into());
            }
            let is_last = stored.is_empty();
            let mut text = vec![0; 3 * stored.len() + 16];
            let (outcome, read, written) =
                decoder.decode_to_utf8_without_replacement(stored, &mut text, is_last);
            self.stored.consume(read);
            self.position += read as u64;
            if let DecoderResult::Malformed(..) = outcome {
                let name = decoder.encoding().name();
                return Err(
                    error!(Corrupt, "the bytes before offset {} are not {name}", self.position).into()
                );
            }
            text.truncate(written);
            self.ready = io::Cursor::new(text);
            self.decoder.take_if(|_| is_last);
        }
        self.ready.read(buffer)
    }
}

impl RangeStream for Decoded {
    fn end(&self) -> Option<u64> {
        None
    }
}
