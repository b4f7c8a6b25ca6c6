//! Opens what `tests/fixtures/make` has made, and holds today's binary to the answers of the one that stored it.

use std::fs;

use howdah::Owner;
use serde_json::Value;

use crate::support::{Ran, Sandbox, files_below};

/// Where the jobs ran.
pub const ROOT: &str = "/fixture/";
/// The jobs' secret, which is never kept.
const SECRET: &str = "-D own.secret.key=sesame";

/// Unpacks a fixture as if its jobs had run in the sandbox, on this machine, before its last boot.
pub fn unpack(name: &str) -> Sandbox {
    unpack_archive(&format!("0.1.0/{name}"))
}

/// The same for a fixture of a later format.
pub fn unpack_archive(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let root = sandbox.beside("");
    let archive = format!("{}/tests/fixtures/{name}.tar.gz", env!("CARGO_MANIFEST_DIR"));
    Ran::of(sandbox.program("tar").args(["--no-same-owner", "-xzf", &archive, "-C"]).arg(&root)).exits(0);
    let owner = Owner::current().to_string();
    let rebooted = format!("p1-{}-0-", owner.split('-').nth(1).unwrap());
    let machine = note(&sandbox, "machine");
    for (name, bytes) in files_below(&root) {
        let Ok(text) = str::from_utf8(&bytes) else { continue };
        // Hadoop's files of splits give each path's length.
        if name.extension().is_some_and(|ending| ending == "split") {
            continue;
        }
        let moved = text.replace(ROOT, root.to_str().unwrap());
        let moved = machine.lines().fold(moved, |text, machine| text.replace(machine, &rebooted));
        if moved != text {
            let path = root.join(name);
            let modified = path.metadata().unwrap().modified().unwrap();
            fs::write(&path, moved).unwrap();
            fs::File::open(&path).unwrap().set_modified(modified).unwrap();
        }
    }
    sandbox
}

pub fn note(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.beside(name)).unwrap().trim().into()
}

pub fn id_of(sandbox: &Sandbox, job: &str) -> String {
    note(sandbox, &format!("ids/{job}"))
}

/// Asks each recorded question again through `ask`. Gives how many there were.
pub fn assert_same_answers(sandbox: &Sandbox, ask: impl Fn(&str) -> Ran) -> usize {
    let answers = files_below(&sandbox.beside("answers"));
    for recorded in answers.values() {
        assert_same_answer(sandbox, str::from_utf8(recorded).unwrap(), &ask);
    }
    answers.len()
}

/// `recorded` is a command line, and then what it printed.
pub fn assert_same_answer(sandbox: &Sandbox, recorded: &str, ask: impl Fn(&str) -> Ran) {
    let (question, then) = recorded.split_once('\n').unwrap();
    let now = ask(question).exits(0).stdout;
    if !question.contains("--json") {
        return assert_eq!(now, then, "{question}");
    }
    // Paths in a database are not moved.
    let parse = |text: &str| -> Value {
        serde_json::from_str(&text.replace(sandbox.beside("").to_str().unwrap(), ROOT)).unwrap()
    };
    assert_holds(&parse(&now), &parse(then), question, note(sandbox, "taken").parse().unwrap());
}

/// An answer may have gained fields, and must have lost or changed none.
fn assert_holds(now: &Value, then: &Value, place: &str, taken: u64) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            // The size of a staging folder follows the length of the sandbox's path.
            for (key, then) in then.iter().filter(|(key, _)| *key != "bytes") {
                let place = format!("{place} / {key}");
                assert_holds(now.get(key).unwrap_or_else(|| panic!("{place} is gone")), then, &place, taken);
            }
        }
        (Value::Array(now), Value::Array(then)) => {
            assert_eq!(now.len(), then.len(), "{place}\nnow: {now:?}\nthen: {then:?}");
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_holds(now, then, &format!("{place} / {index}"), taken);
            }
        }
        // A time that was not stored, but read off the clock by whoever asked.
        (Value::Number(_), Value::Number(then)) if then.as_u64() >= Some(taken) => {}
        _ => assert_eq!(now, then, "{place}"),
    }
}

