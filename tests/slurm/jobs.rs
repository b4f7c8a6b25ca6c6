//! Jobs on a healthy cluster.

use std::fs;

use howdah::fs::FsPath;
use howdah::{Configuration, Context, Registry, keys};

use crate::cluster::{Cluster, STAGES, TASK, id_in};
use crate::support::{HOWDAH, Ran, Sandbox, eventually, files_below, fixture};

#[test]
#[ignore = "needs Slurm"]
fn the_runner_conforms() {
    let (cluster, mut conf) = (Cluster::new(), Configuration::defaults());
    conf.set(keys::FRAMEWORK, "slurm");
    conf.set(keys::PROGRAM_PATH, HOWDAH);
    conf.set("hadoop.tmp.dir", cluster.beside("tmp").display());
    let context = Context::new(conf, Registry::linked().unwrap());
    howdah::testing::check_runner(&context, &FsPath::local(cluster.path("suite")).unwrap()).unwrap();
}

#[test]
#[ignore = "needs Slurm"]
fn a_typed_job_gives_the_local_runners_output_and_counters() {
    let cluster = Cluster::new();
    let job = "run wordcount -D mapreduce.job.maps=5 -numReduceTasks 20 in";
    let local = cluster.ok(&format!("{job} wanted -overwrite"));
    let ran = cluster.ok(&format!("{job} out -D mapreduce.framework.name=slurm -D howdah.slurm.cores=2"));
    for title in [
        "Map input records",
        "Launched map tasks",
        "Reduce input groups",
        "Reduce output records",
        "Bytes Written",
    ] {
        assert_eq!(ran.counter(title), local.counter(title), "{title}");
    }
    ran.says(&["Running job: job_slurm", "map 100% reduce 100%"]);
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn the_client_may_leave_and_a_slow_worker_holds_nothing_back() {
    let cluster = Cluster::new();
    let status = "echo reporter:status:busy >&2; echo \"dbg $FROM_SUBMITTER ${SLURM_HOWDAH_ORDER-none}\" >&2";
    cluster.hold("m0_0").script("map.sh", &format!("{TASK}{status}\nexec cat\n"));
    let ran = Ran::of(cluster.command(&cluster.line("-background")).env("FROM_SUBMITTER", "kept")).exits(0);
    let id = ran.stdout.trim();
    cluster.await_successes(id, 5);
    eventually("progress shows them", || cluster.status(id)["map_progress"].as_f64().unwrap() > 0.8);
    cluster.ok(&format!("job -status {id}")).prints(&[
        "RUNNING",
        "Last status: busy",
        "Map input records=500",
    ]);
    cluster.ok(&format!("job -logs {id} m_000002")).prints(&["dbg kept none"]);
    cluster.run(&cluster.line("")).exits(5).says(&["is being written by", id, "on a cluster"]);

    cluster.remove("hold-m0_0").await_slurm(id);
    cluster.assert_complete();
    cluster.ok(&format!("job -logs {id} m_000000")).prints(&["dbg kept none"]);
    cluster.ok("job -list -conf slurm.xml").prints(&[id, "SUCCEEDED"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_failure_is_reported_replayed_mended_and_resumed() {
    let cluster = Cluster::new();
    cluster.script("reduce.sh", &format!("{TASK}exec sed s/key/wrong/\n")).write("fail-r2", "");
    let options = "-files reduce.sh -D mapreduce.reduce.maxattempts=2 -cmdenv API_TOKEN=hunter2";
    let ran = cluster.run(&cluster.line(options)).exits(1);
    let id = id_in(&ran);
    ran.says(&[
        "exited with status 1",
        "tried 2 times",
        "| told to fail",
        &format!("replay {id} r_000002"),
        &format!("resume {id}"),
    ]);
    assert!(!cluster.slurm("squeue --format=%j").contains(&id));
    let mut kept = files_below(&cluster.beside("home")).into_values().chain(
        cluster
            .staged("")
            .into_iter()
            .filter(|path| !path.ends_with("job.bin"))
            .map(|path| fs::read(path).unwrap()),
    );
    assert!(!kept.any(|bytes| String::from_utf8_lossy(&bytes).contains("hunter2")));
    cluster.run(&format!("replay {id} r_000002")).exits(1).says(&["told to fail"]);
    cluster.ok("resume").prints(&[&id, "FAILED"]);

    cluster.remove("fail-r2").script("reduce.sh", &format!("{TASK}[ $API_TOKEN = new ] && exec cat\n"));
    cluster.take_ran();
    cluster.ok(&format!("resume {id} -cmdenv API_TOKEN=new -D howdah.slurm.workers=3"));
    let again = cluster.take_ran();
    assert!(!again.contains('m') && again.matches('r').count() == 3, "{again}");
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn a_killed_job_leaves_nothing_in_the_queue_and_is_resumed() {
    let cluster = Cluster::new();
    let id = cluster.hold("r1_0").submit("");
    cluster.reached("ran/r1_0");
    eventually("two reducers finish", || cluster.status(&id)["reduce_progress"].as_f64().unwrap() > 0.6);
    cluster.await_successes(&id, 8);
    cluster.ok(&format!("job -kill {id}")).prints(&["Killed job"]);
    assert!(!cluster.slurm("squeue --format=%j").contains(&id) && !cluster.path("out").exists());
    cluster.take_ran();
    cluster.ok(&format!("resume {id}"));
    assert_eq!(cluster.take_ran(), "r1_1");
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_was_cancelled_behind_its_back_gives_way() {
    let cluster = Cluster::new();
    let id = cluster.hold("m0_0").submit("-D howdah.resume=false");
    cluster.reached("ran/m0_0");
    cluster.slurm(&format!("scancel --name=howdah-{id}-1"));
    cluster.remove("hold-m0_0").await_slurm(&id);
    cluster.ok(&cluster.line(""));
    cluster.ends_as(&id, "FAILED").prints(&["ended before the commit did", "CANCELLED"]);
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn inside_an_allocation_the_workers_are_steps() {
    let cluster = Cluster::new();
    // A worker that dies leaves its task to a second round.
    cluster.script("map.sh", &format!("{TASK}[ $attempt = m0_0 ] && kill -9 $PPID\nexec cat\n"));
    let inner = cluster.watched(&cluster.line(""), "");
    let mut salloc = cluster.program("salloc");
    salloc.args(["--nodes=2", "--ntasks=4", "--ntasks-per-node=2", "env"]);
    salloc.arg(format!("PATH={}:{}", cluster.path("bin").display(), std::env::var("PATH").unwrap()));
    Ran::of(salloc.arg(HOWDAH).args(inner.get_args())).exits(0);
    let (calls, first) = (cluster.calls(), cluster.reached("ran/m0_1"));
    assert_eq!((calls.get("sbatch"), calls["srun"]), (None, 4));
    assert_eq!(cluster.reached("ran/r2_0").slurm_job, first.slurm_job);
    // The killed worker's scratch files are swept by the next one.
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn each_node_spills_to_its_own_disk() {
    let cluster = Cluster::new();
    fs::remove_file(cluster.beside("conf/core-site.xml")).unwrap();
    let check = "[ -e $TMPDIR/../tmp-$SLURMD_NODENAME/${PWD#$TMPDIR/}/shipped ] && exec cat";
    cluster.script("map.sh", &format!("{TASK}{check}\n")).write("shipped", "");
    let line = cluster.line("-files shipped -D howdah.memory=1m -D howdah.sort.buffer=1m");
    let ran = Ran::of(cluster.command(&line).env("TMPDIR", cluster.dir.join("tmp"))).exits(0);
    assert!(ran.counter("Spilled Records") > 0);
    assert_eq!(
        fs::read_dir(cluster.dir.join("tmp"))
            .unwrap()
            .flatten()
            .filter(|entry| entry.file_name() == "howdah-root")
            .count(),
        0
    );
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn a_node_that_cannot_see_the_home_folder_leaves_the_summary_for_the_client() {
    let cluster = Cluster::new();
    let home = tempfile::tempdir_in(cluster.dir.join("tmp")).unwrap();
    let run = |line: &str| Ran::of(cluster.command(line).env("HOWDAH_HOME", home.path())).exits(0);
    let id = run(&cluster.line("-background")).stdout.trim().to_owned();
    cluster.await_slurm(&id);
    assert!(cluster.staged(".run").is_empty() && cluster.staged("/end").len() == 1);
    run(&format!("job -status {id}")).prints(&["SUCCEEDED", "Map input records=600"]);
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn hostile_names_stay_text() {
    let cluster = Cluster::new();
    let folder = "it's $(touch pwned) `touch pwned` %j \"\\\n#SBATCH --hold";
    fs::create_dir(cluster.path(folder)).unwrap();
    let mut command = cluster.command(
        "streaming -D mapreduce.framework.name=slurm -input ../in -numReduceTasks 3 -mapper cat -output out",
    );
    command
        .args(["-D", &format!("mapreduce.job.name={folder}")])
        .env("HOWDAH_HOME", cluster.path(folder).join("home"));
    Ran::of(command.current_dir(cluster.path(folder))).exits(0);
    assert_eq!(cluster.files(&format!("{folder}/out")), cluster.files("wanted"));
    assert_eq!(cluster.names(folder), ["home", "out"]);
    assert!(!cluster.path("pwned").exists());
}

/// The commands are those of the manual's page.
#[test]
#[ignore = "needs Slurm"]
fn the_manuals_parameter_sweep_runs() {
    let cluster = Cluster::new();
    let page = include_str!("../../docs/slurm.md");
    let section = page.split("## A parameter sweep").nth(1).unwrap().split("\n## ").next().unwrap();
    let script =
        section.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect::<String>();
    // With this limit on silence, the sweep succeeds only because it lifts it.
    let site = r#"<configuration><property name="mapreduce.task.timeout" value="200"/></configuration>"#;
    fs::write(cluster.beside("conf/mapred-site.xml"), site).unwrap();
    let path = format!(
        "{}:{}",
        std::path::Path::new(HOWDAH).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let ran = Ran::of(cluster.program("sh").args(["-ec", &script]).env("PATH", path)).exits(0);
    assert_eq!(ran.counter("Launched map tasks"), 6);
    assert_eq!(ran.stdout, section.split("```text\n").nth(1).unwrap().split("```").next().unwrap());
}

#[test]
#[ignore = "needs Slurm"]
fn a_worker_runs_as_many_tasks_at_once_as_its_cores_allow() {
    let cluster = Cluster::new();
    cluster
        .hold("m0_0")
        .hold("m1_0")
        .hold("m2_0")
        .script("worker", &format!("#!/bin/sh\ntouch chosen\nexec {HOWDAH} \"$@\"\n"));
    let sizes = "-D howdah.slurm.workers=1 -D howdah.slurm.cores=4 -D mapreduce.map.cpu.vcores=2 -D mapreduce.map.memory.mb=300";
    let id = cluster.submit(&format!(
        "{sizes} -D howdah.worker.binary=worker -D mapreduce.job.queuename=short -D howdah.slurm.time=9"
    ));
    let (first, second) = (cluster.reached("ran/m0_0"), cluster.reached("ran/m1_0"));
    assert_eq!(first.worker, second.worker);
    let asked = cluster.slurm(&format!("squeue --noheader --jobs={} --format=%C,%m,%P,%l", first.slurm_job));
    assert_eq!(asked.trim(), "4,600M,short,9:00");
    assert_eq!(cluster.names("ran"), ["m0_0", "m1_0"]);
    assert!(cluster.path("chosen").exists() && cluster.staged("job.bin").is_empty());
    cluster.remove("hold-m0_0").remove("hold-m1_0").remove("hold-m2_0").ends_as(&id, "SUCCEEDED");
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn bad_records_are_skipped_up_to_the_jobs_limit() {
    let cluster = Cluster::new();
    cluster
        .write("few/a", "1\nx\n")
        .write("few/b", "y\n3\n")
        .script("map.sh", "#!/bin/sh\nexec awk '/[xy]/ { exit 1 } 1'\n");
    let job = format!("streaming -conf slurm.xml {} -output out", STAGES.replace("-input in", "-input few"));
    let id = id_in(
        &cluster
            .run(&format!("{job} -D howdah.skip.max-records=1"))
            .exits(1)
            .says(&["more records fail than"]),
    );
    cluster
        .ok(&format!("resume {id} -D howdah.skip.max-records=2"))
        .says(&["records that failed the mapper: 2"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_version_1_stored_is_resumed() {
    let (_share, sandbox) = (Cluster::new(), Sandbox::new());
    fixture::unpack(&sandbox);
    let binary = format!("-D howdah.worker.binary={HOWDAH}");
    fixture::inspect_and_resume(&sandbox, fixture::STOPPED_ON_SLURM, "slurm", &binary);
}

#[test]
#[ignore = "needs Slurm"]
fn mr_gives_the_local_results() {
    let cluster = Cluster::new();
    let root = cluster.path("").display().to_string();
    crate::support::mr::run_script(&cluster, &root, "-conf slurm.xml --runner slurm", |line| {
        cluster.run(line)
    });
}
