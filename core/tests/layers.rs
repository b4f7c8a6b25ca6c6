//! Core's modules depend one way: each uses only those that `lib.rs` declares before it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn files_of(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_of(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// A file without its comments and its tests, which may use anything.
fn code_of(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let shipped = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    shipped.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The first name of each path from the crate's root. From a file `depth` modules down, that many `super`s lead there too.
fn names_at_root(code: &str, depth: usize) -> Vec<&str> {
    let supers = "super::".repeat(depth);
    let paths = code.split("crate::").skip(1).chain(code.split(&*supers).skip(1));
    let mut names = Vec::new();
    for path in paths {
        let Some(group) = path.strip_prefix('{') else {
            names.extend(words(path).next());
            continue;
        };
        names.extend(group[..group.find(';').unwrap()].split(',').filter_map(|item| words(item).next()));
    }
    names
}

#[test]
fn each_layer_uses_only_those_below_it() {
    let root = code_of(&source_folder().join("lib.rs"));
    let layers: Vec<&str> = root
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    let mut ranks: BTreeMap<&str, usize> = layers.iter().copied().zip(0..).collect();
    ranks.extend([("bail", 0), ("inventory", 0)]);
    for export in root.split("pub use ").skip(1) {
        let mut names = words(export.split(';').next().unwrap());
        let rank = ranks.get(names.next().unwrap()).copied().unwrap_or(0);
        // `job` is also a step on the way to `Job`, and must keep the rank of the public module.
        names.for_each(|name| _ = ranks.entry(name).and_modify(|own| *own = rank.max(*own)).or_insert(rank));
    }
    let mut faults = Vec::new();
    let mut uses = 0;
    for (rank, layer) in layers.iter().enumerate() {
        for file in files_of(&source_folder().join(layer)).iter().filter(|file| !file.ends_with("tests.rs")) {
            let depth = file.strip_prefix(source_folder()).unwrap().iter().count()
                - usize::from(file.ends_with("mod.rs"));
            let code = code_of(file);
            for name in names_at_root(&code, depth) {
                uses += 1;
                faults.extend(
                    ranks
                        .get(name)
                        .is_none_or(|&used| used > rank)
                        .then(|| format!("{} uses {name}", file.display())),
                );
            }
        }
    }
    assert!(layers.len() > 15 && uses > 500, "{} layers and {uses} uses were found", layers.len());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn core_names_no_runner() {
    for file in files_of(&source_folder()) {
        let code = code_of(&file).to_lowercase();
        // `yarn` is also one of Hadoop's commands, which a link to the binary may be named after.
        let code = code.replace(r#"["hadoop", "mapred", "yarn"]"#, "");
        for name in [r#""rpc""#, r#""yarn""#, "slurm"] {
            assert!(!code.contains(name), "{} names {name}", file.display());
        }
    }
}
