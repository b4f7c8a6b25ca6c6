//! The verbs on storage that promises nothing, and with each call failing in turn.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use howdah_core::fs::{
    Capabilities, CreateOptions, Depth, FileReader, FileStatus, FileSystem, FileWriter, FsPath, ReadOptions,
};
use howdah_core::testing::{Call, Faults};
use howdah_core::{Configuration, Context, ErrorKind, Plugin, Registry, Result, async_trait, bail};

use crate::Shell;

/// Local disk with no rename and no modes, where an unfinished file can be seen.
struct Bare(Arc<dyn FileSystem>);

fn on_disk(path: &FsPath) -> FsPath {
    FsPath::new("file", "", path.path())
}

fn stripped(status: FileStatus) -> FileStatus {
    FileStatus::new(FsPath::new("bare", "", status.path.path()), status.kind, status.len)
}

#[async_trait]
impl FileSystem for Bare {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    async fn status(&self, path: &FsPath) -> Result<FileStatus> {
        self.0.status(&on_disk(path)).await.map(stripped)
    }

    async fn list(&self, folder: &FsPath, depth: Depth) -> Result<BoxStream<'static, Result<FileStatus>>> {
        Ok(self.0.list(&on_disk(folder), depth).await?.map_ok(stripped).boxed())
    }

    async fn open(&self, path: &FsPath, options: &ReadOptions) -> Result<Box<dyn FileReader>> {
        self.0.open(&on_disk(path), options).await
    }

    async fn create(&self, path: &FsPath, options: &CreateOptions) -> Result<Box<dyn FileWriter>> {
        self.0.create(&on_disk(path), options).await
    }

    async fn make_folder(&self, path: &FsPath, _: Option<u32>) -> Result<()> {
        self.0.make_folder(&on_disk(path), None).await
    }

    async fn rename(&self, _: &FsPath, _: &FsPath) -> Result<()> {
        bail!(Unsupported, "no rename")
    }

    async fn delete(&self, path: &FsPath, recursive: bool) -> Result<()> {
        self.0.delete(&on_disk(path), recursive).await
    }

    async fn set_mode(&self, _: &FsPath, _: u32) -> Result<()> {
        Ok(())
    }

    async fn sync(&self, _: &FsPath) -> Result<()> {
        Ok(())
    }
}

fn disk() -> Registry {
    let mut registry = Registry::new();
    howdah_fs_local::register(&mut registry).unwrap();
    registry
}

fn context(faults: &Faults) -> Context {
    let mut registry = Registry::new();
    registry.add(faults.around("file", disk())).unwrap();
    let bare = |context: &Context| Ok(Arc::new(Bare(context.file_system("file")?)) as Arc<dyn FileSystem>);
    registry.add(Plugin::new::<dyn FileSystem>("bare", "storage that promises nothing", bare)).unwrap();
    Context::new(Configuration::defaults(), registry)
}

fn files(context: &Context, folder: &FsPath) -> BTreeMap<String, Vec<u8>> {
    let storage = context.storage();
    let files = storage.find(folder).unwrap().map(|_| storage.list_files(folder, |_| true).unwrap());
    let read =
        |file: FileStatus| (file.path.relative_to(folder).unwrap().into(), storage.read(&file.path).unwrap());
    files.unwrap_or_default().into_iter().map(read).collect()
}

#[test]
fn whichever_call_fails_a_move_loses_nothing_and_shows_no_short_file() {
    for (from, to) in [("file", "bare"), ("bare", "file"), ("bare", "bare")] {
        for failing in 1.. {
            let scratch = tempfile::tempdir().unwrap();
            let faults = Faults::default();
            let context = context(&faults);
            let root = FsPath::local(scratch.path()).unwrap();
            let source = root.join("source");
            let target = root.join("target");
            for (name, len) in [("a", 5), ("sub/b", (1 << 20) + 1), ("sub/c", 0)] {
                context
                    .storage()
                    .write(&source.join(name), &vec![7; len], &CreateOptions::default())
                    .unwrap();
            }
            let whole = files(&context, &source);
            faults.fail_nth(Call::Any, "", failing);
            let words =
                ["-mv".into(), format!("{from}:{}", source.path()), format!("{to}:{}", target.path())];
            let has_moved = Shell::new(&context).output(&words).is_ok();
            let was_spared = faults.heal() == 0;
            let left = files(&context, &source);
            let arrived = files(&context, &target);
            let case = format!("{from} to {to}, call {failing}");
            assert!(arrived.iter().all(|(name, bytes)| whole.get(name) == Some(bytes)), "{case}");
            assert!(if has_moved { left.is_empty() && arrived == whole } else { left == whole }, "{case}");
            if was_spared {
                assert!(has_moved && failing > 20, "{case}");
                break;
            }
        }
    }
}

#[test]
fn a_program_gets_the_first_failure_with_its_kind() {
    let shell = Shell::new(&context(&Faults::default()));
    let scratch = tempfile::tempdir().unwrap();
    let missing = format!("{}/missing", scratch.path().display());
    let kind_of = |words: &[&str]| shell.output(words).unwrap_err().kind();
    assert_eq!(kind_of(&["-cat", &missing]), ErrorKind::NotFound);
    assert_eq!(kind_of(&["-cat"]), ErrorKind::Usage);
    assert_eq!(kind_of(&["-test", "-e", &missing]), ErrorKind::Other);
}
