//! The release's examples, built on today's crates by `.ci/suites/promises`, write what they wrote then.

use crate::released;
use crate::support::{Ran, Sandbox};

#[test]
#[ignore = "needs the release"]
fn the_examples_write_the_same_files() {
    let rebuilt = std::env::var("HOWDAH_TEST_REBUILT").expect("run this through .ci/suites/promises");
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data");
    let examples = [
        ("wordcount", "run words data/elephants.txt"),
        ("join", "data/products.tsv data/orders.tsv"),
        ("named_outputs", "run triage data/access.log"),
    ];
    for (name, words) in examples {
        let sandbox = Sandbox::new();
        std::os::unix::fs::symlink(data, sandbox.path("data")).unwrap();
        for (program, output) in [(released(name), "then"), (format!("{rebuilt}/{name}"), "now")] {
            Ran::of(sandbox.program(program).args(words.split(' ')).arg(output)).exits(0);
        }
        assert!(sandbox.files("then").values().any(|content| !content.is_empty()));
        assert_eq!(sandbox.files("now"), sandbox.files("then"), "{name}");
    }
}
