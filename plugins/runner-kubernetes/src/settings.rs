//! What a job asks of Kubernetes.

use howdah_core::conf::is_secret;
use howdah_core::protocol::cluster::PerKind;
use howdah_core::{Configuration, Result, ResultExt, bail, error, keys};
use serde_json::{Value, json};

/// The image of the pods. It must have `howdah` on its path, of the same release as the client.
const IMAGE: &str = "howdah.kubernetes.image";
/// Where the Job runs. By default the kubeconfig's namespace, or the pod's own.
const NAMESPACE: &str = "howdah.kubernetes.namespace";
/// The most pods of a job, 8 by default. A small job gets fewer.
const WORKERS: &str = "howdah.kubernetes.workers";
/// The cores of each pod, such as `4` or `500m`; 1 by default. A pod runs a task on each whole core.
const CPU: &str = "howdah.kubernetes.cpu";
/// The memory of each pod; by default `2g`, or twice `howdah.memory` if that is more.
pub const MEMORY: &str = "howdah.kubernetes.memory";
/// The service account of the pods. It needs no rights in the cluster.
const ACCOUNT: &str = "howdah.kubernetes.service-account";
/// A service account that has the client's role. With it, a flow is driven from a pod, and its client may leave.
const FLOW_ACCOUNT: &str = "howdah.kubernetes.flow-account";
/// A YAML file with the `metadata` and `spec` of a Pod, for all that has no key.
const TEMPLATE: &str = "howdah.kubernetes.pod-template";
/// The template as JSON, for machines that lack its file.
const STAGED_TEMPLATE: &str = "howdah.staged.pod-template";

pub const KEYS: &[&str] = &[
    ACCOUNT,
    CPU,
    FLOW_ACCOUNT,
    IMAGE,
    MEMORY,
    NAMESPACE,
    TEMPLATE,
    WORKERS,
    // How often a worker that crashes is replaced before the job fails; 3 by default. Evictions do not count.
    "howdah.kubernetes.rounds",
    // How long a pod waits for another's file, or for its sign of life before it takes over its tasks; `60s` by default.
    "howdah.kubernetes.storage-wait",
];

const USUAL_MEMORY: u64 = 2 << 30;
const LEAST_MEMORY: u64 = 32 << 20;
/// Kubernetes allows an indexed Job no more.
const MOST_WORKERS: usize = 100_000;

/// Reads the runner's keys from a job's configuration.
#[derive(Clone, Copy)]
pub struct Settings<'a>(pub &'a Configuration);

impl Settings<'_> {
    fn text(self, key: &str) -> Result<Option<String>> {
        Ok(self.0.get_public(key)?.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    pub fn namespace(self) -> Result<Option<String>> {
        match self.text(NAMESPACE)? {
            Some(name) if !name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')) => {
                bail!(Config, "{NAMESPACE} is {name:?}, but may hold only small letters, digits and `-`")
            }
            name => Ok(name),
        }
    }

    pub fn image(self) -> Result<String> {
        let in_template = self.template()?["spec"]["containers"][0]["image"].as_str().map(String::from);
        self.text(IMAGE)?
            .or(in_template)
            .ok_or_else(|| error!(Config, "name an image that has howdah on its path: -D {IMAGE}=IMAGE"))
    }

    pub fn flow_account(self) -> Result<Option<String>> {
        self.text(FLOW_ACCOUNT)
    }

    /// Whether the job's one task drives a flow.
    pub fn is_host(self) -> Result<bool> {
        Ok(self.0.get_raw(keys::ROLE)?.as_deref() == Some("host"))
    }

    pub fn account(self) -> Result<Option<String>> {
        if self.is_host()? { self.flow_account() } else { self.text(ACCOUNT) }
    }

    pub fn queue(self) -> Result<Option<String>> {
        Ok(self.text(keys::QUEUE)?.filter(|queue| queue != "default"))
    }

    /// A pod's cores, in thousandths.
    pub fn millicores(self) -> Result<usize> {
        let Some(text) = self.text(CPU)? else { return Ok(1000) };
        let (number, unit) = text.strip_suffix('m').map_or((&*text, 1000.0), |number| (number, 1.0));
        match number.parse::<f64>().map(|number| (number * unit).round()) {
            Ok(millicores @ 1.0..=4_096_000.0) => Ok(millicores as usize),
            _ => bail!(Config, "{CPU} is {text:?}, but must be a number of cores, such as 4 or 500m"),
        }
    }

    /// How many tasks a pod runs at once.
    pub fn slots(self) -> Result<usize> {
        Ok(self.0.parse(keys::THREADS)?.unwrap_or(self.millicores()? / 1000).max(1))
    }

    /// A pod's memory, in bytes.
    pub fn memory(self) -> Result<u64> {
        let budget = self.0.size(keys::MEMORY)?.unwrap_or(0);
        match self.0.size(MEMORY)? {
            None => Ok(USUAL_MEMORY.max(budget.saturating_mul(2))),
            Some(bytes @ ..LEAST_MEMORY) => {
                bail!(Config, "{MEMORY} is {bytes} bytes; a pod needs at least 32m")
            }
            Some(bytes) if bytes <= budget => bail!(Config, "{} must be less than {MEMORY}", keys::MEMORY),
            Some(bytes) => Ok(bytes),
        }
    }

    pub fn most_workers(self) -> Result<usize> {
        match self.0.parse(WORKERS)?.unwrap_or(8) {
            workers @ 1..=MOST_WORKERS => Ok(workers),
            _ => bail!(Config, "{WORKERS} must lie between 1 and {MOST_WORKERS}"),
        }
    }

    pub fn workers(self, tasks: PerKind) -> Result<usize> {
        Ok(tasks.maps.max(tasks.reduces).div_ceil(self.slots()?).clamp(1, self.most_workers()?))
    }

    /// The `metadata` and `spec` of the user's pod.
    pub fn template(self) -> Result<Value> {
        let Some(file) = self.text(TEMPLATE)? else { return Ok(json!({})) };
        match (std::fs::read_to_string(&file), self.0.get_raw(STAGED_TEMPLATE)?) {
            (Err(_), Some(staged)) => Ok(serde_json::from_str(&staged)?),
            (text, _) => text
                .map_err(Into::into)
                .and_then(|text| parse(&text))
                .context(|| format!("{TEMPLATE} {file}")),
        }
    }
}

