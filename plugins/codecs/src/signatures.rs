//! Names a binary file that was about to be read as text, and says how to read it.

use file_format::{FileFormat, Kind};
use howdah_core::format::FileTypes;

const EXPORT: &str = "export its records as text or CSV first";
const WHOLE: &str = "leave it out of the input, or give each file to a mapper with -inputformat whole-file";

pub struct Signatures;

impl FileTypes for Signatures {
    fn describe(&self, front: &[u8]) -> Option<String> {
        // The crate does not know Hadoop's own kinds, nor those with so short a signature.
        match front {
            [b'S', b'E', b'Q', 1..=6, ..] => {
                Some("a SequenceFile; read it with -inputformat sequence".into())
            }
            [b'O', b'R', b'C', ..] => Some(format!("ORC data; {EXPORT}")),
            [b'R', b'C', b'F', 1, ..] => Some(format!("an RCFile; {EXPORT}")),
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Some(compressed("zlib", ".deflate")),
            [0x5d, 0, 0, ..] => Some(compressed("lzma", ".lzma")),
            _ => describe(FileFormat::from_bytes(front)),
        }
    }
}

fn compressed(codec: &str, suffix: &str) -> String {
    format!("{codec} data, and its name does not say so; decompress it, or give it the suffix {suffix}")
}

fn describe(format: FileFormat) -> Option<String> {
    use FileFormat as Known;
    let is_text =
        |media: &str| media.starts_with("text/") || media.ends_with("xml") || media.ends_with("json");
    let remedy = match format {
        Known::ArbitraryBinaryData | Known::Empty => return None,
        _ if is_text(format.media_type()) => return None,
        Known::Gzip => return Some(compressed("gzip", ".gz")),
        Known::Bzip2 => return Some(compressed("bzip2", ".bz2")),
        Known::Zstandard => return Some(compressed("zstd", ".zst")),
        Known::Xz => return Some(compressed("xz", ".xz")),
        Known::Lz4 => return Some(compressed("lz4", ".lz4")),
        Known::Snappy => return Some(compressed("snappy", ".snappy")),
        Known::Zip => "unpack it first or, if it is a spreadsheet, save it as CSV",
        Known::ApacheParquet => "read it with -inputformat parquet, or with `howdah mr --from parquet`",
        Known::ApacheAvro | Known::ApacheArrowColumnar => EXPORT,
        _ => match format.kind() {
            Kind::Archive => "unpack it first",
            Kind::Compressed => "decompress it first, as Howdah has no codec for it",
            Kind::Database => EXPORT,
            _ => WHOLE,
        },
    };
    Some(format!("not text but {} (.{}); {remedy}", format.name(), format.extension()))
}
