//! Splits: the input of one map task each, and how they are planned.

use std::fmt::{self, Display};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::listing::list_input;
use super::{Cuts, Source};
use crate::fs::{BlockLocation, FileStatus, FsPath};
use crate::registry::PluginKind;
use crate::{Context, Result, ResultExt, block_on, keys};

/// How many files are located at once. Each may be a call to a server.
const LOCATED_AT_ONCE: usize = 16;

/// Cuts and groups a job's input into splits.
///
#[doc = include_str!("../../doc/split_strategy.md")]
pub trait SplitStrategy: Send + Sync {
    /// Covers each byte of each file once, cutting only where [`InputFile::next_cut`] allows.
    ///
    /// A key's values keep their input order as long as each split's ranges are neighbours in that order.
    fn plan(&self, context: &Context, files: &[InputFile]) -> Result<Vec<Split>>;

    /// Whether tasks start in the order of [`plan`](Self::plan). If not, the longest splits come first.
    fn keeps_order(&self) -> bool {
        false
    }

    /// What decides the number of splits, as words that can follow "12 splits: ".
    fn explain(&self, _context: &Context, _files: &[InputFile]) -> Result<Option<String>> {
        Ok(None)
    }
}

impl PluginKind for dyn SplitStrategy {
    const KIND: &'static str = "split strategy";
}

/// A file that a job reads, as a strategy sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputFile {
    status: FileStatus,
    cuts: Cuts,
    blocks: Vec<BlockLocation>,
    place: u64,
    source: usize,
}

impl InputFile {
    /// A file whose blocks are equally near to every host.
    pub(crate) fn new(status: FileStatus, cuts: Cuts, place: u64, source: usize) -> Self {
        Self { status, cuts, blocks: Vec::new(), place, source }
    }

    /// Lists the job's input, and asks each file's format where it can be cut.
    pub fn list(context: &Context) -> Result<Vec<Self>> {
        let sources = Source::all(context)?;
        let describe = |(place, (source, status)): (u64, (usize, FileStatus))| {
            let cuts = sources[source].format.cuts(context, &status).context(|| &status.path)?;
            Result::<_>::Ok(Self::new(status, cuts, place, source))
        };
        let listed = list_input(context)?;
        let mut files = Vec::with_capacity(listed.len());
        (0..).zip(listed).try_for_each(|file| describe(file).map(|file| files.push(file)))?;
        let locate = async |Self { status, blocks, .. }: &mut Self| {
            let located = context.file_system(status.path.scheme())?.block_locations(status).await;
            *blocks = located.context(|| format!("cannot locate {}", status.path))?;
            Result::<()>::Ok(())
        };
        block_on(stream::iter(&mut files).map(Ok).try_for_each_concurrent(LOCATED_AT_ONCE, locate))?;
        Ok(files)
    }

    /// The same file with its blocks, which ascend, in other places. It lets a strategy be tried on any cluster.
    #[must_use]
    pub fn with_blocks(self, blocks: Vec<BlockLocation>) -> Self {
        Self { blocks, ..self }
    }

    /// Which of the job's [`Source`]s it belongs to. A split's ranges all belong to one.
    pub fn source(&self) -> usize {
        self.source
    }

    /// The blocks that hold some of the bytes from `start` up to `end`, each with the number of those bytes.
    ///
    /// There are none where every host is equally near.
    pub fn blocks_in(&self, start: u64, end: u64) -> impl Iterator<Item = (&BlockLocation, u64)> {
        let first = self.blocks.partition_point(|block| block.start + block.len <= start);
        let blocks = self.blocks[first..].iter().take_while(move |block| block.start < end);
        blocks.map(move |block| (block, end.min(block.start + block.len) - start.max(block.start)))
    }

    /// The file.
    pub fn status(&self) -> &FileStatus {
        &self.status
    }

    /// Where it can be cut.
    pub fn cuts(&self) -> &Cuts {
        &self.cuts
    }

    /// The first place at or after `offset` where a range may end; the file's length at the latest.
    pub fn next_cut(&self, offset: u64) -> u64 {
        let cut = match &self.cuts {
            Cuts::Anywhere => Some(offset),
            Cuts::At(allowed) => allowed.get(allowed.partition_point(|&cut| cut < offset)).copied(),
            Cuts::Nowhere(_) => None,
        };
        cut.map_or(self.status.len, |cut| cut.min(self.status.len))
    }

    /// The bytes from `start` up to `end`.
    pub fn range(&self, start: u64, end: u64) -> FileRange {
        let FileStatus { path, len, version, .. } = &self.status;
        let (path, version, file_place, source) = (path.clone(), version.clone(), self.place, self.source);
        FileRange { path, start, len: end - start, file_len: *len, version, file_place, source }
    }

