//! What the configuration says about every cluster, read once.

use std::time::Duration;

use howdah_core::{Configuration, Result, bail, error, host, resources};
use howdah_hadoop_security::tokens::RENEWER;

/// How long to keep trying a server that has answered before, as while a NameNode restarts; `60s` by default. One
/// that has never answered gets 3 seconds, and a name service 15.
const PATIENCE: &str = "howdah.hdfs.patience";
/// Whether to fetch delegation tokens for tasks on other machines. By default true if the cluster uses Kerberos.
const DELEGATE: &str = "howdah.hdfs.delegate";
/// Your user name on a cluster that uses Kerberos. By default the first component of your principal.
const USER: &str = "howdah.hdfs.user";
pub const KEYS: &[&str] = &[
    DELEGATE,
    PATIENCE,
    RENEWER,
    USER,
    // Internal: the delegation tokens that were fetched for a job.
    "howdah.hdfs.cluster.*",
];

/// How long a server may stay silent. By default `60s`, or `10s` until it has first answered.
pub const TIMEOUT: &str = "dfs.client.socket-timeout";
/// The umask of new files and folders, in octal or like `u=rwx,g=rx,o=`; `022` by default.
pub const UMASK: &str = "fs.permissions.umask-mode";

/// The unit in which files are written, and the shortest range in which they are read.
pub const CHUNK: u64 = 128 << 10;

pub struct Settings {
    pub conf: Configuration,
    pub user: String,
    /// What the site's rules make of the user's principal, if that is not its first component.
    pub mapped_user: Option<String>,
    pub is_secure: bool,
    /// Who renews and cancels the tokens that are fetched, if not Howdah.
    pub renewer: Option<String>,
    /// Whether to fetch a token for tasks on other machines.
    pub delegate: bool,
    pub umask: u32,
    pub replication: Option<u16>,
    pub block_size: Option<u64>,
    /// How long a server may be silent.
    pub timeout: Duration,
    /// The same for one that has never answered.
    pub first_timeout: Duration,
    /// How long to keep trying a server that has answered before.
    pub patience: Duration,
    /// The bytes that one open file may hold in memory.
    pub window: u64,
}

impl Settings {
    pub fn read(conf: &Configuration) -> Result<Self> {
        let is_secure = howdah_hadoop_security::is_secure(conf)?;
        // Hadoop takes 0 for no limit.
        let timeout = conf
            .duration(TIMEOUT, Duration::from_millis(1))?
            .map(|time| if time.is_zero() { Duration::from_secs(u32::MAX.into()) } else { time });
        let umask = conf.get_or(UMASK, "022")?;
        let per_thread = resources::memory(conf)? / resources::threads(conf)? as u64;
        let replication = conf.parse("dfs.replication")?;
        if replication == Some(0) {
            bail!(Config, "dfs.replication must be at least 1");
        }
        Ok(Self {
            conf: conf.clone(),
            user: host::hadoop_user_name(),
            mapped_user: conf.parse(USER)?,
            is_secure,
            renewer: conf.parse(RENEWER)?,
            delegate: conf.flag(DELEGATE, is_secure)?,
            umask: parse_umask(umask.trim()).ok_or_else(|| {
                error!(Config, "{UMASK} is {umask:?}, but must be like 022 or u=rwx,g=rx,o=")
            })?,
            replication,
            block_size: conf.size("dfs.blocksize")?.or(conf.size("dfs.block.size")?),
            timeout: timeout.unwrap_or(Duration::from_secs(60)),
            first_timeout: timeout.unwrap_or(Duration::from_secs(10)),
            patience: conf.duration(PATIENCE, Duration::from_secs(1))?.unwrap_or(Duration::from_secs(60)),
            window: (per_thread / 48).clamp(3 * CHUNK, 48 << 20),
        })
    }
}

/// Octal names the bits to take away; the symbolic form names those to keep.
fn parse_umask(text: &str) -> Option<u32> {
    if let Ok(octal) = u32::from_str_radix(text, 8) {
        return (octal <= 0o777).then_some(octal);
    }
    let bits = |letters: &str, table: &[(char, u32)]| {
        let of = |letter| table.iter().find(|(known, _)| *known == letter).map(|(_, bits)| bits);
        letters.chars().try_fold(0, |all, letter| Some(all | of(letter)?))
    };
    let mut kept = 0;
    for clause in text.split(',') {
        let (who, what) = clause.trim().split_once(['=', '+'])?;
        let who = if who.is_empty() { "a" } else { who };
        kept |= bits(who, &[('u', 0o700), ('g', 0o70), ('o', 0o7), ('a', 0o777)])?
            & bits(what, &[('r', 0o444), ('w', 0o222), ('x', 0o111)])?;
    }
    Some(0o777 & !kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_umask_is_octal_or_symbolic() {
        assert_eq!(parse_umask("027"), Some(0o27));
        assert_eq!(parse_umask("u=rwx,g=rx,o="), Some(0o27));
        assert_eq!(parse_umask("a+rx,u+w"), Some(0o22));
        for bad in ["", "089", "7777", "u=q"] {
            assert_eq!(parse_umask(bad), None, "{bad}");
        }
    }
}
