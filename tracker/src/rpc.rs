//! The calls of `tracker.proto`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use howdah_core::job::{JobId, State, TaskEvent};
use howdah_core::protocol::PROTOCOL_VERSION;
use howdah_core::{Error, ErrorKind, Result, bail, error};
use howdah_runner_rpc::refusal::{refuse, refuse_as};
use howdah_runner_rpc::wire::submit_request::Part;
use howdah_runner_rpc::wire::{self, JobRef, Nothing, attempts_server, tracker_server};
use howdah_runner_rpc::{ACTING_HEADER, HEARTBEAT, PIECE, plugin_marks};
use tokio::sync::Semaphore;
use tonic::metadata::MetadataMap;
use tonic::{Code, Request, Response, Status, Streaming};

use crate::store::jobs::StoredJob;
use crate::store::search::Filter;
use crate::tracker::Tracker;
use crate::{User, intake};

const LISTED: u32 = 1000;
/// Each holds a thread, and for a moment a process. Others wait.
const SUBMISSIONS_AT_ONCE: usize = 16;
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

type Reply<T> = Result<Response<T>, Status>;
type Messages<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone)]
pub struct Calls {
    tracker: Arc<Tracker>,
    submissions: Arc<Semaphore>,
}

fn authenticate(tracker: &Tracker, metadata: &MetadataMap) -> Result<User, Status> {
    let header = |name| metadata.get(name).map(|value| value.to_str().unwrap_or_default());
    tracker.users.authenticate(header("authorization"), header(ACTING_HEADER)).map_err(|error| {
        match error.kind() {
            ErrorKind::PermissionDenied => refuse_as(Code::Unauthenticated, &error),
            _ => Status::unavailable(error.to_string()),
        }
    })
}

/// Stands before every call, so that no message of a stranger is read.
pub fn gate(tracker: Arc<Tracker>) -> impl FnMut(Request<()>) -> Result<Request<()>, Status> + Clone {
    move |mut request| {
        let user = authenticate(&tracker, request.metadata())?;
        request.extensions_mut().insert(user);
        Ok(request)
    }
}

fn open<M>(request: Request<M>) -> Result<(User, M), Status> {
    let (_, mut extensions, message) = request.into_parts();
    Ok((extensions.remove().ok_or_else(|| Status::unauthenticated("the call has no user"))?, message))
}

fn streamed<T: Send + 'static, M: From<T>>(items: Vec<T>) -> Messages<M> {
    stream::iter(items).map(|item| Ok(item.into())).boxed()
}

async fn next_part(messages: &mut Streaming<wire::SubmitRequest>) -> Result<Part, Status> {
    let message = tokio::time::timeout(LONGEST_SILENCE, messages.message()).await;
    let message = message.map_err(|_| Status::unavailable("the upload has stalled"))??;
    message
        .and_then(|message| message.part)
        .ok_or_else(|| refuse(error!(Usage, "the submission lacks its `end`")))
}

impl Calls {
    async fn events<M: From<TaskEvent> + 'static>(
        &self,
        request: Request<wire::EventsRequest>,
    ) -> Reply<Messages<M>> {
        let first = request.get_ref().first;
        let request = request.map(|request| JobRef { id: request.id });
        self.about(request, move |tracker, job| tracker.store.events(job.number, first).map(streamed)).await
    }

    pub fn new(tracker: Arc<Tracker>) -> Self {
        Self { tracker, submissions: Arc::new(Semaphore::new(SUBMISSIONS_AT_ONCE)) }
    }

    async fn answer<M: Send + 'static, T: Send + 'static>(
        &self,
        request: Request<M>,
        work: impl FnOnce(&Arc<Tracker>, User, M) -> Result<T> + Send + 'static,
    ) -> Reply<T> {
        let (user, message) = open(request)?;
        self.tracker
            .blocking(move |tracker| work(tracker, user, message))
            .await
            .map(Response::new)
            .map_err(refuse)
    }

    async fn about<T: Send + 'static>(
        &self,
        request: Request<JobRef>,
        work: impl FnOnce(&Tracker, StoredJob) -> Result<T> + Send + 'static,
    ) -> Reply<T> {
        self.answer(request, |tracker, user, job| work(tracker, tracker.view(&user, &job.id.parse()?)?)).await
    }
}

