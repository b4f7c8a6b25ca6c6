//! [`SubmissionProtocol`] as calls to a tracker, each made once and with a time limit.

use std::fs::OpenOptions;
use std::io::Write;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use howdah_core::fs::FsPath;
use howdah_core::job::{AttemptLog, ClusterStatus, Counters, JobId, JobStatus, State, TaskEvent};
use howdah_core::protocol::{Needs, PROTOCOL_VERSION, SubmissionProtocol};
use howdah_core::task::scratch_folder;
use howdah_core::{Context, Error, ErrorKind, Result, async_trait, bail, block_on, error};
use hyper_util::rt::TokioIo;
use tempfile::TempDir;
use tokio::sync::{OnceCell, mpsc};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Response, Status, Streaming};

use crate::convert::running_of;
use crate::program::Program;
use crate::token::Credentials;
use crate::transport::{Address, Transport};
use crate::upload::Upload;
use crate::wire::attempts_client::AttemptsClient;
use crate::wire::tracker_client::TrackerClient;
use crate::wire::{self, Nothing};
use crate::{HEARTBEAT, MAX_MESSAGE, keys, refusal};

const CONNECT_LIMIT: Duration = Duration::from_secs(4);
const HELLO_LIMIT: Duration = Duration::from_secs(8);
/// The tracker may take this long to check a job.
const SUBMIT_LIMIT: Duration = Duration::from_secs(300);
const SLOWEST_BYTES_PER_SECOND: u64 = 100_000;

type Stub = TrackerClient<InterceptedService<Channel, Credentials>>;

pub(crate) struct RpcRunner {
    context: Context,
    stub: Stub,
    attempts: AttemptsClient<InterceptedService<Channel, Credentials>>,
    line: Line,
    hello: OnceCell<wire::HelloReply>,
    /// Holds the jobs that are staged here for upload, and what was fetched for replay.
    scratch: OnceLock<Result<TempDir>>,
}

/// The way to a tracker, and how long it may stay silent.
#[derive(Clone)]
struct Line {
    address: Address,
    limit: Duration,
}

impl Line {
    fn with_limit(&self, limit: Duration) -> Self {
        Self { limit, ..self.clone() }
    }

    async fn wait<T>(&self, reply: impl Future<Output = Result<T, Status>>) -> Result<T> {
        match tokio::time::timeout(self.limit, reply).await {
            Ok(reply) => reply.map_err(|status| refusal::read(&status, &self.address)),
            Err(_) => bail!(Io, "the tracker at {} gave no answer in {:?}", self.address, self.limit),
        }
    }

    async fn call<T>(&self, reply: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
        self.wait(reply).await.map(Response::into_inner)
    }

    /// None from a tracker of a release that lacks the call.
    async fn call_if_served<T>(
        &self,
        reply: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<Option<T>> {
        let served = async {
            match reply.await {
                Err(refusal) if refusal.code() == Code::Unimplemented => Ok(None),
                reply => reply.map(|reply| Some(reply.into_inner())),
            }
        };
        self.wait(served).await
    }

    fn read<M: Send + 'static>(self, messages: Streaming<M>) -> BoxStream<'static, Result<M>> {
        let next = async |(line, mut messages): (Self, Streaming<M>)| {
            Ok(line.wait(messages.message()).await?.map(|message| (message, (line, messages))))
        };
        stream::try_unfold((self, messages), next).boxed()
    }

    async fn collect<M: Send + 'static, T: TryFrom<M, Error = Error>>(
        &self,
        reply: impl Future<Output = Result<Response<Streaming<M>>, Status>>,
    ) -> Result<Vec<T>> {
        self.clone().read(self.call(reply).await?).map(|message| message?.try_into()).try_collect().await
    }
}

fn named(job: &JobId) -> wire::JobRef {
    wire::JobRef { id: job.to_string() }
}

