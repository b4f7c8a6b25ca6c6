//! What runs again after each kind of change, and what does not.

use crate::support::Ran;
use crate::{TWO_STEPS, edit, lines, project, remove, rewrite_unseen, run, take_ran};

const ALL: &str = "clean:a clean:b clean:c count";

#[test]
fn only_a_new_or_changed_file_is_mapped_again() {
    let sandbox = project(TWO_STEPS);
    assert_eq!(run(&sandbox, ""), ALL);
    assert_eq!(run(&sandbox, ""), "");
    sandbox
        .write("in/d", "d\n")
        .ok("flow flow.toml --dry-run")
        .prints(&["will run: 1 new file of 4", "runs inside count"]);
    assert_eq!(run(&sandbox, ""), "clean:d count");
    rewrite_unseen(&sandbox.path("in/a"), |bytes| bytes[0] = b'e');
    remove(&sandbox, "in/b");
    sandbox.ok("flow flow.toml --dry-run").prints(&["1 changed and 1 removed files of 3"]);
    assert_eq!(run(&sandbox, ""), "clean:e count");
    assert_eq!(lines(&sandbox, "out"), "1 c, 1 d, 1 e, 2 x");
    sandbox.assert_tidy();
}

#[test]
fn among_many_files_a_new_one_changes_one_task() {
    let sandbox = project(TWO_STEPS);
    (0..600).for_each(|number| _ = sandbox.write(&format!("in/{number}0"), format!("{number}\n")));
    let tasks = run(&sandbox, "").split(' ').count();
    assert!((100..260).contains(&tasks), "{tasks}");
    sandbox.write("in/3005", "new\n");
    // It may end a task, and so part its neighbours.
    assert!(run(&sandbox, "").split(' ').count() <= 3);
    assert_eq!(lines(&sandbox, "out").split(", ").count(), 605);
}

#[test]
fn a_change_to_a_later_command_keeps_the_output_of_the_earlier() {
    let sandbox = project(&TWO_STEPS.replace("group-by", "map = './task.sh second'\ngroup-by"));
    assert_eq!(run(&sandbox, ""), format!("{ALL} second second second"));
    edit(&sandbox, "flow.toml", "uniq -c", "uniq");
    assert_eq!(run(&sandbox, ""), "count");
    edit(&sandbox, "flow.toml", "second'", "third | tr x y'");
    assert_eq!(run(&sandbox, ""), "count third third third");
    assert_eq!(lines(&sandbox, "out"), "a, b, c, y");
}

#[test]
fn scripts_modules_settings_and_variables_are_code() {
    let flow = "[steps.only]\ninput = 'in/a'\nmap = 'python3 main.py'\ndepends = 'data'\nenv = ['UNNAMED']\noutput = 'out'";
    let sandbox = project(flow);
    let main = "import os, sys\nfrom lib.deep import word\nsys.stdin.read()\n\
                print(word, open('data/' + 'list').read(), *map(os.getenv, ['NAMED', 'UN' + 'NAMED', 'my_key']))\n";
    sandbox.write("main.py", main).write("lib/deep.py", "word = 'one'").write("data/list", "two");
    let (mut variables, mut options) = (vec![("PYTHONDONTWRITEBYTECODE", "1")], "");
    let check = |variables: &[(&str, &str)], options: &str, reason: &str, wanted: &str| {
        let mut command = sandbox.command(&format!("flow flow.toml {options}"));
        Ran::of(command.envs(variables.iter().copied())).exits(0).prints(&[reason]);
        assert_eq!(lines(&sandbox, "out"), wanted);
    };
    check(&variables, options, "it has not run before", "one two None None None");
    sandbox.write("main.py", main);
    variables.push(("UNRELATED", "1"));
    check(&variables, "-D howdah.threads=1", "up to date", "one two None None None");
    rewrite_unseen(&sandbox.path("lib/deep.py"), |bytes| bytes[8] = b'O');
    check(&variables, options, "lib/deep.py changed", "One two None None None");
    sandbox.write("data/list", "Two");
    check(&variables, options, "data changed", "One Two None None None");
    variables.push(("NAMED", "3"));
    check(&variables, options, "$NAMED changed", "One Two 3 None None");
    variables.push(("UNNAMED", "4"));
    check(&variables, options, "$UNNAMED changed", "One Two 3 4 None");
    options = "-D my.key=5";
    check(&variables, options, "the setting my.key changed", "One Two 3 4 5");
}

#[test]
fn a_forced_step_runs_with_all_that_read_it_even_in_a_later_run() {
    let sandbox = project(&format!(
        "{TWO_STEPS}[steps.top]\ninput = '@count'\nreduce = './task.sh top'\noutput = 'top'"
    ));
    run(&sandbox, "");
    assert_eq!(run(&sandbox, "count --force clean"), ALL);
    assert_eq!(run(&sandbox, ""), "top");
    assert_eq!(run(&sandbox, ""), "");
}

