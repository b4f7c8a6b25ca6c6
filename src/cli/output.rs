//! Results on stdout, as text or as JSON.

use std::fmt::Display;
use std::io::{self, Write};

use howdah_core::{Context, Result, ResultExt, keys};
pub use howdah_splits::table;
use serde::Serialize;

#[derive(Clone, Copy)]
pub struct Output {
    json: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json }
    }

    pub fn is_json(self) -> bool {
        self.json
    }

    /// Under `--json`, each job of the new context prints its report when it ends.
    pub fn reporting_jobs(self, context: &Context) -> Context {
        if !self.json {
            return context.clone();
        }
        let mut conf = context.conf().clone();
        conf.set(keys::REPORT_JSON, "stdout");
        context.with_conf(conf)
    }

    /// Prints `value` under `--json`, and `text` otherwise. A reader that has had enough is no failure.
    pub fn report(self, value: &impl Serialize, text: impl Display) -> Result<()> {
        let text = if self.json { serde_json::to_string_pretty(value)? } else { text.to_string() };
        match writeln!(io::stdout(), "{text}") {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context(|| "cannot write to stdout"),
        }
    }
}
