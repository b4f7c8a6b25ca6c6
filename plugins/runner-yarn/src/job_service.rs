//! What Hadoop knows of a job's tasks: its application master while it runs, and then the history server.

use howdah_core::job::{Counters, State, TaskEvent, TaskId};
use howdah_core::{Configuration, Result, ResultExt, error};
use howdah_hadoop_security::is_https_only;
use serde_json::Value;

use crate::manager::Application;
use crate::rest::{Rest, items, number, text, unwrapped, without_stack};

const HISTORY_ADDRESS: &str = "mapreduce.jobhistory.webapp.address";
const HISTORY_HTTPS_ADDRESS: &str = "mapreduce.jobhistory.webapp.https.address";

pub struct JobService<'a> {
    rest: &'a Rest,
    url: String,
}

impl<'a> JobService<'a> {
    pub fn of(rest: &'a Rest, conf: &Configuration, app: &Application) -> Result<Self> {
        let root = match &app.url {
            Some(proxy) if app.state == State::Running => format!("{}/ws/v1", proxy.trim_end_matches('/')),
            _ if is_https_only(conf, "mapreduce.jobhistory.http.policy")? => {
                format!("https://{}/ws/v1/history", conf.require(HISTORY_HTTPS_ADDRESS)?.trim())
            }
            _ => format!("http://{}/ws/v1/history", conf.require(HISTORY_ADDRESS)?.trim()),
        };
        Ok(Self { rest, url: format!("{root}/mapreduce/jobs/{}", app.job) })
    }

    fn get(&self, path: &str, name: &str) -> Result<Value> {
        let answer = self.rest.get(&format!("{}{path}", self.url)).context(|| &self.url)?;
        Ok(unwrapped(&answer, name).clone())
    }

    /// The done shares of the maps and of the reduces.
    pub fn progress(&self) -> Result<[f32; 2]> {
        let job = self.get("", "job")?;
        Ok(["mapProgress", "reduceProgress"].map(|name| number::<f32>(&job[name]) / 100.0))
    }

    pub fn counters(&self) -> Result<Counters> {
        let mut counters = Counters::default();
        for group in items(&self.get("/counters", "jobCounters")?["counterGroup"]) {
            for counter in items(&group["counter"]) {
                let total = number(&counter["totalCounterValue"]);
                counters.add(&text(&group["counterGroupName"]), &text(&counter["name"]), total);
            }
        }
        Ok(counters)
    }

    /// The ended attempts of all tasks, in the order of their ends.
    pub fn events(&self) -> Result<Vec<TaskEvent>> {
        let mut events = Vec::new();
        for task in items(&self.get("/tasks", "tasks")?["task"]) {
            events.extend(self.events_of(&text(&task["id"]).parse()?)?);
        }
        events.sort_by_key(|event| event.finished);
        Ok(events)
    }

    pub fn events_of(&self, task: &TaskId) -> Result<Vec<TaskEvent>> {
        let mut events = Vec::new();
        for attempt in items(&self.get(&format!("/tasks/{task}/attempts"), "taskAttempts")?["taskAttempt"]) {
            let state = match &*text(&attempt["state"]) {
                "SUCCEEDED" => State::Succeeded,
                "FAILED" => State::Failed,
                "KILLED" => State::Killed,
                _ => continue,
            };
            let mut event =
                TaskEvent::new(text(&attempt["id"]).parse()?, state, number(&attempt["startTime"]));
            event.finished = number(&attempt["finishTime"]);
            event.cause = (state == State::Failed)
                .then(|| error!(Task, "{}", without_stack(&text(&attempt["diagnostics"]))));
            events.push(event);
        }
        Ok(events)
    }
}
