//! The command line.

use serde::{Deserialize, Serialize};

use crate::field::{Field, KeyField};
use crate::sides::{Command, Side};

const HELP: &str = r#"Examples:
  howdah mr logs/ --map 'cut -d" " -f1' --group-by 1 --reduce 'uniq -c' --limit 5
  howdah mr events/ --columns user,ts --group-by user --sort-by ts --reduce ./visits.py -o visits
  howdah mr events/ --to parquet --partition-by status -o table
  zcat big.gz | howdah mr --sort-by 3:n:r | head

{about-with-newline}
{usage-heading} {usage}

{all-args}

A field is a number from 1 in a line with tabs, or a name such as client.os in JSON, Parquet or CSV.
It refers to what the mapper prints, or to the input if there is no mapper.
--dry-run, --json, -D KEY=VALUE and the other generic options of `howdah --help` work here too."#;

/// Map, group, sort and reduce text, JSON lines, CSV or Parquet with shell commands
#[derive(Clone, Default, clap::Parser, Serialize, Deserialize)]
#[command(name = "howdah mr", help_template = HELP)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Files, folders or globs. With none, or as -, stdin
    #[arg(value_name = "IN")]
    pub inputs: Vec<String>,
    /// A new folder for the result. With none, or as -, stdout
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<String>,

    /// Give the first command only these fields, between tabs
    #[arg(long, value_name = "F,…", value_delimiter = ',')]
    pub columns: Vec<Field>,
    /// A shell command that reads the input's lines, or its rows as JSON
    #[arg(long, value_name = "CMD")]
    pub map: Option<String>,
    /// One that shrinks some of a mapper's sorted lines, and prints them in the same form
    #[arg(long, value_name = "CMD", requires = "reduce")]
    pub combine: Option<String>,
    /// One that reads many groups, one after the other
    #[arg(long, value_name = "CMD")]
    pub reduce: Option<String>,
    /// Bring records together that agree in these fields. :n reads text as a number
    #[arg(long, value_name = "F[:n],…", value_delimiter = ',')]
    pub group_by: Vec<KeyField>,
    /// The order before any reducer: in a group, or of all records. :n reads text as a number, and :r reverses
    #[arg(long, value_name = "F[:n][:r],…", value_delimiter = ',')]
    pub(crate) sort_by: Vec<KeyField>,
    /// Stop after this many records of the whole result
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,

    /// text, tsv, csv, jsonl, parquet or another input format. By default each file's suffix chooses
    #[arg(long, value_name = "FORMAT")]
    pub from: Option<String>,
    /// The encoding of text input, such as latin1 or utf-16
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// text, tsv, csv, jsonl, parquet or another output format. By default lines
    #[arg(long, value_name = "FORMAT")]
    pub to: Option<String>,
    /// Compress the output, as with gzip or zstd
    #[arg(long, value_name = "CODEC")]
    pub compress: Option<String>,
    /// A JSON file of all output columns, such as {"id": "int64", "tags": ["string"]}, or a Parquet file
    #[arg(long, value_name = "FILE", requires = "to")]
    pub schema: Option<String>,
    /// Write folders named F=value, by fields of the records before any reducer
    #[arg(long, value_name = "F,…", value_delimiter = ',')]
    pub(crate) partition_by: Vec<Field>,
    /// How many files to write. By default it follows the input's size and the cores
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub parts: Option<u32>,
    /// Give each file a mapper of its own
    #[arg(long)]
    pub per_file: bool,
    /// Replace OUT once the job has succeeded
    #[arg(long)]
    pub overwrite: bool,

    /// local, kubernetes, slurm, yarn, another runner, or a tracker's HOST:PORT
    #[arg(long, value_name = "NAME")]
    pub runner: Option<String>,
    /// Ship a file or folder to the commands
    #[arg(long = "file", value_name = "PATH")]
    pub files: Vec<String>,
    /// Print the job's id, progress and counters
    #[arg(short, long)]
    pub verbose: bool,
    /// Keep results, and run only what has changed since the last time
    #[arg(long)]
    pub reuse: bool,
    /// With --reuse: a file, folder or glob that the commands read, and do not name
    #[arg(long, value_name = "PATH", requires = "reuse")]
    pub depends: Vec<String>,
    /// With --reuse: a variable that they read, and do not name
    #[arg(long, value_name = "NAME", requires = "reuse")]
    pub env: Vec<String>,
    /// With --reuse: run again, whatever is kept
    #[arg(long, requires = "reuse")]
    pub force: bool,

    /// A flow's inputs, in place of `inputs`.
    #[arg(skip)]
    pub sides: Vec<Side>,
    /// All the mapper's commands, if a flow has named them. `map` is the last.
    #[arg(skip)]
    pub(crate) commands: Vec<Command>,
}

impl Options {
    /// The output's folder, or none for stdout.
    pub fn folder(&self) -> Option<&str> {
        self.output.as_deref().filter(|name| !["-", "/dev/stdout"].contains(name))
    }

    pub(crate) fn reads_stdin_alone(&self) -> bool {
        self.sides.is_empty()
            && self.inputs.len() <= 1
            && self.inputs.iter().all(|name| ["-", "/dev/stdin"].contains(&name.as_str()))
    }

    /// Whether its records are other than those that a look at the input shows.
    pub fn has_commands(&self) -> bool {
        self.map.is_some() || !self.sides.is_empty() || self.reduce.is_some()
    }

    /// The fields that make a record's key.
    pub(crate) fn key_fields(&self) -> impl Iterator<Item = &Field> {
        self.partition_by.iter().chain(self.group_by.iter().chain(&self.sort_by).map(|key| &key.field))
    }

    /// The fields that are looked for in the input itself.
    pub(crate) fn input_fields(&self) -> impl Iterator<Item = &Field> {
        self.columns.iter().chain(self.key_fields().filter(|_| self.map.is_none()))
    }

    /// Whether each record comes out where it went in.
    pub fn only_maps(&self) -> bool {
        self.key_fields().next().is_none()
            && self.sides.iter().all(|side| side.group_by.is_empty())
            && self.reduce.is_none()
    }

    /// Whether the output's bytes are the records' own lines.
    pub fn writes_plain_lines(&self) -> bool {
        self.to.as_deref().is_none_or(|name| name == "text") && self.compress.is_none()
    }
}
