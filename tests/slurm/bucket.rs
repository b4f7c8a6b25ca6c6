//! Nodes that share nothing with the client but a bucket.

use std::path::Path;

use crate::cluster::Cluster;
use crate::store::Store;
use crate::support::{HOWDAH, Ran};

/// Runs `line` with its program, home and scripts in a mount that no node sees. The nodes have `howdah` installed.
fn run_apart(store: &Store, program: &Path, line: &str) -> Ran {
    let (sandbox, installed) = (&store.sandbox, Path::new(HOWDAH).with_file_name(""));
    sandbox.write("apart/.keep", "").script("map.sh", "#!/bin/sh\ntest ! -e \"$HOWDAH_HOME\" && exec cat\n");
    let prepare = r#"mount -t tmpfs tmpfs apart && cd apart && strip -o program "$0" && cp ../map.sh . &&
        HOWDAH_HOME=$PWD/home exec ./program "$@""#;
    let mut command = sandbox.program("unshare");
    command.args(["--mount", "sh", "-c", prepare]).arg(program).env("NO_PROXY", "*");
    command.args(line.replace("@/", &format!("{}/", store.root)).split(' '));
    let setup = format!("howdah.slurm.setup=PATH={}:$PATH", installed.display());
    Ran::of(command.args([
        "-D",
        "mapreduce.framework.name=slurm",
        "-D",
        "howdah.slurm.workers=2",
        "-D",
        &setup,
    ]))
}

#[test]
#[ignore = "needs Slurm and MinIO"]
fn scripts_and_a_jobs_own_program_travel_through_a_bucket() {
    let (cluster, store) = (Cluster::new(), Store::minio());
    cluster
        .files("in")
        .iter()
        .for_each(|(name, lines)| _ = store.write(&format!("in/{}", name.display()), lines));
    let streaming =
        "streaming -files map.sh -input @/in -mapper map.sh -reducer cat -numReduceTasks 3 -output @/out";
    run_apart(&store, Path::new(HOWDAH), streaming).exits(0);
    assert_eq!(store.files("out"), cluster.files("wanted"));

    run_apart(&store, &Path::new(HOWDAH).with_file_name("examples/wordcount"), "run words @/in @/counts")
        .exits(0);
    cluster.ok("run wordcount in counts");
    assert_eq!(store.files("counts"), cluster.files("counts"));
    assert_eq!(store.names(""), ["counts", "in", "out"]);
}
