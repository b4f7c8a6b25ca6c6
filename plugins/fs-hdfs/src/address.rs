//! From the authority of a URI to the NameNodes behind it.

use std::net::{SocketAddr, ToSocketAddrs};

use howdah_core::fs::FsPath;
use howdah_core::{Configuration, Result, bail, error};
use howdah_hadoop_security::is_https_only;

pub const RPC_ADDRESS: &str = "dfs.namenode.rpc-address";
const HTTP_ADDRESS: &str = "dfs.namenode.http-address";
const HTTPS_ADDRESS: &str = "dfs.namenode.https-address";
const RPC_PORT: u16 = 8020;
const HTTP_PORT: u16 = 9870;
const HTTPS_PORT: u16 = 9871;

/// Each address is `host:port`.
#[derive(Debug, Default, PartialEq)]
pub struct NameNodes {
    /// The name service, if it has several NameNodes that take turns.
    pub service: Option<String>,
    /// Empty for a `webhdfs` host.
    pub rpc: Vec<String>,
    /// Empty for an `hdfs` host of which the configuration says nothing.
    pub http: Vec<String>,
    /// Whether those speak TLS.
    pub has_tls: bool,
}

impl NameNodes {
    pub fn of(conf: &Configuration, path: &FsPath) -> Result<Self> {
        let (authority, is_web) = (path.authority(), path.scheme() != "hdfs");
        let has_tls = match path.scheme() {
            "hdfs" => is_https_only(conf, "dfs.http.policy")?,
            scheme => scheme == "swebhdfs",
        };
        let (web_key, web_port) =
            if has_tls { (HTTPS_ADDRESS, HTTPS_PORT) } else { (HTTP_ADDRESS, HTTP_PORT) };
        if authority.is_empty() {
            bail!(Usage, "it names no NameNode; write {}://HOST:PORT/…, or set fs.defaultFS", path.scheme());
        }
        let get = |key: &str| -> Result<_> { Ok(conf.parse::<String>(key)?.filter(|text| !text.is_empty())) };
        let ids = conf.list(&format!("dfs.ha.namenodes.{authority}"))?;
        let mut suffixes: Vec<String> = ids.iter().map(|id| format!("{authority}.{id}")).collect();
        if ids.is_empty() && get(&format!("{RPC_ADDRESS}.{authority}"))?.is_some() {
            suffixes.push(authority.to_owned());
        }
        let mut nodes =
            Self { service: (!ids.is_empty()).then(|| authority.to_owned()), has_tls, ..Self::default() };
        for suffix in &suffixes {
            let (rpc_key, http_key) = (format!("{RPC_ADDRESS}.{suffix}"), format!("{web_key}.{suffix}"));
            let rpc = get(&rpc_key)?.ok_or_else(|| error!(Config, "{rpc_key} is not set"))?;
            let rpc = with_port(&rpc, RPC_PORT)?;
            match get(&http_key)? {
                Some(http) => nodes.http.push(beside(&rpc, &http, web_port)?),
                None if is_web => bail!(Config, "{http_key} is not set"),
                None => {}
            }
            nodes.rpc.push(rpc);
        }
        if suffixes.is_empty() && is_web {
            nodes.http.push(with_port(authority, web_port)?);
        } else if suffixes.is_empty() {
            let rpc = with_port(authority, RPC_PORT)?;
            // The plain key describes the site's own NameNode, which need not be this one.
            if let Some(http) = get(web_key)?.map(|http| beside(&rpc, &http, web_port)).transpose()?
                && (host_of(&http) == host_of(&rpc) || get(RPC_ADDRESS)?.as_ref() == Some(&rpc))
            {
                nodes.http.push(http);
            }
            nodes.rpc.push(rpc);
        }
        Ok(nodes)
    }
}

