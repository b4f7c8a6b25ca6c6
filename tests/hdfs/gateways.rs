//! The servers that stand beside a cluster: HttpFS, and the KMS of encryption zones.

use std::sync::mpsc;

use howdah::testing::{check_committer, check_file_system};
use howdah::{ErrorKind, Result};

use crate::cluster::{BOTH, NATIVE, Site, WEB, text};
use crate::support::proxy::{Fault, Proxy};

const HTTPFS: &str = "127.0.0.1:14000";
const KEY_PROVIDER: (&str, &str) = ("hadoop.security.key.provider.path", "kms://http@127.0.0.1:19600/kms");

#[test]
#[ignore = "needs HDFS"]
fn httpfs_conforms() -> Result<()> {
    let (site, root) = (Site::new(), format!("webhdfs://{HTTPFS}"));
    let context = site.with(&[("dfs.blocksize", "8m"), ("howdah.memory", "256m")]);
    check_file_system(&context, &site.path(&root, "files"))?;
    check_committer(&context, &site.path(&root, "commits"))
}

#[test]
#[ignore = "needs HDFS"]
fn a_rename_that_httpfs_does_not_make_is_an_error() {
    let (site, root) = (Site::new(), format!("webhdfs://{HTTPFS}"));
    ["file", "other", "folder/inner"].iter().for_each(|name| site.put(name, name));
    let before = site.files(&site.path(NATIVE, ""));
    for (from, to, kind) in [
        ("file", "other", ErrorKind::AlreadyExists),
        ("file", "folder", ErrorKind::AlreadyExists),
        ("missing", "new", ErrorKind::NotFound),
        ("file", "missing/new", ErrorKind::NotFound),
        ("folder", "folder/below", ErrorKind::Other),
    ] {
        let file_system = site.context.file_system("webhdfs").unwrap();
        let renamed = howdah::block_on(file_system.rename(&site.path(&root, from), &site.path(&root, to)));
        assert_eq!(renamed.map_err(|error| error.kind()), Err(kind), "{from} to {to}");
    }
    assert_eq!(site.files(&site.path(NATIVE, "")), before);
}

#[test]
#[ignore = "needs HDFS"]
fn a_folder_that_appears_during_a_rename_over_httpfs_is_not_moved_into() {
    let (site, proxy) = (Site::new(), Proxy::start(HTTPFS.parse().unwrap()));
    site.put("ours/part", "ours");
    let ((is_renaming, renames), (may_go, goes)) = (mpsc::channel(), mpsc::channel::<()>());
    proxy.set(move |line| {
        if line.contains("op=RENAME") && is_renaming.send(()).is_ok() {
            _ = goes.recv();
        }
        Fault::None
    });
    let root = format!("webhdfs://{}", proxy.address());
    std::thread::scope(|scope| {
        let rename = || site.context.storage().rename(&site.path(&root, "ours"), &site.path(&root, "out"));
        let renamed = scope.spawn(rename);
        renames.recv().unwrap();
        site.put("out/part", "theirs");
        drop(may_go);
        assert_eq!(renamed.join().unwrap().unwrap_err().kind(), ErrorKind::AlreadyExists);
    });
    let files =
        [("ours/part", "ours"), ("out/part", "theirs")].map(|(name, text)| (name.into(), text.into()));
    assert_eq!(site.files(&site.path(NATIVE, "")), files);
}

#[test]
#[ignore = "needs HDFS"]
fn files_in_an_encryption_zone_are_those_that_hadoop_reads() -> Result<()> {
    let (site, content) = (Site::new(), text(300_000));
    let (key, zone) = (&site.folder[1..], site.path(NATIVE, "zone"));
    site.context.storage().make_folder(&zone, None)?;
    site.java("crypto.key.KeyShell", &["create", key]);
    site.java("hdfs.tools.CryptoAdmin", &["-createZone", "-keyName", key, "-path", zone.path()]);
    site.sandbox.write("in", &content);
    site.java("fs.FsShell", &["-put", "in", zone.path()]);

    let (name, provider) = KEY_PROVIDER;
    let count = format!("run wordcount -D {name}={provider} -D dfs.blocksize=64k");
    site.sandbox.ok("run wordcount in wanted");
    for (root, output) in BOTH.into_iter().zip(["native", "web"]) {
        let zone = site.path(root, "zone");
        site.sandbox.ok(&format!("{count} {zone}/in {zone}/{output}"));
    }
    site.java("fs.FsShell", &["-get", zone.path(), "copy"]);
    assert!(site.sandbox.files("copy/native") == site.sandbox.files("wanted"));
    assert!(site.sandbox.files("copy/web") == site.sandbox.files("wanted"));

    let stored =
        WEB.parse::<howdah::fs::FsPath>()?.join(&format!(".reserved/raw{}/native/part-r-00000", zone.path()));
    assert!(site.context.storage().read(&stored)? != site.sandbox.read("wanted/part-r-00000").into_bytes());
    // A client that names no KMS hears of it from the NameNode.
    site.sandbox.ok(&format!("fs -put in {zone}/unnamed"));
    assert!(site.java("fs.FsShell", &["-cat", zone.join("unnamed").path()]).stdout == content);
    Ok(())
}