#[howdah_core::async_trait]
impl tracker_server::Tracker for Calls {
    type WatchStream = Messages<wire::JobStatus>;
    type TaskEventsStream = Messages<wire::TaskEvent>;
    type LogsStream = Messages<wire::AttemptLog>;
    type ReplayFilesStream = Messages<wire::FilePiece>;
    type ListStream = Messages<wire::JobStatus>;

    async fn hello(&self, request: Request<wire::HelloRequest>) -> Reply<wire::HelloReply> {
        self.answer(request, |tracker, user, wire::HelloRequest { version }| {
            if version != PROTOCOL_VERSION {
                bail!(
                    VersionMismatch,
                    "it speaks version {PROTOCOL_VERSION} of the protocol, and the client version {version}"
                );
            }
            let staging_area = tracker.settings.staging_area(&user.name).map(Into::into);
            Ok(wire::HelloReply {
                version,
                user: user.name,
                staging_area,
                plugins: plugin_marks(tracker.context.registry()),
            })
        })
        .await
    }

    async fn new_job_id(&self, request: Request<Nothing>) -> Reply<JobRef> {
        Ok(Response::new(JobRef { id: self.tracker.tickets.issue(&open(request)?.0) }))
    }

    async fn queue_admins(&self, request: Request<wire::QueueRef>) -> Reply<wire::AccessList> {
        let queue = self.tracker.settings.queue(request.get_ref().name.trim()).map_err(refuse)?;
        Ok(Response::new(wire::AccessList { text: queue.admins.to_string() }))
    }

    async fn has_program(&self, request: Request<wire::ProgramRef>) -> Reply<wire::Presence> {
        self.answer(request, |tracker, _, program| {
            Ok(wire::Presence { present: tracker.programs.has(&program.sha256)? })
        })
        .await
    }

    async fn submit(&self, request: Request<Streaming<wire::SubmitRequest>>) -> Reply<wire::JobStatus> {
        let (user, mut messages) = open(request)?;
        let permit = self
            .submissions
            .clone()
            .acquire_owned()
            .await
            .map_err(|_| Status::unavailable("it is stopping"))?;
        let Part::Job(definition) = next_part(&mut messages).await? else {
            return Err(refuse(error!(Usage, "a submission starts with its `job`")));
        };
        let id: JobId = definition.id.parse().map_err(refuse)?;
        let arriving = self.tracker.tickets.begin(&id);
        let arriving =
            arriving.ok_or_else(|| Status::unavailable(format!("{id} is still arriving in another call")))?;
        let runtime = tokio::runtime::Handle::current();
        let take_in = move |tracker: &Arc<Tracker>| {
            let (_permit, mut broken) = (permit, None);
            let next = || {
                let part = runtime.block_on(next_part(&mut messages));
                part.map_err(|status| Error::new(ErrorKind::Io, broken.insert(status).message()))
            };
            let outcome = intake::submit(tracker, &user, &arriving, definition, next);
            Ok(outcome
                .map(|status| tracker.shown(status).into())
                .map_err(|error| broken.unwrap_or_else(|| refuse(error))))
        };
        self.tracker.blocking(take_in).await.map_err(refuse)?.map(Response::new)
    }

    async fn status(&self, request: Request<JobRef>) -> Reply<wire::JobStatus> {
        self.about(request, |tracker, job| Ok(tracker.shown(job.status).into())).await
    }

