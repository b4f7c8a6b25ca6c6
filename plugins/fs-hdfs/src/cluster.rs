//! One authority: its NameNodes, the protocol that reaches them, and the token that they take.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use howdah_core::fs::{BlockLocation, FileStatus, FsPath};
use howdah_core::job::warn;
use howdah_core::{ErrorKind, Result, ResultExt, error};
use howdah_hadoop_security::tokens::{Token, to_text};

use crate::address::NameNodes;
use crate::link::{Link, Patience, within};
use crate::login::Login;
use crate::native::{Native, Recipe};
use crate::settings::Settings;
use crate::tokens;
use crate::web::Web;

/// Asking where a small file lies takes about as long as reading it from afar, so only so many are located.
const MOST_SMALL_FILES: usize = 100;
const SMALL_FILE: u64 = 1 << 20;

pub struct Cluster {
    pub settings: Arc<Settings>,
    pub link: Link,
    pub data_nodes: Patience,
    nodes: NameNodes,
    pub login: Login,
    /// For what `hdfs-native` keeps to itself: block locations, and the ids of files.
    web: Vec<Web>,
    active_web: AtomicUsize,
    can_locate: AtomicBool,
    can_identify: AtomicBool,
    small_files: AtomicUsize,
}

impl Cluster {
    pub fn new(settings: &Arc<Settings>, path: &FsPath) -> Result<Self> {
        let nodes = NameNodes::of(&settings.conf, path)?;
        let login = Login::find(settings, path.authority(), &nodes)?;
        let token = login.token.as_ref();
        let web: Vec<Web> =
            nodes.http.iter().map(|http| Web::new(settings, http, nodes.has_tls, token)).collect();
        let needs_web = settings.is_secure && token.is_some() && !login.is_ambient && !web.is_empty();
        let link = if path.scheme() != "hdfs" || needs_web {
            let web = web.clone();
            Link::new(
                settings,
                &nodes.http,
                Box::new(move |turn| Ok(Arc::new(web[turn % web.len()].clone()))),
            )
        } else {
            let recipe = Recipe::new(settings, &nodes, token.filter(|_| login.is_ambient))?;
            Link::new(settings, &nodes.rpc, Box::new(move |turn| Ok(Arc::new(Native::new(&recipe, turn)?))))
        };
        Ok(Self {
            settings: settings.clone(),
            link: link?,
            data_nodes: Patience::new(settings, 1),
            can_locate: (!web.is_empty()).into(),
            can_identify: (!web.is_empty()).into(),
            nodes,
            login,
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
        let mut failure =
            error!(Unsupported, "dfs.namenode.http-address or .https-address is not set for it");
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

    /// The settings that give tasks the token that is at hand, or else a new one if the cluster calls for it.
    pub async fn credentials(&self, path: &FsPath) -> Result<Vec<(String, String)>> {
        let (token, is_new) = match &self.login.token {
            None if self.settings.delegate => (self.new_token(path).await?, true),
            at_hand => (at_hand.clone(), false),
        };
        let Some(token) = token else { return Ok(Vec::new()) };
        let mut settings = vec![(tokens::key_of(path.authority()), to_text(&token))];
        if is_new && self.settings.renewer.is_none() {
            settings.push((tokens::key_of_issued(path), to_text(&token)));
        }
        settings.push(tokens::file_with(&self.settings.conf, token)?);
        Ok(settings)
    }

    async fn new_token(&self, path: &FsPath) -> Result<Option<Token>> {
        let renewer = self.settings.renewer.as_ref().unwrap_or(&self.login.user);
        let issued = self.link.call(|node| async move { node.new_token(renewer).await }).await;
        let issued = issued.context(|| "cannot fetch a delegation token")?;
        if issued.is_none() {
            warn(format_args!("tasks get no token for {}, which issues none", path.authority()));
        }
        Ok(issued.map(|token| {
            if path.scheme() == "hdfs" { token } else { tokens::label_for_web(token, &self.nodes) }
        }))
    }
}
