//! Jobs give the same parts wherever their input, output and staging are.

use crate::store::{OwnServer, Store, lines, variable};
use crate::support::{Ran, Sandbox};

const INPUTS: [&str; 5] = ["a b", "100%20", "day=1/f#1", "c+d & e", "日本語/größe"];
const JOBS: [&str; 3] = [
    "run wordcount -D mapreduce.job.reduces=2 -D mapreduce.input.fileinputformat.split.maxsize=3000 IN OUT",
    "streaming -input IN -output OUT -mapper 'tr a-z A-Z' -reducer 'uniq -c' -numReduceTasks 3",
    "streaming -input IN -output OUT -mapper cat -numReduceTasks 0",
];

fn fill(store: &Store) {
    for (index, name) in INPUTS.iter().enumerate() {
        let text: String = (0..400).map(|line| format!("word{} file{index} {name}\n", line % 37)).collect();
        store.write(&format!("in/{name}"), &text).sandbox.write(&format!("in/{name}"), &text);
    }
    store.write("in/_hidden", "no\n").write("in/empty", "").sandbox.write("in/empty", "");
}

fn job(line: &str, input: &str, output: &str) -> String {
    line.replace("IN", input).replace("OUT", &format!("'{output}'"))
}

#[test]
#[ignore = "needs MinIO and Azurite"]
fn parts_are_those_of_a_local_job() {
    for store in Store::both() {
        fill(&store);
        for (index, line) in JOBS.iter().enumerate() {
            let (local, remote) = (format!("local{index}"), format!("out {index}%+#é"));
            store.ok(&job(line, "in", &local));
            store.ok(&job(line, "@/in", &format!("@/{remote}")));
            assert!(store.sandbox.files(&local).len() > 2);
            assert_eq!(store.files(&remote), store.sandbox.files(&local), "{line}");
        }
        assert_eq!(store.names("").len(), 1 + JOBS.len());
        assert!(!store.proxy.take_requests().is_empty());
        store.sandbox.assert_tidy();
    }
}

#[test]
#[ignore = "needs MinIO and Azurite"]
fn input_output_and_staging_mix() {
    let (s3, azure) = (Store::minio().with_azurite(), Store::azurite());
    fill(&s3);
    fill(&azure);
    s3.sandbox.script("up.sh", "#!/bin/sh\ntr a-z A-Z\n");
    let line = "streaming -files up.sh#shipped -input IN -output OUT -mapper ./shipped -reducer uniq";
    let staged =
        |store: &Store| format!("{line} -D mapreduce.jobtracker.staging.root.dir={}/staging", store.root);
    s3.ok(&job(line, "in", "local"));
    s3.ok(&job(&staged(&s3), "in", &format!("{}/a", azure.root)));
    assert!(
        s3.proxy.take_requests().iter().any(|(line, _)| line.starts_with("PUT") && line.contains("/job.xml"))
    );
    s3.ok(&job(&staged(&azure), &format!("{}/in", azure.root), "@/b"));
    s3.ok(&job(&staged(&azure), &format!("s3://howdah{}/in", s3.root.path()), "c"));
    s3.ok(&format!(
        "{} -fs s3a://howdah",
        job(
            &line.replace("up.sh", &format!("file:{}", s3.sandbox.path("up.sh").display())),
            &format!("{}/in/*", s3.root.path()),
            &format!("{}/d", s3.root.path())
        )
    ));
    for found in [azure.files("a"), s3.files("b"), s3.sandbox.files("c"), s3.files("d")] {
        assert_eq!(found, s3.sandbox.files("local"));
    }
    assert!(s3.files("staging").is_empty() && azure.files("staging").is_empty());
}