fn parse(text: &str) -> Result<Value> {
    let pod: Value =
        serde_saphyr::from_str(text).map_err(|cause| error!(Config, "{}", cause.without_snippet()))?;
    let is_part = |(name, part): (&String, &Value)| match &**name {
        "metadata" | "spec" => part.is_object(),
        other => ["apiVersion", "kind"].contains(&other),
    };
    if !pod.as_object().is_some_and(|parts| parts.iter().all(is_part)) || !pod["spec"]["template"].is_null() {
        bail!(Config, "it must be the manifest of a Pod, with only `metadata` and `spec`");
    }
    if !pod["spec"]["containers"][1].is_null() {
        bail!(
            Config,
            "a second container would keep the Job from ending; make it a sidecar in initContainers"
        );
    }
    named_items(&pod["spec"], "volumes")?;
    let (own, sidecars) = (items(&pod["spec"], "containers")?, named_items(&pod["spec"], "initContainers")?);
    for container in own.iter().chain(sidecars) {
        named_items(container, "volumeMounts")?;
        for variable in named_items(container, "env")?.iter().filter(|variable| !variable["value"].is_null())
        {
            if let Some(name) = variable["name"].as_str().filter(|name| is_secret(name)) {
                bail!(
                    Config,
                    "the value of {name} would be stored with the job; take it from a secretKeyRef"
                );
            }
        }
    }
    Ok(pod)
}

fn items<'a>(parent: &'a Value, list: &str) -> Result<&'a [Value]> {
    match parent.get(list) {
        None => Ok(&[]),
        Some(Value::Array(items)) if items.iter().all(Value::is_object) => Ok(items),
        Some(_) => bail!(Config, "`{list}` must be a list of objects"),
    }
}

fn named_items<'a>(parent: &'a Value, list: &str) -> Result<&'a [Value]> {
    match items(parent, list)? {
        items if items.iter().all(|item| item["name"].is_string()) => Ok(items),
        _ => bail!(Config, "each item of `{list}` needs a name"),
    }
}

/// Stores the template in the job, and what of the pod can change a task's result.
pub fn stage(conf: &mut Configuration) -> Result<()> {
    // With no dollar sign in it, nothing is taken for a variable of Hadoop's.
    let text_of = |value: &Value| value.to_string().replace('$', "\\u0024");
    let template = Settings(conf).template()?;
    let container = &template["spec"]["containers"][0];
    let image = json!([Settings(conf).image().ok(), container["env"], container["envFrom"]]);
    conf.set(keys::TASK_IMAGE, text_of(&image));
    conf.set(STAGED_TEMPLATE, text_of(&template));
    Ok(())
}
