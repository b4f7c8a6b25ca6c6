//! Jobs on a healthy cluster.

use std::path::Path;

use howdah::{Configuration, Context, Registry, keys};

use crate::cluster::{Cluster, IMAGE};
use crate::store::{s3_settings, variable};
use crate::support::mr::events;
use crate::support::{HOWDAH, Ran, eventually, flow};

const RUNNER: &str = "--runner kubernetes";

#[test]
#[ignore = "needs Kubernetes"]
fn the_runner_conforms() {
    let (cluster, mut conf) = (Cluster::new(), Configuration::defaults());
    s3_settings(&cluster.store.proxy.address().to_string())
        .iter()
        .for_each(|(key, value)| conf.set(key, value));
    conf.set(keys::FRAMEWORK, "kubernetes");
    conf.set(keys::WORKER_BINARY, "howdah");
    conf.set(keys::STAGING_ROOT, cluster.store.root.join("staging"));
    conf.set("howdah.kubernetes.image", IMAGE);
    conf.set("howdah.kubernetes.namespace", &cluster.namespace);
    conf.set("howdah.kubernetes.pod-template", cluster.path("pod.yaml").display());
    let context = Context::new(conf, Registry::linked().unwrap());
    howdah::testing::check_runner(&context, &cluster.store.root.join("suite")).unwrap();
}

