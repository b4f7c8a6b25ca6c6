//! The job that the suite for runners submits. Unlike the suite, it is in every Howdah program, so that any
//! of them can be the worker.

use std::time::Duration;

use crate::client::program::JobProgram;
use crate::typed::{Emitter, Mapper, Reducer, Values};
use crate::{Cancel, Context, Pipeline, Plugin, Record, Registry, Result, error};

pub(crate) const NAME: &str = "runner-probe";

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    registry.add(Plugin::new::<dyn JobProgram>(NAME, "the job of the conformance suite for runners", |_| {
        Ok(std::sync::Arc::new(Probe))
    }))
}

struct Probe;

impl JobProgram for Probe {
    fn pipeline(&self, _: &Context) -> Result<Pipeline> {
        let mapper = Pipeline::map(|task| {
            task.log(b"the probe has started\n");
            task.counter("probe", "mappers")?.add(1);
            let shipped = match task.conf().get("probe.file")? {
                Some(name) => std::fs::read_to_string(task.file(&name)?)?,
                None => String::new(),
            };
            let prefix = shipped + &task.conf().get_or("probe.secret", "")?;
            Ok(Obey { prefix, cancel: task.cancel().clone() })
        });
        Ok(mapper.reduce(|_| Ok(Join)))
    }

    fn usage(&self) -> Option<&str> {
        None
    }
}

/// Takes each line as `fail`, `hang` or `KEY VALUE`.
struct Obey {
    prefix: String,
    cancel: Cancel,
}

impl Mapper for Obey {
    type Key = String;
    type Value = String;

    fn map(&mut self, line: Record, out: &mut Emitter<String, String>) -> Result<()> {
        match line.text()? {
            "fail" => Err(error!(Task, "the probe was told to fail").permanent()),
            "hang" => loop {
                self.cancel.check()?;
                std::thread::sleep(Duration::from_millis(20));
            },
            pair => {
                let (key, value) = pair.split_once(' ').unwrap_or((pair, ""));
                out.emit(key, format!("{}{value}", self.prefix));
                Ok(())
            }
        }
    }
}

struct Join;

impl Reducer<String, String> for Join {
    type Key = String;
    type Value = String;

    fn reduce(
        &mut self,
        key: &str,
        values: &mut Values<String, String>,
        out: &mut Emitter<String, String>,
    ) -> Result<()> {
        out.emit(key, values.collect::<Vec<_>>().join(","));
        Ok(())
    }
}