/// A job whose work is kept.
pub struct Kept {
    pub name: &'static str,
    pub options: &'static str,
    /// The tasks that had not finished.
    pub left: &'static str,
}

/// The kept jobs that `tests/fixtures/make` leaves on each runner that can resume.
pub const KEPT: [Kept; 4] = [
    Kept { name: "reducing", options: "", left: "r2" },
    Kept { name: "wide", options: "", left: "r17 r18 r19" },
    Kept { name: "maps-only", options: "", left: "m2 m3" },
    Kept { name: "again", options: "", left: "r1 r2" },
];

impl Kept {
    /// Asserts that only what was left runs, and that the job ends as one that never stopped.
    pub fn assert_resumes(&self, sandbox: &Sandbox) {
        let id = id_of(sandbox, self.name);
        let resumed = sandbox.ok(&format!("resume {id} {SECRET} {}", self.options));

        let attempts = sandbox.names("../ran");
        let tasks: Vec<&str> = attempts.iter().map(|name| name.split_once('_').unwrap().0).collect();
        assert_eq!(tasks.join(" "), self.left, "{}: {resumed:?}", self.name);
        attempts.iter().for_each(|name| fs::remove_file(sandbox.beside("ran").join(name)).unwrap());
        assert_output_is_wanted(sandbox, self.name);

        let status = sandbox.ok(&format!("job -status {id} --json")).stdout;
        let status = serde_json::from_str::<Value>(&status).unwrap()["status"].take();
        assert_eq!(status["state"], "SUCCEEDED");
        let counter = |name: &str| sandbox.ok(&format!("job -counter {id} own {name}")).stdout;
        assert_eq!(resumed.counter("Map input records"), 400);
        assert_eq!(counter("maps"), "4\n");
        if status["profile"]["reduces"] != 0 {
            assert_eq!(resumed.counter("Reduce input records"), 400);
            assert_eq!(counter("reduces").trim(), status["profile"]["reduces"].to_string());
        }
        let first = &tasks[0];
        sandbox.ok(&format!("job -logs {id}")).prints(&[&format!("{first} says hello")]);
        assert!(!sandbox.ok("resume").stdout.contains(&id));
    }
}

/// The typed job's program is another now, so the user must vouch for its two finished maps.
pub fn assert_typed_job_resumes(sandbox: &Sandbox) {
    let id = id_of(sandbox, "typed");
    let resume = format!("resume {id} -D howdah.record.max-size=1m");
    sandbox.run(&resume).exits(1).says(&["--same-mapper"]);
    assert_eq!(sandbox.ok(&format!("{resume} --same-mapper")).counter("Map input records"), 401);
    assert_output_is_wanted(sandbox, "typed");
    let events = sandbox.ok(&format!("job -events {id}")).prints(&["m_000002_1"]).stdout;
    assert!(!events.contains("m_000000_1") && !events.contains("m_000001_1"), "{events}");
}

pub fn assert_output_is_wanted(sandbox: &Sandbox, name: &str) {
    let wanted = sandbox.files(&format!("../wanted/{name}"));
    assert!(wanted.len() > 2 && sandbox.files(name) == wanted, "{name} differs: {:?}", sandbox.names(name));
    assert!(!sandbox.path(&format!(".{name}.howdah")).exists());
}

/// Asserts that cleaning a kept job leaves nothing of its work.
pub fn assert_cleans(sandbox: &Sandbox, name: &str) {
    let id = id_of(sandbox, name);
    let work = || {
        let files = ["tmp", "work"].into_iter().flat_map(|area| files_below(&sandbox.beside(area)));
        files.filter(|(path, _)| path.to_str().unwrap().contains(&id)).count()
    };
    assert!(work() > 0);
    sandbox.ok(&format!("resume --clean {id}"));
    assert_eq!(work(), 0);
}
