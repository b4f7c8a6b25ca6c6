//! A fresh folder on a test server, behind a proxy, and a sandbox whose configuration leads there.

#![allow(dead_code, reason = "each test file uses some of this")]

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use howdah::fs::{CreateOptions, FsPath};
use howdah::{Configuration, Context, Registry};

use crate::support::proxy::Proxy;
use crate::support::{Ran, Sandbox};

pub const AZURE_HOST: &str = "test.dfs.core.windows.net";

pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run this test's suite in .ci/suites"))
}

pub struct Store {
    pub sandbox: Sandbox,
    pub proxy: Proxy,
    /// Goes to the server directly, not through the proxy.
    pub context: Context,
    pub root: FsPath,
    server: String,
}

pub fn s3_settings(address: &str) -> Vec<(String, String)> {
    vec![
        ("fs.s3a.endpoint".into(), format!("http://{address}")),
        ("fs.s3a.access.key".into(), variable("HOWDAH_TEST_S3_ACCESS_KEY")),
        ("fs.s3a.secret.key".into(), variable("HOWDAH_TEST_S3_SECRET_KEY")),
    ]
}

fn azure_settings(address: &str) -> Vec<(String, String)> {
    vec![
        ("howdah.object.azure.endpoint".into(), format!("http://{address}/test")),
        (format!("fs.azure.account.key.{AZURE_HOST}"), variable("HOWDAH_TEST_AZURE_ACCOUNT_KEY")),
    ]
}

impl Store {
    pub fn minio() -> Self {
        Self::minio_at(&variable("HOWDAH_TEST_S3"))
    }

    pub fn minio_at(server: &str) -> Self {
        Self::new("s3a://howdah", server, Ipv4Addr::LOCALHOST, s3_settings)
    }

    /// With its proxy on an address of the test's own network namespace.
    pub fn minio_through(proxy: Ipv4Addr) -> Self {
        Self::new("s3a://howdah", &variable("HOWDAH_TEST_S3"), proxy, s3_settings)
    }

    pub fn azurite() -> Self {
        let bucket = format!("abfs://howdah@{AZURE_HOST}");
        Self::new(&bucket, &variable("HOWDAH_TEST_AZURE"), Ipv4Addr::LOCALHOST, azure_settings)
    }

    pub fn both() -> [Self; 2] {
        [Self::minio(), Self::azurite()]
    }

    fn new(bucket: &str, server: &str, proxy: Ipv4Addr, settings: fn(&str) -> Vec<(String, String)>) -> Self {
        let (sandbox, proxy) = (Sandbox::new(), Proxy::start_on(proxy, server.parse().unwrap()));
        let mut conf = Configuration::defaults();
        conf.set("hadoop.tmp.dir", sandbox.beside("tmp").display());
        settings(server).iter().for_each(|(key, value)| conf.set(key, value));
        let context = Context::new(conf, Registry::linked().unwrap());
        let root = format!("{bucket}/{:016x}", fastrand::u64(..)).parse().unwrap();
        let store = Self { sandbox, proxy, context, root, server: server.into() };
        store.configure(&settings(&store.proxy.address().to_string()));
        store
    }

