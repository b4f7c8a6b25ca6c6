//! Each limit of a flow, at it and just past it.

use crate::{lines, project};

fn one_step(name: &str, map: &str) -> String {
    format!("[steps.{name}]\ninput = 'in/a'\nmap = '{map}'\noutput = 'out'\n")
}

#[test]
fn a_file_or_a_name_that_is_too_long_is_refused() {
    let flow = one_step(&"n".repeat(100), "cat");
    let padded = |len: usize| format!("{flow}#{}", " ".repeat(len - flow.len() - 1));
    project(&padded(16 << 20)).ok("flow flow.toml --dry-run");
    project(&padded((16 << 20) + 1)).run("flow flow.toml").exits(1).says(&["16 MiB"]);
    project(&one_step(&"n".repeat(101), "cat")).run("flow flow.toml").exits(1).says(&["100"]);
}

#[test]
fn a_seventeenth_command_starts_a_job_of_its_own() {
    for commands in [16, 17] {
        let mut flow = "[steps.s1]\ninput = 'in/a'\nmap = 'cat'\n".to_owned();
        for step in 2..=commands {
            flow += &format!("[steps.s{step}]\ninput = '@s{}'\nmap = 'sed s/$/./'\n", step - 1);
        }
        let sandbox = project(&(flow + "output = 'out'"));
        assert_eq!(sandbox.ok("flow flow.toml --dry-run").stdout.matches("runs inside").count(), 15);
        sandbox.ok("flow flow.toml");
        assert_eq!(lines(&sandbox, "out"), format!("a{0}, x{0}", ".".repeat(commands - 1)));
    }
}

#[test]
fn code_that_is_not_searched_whole_is_warned_of() {
    let sandbox = project(&one_step("a", "python3 map.py"));
    let is_warned = || sandbox.ok("flow flow.toml --dry-run").stderr.contains("`depends`");
    sandbox.write("map.py", "#".repeat(1 << 20));
    assert!(!is_warned());
    sandbox.write("map.py", "#".repeat((1 << 20) + 1));
    assert!(is_warned());

    sandbox.write("map.py", "import vendored");
    let add = |modules: std::ops::Range<u32>| {
        modules.for_each(|n| _ = sandbox.write(&format!("vendored/m{n}.py"), ""))
    };
    add(0..1990);
    assert!(!is_warned());
    add(1990..2001);
    assert!(is_warned());
}