impl RpcRunner {
    pub fn new(context: &Context) -> Result<Self> {
        let (conf, second) = (context.conf(), Duration::from_secs(1));
        let Some(address) = conf.parse::<String>(howdah_core::keys::TRACKER)? else {
            bail!(Config, "the rpc runner needs a tracker's address: add --runner HOST:PORT")
        };
        let address: Address = address.parse()?;
        let (transport, place) =
            (context.plugin::<dyn Transport>(address.scheme())?, Arc::<str>::from(address.place()));
        let connector = tower::service_fn(move |_| {
            let (transport, place) = (transport.clone(), place.clone());
            async move { transport.connect(&place).await.map(TokioIo::new).map_err(std::io::Error::from) }
        });
        // The transport knows where to go, so the URI is a formality.
        let endpoint = Endpoint::from_static("http://tracker").connect_timeout(CONNECT_LIMIT);
        let endpoint = endpoint.http2_keep_alive_interval(HEARTBEAT);
        let channel = block_on(async { endpoint.connect_with_connector_lazy(connector) });
        let credentials = Credentials::find(conf, &address)?;
        let attempts = AttemptsClient::with_interceptor(channel.clone(), credentials.clone());
        let stub = TrackerClient::with_interceptor(channel, credentials);
        Ok(Self {
            context: context.clone(),
            attempts: attempts.max_decoding_message_size(MAX_MESSAGE),
            stub: stub.max_decoding_message_size(MAX_MESSAGE),
            line: Line { address, limit: conf.duration(keys::TIMEOUT, second)?.unwrap_or(30 * second) },
            hello: OnceCell::new(),
            scratch: OnceLock::new(),
        })
    }

    fn stub(&self) -> Stub {
        self.stub.clone()
    }

    async fn hello(&self) -> Result<&wire::HelloReply> {
        let (line, request) = (
            self.line.with_limit(self.line.limit.min(HELLO_LIMIT)),
            wire::HelloRequest { version: PROTOCOL_VERSION },
        );
        self.hello.get_or_try_init(|| async { line.call(self.stub().hello(request)).await }).await
    }

    fn scratch(&self, name: &str) -> Result<FsPath> {
        let made = self.scratch.get_or_init(|| scratch_folder(self.context.conf()));
        FsPath::local(made.as_ref().map_err(Clone::clone)?.path().join(name))
    }

    /// The tracker's staging area, if it has one whose root this client can see.
    async fn shared_area(&self) -> Result<Option<FsPath>> {
        let area = self.hello().await?.staging_area.as_deref().map(str::parse::<FsPath>).transpose()?;
        let is_here = |area: &FsPath| {
            area.parent()
                .and_then(|user| user.parent())
                .is_some_and(|root| self.context.storage().status(&root).is_ok())
        };
        Ok(area.filter(is_here))
    }

    async fn upload_of(&self, job: &JobId, folder: &FsPath, context: &Context) -> Result<Upload> {
        let program = Program::to_ship(context, &self.hello().await?.plugins)?;
        let reference = program.as_ref().map(|program| wire::ProgramRef { sha256: program.sha256.clone() });
        let is_cached = match reference.clone() {
            Some(reference) => self.line.call(self.stub().has_program(reference)).await?.present,
            None => true,
        };
        let definition = wire::JobDefinition {
            id: job.to_string(),
            job_xml: context.conf().to_xml()?.into(),
            settings: context.conf().secrets()?,
            program: reference,
            is_in_staging_area: self
                .shared_area()
                .await?
                .is_some_and(|area| area.join(job.as_str()) == *folder),
        };
        if prost::Message::encoded_len(&definition) > MAX_MESSAGE - 16 {
            bail!(
                Limit,
                "the job's configuration is larger than the {} MiB that a tracker takes",
                MAX_MESSAGE >> 20
            );
        }
        let program =
            program.filter(|_| !is_cached).map(|program| FsPath::local(program.path)).transpose()?;
        Upload::new(context, definition, folder, program)
    }

    async fn send(&self, upload: Upload) -> Result<()> {
        let line =
            self.line.with_limit(SUBMIT_LIMIT + Duration::from_secs(upload.bytes / SLOWEST_BYTES_PER_SECOND));
        let (sender, mut receiver) = mpsc::channel(4);
        let reading = async {
            tokio::task::spawn_blocking(move || upload.send(&sender)).await?.map_err(Error::permanent)
        };
        let messages = stream::poll_fn(move |waker| receiver.poll_recv(waker));
        let call = async { line.call(self.stub().submit(messages)).await };
        futures_util::future::try_join(reading, call).await.map(drop)
    }
}

