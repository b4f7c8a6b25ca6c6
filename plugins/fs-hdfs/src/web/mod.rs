//! WebHDFS, the REST API of a NameNode or of an HttpFS gateway.

mod http;
mod json;
mod rename;
mod transfer;

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use howdah_core::fs::{BlockLocation, FileStatus, FsPath};
use howdah_core::{Error, Result, async_trait, bail, error};
use howdah_hadoop_security::tokens::{self, Token};
use howdah_http::reqwest::{Method, Response, Url};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;

use self::http::Http;
use self::transfer::{Download, Upload};
use crate::connection::{Connection, NewFile, Sink, Source};
use crate::settings::Settings;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

type Parameters<'a> = &'a [(&'a str, &'a str)];

#[derive(Clone)]
pub struct Web {
    settings: Arc<Settings>,
    http: Http,
    protocol: &'static str,
    address: String,
    /// The parameter that says who asks.
    login: (&'static str, String),
    /// Whether the server has been seen to heed the options of a rename.
    renames_strictly: Arc<AtomicBool>,
}

impl Web {
    pub fn new(settings: &Arc<Settings>, address: &str, has_tls: bool, token: Option<&Token>) -> Self {
        // Without security a web server ignores tokens, and would take the caller for its anonymous user.
        let login = match token.filter(|_| settings.is_secure) {
            Some(token) => ("delegation", tokens::to_text(token)),
            None => ("user.name", settings.user.clone()),
        };
        Self {
            settings: settings.clone(),
            http: Http::new(has_tls, settings.timeout),
            protocol: if has_tls { "https" } else { "http" },
            address: address.to_owned(),
            login,
            renames_strictly: Arc::default(),
        }
    }

    async fn send(
        &self,
        method: Method,
        path: &FsPath,
        operation: &str,
        parameters: Parameters<'_>,
    ) -> Result<Response> {
        let path = utf8_percent_encode(path.path(), ESCAPED);
        let mut url = format!("{}://{}/webhdfs/v1{path}?op={operation}", self.protocol, self.address);
        for (name, value) in parameters.iter().chain(&[(self.login.0, self.login.1.as_str())]) {
            write!(url, "&{name}={}", utf8_percent_encode(value, ESCAPED))?;
        }
        self.http.send(method, &url.parse()?, None).await
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &FsPath,
        operation: &str,
        parameters: Parameters<'_>,
    ) -> Result<T> {
        http::json(self.send(method, path, operation, parameters).await?).await
    }

    pub async fn block_locations(&self, file: &FileStatus) -> Result<Vec<BlockLocation>> {
        let range = [("offset", "0"), ("length", &file.len.to_string())];
        let found: json::Located = self.ask(Method::GET, &file.path, "GETFILEBLOCKLOCATIONS", &range).await?;
        let blocks = found.locations.blocks.into_iter();
        Ok(blocks.map(|block| BlockLocation::new(block.offset, block.length, block.hosts)).collect())
    }

    pub async fn file_id(&self, path: &FsPath) -> Result<Option<u64>> {
        Ok(self.ask::<json::Described>(Method::GET, path, "GETFILESTATUS", &[]).await?.status.file_id)
    }

    fn root(&self) -> FsPath {
        FsPath::new("webhdfs", &self.address, "/")
    }

    /// Asks the NameNode where to send a new file.
    async fn place(&self, path: &FsPath, file: &NewFile, make_parents: bool) -> Result<Url> {
        let mut values = vec![
            ("overwrite", file.overwrite.to_string()),
            ("createflag", "create,sync_block".into()),
            ("createparent", make_parents.to_string()),
            ("permission", format!("{:o}", file.mode)),
        ];
        values.extend(file.replication.map(|copies| ("replication", copies.to_string())));
        values.extend(file.block_size.map(|size| ("blocksize", size.to_string())));
        let parameters: Vec<_> = values.iter().map(|(name, value)| (*name, value.as_str())).collect();
        let answer = self.send(Method::PUT, path, "CREATE", &parameters).await?;
        http::redirection(&answer)?.ok_or_else(|| error!(Corrupt, "the NameNode names no DataNode"))
    }

