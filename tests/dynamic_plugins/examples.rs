//! The examples, run as their own docs show.

use crate::support::{Ran, Sandbox};
use crate::{C_EXAMPLE, compile, library};

#[test]
#[ignore = "needs the libraries"]
fn json_lines_are_read_out_of_an_archive_and_written() {
    let sandbox = Sandbox::new();
    sandbox
        .write("posts/1.jsonl", "{\"text\": \"a \\\"b\\\"\"}\n")
        .write("posts/2.jsonl", "{\"text\": \"a\"}\n");
    Ran::of(sandbox.program("tar").args(["-cf", "all.tar", "posts"])).exits(0);
    let libraries = format!("-libjars {},{}", library("json_lines"), library("tar_fs"));
    let input = format!("tar:{}/posts", sandbox.path("all.tar").display());
    let formats = "-D howdah.jsonl.value=text -inputformat jsonl -outputformat jsonl";
    for input in [format!("{input}/*.jsonl"), input] {
        let ran = sandbox.ok(&format!("run wordcount -overwrite {libraries} {formats} {input} out"));
        assert!(!ran.stderr.contains("warning"), "{ran:?}");
        let counts = "{\"key\":\"\\\"b\\\"\",\"text\":1}\n{\"key\":\"a\",\"text\":2}\n";
        assert_eq!(sandbox.read("out/part-r-00000.jsonl"), counts);
    }
}

#[test]
#[ignore = "needs the libraries"]
fn a_flow_runs_again_when_a_plugin_changes() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").write("flow.toml", "[steps.only]\ninput = 'in'\nmap = 'cat'\noutput = 'out'");
    for (number, outcome) in [(1, "has not run before"), (1, "up to date"), (2, "the plugin own.so changed")]
    {
        compile(&sandbox, &format!("{C_EXAMPLE}\nint number = {number};\n"), "own.so");
        sandbox.ok("flow flow.toml -libjars own.so").prints(&[outcome]);
    }
}

#[test]
#[ignore = "needs the libraries"]
fn each_folder_gets_a_task() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/mon/1", "a\nb\n").write("logs/mon/2", "c\n").write("logs/tue/1", "d\n");
    let strategy = format!("-libjars {} -D howdah.split.strategy=by-folder", library("by_folder"));
    sandbox.ok(&format!("streaming {strategy} -input logs -output out -mapper 'wc -l' -numReduceTasks 0"));
    assert_eq!([sandbox.read("out/part-00000"), sandbox.read("out/part-00001")], ["3\t\n", "1\t\n"]);
}

#[test]
#[ignore = "needs the libraries"]
fn a_secondary_sort_keeps_each_user_at_one_reducer() {
    let sandbox = Sandbox::new();
    let clicks = |times: [u32; 2]| {
        (0..40).flat_map(move |user| times.map(|time| format!("u{user:02}\t{time}\t/{time}\n")))
    };
    sandbox
        .write("in/1", clicks([900, 10]).collect::<String>())
        .write("in/2", clicks([70, 9]).collect::<String>());
    sandbox.ok(&format!(
        "run visits -libjars {} -D howdah.visits.gap=1m -numReduceTasks 3 in out",
        library("secondary_sort")
    ));
    let parts = [0, 1, 2].map(|part| sandbox.read(&format!("out/part-r-0000{part}")));
    for user in 0..40 {
        let visits = format!("u{user:02}\t9\t/9 /10 /70\nu{user:02}\t900\t/900\n");
        assert!(parts.iter().any(|part| part.contains(&visits)), "{parts:?}");
    }
    assert!(parts.concat().lines().count() == 80 && parts.iter().all(|part| !part.is_empty()));
}

#[test]
fn the_format_in_c_reads_many_buffers_in_many_splits() {
    let sandbox = Sandbox::new();
    compile(&sandbox, C_EXAMPLE, "libnul.so");
    sandbox.write("in", "a b\nc\0".repeat(100_000) + &"x".repeat(300_000));
    let run = "run wordcount -libjars libnul.so -inputformat nul -D mapreduce.job.maps=3 in out";
    assert_eq!(sandbox.ok(run).counter("Map input records"), 100_001);
    assert!(sandbox.read("out/part-r-00000").starts_with("a\t100000\nb\t100000\nc\t100000\nxxx"));
    sandbox.write("long", "x".repeat(5 << 20));
    sandbox.run(&run.replace("in out", "long other")).exits(1).says(&["long", "4 MiB"]);
}

/// The server is started for each connection, on the client's pipes, so no port is opened.
#[test]
#[ignore = "needs the libraries and OpenSSH"]
fn tasks_run_through_ssh_and_a_retry_moves_to_the_next_host() {
    let sandbox = Sandbox::new();
    let here = sandbox.path("").display().to_string();
    for key in ["host", "user"] {
        Ran::of(sandbox.program("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", key])).exits(0);
    }
    sandbox.write(
        "sshd",
        format!("HostKey {here}host\nAuthorizedKeysFile {here}user.pub\nStrictModes no\nUsePAM yes\n"),
    );
    let client = format!(
        "Host down\nProxyCommand false\nHost *\nProxyCommand /usr/sbin/sshd -i -f {here}sshd\n\
         IdentityFile {here}user\nIdentityAgent none\nBatchMode yes\nStrictHostKeyChecking no\nUserKnownHostsFile {here}known\n"
    );
    sandbox.write("ssh", client).write("in", "a b a\n");
    let ran = sandbox.ok(&format!(
        "run wordcount -libjars {} -D mapreduce.framework.name=prefix -D 'howdah.prefix.command=ssh -F ssh {{host}}' \
         -D howdah.prefix.hosts=down,up -D \"mapreduce.jobtracker.staging.root.dir={here}it's a $tage\" in out",
        library("prefix_runner")
    ));
    assert_eq!((&*sandbox.read("out/part-r-00000"), ran.counter("Failed map tasks")), ("a\t2\nb\t1\n", 1));
}

#[test]
#[ignore = "needs the libraries"]
fn the_prefix_runner_gets_retries_races_and_resume_from_core() {
    let sandbox = Sandbox::new();
    (0..4).for_each(|file| _ = sandbox.write(&format!("in/{file}"), format!("key{file}\t{file}\n")));
    let script = "#!/bin/sh\nattempt=${mapreduce_task_attempt_id##*_0001_}\necho $attempt >> HERE/ran\n\
        case $attempt in m_000001_0) exit 1 ;; m_000002_0) sleep 600 ;; r_*) [ -e HERE/mended ] || exit 1 ;; esac\n\
        exec cat\n";
    sandbox.script("task", &script.replace("HERE/", &sandbox.path("").display().to_string()));
    let runner = format!("-libjars {} -D mapreduce.framework.name=prefix", library("prefix_runner"));
    let settings = "-D howdah.prefix.slots=2 -D howdah.resume=true -D mapreduce.map.speculative=true";
    sandbox
        .run(&format!(
            "streaming {runner} {settings} -input in -output out -file task -mapper task -reducer task"
        ))
        .exits(1);
    let maps =
        || sandbox.read("ran").lines().filter(|line| line.starts_with('m')).map(String::from).collect();
    let before: Vec<String> = maps();
    assert!(
        ["m_000001_1", "m_000002_1"].iter().all(|second| before.contains(&second.to_string())),
        "{before:?}"
    );

    sandbox.write("mended", "").ok("resume last");
    assert_eq!(maps(), before);
    assert_eq!(sandbox.read("out/part-00000"), "key0\t0\nkey1\t1\nkey2\t2\nkey3\t3\n");
}
