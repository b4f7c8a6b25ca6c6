//! A folder that stands in for a Hadoop installation, with an HDFS of its own: what its programs do.

mod layout;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use howdah_core::{Configuration, Error, Result, ResultExt, bail, host, keys};

pub use self::layout::{Arguments, lay_out};

/// Each program of the folder is a script that runs `howdah --as "$0" "$@"`.
const AS: &str = "--as";
/// It tells such a folder from any other, and holds the version of the layout.
const MARK: &str = ".howdah-hadoop-home";
const HDFS: &str = "hdfs";
const CONF: &str = "etc/hadoop";
const CONF_VARIABLE: &str = "HADOOP_CONF_DIR";
const DEFAULT_FS: &str = "hdfs://localhost:9000";
const EVERY_HDFS: &str = "hdfs://*";

/// The folder that this command was called through.
pub struct Home {
    root: PathBuf,
    program: String,
}

impl Home {
    /// Takes `--as PROGRAM` off a command line, which then starts with that program.
    pub fn of_command(mut words: Vec<String>) -> Result<(Option<Self>, Vec<String>)> {
        let (Some(AS), Some(called)) = (words.get(1).map(String::as_str), words.get(2)) else {
            return Ok((None, words));
        };
        let real = std::fs::canonicalize(called).context(|| format!("cannot find {called}"))?;
        let Some(root) = real.ancestors().nth(2).filter(|root| root.join(MARK).exists()) else {
            bail!(
                Usage,
                "{called} works only in the folder that `howdah hadoop-home` made; link to it instead"
            );
        };
        let home = Self { root: root.into(), program: text_of(&real)?.into() };
        if std::env::var_os(CONF_VARIABLE).is_none_or(|folder| folder.is_empty()) {
            // A process cannot safely change its own environment.
            let mut again = Command::new(std::env::current_exe()?);
            let failure = again.args(&words[1..]).env(CONF_VARIABLE, root.join(CONF)).exec();
            return Err(Error::from(failure).context("cannot start again with the folder's configuration"));
        }
        words.splice(..3, [home.program.clone()]);
        Ok((Some(home), words))
    }

    /// What a new process needs in order to be the same program.
    pub fn first_arguments(&self) -> [&str; 2] {
        [AS, &self.program]
    }

    /// Sends every `hdfs:` path to the folder, whatever cluster the script's configuration names.
    pub fn stand_in_for_cluster(&self, conf: &mut Configuration, words: &[String]) -> Result<()> {
        let origin = "HADOOP_HOME";
        let mut mounts = conf.list(keys::MOUNTS)?;
        let is_of_every_hdfs = |entry: &str| {
            entry.split_once('=').is_some_and(|(from, _)| from.trim().trim_end_matches('/') == EVERY_HDFS)
        };
        mounts.retain(|entry| !is_of_every_hdfs(entry));
        mounts.push(mount_of(&self.root)?);
        conf.set_from(keys::MOUNTS, mounts.join(","), origin);
        if !conf.is_overlaid(keys::DEFAULT_FS) && !conf.require(keys::DEFAULT_FS)?.trim().starts_with("hdfs:")
        {
            conf.set_from(keys::DEFAULT_FS, DEFAULT_FS, origin);
        }
        if conf.require(keys::FRAMEWORK)?.trim() == "yarn" {
            conf.set_from(keys::FRAMEWORK, "local", origin);
        }
        self.make_user_folder(words)
    }

    /// `/user/NAME` is there when it is first needed, unless the script is about to make it, as on a new cluster.
    fn make_user_folder(&self, words: &[String]) -> Result<()> {
        let own = Path::new("/user").join(host::hadoop_user_name());
        let is_on_the_way = |word: &String| word.starts_with("/user") && own.starts_with(word);
        if words.iter().any(|word| word == "-mkdir") && words.iter().any(is_on_the_way) {
            return Ok(());
        }
        let folder = self.root.join(HDFS).join(own.strip_prefix("/")?);
        std::fs::create_dir_all(&folder).context(|| format!("cannot make {}", folder.display()))
    }

    /// The reply to a command that only looks after a cluster's servers, of which there are none.
    pub fn answer(&self, name: &str, words: &[&str]) -> Option<String> {
        let hdfs = self.root.join(HDFS);
        let hdfs = hdfs.display();
        let no_servers = || format!("Howdah has no servers to start or stop. Its HDFS is the folder {hdfs}.");
        Some(match words {
            _ if !super::links::NAMES.contains(&name) => no_servers(),
            ["--daemon", "start" | "stop", ..] => no_servers(),
            ["dfsadmin", "-safemode", "get" | "wait" | "leave" | "forceExit"] => "Safe mode is OFF".into(),
            ["dfsadmin", "-report", ..] | ["node", "-list", ..] => {
                format!("Howdah runs jobs on this machine. Its HDFS is the folder {hdfs}.")
            }
            ["namenode", "-format", ..] => {
                format!("The folder {hdfs} needs no formatting, and keeps its files.")
            }
            ["getconf", "-namenodes"] => "localhost".into(),
            ["classpath", ..] => self.root.join(CONF).display().to_string(),
            _ => return None,
        })
    }
}

fn text_of(path: &Path) -> Result<&str> {
    match path.to_str() {
        Some(text) => Ok(text),
        None => bail!(Usage, "{} has a name that is not UTF-8; rename it", path.display()),
    }
}

/// The entry of the mount table for the folder `root`.
fn mount_of(root: &Path) -> Result<String> {
    let root = text_of(root)?;
    if root.contains(|c: char| c == ',' || c.is_control()) || root.contains("${") {
        bail!(Usage, "the mount table cannot hold a comma, a line end or `${{`, so {root:?} cannot be used");
    }
    Ok(format!("{EVERY_HDFS}={root}/{HDFS}"))
}