#[test]
#[ignore = "needs MinIO and Azurite"]
fn each_clouds_variables_and_a_buckets_own_keys_work() {
    let [s3, azure] = Store::both();
    let (id, secret) = (variable("HOWDAH_TEST_S3_ACCESS_KEY"), variable("HOWDAH_TEST_S3_SECRET_KEY"));
    let endpoint = format!("http://{}", s3.proxy.address());
    s3.write("in", "a\n");
    s3.ok(&format!(
        "run wordcount -D fs.s3a.secret.key=wrong -D fs.s3a.bucket.howdah.secret.key={secret} \
         -D fs.s3a.bucket.howdah.path.style.access=true @/in own"
    ));
    let mut command =
        s3.command("run wordcount -D fs.s3a.endpoint= -D fs.s3a.access.key= -D fs.s3a.secret.key= @/in env");
    command.env_remove("AWS_SESSION_TOKEN").env("AWS_ENDPOINT_URL_S3", endpoint);
    Ran::of(command.env("AWS_ACCESS_KEY_ID", id).env("AWS_SECRET_ACCESS_KEY", secret)).exits(0);
    assert_eq!([s3.sandbox.read("own/part-r-00000"), s3.sandbox.read("env/part-r-00000")], ["a\t1\n"; 2]);

    let key = variable("HOWDAH_TEST_AZURE_ACCOUNT_KEY");
    let text =
        format!("AccountName=test;AccountKey={key};BlobEndpoint=http://{}/test", azure.proxy.address());
    let mut command = azure
        .write("in", "b\n")
        .command("run wordcount -D fs.azure.account.key.test.dfs.core.windows.net= @/in env");
    Ran::of(command.env("AZURE_STORAGE_CONNECTION_STRING", text)).exits(0);
    assert_eq!(azure.sandbox.read("env/part-r-00000"), "b\t1\n");
}

#[test]
#[ignore = "needs Azurite"]
fn a_shared_access_signature_works() {
    let store = Store::azurite();
    let token = format!(
        "-D fs.azure.account.auth.type=SAS -D 'fs.azure.sas.fixed.token=?{}'",
        variable("HOWDAH_TEST_AZURE_SAS")
    );
    store.write("in", "a\n").ok(&format!("run wordcount {token} @/in @/out"));
    assert_eq!(store.files("out").into_values().collect::<Vec<_>>(), [&b""[..], b"a\t1\n"]);
    assert_eq!(store.names(""), ["in", "out"]);
    assert!(store.proxy.take_requests().iter().all(|(line, _)| line.contains("sig=")));
}

