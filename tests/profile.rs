//! `howdah job -profile`. Sleeps make each ill last, however fast or loaded the machine is.

mod support;

use serde_json::Value;
use support::Sandbox;

fn with_lines(count: usize, key: impl Fn(usize) -> String) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", (0..count).map(|n| format!("{}\t{n:090}\n", key(n))).collect::<String>());
    sandbox
}

fn spread(n: usize) -> String {
    format!("k{}", n * 7919 % 1_000_003)
}

fn profile_after(sandbox: &Sandbox, line: &str) -> Value {
    sandbox.ok(&format!("{line} -D howdah.threads=4"));
    serde_json::from_str(&sandbox.ok("job -profile last --json").stdout).unwrap()
}

fn ills(profile: &Value) -> Vec<&str> {
    profile["advice"].as_array().unwrap().iter().map(|own| own["ill"].as_str().unwrap()).collect()
}

/// The text of the advice for `ill`, from `start` up to `end`.
fn advised(profile: &Value, ill: &str, start: &str, end: &str) -> String {
    let advice = profile["advice"].as_array().unwrap().iter().find(|own| own["ill"] == ill);
    let text = advice.unwrap_or_else(|| panic!("no {ill} in {profile:#}"))["text"].as_str().unwrap();
    let from = &text[text.find(start).unwrap()..];
    from[..from.rfind(end).unwrap()].into()
}

fn spent(profile: &Value, on: &str) -> f64 {
    let row = profile["times"].as_array().unwrap().iter().find(|own| own["on"] == on);
    row.map_or(0.0, |row| row["wall_millis"].as_f64().unwrap())
}

#[test]
fn a_healthy_job_gets_no_advice_and_its_times_add_up() {
    let sandbox = with_lines(4000, spread);
    let profile = profile_after(
        &sandbox,
        "mr in -o out --map 'sleep 1; cat' --group-by 1 --reduce 'sleep 1; cat' --parts 4 -D mapreduce.job.maps=4",
    );
    assert!(ills(&profile).is_empty() && profile["keys"] == serde_json::json!([]), "{profile:#}");
    let sum: f64 =
        profile["times"].as_array().unwrap().iter().map(|own| own["wall_millis"].as_f64().unwrap()).sum();
    assert!(
        (sum - profile["millis"].as_f64().unwrap()).abs() < 1.0 && spent(&profile, "your code") > 1900.0,
        "{profile:#}"
    );
    sandbox.ok("job -profile last").prints(&["your code", "m_00000", "r_00000", "nothing to change"]);
}

#[test]
fn one_reducer_with_idle_cores_is_named() {
    let (sandbox, job) =
        (with_lines(4000, spread), "streaming -input in -mapper cat -reducer \"sh -c 'sleep 2; cat'\"");
    let option = advised(&profile_after(&sandbox, &format!("{job} -output one")), "few-reducers", "-D ", ".");
    assert!(ills(&profile_after(&sandbox, &format!("{job} -output more {option}"))).is_empty());
    assert_eq!(sandbox.names("more").len(), 1 + 4);
}

#[test]
fn a_file_that_cannot_be_split_is_named() {
    let (sandbox, job) = (with_lines(4000, spread), "mr --map 'sleep 2; cat' -D mapreduce.job.maps=4");
    sandbox.ok("mr in --compress gzip --parts 1 -o packed");
    let before = profile_after(&sandbox, &format!("{job} packed -o before"));
    let command = advised(&before, "uncut-file", "mr FILE", "`");
    sandbox.ok(&command.replace("FILE", "packed").replace("FOLDER", "many"));
    assert!(ills(&profile_after(&sandbox, &format!("{job} many -o after"))).is_empty());
    assert!(sandbox.names("after").len() > 1 + 2);
}

#[test]
fn a_combiner_is_advised_where_it_would_shrink_the_shuffle() {
    let sandbox = with_lines(20_000, |n| format!("k{}", n % 200));
    let job = "streaming -input in -mapper 'cut -f1' -reducer \"sh -c 'sleep 2; uniq'\" -numReduceTasks 4";
    let shuffled = || {
        sandbox.ok("job -status last").stdout.split("Reduce input records=").nth(1).unwrap()[..4].to_owned()
    };
    let option = advised(
        &profile_after(&sandbox, &format!("{job} -output before")),
        "no-combiner",
        "-combiner",
        "` to streaming",
    );
    assert!(
        ills(&profile_after(&sandbox, &format!("{job} -output after {}", option.replace("CMD", "uniq"))))
            .is_empty()
    );
    assert_eq!(
        (shuffled().as_str(), sandbox.read("before/part-00000")),
        ("200\n", sandbox.read("after/part-00000"))
    );
}

#[test]
fn a_budget_that_forces_extra_passes_is_named() {
    let sandbox = with_lines(600_000, spread);
    let option = advised(
        &profile_after(&sandbox, "run sort in before -D howdah.memory=1m"),
        "extra-passes",
        "-D ",
        ".",
    );
    assert_eq!(spent(&profile_after(&sandbox, &format!("run sort in after {option}")), "extra passes"), 0.0);
}

