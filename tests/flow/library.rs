//! Flows from Rust.

use std::path::Path;

use crate::support::{HOWDAH, Ran, Sandbox};

/// The same sums in plain Rust.
fn ranks(links: &[(usize, usize)], pages: usize, rounds: usize) -> Vec<f64> {
    let degree = |page| links.iter().filter(|link| link.0 == page).count() as f64;
    (0..rounds).fold(vec![1.0; pages], |ranks, _| {
        let received = |page| {
            links.iter().filter(move |link| link.1 == page).map(|&(from, _)| ranks[from] / degree(from))
        };
        (0..pages).map(|page| 0.15 + 0.85 * received(page).sum::<f64>()).collect()
    })
}

#[test]
fn pagerank_is_a_loop_of_typed_steps_and_one_more_round_runs_alone() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(3));
    let links: Vec<_> = (0..120).map(|number| (number % 40, random.usize(..40))).collect();
    let line = |page| {
        let targets: Vec<_> =
            links.iter().filter(|link| link.0 == page).map(|link| format!("p{:02}", link.1)).collect();
        format!("p{page:02}\t{}\n", targets.join(" "))
    };
    sandbox.write("links", (0..40).map(line).collect::<String>());
    for (rounds, steps_run) in [(5, 6), (6, 2), (6, 0)] {
        let mut command = sandbox.program(Path::new(HOWDAH).with_file_name("examples/pagerank"));
        let ran = Ran::of(command.args(["links", "ranks", &rounds.to_string()])).exits(0);
        assert_eq!(ran.stdout.matches(" ran in ").count(), steps_run, "{}", ran.stdout);
        let found: Vec<f64> =
            sandbox.read("ranks/part-r-00000").lines().map(|line| line[4..].parse().unwrap()).collect();
        let wanted = ranks(&links, 40, rounds);
        assert!(
            found.len() == 40
                && found.iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() < 1e-9)
        );
    }
}
