//! An Azure account with a hierarchical namespace. Azurite has none, so a stand-in follows Azure's reference:
//! a folder is an object, which outlives its files, and is removed only when it is empty.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use howdah::fs::FsPath;
use howdah::{Configuration, Context, ErrorKind, Registry, Result};

use crate::store::AZURE_HOST;

const TIME: &str = "Thu, 01 Jan 2026 00:00:00 GMT";

/// Whether each name is a folder's. All files are empty.
struct Container(BTreeMap<String, bool>);

impl Container {
    /// The status, further headers and the body.
    fn answer(&mut self, method: &str, target: &str) -> (u16, &'static str, String) {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let name = path.strip_prefix("/test/box").unwrap().trim_start_matches('/');
        let has_children = self.0.keys().any(|other| other.starts_with(&format!("{name}/")));
        match (method, self.0.get(name)) {
            ("GET", _) => (200, "", self.listing(query)),
            (_, None) => (404, "", String::new()),
            ("HEAD", Some(true)) => (200, "x-ms-meta-hdi_isfolder: true\r\n", String::new()),
            ("HEAD", Some(false)) => (200, "", String::new()),
            ("DELETE", _) if has_children => (409, "x-ms-error-code: DirectoryIsNotEmpty\r\n", String::new()),
            ("DELETE", _) => self.0.remove(name).map(|_| (202, "", String::new())).unwrap(),
            _ => panic!("{method} {target}"),
        }
    }

    fn listing(&self, query: &str) -> String {
        let prefix = query.split('&').find_map(|pair| pair.strip_prefix("prefix=")).unwrap_or_default();
        let (prefix, is_by_level) = (prefix.replace("%2F", "/"), query.contains("delimiter="));
        let entry = |(name, &is_folder): (&String, &bool)| {
            let kind = if is_folder { "directory" } else { "file" };
            match name.strip_prefix(&prefix)? {
                rest if is_by_level && rest.contains('/') => None,
                _ if is_by_level && is_folder => {
                    Some(format!("<BlobPrefix><Name>{name}/</Name></BlobPrefix>"))
                }
                _ => Some(format!(
                    "<Blob><Name>{name}</Name><Properties><Last-Modified>{TIME}</Last-Modified>\
                     <Content-Length>0</Content-Length><Content-Type>x/y</Content-Type>\
                     <ResourceType>{kind}</ResourceType></Properties></Blob>"
                )),
            }
        };
        let entries: String = self.0.iter().filter_map(entry).collect();
        format!("<EnumerationResults><Prefix>{prefix}</Prefix><Blobs>{entries}</Blobs></EnumerationResults>")
    }
}

/// Serves these names, of which those with a final slash are folders.
fn account_with(names: &[&str]) -> Result<Context> {
    let entry = |name: &&str| (name.trim_end_matches('/').to_owned(), name.ends_with('/'));
    let (mut container, listener) =
        (Container(names.iter().map(entry).collect()), TcpListener::bind("127.0.0.1:0")?);
    let mut conf = Configuration::defaults();
    conf.set("howdah.object.azure.endpoint", format!("http://{}/test", listener.local_addr()?));
    conf.set(&format!("fs.azure.account.key.{AZURE_HOST}"), "a2V5");
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(std::io::Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let words: Vec<&str> = head[0].split(' ').collect();
            let (status, more, body) = container.answer(words[0], words[1]);
            let usual = format!("etag: 1\r\nlast-modified: {TIME}\r\nconnection: close\r\n");
            write!(
                client,
                "HTTP/1.1 {status} -\r\n{usual}{more}content-length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    Ok(Context::new(conf, Registry::linked()?))
}

#[test]
fn folders_that_are_objects_are_listed_and_removed() -> Result<()> {
    let context = account_with(&[
        "a/",
        "a/b/",
        "a/b/c/",
        "a/b/c/file",
        "a/empty/",
        "hollow/",
        "hollow/inner/",
        "kept",
    ])?;
    let (storage, root) = (context.storage(), format!("abfs://box@{AZURE_HOST}/").parse::<FsPath>()?);
    assert_eq!(storage.list(&root.join("a/empty"))?, []);
    assert_eq!(storage.delete(&root.join("hollow"), false).unwrap_err().kind(), ErrorKind::AlreadyExists);
    storage.delete(&root.join("a"), true)?;
    assert_eq!(
        storage.list(&root)?.iter().map(|child| child.path.name()).collect::<Vec<_>>(),
        ["hollow", "kept"]
    );
    Ok(())
}
