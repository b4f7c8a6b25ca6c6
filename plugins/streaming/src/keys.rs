//! The configuration keys of streaming, many of which come in one form for each role.

use std::fmt::{self, Display};

/// A `-cmdenv` variable has a key of its own, so that its value may hold spaces and a secret one is known by name.
pub const ENV_PREFIX: &str = "howdah.streaming.env.";
/// Whether a streaming mapper gets only the value of each record, and not its key. By default `true` for `text`,
/// `csv`, `tsv` and formats of rows, and `false` for others.
pub const IGNORE_KEY: &str = "stream.map.input.ignoreKey";
/// Whether a command that exits with a status other than 0 fails its task. By default `true`.
pub const EXIT_IS_FAILURE: &str = "stream.non.zero.exit.is.failure";
/// A mapper or reducer that has written this many records may exit before the end of its input; 0 always allows it.
/// By default, leaving much input unread fails the job.
pub const MAY_STOP_READING: &str = "stream.minRecWrittenToEnableSkip_";
/// How many milliseconds to wait, after a command exits, for a process of its own that still holds its stdout. By
/// default the wait lasts until the task times out.
pub const JOIN_DELAY: &str = "stream.joindelay.milli";

/// What a command does in the job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It gets the input.
    Mapper,
    /// It gets sorted parts of a mapper's output.
    Combiner,
    /// It gets a partition.
    Reducer,
}

impl Role {
    pub(crate) fn class_key(self) -> String {
        format!("mapred.{self}.class")
    }

    /// The class that stands for a command.
    pub(crate) fn pipe_class(self) -> &'static str {
        match self {
            Self::Mapper => "org.apache.hadoop.streaming.PipeMapper",
            Self::Combiner => "org.apache.hadoop.streaming.PipeCombiner",
            Self::Reducer => "org.apache.hadoop.streaming.PipeReducer",
        }
    }

    pub(crate) fn command_key(self) -> &'static str {
        match self {
            Self::Mapper => "stream.map.streamprocessor",
            Self::Combiner => "stream.combine.streamprocessor",
            Self::Reducer => "stream.reduce.streamprocessor",
        }
    }

    /// The word in the keys of its separators and protocols. A combiner speaks as a reducer does.
    pub(crate) fn side(self) -> &'static str {
        if self == Self::Mapper { "map" } else { "reduce" }
    }
}

impl Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mapper => "mapper",
            Self::Combiner => "combiner",
            Self::Reducer => "reducer",
        })
    }
}
