//! A namespace of a test's own, which enforces the `restricted` standard, and a user with only the manual's role.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::ops::Deref;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::store::{Store, s3_settings, variable};
use crate::support::proxy::{Fault, Proxy};
use crate::support::{Ran, Sandbox, eventually};

/// Where pods reach the node's servers.
pub const NODE: Ipv4Addr = Ipv4Addr::new(10, 88, 0, 1);
pub const IMAGE: &str = "local/howdah:1";
const STAGES: &str = "-mapper map.sh -reducer reduce.sh -numReduceTasks 3";

/// Each attempt tells the gate of its start, and waits while the gate holds it.
const TASK: &str = r#"#!/bin/sh
attempt=$(echo $mapreduce_task_attempt_id | sed 's/.*_\([mr]\)_0*\([0-9]\)/\1\2/')
echo "this is $attempt" >&2
until answer=$(wget -q -O - "http://$GATE/$attempt/$POD" 2>/dev/null); do sleep 0.2; done
[ "$answer" != fail ] || { echo "told to fail" >&2; exit 1; }
exec cat
"#;

/// The node has two cores for the pods of all tests.
const TEMPLATE: &str = "
spec:
  terminationGracePeriodSeconds: 5
  containers:
    - resources: {requests: {cpu: 10m, memory: 64Mi}}
      env:
        - {name: GATE, value: 'ADDRESS'}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
";

#[derive(Default)]
struct Gate {
    /// Each is the start of an attempt's short name, such as `m2_`.
    held: BTreeSet<String>,
    failing: BTreeSet<String>,
    /// Each attempt's pod.
    ran: BTreeMap<String, String>,
}

pub struct Cluster {
    pub store: Store,
    pub namespace: String,
    gate: Arc<Mutex<Gate>>,
    _gate_server: Proxy,
}

impl Deref for Cluster {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.store.sandbox
    }
}

impl Cluster {
    pub fn new() -> Self {
        // So these tests run nowhere but on the test node.
        let kubeconfig = format!("{}/state/kubeconfig", variable("HOWDAH_TEST_KUBERNETES"));
        assert_eq!(variable("KUBECONFIG"), kubeconfig);
        let (gate, server) = (Arc::<Mutex<Gate>>::default(), variable("HOWDAH_TEST_S3").parse().unwrap());
        let (gate_server, own) = (Proxy::start_on(NODE, server), gate.clone());
        gate_server.set(move |request| {
            let (attempt, pod) = request.split(' ').nth(1).unwrap()[1..].split_once('/').unwrap();
            let mut gate = own.lock().unwrap();
            gate.ran.insert(attempt.into(), pod.into());
            let is_in = |starts: &BTreeSet<String>| starts.iter().any(|start| attempt.starts_with(start));
            match (is_in(&gate.held), is_in(&gate.failing)) {
                (true, _) => Fault::Status(503),
                (_, is_failing) => Fault::Answer(200, if is_failing { "fail" } else { "go" }),
            }
        });
        let template = TEMPLATE.replace("ADDRESS", &gate_server.address().to_string());
        let namespace = format!("test-{:08x}", fastrand::u32(..));
        let cluster = Self { store: Store::minio_through(NODE), namespace, gate, _gate_server: gate_server };
        cluster.make_namespace();
        cluster.write("pod.yaml", template).script("map.sh", TASK).script("reduce.sh", TASK);
        let settings = [("image", IMAGE), ("workers", "2"), ("pod-template", "pod.yaml")];
        cluster
            .store
            .configure(&settings.map(|(key, value)| (format!("howdah.kubernetes.{key}"), value.into())));
        for file in 0..6 {
            let lines: String = (0..100).map(|line| format!("key{}\t{file}.{line}\n", line % 40)).collect();
            cluster.write(&format!("in/{file}"), &lines);
            cluster.store.write(&format!("in/{file}"), lines);
        }
        cluster
    }

    fn make_namespace(&self) {
        let (name, role) =
            (&self.namespace, concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/kubernetes/role.yaml"));
        self.kubectl(&format!("create namespace {name}"));
        self.kubectl(&format!("label namespace {name} pod-security.kubernetes.io/enforce=restricted"));
        self.kubectl(&format!("apply -f {role}"));
        self.kubectl("create serviceaccount client");
        self.kubectl(&format!("create rolebinding howdah --role howdah --serviceaccount {name}:client"));
        let token = self.kubectl("create token client");
        let mut config: Value = serde_json::from_str(&self.kubectl("config view --raw -o json")).unwrap();
        config["users"][0]["user"]["token"] = token.trim().into();
        config["contexts"][0]["context"]["namespace"] = name.as_str().into();
        std::fs::write(self.beside("kubeconfig"), config.to_string()).unwrap();
        eventually("the namespace has its account", || self.names_of("serviceaccounts").len() == 2);
    }

    /// As the administrator, in the test's namespace.
    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        let mut command = self.program("kubectl");
        Ran::of(command.args(["-n", &self.namespace]).args(shlex::split(line).unwrap())).exits(0).stdout
    }

