//! The ResourceManager, whichever of a cluster's is the active one.

use std::time::Duration;

use howdah_core::job::{JobId, State, warn};
use howdah_core::protocol::RetryPolicy;
use howdah_core::{Cancel, Configuration, Error, ErrorKind, Result, bail, error, keys};
use howdah_hadoop_security::is_https_only;
use http::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::rest::{Answer, Rest, items, number, text, unwrapped, without_stack};

/// The `HOST:PORT` of the ResourceManager's web server, through which jobs are submitted.
const WEB_ADDRESS: &str = "yarn.resourcemanager.webapp.address";
/// The `HOST:PORT` of the ResourceManager's web server if `yarn.http.policy` is `HTTPS_ONLY`.
const HTTPS_ADDRESS: &str = "yarn.resourcemanager.webapp.https.address";
const PRINCIPAL: &str = "yarn.resourcemanager.principal";
/// How long a client that has had no answer yet waits for a standby to become active.
const ELECTION: Duration = Duration::from_secs(30);

/// What the manager says of one job.
pub struct Application {
    pub job: JobId,
    pub name: String,
    pub user: String,
    pub queue: String,
    pub state: State,
    /// Whether a queue has taken it.
    pub is_placed: bool,
    pub percent: f32,
    pub started: u64,
    pub finished: u64,
    pub url: Option<String>,
    pub diagnostics: String,
}

pub fn application_id(job: &JobId) -> String {
    job.as_str().replacen("job", "application", 1)
}

fn job_id(application: &Value) -> Result<JobId> {
    text(application).replacen("application", "job", 1).parse()
}

impl Application {
    fn read(app: &Value) -> Result<Self> {
        let (stage, diagnostics) = (text(&app["state"]), without_stack(&text(&app["diagnostics"])));
        let state = match (&*stage, &*text(&app["finalStatus"])) {
            ("FINISHED", "SUCCEEDED") => State::Succeeded,
            // A master whose tasks fit no node calls that a kill.
            ("FINISHED", "KILLED") if diagnostics.contains("Killing the Job") => State::Failed,
            ("FINISHED", "KILLED") | ("KILLED", _) => State::Killed,
            ("FINISHED" | "FAILED", _) => State::Failed,
            ("RUNNING", _) => State::Running,
            _ => State::Prep,
        };
        Ok(Self {
            job: job_id(&app["id"])?,
            name: text(&app["name"]),
            user: text(&app["user"]),
            queue: text(&app["queue"]),
            state,
            is_placed: !matches!(&*stage, "NEW" | "NEW_SAVING" | "SUBMITTED"),
            percent: number(&app["progress"]),
            started: number(&app["startedTime"]),
            finished: number(&app["finishedTime"]),
            url: Some(text(&app["trackingUrl"])).filter(|url| url.starts_with("http")),
            diagnostics,
        })
    }
}

/// What one container has, or may have.
#[derive(Clone, Copy)]
pub struct Size {
    pub megabytes: u64,
    pub cores: u64,
}

pub struct Manager {
    pub rest: Rest,
    pub addresses: Vec<String>,
    protocol: &'static str,
    /// The one that served the last call.
    active: Mutex<Option<String>>,
    patience: Duration,
}

/// A call that no manager served.
struct Unserved {
    error: Error,
    has_standby: bool,
}

fn host_in(address: String) -> String {
    address.rsplit_once(':').map_or(&*address, |(host, _)| host).to_owned()
}

fn addresses(conf: &Configuration, web_key: &str, usual_port: &str) -> Result<Vec<String>> {
    let mut suffixes = vec![String::new()];
    if conf.flag("yarn.resourcemanager.ha.enabled", false)? {
        suffixes = conf.list("yarn.resourcemanager.ha.rm-ids")?.iter().map(|id| format!(".{id}")).collect();
    }
    let mut all = Vec::new();
    for suffix in suffixes {
        let get = |key: &str| conf.parse::<String>(&format!("{key}{suffix}"));
        let host =
            get("yarn.resourcemanager.hostname")?.or(get("yarn.resourcemanager.address")?.map(host_in));
        all.extend(get(web_key)?.or(host.map(|host| format!("{host}:{usual_port}"))));
    }
    // As in Hadoop, `-jt` names the manager's RPC port, so only its host is of use.
    if conf.is_overlaid(keys::TRACKER) && conf.is_overlaid(keys::FRAMEWORK) {
        let port = all.first().and_then(|known| known.rsplit_once(':')).map_or(usual_port, |(_, port)| port);
        all = vec![format!("{}:{port}", host_in(conf.require(keys::TRACKER)?))];
    }
    Ok(all)
}

