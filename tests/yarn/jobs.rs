//! Jobs that go well.

use howdah::keys;

use crate::cluster::{Site, home, job_of, needs_history, text};
use crate::support::{HOWDAH, Ran};

const SOURCES: &str = env!("CARGO_MANIFEST_DIR");

#[test]
#[ignore = "needs YARN"]
fn the_runner_passes_the_conformance_suite() {
    let site = Site::new();
    let mut conf = site.context.conf().clone();
    conf.set(keys::PROGRAM_PATH, HOWDAH);
    conf.set("mapreduce.map.maxattempts", 1);
    // On a busy machine a twin would add an attempt to those that the suite counts.
    conf.set("mapreduce.map.speculative", false);
    let scratch = site.context.storage().qualify(&site.folder).unwrap();
    howdah::testing::check_runner(&site.context.with_conf(conf), &scratch).unwrap();
}

#[test]
#[ignore = "needs YARN"]
fn a_python_job_gives_the_local_bytes_and_shows_in_hadoop() {
    let (site, _history) = (Site::new(), needs_history());
    site.put("in", &text(20_000));
    site.put("out/old", "replaced");
    Ran::of(site.sandbox.program("tar").args(["czf", "a b.tgz", "-C", SOURCES, "examples/streaming"]))
        .exits(0);
    let job = format!(
        "streaming -input @/in -output @/out -overwrite -numReduceTasks 2 -archives 'a b.tgz#code' \
         -files {SOURCES}/examples/streaming/reduce.py -mapper 'python3 code/examples/streaming/map.py' \
         -reducer reduce.py -D mapreduce.job.maps=1 -D mapreduce.job.name=words -D mapreduce.job.queuename=night \
         -D mapreduce.job.priority=HIGH -D mapreduce.job.tags=red \
         -D mapreduce.job.acl-view-job=ann -D mapreduce.cluster.acls.enabled=true"
    );
    let ran = site.ok(&job).says(&["map 100% reduce 100%"]);
    let id = job_of(&ran);
    site.assert_left(&id, &["in", "out"]);
    let local = site.assert_as_local(&job);
    for title in ["Map input records", "Map output records", "Reduce output records"] {
        assert_eq!(ran.counter(title), local.counter(title), "{title}");
    }
    site.ok("job -list").prints(&[&id]);

    let app = &site.rest("GET", &format!("cluster/apps/{}", id.replace("job", "application")))["app"];
    assert!(app["queue"].as_str().unwrap().ends_with("night"), "{app}");
    assert_eq!([&app["name"], &app["applicationTags"], &app["finalStatus"]], ["words", "red", "SUCCEEDED"]);
    assert_eq!(app["priority"], 4);
    let past = site.rest("GET", &format!("history/mapreduce/jobs/{id}")).to_string();
    assert!(past.contains("SUCCEEDED") && past.contains(r#""ann ""#), "{past}");
    let counters = site.rest("GET", &format!("history/mapreduce/jobs/{id}/counters")).to_string();
    assert!(counters.contains("Howdah") && counters.contains("20000"), "{counters}");
}

#[test]
#[ignore = "needs YARN"]
fn a_plain_java_job_is_submitted_from_its_job_xml() {
    let (site, _history) = (Site::new(), needs_history());
    site.put("in", "ab\ncd\nxyz\n");
    let mut javac = site.sandbox.program("javac");
    javac.args(["-proc:none", "-d", ".", "-cp"]).arg(home().join("lib/*"));
    Ran::of(javac.arg(format!("{SOURCES}/tests/yarn/Lengths.java"))).exits(0);
    Ran::of(site.sandbox.program("jar").args(["cf", "lengths.jar", "Lengths.class"])).exits(0);
    let settings = [
        ("mapreduce.job.jar", "lengths.jar"),
        ("mapreduce.job.map.class", "Lengths"),
        ("mapreduce.job.reduce.class", "org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer"),
        ("mapreduce.job.output.key.class", "org.apache.hadoop.io.Text"),
        ("mapreduce.job.output.value.class", "org.apache.hadoop.io.LongWritable"),
        (keys::INPUT_DIR, &format!("{}/in", site.folder)),
        (keys::OUTPUT_DIR, &format!("{}/out", site.folder)),
    ];
    let properties = settings.map(|(name, value)| format!(r#"<property name="{name}" value="{value}"/>"#));
    site.sandbox.write("job.xml", format!("<configuration>{}</configuration>", properties.concat()));
    let id = job_of(&site.ok("job -submit job.xml"));
    let client = howdah::job::JobClient::new(&site.context).unwrap();
    client.watch(&id.parse().unwrap(), |_| {}).unwrap();
    site.ok(&format!("job -status {id}")).prints(&["SUCCEEDED", "lengths.jar", "Map input records=3"]);
    assert_eq!(site.ok("fs -cat @/out/part-r-00000").stdout, "2\t2\n3\t1\n");
    assert_eq!(site.ok(&format!("job -events {id}")).stdout.matches("SUCCEEDED").count(), 2);
    site.assert_left(&id, &["in", "out"]);
}

#[test]
#[cfg(feature = "tracker")]
#[ignore = "needs YARN"]
fn a_tracker_hands_a_typed_job_to_the_cluster() {
    struct Server(std::process::Child);
    impl Drop for Server {
        fn drop(&mut self) {
            drop(self.0.kill().and_then(|()| self.0.wait()));
        }
    }
    let site = Site::new();
    site.put("in", &text(100));
    let socket = site.sandbox.beside("socket");
    let address = format!("unix://{}", socket.display());
    let mut tracker = site.command(&format!("tracker --runner yarn --listen {address} --web 127.0.0.1:0"));
    let _server = Server(tracker.spawn().unwrap());
    crate::support::eventually("the tracker answered", || {
        site.run(&format!("job -list -jt {address}")).status == Some(0)
    });
    let name = site.folder.replace('/', "named-");
    let job = format!("run wordcount -D mapreduce.job.name={name} @/in @/out");
    assert_eq!(site.ok(&format!("{job} -jt {address}")).counter("Map input records"), 100);
    site.ok("job -list").prints(&[&name]);
    site.assert_as_local(&job);
}

#[test]
#[ignore = "needs YARN"]
fn an_input_may_be_empty_or_have_a_scheme_that_hadoop_lacks() {
    let site = Site::new();
    site.put("none/_hidden", "");
    site.ok("run wordcount -D mapreduce.reduce.maxattempts=1 @/none @/empty");
    assert_eq!(site.ok("fs -cat @/empty/part-r-00000 @/empty/_SUCCESS").stdout, "");

    site.sandbox.write("words", "a b a\n");
    let mount =
        format!("-D howdah.fs.mounts=unknown://to-hadoop/=file://{}", site.sandbox.path("").display());
    site.ok(&format!(
        "streaming {mount} -input unknown://to-hadoop/words -output @/out -mapper cat -reducer NONE"
    ));
    assert_eq!(site.ok("fs -cat @/out/part-*").stdout, "a b a\t\n");
}

#[test]
#[ignore = "needs YARN"]
fn mr_gives_the_local_results() {
    let site = Site::new();
    site.ok("fs -mkdir -p @");
    crate::support::mr::run_script(&site.sandbox, "@", "--runner yarn", |line| site.run(line));
}

#[test]
#[ignore = "needs YARN"]
fn a_flow_gives_the_local_results() {
    let site = Site::new();
    crate::support::flow::run_script(&site.sandbox, "@", "--runner yarn", |line| site.run(line));
}
