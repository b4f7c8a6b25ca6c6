//! One authority: its NameNodes, the protocol that reaches them, and the token that they take.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use howdah_core::fs::{BlockLocation, FileStatus, FsPath};
use howdah_core::job::warn;
use howdah_core::{ErrorKind, Result, error};

use crate::address::NameNodes;
use crate::link::{Link, Patience, within};
use crate::native::{Native, Recipe};
use crate::settings::Settings;
use crate::tokens::{self, Token};
use crate::web::Web;

/// Asking where a small file lies takes about as long as reading it from afar, so only so many are located.
const MOST_SMALL_FILES: usize = 100;
const SMALL_FILE: u64 = 1 << 20;

pub struct Cluster {
    pub settings: Arc<Settings>,
    pub link: Link,
    pub data_nodes: Patience,
    nodes: NameNodes,
    token: Option<Token>,
    /// For what `hdfs-native` keeps to itself: block locations, the ids of files and new tokens.
    web: Vec<Web>,
    active_web: AtomicUsize,
    can_locate: AtomicBool,
    can_identify: AtomicBool,
    small_files: AtomicUsize,
}

impl Cluster {
    pub fn new(settings: &Arc<Settings>, path: &FsPath) -> Result<Self> {
        let nodes = NameNodes::of(&settings.conf, path)?;
        let ambient = tokens::of_process(&nodes)?;
        let token = match &ambient {
            None => tokens::of_job(&settings.conf, path.authority(), &nodes)?,
            some => some.clone(),
        };
        let web: Vec<Web> = nodes.http.iter().map(|http| Web::new(settings, http, token.as_ref())).collect();
        // `hdfs-native` takes tokens from the environment alone.
        let ambient = ambient.filter(Token::is_for_rpc);
        let needs_web = settings.is_secure && token.is_some() && ambient.is_none() && !web.is_empty();
        let link = if path.scheme() == "webhdfs" || needs_web {
            let web = web.clone();
            Link::new(
                settings,
                &nodes.http,
                Box::new(move |turn| Ok(Arc::new(web[turn % web.len()].clone()))),
            )
        } else {
            let recipe = Recipe::new(settings, &nodes, ambient.as_ref())?;
            Link::new(settings, &nodes.rpc, Box::new(move |turn| Ok(Arc::new(Native::new(&recipe, turn)?))))
        };
        Ok(Self {
            settings: settings.clone(),
            link: link?,
            data_nodes: Patience::new(settings, 1),
            can_locate: (!web.is_empty()).into(),
            can_identify: (!web.is_empty()).into(),
            nodes,
            token,
            web,
            active_web: 0.into(),
            small_files: 0.into(),
        })
    }

    pub async fn status(&self, path: &FsPath) -> Result<FileStatus> {
        self.link.call(|node| async move { node.status(path).await }).await
    }

    /// Tries each NameNode's web server once.
    async fn ask_web<'a, T, F>(&'a self, ask: impl Fn(&'a Web) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let first = self.active_web.load(Ordering::Relaxed);
        let mut failure = error!(Unsupported, "dfs.namenode.http-address is not set for it");
        for index in (first..self.web.len()).chain(0..first) {
            match within(self.settings.first_timeout, ask(&self.web[index])).await {
                Err(error) if error.kind() == ErrorKind::Io => failure = error,
                answer => {
                    self.active_web.store(index, Ordering::Relaxed);
                    return answer;
                }
            }
        }
        Err(failure)
    }

    /// Locations are only a hint, so a job goes on without them.
    pub async fn locate(&self, file: &FileStatus) -> Vec<BlockLocation> {
        let is_one_too_many = || self.small_files.fetch_add(1, Ordering::Relaxed) >= MOST_SMALL_FILES;
        let is_small = file.len < SMALL_FILE && file.len <= file.block_size;
        if !self.can_locate.load(Ordering::Relaxed) || file.len == 0 || (is_small && is_one_too_many()) {
            return Vec::new();
        }
        self.ask_web(|web| web.block_locations(file)).await.unwrap_or_else(|error| {
            if self.can_locate.swap(false, Ordering::Relaxed) {
                warn(format_args!(
                    "splits will name no hosts, as WebHDFS cannot locate {}: {error}",
                    file.path
                ));
            }
            Vec::new()
        })
    }

    /// The NameNode numbers each file that it creates, and only WebHDFS tells. None if it cannot be asked.
    pub async fn file_id(&self, path: &FsPath) -> Option<u64> {
        if !self.can_identify.load(Ordering::Relaxed) {
            return None;
        }
        let found = self.ask_web(|web| web.file_id(path)).await;
        let is_away = found.as_ref().is_err_and(|error| error.kind() != ErrorKind::NotFound);
        self.can_identify.fetch_and(!is_away, Ordering::Relaxed);
        found.ok().flatten()
    }

    /// The token that is at hand, or else a new one if the cluster calls for it.
    pub async fn token_for_tasks(&self) -> Result<Option<Token>> {
        if self.token.is_some() || !self.settings.delegate {
            return Ok(self.token.clone());
        }
        let renewer = self.settings.conf.get_or("yarn.resourcemanager.principal", &self.settings.user)?;
        let service = tokens::rpc_service(&self.nodes);
        match self.ask_web(|web| web.new_token(renewer.trim(), service.as_deref())).await {
            // Tasks may well have Kerberos tickets of their own.
            Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported) => {
                warn(format_args!(
                    "tasks get no HDFS token: {error}. To give them one, use `hdfs fetchdt` and -tokenCacheFile"
                ));
                Ok(None)
            }
            token => token.map(Some).map_err(|error| error.context("cannot fetch a delegation token")),
        }
    }
}