    /// One page of a listing, and the name after which the next starts.
    async fn page(&self, path: &FsPath, after: &str) -> Result<(Vec<FileStatus>, Option<String>)> {
        // If any parameter's name has a capital, the server decodes the values twice.
        let page: json::Listed =
            self.ask(Method::GET, path, "LISTSTATUS_BATCH", &[("startafter", after)]).await?;
        let children = page.listing.page.statuses.children;
        let last = children.last().filter(|_| page.listing.remaining > 0).map(|last| last.name.clone());
        if last.as_deref().is_some_and(|last| last == after) {
            bail!(Corrupt, "the listing does not get past {after}");
        }
        Ok((children.into_iter().map(|child| child.below(path)).collect::<Result<_>>()?, last))
    }
}

#[async_trait]
impl Connection for Web {
    async fn status(&self, path: &FsPath) -> Result<FileStatus> {
        self.ask::<json::Described>(Method::GET, path, "GETFILESTATUS", &[]).await?.status.below(path)
    }

    fn list<'a>(&'a self, path: &'a FsPath) -> BoxStream<'a, Result<FileStatus>> {
        let pages = stream::try_unfold(Some(String::new()), move |after| async move {
            let Some(after) = after else { return Ok::<_, Error>(None) };
            let (children, last) = self.page(path, &after).await?;
            Ok(Some((stream::iter(children).map(Ok), last)))
        });
        pages.try_flatten().boxed()
    }

    async fn open(&self, path: &FsPath) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(Download { web: self.clone(), path: path.clone() }))
    }

    /// An empty file comes first: a refusal that arrives in the middle of a long upload is lost with the connection.
    async fn create(&self, path: &FsPath, file: &NewFile) -> Result<Box<dyn Sink>> {
        let for_content = self.place(path, &NewFile { overwrite: true, ..*file }, false).await?;
        transfer::put(self.http.clone(), self.place(path, file, true).await?, None).await?;
        Ok(Box::new(Upload::new(self.http.clone(), for_content)))
    }

    async fn make_folder(&self, path: &FsPath, mode: u32) -> Result<()> {
        let permission = [("permission", &*format!("{mode:o}"))];
        let outcome: json::Outcome = self.ask(Method::PUT, path, "MKDIRS", &permission).await?;
        if outcome.is_done {
            Ok(())
        } else {
            bail!(Other, "{} did not make it, and does not say why", self.address)
        }
    }

    async fn rename(&self, from: &FsPath, to: &FsPath) -> Result<()> {
        self.rename_to_free_name(from, to).await
    }

    async fn delete(&self, path: &FsPath, recursive: bool) -> Result<()> {
        let parameters = [("recursive", &*recursive.to_string())];
        let outcome: json::Outcome = self.ask(Method::DELETE, path, "DELETE", &parameters).await?;
        if !outcome.is_done {
            // Most often it is missing, and this says so.
            self.status(path).await?;
            bail!(Other, "{} did not remove it, and does not say why", self.address);
        }
        Ok(())
    }

    async fn set_mode(&self, path: &FsPath, mode: u32) -> Result<()> {
        self.send(Method::PUT, path, "SETPERMISSION", &[("permission", &format!("{mode:o}"))]).await.map(drop)
    }

    async fn new_token(&self, renewer: &str) -> Result<Option<Token>> {
        let issued: json::Issued =
            self.ask(Method::GET, &self.root(), "GETDELEGATIONTOKEN", &[("renewer", renewer)]).await?;
        issued.token.map(|token| tokens::from_text(&token.text)).transpose()
    }

    async fn renew_token(&self, token: &Token) -> Result<u64> {
        let named = [("token", &*tokens::to_text(token))];
        Ok(self.ask::<json::Renewed>(Method::PUT, &self.root(), "RENEWDELEGATIONTOKEN", &named).await?.end)
    }

    async fn cancel_token(&self, token: &Token) -> Result<()> {
        let named = [("token", &*tokens::to_text(token))];
        self.send(Method::PUT, &self.root(), "CANCELDELEGATIONTOKEN", &named).await.map(drop)
    }
}
