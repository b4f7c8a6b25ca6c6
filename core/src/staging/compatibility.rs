//! Hadoop has an old and a new API with keys of their own. A job uses one, and the other's keys are refused.

use crate::{Configuration, Result, bail, keys};

/// False for a streaming job, which is of the old API: `part-00000`, and `mapred.` classes in `job.split`.
pub(crate) const NEW_API_MAPPER: &str = "mapred.mapper.new-api";
const NEW_API_REDUCER: &str = "mapred.reducer.new-api";

/// Each old key with its new counterpart.
const PAIRS: [(&str, &str); 6] = [
    (keys::OLD_INPUT_FORMAT, keys::INPUT_FORMAT),
    (keys::OLD_OUTPUT_FORMAT, keys::OUTPUT_FORMAT),
    (keys::OLD_PARTITIONER, keys::PARTITIONER),
    ("mapred.mapper.class", "mapreduce.job.map.class"),
    ("mapred.combiner.class", "mapreduce.job.combine.class"),
    ("mapred.reducer.class", "mapreduce.job.reduce.class"),
];

pub(crate) fn choose_api(conf: &mut Configuration) -> Result<()> {
    let is_new = conf.flag(NEW_API_MAPPER, true)?;
    if conf.flag(NEW_API_REDUCER, is_new)? != is_new {
        bail!(Config, "{NEW_API_MAPPER} and {NEW_API_REDUCER} disagree");
    }
    for (old, new) in PAIRS {
        let (wrong, right, kind) = if is_new { (old, new, "new") } else { (new, old, "old") };
        if conf.get_raw(wrong)?.is_some() {
            bail!(
                Config,
                "{wrong} conflicts with this job, which uses Hadoop's {kind} API; its key is {right}"
            );
        }
    }
    conf.set(NEW_API_MAPPER, is_new);
    conf.set(NEW_API_REDUCER, is_new);
    Ok(())
}
