//! From a staged job to an application that a queue has accepted.

use std::time::Duration;

use howdah_core::commit::committer_for;
use howdah_core::fs::{CreateOptions, FsPath};
use howdah_core::job::{JobId, JobProfile, State, now};
use howdah_core::{Cancel, Context, Error, Owner, Result, bail, keys};
use serde_json::Value;

use crate::cache::Cached;
use crate::child::CONF_LINK;
use crate::cluster::Cluster;
use crate::hadoop_job::{HadoopJob, is_java};
use crate::records::{Home, Start};
use crate::{containers, program, request, verdict};

const PLACEMENT: Duration = Duration::from_secs(300);

/// Runs both at once. Each file on HDFS costs several round trips, and a user is waiting.
fn both<A: Send, B>(
    first: impl FnOnce() -> Result<A> + Send,
    second: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        Ok((first.join().map_err(|panic| Error::from_panic(&*panic))??, second?))
    })
}

fn profile_of(context: &Context) -> Result<JobProfile> {
    let (conf, mut profile) = (context.conf(), JobProfile::default());
    profile.name = conf.get_public(keys::JOB_NAME)?.unwrap_or_default();
    (profile.user, profile.queue) = (conf.require(keys::USER)?, conf.get_or(keys::QUEUE, "default")?);
    profile.maps = conf.parse(keys::MAPS)?.unwrap_or_default();
    profile.reduces = conf.parse(keys::REDUCES)?.unwrap_or_default();
    profile.output = context.storage().qualify(&conf.require(keys::OUTPUT_DIR)?)?.to_string();
    Ok(profile)
}

fn write(context: &Context, path: &FsPath, content: &str, link: &str) -> Result<Cached> {
    context.storage().write(path, content.as_bytes(), &CreateOptions::overwriting().with_mode(0o700))?;
    Cached::file(context, path, link)
}

/// Puts Hadoop's `job.xml` in the place of Howdah's, and gives the request that names it.
fn request_for(context: &Context, job: &JobId, staging: &FsPath, mut hadoop: HadoopJob) -> Result<Value> {
    hadoop.for_master.push(write(context, &staging.join("job.xml"), &hadoop.conf.to_xml()?, "job.xml")?);
    hadoop.conf.set(keys::JOB_NAME, profile_of(context)?.name);
    request::build(&hadoop.conf, job, &hadoop.for_master, hadoop.has_framework)
}

/// The request, with no program uploaded and no output claimed.
pub fn describe(context: &Context, job: &JobId, staging: &FsPath) -> Result<String> {
    let mut hadoop = match is_java(context.conf())? {
        true => HadoopJob::java(context, staging)?,
        false => HadoopJob::pipes(context, staging, Vec::new())?,
    };
    hadoop.conf.secrets()?.keys().for_each(|key| hadoop.conf.set(key, "<hidden>"));
    Ok(serde_json::to_string_pretty(&request_for(context, job, staging, hadoop)?)?)
}

fn stage_pipes(home: &Home, job: &JobId, staging: &FsPath, output: &FsPath) -> Result<Value> {
    let (context, storage, kept) = (&home.context, home.context.storage(), home.records(job).folder);
    let claim = || {
        let committer = committer_for(context, output)?;
        committer.set_up_job(output, job)?;
        committer.hand_over(output, job, &Owner::CLUSTER)
    };
    let keep_job = || {
        storage.rename(&staging.join("job.plan"), &kept.join("job.plan"))?;
        storage.rename(&staging.join("job.xml"), &kept.join("job.xml"))?;
        let launcher = program::launcher(context, staging)?;
        let launcher = write(context, &staging.join("launch"), &launcher, "howdah-launch")?;
        Ok(vec![launcher, Cached::file(context, &kept.join("job.xml"), CONF_LINK)?])
    };
    let stage = || {
        let (program, mut files) = both(|| program::keep(context, &home.programs(), staging), keep_job)?;
        files.extend(program);
        request_for(context, job, staging, HadoopJob::pipes(context, staging, files)?)
    };
    Ok(both(claim, stage)?.1)
}

impl Cluster {
    pub fn submit(&self, job: &JobId, staging: &FsPath, context: &Context) -> Result<()> {
        let home = Home { context: context.clone(), ..self.home()? };
        let (records, storage) = (home.records(job), context.storage());
        if records.has("start")? {
            return Ok(());
        }
        if let Some(most) = *self.largest_container.lock() {
            containers::check_fit(context.conf(), most)?;
        }
        let (profile, is_java) = (profile_of(context)?, is_java(context.conf())?);
        let output: FsPath = profile.output.parse()?;
        let (client, managers) = (Owner::current().clone(), self.manager.addresses.clone());
        let start = Start { profile, is_java, client, managers, time: now() };
        let launch = || {
            home.make()?;
            storage.make_folder(&home.open_mark(job), None)?;
            storage.make_folder(&records.folder, None)?;
            let stage = || match is_java {
                true => request_for(context, job, staging, HadoopJob::java(context, staging)?),
                false => stage_pipes(&home, job, staging, &output),
            };
            let (_, mut request) = both(|| records.publish("start", &start), stage)?;
            request::add_credentials(&mut request, context.conf())?;
            self.manager.submit(&request)?;
            self.await_placement(job)?;
            if !is_java && start.profile.maps + start.profile.reduces == 0 {
                verdict::decide(&records, |_| verdict::commit(context, &records, job, &start.profile))?;
            }
            Ok(())
        };
        launch().inspect_err(|_| {
            // The failure that led here is the one to report. The request may have arrived all the same.
            drop(self.manager.kill(job));
            if !is_java {
                drop(committer_for(context, &output).and_then(|committer| committer.abort_job(&output, job)));
            }
            drop(
                storage
                    .delete(&records.folder, true)
                    .and_then(|()| storage.delete(&home.open_mark(job), true)),
            );
        })
    }

    /// The manager takes any request at first, and only then finds that its queue is unknown or closed.
    fn await_placement(&self, job: &JobId) -> Result<()> {
        let is_placed = Cancel::default().poll(PLACEMENT, || match self.manager.find(job)? {
            Some(app) if app.state == State::Failed => {
                bail!(Config, "YARN refused the job: {}", app.diagnostics)
            }
            app => Ok(app.is_some_and(|app| app.is_placed)),
        })?;
        if !is_placed {
            bail!(Io, "the ResourceManager did not put {job} in a queue within {PLACEMENT:?}");
        }
        Ok(())
    }
}
