//! The splits that a strategy makes of an input, and why there are that many.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use howdah_core::format::{Cuts, InputFile, Split, SplitStrategy};
use howdah_core::{Context, Job, Result};

use crate::text::{counted, table};

/// The strategy when neither the user nor the format names one.
const USUAL: &str = "balanced";

/// An input, and what a strategy makes of it. It displays as a table of the splits, then its summary.
pub struct Plan {
    /// The strategy's name.
    pub strategy: String,
    /// The input's files, in order.
    pub files: Vec<InputFile>,
    /// The input of each map task.
    pub splits: Vec<Split>,
    /// Why there are that many splits.
    pub reason: String,
    pub(crate) context: Context,
}

impl Plan {
    /// Plans files, folders and globs under the context's format, by the strategy of `howdah.split.strategy`.
    pub fn new(context: &Context, inputs: &[impl AsRef<str>]) -> Result<Self> {
        let context = Job::of_conf(context).add_inputs(inputs)?.context().clone();
        let strategy = <dyn SplitStrategy>::chosen(&context, USUAL)?;
        let planner = context.plugin::<dyn SplitStrategy>(&strategy)?;
        let files = InputFile::list(&context)?;
        let splits = planner.tasks(&context, &files)?;
        let plan = Self { strategy, files, splits, reason: String::new(), context };
        Ok(Self { reason: plan.explain()?, ..plan })
    }

    /// One line, such as `2 splits: gzip cannot be cut`.
    pub fn summary(&self) -> String {
        format!("{}: {}", counted(self.splits.len(), "split"), self.reason)
    }

    fn explain(&self) -> Result<String> {
        let context = &self.context;
        if self.files.is_empty() {
            return Ok("the input holds no file".into());
        }
        let reasons = self.files.iter().filter_map(|file| match file.cuts() {
            Cuts::Nowhere(reason) => Some(reason.as_str()),
            _ => None,
        });
        let whole = reasons.clone().count();
        let reasons = Vec::from_iter(reasons.collect::<BTreeSet<_>>().into_iter().take(3)).join(", and ");
        if whole == self.files.len() && whole == self.splits.len() {
            return Ok(reasons);
        }
        let own = context.plugin::<dyn SplitStrategy>(&self.strategy)?.explain(context, &self.files)?;
        let summary =
            context.registry().find::<dyn SplitStrategy>(&self.strategy).map(|it| it.summary().into());
        let own = own.or(summary).unwrap_or_default();
        Ok(if whole == 0 {
            own
        } else {
            format!("{own}; {} left whole, as {reasons}", counted(whole, "file"))
        })
    }
}

impl Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.splits.is_empty() {
            let titles = ["TASK", "BYTES", "HOSTS", "INPUT"].map(String::from);
            writeln!(f, "{}", table([titles].into_iter().chain(self.splits.iter().enumerate().map(row))))?;
        }
        f.write_str(&self.summary())
    }
}

fn row((task, split): (usize, &Split)) -> [String; 4] {
    let input = match &split.ranges[..] {
        [] => String::new(),
        [only] => only.to_string(),
        [first, more @ ..] => format!("{first}, and {}", counted(more.len(), "more range")),
    };
    let hosts = if split.hosts.is_empty() { "any".into() } else { split.hosts.join(",") };
    [task.to_string(), split.bytes().to_string(), hosts, input.replace(char::is_control, "\u{fffd}")]
}