    pub fn names_of(&self, resources: &str) -> Vec<String> {
        self.kubectl(&format!("get {resources} -o name")).lines().map(Into::into).collect()
    }

    pub fn as_user(&self, mut command: Command) -> Command {
        command.env("KUBECONFIG", self.beside("kubeconfig"));
        command
    }

    /// With `@/` standing for the test's folder in the bucket.
    pub fn command(&self, line: &str) -> Command {
        self.as_user(self.store.command(line))
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Ran {
        self.run(line).exits(0)
    }

    /// Runs a command line on a machine that is new, and has only the kubeconfig and AWS's variables.
    pub fn elsewhere(&self, line: &str) -> Ran {
        let machine = Sandbox::new();
        let mut command =
            self.as_user(machine.command(&line.replace("@/", &format!("{}/", self.store.root))));
        let names = ["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
        let values = s3_settings(&self.store.proxy.address().to_string()).into_iter().map(|(_, value)| value);
        Ran::of(
            command.envs(names.into_iter().zip(values)).env("HOME", machine.path("")).env("NO_PROXY", "*"),
        )
    }

    /// The command line of the usual job.
    pub fn line(&self, options: &str) -> String {
        format!(
            "streaming -D mapreduce.framework.name=kubernetes {options} -input @/in {STAGES} -output @/out"
        )
    }

    /// Submits the usual job and leaves. Gives its id.
    #[track_caller]
    pub fn submit(&self, options: &str) -> String {
        self.ok(&self.line(&format!("{options} -background"))).stdout.trim().into()
    }

    pub fn hold(&self, attempts: &str) -> &Self {
        self.gate.lock().unwrap().held.insert(attempts.into());
        self
    }

    pub fn fail(&self, attempts: &str) -> &Self {
        self.gate.lock().unwrap().failing.insert(attempts.into());
        self
    }

    pub fn release(&self) -> &Self {
        let mut gate = self.gate.lock().unwrap();
        (gate.held, gate.failing) = Default::default();
        self
    }

    /// The attempts that have started.
    pub fn ran(&self) -> Vec<String> {
        self.gate.lock().unwrap().ran.keys().cloned().collect()
    }

    /// Waits for an attempt to start, and gives its pod.
    pub fn pod_of(&self, attempt: &str) -> String {
        eventually(&format!("{attempt} starts"), || self.gate.lock().unwrap().ran.contains_key(attempt));
        self.gate.lock().unwrap().ran[attempt].clone()
    }

    /// Waits until that many attempts have succeeded.
    pub fn await_successes(&self, id: &str, count: usize) {
        eventually("tasks succeed", || {
            self.ok(&format!("job -events {id}")).stdout.matches("SUCCEEDED").count() >= count
        });
    }

    /// Waits until no Job is at work, without asking Howdah.
    pub fn await_end(&self) {
        eventually("the Job ends", || {
            std::thread::sleep(std::time::Duration::from_millis(500));
            let ends =
                self.kubectl("get jobs -o 'jsonpath={range .items[*]}{.status.conditions[*].type}:{end}'");
            ends.split_terminator(':').all(|own| own.contains("Complete") || own.contains("Failed"))
        });
    }

    /// Asserts that the usual job's output is the local runner's, and that nothing of its making is left.
    #[track_caller]
    pub fn assert_complete(&self) {
        self.store
            .sandbox
            .ok("streaming -input in -mapper cat -reducer cat -numReduceTasks 3 -output wanted -overwrite");
        assert_eq!(self.store.files("out"), self.files("wanted"));
        assert_eq!(self.store.names(".out.howdah"), [""; 0]);
        assert_eq!(self.store.pending("out/part-00000"), 0);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let mut logs = self.program("kubectl");
            logs.args(["-n", &self.namespace, "logs", "--prefix", "-l", "app.kubernetes.io/name=howdah"]);
            eprintln!("{}\n{}", self.kubectl("get jobs,pods,events"), Ran::of(&mut logs).stdout);
        }
        self.kubectl("delete jobs --all --wait=false");
    }
}
