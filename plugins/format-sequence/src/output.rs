//! Hadoop's `SequenceFileOutputFormat` and `SequenceFileAsBinaryOutputFormat`.

use std::sync::Arc;

use howdah_core::format::{Codec, OutputFormat, RecordWriter, output_codec};
use howdah_core::fs::ByteWriter;
use howdah_core::record::{DataType, RecordTypes};
use howdah_core::{Configuration, Context, Result, bail};

use crate::block::MAX_BLOCK_SIZE;
use crate::header::{Header, Layout};
use crate::writer::{Serialiser, Writer};

/// What is compressed in a SequenceFile: `RECORD` for each value alone, `BLOCK` for many keys and values together, or
/// `NONE`. By default `RECORD`.
const LAYOUT: &str = "mapreduce.output.fileoutputformat.compress.type";
/// How many bytes of a SequenceFile are compressed together under `BLOCK`. By default 1000000.
const BLOCK_SIZE: &str = "io.seqfile.compress.blocksize";

pub struct SequenceOutput {
    layout: Layout,
    codec: Option<Arc<dyn Codec>>,
    block_size: usize,
    /// The key's and the value's class, if records come already serialised.
    classes: Option<[String; 2]>,
}

impl SequenceOutput {
    pub fn typed(context: &Context) -> Result<Self> {
        let (conf, codec) = (context.conf(), output_codec(context)?);
        let layout = match conf.get_or(LAYOUT, "RECORD")?.trim().to_uppercase().as_str() {
            _ if codec.is_none() => Layout::Plain,
            "NONE" => Layout::Plain,
            "RECORD" => Layout::Record,
            "BLOCK" => Layout::Block,
            other => bail!(Config, "{LAYOUT} is `{other}`, not NONE, RECORD or BLOCK"),
        };
        let block_size = conf.size(BLOCK_SIZE)?.unwrap_or(1_000_000);
        // The rest of the room is for the records' lengths.
        let most = MAX_BLOCK_SIZE / 4;
        if block_size > most as u64 {
            bail!(Config, "{BLOCK_SIZE} is above {most}");
        }
        let codec = codec.filter(|_| layout != Layout::Plain);
        Ok(Self { layout, codec, block_size: block_size as usize, classes: None })
    }

    pub fn binary(context: &Context) -> Result<Self> {
        let classes = [class_of(context.conf(), "key")?, class_of(context.conf(), "value")?];
        Ok(Self { classes: Some(classes), ..Self::typed(context)? })
    }
}

fn class_of(conf: &Configuration, half: &str) -> Result<String> {
    let own = format!("mapreduce.output.seqbinaryoutputformat.{half}.class");
    match conf.get(&own)?.or(conf.get(&format!("mapreduce.job.output.{half}.class"))?) {
        Some(class) => Ok(class.trim().to_owned()),
        None => bail!(Config, "set {own} to the Java class whose serialised bytes each {half} holds"),
    }
}

impl OutputFormat for SequenceOutput {
    fn writer(&self, file: Box<dyn ByteWriter>, types: RecordTypes) -> Result<Box<dyn RecordWriter>> {
        let types = [types.key, types.value];
        let (serialisers, [key_class, value_class]) = match &self.classes {
            Some(classes) => {
                (classes.each_ref().map(|class| Serialiser::Done(DataType::of_class(class))), classes.clone())
            }
            None => (types.map(Serialiser::Of), types.map(|known| known.class_name().to_owned())),
        };
        let codec_class = self.codec.as_ref().map(|codec| codec.class_name().to_owned());
        let sync = fastrand::u128(..).to_be_bytes();
        let header = Header { key_class, value_class, layout: self.layout, codec_class, sync };
        let codec = self.codec.clone().map(Codec::for_buffers).transpose()?;
        Ok(Box::new(Writer::new(file, &header, serialisers, codec, self.block_size)))
    }
}
