//! The request that makes the ResourceManager launch Hadoop's `MRAppMaster`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use howdah_core::job::JobId;
use howdah_core::{Configuration, Result, error, keys};
use howdah_hadoop_security::{is_secure, tokens};
use ring::rand::SystemRandom;
use serde_json::{Value, json};

use crate::cache::{Cached, uri};
use crate::containers::MASTER;
use crate::manager::application_id;

pub const CANCELS_TOKENS: &str = "mapreduce.job.complete.cancel.delegation.tokens";
const PRIORITY: &str = "mapreduce.job.priority";
const PRIORITIES: [&str; 6] = ["DEFAULT", "VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"];

/// None leaves it to the queue.
fn priority(conf: &Configuration) -> Result<Option<i32>> {
    let Some(given) = conf.parse::<String>(PRIORITY)? else { return Ok(None) };
    let named = (0..).zip(PRIORITIES).find(|(_, name)| given.eq_ignore_ascii_case(name));
    let number = named.map(|(number, _)| number).or(given.parse().ok());
    let unknown =
        || error!(Config, "{PRIORITY} is `{given}`; give a number or one of {}", PRIORITIES.join(", "));
    number.map(Some).ok_or_else(unknown)
}

fn class_path(conf: &Configuration, has_framework: bool) -> Result<String> {
    let jars = |home: &str, part: &str| {
        ["*", "lib/*"].map(|files| format!("{{{{HADOOP_{home}_HOME}}}}/share/hadoop/{part}/{files}"))
    };
    let (mut yarn, mut mapreduce) =
        (conf.list("yarn.application.classpath")?, conf.list("mapreduce.application.classpath")?);
    if has_framework {
        yarn.clear();
    } else if yarn.is_empty() {
        yarn.push("{{HADOOP_CONF_DIR}}".into());
        yarn.extend([jars("COMMON", "common"), jars("HDFS", "hdfs"), jars("YARN", "yarn")].concat());
    }
    if mapreduce.is_empty() {
        mapreduce.extend(jars("MAPRED", "mapreduce"));
    }
    let own = ["job.jar/*", "job.jar/classes/", "job.jar/lib/*", "{{PWD}}/*"].map(String::from).to_vec();
    let parts = match conf.flag("mapreduce.job.user.classpath.first", false)? {
        true => [own, yarn, mapreduce],
        false => [yarn, mapreduce, own],
    };
    Ok(format!("{{{{PWD}}}}:{}", parts.concat().join(":")))
}

fn environment(conf: &Configuration, has_framework: bool) -> Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::from([
        ("CLASSPATH".to_owned(), class_path(conf, has_framework)?),
        ("SHELL".to_owned(), conf.get_or("mapreduce.admin.user.shell", "/bin/bash")?),
        ("LD_LIBRARY_PATH".to_owned(), "{{PWD}}:{{HADOOP_COMMON_HOME}}/lib/native".to_owned()),
        // Java 8 would refuse the option on its command line, and does not read this variable.
        ("JDK_JAVA_OPTIONS".to_owned(), "--add-opens=java.base/java.lang=ALL-UNNAMED".to_owned()),
    ]);
    for key in ["yarn.app.mapreduce.am.admin.user.env", "yarn.app.mapreduce.am.env"] {
        let mut pairs: Vec<(String, String)> = Vec::new();
        for piece in conf.list(key)? {
            match (piece.split_once('='), pairs.last_mut()) {
                (Some((name, value)), _) => pairs.push((name.into(), value.into())),
                (None, Some((_, value))) => value.extend([",", &piece]),
                (None, None) => {}
            }
        }
        for other in conf.keys()? {
            if let Some(name) = other.strip_prefix(key).and_then(|rest| rest.strip_prefix('.')) {
                pairs.push((name.into(), conf.require(&other)?));
            }
        }
        for (name, value) in pairs {
            match variables.get_mut(&name).filter(|_| name.ends_with("PATH")) {
                Some(path) => path.extend([":", &value]),
                None => drop(variables.insert(name, value)),
            }
        }
    }
    Ok(variables)
}

