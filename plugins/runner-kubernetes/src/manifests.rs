//! The objects of one run: a Job, a Secret that it owns, and a ConfigMap by which any client finds the run.

use howdah_core::protocol::cluster::{EXIT_FAILED, EXIT_STOPPED, Round, Run, Step};
use howdah_core::protocol::worker;
use howdah_core::{Result, keys};
use serde_json::{Value, json};

use crate::settings::Settings;

pub const JOB_LABEL: &str = "howdah/job";
pub const RUN_LABEL: &str = "howdah/run";
/// On a flow's driver and on its steps.
pub const FLOW_LABEL: &str = "howdah/flow";
pub const ENTRY: &str = "entry";
pub const SCRATCH: &str = "/tmp";
const ORDER: &str = "order";
const ORDER_FOLDER: &str = "/etc/howdah-order";
/// Long enough for a client to see why a pod ended. The Secret goes with the Job.
const SECONDS_AFTER_END: u32 = 10;
/// The user that distroless images call `nonroot`.
const USER: u32 = 65532;

pub struct Manifests {
    pub workers: usize,
    pub job: Value,
    pub secret: Option<Value>,
    pub config_map: Value,
}

pub fn name_of(run: &Run) -> String {
    run.name().to_lowercase().replace('_', "-")
}

/// Kubernetes would fill in a `$(NAME)`.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

impl Manifests {
    pub fn of(run: &Run, round: &Round) -> Result<Self> {
        let settings = Settings(run.conf());
        let name = name_of(run);
        let workers = settings.workers(round.tasks)?;
        let is_secret = run.has_secret_order()?;
        let mut labels = json!({ "app.kubernetes.io/name": "howdah", JOB_LABEL: run.job(), RUN_LABEL: name });
        let flow =
            if settings.is_host()? { Some(run.job().to_string()) } else { run.conf().get(keys::FLOW_ID)? };
        flow.into_iter().for_each(|flow| labels[FLOW_LABEL] = flow.into());
        let mut metadata = json!({ "name": name, "labels": labels });
        settings.namespace()?.into_iter().for_each(|namespace| metadata["namespace"] = namespace.into());

        let on_exit = |action: &str, codes: &[i32]| json!({ "action": action, "onExitCodes": { "containerName": "howdah", "operator": "In", "values": codes } });
        let mut job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": metadata,
            "spec": {
                "completionMode": "Indexed",
                "completions": workers,
                "parallelism": workers,
                "successPolicy": { "rules": [{ "succeededIndexes": "0" }] },
                "backoffLimitPerIndex": run.max_rounds()?,
                "maxFailedIndexes": 0,
                "podReplacementPolicy": "Failed",
                "podFailurePolicy": { "rules": [
                    { "action": "Ignore", "onPodConditions": [{ "type": "DisruptionTarget", "status": "True" }] },
                    on_exit("Ignore", &[EXIT_STOPPED]),
                    on_exit("FailJob", &[EXIT_FAILED]),
                ] },
                "ttlSecondsAfterFinished": SECONDS_AFTER_END,
                "template": pod(run, round, &labels, is_secret)?,
            },
        });
        if let Some(queue) = settings.queue()? {
            job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = queue.into();
        }
        let mut config_map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { ENTRY: run.entry()? } });
        let order = run.order()?;
        let mut secret = None;
        if is_secret {
            secret = Some(
                json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": { ORDER: order } }),
            );
        } else {
            config_map["data"][ORDER] = order.into();
        }
        Ok(Self { workers, job, secret, config_map })
    }

    /// As YAML, without the Secret's content.
    pub fn shown(mut self) -> Result<String> {
        self.secret.iter_mut().for_each(|secret| secret["stringData"][ORDER] = "<hidden>".into());
        let objects = [Some(self.job), self.secret, Some(self.config_map)].into_iter().flatten();
        let texts = objects.map(|object| serde_saphyr::to_string(&object));
        Ok(texts.collect::<Result<Vec<_>, _>>()?.join("---\n"))
    }
}

