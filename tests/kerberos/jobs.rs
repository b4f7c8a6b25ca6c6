//! Tasks that have tokens and no ticket, on each runner.

use crate::server::Tracker;
use crate::site::{BRIEF, BRIEF_WEB, MAIN, furnished, new_folder, of_cluster, of_kdc, ok, run, with_ticket};
use crate::support::{HOWDAH, Ran, Sandbox, eventually, files_below, flow};

/// The nodes of the test are the client's machine, so they are made to forget its ticket and its authority.
fn on_slurm() -> String {
    format!(
        "-D mapreduce.framework.name=slurm -D howdah.worker.binary={HOWDAH} \
         -D 'howdah.slurm.setup=unset KRB5CCNAME SSL_CERT_FILE'"
    )
}

/// A job from the main cluster to `far`, whose mapper keeps a copy of its tokens and outlasts them.
fn slow_job(sandbox: &Sandbox, far: &str, seconds: u32) -> (String, String) {
    let (folder, here) = (new_folder(), sandbox.path(""));
    let script = format!(
        "#!/bin/sh\nset -e\nexport KRB5_CONFIG={}\nif klist -s; then exit 9; fi\n\
         cat \"$HADOOP_TOKEN_FILE_LOCATION\" >{1}/tokens\nenv >{1}/environment\nsleep {seconds}\ncat\n",
        of_kdc("krb5.conf").display(),
        here.display()
    );
    sandbox.script("slow", &script).write("in", "b\na\n");
    ok(sandbox, &format!("fs -mkdir -p {folder} {far}{folder}"));
    ok(sandbox, &format!("fs -put in {folder}"));
    let job = format!(
        "streaming -D mapreduce.job.maps=1 -D mapreduce.map.maxattempts=1 -files slow -mapper slow -reducer cat \
         -input {folder}/in -output {far}{folder}/out"
    );
    (job, format!("{far}{folder}/out"))
}

/// Asserts that the tokens that the mapper had no longer work, and that they were shown nowhere.
#[track_caller]
fn assert_void(sandbox: &Sandbox, ran: &Ran, roots: &[&str]) {
    for root in roots {
        let line = format!("fs -tokenCacheFile tokens -ls {root}/");
        eventually("the token is cancelled", || {
            sandbox.run(&line).stderr.contains("can't be found in cache")
        });
    }
    let file = std::fs::read(sandbox.path("tokens")).unwrap();
    let in_hex: String = file.iter().map(|byte| format!("{byte:02x}")).collect();
    let mut seen = files_below(&sandbox.beside("home")).into_values().collect::<Vec<_>>();
    seen.extend([ran.stderr.clone().into(), sandbox.read("environment").into()]);
    for text in seen.iter().map(|bytes| String::from_utf8_lossy(bytes)) {
        assert!(
            ![&*in_hex, "howdah.hdfs.cluster", "howdah_hdfs_cluster"].iter().any(|it| text.contains(it)),
            "{text}"
        );
    }
}

#[track_caller]
fn assert_sorted(sandbox: &Sandbox, output: &str) {
    assert_eq!(ok(sandbox, &format!("fs -cat {output}/part-00000")).stdout, "a\t\nb\t\n");
    ok(sandbox, &format!("fs -stat %u {output}/part-00000")).prints(&["reader"]);
}

#[test]
#[ignore = "needs a KDC and Slurm"]
fn a_slurm_job_has_a_token_for_each_name_node_renewed_and_then_cancelled() {
    let sandbox = furnished();
    let (job, output) = slow_job(&sandbox, BRIEF, 9);
    let ran = ok(&sandbox, &format!("{job} {}", on_slurm()));
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    assert_sorted(&sandbox, &output);
    assert_void(&sandbox, &ran, &[MAIN, BRIEF]);
}

#[test]
#[ignore = "needs a KDC and Slurm"]
fn a_token_for_the_web_server_is_renewed_too() {
    let sandbox = furnished();
    let (job, output) = slow_job(&sandbox, BRIEF_WEB, 9);
    ok(&sandbox, &format!("{job} {}", on_slurm().replace(" SSL_CERT_FILE", "")));
    assert_sorted(&sandbox, &output);
    let mut stale = sandbox.command(&format!("fs -tokenCacheFile tokens -ls {output}"));
    Ran::of(stale.env("SSL_CERT_FILE", of_kdc("ca.pem"))).exits(1).says(&["can't be found in cache"]);
}

