//! Between core's types and the messages.

use howdah_core::format::FileRange;
use howdah_core::job::{
    AttemptLog, ClusterStatus, Counters, Failure, JobProfile, JobStatus, RunningAttempt, State, TaskEvent,
};
use howdah_core::{Error, ErrorKind, Result, error};
use serde_json::json;

use crate::wire;

pub(crate) fn name_of(kind: ErrorKind) -> String {
    json!(kind).as_str().unwrap_or_default().to_owned()
}

pub(crate) fn kind_named(name: &str) -> ErrorKind {
    serde_json::from_value(json!(name)).unwrap_or(ErrorKind::Other)
}

fn number_of(state: State) -> i32 {
    wire::State::from_str_name(&state.to_string()).unwrap_or_default().into()
}

fn state_of(state: wire::State) -> Result<State> {
    serde_json::from_value(json!(state.as_str_name()))
        .map_err(|_| error!(Corrupt, "the tracker gave an unknown state"))
}

impl From<Error> for wire::Error {
    fn from(error: Error) -> Self {
        Self { kind: name_of(error.kind()), message: error.to_string(), retryable: error.is_retryable() }
    }
}

fn error_of(sent: wire::Error) -> Error {
    let error = Error::new(kind_named(&sent.kind), sent.message);
    if sent.retryable { error } else { error.permanent() }
}

impl From<FileRange> for wire::FileRange {
    fn from(FileRange { path, start, len, file_len, version, file_place, source, .. }: FileRange) -> Self {
        Self { path: path.into(), start, len, file_len, version, file_place, source: source as u64 }
    }
}

/// Only a plan makes ranges, so these are read as a stored plan's are.
fn ranges_of(sent: Vec<wire::FileRange>) -> Result<Vec<FileRange>> {
    let range = |wire::FileRange { path, start, len, file_len, version, file_place, source }| {
        serde_json::from_value(json!({
            "path": path, "start": start, "len": len, "file_len": file_len,
            "version": version, "file_place": file_place, "source": source,
        }))
    };
    Ok(sent.into_iter().map(range).collect::<Result<_, _>>()?)
}

impl From<RunningAttempt> for wire::RunningAttempt {
    fn from(running: RunningAttempt) -> Self {
        Self {
            attempt: running.attempt.to_string(),
            worker: running.worker,
            input: running.input.into_iter().map(Into::into).collect(),
            more_input: running.more_input as u64,
            started: running.started,
            age: running.age,
            progress: running.progress,
            message: running.message,
            log: running.log,
            steps: running.steps.map(|steps| json!(steps).to_string()),
        }
    }
}

pub(crate) fn running_of(sent: wire::RunningAttempt) -> Result<RunningAttempt> {
    let mut running = RunningAttempt::new(sent.attempt.parse()?, sent.started);
    running.worker = sent.worker;
    running.input = ranges_of(sent.input)?;
    running.more_input = sent.more_input as usize;
    running.age = sent.age;
    running.progress = sent.progress;
    running.message = sent.message;
    running.log = sent.log;
    running.steps = sent.steps.and_then(|json| serde_json::from_str(&json).ok());
    Ok(running)
}

impl From<Failure> for wire::Failure {
    fn from(failure: Failure) -> Self {
        Self {
            cause: Some(failure.cause.into()),
            attempt: failure.attempt.map(|attempt| attempt.to_string()),
            input: failure.input.into_iter().map(Into::into).collect(),
            more_input: failure.more_input as u64,
            stderr: failure.stderr,
        }
    }
}

fn failure_of(sent: wire::Failure) -> Result<Failure> {
    let mut failure = Failure::from(error_of(sent.cause.unwrap_or_default()));
    failure.attempt = sent.attempt.map(|attempt| attempt.parse()).transpose()?;
    failure.input = ranges_of(sent.input)?;
    (failure.more_input, failure.stderr) = (sent.more_input as usize, sent.stderr);
    Ok(failure)
}