#[test]
#[ignore = "needs MinIO and openssl"]
fn over_tls_the_certificate_is_checked() {
    let (server, sandbox) = (OwnServer::new(), Sandbox::new());
    let certs = server.folder.path().join("certs");
    std::fs::create_dir(&certs).unwrap();
    for name in ["stranger", "public"] {
        let request = format!(
            "req -x509 -newkey rsa:2048 -nodes -keyout private.key -out {name}.crt -subj /CN={name} \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
        Ran::of(sandbox.program("openssl").args(request.split(' ')).current_dir(&certs)).exits(0);
    }
    server.order("start").exits(0);
    let run = |line: &str, trusted: &str| {
        let mut command = sandbox.command(&format!(
            "{line} -D fs.s3a.endpoint=127.0.0.1:{} -D fs.s3a.access.key={} -D fs.s3a.secret.key={}",
            server.port,
            variable("HOWDAH_TEST_S3_ACCESS_KEY"),
            variable("HOWDAH_TEST_S3_SECRET_KEY")
        ));
        Ran::of(
            command.env("NO_PROXY", "*").env_remove("SSL_CERT_DIR").env("SSL_CERT_FILE", certs.join(trusted)),
        )
    };
    sandbox.write("in", "a a\n");
    run("run wordcount in s3://howdah/out", "stranger.crt").says(&["certificate"]);
    run("run wordcount in s3://howdah/out", "public.crt").exits(0);
    run("run wordcount s3://howdah/out back", "public.crt").exits(0);
    assert_eq!(sandbox.read("back/part-r-00000"), "2\t1\na\t1\n");
}

#[test]
#[ignore = "needs MinIO and Azurite"]
fn the_fs_command_moves_folders_between_stores() {
    let (s3, azure) = (Store::minio().with_azurite(), Store::azurite());
    fill(&s3);
    s3.sandbox.write("in/large", lines(9));
    s3.ok("fs -put in @/put");
    s3.ok(&format!("fs -mv @/put {}/moved", azure.root));
    s3.ok(&format!("fs -get {}/moved back", azure.root));
    assert!(s3.sandbox.files("back") == s3.sandbox.files("in"));
    azure.ok("fs -ls @/moved").prints(&["/moved/a b", "/moved/日本語"]);
    azure.ok("fs -rm -r @/moved");
    assert_eq!((s3.names(""), azure.names("").len()), (vec!["in".to_owned()], 0));
}

fn plans_in_a_few_calls(objects: usize) {
    let store = Store::minio();
    std::thread::scope(|scope| {
        for first in 0..8 {
            let store = &store;
            scope.spawn(move || {
                (first..objects)
                    .step_by(8)
                    .for_each(|i| _ = store.write(&format!("in/{}/{i}", i % 50), "a\n"))
            });
        }
    });
    store.ok("run wordcount @/in out");
    assert_eq!(store.sandbox.read("out/part-r-00000"), format!("a\t{objects}\n"));
    let requests = store.proxy.take_requests();
    let reads = requests.iter().filter(|(line, _)| line.starts_with("GET") && !line.contains('?')).count();
    assert_eq!(reads, objects);
    assert!(requests.len() - reads <= objects.div_ceil(1000) + 3, "{} other calls", requests.len() - reads);
}

#[test]
#[ignore = "needs MinIO"]
fn a_listing_of_two_pages_is_planned_in_a_few_calls() {
    plans_in_a_few_calls(1100);
}

#[test]
#[ignore = "needs MinIO"]
fn long_ten_thousand_objects_are_planned_in_a_few_calls() {
    plans_in_a_few_calls(10_000);
}

#[test]
#[ignore = "needs MinIO"]
fn a_large_file_passes_within_the_memory_budget_and_is_never_copied() {
    let (store, content) = (Store::minio(), lines(120));
    // The mapper's parent is Howdah.
    store
        .write("in", &content)
        .sandbox
        .script("map.sh", "#!/bin/sh\ncat\ngrep VmHWM /proc/$PPID/status > peak\n");
    let job = "streaming -D howdah.memory=64m -D fs.s3a.block.size=1g -mapper ./map.sh -numReduceTasks 0";
    store.write("tiny", "a\n").ok(&format!("{job} -input @/tiny -output @/first"));
    let peak =
        || store.sandbox.read("peak").split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() >> 10;
    let at_rest = peak();
    store.proxy.take_requests();
    store.ok(&format!("{job} -input @/in -output @/out"));
    assert!(peak() - at_rest < 40, "{} MB over {at_rest}", peak() - at_rest);
    assert!(store.files("out")[std::path::Path::new("part-00000")] == content);
    let requests = store.proxy.take_requests();
    let on_part = |text: &str| {
        requests.iter().filter(|(line, _)| line.contains("part-00000") && line.contains(text)).count()
    };
    assert_eq!((on_part("partNumber="), on_part("POST"), on_part("")), (15, 2, 17));
}

#[test]
#[ignore = "needs MinIO and Azurite"]
fn mr_gives_the_local_results() {
    for store in Store::both() {
        crate::support::mr::run_script(&store.sandbox, "@", "", |line| store.run(line));
    }
}

#[test]
#[ignore = "needs MinIO and Azurite"]
fn a_flow_gives_the_local_results() {
    for store in Store::both() {
        crate::support::flow::run_script(&store.sandbox, "@", "-D howdah.cache.dir=@/kept", |line| {
            store.run(line)
        });
    }
}
