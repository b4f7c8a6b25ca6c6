//! Starts a tracker, and joins its transports to the calls and the pages.

use std::fs::{File, TryLockError};
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context as Waker, Poll};

use futures_util::StreamExt;
use howdah_core::job::warn;
use howdah_core::{Context, Result, ResultExt, bail, host};
use howdah_runner_rpc::transport::{Address, Connection, Listener, Transport};
use howdah_runner_rpc::wire::attempts_server::AttemptsServer;
use howdah_runner_rpc::wire::tracker_server::TrackerServer;
use howdah_runner_rpc::{HEARTBEAT, MAX_MESSAGE, state_folder};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::runtime::{Builder, Runtime};
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;

use crate::job::account::Account;
use crate::settings::Settings;
use crate::store::{make_passage, private_file};
use crate::tracker::Tracker;
use crate::{keys, rpc, web};

/// A tracker that holds its state and its ports.
pub struct Server {
    runtime: Runtime,
    tracker: Arc<Tracker>,
    address: Address,
    calls: Listener,
    pages: Listener,
    _lock: File,
}

impl Server {
    /// Opens the state under `HOWDAH_HOME`, and starts to listen.
    pub fn bind(context: &Context) -> Result<Self> {
        let (conf, settings, folder) = (context.conf(), Settings::read(context)?, state_folder()?);
        conf.warnings()?.iter().chain(&context.registry().check_keys(conf)?).for_each(warn);
        make_passage(&folder)?;
        if settings.maps_accounts {
            Account::check_mapping(&folder).context(|| keys::ACCOUNTS)?;
        }
        let lock = private_file(&folder.join("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!(AlreadyExists, "another tracker is using {}", folder.display())
            }
            locked => locked?,
        }
        let runtime =
            Builder::new_multi_thread().worker_threads(2).max_blocking_threads(32).enable_all().build()?;
        let listen = |key, usual, protocol| -> Result<_> {
            let address: Address = conf.get_or(key, usual)?.trim().parse()?;
            let transport = context.plugin::<dyn Transport>(address.scheme())?;
            let listener = runtime.block_on(transport.listen(address.place(), protocol));
            let listener = listener.context(|| format!("cannot listen on {address}"))?;
            Ok((address.at(&listener.place), listener))
        };
        let (address, calls) = listen(keys::LISTEN, "127.0.0.1:8021", "h2")?;
        let (web_address, pages) = listen(keys::WEB, "127.0.0.1:8088", "http/1.1")?;
        let web_url = conf.get(keys::WEB_URL)?.unwrap_or_else(|| url_of(&web_address));
        let tracker = Tracker::open(
            context,
            settings,
            folder,
            address.to_string(),
            web_url.trim().trim_end_matches('/').into(),
        )?;
        Ok(Self { runtime, tracker: Arc::new(tracker), address, calls, pages, _lock: lock })
    }

    /// What clients give to `-jt`.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Where the pages are.
    pub fn web_url(&self) -> &str {
        &self.tracker.web_url
    }

    /// Whether each user's jobs run under an account of their own, and not the tracker's.
    pub fn maps_accounts(&self) -> bool {
        self.tracker.settings.maps_accounts
    }

    /// Serves until the process ends. That may happen at any moment: jobs go on, and the next tracker adopts them.
    pub fn run(self) -> Result<()> {
        self.tracker.recover()?;
        let calls = rpc::Calls::new(self.tracker.clone());
        let calls = Routes::new(TrackerServer::new(calls.clone()).max_decoding_message_size(MAX_MESSAGE))
            .add_service(AttemptsServer::new(calls));
        let calls = tonic::transport::Server::builder()
            .http2_keepalive_interval(Some(3 * HEARTBEAT))
            .max_concurrent_streams(1000)
            .serve_with_incoming(
                InterceptedService::new(calls, rpc::gate(self.tracker.clone())),
                self.calls.connections.map(|connection| io::Result::Ok(Accepted(connection))),
            );
        self.runtime.block_on(async {
            tokio::select! {
                ended = calls => Ok(ended?),
                ended = axum::serve(Pages(self.pages), web::routes(self.tracker)) => Ok(ended?),
            }
        })
    }
}

fn url_of(address: &Address) -> String {
    let place = match address.place().rsplit_once(':') {
        Some(("0.0.0.0" | "[::]", port)) => format!("{}:{port}", host::host_name()),
        _ => address.place().into(),
    };
    match address.scheme() {
        "tcp" => format!("http://{place}"),
        "tls" => format!("https://{place}"),
        _ => address.to_string(),
    }
}

struct Pages(Listener);

impl axum::serve::Listener for Pages {
    type Io = Box<dyn Connection>;
    type Addr = ();

    async fn accept(&mut self) -> (Self::Io, ()) {
        match self.0.connections.next().await {
            Some(connection) => (connection, ()),
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> io::Result<()> {
        Ok(())
    }
}

/// A connection as tonic wants it.
struct Accepted(Box<dyn Connection>);

impl tonic::transport::server::Connected for Accepted {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl AsyncRead for Accepted {
    fn poll_read(
        mut self: Pin<&mut Self>,
        waker: &mut Waker<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(waker, buffer)
    }
}

impl AsyncWrite for Accepted {
    fn poll_write(mut self: Pin<&mut Self>, waker: &mut Waker<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(waker, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, waker: &mut Waker<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(waker)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, waker: &mut Waker<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(waker)
    }
}
