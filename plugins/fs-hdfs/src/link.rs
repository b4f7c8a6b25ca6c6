//! Time limits, retries and failover.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use howdah_core::protocol::RetryPolicy;
use howdah_core::{Cancel, Error, ErrorKind, Result, error};
use parking_lot::Mutex;

use crate::connection::Connection;
use crate::settings::Settings;

/// How long to keep trying a server that has never answered: most likely the address is wrong.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
/// A name service may be in the middle of a failover.
const FIRST_PATIENCE_OF_SERVICE: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(10);

pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(error!(Io, "no answer for {limit:?}")))
}

/// Decides how long to keep trying some servers: briefly until they have answered, and once they are given up.
pub struct Patience {
    settings: Arc<Settings>,
    servers: usize,
    has_answered: AtomicBool,
}

impl Patience {
    pub fn new(settings: &Arc<Settings>, servers: usize) -> Self {
        Self { settings: settings.clone(), servers, has_answered: false.into() }
    }

    pub fn answered(&self) {
        self.has_answered.store(true, Ordering::Relaxed);
    }

    pub fn time_limit(&self) -> Duration {
        match self.has_answered.load(Ordering::Relaxed) {
            true => self.settings.timeout,
            false => self.settings.first_timeout,
        }
    }

    /// Repeats `call` while it fails in a way that `may_pass`. Each server gets a try, however long that takes.
    pub async fn retry<T, F: Future<Output = Result<T>>>(
        &self,
        call: impl FnMut() -> F,
        may_pass: fn(&Error) -> bool,
    ) -> Result<T> {
        let started = Instant::now();
        let mut tries = 0;
        let is_worth_a_try = |error: &Error, outage| {
            if !may_pass(error) {
                return false;
            }
            tries += 1;
            let first_patience = if self.servers > 1 { FIRST_PATIENCE_OF_SERVICE } else { FIRST_PATIENCE };
            let is_spent = match self.has_answered.load(Ordering::Relaxed) {
                true => outage >= self.settings.patience,
                false => started.elapsed() >= first_patience.min(self.settings.patience),
            };
            let gives_up = tries >= self.servers && (is_spent || Cancel::interrupt().is_requested());
            if gives_up {
                self.has_answered.store(false, Ordering::Relaxed);
            }
            !gives_up
        };
        let mut policy = RetryPolicy::endless();
        policy.first_pause = FIRST_PAUSE;
        policy.run_while(call, is_worth_a_try).await
    }
}

/// Makes the connection for a turn. The turn goes up with each failure.
pub type Connect = Box<dyn Fn(usize) -> Result<Arc<dyn Connection>> + Send + Sync>;

/// The way to whichever NameNode is active.
pub struct Link {
    /// The addresses, for messages.
    name: String,
    connect: Connect,
    current: Mutex<(usize, Arc<dyn Connection>)>,
    patience: Patience,
}

impl Link {
    pub fn new(settings: &Arc<Settings>, addresses: &[String], connect: Connect) -> Result<Self> {
        let (current, patience) = (Mutex::new((0, connect(0)?)), Patience::new(settings, addresses.len()));
        Ok(Self { name: addresses.join(" or "), connect, current, patience })
    }

    /// Repeats `call`, under a time limit, until a NameNode answers it.
    pub async fn call<T, F>(&self, mut call: impl FnMut(Arc<dyn Connection>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.retry(|node, limit| within(limit, call(node))).await
    }

    /// As [`call`](Self::call), for work that applies the time limit itself.
    pub async fn retry<T, F>(&self, mut call: impl FnMut(Arc<dyn Connection>, Duration) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let try_once = || {
            let (turn, node) = self.current.lock().clone();
            let answer = call(node, self.patience.time_limit());
            async move {
                match answer.await {
                    Err(error) if error.kind() == ErrorKind::Io => {
                        self.move_on(turn)?;
                        Err(error.context(format_args!("the NameNode at {} is unavailable", self.name)))
                    }
                    answer => {
                        self.patience.answered();
                        answer
                    }
                }
            }
        };
        self.patience.retry(try_once, |error| error.kind() == ErrorKind::Io).await
    }

    /// Calls that fail together move on once.
    fn move_on(&self, failed_turn: usize) -> Result<()> {
        let mut current = self.current.lock();
        if current.0 == failed_turn {
            *current = (failed_turn + 1, (self.connect)(failed_turn + 1)?);
        }
        Ok(())
    }
}
