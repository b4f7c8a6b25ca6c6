//! Whether a run has pods left, and what holds them up or has ended them. The user hears of each trouble once.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use howdah_core::Result;
use howdah_core::job::{now, warn};
use howdah_core::protocol::cluster::{EXIT_FAILED, EXIT_STOPPED, Liveness, Round, Run};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::api::{CONFIG_MAPS, EVENTS, JOBS, Namespace, PODS};
use crate::manifests::{FLOW_LABEL, RUN_LABEL, name_of};
use crate::settings::{MEMORY, Settings};

/// The cluster is asked after a twentieth of the time that a run has been watched, within these bounds.
const PAUSES: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(3));
/// A pod's first moments bring events that mean nothing, such as that its Secret is not there yet.
const TIME_TO_START: Duration = Duration::from_secs(5);
/// Another machine's run is in the directory a moment before it has a Job.
const MILLIS_TO_SUBMIT: u64 = 20_000;
const MISHAPS_SHOWN: usize = 8;
/// The kubelet warns of these and starts the pod all the same, so they explain no delay.
const HARMLESS: &str = "reason!=MissingClusterDNS,reason!=DNSConfigForming";

enum Trouble {
    /// It may pass.
    Wait(String),
    /// If no pod has run yet, none will.
    Hopeless(String),
    /// A pod has ended badly, and is replaced a few times.
    Mishap(String),
    /// A pod has ended the Job.
    Fatal(String),
}

#[derive(Default)]
pub struct Watch(BTreeMap<String, Watched>);

struct Watched {
    since: Instant,
    asked: Option<Instant>,
    stopping_since: Option<Instant>,
    waits: Option<String>,
    told: BTreeSet<String>,
    mishaps: BTreeSet<String>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default().trim()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Watch {
    pub fn look(
        &mut self,
        run: &Run,
        accepted: u64,
        is_stopping: bool,
        namespace: impl Fn() -> Result<Namespace>,
    ) -> Liveness {
        let (told, mishaps) = Default::default();
        let new =
            Watched { since: Instant::now(), asked: None, stopping_since: None, waits: None, told, mishaps };
        let watched = self.0.entry(run.name()).or_insert(new);
        let pause =
            (watched.since.elapsed() / 20).clamp(PAUSES.0, if is_stopping { PAUSES.0 } else { PAUSES.1 });
        if watched.asked.is_some_and(|asked| asked.elapsed() < pause) {
            return Liveness::Alive(watched.waits.clone());
        }
        let seen = namespace().and_then(|namespace| watched.ask(&namespace, run, accepted, is_stopping));
        watched.asked = Some(Instant::now());
        seen.unwrap_or_else(|error| {
            watched.tell(&error.to_string());
            Liveness::Alive(None)
        })
    }

    /// A line for each pod that was seen to end badly, or else what the Job's events still say.
    pub fn mishaps(&self, run: &Run, namespace: Option<Namespace>) -> Vec<String> {
        let mut all = self.0.get(&run.name()).map(|watched| watched.mishaps.clone()).unwrap_or_default();
        if let Some(namespace) = namespace.filter(|_| all.is_empty()) {
            all.extend(warnings(&namespace, &name_of(run)).unwrap_or_default());
        }
        all.into_iter().take(MISHAPS_SHOWN).collect()
    }
}

impl Watched {
    fn tell(&mut self, trouble: &str) {
        if self.told.insert(trouble.into()) {
            warn(trouble);
        }
    }

    fn ask(
        &mut self,
        namespace: &Namespace,
        run: &Run,
        accepted: u64,
        is_stopping: bool,
    ) -> Result<Liveness> {
        let name = name_of(run);
        let is_host = Settings(run.conf()).is_host()?;
        // What a flow's driver says of its steps' pods reaches no terminal.
        let label =
            if is_host { format!("{FLOW_LABEL}={}", run.job()) } else { format!("{RUN_LABEL}={name}") };
        let jobs = namespace.list(JOBS, &label, "")?;
        let own = jobs.iter().find(|job| job["metadata"]["name"] == *name);
        if own.is_none() && !is_stopping && now() < accepted + MILLIS_TO_SUBMIT {
            return Ok(Liveness::Alive(None));
        }
        // The pod that should end the run may never have started.
        if is_stopping && self.stopping_since.get_or_insert_with(Instant::now).elapsed() > TIME_TO_START {
            namespace.delete(JOBS, &name)?;
        }
        let is_elsewhere =
            own.is_none() && !is_stopping && namespace.list(CONFIG_MAPS, &label, "")?.is_empty();
        let troubles = match is_elsewhere {
            true => vec![Trouble::Wait(format!("{} is not in {}", run.job(), namespace.describe()))],
            false if is_stopping => unresponsive_pods(namespace, &label, &jobs)?,
            false => self.troubles(namespace, &label, &jobs)?,
        };
        let mut first_round = Round::default();
        first_round.number = 1;
        self.waits = None;
        for trouble in troubles {
            match trouble {
                Trouble::Hopeless(why) if !run.has_begun(&first_round)? => {
                    return Ok(Liveness::Hopeless(why));
                }
                Trouble::Wait(why) | Trouble::Hopeless(why) => {
                    self.tell(&why);
                    self.waits.get_or_insert(why);
                }
                Trouble::Mishap(how) => {
                    self.tell(&how);
                    self.mishaps.insert(how);
                }
                Trouble::Fatal(how) => drop(self.mishaps.insert(how)),
            }
        }
        Ok(match is_elsewhere || own.is_some_and(|job| !has_ended(job)) {
            true => Liveness::Alive(self.waits.clone()),
            // A bucket shows the run's end as soon as it is written.
            false => Liveness::Gone { has_completed: false },
        })
    }