    /// A split of one range, with the hosts that hold any of it; those with the most come first.
    pub fn split(&self, start: u64, end: u64) -> Split {
        let mut held: Vec<(&String, u64)> = Vec::new();
        for (block, shared) in self.blocks_in(start, end) {
            for host in &block.hosts {
                match held.iter_mut().find(|(known, _)| *known == host) {
                    Some((_, bytes)) => *bytes += shared,
                    None => held.push((host, shared)),
                }
            }
        }
        held.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
        let hosts = held.into_iter().map(|(host, _)| host.clone()).collect();
        Split { hosts, ..Split::new(vec![self.range(start, end)]) }
    }
}

/// Some bytes of one input file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileRange {
    /// The file.
    pub path: FsPath,
    /// The first byte.
    pub start: u64,
    /// The number of bytes.
    pub len: u64,
    /// The file's length when the job was planned.
    pub file_len: u64,
    /// Its version at that time.
    pub version: Option<String>,
    /// The file's place in input order.
    pub file_place: u64,
    /// Which of the job's [`Source`]s it belongs to.
    pub source: usize,
}

impl FileRange {
    /// The length of a pipe.
    pub(crate) const ENDLESS: u64 = 1 << 62;

    /// The bytes of `file` from `start` up to `end`, outside any job.
    pub fn of(file: &FileStatus, start: u64, end: u64) -> Self {
        InputFile::new(file.clone(), Cuts::Anywhere, 0, 0).range(start, end)
    }

    /// One past the last byte.
    pub fn end(&self) -> u64 {
        self.start + self.len
    }

    /// Whether it covers all of its file.
    pub fn is_whole_file(&self) -> bool {
        self.start == 0 && self.len >= self.file_len
    }
}

impl Display for FileRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, bytes {} to {}", self.path, self.start, self.end())
    }
}

/// The input of one map task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Split {
    /// What the task reads, in order.
    #[serde(deserialize_with = "without_spare_room")]
    pub ranges: Vec<FileRange>,
    /// Where the task would best run.
    pub hosts: Vec<String>,
    /// Whatever the strategy wants its tasks to know.
    #[serde(default, with = "hex", skip_serializing_if = "Vec::is_empty")]
    pub extra: Vec<u8>,
}

/// A growing list makes room for four ranges, and most of a job's many splits have one.
fn without_spare_room<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Vec<FileRange>, D::Error> {
    Box::<[FileRange]>::deserialize(source).map(Vec::from)
}

impl Split {
    /// A split of these ranges, with no preferred host.
    pub fn new(ranges: Vec<FileRange>) -> Self {
        Self { ranges, ..Self::default() }
    }

    /// The stored bytes that it covers.
    pub fn bytes(&self) -> u64 {
        self.ranges.iter().map(|range| range.len).sum()
    }

    /// Which of the job's [`Source`]s it reads. All its ranges belong to the same one.
    pub fn source(&self) -> usize {
        self.ranges.first().map_or(0, |range| range.source)
    }

    /// Its place in input order: by file, then by offset.
    pub fn place(&self) -> (u64, u64) {
        // An empty file has no records to order, and may have been packed with any others.
        let first = self.ranges.iter().find(|range| range.len > 0).or(self.ranges.first());
        first.map_or((0, 0), |range| (range.file_place, range.start))
    }
}

impl dyn SplitStrategy {
    /// The name of a job's strategy: `howdah.split.strategy`, else the format's own, else `usual`.
    pub fn chosen(context: &Context, usual: &str) -> Result<String> {
        match context.conf().parse::<String>(keys::SPLIT_STRATEGY)?.filter(|name| !name.is_empty()) {
            Some(name) => Ok(name),
            None => Ok(Source::all(context)?[0].format.strategy().unwrap_or(usual).into()),
        }
    }

    /// The splits of `files` in the order of their tasks: as in Hadoop the longest first, unless the strategy
    /// [keeps its own](SplitStrategy::keeps_order) or `howdah.split.in-order` is set.
    pub fn tasks(&self, context: &Context, files: &[InputFile]) -> Result<Vec<Split>> {
        let mut splits = self.plan(context, files)?;
        if context.conf().flag(keys::SPLIT_IN_ORDER, false)? {
            splits.sort_by_key(Split::place);
        } else if !self.keeps_order() {
            splits.sort_by_cached_key(|split| std::cmp::Reverse(split.bytes()));
        }
        Ok(splits)
    }
}

/// Plans a job's splits with its chosen strategy, in the order of their tasks.
pub fn plan_splits(context: &Context, usual: &str) -> Result<Vec<Split>> {
    let name = <dyn SplitStrategy>::chosen(context, usual)?;
    let (strategy, files) = (context.plugin::<dyn SplitStrategy>(&name)?, InputFile::list(context)?);
    let splits = strategy.tasks(context, &files)?;
    if context.conf().flag(keys::SPLIT_CHECK, true)? {
        super::coverage::check(&files, &splits).context(|| format!("the split strategy `{name}`"))?;
    }
    Ok(splits)
}