#[test]
fn input_that_changes_under_a_step_is_not_taken_for_the_old() {
    let sandbox = project(TWO_STEPS);
    sandbox.write("hold-count", "");
    std::thread::scope(|scope| {
        let running = scope.spawn(|| sandbox.ok("flow flow.toml"));
        crate::support::eventually("the reducer starts", || {
            sandbox.path("ran").exists() && sandbox.read("ran").contains("count")
        });
        let script = sandbox.read("task.sh");
        // The edit is taken back, and a task may have seen it.
        sandbox.write("task.sh", format!("{script}#\n")).write("task.sh", script);
        remove(&sandbox, "hold-count");
        running.join().unwrap().says(&["step count: task.sh changed while the step ran"]);
    });
    take_ran(&sandbox);
    assert_eq!(run(&sandbox, ""), ALL);
}

#[test]
fn a_field_that_no_record_has_fails_with_kept_map_output_too() {
    let sandbox =
        project("[steps.only]\ninput = 'rows'\ncolumns = 'a,b'\nmap = './task.sh map'\noutput = 'out'");
    sandbox.write("rows/1.jsonl", "{\"a\":1,\"b\":2}\n").write("rows/2.jsonl", "{\"a\":3}\n");
    run(&sandbox, "");
    sandbox.write("rows/3.jsonl", "{\"a\":4}\n");
    assert_eq!(run(&sandbox, ""), "map");
    remove(&sandbox, "rows/1.jsonl");
    sandbox.run("flow flow.toml").exits(1).says(&["no record has the field `b`"]);
}

#[test]
fn a_mapper_with_side_files_or_a_limit_leaves_no_piece() {
    let side = r#"cat; echo x > "${mapreduce_task_output_dir#file:}/side-$mapreduce_task_partition""#;
    let sandbox = project(&format!("[steps.only]\ninput = 'in'\nmap = '''{side}'''\noutput = 'out'"));
    run(&sandbox, "");
    sandbox.write("in/d", "d\n").ok("flow flow.toml");
    assert_eq!(sandbox.names("out").iter().filter(|name| name.starts_with("side-")).count(), 4);

    sandbox
        .write(
            "flow.toml",
            "[steps.only]\ninput = 'in/a'\nmap = 'cat; seq 200000'\nlimit = 1\noutput = 'out'",
        )
        .ok("flow flow.toml");
    edit(&sandbox, "flow.toml", "limit = 1\n", "");
    sandbox.ok("flow flow.toml");
    assert_eq!(sandbox.read("out/part-00000").lines().count(), 200_002);
}

#[test]
fn mr_reuses_a_result_and_map_output() {
    let sandbox = project("");
    let line = "mr in --reuse --map './task.sh map show' --sort-by 1";
    assert_eq!(sandbox.ok(line).stdout, "a\nb\nc\nx\nx\nx\n");
    assert_eq!(sandbox.ok(line).stdout, "a\nb\nc\nx\nx\nx\n");
    assert_eq!(take_ran(&sandbox), "map:a map:b map:c");
    sandbox.write("in/d", "d\n").ok(&format!("{line} -o out"));
    sandbox.ok(&format!("{line} -o out --dry-run")).prints(&["up to date"]);
    sandbox.write("in/e", "e\n").ok(&format!("{line} -o out"));
    assert_eq!(
        (take_ran(&sandbox), lines(&sandbox, "out")),
        ("map:d map:e".into(), "a, b, c, d, e, x, x, x".into())
    );
    sandbox.ok(&format!("{line} -o out --force --depends flow.toml --env HOME"));
    assert_eq!(take_ran(&sandbox).split(' ').count(), 5);
    sandbox.run("mr in/a --reuse -o out").exits(5).says(&["belongs to step mr of howdah mr --reuse file:"]);
    sandbox.ok("mr in -o theirs");
    sandbox.run(&format!("{line} -o theirs")).exits(5).says(&["did not write it"]);
    sandbox.run("mr --reuse --sort-by 1").exits(1).says(&["needs files"]);
}

#[test]
fn a_limit_of_nothing_leaves_no_empty_piece() {
    let sandbox = project("");
    assert_eq!(sandbox.ok("mr in/a --reuse --map cat --limit 0").stdout, "");
    assert_eq!(sandbox.ok("mr in/a --reuse --map cat").stdout, "a\nx\n");
}

#[test]
fn a_reader_runs_again_when_its_sources_folder_names_another_value() {
    let sandbox = project(
        "[steps.rows]\ninput = 'rows'\nto = 'jsonl'\noutput = 'day=1'\n[steps.days]\ninput = '@rows'\nmap = 'echo ${mapreduce_map_input_file%/*} | tail -c 6; cat >&2'\noutput = 'out'",
    );
    sandbox.write("rows/1.jsonl", "{\"a\":1}\n").ok("flow flow.toml");
    edit(&sandbox, "flow.toml", "day=1", "day=2");
    run(&sandbox, "");
    assert_eq!(lines(&sandbox, "out"), "day=2");
}

#[test]
fn a_typed_mappers_output_is_reused_too() {
    let sandbox = project("[steps.words]\ninput = 'in'\njob = 'wordcount'\noutput = 'out'");
    run(&sandbox, "");
    sandbox.write("in/d", "x\n").ok("flow flow.toml");
    assert_eq!(sandbox.ok("job -counter last 'words: Reuse' 'Map outputs that were kept'").stdout, "3\n");
    assert_eq!(lines(&sandbox, "out"), "a 1, b 1, c 1, x 4");
}
