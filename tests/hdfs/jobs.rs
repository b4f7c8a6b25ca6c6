//! Jobs with their input, output and staging on HDFS.

use howdah::Result;
use howdah::format::plan_splits;
use howdah::fs::FsPath;

use crate::cluster::{BOTH, NATIVE, Site, WEB, text};
use crate::detour::Detour;
use crate::support::{Ran, eventually};

/// A streaming job whose mapper waits, after its first line, for the file `go`.
///
/// Each attempt adds a byte to the file `waiting`.
pub struct HeldJob(std::thread::JoinHandle<Ran>);

impl HeldJob {
    pub fn start(site: &Site, input: &FsPath, output: &FsPath, options: &str) -> Self {
        let [waiting, go] = ["waiting", "go"].map(|name| site.sandbox.path(name));
        [&waiting, &go].into_iter().for_each(|file| drop(std::fs::remove_file(file)));
        let script = format!(
            "#!/bin/sh\nread -r line; echo >> {}; echo \"$line\"\n\
             while [ -e {0} ] && [ ! -e {} ]; do sleep 0.05; done; exec cat\n",
            waiting.display(),
            go.display()
        );
        site.sandbox.script("held", &script);
        let mut command = site.sandbox.command(&format!(
            "streaming -D howdah.split.strategy=whole-file -D howdah.memory=32m {options} \
             -input {input} -output {output} -mapper {} -numReduceTasks 0",
            site.sandbox.path("held").display()
        ));
        let job = std::thread::spawn(move || Ran::of(&mut command));
        eventually("the mapper waits", || waiting.exists() || job.is_finished());
        Self(job)
    }

    pub fn release(self, site: &Site) -> Ran {
        site.sandbox.write("go", "");
        self.0.join().unwrap()
    }
}

#[test]
#[ignore = "needs HDFS"]
fn parts_are_those_of_a_local_job_in_any_mix() -> Result<()> {
    let site = Site::new();
    for (name, content) in [("in/a b+%20#é", text(200_000)), ("in/empty", text(0)), ("in/z", "no end".into())]
    {
        site.put(name, &content);
        site.sandbox.write(name, &content);
    }
    let at = |root: &str, name: &str| match root {
        "" => FsPath::local(site.sandbox.path(name)).unwrap(),
        _ => site.path(root, name),
    };
    let jobs = [
        "run wordcount -D mapreduce.job.reduces=2 IN OUT",
        "streaming -input IN -output OUT -mapper 'cut -c1-9' -reducer 'uniq -c' -numReduceTasks 2",
    ];
    let mixes =
        [["", "", ""], [NATIVE; 3], [WEB; 3], [NATIVE, "", WEB], ["", WEB, NATIVE], [WEB, NATIVE, ""]];
    for (number, job) in jobs.into_iter().enumerate() {
        let results = mixes.iter().enumerate().map(|(mix, [input, output, staging])| {
            let (output, staging) = (at(output, &format!("out/{number} +%#{mix}")), at(staging, "staging"));
            let line =
                job.replace("OUT", &format!("'{output}'")).replace(" IN ", &format!(" {} ", at(input, "in")));
            site.sandbox.ok(&format!("{line} -D mapreduce.jobtracker.staging.root.dir={staging}"));
            assert_eq!(site.files(&staging), []);
            site.files(&output)
        });
        let results: Vec<_> = results.collect();
        assert!(results[0].len() == 3 && results[0][2].1.len() > 1000);
        results.iter().zip(mixes).for_each(|(files, mix)| assert!(*files == results[0], "{job}: {mix:?}"));
    }
    let left = site.context.storage().list(&site.path(NATIVE, "out"))?;
    assert!(left.iter().all(|child| !child.path.name().starts_with('.')), "{left:?}");
    Ok(())
}

