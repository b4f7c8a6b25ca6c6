//! The kept results: their size, their privacy, and damage to them.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use crate::stopping::start;
use crate::support::{Sandbox, files_below};
use crate::{TWO_STEPS, lines, project, remove, run, take_ran};

const THREE_STEPS: &str = "[steps.sorted]\ninput = 'in'\nmap = './task.sh first'\nsort-by = 1\n\
    [steps.held]\ninput = 'in/a'\nreduce = './task.sh held'\n\
    [steps.last]\ninput = ['@sorted', '@held']\nreduce = 'cat'\noutput = 'out'";

fn listing(sandbox: &Sandbox) -> Value {
    serde_json::from_str::<Value>(&sandbox.ok("cache --json").stdout).unwrap()[0].take()
}

#[test]
fn pruning_spares_what_a_running_flow_needs() {
    let sandbox = project(THREE_STEPS);
    run(&sandbox, "sorted");
    sandbox.ok("mr in --reuse --sort-by 1:r");
    let mut child = start(sandbox.write("hold-held", ""), "", "held");
    sandbox.ok("cache").prints(&["in use", "sorted", "howdah mr --reuse"]);
    sandbox.ok("cache clear").prints(&["removed 1 result ", "running flows need 3"]);
    remove(&sandbox, "hold-held");
    assert!(child.wait().unwrap().success());
    assert_eq!(
        (take_ran(&sandbox), lines(&sandbox, "out")),
        ("held".into(), "a, b, c, x, x, x, a, x".into())
    );
    sandbox.ok("cache clear").prints(&["0 B left"]);
    assert_eq!(run(&sandbox, ""), "");
}

#[test]
fn the_least_recently_used_results_go_once_the_limit_is_passed() {
    let sandbox = project("");
    let keep = |word: &str| {
        sandbox.ok(&format!(
            "mr in/a --reuse --reduce './task.sh {word}; seq 1000' -D howdah.cache.max-size=9k"
        ));
        // Times of use are in milliseconds, and files get theirs from a slower clock.
        std::thread::sleep(std::time::Duration::from_millis(20));
    };
    ["one", "two", "one", "three", "one", "three", "two"].into_iter().for_each(keep);
    assert_eq!(take_ran(&sandbox), "one three two two");
    assert_eq!(listing(&sandbox)["results"].as_array().unwrap().len(), 2);
    sandbox.ok("cache prune --max-size 5k").prints(&["removed 1 result "]);
}

#[test]
fn a_cache_is_private_and_another_users_is_refused() {
    let sandbox = project(TWO_STEPS);
    run(&sandbox, "-D howdah.cache.dir=shared");
    let own = sandbox.path("shared").join(&sandbox.names("shared")[0]);
    assert_eq!(own.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    sandbox.ok("cache").prints(&[&format!("{}: 1 result", own.display())]);
    // Only root can give a folder away.
    if std::os::unix::fs::chown(&own, Some(65534), None).is_ok() {
        sandbox.run("flow flow.toml -D howdah.cache.dir=shared").exits(5).says(&["belongs to"]);
    }
}

/// A disk can spoil a file and leave its stamp, so the test writes the spoilt file's stamp into the seal.
#[test]
fn map_output_that_fails_its_checksum_is_made_again() {
    let sandbox = project(TWO_STEPS);
    run(&sandbox, "");
    let results = sandbox.beside("home/cache/results");
    let find = |name: &str| {
        results.join(files_below(&results).into_keys().find(|path| path.ends_with(name)).unwrap())
    };
    crate::rewrite_unseen(&find("0.0"), |bytes| bytes[30] ^= 1);
    let mut seal: Value = serde_json::from_slice(&std::fs::read(find("seal")).unwrap()).unwrap();
    let context =
        howdah::Context::new(howdah::Configuration::defaults(), howdah::Registry::linked().unwrap());
    let status = context.storage().status(&howdah::fs::FsPath::local(find("0.0")).unwrap()).unwrap();
    seal["content"]["files"]["0.0"] =
        howdah::block_on(context.file_system("file").unwrap().stamp(&status)).unwrap().unwrap().text.into();
    std::fs::write(find("seal"), seal.to_string()).unwrap();
    sandbox.write("in/d", "d\n").ok("flow flow.toml");
    sandbox.ok("job -list").prints(&["FAILED"]);
    assert_eq!(lines(&sandbox, "out"), "1 a, 1 b, 1 c, 1 d, 3 x");
}

#[test]
fn a_secret_changes_a_result_and_is_stored_nowhere() {
    let sandbox = project("[steps.only]\ninput = 'in/a'\nmap = 'cat; echo ${#API_TOKEN}'\noutput = 'out'");
    for secret in ["hunter2", "hunter2-longer"] {
        run(&sandbox, &format!("-D howdah.streaming.env.API_TOKEN={secret}"));
        assert_eq!(lines(&sandbox, "out"), format!("a, x, {}", secret.len()));
    }
    assert!(
        !files_below(&sandbox.beside("home"))
            .values()
            .any(|bytes| String::from_utf8_lossy(bytes).contains("hunter2"))
    );
}

#[test]
fn a_kept_result_that_is_changed_cut_short_or_unsealed_is_made_again() {
    let sandbox = project(
        "[steps.kept]\ninput = 'in/a'\nreduce = './task.sh kept'\n[steps.last]\ninput = '@kept'\noutput = 'out'",
    );
    let damages: [(_, fn(&Path)); 4] = [
        ("part-00000", |file| crate::rewrite_unseen(file, |bytes| bytes[0] = b'z')),
        ("part-00000", |file| std::fs::write(file, "a\n").unwrap()),
        ("part-00000", |file| std::fs::remove_file(file).unwrap()),
        ("seal", |file| std::fs::write(file, "{\"version\":1,").unwrap()),
    ];
    for (name, damage) in damages {
        sandbox.ok("cache clear");
        run(&sandbox, "kept");
        let results = sandbox.beside("home/cache/results");
        damage(&results.join(files_below(&results).into_keys().find(|path| path.ends_with(name)).unwrap()));
        assert_eq!((run(&sandbox, "--force last"), lines(&sandbox, "out")), ("kept".into(), "a, x".into()));
    }
}