impl Manager {
    pub fn new(conf: &Configuration, user: &str) -> Result<Self> {
        let (protocol, web_key, port) = match is_https_only(conf, "yarn.http.policy")? {
            true => ("https", HTTPS_ADDRESS, "8090"),
            false => ("http", WEB_ADDRESS, "8088"),
        };
        let addresses = addresses(conf, web_key, port)?;
        if addresses.is_empty() {
            bail!(Config, "no ResourceManager is named: set HADOOP_CONF_DIR, or {web_key}");
        }
        let patience = conf.duration("yarn.resourcemanager.connect.max-wait.ms", Duration::from_millis(1))?;
        let patience = patience.unwrap_or(Duration::from_secs(900));
        Ok(Self { rest: Rest::new(conf, user)?, addresses, protocol, active: Mutex::default(), patience })
    }

    /// Its Kerberos name.
    pub fn principal(&self, conf: &Configuration) -> Result<String> {
        let missing =
            || error!(Config, "{PRINCIPAL} is not set, and the job's tokens must name who renews them");
        let principal = conf.parse::<String>(PRINCIPAL)?.ok_or_else(missing)?;
        Ok(principal.replace("_HOST", &host_in(self.addresses[0].to_lowercase())))
    }

    /// Every call may be repeated: the manager passes over an application that it has already.
    fn call(&self, method: &Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let known = self.active.lock().clone();
        let mut has_warned = false;
        let is_worth_a_try = |Unserved { error, has_standby }: &Unserved, outage| {
            let patience = match known {
                Some(_) => self.patience,
                None if *has_standby => self.patience.min(ELECTION),
                None => Duration::ZERO,
            };
            let is_worth_it = outage < patience && !Cancel::interrupt().is_requested();
            if is_worth_it && !std::mem::replace(&mut has_warned, true) {
                warn(format_args!("{error}; trying for {} s", patience.as_secs()));
            }
            is_worth_it
        };
        let round = || self.ask_each(known.as_ref(), method, path, body);
        RetryPolicy::endless().run_blocking_while(round, is_worth_a_try).map_err(|unserved| unserved.error)?
    }

    /// Gives the active manager's answer, which may be a refusal. The one that is `known` is asked first.
    fn ask_each(
        &self,
        known: Option<&String>,
        method: &Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Result<Value>, Unserved> {
        let mut untried: Vec<String> = self.addresses.iter().rev().chain(known).cloned().collect();
        let mut troubles = Vec::<(String, String)>::new();
        let mut has_standby = false;
        while let Some(address) = untried.pop().filter(|_| troubles.len() <= 2 * self.addresses.len()) {
            if troubles.iter().any(|(tried, _)| *tried == address) {
                continue;
            }
            let url = format!("{}://{address}/ws/v1/cluster{path}", self.protocol);
            match self.rest.call(method.clone(), &url, body) {
                Ok(Answer::Json(value)) => {
                    *self.active.lock() = Some(address);
                    return Ok(Ok(value));
                }
                Ok(Answer::Elsewhere(active)) => {
                    has_standby = true;
                    untried.extend(active);
                    troubles.push((address, "it is a standby".into()));
                }
                Err(error) if error.kind() == ErrorKind::Io => troubles.push((address, error.to_string())),
                Err(error) => {
                    return Ok(Err(error.context(format_args!("the ResourceManager at {address}"))));
                }
            }
        }
        let troubles: Vec<_> = troubles.iter().map(|(address, why)| format!("{address}: {why}")).collect();
        let error = error!(Io, "no active ResourceManager answers: {}", troubles.join("; "));
        Err(Unserved { error, has_standby })
    }

    /// An unused id, and the largest container that the cluster grants.
    pub fn new_application(&self) -> Result<(JobId, Size)> {
        let answer = self.call(&Method::POST, "/apps/new-application", None)?;
        let answer = unwrapped(&answer, "NewApplication");
        let most = &answer["maximum-resource-capability"];
        let size = Size { megabytes: number(&most["memory"]), cores: number(&most["vCores"]) };
        Ok((job_id(&answer["application-id"])?, size))
    }

    pub fn submit(&self, request: &Value) -> Result<()> {
        self.call(&Method::POST, "/apps", Some(request)).map(drop)
    }

    pub fn find(&self, job: &JobId) -> Result<Option<Application>> {
        if !job.as_str().split('_').skip(1).all(|word| word.parse::<u64>().is_ok()) {
            return Ok(None);
        }
        match self.call(&Method::GET, &format!("/apps/{}", application_id(job)), None) {
            Ok(answer) => Application::read(unwrapped(&answer, "app")).map(Some),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn kill(&self, job: &JobId) -> Result<()> {
        let path = format!("/apps/{}/state", application_id(job));
        self.call(&Method::PUT, &path, Some(&json!({ "state": "KILLED" }))).map(drop)
    }

    /// The caller's MapReduce jobs.
    pub fn list(&self) -> Result<Vec<Application>> {
        let path = format!("/apps?applicationTypes=MAPREDUCE&user={}", self.rest.user);
        let answer = self.call(&Method::GET, &path, None)?;
        items(&unwrapped(&answer, "apps")["app"]).iter().map(Application::read).collect()
    }

    pub fn metrics(&self) -> Result<Value> {
        Ok(unwrapped(&self.call(&Method::GET, "/metrics", None)?, "clusterMetrics").clone())
    }
}