/// The user's template lies over what is usual, and under what the job needs.
fn pod(run: &Run, round: &Round, labels: &Value, is_secret: bool) -> Result<Value> {
    let (settings, name) = (Settings(run.conf()), name_of(run));
    let is_host = settings.is_host()?;
    let limits = json!({
        "cpu": format!("{}m", settings.millicores()?),
        "memory": format!("{}Mi", settings.memory()?.div_ceil(1 << 20)),
    });
    // A flow's driver mostly waits.
    let requests = if is_host { json!({ "cpu": "10m", "memory": limits["memory"] }) } else { limits.clone() };
    let mut pod = json!({ "spec": {
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        // So the pod's first process, which is not Howdah, reaps what a task's child leaves.
        "shareProcessNamespace": true,
        "securityContext": { "runAsNonRoot": true, "runAsUser": USER, "seccompProfile": { "type": "RuntimeDefault" } },
        "volumes": [{ "name": "scratch", "emptyDir": {} }],
        "containers": [{
            "name": "howdah",
            "workingDir": SCRATCH,
            "env": [
                { "name": "HOME", "value": SCRATCH },
                { "name": "HADOOP_USER_NAME", "value": literal(&run.profile().user) },
            ],
            "resources": { "limits": limits, "requests": requests },
            "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
            "volumeMounts": [{ "name": "scratch", "mountPath": SCRATCH }],
        }],
    } });

    let mut template = settings.template()?;
    if let Some(container) = template.pointer_mut("/spec/containers/0").and_then(Value::as_object_mut) {
        container.insert("name".into(), "howdah".into());
    }
    // A volume has one source, so the template's stands in for the usual one whole.
    let volumes = template["spec"]["volumes"].as_array();
    if volumes.into_iter().flatten().any(|volume| volume["name"] == "scratch") {
        pod["spec"]["volumes"] = json!([]);
    }
    merge(
        &mut pod,
        json!({ "metadata": template["metadata"], "spec": template.get("spec").unwrap_or(&json!({})) }),
    );

    let arguments = format!(
        "{} {ORDER_FOLDER}/{ORDER} {} $(HOWDAH_INDEX)",
        worker::ORDER_OPTION,
        run.arguments(round, Step::Crew)
    );
    let index = json!({ "fieldRef": { "fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']" } });
    let order = match is_secret {
        true => json!({ "name": "howdah-order", "secret": { "secretName": name } }),
        false => json!({ "name": "howdah-order", "configMap": { "name": name } }),
    };
    let mut needed = json!({
        "metadata": { "labels": labels },
        "spec": {
            "restartPolicy": "Never",
            "volumes": [order],
            "containers": [{
                "name": "howdah",
                "image": settings.image()?,
                "command": [literal(&run.conf().get_or(keys::WORKER_BINARY, "howdah")?)],
                "args": arguments.split(' ').collect::<Vec<_>>(),
                "env": [
                    { "name": worker::VARIABLE, "value": literal(run.folder().as_str()) },
                    { "name": "HOWDAH_INDEX", "valueFrom": index },
                ],
                "volumeMounts": [{ "name": "howdah-order", "mountPath": ORDER_FOLDER, "readOnly": true }],
                "terminationMessagePolicy": "FallbackToLogsOnError",
            }],
        },
    });
    settings.account()?.into_iter().for_each(|account| needed["spec"]["serviceAccountName"] = account.into());
    if is_host {
        needed["spec"]["automountServiceAccountToken"] = true.into();
    }
    merge(&mut pod, needed);
    Ok(pod)
}

/// Lays `over` on `base`. A null removes a field, and items of two lists that have one name become one item.
fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                match value {
                    Value::Null => drop(base.remove(&key)),
                    value => merge(base.entry(key).or_insert(Value::Null), value),
                }
            }
        }
        (Value::Array(base), Value::Array(over)) if over.iter().all(|item| item["name"].is_string()) => {
            let known = base.len();
            for item in over {
                match base[..known].iter_mut().find(|other| other["name"] == item["name"]) {
                    Some(namesake) => merge(namesake, item),
                    None => base.push(item),
                }
            }
        }
        (base, over) => *base = over,
    }
}
