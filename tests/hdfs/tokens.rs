//! Delegation tokens. The NameNode has no Kerberos, but issues tokens and checks those that RPC clients offer.

use howdah::{Result, block_on};

use crate::cluster::{NATIVE, Site, WEB};
use crate::detour::Detour;
use crate::support::Ran;

const KEY: &str = "howdah.hdfs.cluster.127.0.0.1:18020.token";

fn owner(site: &Site, name: &str) -> String {
    site.context.storage().status(&site.path(NATIVE, name)).unwrap().owner.unwrap()
}

#[test]
#[ignore = "needs HDFS"]
fn a_token_file_from_hadoop_makes_its_owner_the_user() -> Result<()> {
    let site = Site::new();
    site.put("in", "a\n");
    site.java("hdfs.tools.DelegationTokenFetcher", &["--renewer", "nobody", "writable"]);
    std::fs::copy(site.sandbox.path("writable"), site.sandbox.path("protobuf"))?;
    site.java("security.token.DtUtilShell", &["append", "-format", "protobuf", "writable", "protobuf"]);
    let issued_to = howdah::host::hadoop_user_name();
    let as_bob = |line: &str| Ran::of(site.sandbox.command(line).env("HADOOP_USER_NAME", "bob"));
    // The token is labelled with an IP address.
    let (input, folder) = (site.path(NATIVE, "in"), site.path("hdfs://localhost:18020", ""));
    for (file, format) in [("writable", 0), ("protobuf", 1)] {
        assert_eq!(std::fs::read(site.sandbox.path(file))?[4], format);
        as_bob(&format!("run wordcount -tokenCacheFile {file} {input} {folder}/{file}")).exits(0);
        assert_eq!(owner(&site, &format!("{file}/part-r-00000")), issued_to);
    }
    as_bob(&format!("fs -mkdir {}", site.path(NATIVE, "without"))).exits(0);
    assert_eq!(owner(&site, "without"), "bob");

    let mut damaged = std::fs::read(site.sandbox.path("writable"))?;
    let kind = damaged.windows(10).position(|bytes| bytes == b"HDFS_DELEG").unwrap();
    damaged[kind - 2] ^= 1;
    site.sandbox.write("damaged", damaged).write("text", "hello");
    as_bob(&format!("fs -tokenCacheFile damaged -ls {input}")).exits(1).says(&["DIGEST-MD5"]);
    as_bob(&format!("fs -tokenCacheFile text -ls {input}"))
        .exits(1)
        .says(&["text: it is not a Hadoop token file"]);
    Ok(())
}

#[test]
#[ignore = "needs HDFS"]
fn the_credentials_hook_fetches_a_token_that_hadoop_and_the_name_node_take() -> Result<()> {
    let site = Site::new();
    let path = site.path(NATIVE, "");
    let hook = |settings: &[_]| block_on(site.with(settings).file_system("hdfs")?.credentials(&path));
    assert_eq!(hook(&[])?, []);
    let (key, token) = hook(&[("howdah.hdfs.delegate", "true")])?.remove(0);
    assert_eq!(key, KEY);
    let passed_on = hook(&[(KEY, &token)])?;
    assert_eq!(passed_on[0], (key, token.clone()));
    assert!(!passed_on.iter().any(|(key, _)| key.contains("issued")), "it is not this job's to cancel");

    site.java("security.token.DtUtilShell", &["import", &token, "tokens"]);
    let mut command = site.sandbox.command(&format!("fs -mkdir {path}/made"));
    command.env("HADOOP_USER_NAME", "bob").env("HADOOP_TOKEN_FILE_LOCATION", site.sandbox.path("tokens"));
    Ran::of(&mut command).exits(0);
    assert_eq!(owner(&site, "made"), howdah::host::hadoop_user_name());

    let dump = site.sandbox.ok(&format!("conf dump -D {KEY}={token}"));
    assert!(!dump.stdout.contains(&token) && !site.with(&[(KEY, &token)]).conf().to_xml()?.contains(&token));

    // On a secure cluster, a token in the job's credentials travels over WebHDFS.
    let web = Detour::to(WEB);
    let address = web.name_node.address().to_string();
    let secure = [
        (KEY, &*token),
        ("hadoop.security.authentication", "kerberos"),
        ("dfs.namenode.http-address", &address),
    ];
    assert!(site.with(&secure).storage().status(&path)?.is_folder());
    assert!(web.name_node.take_requests()[0].0.contains(&format!("&delegation={token} ")));
    Ok(())
}