#[test]
#[ignore = "needs a KDC and Slurm"]
fn a_resumed_job_gets_new_tokens() {
    let sandbox = furnished();
    let (job, output) = slow_job(&sandbox, MAIN, 0);
    let reducer = format!("-reducer 'sh -c \"test -e {} && cat\"'", sandbox.path("mended").display());
    let job =
        format!("{} -D mapreduce.reduce.maxattempts=1 {}", job.replace("-reducer cat", &reducer), on_slurm());
    run(&sandbox, &job).exits(1).says(&["resume"]);
    sandbox.write("mended", "");
    ok(&sandbox, "resume last");
    assert_sorted(&sandbox, &output);
}

#[test]
#[ignore = "needs a KDC and Slurm"]
fn the_steps_of_a_flow_share_its_token_and_reuse_their_work() {
    let sandbox = furnished();
    flow::run_script(&sandbox, &format!("{MAIN}{}", new_folder()), &on_slurm(), |line| run(&sandbox, line));
}

#[test]
#[ignore = "needs a KDC"]
fn a_tracker_with_no_ticket_runs_a_job_as_its_submitter() {
    let tracker = Tracker::start_in(furnished(), "");
    let (job, output) = slow_job(&tracker, BRIEF, 9);
    let ran = with_ticket(&tracker, tracker.client(&job)).exits(0);
    assert_sorted(&tracker, &output);
    assert_void(&tracker, &ran, &[MAIN, BRIEF]);
}

#[test]
#[ignore = "needs a KDC and Slurm"]
fn a_client_that_leaves_says_when_the_token_lapses_and_the_job_cancels_it() {
    let (sandbox, folder) = (furnished(), new_folder());
    sandbox.write("in", "a\n");
    ok(&sandbox, &format!("fs -put in {folder}"));
    let settings = [
        ("howdah.job", "wordcount"),
        ("mapreduce.input.fileinputformat.inputdir", &folder),
        ("mapreduce.output.fileoutputformat.outputdir", &format!("{folder}-out")),
    ];
    let properties = settings.map(|(key, value)| format!(r#"<property name="{key}" value="{value}"/>"#));
    sandbox.write("job.xml", format!("<configuration>{}</configuration>", properties.concat()));
    let keeping = format!("SSL_CERT_FILE; echo \"$howdah_order\" >{}", sandbox.path("order").display());
    let ran = ok(&sandbox, &format!("job -submit job.xml {}", on_slurm().replace("SSL_CERT_FILE", &keeping)));
    ran.says(&["renewed only while its client stays", " seconds, it will fail"]);
    eventually("it succeeds", || {
        run(&sandbox, &format!("fs -test -e {folder}-out/_SUCCESS")).status == Some(0)
    });
    let order = sandbox.read("order");
    let token = order.split(".issued.token\":\"").nth(1).unwrap().split('"').next().unwrap();
    let mut stale =
        sandbox.command(&format!("fs -D howdah.hdfs.cluster.localhost:20020.token={token} -ls /"));
    stale.env("SSL_CERT_FILE", of_kdc("ca.pem"));
    eventually("the token is cancelled", || Ran::of(&mut stale).stderr.contains("can't be found in cache"));
}

#[test]
#[ignore = "needs a KDC and YARN"]
fn yarn_takes_the_tokens_renews_them_and_cancels_them() {
    let sandbox = furnished();
    let (job, output) = slow_job(&sandbox, MAIN, 30);
    // A debug build is slow to pass through an encrypted connection.
    let ran =
        ok(&sandbox, &format!("{job} -D mapreduce.framework.name=yarn -D howdah.worker.binary={HOWDAH}"));
    assert_sorted(&sandbox, &output);
    ok(&sandbox, "job -list all -D mapreduce.framework.name=yarn").prints(&["SUCCEEDED", "reader"]);
    assert_void(&sandbox, &ran, &[MAIN]);
    let log = std::fs::read_to_string(of_cluster("logs/resourcemanager.log")).unwrap();
    assert!(log.matches("Renewed delegation-token").count() >= 2 && log.contains("renewer=yarn"));
}

#[test]
#[ignore = "needs a KDC and YARN"]
fn yarn_leaves_a_users_own_token_alive() {
    let sandbox = furnished();
    let mut fetch = sandbox.program(of_cluster("bin/hadoop-java"));
    fetch.args(["org.apache.hadoop.hdfs.tools.DelegationTokenFetcher", "--renewer", "yarn", "own"]);
    with_ticket(&sandbox, fetch).exits(0);
    let (job, _) = slow_job(&sandbox, MAIN, 0);
    let job = job.replace("-reducer cat", "-numReduceTasks 0 -tokenCacheFile own");

    ok(&sandbox, &format!("{job} -D mapreduce.framework.name=yarn -D howdah.worker.binary={HOWDAH}"));
    let log = || std::fs::read_to_string(of_cluster("logs/resourcemanager.log")).unwrap();
    eventually("the manager lets go of the token", || log().contains("Did not cancel"));
    sandbox.ok("fs -tokenCacheFile own -ls /");
}