fn with_port(address: &str, usual: u16) -> Result<String> {
    let parsed = address.parse::<http::uri::Authority>().ok();
    match parsed.filter(|parsed| !parsed.host().is_empty() && !address.contains('@')) {
        Some(parsed) if parsed.port_u16().is_some() => Ok(address.to_owned()),
        Some(parsed) if parsed.host() == address => Ok(format!("{address}:{usual}")),
        _ => bail!(Usage, "`{address}` is neither a name service nor HOST:PORT"),
    }
}

fn host_of(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host)
}

/// A server that listens on every interface is found on the host of its RPC address.
fn beside(rpc: &str, http: &str, usual_port: u16) -> Result<String> {
    let http = with_port(http, usual_port)?;
    Ok(http.strip_prefix("0.0.0.0:").map_or(http.clone(), |port| format!("{}:{port}", host_of(rpc))))
}

/// Whether two addresses reach one server. Hadoop labels tokens by IP address, and users write host names.
pub fn is_same(one: &str, other: &str) -> bool {
    let resolves_to = |ip: SocketAddr| other.to_socket_addrs().is_ok_and(|mut all| all.any(|it| it == ip));
    one == other || one.parse().is_ok_and(resolves_to)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(uri: &str, settings: &[(&str, &str)]) -> Result<(String, String)> {
        let mut conf = Configuration::defaults();
        settings.iter().for_each(|(key, value)| conf.set(key, value));
        NameNodes::of(&conf, &uri.parse()?).map(|nodes| (nodes.rpc.join(" "), nodes.http.join(" ")))
    }

    #[test]
    fn a_host_gets_only_the_web_address_that_is_its_own() -> Result<()> {
        assert_eq!(nodes("hdfs://a/", &[])?, ("a:8020".into(), "".into()));
        assert_eq!(nodes("webhdfs://a/", &[])?, ("".into(), "a:9870".into()));
        assert_eq!(nodes("swebhdfs://a/", &[])?.1, "a:9871");
        let site = [("dfs.http.policy", "HTTPS_ONLY"), (HTTP_ADDRESS, "a:2"), (HTTPS_ADDRESS, "a:3")];
        assert_eq!(nodes("hdfs://a:1/", &site)?.1, "a:3");
        assert_eq!(nodes("hdfs://a:1/", &[(HTTP_ADDRESS, "0.0.0.0:2")])?.1, "a:2");
        assert_eq!(nodes("hdfs://a:1/", &[(HTTP_ADDRESS, "b:2")])?.1, "");
        assert_eq!(nodes("hdfs://a:1/", &[(HTTP_ADDRESS, "b:2"), (RPC_ADDRESS, "a:1")])?.1, "b:2");
        Ok(())
    }

    #[test]
    fn name_services_list_their_nodes() -> Result<()> {
        let site = [
            ("dfs.ha.namenodes.ha", "x, y"),
            ("dfs.namenode.rpc-address.ha.x", "a:1"),
            ("dfs.namenode.rpc-address.ha.y", " b "),
            ("dfs.namenode.http-address.ha.y", "0.0.0.0:2"),
            ("dfs.namenode.rpc-address.single", "c:3"),
        ];
        assert_eq!(nodes("hdfs://ha/", &site)?, ("a:1 b:8020".into(), "b:2".into()));
        assert_eq!(nodes("hdfs://single/", &site)?.0, "c:3");
        let error = nodes("webhdfs://ha/", &site).unwrap_err();
        assert_eq!(error.to_string(), "dfs.namenode.http-address.ha.x is not set");
        Ok(())
    }

    #[test]
    fn malformed_authorities_are_refused() {
        for uri in
            ["hdfs:/a", "hdfs://a:x/", "hdfs://a:99999/", "hdfs://:1/", "webhdfs://u@a:1/", "hdfs://a b/"]
        {
            assert_eq!(nodes(uri, &[]).unwrap_err().kind(), howdah_core::ErrorKind::Usage, "{uri}");
        }
    }
}