#[test]
#[ignore = "needs Kubernetes"]
fn mr_ships_its_script_and_prints_the_local_result() {
    let cluster = Cluster::new();
    cluster.store.write("events.jsonl", events(900));
    cluster.script("tools/count.sh", "#!/bin/sh\ncut -d, -f1 | uniq -c\n");
    let job = "mr @/events.jsonl --group-by user --parts 2 --reduce ./tools/count.sh";
    let far =
        cluster.ok(&format!("{job} --runner kubernetes -D mapreduce.jobtracker.staging.root.dir=@/tmp"));
    assert!(far.stdout.len() > 400 && far.stdout == cluster.ok(job).stdout);
    // On a busy node, a pod may wait for its Secret long enough for a warning.
    assert!(far.stderr.lines().all(|line| line.contains("a pod is slow to start")), "{}", far.stderr);
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_typed_jobs_own_program_travels_through_staging() {
    let cluster = Cluster::new();
    let mut strip = cluster.program("strip");
    Ran::of(strip.args(["-o", "words"]).arg(Path::new(HOWDAH).with_file_name("examples/wordcount"))).exits(0);
    let line = format!("run words {RUNNER} -numReduceTasks 2 {0}/in {0}/out", cluster.store.root);
    Ran::of(cluster.as_user(cluster.program(cluster.path("words"))).args(line.split(' '))).exits(0);
    cluster.ok("run wordcount -numReduceTasks 2 in wanted");
    assert_eq!(cluster.store.files("out"), cluster.files("wanted"));
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_client_may_leave_and_another_machine_follows_the_job() {
    let cluster = Cluster::new();
    let id = cluster.hold("m0_").submit("");
    cluster.await_successes(&id, 5);
    cluster.elsewhere(&format!("job -status {id}")).exits(0).prints(&["RUNNING", "Map input records=500"]);
    cluster.elsewhere(&format!("job -logs {id} m_000002")).exits(0).prints(&["this is m2_0"]);
    cluster.elsewhere(&format!("job {RUNNER} -list")).exits(0).prints(&[&id, "RUNNING"]);

    let secret = variable("HOWDAH_TEST_S3_SECRET_KEY");
    assert!(!cluster.kubectl("get jobs,pods,configmaps -o yaml").contains(&secret));
    assert!(cluster.store.files("").values().all(|file| !String::from_utf8_lossy(file).contains(&secret)));
    assert_eq!(cluster.names_of("secrets").len(), 1);
    cluster.release().await_end();
    eventually("the Secret goes", || cluster.names_of("secrets,jobs,pods").is_empty());
    cluster.assert_complete();

    cluster.ok(&format!("job -status {id}")).prints(&["SUCCEEDED"]);
    cluster
        .elsewhere(&format!("job -status {id}"))
        .exits(0)
        .prints(&["SUCCEEDED", "Reduce output records=600"]);
    cluster.elsewhere(&format!("job -logs {id}")).exits(0).prints(&["this is r1_0"]);
    cluster.elsewhere(&format!("job -profile {id}")).exits(0).prints(&["Where the time went"]);
    cluster.elsewhere(&format!("resume {id}")).exits(5).says(&["no work is kept"]);

    // A later job takes down what is left, even on a machine that never knew of it.
    let settings = format!(
        "-D howdah.kubernetes.image={IMAGE} -D howdah.kubernetes.cpu=0.3 -D howdah.history.max-jobs=0"
    );
    cluster.elsewhere(&format!("run wordcount {RUNNER} {settings} @/in @/counts")).exits(0);
    let left =
        [cluster.names_of("configmaps").concat(), format!("{:?}", cluster.store.files("").keys())].concat();
    assert!(
        left.contains("configmap/howdah-") && !left.contains(&id) && !left.contains(&id.replace('_', "-")),
        "{left}"
    );
}

#[test]
#[ignore = "needs Kubernetes"]
fn another_machine_kills_a_job_and_a_third_resumes_it() {
    let cluster = Cluster::new();
    let id = cluster.hold("m0_").submit("");
    cluster.await_successes(&id, 5);
    cluster.elsewhere(&format!("job -kill {id}")).exits(0).prints(&["Killed job"]);
    eventually("the Secret goes", || cluster.names_of("secrets,jobs,pods").is_empty());
    cluster.ok(&format!("job -status {id}")).prints(&["KILLED"]);

    let resume = format!("resume {id}");
    cluster
        .elsewhere(&format!("{resume} -D howdah.kubernetes.image=other"))
        .exits(1)
        .says(&["the image", "--same-mapper"]);
    cluster.release().hold("r0_").elsewhere(&format!("{resume} -background")).exits(0);
    // This machine last saw the job as killed.
    cluster.run(&resume).exits(1).says(&["still running"]);
    cluster.release().await_end();
    assert_eq!(
        cluster.ran(),
        ["m0_0", "m0_1", "m1_0", "m2_0", "m3_0", "m4_0", "m5_0", "r0_0", "r1_0", "r2_0"]
    );
    cluster.assert_complete();
    cluster.ok(&format!("job -status {id}")).prints(&["SUCCEEDED"]);
    cluster.ok("resume --list").prints(&["No job's work is kept"]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_colleagues_job_is_reached_only_by_its_id() {
    let cluster = Cluster::new();
    let mut theirs = cluster.fail("m").command(&cluster.line(""));
    let ran = Ran::of(theirs.env("HADOOP_USER_NAME", "other").env("HOWDAH_HOME", cluster.beside("theirs")))
        .exits(1);
    let id = ran.stderr.split_whitespace().find(|word| word.starts_with("job_")).unwrap();
    cluster.ok(&format!("job -status {id}")).prints(&["FAILED"]);
    cluster.ok(&format!("job -list {RUNNER}")).prints(&["Total jobs:0"]);
    cluster.ok("resume --clean --older-than 0s").prints(&["Nothing was removed"]);
    cluster.run("resume last").says(&["no job's work is kept"]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_task_that_keeps_failing_fails_the_job_and_the_job_resumes() {
    let cluster = Cluster::new();
    cluster.fail("r1_").run(&cluster.line("")).exits(1).says(&["told to fail", "tried 4 times", "resume"]);
    assert_eq!(cluster.store.names("out"), [""; 0]);
    cluster.release().ok("resume last");
    assert_eq!(cluster.ran().iter().filter(|attempt| attempt.starts_with('m')).count(), 6);
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Kubernetes"]
fn with_workload_identity_no_keys_travel() {
    let cluster = Cluster::new();
    // As a cloud's webhook does, the template hands the pod a way to log in.
    let [_, (_, id), (_, key)] = s3_settings("").try_into().unwrap();
    cluster.kubectl(&format!(
        "create secret generic own --from-literal AWS_ACCESS_KEY_ID={id} --from-literal AWS_SECRET_ACCESS_KEY={key}"
    ));
    cluster
        .run(&cluster.line("-D howdah.workload-identity=true"))
        .exits(1)
        .says(&["there are no keys for the bucket"]);
    cluster.write("pod.yaml", cluster.read("pod.yaml") + "      envFrom: [{secretRef: {name: own}}]\n");
    cluster.kubectl("patch role howdah --type json -p '[{\"op\": \"remove\", \"path\": \"/rules/2\"}]'");
    cluster.ok("resume last");
    cluster.assert_complete();
    assert_eq!(cluster.names_of("secrets"), ["secret/own"]);
    assert!(!cluster.kubectl("get jobs,pods,configmaps -o yaml").contains(&key));
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_memory_budget_follows_the_pods_limit() {
    let cluster = Cluster::new();
    cluster.store.write("large", crate::store::lines(40));
    let spills = |memory: &str| {
        let line =
            format!("run sort {RUNNER} -D howdah.kubernetes.workers=1 -D howdah.kubernetes.memory={memory}");
        cluster
            .ok(&format!("{line} -D howdah.split.strategy=whole-file @/large @/{memory}"))
            .counter("Spilled Records")
    };
    assert!(spills("128Mi") > spills("2Gi"));
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_flow_gives_the_local_results() {
    let cluster = Cluster::new();
    flow::run_script(&cluster, "@/flow", RUNNER, |line| cluster.run(line));
    let flow = "[steps.a]\ninput = 'AT/in'\nmap = 'cat'\noutput = 'AT/a'";
    cluster.write("one.toml", flow.replace("AT", cluster.store.root.as_str()));
    cluster.ok(&format!("flow one.toml {RUNNER}"));
    let would_run = || cluster.ok(&format!("flow one.toml {RUNNER} --dry-run")).stdout;
    assert!(!would_run().contains("will run"));
    cluster.write("pod.yaml", cluster.read("pod.yaml") + "        - {name: MODEL, value: other}\n");
    assert!(would_run().contains("the image"));
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_flow_goes_on_alone_under_the_pods_own_account() {
    let cluster = Cluster::new();
    let flow = "[steps.a]\ninput = 'AT/in'\nmap = './map.sh'\noutput = 'AT/a'\n\
                [steps.b]\ninput = '@a'\njob = 'wordcount'\noutput = 'AT/out'";
    cluster.write("flow.toml", flow.replace("AT", cluster.store.root.as_str()));
    let line = format!("flow flow.toml {RUNNER} --background");
    cluster.run(&line).exits(1).says(&["howdah.kubernetes.flow-account"]);
    let id = cluster.hold("m0_0").ok(&format!("{line} -D howdah.kubernetes.flow-account=client")).stdout;
    cluster.pod_of("m0_0");
    cluster.elsewhere(&format!("job -status {id}")).exits(0).prints(&["RUNNING"]);
    cluster.release().await_end();
    cluster.elsewhere(&format!("job -logs {id} a")).exits(0).prints(&["this is m0_0"]);
    cluster.ok("run wordcount in wanted");
    let parts =
        |files: std::collections::BTreeMap<_, Vec<u8>>| files.into_values().skip(1).collect::<Vec<_>>();
    assert_eq!(parts(cluster.store.files("out")), parts(cluster.files("wanted")));
}

#[test]
#[ignore = "needs Kubernetes"]
fn python_runs_in_the_images_own_interpreter() {
    let cluster = Cluster::new();
    let program = "import sys, howdah, helper
howdah.configure('kubernetes', {'mapreduce.jobtracker.staging.root.dir': sys.argv[1] + '/tmp'})
counts = howdah.read_text(sys.argv[1] + '/in').map(helper.pair).reduce_by_key(lambda a, b: a + b)
print(sorted(counts.collect())[:2])";
    cluster.write("job.py", program).write("helper.py", "def pair(line): return line.split()[0], 1");
    let mut python = cluster.as_user(cluster.program(variable("HOWDAH_TEST_PYTHON")));
    Ran::of(python.args(["job.py", cluster.store.root.as_str()]))
        .exits(0)
        .prints(&["[('key0', 18), ('key1', 18)]"]);
}