fn command(conf: &Configuration) -> Result<String> {
    Ok(format!(
        "{{{{JAVA_HOME}}}}/bin/java -Djava.io.tmpdir={{{{PWD}}}}/tmp \
         -Dlog4j.configuration=container-log4j.properties -Dyarn.app.container.log.dir=<LOG_DIR> \
         -Dyarn.app.container.log.filesize=0 -Dhadoop.root.logger={},CLA -Dhadoop.root.logfile=syslog {} {} \
         org.apache.hadoop.mapreduce.v2.app.MRAppMaster 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr",
        conf.get_or("yarn.app.mapreduce.am.log.level", "INFO")?,
        conf.get_or("yarn.app.mapreduce.am.admin-command-opts", "")?,
        conf.get_or("yarn.app.mapreduce.am.command-opts", "-Xmx1024m")?,
    ))
}

fn entries(pairs: impl IntoIterator<Item = (impl Into<Value>, impl Into<Value>)>) -> Value {
    let entry = |(key, value): (Value, Value)| json!({ "key": key, "value": value });
    json!({ "entry": pairs.into_iter().map(|(key, value)| entry((key.into(), value.into()))).collect::<Value>() })
}

/// `conf` is the job as Hadoop sees it, and `files` are for the master's own container.
pub fn build(conf: &Configuration, job: &JobId, files: &[Cached], has_framework: bool) -> Result<Value> {
    let resource = |item: &Cached| {
        let kind = match (&*item.link, item.is_archive) {
            ("job.jar", _) => "PATTERN",
            (_, true) => "ARCHIVE",
            (_, false) => "FILE",
        };
        let description = json!({
            "resource": uri(&item.file.path),
            "type": kind,
            "visibility": if item.link.starts_with("job.") { "APPLICATION" } else { "PRIVATE" },
            "size": item.file.len,
            "timestamp": item.file.modified,
        });
        (item.link.clone(), description)
    };
    let size = MASTER.size(conf)?;
    let mut request = json!({
        "application-id": application_id(job),
        "application-name": conf.require(keys::JOB_NAME)?,
        "application-type": "MAPREDUCE",
        "application-tags": { "tag": conf.list("mapreduce.job.tags")? },
        "queue": conf.get_or(keys::QUEUE, "default")?,
        "priority": priority(conf)?,
        "max-app-attempts": conf.parse::<u32>("mapreduce.am.max-attempts")?.unwrap_or(2),
        "app-node-label-expression": conf.get("mapreduce.job.node-label-expression")?,
        "am-container-node-label-expression": conf.get("mapreduce.job.am.node-label-expression")?,
        "cancel-tokens-when-complete": conf.flag(CANCELS_TOKENS, true)?,
        "resource": { "memory": size.megabytes, "vCores": size.cores },
        "am-container-spec": {
            "commands": { "command": command(conf)? },
            "local-resources": entries(files.iter().map(resource)),
            "environment": entries(environment(conf, has_framework)?),
            "application-acls": entries([
                ("VIEW_APP", conf.get_or("mapreduce.job.acl-view-job", " ")?),
                ("MODIFY_APP", conf.get_or("mapreduce.job.acl-modify-job", " ")?),
            ]),
        },
    });
    request.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    Ok(request)
}

/// Adds the job's tokens, and a shuffle secret: with one that outlives it, a master's successor keeps finished maps.
pub fn add_credentials(request: &mut Value, conf: &Configuration) -> Result<()> {
    let secret = ring::rand::generate::<[u8; 8]>(&SystemRandom::new());
    let secret = secret.map_err(|_| error!(Other, "the system gives no random bytes"))?.expose();
    let mut credentials =
        json!({ "secrets": entries([("MapReduceShuffleToken", URL_SAFE_NO_PAD.encode(secret))]) });
    if let Some(file) = tokens::of_job(conf)?.filter(|file| !file.is_empty())
        && is_secure(conf)?
    {
        credentials["tokens"] =
            entries(file.tokens().iter().map(|token| (token.alias(), tokens::to_text(token))));
    }
    request["am-container-spec"]["credentials"] = credentials;
    Ok(())
}
