//! The settings that are compared: each strategy, told each size in its own terms.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::Read;
use std::str::FromStr;

use howdah_core::format::{Cuts, Input, InputFile, SplitStrategy};
use howdah_core::registry::PluginKind;
use howdah_core::{Configuration, Context, Error, Result, bail, keys};

const LINES_PER_MAP: &str = "mapreduce.input.lineinputformat.linespermap";
/// `nline`'s own default, a task for each line, would never end. It gets the local block size.
const NLINE_BYTES: u64 = 32 << 20;
const SAMPLE_BYTES: u64 = 256 << 10;

/// A split size, parsed from text such as `4096` or `32m`. `default` is what a strategy does when it is told none.
#[derive(Clone, Debug, Default)]
pub struct Size {
    text: String,
    bytes: Option<u64>,
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "default" {
            return Ok(Self::default());
        }
        let mut conf = Configuration::defaults();
        conf.set("size", text);
        match conf.size("size") {
            Ok(Some(0)) => bail!(Usage, "a split has at least one byte"),
            Ok(bytes @ Some(_)) => Ok(Self { text: text.into(), bytes }),
            _ => bail!(Usage, "it is not a size, such as 4096 or 32m"),
        }
    }
}

pub struct Candidate {
    pub strategy: String,
    size: Option<String>,
    pub settings: BTreeMap<&'static str, String>,
}

impl Candidate {
    /// The first is the job as it stands, under its `usual` strategy.
    pub fn all(
        context: &Context,
        usual: &str,
        asked: &[String],
        sizes: &[Size],
        files: &[InputFile],
    ) -> Result<Vec<Self>> {
        let registered = context.registry().plugins().into_iter();
        let registered = registered.filter(|plugin| plugin.kind() == <dyn SplitStrategy>::KIND);
        let names: Vec<&str> = match asked {
            [] => {
                registered.map(|plugin| plugin.name()).filter(|&name| name != super::harness::NAME).collect()
            }
            _ => asked.iter().map(String::as_str).collect(),
        };
        let mut all = vec![Self::plain(usual)];
        for name in names {
            context.plugin::<dyn SplitStrategy>(name)?;
            for size in sizes.iter().filter(|size| name != usual || size.bytes.is_some()) {
                all.push(Self::sized(context, name, size, files)?);
            }
        }
        Ok(all)
    }

    fn plain(strategy: &str) -> Self {
        Self {
            strategy: strategy.into(),
            size: None,
            settings: [(keys::SPLIT_STRATEGY, strategy.into())].into(),
        }
    }

    fn sized(context: &Context, strategy: &str, size: &Size, files: &[InputFile]) -> Result<Self> {
        let mut made = Self { size: size.bytes.map(|_| size.text.clone()), ..Self::plain(strategy) };
        let mut set = |key, value: u64| drop(made.settings.insert(key, value.to_string()));
        match (strategy, size.bytes) {
            ("nline", None) if context.conf().is_explicit(LINES_PER_MAP)? => {}
            ("nline", bytes) => set(LINES_PER_MAP, lines_in(context, files, bytes.unwrap_or(NLINE_BYTES))?),
            (_, None) => {}
            ("mapred", Some(bytes)) => {
                let total: u64 = files.iter().map(|file| file.status().len).sum();
                set(keys::SPLIT_MIN_SIZE, bytes);
                set(keys::MAPS, total.div_ceil(bytes).max(1));
            }
            ("combine", Some(bytes)) => set(keys::SPLIT_MAX_SIZE, bytes),
            (_, Some(bytes)) => {
                set(keys::SPLIT_MIN_SIZE, bytes);
                set(keys::SPLIT_MAX_SIZE, bytes);
            }
        }
        Ok(made)
    }

    pub fn applied_to(&self, context: &Context) -> Context {
        let mut conf = context.conf().clone();
        self.settings.iter().for_each(|(key, value)| conf.set(key, value));
        context.with_conf(conf)
    }
}

impl Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.strategy)?;
        self.size.iter().try_for_each(|size| write!(f, " {size}"))
    }
}

/// About how many lines make `bytes`, going by the front of the largest file that can be cut.
fn lines_in(context: &Context, files: &[InputFile], bytes: u64) -> Result<u64> {
    let cuttable = files.iter().filter(|file| !matches!(file.cuts(), Cuts::Nowhere(_)));
    let Some(file) = cuttable.max_by_key(|file| file.status().len) else { return Ok(1) };
    let mut front = Vec::new();
    Input::new(context, file.range(0, file.status().len))
        .raw(0)?
        .take(SAMPLE_BYTES)
        .read_to_end(&mut front)?;
    let lines = front.iter().filter(|&&byte| byte == b'\n').count().max(1);
    Ok((bytes as f64 * lines as f64 / front.len().max(1) as f64).ceil() as u64)
}
