//! The `kubernetes` runner: a job's workers are the pods of one Job. All else is [`howdah_core::protocol::cluster`].

mod api;
mod manifests;
mod settings;
mod troubles;

use std::time::Duration;

use howdah_core::job::{JobId, TaskKind, warn};
use howdah_core::protocol::cluster::{self, Cluster, Directory, Liveness, PerKind, Round, Run};
use howdah_core::{Configuration, Registry, Result, ResultExt, keys};
use parking_lot::Mutex;
use serde_json::json;

use self::api::{Api, CONFIG_MAPS, JOBS, Namespace, SECRETS};
use self::manifests::{ENTRY, JOB_LABEL, Manifests, SCRATCH, name_of};
use self::settings::Settings;
use self::troubles::Watch;

howdah_core::register_plugins!(register);

/// Adds the `kubernetes` runner, and the program of its workers.
pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add_keys(settings::KEYS);
    cluster::register(registry, "kubernetes", "the pods of a Kubernetes Job", |context| {
        Ok(Kubernetes { conf: context.conf().clone(), api: Api::default(), watch: Mutex::default() })
    })
}

struct Kubernetes {
    /// The client's own.
    conf: Configuration,
    api: Api,
    watch: Mutex<Watch>,
}

impl Kubernetes {
    /// The one that a job's `conf` names, else the client's.
    fn namespace(&self, conf: &Configuration) -> Result<Namespace> {
        self.api.namespace(Settings(conf).namespace()?.or(Settings(&self.conf).namespace()?))
    }
}

impl Cluster for Kubernetes {
    fn hosts_jobs(&self) -> bool {
        Settings(&self.conf).flow_account().is_ok_and(|account| account.is_some())
    }

    fn directory(&self) -> Option<&dyn Directory> {
        Some(self)
    }

    fn configure(&self, conf: &mut Configuration) -> Result<()> {
        settings::stage(conf)
    }

    fn check(&self, conf: &Configuration) -> Result<usize> {
        let settings = Settings(conf);
        settings.memory().and(settings.template())?;
        Ok(settings.most_workers()?.saturating_mul(settings.slots()?))
    }

    fn describe(&self, run: &Run, round: &Round) -> Result<String> {
        Manifests::of(run, round)?.shown()
    }

    /// The ConfigMap comes first, so that any machine can kill what follows. The Secret is last, as the Job owns it.
    fn start(&self, run: &Run, round: &Round) -> Result<()> {
        let Manifests { workers, job, secret, config_map } = Manifests::of(run, round)?;
        let namespace = self.namespace(run.conf())?;
        let refusal = || "Kubernetes did not take the job";
        run.open(round, PerKind { maps: workers, reduces: workers })?;
        namespace.create(CONFIG_MAPS, &config_map).context(refusal)?;
        let created = namespace.create(JOBS, &job).and_then(|job| {
            let Some(mut secret) = secret else { return Ok(()) };
            let (name, uid) = (&job["metadata"]["name"], &job["metadata"]["uid"]);
            secret["metadata"]["ownerReferences"] =
                json!([{ "apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid }]);
            namespace.create(SECRETS, &secret).map(drop)
        });
        if created.is_err() {
            // The failure that led here is the one to report.
            drop([JOBS, CONFIG_MAPS].map(|resource| namespace.delete(resource, &name_of(run))));
        }
        created.context(refusal)
    }

    fn look(&self, run: &Run, accepted: u64, is_stopping: bool) -> Liveness {
        self.watch.lock().look(run, accepted, is_stopping, || self.namespace(run.conf()))
    }

    fn processes(&self) -> &str {
        "pods"
    }

    fn mishaps(&self, run: &Run) -> Vec<String> {
        self.watch.lock().mishaps(run, self.namespace(run.conf()).ok())
    }

    fn stop(&self, run: &Run) -> Result<()> {
        self.namespace(run.conf())?.delete(JOBS, &name_of(run))
    }

    /// Kubernetes signals only a container's first process. A node that shuts down signals all at once.
    fn grace_period(&self) -> Duration {
        Duration::from_millis(100)
    }

    /// Core reads the pod's limits on cores and memory from its control group.
    fn fit(&self, conf: &mut Configuration, _: TaskKind) -> Result<()> {
        conf.set(keys::LOCAL_DIR, SCRATCH);
        Ok(())
    }

    /// Its nodes are not a namespace's to see, so this is what one job may use.
    fn size(&self) -> Result<(usize, usize)> {
        Ok((Settings(&self.conf).most_workers()?, self.check(&self.conf)?))
    }
}

impl Directory for Kubernetes {
    fn entries(&self, job: Option<&JobId>) -> Result<Vec<String>> {
        let label = job.map_or(JOB_LABEL.into(), |job| format!("{JOB_LABEL}={job}"));
        let maps = self.namespace(&self.conf)?.list(CONFIG_MAPS, &label, "")?;
        Ok(maps.iter().filter_map(|map| Some(map["data"][ENTRY].as_str()?.into())).collect())
    }

    fn remove(&self, job: &JobId) -> Result<()> {
        let namespace = self.namespace(&self.conf)?;
        let maps = namespace.list(CONFIG_MAPS, &format!("{JOB_LABEL}={job}"), "")?;
        let mut names = maps.iter().filter_map(|map| map["metadata"]["name"].as_str());
        names.try_for_each(|name| namespace.delete(CONFIG_MAPS, name)).inspect_err(|error| warn(error))
    }
}
