//! Which runner a configuration or a job's id asks for.

use crate::base::ids::JobId;
use crate::contracts::status::Failure;
use crate::contracts::submission::{FOR_HADOOP, FOR_TRACKER, SubmissionProtocol};
use crate::{Configuration, Context, Result, bail, keys};

/// Hadoop's word for no server at all, as a framework and as a tracker's address.
const NO_SERVER: &str = "local";

/// What was set in code or on the command line beats files.
fn choose(conf: &Configuration, is_hadoops: impl Fn(&str) -> bool) -> Result<String> {
    let framework = conf.get_or(keys::FRAMEWORK, NO_SERVER)?.trim().to_owned();
    let Some(tracker) = conf.parse::<String>(keys::TRACKER)? else { return Ok(framework) };
    let has_server = !tracker.eq_ignore_ascii_case(NO_SERVER);
    let framework_wins = match conf.is_overlaid(keys::TRACKER) {
        true => conf.is_overlaid(keys::FRAMEWORK) && has_server && is_hadoops(&framework),
        false => conf.is_explicit(keys::FRAMEWORK)?,
    };
    Ok(match has_server {
        _ if framework_wins => framework,
        true => FOR_TRACKER.into(),
        false => NO_SERVER.into(),
    })
}

/// The name of the runner that is also called `alias`, if the program has one.
fn name_of<'a>(context: &'a Context, alias: &str) -> Option<&'a str> {
    context.registry().find::<dyn SubmissionProtocol>(alias).map(|plugin| plugin.name())
}

/// The name of the runner that `mapreduce.framework.name` or `-jt` chooses.
pub(crate) fn chosen_runner(context: &Context) -> Result<String> {
    let chosen = choose(context.conf(), |framework| name_of(context, FOR_HADOOP) == Some(framework))?;
    match name_of(context, FOR_TRACKER) {
        _ if chosen != FOR_TRACKER => Ok(chosen),
        Some(name) => Ok(name.into()),
        None => bail!(
            NotFound,
            "{} names a tracker, and this program was built with no runner for one",
            keys::TRACKER
        ),
    }
}

/// The runner that has `job`. The letters in an id name it, unless a tracker was chosen; Hadoop's own have none.
pub(super) fn runner_of_job(context: &Context, job: &JobId) -> Result<String> {
    let chosen = chosen_runner(context)?;
    Ok(match job.runner() {
        "" if chosen == NO_SERVER => FOR_HADOOP.into(),
        named if name_of(context, named).is_some() && name_of(context, FOR_TRACKER) != Some(&chosen) => {
            named.into()
        }
        _ => chosen,
    })
}

impl Failure {
    /// The failure as text. Its command to replay the task also names the tracker that `conf` has chosen.
    pub fn report(&self, conf: &Configuration) -> String {
        self.report_with(conf, choose(conf, |_| false).is_ok_and(|name| name == FOR_TRACKER))
    }

    /// The same where the plugins are known, and so which runner was really chosen.
    pub(super) fn report_in(&self, context: &Context) -> String {
        let is_tracked =
            chosen_runner(context).is_ok_and(|name| name_of(context, FOR_TRACKER) == Some(&name));
        self.report_with(context.conf(), is_tracked)
    }

    fn report_with(&self, conf: &Configuration, is_tracked: bool) -> String {
        match conf.get(keys::TRACKER).ok().flatten().filter(|_| is_tracked && self.attempt.is_some()) {
            Some(address) => format!("{self} -jt {}", shlex::try_quote(address.trim()).unwrap_or_default()),
            None => self.to_string(),
        }
    }
}
