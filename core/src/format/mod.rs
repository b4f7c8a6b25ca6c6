//! How files become records and records become files: formats, codecs, splits and split strategies.

mod codec;
mod coverage;
mod encoding;
mod input;
mod listing;
mod output;
pub(crate) mod sample;
mod source;
mod split;
mod split_reader;
pub(crate) mod strategies;
mod streams;
mod text;

pub use codec::{BufferCodec, Codec, RangeStream, USUAL_CODEC_WEIGHT, codec_of, output_codec};
pub use input::{Cuts, Input, InputFormat, max_record_bytes};
pub use listing::list_input;
pub use output::{OutputFormat, RecordWriter, SchemaNeed};
pub use sample::sample_input;
pub use source::Source;
pub(crate) use source::{append_patterns, patterns_key};
pub use split::{FileRange, InputFile, Split, SplitStrategy, plan_splits};
pub use split_reader::SplitReader;
pub(crate) use strategies::register;
pub(crate) use streams::{Streams, descriptor};
#[doc(hidden)]
pub use text::{FileTypes, Preview};
