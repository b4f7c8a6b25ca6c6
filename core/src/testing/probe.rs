//! The job that the suite for runners submits.
//!
//! It is a streaming job, so that any `howdah` can run its tasks and none need carry the suite. A registry without
//! that plugin gets a stand-in, which does the same within this process.

use std::sync::Arc;
use std::time::Duration;

use crate::client::program::JobProgram;
use crate::typed::{Emitter, Mapper, Reducer, Values};
use crate::{Cancel, Context, Job, Pipeline, Plugin, Record, Registry, Result, error};

const STREAMING: &str = "streaming";
const SECRET_KEY: &str = "howdah.streaming.env.PROBE_SECRET";

/// The names under which the tasks must find [`SCRIPT`], and the text that they put before each value.
pub(super) const SCRIPT_NAME: &str = "probe.sh";
pub(super) const SHIPPED_NAME: &str = "renamed";

/// Takes each line as `fail`, `hang` or `KEY VALUE`.
pub(super) const SCRIPT: &str = r#"echo "the probe has started" >&2
echo reporter:counter:probe,mappers,1 >&2
read -r shipped < renamed
while read -r key value; do
    case $key in
    fail) echo "the probe was told to fail" >&2; exit 1 ;;
    hang) while sleep 1; do :; done; exit 1 ;;
    *) printf '%s\t%s\n' "$key" "$shipped$PROBE_SECRET$value" ;;
    esac
done
"#;

/// Does nothing: the probe needs no place among the stock plugins.
#[allow(dead_code, clippy::unnecessary_wraps)]
#[inline(always)]
pub(crate) fn register(_: &mut Registry) -> Result<()> {
    Ok(())
}

/// `context`, with a registry that knows the probe's program.
pub(super) fn with_program(context: &Context) -> Result<Context> {
    if context.registry().find::<dyn JobProgram>(STREAMING).is_some() {
        return Ok(context.clone());
    }
    let mut registry = context.registry().clone();
    let stand_in =
        Plugin::new::<dyn JobProgram>(STREAMING, "runs only the probe", |_| Ok(Arc::new(pipeline)));
    // Under this origin, a tracker's own plugin serves in its place.
    registry.add(stand_in.with_origin("howdah-streaming", env!("CARGO_PKG_VERSION")))?;
    registry.add_keys(&[SECRET_KEY]);
    Ok(Context::new(context.conf().clone(), registry))
}

/// The job, which still lacks its paths and its two files.
pub(super) fn job(context: &Context, secret: &str) -> Result<Job> {
    let mut job = Job::new(context, STREAMING);
    job.set("mapred.mapper.new-api", false)?.set("mapred.reducer.new-api", false)?;
    job.set("mapred.mapper.class", "org.apache.hadoop.streaming.PipeMapper")?;
    job.set("stream.map.streamprocessor", format_args!("/bin/sh {SCRIPT_NAME}"))?;
    job.set("mapreduce.map.maxattempts", 1)?.set(SECRET_KEY, secret)?;
    Ok(job)
}

fn pipeline(_: &Context) -> Result<Pipeline> {
    let mapper = Pipeline::map(|task| {
        task.log(b"the probe has started\n");
        task.counter("probe", "mappers")?.add(1);
        let shipped = std::fs::read_to_string(task.file(SHIPPED_NAME)?)?;
        let prefix = shipped + &task.conf().get_or(SECRET_KEY, "")?;
        Ok(Obey { prefix, cancel: task.cancel().clone() })
    });
    Ok(mapper.reduce(|_| Ok(PassOn)))
}

/// Does what [`SCRIPT`] does.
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

struct PassOn;

impl Reducer<String, String> for PassOn {
    type Key = String;
    type Value = String;

    fn reduce(
        &mut self,
        key: &str,
        values: &mut Values<String, String>,
        out: &mut Emitter<String, String>,
    ) -> Result<()> {
        values.for_each(|value| out.emit(key, value));
        Ok(())
    }
}
