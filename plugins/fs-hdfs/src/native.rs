//! Hadoop's RPC and block protocols, on `hdfs-native`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, pending, poll};
use hdfs_native::file::{FileReader, FileWriter};
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use howdah_core::fs::{FileStatus, FsPath};
use howdah_core::{Error, Result, async_trait, error};
use howdah_hadoop_security::tokens::Token;
use howdah_hadoop_security::{AUTHENTICATION, kerberos};
use parking_lot::Mutex;

use crate::address::{NameNodes, RPC_ADDRESS};
use crate::connection::{Connection, Inode, NewFile, Sink, Source};
use crate::exception;
use crate::settings::{Settings, TIMEOUT, UMASK};

const PROTECTION: &str = "hadoop.rpc.protection";
const FALLBACK: &str = "ipc.client.fallback-to-simple-auth-allowed";
/// What the crate is told of the configuration, beside the `dfs.client.` keys.
const PASSED_ON: [&str; 7] = [
    "dfs.data.transfer.protection",
    "dfs.namenode.kerberos.principal",
    "dfs.namenode.kerberos.principal.pattern",
    PROTECTION,
    "hadoop.security.key.provider.path",
    "hadoop.security.token.service.use_ip",
    FALLBACK,
];
/// Ample time for a DataNode to report a block.
const REPORT_DELAY: Duration = Duration::from_millis(10);

/// A client that has written renews its leases for as long as the process lives, so all jobs share it.
static WRITING_CLIENTS: Mutex<BTreeMap<Recipe, Client>> = Mutex::new(BTreeMap::new());
/// A client that may use Kerberos is kept too. If it were dropped as the process ends, another thread would close its
/// login while MIT's library shuts down, which aborts the process.
static SECURE_CLIENTS: Mutex<BTreeMap<Recipe, Client>> = Mutex::new(BTreeMap::new());

/// All that a client is made from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipe {
    service: Option<String>,
    addresses: Vec<String>,
    /// None where Kerberos or a token says who the user is.
    user: Option<String>,
    conf: BTreeMap<String, String>,
}

impl Recipe {
    /// `token` is the one that the crate will find through the environment.
    pub fn new(settings: &Settings, nodes: &NameNodes, token: Option<&Token>) -> Result<Self> {
        let mut conf = BTreeMap::new();
        for key in settings.conf.keys()? {
            if key.starts_with("dfs.client.") || PASSED_ON.contains(&&*key) {
                let value = settings.conf.parse::<String>(&key)?;
                conf.extend(value.filter(|value| !value.is_empty()).map(|value| (key, value)));
            }
        }
        // The NameNode may name a KMS, for which the crate makes a client.
        howdah_http::prepare_tls();
        conf.insert(TIMEOUT.into(), settings.timeout.as_millis().to_string());
        // Modes arrive with the umask applied, or are meant to be exact.
        conf.insert(UMASK.into(), "000".into());
        if !settings.is_secure {
            conf.remove(PROTECTION);
            conf.insert(FALLBACK.into(), "true".into());
        }
        // Only under this setting does the crate negotiate, and so offer a token.
        let negotiates = settings.is_secure || token.is_some();
        conf.insert(AUTHENTICATION.into(), if negotiates { "kerberos" } else { "simple" }.into());
        // It finds a token by comparing the label with the address as text.
        let addresses = match token.filter(|_| nodes.service.is_none()) {
            Some(token) => vec![token.service().to_owned()],
            None => nodes.rpc.clone(),
        };
        let user = (!negotiates).then(|| settings.user.clone());
        Ok(Self { service: nodes.service.clone(), addresses, user, conf })
    }

    /// The one that `kept` has for this recipe, which is made if need be.
    fn client_in(
        &self,
        kept: &Mutex<BTreeMap<Self, Client>>,
        turn: usize,
        failovers: Option<usize>,
    ) -> Result<Client> {
        let mut clients = kept.lock();
        if !clients.contains_key(self) {
            clients.insert(self.clone(), self.client(turn, failovers)?);
        }
        Ok(clients[self].clone())
    }

