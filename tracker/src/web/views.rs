//! What the page of a job is made of, as JSON.

use howdah_core::job::{JobId, Profile, TaskEvent, now};
use howdah_core::{Configuration, Result};
use serde_json::{Value, json};

use super::source::Source;

pub fn job(source: &dyn Source, id: &JobId) -> Result<Value> {
    let (status, may_kill) = source.status(id)?;
    Ok(json!({ "status": status, "may_kill": may_kill, "now": now() }))
}

/// `first` is how many to leave out.
pub fn events(source: &dyn Source, id: &JobId, first: u64) -> Result<Value> {
    let shown = |mut event: TaskEvent| {
        let figures = event.figures.take();
        let mut shown = json!(event);
        shown["input"] = json!(figures.as_deref().map_or(&[][..], |own| own.input()));
        shown
    };
    Ok(source.events(id, first)?.into_iter().map(shown).collect())
}

pub fn profile(source: &dyn Source, id: &JobId) -> Result<Value> {
    Ok(json!(Profile::of(&source.status(id)?.0, &source.events(id, 0)?, &source.counters(id)?)))
}

pub fn counters(source: &dyn Source, id: &JobId) -> Result<Value> {
    // A total is text, as JavaScript would round a large number.
    let row = |(group, name, total): (&str, String, i64)| json!({ "group": group, "name": name, "total": total.to_string() });
    Ok(source.counters(id)?.titled().into_iter().map(row).collect())
}

pub fn logs(source: &dyn Source, id: &JobId) -> Result<Value> {
    Ok(json!(source.logs(id)?))
}

/// Values are raw, as expanding them here would draw on the tracker's environment.
pub fn conf(source: &dyn Source, id: &JobId) -> Result<Value> {
    let mut conf = Configuration::defaults();
    conf.add_xml("job.xml", source.job_xml(id)?);
    let row = |key: String| {
        let layer = conf.explain(&key)?.layers.into_iter().find(|layer| layer.won);
        let (value, mut origins) = layer.map(|layer| (layer.value, layer.sources)).unwrap_or_default();
        origins.retain(|origin| origin != "job.xml");
        Ok(json!({ "key": key, "value": value, "origins": origins, "is_default": !conf.is_explicit(&key)? }))
    };
    conf.keys()?.into_iter().map(row).collect()
}
