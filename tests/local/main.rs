//! Jobs on one machine, run as a user runs them.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod children;
mod commands;
mod compressed;
mod diagnosis;
mod hard_inputs;
mod help;
mod input_kinds;
mod limits;
mod mistakes;
mod stock_jobs;
mod stopping;
mod stored;

/// Seeded lines of words: a few hot ones, many cold ones, and some that are no UTF-8.
fn random_text(seed: u64, lines: usize) -> Vec<u8> {
    let (mut random, mut text) = (fastrand::Rng::with_seed(seed), Vec::new());
    for _ in 0..lines {
        for _ in 0..random.usize(..8) {
            let range = [5, 300, 100_000][random.usize(..3)];
            text.extend([&b"w"[..], b"a_long_shared_prefix_", b"\xff\xfe"][random.usize(..3)]);
            text.extend(random.u32(..range).to_string().bytes());
            text.push(b"    \t\t\x0c"[random.usize(..7)]);
        }
        text.push(b'\n');
    }
    text
}

/// The parts of an output, joined in order.
fn parts(sandbox: &support::Sandbox, output: &str) -> Vec<u8> {
    let files = sandbox.files(output).into_iter();
    files
        .filter(|(name, _)| name.to_string_lossy().starts_with("part-"))
        .flat_map(|(_, bytes)| bytes)
        .collect()
}

fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

/// Runs a line of bash, in which `howdah` is the binary.
fn bash(sandbox: &support::Sandbox, line: &str) -> support::Ran {
    let script = format!("howdah() {{ \"$0\" \"$@\"; }}; {line}");
    support::Ran::of(sandbox.program("bash").args(["-c", &script, support::HOWDAH]))
}

/// Asserts that a job was refused with these words before it started.
#[track_caller]
fn assert_never_started(ran: support::Ran, texts: &[&str]) {
    let ran = ran.exits(1).says(texts);
    assert!(!ran.stderr.contains("Running job"), "{}", ran.stderr);
}