impl From<JobStatus> for wire::JobStatus {
    fn from(status: JobStatus) -> Self {
        let JobProfile { name, user, queue, maps, reduces, output, url, .. } = status.profile;
        Self {
            id: status.id.to_string(),
            state: number_of(status.state),
            name,
            user,
            queue,
            maps: maps as u64,
            reduces: reduces as u64,
            output,
            url,
            map_progress: status.map_progress,
            reduce_progress: status.reduce_progress,
            message: status.message,
            started: status.started,
            finished: status.finished,
            failure: status.failure.map(Into::into),
        }
    }
}

impl TryFrom<wire::JobStatus> for JobStatus {
    type Error = Error;

    fn try_from(sent: wire::JobStatus) -> Result<Self> {
        let (state, mut profile) = (state_of(sent.state())?, JobProfile::default());
        (profile.name, profile.user, profile.queue) = (sent.name, sent.user, sent.queue);
        (profile.maps, profile.reduces) = (sent.maps as usize, sent.reduces as usize);
        (profile.output, profile.url) = (sent.output, sent.url);
        let mut status = Self::new(sent.id.parse()?, profile);
        (status.state, status.started, status.finished) = (state, sent.started, sent.finished);
        (status.map_progress, status.reduce_progress) = (sent.map_progress, sent.reduce_progress);
        (status.message, status.failure) = (sent.message, sent.failure.map(failure_of).transpose()?);
        Ok(status)
    }
}

impl From<TaskEvent> for wire::TaskEvent {
    fn from(TaskEvent { attempt, state, started, finished, message, cause, .. }: TaskEvent) -> Self {
        let (attempt, state) = (attempt.to_string(), number_of(state));
        Self { attempt, state, started, finished, message, cause: cause.map(Into::into) }
    }
}

impl TryFrom<wire::TaskEvent> for TaskEvent {
    type Error = Error;

    fn try_from(sent: wire::TaskEvent) -> Result<Self> {
        let mut event = Self::new(sent.attempt.parse()?, state_of(sent.state())?, sent.started);
        (event.finished, event.message, event.cause) =
            (sent.finished, sent.message, sent.cause.map(error_of));
        Ok(event)
    }
}

impl From<TaskEvent> for wire::EndedAttempt {
    fn from(mut event: TaskEvent) -> Self {
        let figures = event.figures.take().and_then(|own| serde_json::to_string(&own).ok());
        Self { event: Some(event.into()), figures }
    }
}

impl TryFrom<wire::EndedAttempt> for TaskEvent {
    type Error = Error;

    fn try_from(sent: wire::EndedAttempt) -> Result<Self> {
        let mut event = Self::try_from(sent.event.unwrap_or_default())?;
        event.figures = sent.figures.and_then(|json| serde_json::from_str(&json).ok());
        Ok(event)
    }
}

impl From<AttemptLog> for wire::AttemptLog {
    fn from(log: AttemptLog) -> Self {
        Self { attempt: log.attempt.to_string(), text: log.text }
    }
}

impl TryFrom<wire::AttemptLog> for AttemptLog {
    type Error = Error;

    fn try_from(sent: wire::AttemptLog) -> Result<Self> {
        Ok(Self { attempt: sent.attempt.parse()?, text: sent.text })
    }
}

impl From<Counters> for wire::CounterList {
    fn from(counters: Counters) -> Self {
        let counter = |(group, name, total): (&str, &str, i64)| wire::Counter {
            group: group.into(),
            name: name.into(),
            total,
        };
        Self { counters: counters.iter().map(counter).collect() }
    }
}

impl From<wire::CounterList> for Counters {
    fn from(sent: wire::CounterList) -> Self {
        let mut counters = Self::default();
        sent.counters.iter().for_each(|counter| counters.add(&counter.group, &counter.name, counter.total));
        counters
    }
}

impl From<wire::Cluster> for ClusterStatus {
    fn from(sent: wire::Cluster) -> Self {
        let mut status = Self::default();
        [status.nodes, status.slots, status.active_jobs] =
            [sent.nodes, sent.slots, sent.active_jobs].map(|count| count as usize);
        status
    }
}