#[async_trait]
impl SubmissionProtocol for RpcRunner {
    fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        // The program goes straight to the tracker's cache, and not through the staging folder.
        (needs.ships_files, needs.outlives_client, needs.hosts_jobs) = (true, true, true);
        needs
    }

    async fn version(&self) -> Result<u32> {
        Ok(self.hello().await?.version)
    }

    async fn new_job_id(&self) -> Result<JobId> {
        self.line.call(self.stub().new_job_id(Nothing {})).await?.id.parse()
    }

    async fn staging_area(&self) -> Result<FsPath> {
        self.shared_area().await?.map_or_else(|| self.scratch("staging"), Ok)
    }

    async fn queue_admins(&self, queue: &str) -> Result<String> {
        Ok(self.line.call(self.stub().queue_admins(wire::QueueRef { name: queue.into() })).await?.text)
    }

    async fn submit(&self, job: &JobId, folder: &FsPath, context: &Context) -> Result<()> {
        let upload = match self.upload_of(job, folder, context).await {
            Ok(upload) => upload,
            // The folder is gone once the tracker has the job.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return self.status(job).await.map(drop).map_err(|_| error);
            }
            Err(error) => return Err(error),
        };
        self.send(upload).await?;
        if self.scratch.get().is_some() && folder.relative_to(&self.scratch("staging")?).is_some() {
            // The scratch folder's own removal gets whatever this leaves.
            drop(context.storage().delete(folder, true));
        }
        Ok(())
    }

    async fn status(&self, job: &JobId) -> Result<JobStatus> {
        let mut status: JobStatus = self.line.call(self.stub().status(named(job))).await?.try_into()?;
        if status.state == State::Running {
            let running = self.line.call_if_served(self.attempts.clone().running(named(job))).await?;
            status.running =
                running.unwrap_or_default().attempts.into_iter().map(running_of).collect::<Result<_>>()?;
        }
        Ok(status)
    }

    async fn watch(&self, job: &JobId) -> Result<BoxStream<'static, Result<JobStatus>>> {
        let statuses = self.line.call(self.stub().watch(named(job))).await?;
        let line = self.line.with_limit(self.line.limit + HEARTBEAT);
        Ok(line.read(statuses).map(|status| status?.try_into()).boxed())
    }

    async fn task_events(&self, job: &JobId, from: usize) -> Result<Vec<TaskEvent>> {
        let request = wire::EventsRequest { id: job.to_string(), first: from as u64 };
        match self.line.call_if_served(self.attempts.clone().ended(request.clone())).await? {
            Some(ended) => self.line.collect(async { Ok(Response::new(ended)) }).await,
            None => self.line.collect(self.stub().task_events(request)).await,
        }
    }

    async fn counters(&self, job: &JobId) -> Result<Counters> {
        Ok(self.line.call(self.stub().counters(named(job))).await?.into())
    }

    async fn logs(&self, job: &JobId) -> Result<Vec<AttemptLog>> {
        self.line.collect(self.stub().logs(named(job))).await
    }

    async fn replay_folder(&self, job: &JobId) -> Result<FsPath> {
        let mut pieces = self.line.clone().read(self.line.call(self.stub().replay_files(named(job))).await?);
        let folder = self.scratch(job.as_str())?;
        self.context.storage().delete(&folder, true)?;
        self.context.storage().make_folder(&folder, None)?;
        while let Some(piece) = pieces.try_next().await? {
            if !["job.plan", "job.xml"].contains(&&*piece.name) {
                return Err(error!(Corrupt, "the tracker sent the stray file {:?}", piece.name));
            }
            OpenOptions::new()
                .create(true)
                .append(true)
                .open(folder.join(&piece.name).path())?
                .write_all(&piece.data)?;
        }
        Ok(folder)
    }

    async fn kill(&self, job: &JobId) -> Result<()> {
        self.line.call(self.stub().kill(named(job))).await.map(drop)
    }

    async fn list(&self) -> Result<Vec<JobStatus>> {
        self.line.collect(self.stub().list(Nothing {})).await
    }

    async fn cluster_status(&self) -> Result<ClusterStatus> {
        Ok(self.line.call(self.stub().cluster_status(Nothing {})).await?.into())
    }
}