#[test]
#[ignore = "needs HDFS"]
fn splits_follow_blocks_and_name_their_hosts() -> Result<()> {
    let site = Site::new();
    site.put("file", "1234567\n".repeat(20 << 10));
    let plan = |root: &str, web_address: &str| {
        let input = site.path(root, "file");
        let settings =
            [(howdah::keys::INPUT_DIR, input.as_str()), ("dfs.namenode.http-address", web_address)];
        let splits = plan_splits(&site.with(&settings), "mapreduce")?.into_iter();
        Result::<Vec<_>>::Ok(
            splits.map(|split| (split.ranges[0].start >> 10, split.hosts.join(","))).collect(),
        )
    };
    for root in BOTH {
        assert_eq!(plan(root, "127.0.0.1:19870")?, [0, 64, 128].map(|start| (start, "localhost".into())));
    }
    let closed = Detour::to(WEB);
    closed.name_node.set_down(true);
    let without_hosts = plan(NATIVE, &closed.name_node.address().to_string())?;
    assert_eq!(without_hosts, [0, 64, 128].map(|start| (start, String::new())));
    Ok(())
}

#[test]
#[ignore = "needs HDFS"]
fn staged_files_have_hadoops_modes_and_copies() -> Result<()> {
    let site = Site::new();
    site.put("in", "a\n");
    for (root, name) in BOTH.into_iter().zip(["a", "b"]) {
        let (storage, staging) = (site.context.storage(), site.path(root, name));
        let options = format!("-D mapreduce.jobtracker.staging.root.dir={staging}");
        let job = HeldJob::start(&site, &site.path(root, "in"), &staging.join("out"), &options);
        let user = howdah::host::hadoop_user_name();
        let folder = storage.list(&staging.join(&user).join(".staging"))?.remove(0);
        let facts =
            |name| storage.status(&folder.path.join(name)).map(|it| (it.mode, it.replication, it.owner));
        assert_eq!(facts("..")?, (Some(0o700), None, Some(user.clone())));
        assert_eq!(facts(".")?, (Some(0o700), None, Some(user.clone())));
        assert_eq!(facts("job.xml")?, (Some(0o644), Some(1), Some(user.clone())));
        assert_eq!(facts("job.split")?, (Some(0o644), Some(10), Some(user)));
        job.release(&site).exits(0);
    }
    Ok(())
}

#[test]
#[ignore = "needs HDFS"]
fn an_input_that_is_replaced_fails_the_job() -> Result<()> {
    let (site, content) = (Site::new(), text(8 << 20));
    for root in BOTH {
        let (storage, input) = (site.context.storage(), site.path(NATIVE, "in"));
        storage.write(&input, content.as_bytes(), &howdah::fs::CreateOptions::overwriting())?;
        let job = HeldJob::start(&site, &site.path(root, "in"), &site.path(root, "out"), "");
        site.put("in", "new\n");
        job.release(&site).exits(1).says(&["/in: the file was changed, replaced or removed"]);
        assert!(!site.exists("out") && !site.exists(".out.howdah"));
    }
    Ok(())
}

#[test]
#[ignore = "needs HDFS"]
fn mr_gives_the_local_results() {
    for root in BOTH {
        let site = Site::new();
        crate::support::mr::run_script(&site.sandbox, site.path(root, "").as_str(), "", |line| {
            site.sandbox.run(line)
        });
    }
}

#[test]
#[ignore = "needs HDFS"]
fn a_flow_gives_the_local_results() {
    for root in BOTH {
        let site = Site::new();
        let cache = format!("-D howdah.cache.dir={}", site.path(root, "kept"));
        crate::support::flow::run_script(&site.sandbox, site.path(root, "").as_str(), &cache, |line| {
            site.sandbox.run(line)
        });
    }
}

#[test]
#[ignore = "needs HDFS"]
fn a_file_that_is_rewritten_to_its_length_and_time_is_not_taken_for_the_old() {
    let site = Site::new();
    let file = site.path(NATIVE, "word");
    // With no web server to tell a file's id, its bytes are read.
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let no_web = format!("-D dfs.namenode.http-address={}", mute.local_addr().unwrap());
    std::thread::spawn(move || mute.incoming().for_each(drop));
    for options in ["", &no_web] {
        for word in ["one\n", "two\n"] {
            site.put("word", word);
            site.java("fs.FsShell", &["-touch", "-m", "-t", "20260101:000000", file.as_str()]);
            assert_eq!(site.sandbox.ok(&format!("mr {file} --reuse --map cat {options}")).stdout, word);
            site.sandbox
                .ok(&format!("mr {file} --reuse --map cat --dry-run {options}"))
                .prints(&["up to date"]);
        }
    }
}
