//! Each kind keeps all of its promises across the boundary.

use howdah::fs::FsPath;
use howdah::testing::*;
use howdah::{Result, keys};

use crate::support::{Ran, Sandbox};
use crate::{C_EXAMPLE, compile, context_with, library, mirror};

fn under(scheme: &str, sandbox: &Sandbox, name: &str) -> Result<FsPath> {
    format!("{scheme}:{}", sandbox.path(name).display()).parse()
}

#[test]
#[ignore = "needs the libraries"]
fn a_file_system_and_a_committer() -> Result<()> {
    let sandbox = Sandbox::new();
    let context = context_with(&sandbox, &mirror(), &[(keys::OUTPUT_COMMITTER, "loaded-rename")])?;
    assert!(context.file_system("loaded-file")?.capabilities().atomic_rename);
    check_file_system(&context, &under("loaded-file", &sandbox, "files")?)?;
    check_committer(&context, &under("loaded-file", &sandbox, "commits")?)
}

#[test]
#[ignore = "needs the libraries"]
fn a_file_system_that_is_only_read() -> Result<()> {
    let sandbox = Sandbox::new();
    check_read_only_file_system(&context_with(&sandbox, &library("tar_fs"), &[])?, |files| {
        files.iter().for_each(|(name, content)| _ = sandbox.write(&format!("in/{name}"), content));
        Ran::of(sandbox.program("tar").args(["-cf", "a.tar", "./in"])).exits(0);
        under("tar", &sandbox, "a.tar/in")
    })
}

fn values_of(sandbox: &Sandbox, library: &str, format: &str, content: &str) -> Result<Vec<String>> {
    let (context, mut all) = (context_with(sandbox, library, &[])?, Vec::new());
    sandbox.write("in", content);
    Ran::of(sandbox.program("sh").args(["-c", "gzip -kf in && bzip2 -kf in"])).exits(0);
    for name in ["in", "in.gz", "in.bz2"] {
        let records = check_input_format(&context, format, &under("file", sandbox, name)?)?;
        all.push(records.into_iter().map(|(_, value)| value).collect::<Vec<_>>());
    }
    all.dedup();
    assert_eq!(all.len(), 1, "{all:?}");
    Ok(all.remove(0))
}

#[test]
#[ignore = "needs the libraries"]
fn input_formats_in_rust_and_in_c_with_the_hosts_codecs() -> Result<()> {
    let sandbox = Sandbox::new();
    assert_eq!(values_of(&sandbox, &mirror(), "loaded-text", "one\r\n\ntwo")?, ["one", "", "two"]);
    let objects = values_of(&sandbox, &library("json_lines"), "jsonl", "{}\n\n{\"a\": 1}\n")?;
    assert_eq!(objects, ["{}", "{\"a\": 1}"]);
    let in_c = compile(&sandbox, C_EXAMPLE, "libnul.so").display().to_string();
    assert_eq!(values_of(&sandbox, &in_c, "nul", "a\nb\0\0c\0last")?, ["a\nb", "", "c", "last"]);
    assert_eq!(values_of(&sandbox, &in_c, "nul", "\0ended\0")?, ["", "ended"]);
    Ok(())
}

#[test]
#[ignore = "needs the libraries"]
fn output_formats() -> Result<()> {
    let sandbox = Sandbox::new();
    check_output_format(&context_with(&sandbox, &mirror(), &[])?, "loaded-text", |file| {
        let pairs = str::from_utf8(file)?.lines().filter_map(|line| line.split_once('\t'));
        Ok(pairs.map(|(key, value)| (key.into(), value.into())).collect())
    })
}

#[test]
#[ignore = "needs the libraries"]
fn split_strategies() -> Result<()> {
    for (library, name) in [(mirror(), "loaded-mapreduce"), (library("by_folder"), "by-folder")] {
        let sandbox = Sandbox::new();
        check_split_strategy(&context_with(&sandbox, &library, &[])?, name, &under("file", &sandbox, "")?)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs the libraries"]
fn a_runner_with_the_engine_in_the_library() -> Result<()> {
    let sandbox = Sandbox::new();
    let context = context_with(&sandbox, &mirror(), &[(keys::FRAMEWORK, "loaded-local")])?;
    check_runner(&context, &under("file", &sandbox, "")?)
}

#[test]
#[ignore = "needs the libraries"]
fn a_runner_of_a_cluster() -> Result<()> {
    let sandbox = Sandbox::new();
    let context = context_with(&sandbox, &library("background_runner"), &[(keys::FRAMEWORK, "background")])?;
    check_runner(&context, &under("file", &sandbox, "")?)
}

#[test]
#[ignore = "needs the libraries"]
fn a_runner_of_processes() -> Result<()> {
    let (sandbox, settings) =
        (Sandbox::new(), [(keys::FRAMEWORK, "prefix"), ("howdah.prefix.command", "env -i")]);
    check_runner(
        &context_with(&sandbox, &library("prefix_runner"), &settings)?,
        &under("file", &sandbox, "")?,
    )
}