    /// A client that starts with another NameNode on each turn.
    fn client(&self, turn: usize, failovers: Option<usize>) -> Result<Client> {
        let mut conf = self.conf.clone();
        conf.extend(failovers.map(|most| ("dfs.client.failover.max.attempts".into(), most.to_string())));
        if let Some(service) = &self.service {
            let mut ids: Vec<String> = (0..self.addresses.len()).map(|id| id.to_string()).collect();
            let keys = ids.iter().map(|id| format!("{RPC_ADDRESS}.{service}.{id}"));
            conf.extend(keys.zip(self.addresses.iter().cloned()));
            ids.rotate_left(turn % self.addresses.len());
            conf.insert(format!("dfs.ha.namenodes.{service}"), ids.join(","));
        }
        let url = format!("hdfs://{}", self.service.as_ref().unwrap_or(&self.addresses[0]));
        // The crate's own reader of site files knows no `${}`, `final` or include, so it is shown none.
        let mut builder = ClientBuilder::new().with_url(url).with_config_dir("/dev/null").with_config(conf);
        if let Some(user) = &self.user {
            builder = builder.with_user(user);
        }
        builder.build().map_err(to_error)
    }
}

pub struct Native {
    recipe: Recipe,
    turn: usize,
    /// Tries each NameNode once, and leaves the waiting to the caller.
    client: Client,
}

impl Native {
    pub fn new(recipe: &Recipe, turn: usize) -> Result<Self> {
        if turn > 0 {
            WRITING_CLIENTS.lock().remove(recipe);
            SECURE_CLIENTS.lock().remove(recipe);
        }
        let failovers = Some(recipe.addresses.len() - 1);
        let client = match recipe.user {
            None => recipe.client_in(&SECURE_CLIENTS, turn, failovers)?,
            Some(_) => recipe.client(turn, failovers)?,
        };
        Ok(Self { recipe: recipe.clone(), turn, client })
    }

    /// The calls that a writer makes cannot be repeated from outside, so its client waits out a failover itself.
    fn writing_client(&self) -> Result<Client> {
        self.recipe.client_in(&WRITING_CLIENTS, self.turn, None)
    }
}

fn to_error(error: HdfsError) -> Error {
    match error {
        HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message) => {
            exception::to_error(&class, &message)
        }
        HdfsError::AlreadyExists(message) => exception::to_error("FileAlreadyExistsException", &message),
        HdfsError::FileNotFound(_) => error!(NotFound, "No such file or directory"),
        HdfsError::IOError(cause) => error!(Io, "{cause}"),
        HdfsError::DataTransferError(message) => error!(Io, "{}", without_dump(&message)),
        HdfsError::ChecksumError => error!(Io, "{error}"),
        HdfsError::GSSAPIError(.., said) => kerberos::refusal_by_library(&said),
        HdfsError::SASLError(said) if said.starts_with("SIMPLE authentication is disabled") => error!(
            PermissionDenied,
            "the NameNode does not use Kerberos; to reach it all the same, set {FALLBACK}=true and add \
             `authentication` to {PROTECTION}"
        ),
        HdfsError::SASLError(said) => error!(PermissionDenied, "cannot log in: {said}"),
        // The crate does not tell why it could not use Kerberos.
        HdfsError::NoSASLMechanism => kerberos::require_ticket().err().unwrap_or_else(|| {
            error!(PermissionDenied, "the NameNode takes no login that is at hand; check {AUTHENTICATION}")
        }),
        HdfsError::UnsupportedFeature(_) | HdfsError::UnsupportedErasureCodingPolicy(_) => {
            error!(Unsupported, "{error}")
        }
        _ => error!(Other, "{error}"),
    }
}

/// The crate dumps all that it knows of the DataNodes that failed; their addresses are enough.
fn without_dump(message: &str) -> String {
    let Some(dump) = message.strip_prefix("All DataNodes failed: ") else { return message.to_owned() };
    let field = |name, end| dump.split(name).skip(1).filter_map(move |rest| rest.split(end).next());
    let nodes = field("host_name: \"", '"').zip(field("xfer_port: ", ','));
    let nodes: Vec<String> = nodes.map(|(host, port)| format!("{host}:{port}")).collect();
    format!("no DataNode gave a sound copy of a block (tried: [{}])", nodes.join(", "))
}

