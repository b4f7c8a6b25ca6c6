//! The binary under the names `hadoop`, `mapred`, `hdfs` and `yarn`.

mod support;

use std::path::Path;

use support::{HOWDAH, Ran, Sandbox};

fn with_links() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.beside("bin")).unwrap();
    for name in ["hadoop", "mapred", "hdfs", "yarn"] {
        std::os::unix::fs::symlink(HOWDAH, sandbox.beside("bin").join(name)).unwrap();
    }
    sandbox
}

fn script(sandbox: &Sandbox, text: &str) -> Ran {
    let path = format!("{}:{}", sandbox.beside("bin").display(), std::env::var("PATH").unwrap());
    Ran::of(sandbox.program("sh").args(["-ec", text]).env("PATH", path))
}

#[test]
fn a_script_for_hadoop_runs_unchanged() {
    let sandbox = with_links();
    let ran = script(
        sandbox.write("words", "b\na\nb\n"),
        "hdfs dfs -mkdir in
         hadoop fs -put words in
         hadoop jar /opt/hadoop/tools/lib/hadoop-streaming-*.jar -D mapreduce.job.name=first \
             -input in -output one -mapper cat -reducer uniq
         yarn jar hadoop-3.3.6-streaming.jar -input one -output two -mapper cat
         mapred --loglevel WARN streaming -input two -output three -mapper 'tr a-z A-Z'
         hadoop jar hadoop-mapreduce-examples-3.3.6.jar wordcount three four
         hadoop dfs -cat 'four/part-*'
         mapred job -list all
         hadoop job -counter last org.apache.hadoop.mapreduce.TaskCounter MAP_INPUT_RECORDS",
    );
    let ran = ran.exits(0).prints(&["A\t1\nB\t1\nTotal jobs:4", "first"]);
    assert!(ran.says(&[" INFO mapreduce.Job: Counters: "]).stdout.ends_with("\n2\n"));
}

#[test]
fn the_version_and_the_configuration_are_told() {
    let sandbox = with_links();
    sandbox.write("site/core-site.xml", r#"<configuration><property name="k" value="v"/></configuration>"#);
    let ran = script(&sandbox, "hdfs --config site getconf -confKey k; hadoop version").exits(0);
    assert!(ran.stdout.starts_with("v\nHadoop 3.5.0\nThis is Howdah "), "{}", ran.stdout);
}

#[test]
fn what_needs_java_is_refused_by_name() {
    let sandbox = with_links();
    script(&sandbox, "hadoop jar mine.jar Main").exits(1).says(&["runs no Java", "mine.jar"]);
    script(&sandbox, "hdfs namenode -format").exits(1).says(&["cannot do `hdfs namenode`", "dfs"]);
    script(&sandbox, "yarn").exits(1).says(&["jar, streaming"]);
}

const TWO_STEPS: &str = r#"
import json, sys
from mrjob.job import MRJob
from mrjob.step import MRStep

class Commonest(MRJob):
    SORT_VALUES = True

    def steps(self):
        return [MRStep(mapper=self.split, combiner=self.add, reducer=self.total), MRStep(reducer=self.best)]

    def split(self, _, line):
        for word in line.split():
            self.increment_counter("words", "seen")
            yield word, 1

    def add(self, word, counts):
        yield word, sum(counts)

    def total(self, word, counts):
        yield "all", (sum(counts), word)

    def best(self, _, pairs):
        pairs = list(pairs)
        self.increment_counter("words", "distinct", len(pairs))
        yield pairs[-1][1], pairs[-1][0]

if __name__ == "__main__":
    if sys.argv[1] != "drive":
        sys.exit(Commonest.run())
    Commonest.set_up_logging(stream=sys.stderr)
    job = Commonest(sys.argv[2:])
    with job.make_runner() as runner:
        runner.run()
        print(json.dumps({"output": list(job.parse_output(runner.cat_output())), "counters": runner.counters()}))
"#;

#[test]
#[ignore = "needs mrjob: set HOWDAH_TEST_MRJOB to a Python that has it"]
fn mrjob_runs_two_steps_and_reads_the_counters() {
    let (sandbox, python) = (Sandbox::new(), std::env::var("HOWDAH_TEST_MRJOB").unwrap());
    sandbox.write("commonest.py", TWO_STEPS).write("a.txt", "to be or not to be\n").write("b.txt", "be\n");
    let manual =
        include_str!("../docs/hadoop-scripts.md").lines().find(|line| line.contains("job.py -r hadoop"));
    let line = manual.unwrap().replace("job.py", "commonest.py drive").replace("input.txt", "a.txt b.txt");
    let folders = [&python, HOWDAH].map(|program| Path::new(program).parent().unwrap().display().to_string());
    let mut command = sandbox.program("bash");
    command.env("PATH", format!("{}:/usr/bin:/bin", folders.join(":"))).env("HOME", sandbox.path(""));
    command.env_remove("HADOOP_CONF_DIR").args(["-c", &line]);
    let result: serde_json::Value = serde_json::from_str(&Ran::of(&mut command).exits(0).stdout).unwrap();
    let steps = &result["counters"];
    assert_eq!(result["output"], serde_json::json!([["be", 3]]));
    assert_eq!([&steps[0]["words"]["seen"], &steps[1]["words"]["distinct"]], [7, 4]);
    assert_eq!(steps[0]["Map-Reduce Framework"]["Map input records"], 2);
    assert!(
        sandbox.path("hadoop/hdfs/user").is_dir() && sandbox.files("hadoop/hdfs").is_empty(),
        "mrjob cleans up"
    );
}
