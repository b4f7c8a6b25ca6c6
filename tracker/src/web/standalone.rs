//! A job's page as one file: the tracker's own assets, and the answers that it would give.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use howdah_core::job::{JobClient, JobId};
use howdah_core::{Context, Result, ResultExt, bail, keys};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::source::Local;
use super::{ASSETS, views};

/// A file that starts so may be replaced.
const START: &str = "<!doctype html>\n<!-- A job's page, by howdah job -profile. -->\n";
const POLICY: &str = "default-src 'none'; script-src data: 'unsafe-inline'; style-src data:; img-src data:; base-uri 'none'; \
                      require-trusted-types-for 'script'";

/// Writes the page of a job, as it stands now, into `file`.
pub fn write_job_page(context: &Context, client: &JobClient, id: &JobId, file: &Path) -> Result<()> {
    let source = Local { context: context.clone(), client: client.clone() };
    let mut job = views::job(&source, id)?;
    job["may_kill"] = false.into();
    let address = context.conf().get(keys::TRACKER)?.filter(|address| address != "local");
    let answers = json!({
        "id": id,
        "overview": { "address": address },
        "job": job,
        "events": views::events(&source, id, 0)?,
        "profile": views::profile(&source, id)?,
        "counters": views::counters(&source, id)?,
        "logs": views::logs(&source, id)?,
        // A runner need not keep it.
        "conf": views::conf(&source, id).unwrap_or(json!([])),
    });
    let mut front = Vec::new();
    match File::open(file).and_then(|old| old.take(START.len() as u64).read_to_end(&mut front)) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error).context(|| file.display()),
        Ok(1..) if front != START.as_bytes() && !context.conf().flag(keys::OUTPUT_OVERWRITE, false)? => {
            bail!(
                AlreadyExists,
                "{} exists, and is no page of a job; remove it, or add -overwrite",
                file.display()
            )
        }
        _ => {}
    }
    File::create(file).and_then(|mut new| new.write_all(page(&answers).as_bytes())).context(|| file.display())
}

fn page(answers: &Value) -> String {
    let (mut page, mut imports) = (String::new(), Map::new());
    for &(path, kind, content) in ASSETS {
        let name = path.trim_start_matches('/');
        // A module with no address of its own can import others only by name.
        let content = content.replace("from \"./", "from \"");
        let address =
            format!("data:{},{}", kind.replace(' ', ""), utf8_percent_encode(&content, NON_ALPHANUMERIC));
        match name {
            "index.html" => page = content,
            _ if page.contains(&format!("\"{name}\"")) => {
                page = page.replace(&format!("\"{name}\""), &format!("\"{address}\""))
            }
            _ => drop(imports.insert(name.into(), address.into())),
        }
    }
    let head = format!(
        "<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\" />\n\
         <script type=\"importmap\">{}</script>\n\
         <script type=\"application/json\" id=\"answers\">{}</script>\n<title>",
        json!({ "imports": imports }),
        // So nothing that a user wrote can end the element.
        answers.to_string().replace('<', "\\u003c")
    );
    START.to_owned() + &page.trim_start_matches("<!doctype html>\n").replacen("<title>", &head, 1)
}
