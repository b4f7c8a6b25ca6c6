//! `howdah hadoop-home DIR`: the files of the folder.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use howdah_core::fs::FsPath;
use howdah_core::{Configuration, Result, ResultExt, bail, keys, stored};
use serde_json::json;

use super::{AS, CONF, DEFAULT_FS, HDFS, MARK, mount_of, text_of};
use crate::cli::links::NAMES;
use crate::cli::output::Output;

const VERSION: u32 = 1;
const SCRIPT_START: &str = "#!/bin/sh\n# Written by `howdah hadoop-home`, which renews it.\n";
const SERVER_SCRIPTS: [&str; 11] = [
    "hadoop-daemon.sh",
    "mr-jobhistory-daemon.sh",
    "start-all.sh",
    "start-dfs.sh",
    "start-mapred.sh",
    "start-yarn.sh",
    "stop-all.sh",
    "stop-dfs.sh",
    "stop-mapred.sh",
    "stop-yarn.sh",
    "yarn-daemon.sh",
];
/// A zip file that holds nothing: the record that ends its directory.
const EMPTY_JAR: &[u8] = b"PK\x05\x06\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";
const EMPTY_SITE: &str = "<?xml version=\"1.0\"?>\n<configuration>\n</configuration>\n";
const NOTHING_TO_SET: &str = "# Scripts for Hadoop read this file. Howdah needs nothing from it.\n";

#[derive(clap::Args)]
#[command(
    after_help = "Its HDFS is DIR/hdfs, so a script's `hadoop fs -rm` cannot reach your other files.\n\
                        Run it again to renew the programs; the files in HDFS and the configuration stay."
)]
pub struct Arguments {
    /// A new or empty folder, or one that this command made
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The number in the jars' names, for a script that checks for one release
    #[arg(long, value_name = "NUMBER", default_value = "3.5.0")]
    release: String,
}

pub fn lay_out(arguments: &Arguments, output: Output) -> Result<()> {
    let release = &arguments.release;
    if release.is_empty() || !release.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c)) {
        bail!(Usage, "--release takes a number such as 3.3.6, not `{release}`");
    }
    let root = PathBuf::from(FsPath::local(&arguments.folder)?.resolved()?.path());
    let mount = mount_of(&root)?;
    claim(&root)?;
    write_programs(&root)?;
    write_jar(&root.join("share/hadoop/tools/lib"), "hadoop-streaming", release)?;
    write_jar(&root.join("share/hadoop/mapreduce"), "hadoop-mapreduce-examples", release)?;
    write_configuration(&root, &mount)?;
    // Where Hadoop 1 kept them. `find` does not follow these, so it still finds one jar.
    for (link, target) in [("contrib/streaming", "../share/hadoop/tools/lib"), ("conf", CONF)] {
        make_unless_present(&root.join(link), |link| symlink(target, link))?;
    }
    make_unless_present(&root.join(HDFS), |folder| fs::create_dir(folder))?;
    output.report(
        &json!({ "hadoop_home": root, "hdfs": root.join(HDFS) }),
        format_args!(
            "export HADOOP_HOME={}\nexport PATH=\"$HADOOP_HOME/bin:$HADOOP_HOME/sbin:$PATH\"",
            shlex::try_quote(text_of(&root)?)?
        ),
    )
}

fn claim(root: &Path) -> Result<()> {
    let mark = root.join(MARK);
    if let Ok(json) = fs::read(&mark) {
        return stored::from_json(VERSION, &json).context(|| mark.display());
    }
    fs::create_dir_all(root).context(|| format!("cannot make {}", root.display()))?;
    if root.read_dir().context(|| format!("cannot list {}", root.display()))?.next().is_some() {
        bail!(AlreadyExists, "{} already holds files; name a new folder", root.display());
    }
    write_new(&mark, &stored::to_json(VERSION, &())?)
}

fn write_programs(root: &Path) -> Result<()> {
    let howdah = std::env::current_exe()?;
    let script = format!("{SCRIPT_START}exec {} {AS} \"$0\" \"$@\"\n", shlex::try_quote(text_of(&howdah)?)?);
    // Hadoop 1 had the servers' scripts in `bin`.
    let in_bin = NAMES.iter().chain(&SERVER_SCRIPTS).map(|name| root.join("bin").join(name));
    for path in in_bin.chain(SERVER_SCRIPTS.map(|name| root.join("sbin").join(name))) {
        let is_own =
            !path.is_symlink() && fs::read(&path).is_ok_and(|old| old.starts_with(SCRIPT_START.as_bytes()));
        if is_own {
            fs::remove_file(&path).context(|| format!("cannot renew {}", path.display()))?;
        }
        make_unless_present(&path, |path| {
            fs::File::create_new(path)?.write_all(script.as_bytes())?;
            fs::set_permissions(path, Permissions::from_mode(0o755))
        })?;
    }
    Ok(())
}

/// Scripts expect a pattern to match one jar, so that of another release goes.
fn write_jar(folder: &Path, stem: &str, release: &str) -> Result<()> {
    for old in folder.read_dir().into_iter().flatten().flatten() {
        let is_namesake = old.file_name().to_string_lossy().starts_with(stem);
        if is_namesake && !old.path().is_symlink() && fs::read(old.path()).is_ok_and(|it| it == EMPTY_JAR) {
            fs::remove_file(old.path()).context(|| format!("cannot renew {}", old.path().display()))?;
        }
    }
    write_new(&folder.join(format!("{stem}-{release}.jar")), EMPTY_JAR)
}

/// The folder's programs need no setting. These let `howdah` itself see the same HDFS through `HADOOP_CONF_DIR`.
fn write_configuration(root: &Path, mount: &str) -> Result<()> {
    let mut core = Configuration::defaults();
    core.keys()?.iter().for_each(|key| core.unset(key));
    core.set(keys::DEFAULT_FS, DEFAULT_FS);
    core.set(keys::MOUNTS, mount);
    let folder = root.join(CONF);
    write_new(&folder.join("core-site.xml"), core.to_xml()?.as_bytes())?;
    for name in ["hdfs-site.xml", "mapred-site.xml", "yarn-site.xml"] {
        write_new(&folder.join(name), EMPTY_SITE.as_bytes())?;
    }
    write_new(&folder.join("hadoop-env.sh"), NOTHING_TO_SET.as_bytes())?;
    write_new(&root.join("libexec/hadoop-config.sh"), NOTHING_TO_SET.as_bytes())
}

fn write_new(path: &Path, content: &[u8]) -> Result<()> {
    make_unless_present(path, |path| fs::File::create_new(path)?.write_all(content))
}

/// Whatever is there already may be the user's work, and stays.
fn make_unless_present(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        return Ok(());
    }
    let made = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| make(path));
    made.context(|| format!("cannot make {}", path.display()))
}