#[test]
fn a_hot_key_is_named_with_its_share_and_stays_text() {
    let key = format!("\x1b[31m<b>{}", "é".repeat(100));
    let sandbox = with_lines(20_000, |n| if n % 2 == 0 { key.clone() } else { spread(n) });
    sandbox.script("reduce", "if grep -q é; then sleep 2; fi; echo done; cat >/dev/null");
    let profile = profile_after(
        &sandbox,
        "streaming -input in -output out -mapper cat -reducer ./reduce -numReduceTasks 4",
    );
    let (shown, share) = (profile["keys"][0][0].as_str().unwrap(), profile["keys"][0][1].as_f64().unwrap());
    assert!(ills(&profile).contains(&"hot-key") && (0.4..0.6).contains(&share), "{profile:#}");
    assert!(shown.starts_with(&format!("\\u{{1b}}[31m<b>{}… #", "é".repeat(52))), "{shown}");
}

#[test]
fn a_whole_order_cuts_within_a_hot_key_and_stays_stable() {
    // The hot key lies in the first half alone, so even slices of the input would not do.
    let sandbox = with_lines(400_000, |n| if n < 200_000 { "k5".into() } else { spread(n) });
    let input = sandbox.read("in");
    let mut expected: Vec<_> = input.split_inclusive('\n').collect();
    expected.sort_by_key(|line| line.split('\t').next());
    for job in ["mr in --sort-by 1 -o out", "run sort in out -overwrite"] {
        let profile = profile_after(&sandbox, &format!("{job} -D mapreduce.job.reduces=32"));
        assert!(profile["reducer_skew"].as_f64().unwrap() < 2.0, "{job}: {profile:#}");
        assert!(sandbox.files("out").into_values().flatten().eq(expected.concat().bytes()), "{job}");
    }
}

#[test]
fn a_reducer_sees_all_of_a_hot_key() {
    let sandbox = with_lines(100_000, |n| if n % 2 == 0 { "hot".into() } else { spread(n) });
    sandbox.ok("mr in --sort-by 1 --reduce 'cut -f1 | uniq -c' --parts 4").prints(&["50000 hot\n"]);
}

#[test]
fn nothing_is_advised_that_would_change_the_result_or_not_help() {
    let sandbox = with_lines(20_000, spread);
    for options in
        ["--sort-by 1 --reduce 'sleep 1; wc -l'", "--group-by 1 --reduce 'sleep 1; grep 999' --limit 3"]
    {
        assert_eq!(ills(&profile_after(&sandbox, &format!("mr in {options}"))), [""; 0], "{options}");
    }
}

#[test]
fn keys_with_one_long_front_are_told_apart() {
    let sandbox = with_lines(20_000, |n| format!("{}{}", "p".repeat(70), n % 4));
    let profile = profile_after(&sandbox, "mr in --group-by 1 -o out");
    assert_eq!(profile["keys"].as_array().unwrap().len(), 4, "{profile:#}");
}

#[test]
fn the_part_of_a_heavy_group_gets_few_others() {
    let sandbox = with_lines(100_000, |n| if n % 4 == 0 { "hot".into() } else { spread(n) });
    let profile = profile_after(&sandbox, "mr in --group-by 1 --parts 4 -o out");
    assert!(profile["reducer_skew"].as_f64().unwrap() < 1.5 && profile["keys"][0][0] == "hot", "{profile:#}");
    let holders =
        sandbox.files("out").into_values().filter(|part| String::from_utf8_lossy(part).contains("hot\t"));
    assert_eq!(holders.count(), 1);
}

#[test]
fn a_flow_is_explained_step_by_step_while_it_runs_and_after() {
    let sandbox = with_lines(4000, spread);
    let steps = "[steps.first]\ninput = 'in'\nsort-by = 1\n\
                 [steps.slow]\ninput = '@first'\ngroup-by = 1\nparts = 1\noutput = 'out'\n\
                 reduce = 'until [ -e gate ]; do sleep 0.1; done; cat'\n";
    sandbox.write("flow.toml", steps.replace("gate", "ga\"\"te"));
    let mut flow = sandbox.command("flow flow.toml -D howdah.threads=4").spawn().unwrap();
    let shown = || sandbox.run("job -profile last").stdout;
    support::eventually("the running step is explained", || shown().contains("Step slow: One reducer"));
    assert!(shown().contains("still running"), "{}", shown());
    sandbox.write("gate", "");
    assert!(flow.wait().unwrap().success());
    sandbox.ok("job -profile last").prints(&["first → slow", "Step first: job_", "Step slow: One reducer"]);
}

#[cfg(feature = "tracker")]
#[test]
fn a_page_replaces_only_a_page() {
    let sandbox = with_lines(10, spread);
    sandbox.ok("run wordcount in out -D mapreduce.job.name=</script>");
    sandbox.ok("job -profile last --html page.html");
    sandbox.ok("job -profile last --html page.html");
    assert_eq!(sandbox.read("page.html").matches("</script>").count(), 3);
    sandbox.run("job -profile last --html in").exits(5).says(&["in exists", "-overwrite"]);
}
