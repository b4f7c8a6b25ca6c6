//! The `kubernetes` runner: a job's workers are the pods of one Job. All else is [`howdah_core::protocol::cluster`].

mod api;
mod manifests;
mod settings;
mod troubles;

use std::time::Duration;

use howdah_core::job::{JobId, TaskKind, warn};
use howdah_core::protocol::cluster::{self, Board, Cluster, Liveness, PerKind, Round, Run};
use howdah_core::{Configuration, Registry, Result, ResultExt, keys};
use parking_lot::Mutex;
use serde_json::json;

use self::api::{Api, CONFIG_MAPS, JOBS, Namespace, SECRETS};
use self::manifests::{JOB_LABEL, Manifests, NOTE, SCRATCH, name_of};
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

    fn board(&self) -> Option<&dyn Board> {
        Some(self)
    }

    fn configure(&self, conf: &mut Configuration) -> Result<()> {
        settings::stage_template(conf)
    }

    fn check(&self, conf: &Configuration) -> Result<usize> {
        let settings = Settings(conf);
        settings.memory().and(settings.template())?;
        Ok(settings.most_workers()?.saturating_mul(settings.slots()?))
    }

    fn describe(&self, run: &Run, round: &Round) -> Result<String> {
        Manifests::of(run, round)?.shown()
    }

    /// The Job comes first, as it owns the Secret. So no Secret is ever left without one.
    fn start(&self, run: &Run, round: &Round) -> Result<()> {
        let Manifests { workers, job, secret, config_map } = Manifests::of(run, round)?;
        let namespace = self.namespace(run.conf())?;
        run.open(round, PerKind { maps: workers, reduces: workers })?;
        let create_all = || {
            let uid = namespace.create(JOBS, &job)?["metadata"]["uid"].take();
            if let Some(mut secret) = secret {
                let owner =
                    json!({ "apiVersion": "batch/v1", "kind": "Job", "name": name_of(run), "uid": uid });
                secret["metadata"]["ownerReferences"] = json!([owner]);
                namespace.create(SECRETS, &secret)?;
            }
            namespace.create(CONFIG_MAPS, &config_map).map(drop)
        };
        let created: Result<()> = create_all().context(|| "Kubernetes did not take the job");
        // Where no Job was made, there is none to delete, and perhaps no right to.
        created.inspect_err(|_| drop(self.stop(run)))
    }

    fn look(&self, run: &Run, _: u64, is_stopping: bool) -> Liveness {
        self.watch.lock().look(run, is_stopping, || self.namespace(run.conf()))
    }

    fn processes(&self) -> &str {
        "pods"
    }

    fn mishaps(&self, run: &Run) -> String {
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

impl Board for Kubernetes {
    fn notes(&self, job: Option<&JobId>) -> Result<Vec<String>> {
        let label = job.map_or(JOB_LABEL.into(), |job| format!("{JOB_LABEL}={job}"));
        let maps = self.namespace(&self.conf)?.list(CONFIG_MAPS, &label, "")?;
        Ok(maps.iter().filter_map(|map| Some(map["data"][NOTE].as_str()?.into())).collect())
    }

    fn remove(&self, job: &JobId) -> Result<()> {
        let namespace = self.namespace(&self.conf)?;
        let maps = namespace.list(CONFIG_MAPS, &format!("{JOB_LABEL}={job}"), "")?;
        let mut names = maps.iter().filter_map(|map| map["metadata"]["name"].as_str());
        names.try_for_each(|name| namespace.delete(CONFIG_MAPS, name)).inspect_err(|error| warn(error))
    }
}
