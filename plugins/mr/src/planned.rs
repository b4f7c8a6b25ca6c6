//! A job that is planned, and may be run more than once.

use howdah_core::format::sample_input;
use howdah_core::fs::FsPath;
use howdah_core::record::Batch;
use howdah_core::{Context, Job, Result, keys};

use crate::NAME;
use crate::layout::Layout;
use crate::sequel::{Request, Sequel};
use crate::shaper::{Shaper, Work};

pub struct Planned<'a> {
    pub request: &'a Request,
    /// Its settings but for those of its step, its output and its schema.
    pub context: Context,
    pub layout: Layout,
}

impl Planned<'_> {
    pub fn job(&self, output: &FsPath, sequel: &Sequel) -> Result<Job> {
        let mut job = Job::of_conf(&self.context);
        job.set_output(output.as_str())?.configure(|conf| {
            if !self.request.mirrored.is_empty() {
                conf.set(keys::OUTPUT_FOLDERS, self.request.mirrored.join(","));
            }
            self.layout.apply(&self.context, &self.request.options, conf)?;
            sequel.store(conf)
        })?;
        Ok(job)
    }

    /// Whether the first records have all columns. If not, nothing is printed until the job has found them.
    pub fn has_its_columns(&self) -> Result<bool> {
        let step = &self.layout.step;
        if step.columns.is_empty() || step.are_fields_stated {
            return Ok(true);
        }
        let mut shaper =
            Shaper::new(&self.context, step, Work { picks_columns: true, makes_keys: false }, [0; 4]);
        sample_input(&self.context, 1, |batch, _| shaper.shape(batch, &mut Batch::default()))?;
        Ok(!shaper.census.lacks_a_field())
    }
}

/// The same job with plain lines as its output.
pub fn writing_lines(context: &Context) -> Context {
    let mut conf = context.conf().clone();
    conf.set(keys::OLD_OUTPUT_FORMAT, NAME);
    conf.set(keys::OUTPUT_COMPRESS, false);
    context.with_conf(conf)
}