    async fn watch(&self, request: Request<JobRef>) -> Reply<Self::WatchStream> {
        let (metadata, _, job) = request.into_parts();
        let (id, tracker): (JobId, _) = (job.id.parse().map_err(refuse)?, self.tracker.clone());
        let mut changes = tracker.changes(&id);
        changes.mark_changed();
        let statuses = stream::try_unfold(Some(changes), move |changes| {
            let (tracker, metadata, id) = (tracker.clone(), metadata.clone(), id.clone());
            async move {
                let Some(mut changes) = changes else { return Ok(None) };
                drop(tokio::time::timeout(HEARTBEAT, changes.changed()).await);
                // Asked each time, so that revoking a token ends its watches.
                let user = authenticate(&tracker, &metadata)?;
                let status =
                    tracker.blocking(move |tracker| tracker.view(&user, &id)).await.map_err(refuse)?.status;
                let changes = (!status.state.is_final()).then_some(changes);
                Ok(Some((tracker.shown(status).into(), changes)))
            }
        });
        Ok(Response::new(statuses.boxed()))
    }

    async fn task_events(&self, request: Request<wire::EventsRequest>) -> Reply<Self::TaskEventsStream> {
        self.events(request).await
    }

    async fn counters(&self, request: Request<JobRef>) -> Reply<wire::CounterList> {
        self.about(request, |tracker, job| Ok(tracker.store.counters(job.number)?.into())).await
    }

    async fn logs(&self, request: Request<JobRef>) -> Reply<Self::LogsStream> {
        self.about(request, |tracker, job| tracker.store.logs(job.number).map(streamed)).await
    }

    async fn replay_files(&self, request: Request<JobRef>) -> Reply<Self::ReplayFilesStream> {
        self.about(request, |tracker, job| {
            let mut pieces = Vec::new();
            for name in ["job.xml", "job.plan"] {
                let Some(content) = tracker.store.file(job.number, name)? else {
                    bail!(NotFound, "{} cannot be replayed: its list of splits was not kept", job.status.id)
                };
                let piece =
                    |data: &[u8]| wire::FilePiece { name: name.into(), data: data.into(), is_folder: false };
                pieces.extend(content.chunks(PIECE).map(piece));
            }
            Ok(streamed(pieces))
        })
        .await
    }

    async fn kill(&self, request: Request<JobRef>) -> Reply<Nothing> {
        self.answer(request, |tracker, user, job| tracker.kill(&user, &job.id.parse()?).map(|()| Nothing {}))
            .await
    }

    async fn list(&self, request: Request<Nothing>) -> Reply<Self::ListStream> {
        self.answer(request, |tracker, user, _| {
            let mut jobs = tracker.search(&user, &Filter::default(), LISTED)?;
            let before = jobs.last().map(|oldest| oldest.number);
            for state in [State::Prep, State::Running] {
                jobs.extend(tracker.search(
                    &user,
                    &Filter { state: Some(state.to_string()), before, ..Filter::default() },
                    u32::MAX,
                )?);
            }
            jobs.sort_by_key(|job| job.number);
            jobs.dedup_by_key(|job| job.number);
            Ok(streamed(jobs.into_iter().map(|job| tracker.shown(job.status)).collect()))
        })
        .await
    }

    async fn cluster_status(&self, request: Request<Nothing>) -> Reply<wire::Cluster> {
        self.answer(request, |tracker, _, _| {
            let active = tracker
                .store
                .totals()?
                .into_iter()
                .filter(|total| ["PREP", "RUNNING"].contains(&&*total.state));
            let active_jobs = active.map(|total| total.jobs).sum();
            Ok(wire::Cluster { nodes: 1, slots: tracker.settings.slots as u64, active_jobs })
        })
        .await
    }
}

#[howdah_core::async_trait]
impl attempts_server::Attempts for Calls {
    type EndedStream = Messages<wire::EndedAttempt>;

    async fn ended(&self, request: Request<wire::EventsRequest>) -> Reply<Self::EndedStream> {
        self.events(request).await
    }

    async fn running(&self, request: Request<JobRef>) -> Reply<wire::RunningAttempts> {
        self.about(request, |tracker, job| {
            let attempts = tracker.shown(job.status).running.into_iter().map(Into::into).collect();
            Ok(wire::RunningAttempts { attempts })
        })
        .await
    }
}
