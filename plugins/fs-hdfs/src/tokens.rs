//! Finding the delegation token for a cluster.

use std::path::Path;

use howdah_core::fs::FsPath;
use howdah_core::job::now;
use howdah_core::{Configuration, Result, ResultExt, bail, error, keys};
use howdah_hadoop_security::tokens::{self, Credentials, Terms, Token};

use crate::address::{self, NameNodes};

const RPC_KIND: &str = "HDFS_DELEGATION_TOKEN";
/// `hdfs-native` passes over a token that is this close to its end.
const LAST_MILLISECONDS: u64 = 60_000;

pub fn is_for_rpc(token: &Token) -> bool {
    token.kind() == RPC_KIND
}

/// The kind of a cluster's tokens for its web server, and what stands before a name service in their labels.
fn for_web(nodes: &NameNodes) -> (&'static str, &'static str) {
    if nodes.has_tls {
        ("SWEBHDFS delegation", "ha-swebhdfs:")
    } else {
        ("WEBHDFS delegation", "ha-webhdfs:")
    }
}

/// A web server labels its tokens with the NameNode's RPC address, and leaves the rest to the client.
pub fn label_for_web(token: Token, nodes: &NameNodes) -> Token {
    let (kind, prefix) = for_web(nodes);
    let service =
        nodes.service.as_ref().map_or_else(|| nodes.http[0].clone(), |name| format!("{prefix}{name}"));
    Token::new(token.identifier().to_vec(), token.password().to_vec(), kind, service)
}

fn serves(token: &Token, nodes: &NameNodes) -> bool {
    let (prefix, addresses) = match for_web(nodes) {
        _ if is_for_rpc(token) => ("ha-hdfs:", &nodes.rpc),
        (kind, prefix) if token.kind() == kind => (prefix, &nodes.http),
        _ => return false,
    };
    match &nodes.service {
        Some(name) => token.service().strip_prefix(prefix) == Some(name),
        None => addresses.iter().any(|known| address::is_same(token.service(), known)),
    }
}

/// Refuses one that is past the date up to which it could be renewed.
pub fn check(token: &Token) -> Result<()> {
    if Terms::of(token)?.end <= now() + LAST_MILLISECONDS {
        bail!(PermissionDenied, "the token for {} has expired", token.service());
    }
    Ok(())
}

fn choose(file: &Credentials, nodes: &NameNodes) -> Option<Token> {
    let fitting = file.tokens().iter().filter(|token| serves(token, nodes));
    fitting.min_by_key(|token| (check(token).is_err(), !is_for_rpc(token))).cloned()
}

fn read_file(path: &Path) -> Result<Credentials> {
    let bytes = std::fs::read(path).map_err(|cause| error!(Config, "{cause}"));
    bytes.and_then(|bytes| tokens::from_file(&bytes)).context(|| format!("the token file {}", path.display()))
}

fn file_of_process() -> Result<Option<Credentials>> {
    tokens::path_of_process().map(|path| read_file(&path)).transpose()
}

pub fn of_process(nodes: &NameNodes) -> Result<Option<Token>> {
    Ok(file_of_process()?.and_then(|file| choose(&file, nodes)))
}

pub fn in_key(conf: &Configuration, key: &str) -> Result<Option<Token>> {
    conf.get(key)?.map(|text| tokens::from_text(&text)).transpose().context(|| key)
}

/// The token in a job's credentials.
pub fn of_job(conf: &Configuration, authority: &str, nodes: &NameNodes) -> Result<Option<Token>> {
    if let Some(token) = in_key(conf, &key_of(authority))? {
        return Ok(Some(token));
    }
    // One on other storage is read when the job is submitted.
    let local = conf.get(keys::TOKEN_FILE)?.filter(|path| Path::new(path).is_file());
    let file = match tokens::of_job(conf)? {
        None => local.map(|path| read_file(path.as_ref())).transpose()?,
        file => file,
    };
    Ok(file.and_then(|file| choose(&file, nodes)))
}

/// The setting for a job's token file, with `token` added.
pub fn file_with(conf: &Configuration, token: Token) -> Result<(String, String)> {
    let mut file = match tokens::of_job(conf)? {
        Some(file) => file,
        None => file_of_process()?.unwrap_or_default(),
    };
    if !file.tokens().iter().any(|known| known.identifier() == token.identifier()) {
        file.add_token(token.service().to_owned(), token);
    }
    Ok(tokens::to_setting(&file))
}

/// The secret key under which a job's credentials hold a cluster's token.
pub fn key_of(authority: &str) -> String {
    format!("howdah.hdfs.cluster.{authority}.token")
}

/// The same for one that was fetched for the job, and so is the job's to renew and to cancel.
pub fn key_of_issued(path: &FsPath) -> String {
    format!("howdah.hdfs.cluster.{}.{}.issued.token", path.authority(), path.scheme())
}

#[cfg(test)]
mod tests {
    use howdah_core::record::wire::{write_string, write_vlong};

    use super::*;

    fn file_with(service: &str, end: i64) -> Vec<u8> {
        let mut identifier = b"\0\x07ann/a@B\0\0".to_vec();
        [1, end, 1, 1].into_iter().for_each(|number| write_vlong(&mut identifier, number));
        let mut file = b"HDTS\0\x01".to_vec();
        for field in [b"alias", &identifier[..], b"hush", RPC_KIND.as_bytes(), service.as_bytes()] {
            write_string(&mut file, field);
        }
        // It has no secret keys.
        file.push(0);
        file
    }

    fn chosen(file: &[u8], service: &str) -> Result<Option<Token>> {
        let nodes = NameNodes { service: Some(service.into()), ..NameNodes::default() };
        Ok(choose(&tokens::from_file(file)?, &nodes))
    }

    #[test]
    fn a_token_serves_its_own_cluster_until_it_ends() -> Result<()> {
        let file = file_with("ha-hdfs:one", i64::MAX);
        let token = tokens::from_text(&tokens::to_text(&chosen(&file, "one")?.unwrap()))?;
        assert_eq!((token.password(), &*Terms::of(&token)?.user), (&b"hush"[..], "ann"));
        check(&token)?;
        assert!(chosen(&file, "two")?.is_none());
        let error = check(&chosen(&file_with("ha-hdfs:one", 5), "one")?.unwrap()).unwrap_err();
        assert_eq!(error.to_string(), "the token for ha-hdfs:one has expired");
        assert!(
            [key_of("file"), key_of_issued(&"hdfs://file/".parse()?)]
                .iter()
                .all(|key| howdah_core::conf::is_secret(key))
        );
        Ok(())
    }

    #[test]
    fn a_file_that_is_cut_short_is_an_error() {
        let file = file_with("ha-hdfs:one", i64::MAX);
        // Without its last byte alone, it still holds every token.
        (0..file.len() - 1).for_each(|len| assert!(chosen(&file[..len], "one").is_err(), "{len}"));
    }
}