    /// Adds to the sandbox's `core-site.xml`.
    pub fn configure(&self, settings: &[(String, String)]) {
        let file = self.sandbox.beside("conf/core-site.xml");
        let added: String = settings
            .iter()
            .map(|(key, value)| format!(r#"<property name="{key}" value="{value}"/>"#))
            .collect();
        let site = std::fs::read_to_string(&file).unwrap();
        std::fs::write(file, site.replace("</configuration>", &format!("{added}</configuration>"))).unwrap();
    }

    /// Lets the sandbox reach the other store too.
    pub fn with_azurite(self) -> Self {
        self.configure(&azure_settings(&variable("HOWDAH_TEST_AZURE")));
        self
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let (path, storage) = (self.root.join(name), self.context.storage());
        storage.write(&path, content.as_ref(), &CreateOptions::overwriting()).unwrap();
        self
    }

    /// Every file below a folder, by its relative path; none if it is missing.
    pub fn files(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let (folder, storage) = (self.root.join(folder), self.context.storage());
        if storage.find(&folder).unwrap().is_none() {
            return BTreeMap::new();
        }
        let files = storage.list_files(&folder, |_| true).unwrap();
        let read = |path: &FsPath| (path.relative_to(&folder).unwrap().into(), storage.read(path).unwrap());
        files.iter().map(|file| read(&file.path)).collect()
    }

    /// The names in a folder, hidden ones too; none if it is missing.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let (folder, storage) = (self.root.join(folder), self.context.storage());
        let children = storage.find(&folder).unwrap().map(|_| storage.list(&folder).unwrap());
        children.iter().flatten().map(|child| child.path.name().into()).collect()
    }

    /// The binary, with `@/` in its command line standing for the folder on the store.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.sandbox.command(&line.replace("@/", &format!("{}/", self.root)));
        command.env("HOME", self.sandbox.beside("home")).env("NO_PROXY", "*");
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Ran {
        self.run(line).exits(0)
    }

    pub fn start(&self, line: &str) -> Started {
        let log = tempfile::NamedTempFile::new().unwrap();
        let child = self.command(line).stdout(Stdio::null()).stderr(log.reopen().unwrap()).spawn().unwrap();
        Started { child, log, line: line.into() }
    }

    /// Asks MinIO itself, as another client. `rest` follows the bucket in the URL.
    pub fn curl(&self, method: &str, rest: &str) -> String {
        self.ask(&["-X", method, "-H", "content-length: 0"], &format!("howdah{rest}"))
    }

    /// The same with any options of `curl`, and any bucket.
    pub fn ask(&self, options: &[&str], path: &str) -> String {
        let user =
            format!("{}:{}", variable("HOWDAH_TEST_S3_ACCESS_KEY"), variable("HOWDAH_TEST_S3_SECRET_KEY"));
        let mut curl = Command::new("curl");
        curl.args(["-sSf", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "-u", &user]);
        curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]).args(options);
        Ran::of(curl.arg(format!("http://{}/{path}", self.server))).exits(0).stdout
    }

    /// How many uploads MinIO has pending for one file.
    pub fn pending(&self, name: &str) -> usize {
        let key = self.root.join(name).path()[1..].replace('/', "%2F");
        self.curl("GET", &format!("?prefix={key}&uploads=")).matches("<UploadId>").count()
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        drop(self.context.storage().delete(&self.root, true));
    }
}

/// A MinIO for one test alone.
pub struct OwnServer {
    pub folder: tempfile::TempDir,
    pub port: u16,
}

impl OwnServer {
    pub fn new() -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let installed = Path::new(&variable("HOWDAH_TEST_STORES")).join("minio");
        std::os::unix::fs::symlink(installed, folder.path().join("minio")).unwrap();
        Self { folder, port }
    }

    pub fn order(&self, verb: &str) -> Ran {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/services/object-stores"));
        Ran::of(
            script.arg(verb).arg(self.folder.path()).arg("minio").env("MINIO_PORT", self.port.to_string()),
        )
    }
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        self.order("stop");
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A command in the background. It is killed on drop, as by `kill -9`.
pub struct Started {
    child: Child,
    log: tempfile::NamedTempFile,
    line: String,
}

impl Started {
    pub fn wait(mut self) -> Ran {
        let status = self.child.wait().unwrap().code();
        let stderr = std::fs::read_to_string(&self.log).unwrap();
        Ran { command: self.line.clone(), status, stdout: String::new(), stderr }
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

/// Numbered lines of a hundred bytes.
pub fn lines(megabytes: usize) -> Vec<u8> {
    let filler = "x".repeat(88);
    (0..megabytes * 10_000)
        .flat_map(|i| [format!("{i:010}\t"), filler.clone(), "\n".into()])
        .collect::<String>()
        .into()
}

/// A shell command that waits for a file in the sandbox, for as long as the sandbox is there.
pub fn wait_for(name: &str) -> String {
    format!("while [ ! -e {name} ] && [ -e ../conf ]; do sleep 0.05; done")
}