    fn troubles(&self, namespace: &Namespace, label: &str, jobs: &[Value]) -> Result<Vec<Trouble>> {
        let pods = namespace.list(PODS, label, "status.phase!=Running,status.phase!=Succeeded")?;
        let mut troubles: Vec<Trouble> = pods.iter().filter_map(of_pod).collect();
        troubles.extend(unresponsive_pods(namespace, label, jobs)?);
        let is_stuck = |pod: &&Value| pod["status"]["phase"] == "Pending" && of_pod(pod).is_none();
        if let Some(pod) = pods.iter().find(is_stuck).filter(|_| self.since.elapsed() > TIME_TO_START) {
            let said = warnings(namespace, text(&pod["metadata"]["name"]))?.pop();
            troubles.extend(said.map(|why| Trouble::Wait(format!("a pod is slow to start: {why}"))));
        }
        for job in jobs.iter().filter(|job| !has_ended(job)) {
            let count = |name: &str| job["status"][name].as_u64().unwrap_or(0);
            if job["spec"]["suspend"] == true {
                troubles.push(Trouble::Wait(
                    "the Job is suspended, as in a queue that has not admitted it".into(),
                ));
            } else if Some(count("active") + count("succeeded")) < job["spec"]["parallelism"].as_u64() {
                let said = warnings(namespace, text(&job["metadata"]["name"]))?;
                troubles.extend(said.iter().rev().find_map(|why| of_refused_pod(why)));
            }
        }
        Ok(troubles)
    }
}

/// Kubernetes replaces a pod only once its node has said that it ended, and a node that is cut off never does.
fn unresponsive_pods(namespace: &Namespace, label: &str, jobs: &[Value]) -> Result<Vec<Trouble>> {
    if jobs.iter().all(|job| job["status"]["terminating"].as_u64().unwrap_or(0) == 0) {
        return Ok(Vec::new());
    }
    let overdue = |pod: &Value| {
        let due: Timestamp = text(&pod["metadata"]["deletionTimestamp"]).parse().ok()?;
        let name = text(&pod["metadata"]["name"]);
        let remedy = format!("if its node is gone, run: kubectl delete pod --force {name}");
        (Timestamp::now() > due + TIME_TO_START)
            .then(|| Trouble::Wait(format!("a pod does not end; {remedy}")))
    };
    Ok(namespace.list(PODS, label, "status.phase=Running")?.iter().filter_map(overdue).collect())
}

fn has_ended(job: &Value) -> bool {
    let is_final = |it: &Value| matches!(text(&it["type"]), "Complete" | "Failed") && it["status"] == "True";
    items(&job["status"]["conditions"]).any(is_final)
}

fn warnings(namespace: &Namespace, object: &str) -> Result<Vec<String>> {
    let events =
        namespace.list(EVENTS, "", &format!("type=Warning,{HARMLESS},involvedObject.name={object}"))?;
    Ok(events.iter().map(|event| text(&event["message"]).into()).collect())
}

fn of_refused_pod(event: &str) -> Option<Trouble> {
    let said = event.split_once("Error creating: ")?.1;
    // What comes before names the pod, and so differs at each try.
    let forbidden = said.split_once(" is forbidden: ").map(|(_, why)| why);
    let why = format!("a pod cannot be created: {}", forbidden.unwrap_or(said));
    let may_pass =
        forbidden.is_none_or(|why| ["exceeded quota", "status unknown"].iter().any(|it| why.starts_with(it)));
    Some(if may_pass { Trouble::Wait(why) } else { Trouble::Hopeless(why) })
}

fn of_pod(pod: &Value) -> Option<Trouble> {
    let (name, status) = (text(&pod["metadata"]["name"]), &pod["status"]);
    if status["reason"] == "Evicted" {
        return Some(Trouble::Mishap(format!("the pod {name} was evicted: {}", text(&status["message"]))));
    }
    if let Some(unplaced) =
        items(&status["conditions"]).find(|it| it["type"] == "PodScheduled" && it["status"] == "False")
    {
        return Some(Trouble::Wait(format!("a pod cannot be scheduled: {}", text(&unplaced["message"]))));
    }
    items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"])).find_map(|container| {
        let (image, state) = (text(&container["image"]), &container["state"]);
        of_waiting(image, &state["waiting"]).or_else(|| of_ended(name, image, &state["terminated"]))
    })
}

fn of_waiting(image: &str, state: &Value) -> Option<Trouble> {
    let why = format!("a pod cannot start with the image {image}: {}", text(&state["message"]));
    match text(&state["reason"]) {
        "" | "ContainerCreating" | "PodInitializing" => None,
        "ErrImageNeverPull" | "ImagePullBackOff" | "InvalidImageName" => Some(Trouble::Hopeless(why)),
        _ => Some(Trouble::Wait(why)),
    }
}

fn of_ended(pod: &str, image: &str, state: &Value) -> Option<Trouble> {
    let said = text(&state["message"])
        .lines()
        .rev()
        .take(4)
        .fold(String::new(), |all, line| format!("\n  | {line}{all}"));
    Some(match (text(&state["reason"]), state["exitCode"].as_i64()? as i32) {
        (_, 0 | EXIT_STOPPED) => return None,
        ("OOMKilled", _) => {
            Trouble::Mishap(format!("the pod {pod} was killed as its memory ran out; raise {MEMORY}"))
        }
        ("StartError", _) => {
            Trouble::Hopeless(format!("the image {image} did not start howdah; is it on the path?{said}"))
        }
        (_, EXIT_FAILED) => Trouble::Fatal(format!("the pod {pod} gave up{said}")),
        (_, status) => Trouble::Mishap(format!("the pod {pod} ended with status {status}{said}")),
    })
}
