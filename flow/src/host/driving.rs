//! The task that drives a flow, and reports its steps as a log, a status and counters.

use howdah_core::job::{AttemptLog, Counters, FlowStep};
use howdah_core::record::{RecordSink, RecordSource};
use howdah_core::task::Operator;
use howdah_core::{Result, Task};

use super::mission::unpack;
use crate::driver::{Driver, Observer, Stand};
use crate::plan::Order;

/// The groups of counters in which the job reports. The first counts milliseconds.
pub const RAN: &str = "Steps that ran";
pub const REUSED: &str = "Steps that were reused";
pub const REASONS: &str = "Why steps ran";
/// How much of the end of each attempt's stderr the flow's log takes.
const LOG_BYTES: usize = 16 << 10;

pub(super) struct Driving<'a>(pub &'a Task);

impl Operator for Driving<'_> {
    fn process(&mut self, _: &mut dyn RecordSource, _: &mut dyn RecordSink) -> Result<()> {
        let (order, context) = unpack(self.0)?;
        let mut driver = Driver::new(&context, &order, self.0.cancel(), self)?;
        driver.drive(self.0.cancel())?;
        self.count(&order, &driver.stands);
        driver.finish();
        Ok(())
    }
}

impl Driving<'_> {
    fn count(&self, order: &Order, stands: &[Stand]) {
        // The work is done, so a counter that is one too many is left out. The most telling come first.
        let add = |group: &str, name: &str, total| {
            self.0.counter(group, name).iter().for_each(|own| own.add(total))
        };
        let steps = order.graph.nodes.iter().map(|node| &node.name).zip(stands);
        for (step, stand) in steps.clone() {
            match stand {
                Stand::Ran { reason, millis, .. } => {
                    add(RAN, step, *millis as i64);
                    add(REASONS, &format!("{step}: {reason:.200}"), 1);
                }
                Stand::Reused(_) => add(REUSED, step, 1),
                _ => {}
            }
        }
        for (step, stand) in steps {
            let Stand::Ran { counters, .. } = stand else { continue };
            for (group, name, total) in counters.titled() {
                match group {
                    Counters::WARNINGS => add(group, &format!("step {step}: {name}"), total),
                    _ => add(&format!("{step}: {group}"), &name, total),
                }
            }
        }
    }
}

impl Observer for Driving<'_> {
    fn shows_jobs(&self) -> bool {
        true
    }

    fn event(&self, step: &str, text: &str) {
        self.0.log(format!("{step}: {text}\n").as_bytes());
    }

    fn logs(&self, step: &str, logs: &[AttemptLog]) {
        for AttemptLog { attempt, text } in logs {
            let start =
                (text.len().saturating_sub(LOG_BYTES)..).find(|&at| text.is_char_boundary(at)).unwrap_or(0);
            text[start..]
                .lines()
                .for_each(|line| self.event(step, &format!("{} | {line}", attempt.task().short())));
        }
    }

    fn progress(&self, steps: &[FlowStep]) {
        // A status is cut short, so the steps that matter most come first.
        let states = ["failed", "stopped", "running", "waiting", "done", "reused"];
        let ranked = states.iter().flat_map(|state| steps.iter().filter(move |step| step.state == *state));
        let words: Vec<_> = ranked
            .map(|FlowStep { name, state, progress: (maps, reduces), .. }| match &**state {
                "running" => {
                    format!("{name}: map {}% reduce {}%", (maps * 100.0) as u32, (reduces * 100.0) as u32)
                }
                _ => format!("{name}: {state}"),
            })
            .collect();
        let done = steps.iter().filter(|step| ["done", "reused"].contains(&&*step.state)).count();
        self.0.set_steps(steps.into());
        self.0.set_progress(done as u64, words.len() as u64);
        self.0.set_status(&words.join("; "));
    }

    fn waiting(&self) {
        self.0.set_status("waiting for another run of this flow to end");
    }
}
