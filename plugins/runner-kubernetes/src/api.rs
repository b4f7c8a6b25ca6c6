//! Calls to the API server, with the user's kubeconfig or else the pod's own account.

use std::sync::OnceLock;
use std::time::Duration;

use howdah_core::{Error, ErrorKind, Result, block_on, error};
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::core::{Request, request};
use kube::{Client, Config};
use serde_json::Value;

/// The start of a resource's path, and its name.
pub type Resource = (&'static str, &'static str);

pub const CONFIG_MAPS: Resource = ("api/v1", "configmaps");
pub const EVENTS: Resource = ("api/v1", "events");
pub const JOBS: Resource = ("apis/batch/v1", "jobs");
pub const PODS: Resource = ("api/v1", "pods");
pub const SECRETS: Resource = ("api/v1", "secrets");

const TIME_TO_CONNECT: Duration = Duration::from_secs(10);
const TIME_TO_ANSWER: Duration = Duration::from_secs(60);

/// Connects at the first call, as a worker or a dry run makes none.
#[derive(Default)]
pub struct Api(OnceLock<Result<(Client, String)>>);

pub struct Namespace {
    client: Client,
    server: String,
    name: String,
}

fn connect() -> Result<(Client, String)> {
    howdah_http::prepare_tls();
    block_on(async {
        let mut config = Config::infer().await.map_err(|cause| {
            error!(Config, "there is no Kubernetes cluster to use; set KUBECONFIG: {cause}")
        })?;
        config.connect_timeout = Some(TIME_TO_CONNECT);
        let server = config.cluster_url.to_string();
        let client = Client::try_from(config);
        Ok((client.map_err(|cause| error!(Config, "cannot log in to {server}: {cause}"))?, server))
    })
}

impl Api {
    /// With no `name`, the kubeconfig's or the pod's own.
    pub fn namespace(&self, name: Option<String>) -> Result<Namespace> {
        let (client, server) = self.0.get_or_init(connect).clone()?;
        Ok(Namespace { name: name.unwrap_or_else(|| client.default_namespace().into()), client, server })
    }
}

impl Namespace {
    pub fn describe(&self) -> String {
        format!("the namespace {} at {}", self.name, self.server)
    }

    pub fn create(&self, resource: Resource, object: &Value) -> Result<Value> {
        let body = serde_json::to_vec(object)?;
        self.call(resource, |all| all.create(&PostParams::default(), body))
    }

    /// The objects that match two selectors. An empty one matches all.
    pub fn list(&self, resource: Resource, labels: &str, fields: &str) -> Result<Vec<Value>> {
        let selection = ListParams::default().labels(labels).fields(fields);
        let items = self.call(resource, |all| all.list(&selection))?["items"].take();
        Ok(serde_json::from_value::<Option<_>>(items)?.unwrap_or_default())
    }

    /// The object stays in view until all that it owns is gone.
    pub fn delete(&self, resource: Resource, name: &str) -> Result<()> {
        match self.call(resource, |all| all.delete(name, &DeleteParams::foreground())) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            deleted => deleted.map(drop),
        }
    }

    fn call(
        &self,
        (group, plural): Resource,
        build: impl FnOnce(Request) -> Result<http::Request<Vec<u8>>, request::Error>,
    ) -> Result<Value> {
        let request = build(Request::new(format!("/{group}/namespaces/{}/{plural}", self.name)))?;
        match block_on(async { tokio::time::timeout(TIME_TO_ANSWER, self.client.request(request)).await }) {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(kube::Error::Api(status))) => Err(self.refusal(status.code, &status.message)),
            Ok(Err(cause)) => {
                let deepest = std::iter::successors(Some(&cause as &dyn std::error::Error), |it| it.source());
                Err(error!(
                    Io,
                    "cannot reach Kubernetes at {}: {}",
                    self.server,
                    deepest.last().unwrap_or(&cause)
                ))
            }
            Err(_) => Err(error!(Io, "Kubernetes at {} gave no answer in {TIME_TO_ANSWER:?}", self.server)),
        }
    }

    fn refusal(&self, code: u16, message: &str) -> Error {
        match code {
            401 => error!(PermissionDenied, "{} does not accept your login: {message}", self.server),
            // A quota or a policy refuses with the same code, and only the words tell them from a missing right.
            403 if message.contains(" cannot ") => {
                error!(
                    PermissionDenied,
                    "{message}; packaging/kubernetes/role.yaml has the rights that Howdah needs"
                )
            }
            403 => error!(PermissionDenied, "{message}"),
            404 => error!(NotFound, "{message}"),
            400..429 => error!(Config, "{message}"),
            _ => error!(Io, "{} answered {code}: {message}", self.server),
        }
    }
}