fn describe(found: hdfs_native::client::FileStatus, path: FsPath) -> FileStatus {
    let inode = Inode {
        is_folder: found.isdir,
        len: found.length as u64,
        modified: found.modification_time,
        block_size: found.blocksize.unwrap_or(0),
        owner: found.owner,
        group: found.group,
        mode: found.permission.into(),
        replication: found.replication.unwrap_or(0) as u16,
    };
    inode.at(path)
}

#[async_trait]
impl Connection for Native {
    async fn status(&self, path: &FsPath) -> Result<FileStatus> {
        Ok(describe(self.client.get_file_info(path.path()).await.map_err(to_error)?, path.clone()))
    }

    fn list<'a>(&'a self, path: &'a FsPath) -> BoxStream<'a, Result<FileStatus>> {
        let listing = self.client.list_status_iter(path.path(), false).into_stream().map_err(to_error);
        let named = |found: hdfs_native::client::FileStatus| {
            let child = FsPath::new(path.scheme(), path.authority(), &found.path);
            describe(found, child)
        };
        listing.map_ok(named).boxed()
    }

    async fn open(&self, path: &FsPath) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(self.client.read(path.path()).await.map_err(to_error)?))
    }

    async fn create(&self, path: &FsPath, file: &NewFile) -> Result<Box<dyn Sink>> {
        let options = WriteOptions {
            block_size: file.block_size,
            replication: file.replication.map(Into::into),
            permission: file.mode,
            overwrite: file.overwrite,
            create_parent: true,
        };
        Ok(Box::new(self.writing_client()?.create(path.path(), options).await.map_err(to_error)?))
    }

    async fn make_folder(&self, path: &FsPath, mode: u32) -> Result<()> {
        self.client.mkdirs(path.path(), mode, true).await.map_err(to_error)
    }

    async fn rename(&self, from: &FsPath, to: &FsPath) -> Result<()> {
        self.client.rename(from.path(), to.path(), false).await.map_err(to_error)
    }

    async fn delete(&self, path: &FsPath, recursive: bool) -> Result<()> {
        self.client.delete(path.path(), recursive).await.map(drop).map_err(to_error)
    }

    async fn set_mode(&self, path: &FsPath, mode: u32) -> Result<()> {
        self.client.set_permission(path.path(), mode).await.map_err(to_error)
    }

    async fn new_token(&self, renewer: &str) -> Result<Option<Token>> {
        Ok(self.client.get_delegation_tokens(renewer).await.map_err(to_error)?.pop())
    }

    async fn renew_token(&self, token: &Token) -> Result<u64> {
        self.client.renew_delegation_token(token).await.map_err(to_error)
    }

    async fn cancel_token(&self, token: &Token) -> Result<()> {
        self.client.cancel_delegation_token(token).await.map_err(to_error)
    }
}

impl Source for FileReader {
    fn range(&self, range: Range<u64>) -> BoxStream<'_, Result<Bytes>> {
        // The crate panics past the end.
        let [start, end] = [range.start, range.end].map(|at| at.min(self.file_length() as u64) as usize);
        self.read_range_stream(start, end - start).map_err(to_error).boxed()
    }

    fn best_range(&self) -> u64 {
        4 << 20
    }
}

#[async_trait]
impl Sink for FileWriter {
    async fn send(&mut self, bytes: Bytes) -> Result<()> {
        self.write_bytes(bytes).await.map(drop).map_err(to_error)
    }

    async fn finish(&mut self) -> Result<()> {
        unhurried(self.close()).await.map_err(to_error)
    }
}

/// Holds back each step of closing a file.
///
/// The NameNode closes a file only once a DataNode has reported its last block. The crate asks the moment that the
/// block is acknowledged, which is nearly always too soon, and then waits half a second to ask again.
async fn unhurried<T>(closing: impl Future<Output = T>) -> T {
    let mut closing = pin!(closing);
    loop {
        if let Poll::Ready(outcome) = poll!(&mut closing) {
            return outcome;
        }
        pending!();
        tokio::time::sleep(REPORT_DELAY).await;
    }
}
