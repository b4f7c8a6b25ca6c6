//! A wrong flow is refused before anything runs, with its line.

use crate::{TWO_STEPS, project, take_ran};

#[test]
fn each_mistake_is_named_with_its_line() {
    // The text starts on line 11.
    let cases = [
        ("[steps.x]\ninput = '@x'", "flow.toml:12: step x: the steps form a cycle: x reads x"),
        (
            "[steps.x]\ninput = '@y'\n[steps.y]\ninput = ['in',\n'@x']",
            "flow.toml:15: step y: the steps form a cycle: x reads y reads x",
        ),
        (
            "[steps.x]\ninput = '@claen'",
            "flow.toml:12: step x: there is no step `claen`; did you mean `clean`?",
        ),
        (
            "[steps.x]\ninput = 'in'\ngroup_by = 1",
            "flow.toml:13: step x: there is no key `group_by`; did you mean `group-by`?",
        ),
        ("[step.x]", "flow.toml:11: there is no key `step`; did you mean `steps`?"),
        ("[steps.x]\ninput = [{ path = 'in', mpa = 'cat' }]", "flow.toml:12: there is no key `mpa`"),
        ("[steps.x]\ninput = 'in'\noutput = './out/'", "flow.toml:13: step x: step count also writes"),
        ("[steps.x]\ninput = 'in'\noutput = 'out/below'", "flow.toml:13: step x: its output"),
        ("[steps.x]\ninput = 'out'", "flow.toml:11: step x: its input out overlaps the output of step count"),
        ("[steps.x]\ninput = 'in'\nparts = 0", "flow.toml:13: invalid value '0'"),
        ("[steps.x]\ninput = 'in'\nmap = ['a', 'b']", "flow.toml:13: `map` takes one text"),
        ("[steps.x]\ninput = 'in'\nper-file = 'yes'", "flow.toml:13: `per-file` is true or false"),
        (
            "[steps.x]\ninput = 'in'\ncombine = 'cat'",
            "flow.toml:11: step x: the following required arguments",
        ),
        ("[steps.x]\nmap = 'cat'", "flow.toml:11: step x: it needs an input"),
        ("[steps.x]\ninput = 'in'\njob = 'wordcuont'", "flow.toml:11: step x: "),
        (
            "[steps.x]\ninput = 'in'\njob = 'sort'\nmap = 'cat'",
            "flow.toml:11: step x: with `job`: there is no key `map`",
        ),
        ("[steps.x]\ninput = 'in'\nto = 'parqet'", "flow.toml:11: step x: "),
        ("[steps.x]\ninput = '-'", "flow.toml:12: step x: an input must be a path"),
        ("[steps.'a b']\ninput = 'in'", "flow.toml:11: step a b: `a b` cannot be a step's name"),
        ("[steps.x]\ninput = 'in'\nconf.db.password = 'x'", "give the secret on the command line"),
        (
            "[steps.x]\ninput = 'in'\njob = 'streaming'\narguments = ['-cmdenv', 'API_TOKEN=x']",
            "give the secret",
        ),
        ("[steps.x]\ninput = 'in'\nlimit = 1\nparts = 2", "flow.toml:11: step x: --limit writes one part"),
        (
            "[steps.x]\ninput = ['in', { path = 'in', map = 'cat' }]\nsort-by = 1\nparts = 2",
            "flow.toml:11: step x: inputs of several kinds",
        ),
        (
            "[steps.x]\ninput = 'in'\ndepends = '@clean'",
            "flow.toml:11: step x: it depends on step clean, which has no output",
        ),
        (
            "[steps.x]\ninput = 'in'\ndepends = 'x/list'\noutput = 'x'",
            "its code reads x/list, which step x writes to",
        ),
        ("[steps.x]\ninput = 'in'\nmap = ''", "flow.toml:13: `map` is empty"),
        ("[steps.clean]", "flow.toml:11: duplicate key"),
        ("[steps.x]\ninput = in", "flow.toml:12: "),
    ];
    for (text, message) in cases {
        let sandbox = project(&format!("{TWO_STEPS}{text}"));
        sandbox.run("flow flow.toml").exits(1).says(&[message]);
        assert_eq!(take_ran(&sandbox), "", "{text}");
    }
    let sandbox = project(&format!("{TWO_STEPS}[steps.x]\ninput = 'count'"));
    sandbox.run("flow flow.toml").exits(5).says(&["count does not exist", "write \"@count\""]);
    let sandbox = project(&format!("{TWO_STEPS}[steps.x]\ninput = 'nowhere'"));
    sandbox
        .run("flow flow.toml")
        .exits(5)
        .says(&["flow.toml:11: step x: the input ", "nowhere does not exist"]);
    sandbox.run("flow flow.toml cuont").exits(1).says(&["did you mean `count`?"]);
    sandbox.run("flow flow.toml --force nothing").exits(1).says(&["there is no step `nothing`"]);
    assert_eq!(take_ran(&sandbox), "");
}

#[test]
fn a_file_from_windows_is_read_like_any_other() {
    let flow = TWO_STEPS.replace("\"./task.sh count | uniq -c\"", "'''\nuniq -c\n'''");
    let sandbox = project(&format!("\u{feff}{}", flow.replace('\n', "\r\n")));
    sandbox.ok("flow flow.toml");
    assert_eq!(crate::lines(&sandbox, "out"), "1 a, 1 b, 1 c, 3 x");
}

#[test]
fn a_dry_run_writes_nothing() {
    let sandbox = project(TWO_STEPS);
    let drawing = sandbox.ok("flow flow.toml --dry-run --force clean").stdout;
    assert_eq!(
        drawing,
        "count → out  will run: it has not run before\n└─ clean     runs inside count\n   └─ in\n"
    );
    assert!(!sandbox.beside("home").exists() && sandbox.names("") == ["flow.toml", "in", "task.sh"]);
}

#[test]
fn too_many_steps_are_refused() {
    let steps: String = (0..2001).map(|number| format!("[steps.s{number}]\ninput = 'in'\n")).collect();
    project(&steps).run("flow flow.toml").exits(1).says(&["2001 steps; the most is 2000"]);
}
