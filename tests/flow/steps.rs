//! What steps compute, and how they share the machine.

use crate::support::mr::events;
use crate::{TWO_STEPS, edit, lines, project, run};

#[test]
fn a_flow_gives_what_separate_jobs_give() {
    let sandbox = project("");
    crate::support::flow::run_script(&sandbox, &sandbox.path("far").display().to_string(), "", |line| {
        sandbox.run(line)
    });
}

#[test]
fn fusing_changes_no_byte() {
    let readers = [
        "map = 'rev'",
        "group-by = 'status'\nreduce = 'wc -l'",
        "sort-by = ['ts:r', 'user']\nparts = 3",
        "map = 'head -n 2; cat > /dev/null'\nto = 'parquet'",
        "group-by = 'user'\nto = 'csv'",
        "limit = 5",
    ];
    for (number, reader) in readers.iter().enumerate() {
        let first = "[steps.first]\ninput = 'rows'\nmap = 'grep -v 404'\n";
        let sandbox = project(&format!("{first}[steps.second]\ninput = '@first'\n{reader}\noutput = 'out'"));
        sandbox.write("rows/1.jsonl", events(300)).write("rows/2.jsonl", events(200));
        let is_fused = sandbox.ok("flow flow.toml").stdout.contains("runs inside second");
        let fused = sandbox.files("out");
        edit(&sandbox, "flow.toml", "map = 'grep", "output = 'between'\nmap = 'grep");
        sandbox.ok("flow flow.toml").prints(&["first → between"]);
        assert!(fused == sandbox.files("out") && is_fused == (number != 4), "{reader}");
    }
}

#[test]
fn a_step_that_only_maps_writes_a_part_for_each_task() {
    let sandbox = project("[steps.only]\ninput = 'in'\nmap = 'wc -l'\noutput = 'out'");
    run(&sandbox, "");
    assert_eq!(sandbox.names("out"), ["_SUCCESS", "part-00000", "part-00001", "part-00002"]);
}

#[test]
fn a_join_reads_each_input_in_its_own_way() {
    let sandbox = project(
        r#"[steps.join]
        input = [
            { path = "users.csv", columns = ["id", "name"], group-by = "id", tag = "user" },
            { path = "orders", from = "jsonl", columns = "user,item", group-by = "user", tag = "order" },
            { path = "in/a", map = "sed 's/$/\tmapped/'" },
        ]
        group-by = 1
        output = "out""#,
    );
    sandbox.write("users.csv", "name,id\r\n\"Lee, Ann\",a\r\nBo,b\r\n");
    sandbox.write("orders", "{\"item\":1,\"user\":\"b\"}\n{\"item\":2,\"user\":\"a\"}\n");
    run(&sandbox, "");
    assert_eq!(
        lines(&sandbox, "out"),
        "user a Lee, Ann, order a 2, a mapped, user b Bo, order b 1, x mapped"
    );
    sandbox
        .write("orders", "{\"item\":1,\"id\":\"b\"}\n")
        .run("flow flow.toml")
        .exits(1)
        .says(&["`order: user`"]);
}

#[test]
fn steps_run_side_by_side_on_the_same_cores() {
    let step = |name: &str, map: &str| {
        format!(
            "[steps.{name}]\ninput = '{}'\nmap = '''{map}'''\noutput = '{name}'\n",
            if map.contains("until") { "in/a" } else { "in" }
        )
    };
    let meet = |own, other| {
        step(own, &format!("cat; echo > met-{own}; until [ -e met-$(echo {other}) ]; do sleep 0.02; done"))
    };
    let sandbox = project(&(meet("left", "right") + &meet("right", "left")));
    run(&sandbox, "-D howdah.threads=2 -D mapreduce.task.timeout=100000");

    let alone = "mkdir core || exit 1; cat; sleep 0.02; rmdir core";
    sandbox.write("flow.toml", step("one", alone) + &step("two", alone) + &step("three", alone));
    run(&sandbox, "-D howdah.threads=1 -D mapreduce.map.maxattempts=1");
}

#[test]
fn a_step_is_asked_for_by_name_from_any_folder() {
    let sandbox = project(&format!(
        "{TWO_STEPS}[steps.other]\ninput = 'in/a'\nmap = './task.sh other'\noutput = 'other'"
    ));
    let mut command = sandbox.command("flow ../flow.toml other");
    crate::support::Ran::of(command.current_dir(sandbox.path("in")))
        .exits(0)
        .prints(&["count → out", "not needed"]);
    assert_eq!(run(&sandbox, ""), "clean:a clean:b clean:c count other");
    let report: serde_json::Value =
        serde_json::from_str(&sandbox.ok("flow flow.toml --json").stdout).unwrap();
    assert_eq!(report["steps"][1]["fate"], "reused");
}

#[test]
fn a_job_takes_arguments_and_may_be_several_jobs() {
    let sandbox = project(
        "[steps.grep]\njob = 'grep'\narguments = '[ax]'\ninput = 'in'\n[steps.sort]\njob = 'sort'\ninput = '@grep'\noutput = 'out'",
    );
    run(&sandbox, "");
    assert_eq!(lines(&sandbox, "out"), "1 a, 3 x");
    edit(&sandbox, "flow.toml", "[ax]", "b");
    run(&sandbox, "");
    assert_eq!(lines(&sandbox, "out"), "1 b");
}

#[test]
fn folders_may_have_any_name() {
    let sandbox = project(&TWO_STEPS.replace(
        "\"out\"",
        "'a, [b] $x {c}'\n[steps.top]\ninput = '@count'\nsort-by = '1:r'\noutput = 'out'",
    ));
    run(&sandbox, "-D 'howdah.cache.dir=kept, *'");
    assert_eq!(lines(&sandbox, "out"), "3 x, 1 c, 1 b, 1 a");
}

#[test]
fn a_sites_number_of_reducers_is_for_jobs_and_no_input_takes_anothers_mapper() {
    let both = "[steps.both]\ninput = [{ path = 'in/a', map = 'sed s/^/1/' }, { path = 'in/b', map = 'sed s/^/2/' }]\nsort-by = 1\noutput = 'out'\n";
    let sandbox = project(&format!("{both}[steps.words]\ninput = 'in'\njob = 'wordcount'\noutput = 'words'"));
    sandbox.write(
        "site.xml",
        r#"<configuration><property name="mapreduce.job.reduces" value="3"/></configuration>"#,
    );
    run(&sandbox, "-conf site.xml");
    assert_eq!((lines(&sandbox, "out"), sandbox.names("words").len()), ("1a, 1x, 2b, 2x".into(), 4));
    sandbox.run("flow flow.toml -D mapreduce.job.reduces=3").exits(1).says(&["sorted into one part"]);
}

#[test]
fn a_steps_tasks_are_tried_again_as_any_jobs_are() {
    let sandbox = project(
        "[steps.only]\ninput = 'in/a'\nmap = 'cat; echo ${mapreduce_task_attempt_id##*_} | grep 3 || exit 1'\noutput = 'out'",
    );
    run(&sandbox, "");
    assert_eq!(lines(&sandbox, "out"), "a, x, 3");
}
