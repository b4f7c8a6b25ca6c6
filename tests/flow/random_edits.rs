//! Random flows under random edits. After each, the outputs must be those of a run from nothing, byte for byte.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use fastrand::Rng;

use crate::rewrite_unseen;
use crate::support::{Ran, Sandbox, files_below};

/// Each shows a different thing in its output: a script, its neighbour, a declared file, a variable, a setting,
/// and where its task's input starts and ends.
const MAPPERS: [&str; 7] = [
    "sh mark.sh",
    "sh outer.sh",
    "sed \\\"s/$/$(cat dat?/word)/\\\"",
    "sed \\\"s/$/$WORD/\\\"",
    "sed \\\"s/$/$my_word/\\\"",
    "awk '{ print } END { print \\\"n\\\\t\\\" NR }'",
    "grep -v 7 || true",
];
const SHUFFLES: [&str; 7] = [
    "",
    "",
    "group-by = 1\nreduce = 'sh mark.sh'",
    "sort-by = '2:r'",
    "sort-by = 1\nparts = 3",
    "group-by = 1\nparts = 2\ncompress = 'gzip'",
    "limit = 9",
];
const EDITS: usize = 14;

struct World {
    sandbox: Sandbox,
    random: Rng,
    steps: Vec<String>,
    variable: u8,
    setting: u8,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut world = Self {
            sandbox: Sandbox::new(),
            random: Rng::with_seed(seed),
            steps: Vec::new(),
            variable: 0,
            setting: 0,
        };
        ["left", "right", "left", "right", "left"].into_iter().for_each(|folder| world.add_file(folder));
        world.sandbox.write("outer.sh", "sh inner.sh\n").write("data/word", "w0");
        world.sandbox.write("mark.sh", "sed 's/$/m0/'\n").write("inner.sh", "sed 's/$/i0/'\n");
        world.steps = (0..world.random.usize(2..6)).map(|number| world.step(number)).collect();
        world
    }

    fn add_file(&mut self, folder: &str) {
        let lines: String = (0..self.random.usize(1..20))
            .map(|_| format!("k{}\t{}\n", self.random.u8(..5), self.random.u8(10..99)))
            .collect();
        self.sandbox.write(&format!("in/{folder}/{}", self.random.u32(..)), lines);
    }

    fn step(&mut self, number: usize) -> String {
        let random = &mut self.random;
        let source = |random: &mut Rng| match random.usize(..number * 2 + 2) {
            0 => "in/left".into(),
            1 => "in/*/*".into(),
            _ => format!("@s{}", random.usize(..number)),
        };
        let mapper = |random: &mut Rng| format!("map = \"{}\"", MAPPERS[random.usize(..MAPPERS.len())]);
        let first = source(random);
        let body = match random.usize(..8) {
            0 => format!("input = '{first}'\njob = 'wordcount'"),
            1 => format!(
                "input = ['{first}', {{ path = '{}', tag = 't', {} }}]\ngroup-by = 1",
                source(random),
                mapper(random)
            ),
            _ => {
                format!("input = '{first}'\n{}\n{}", mapper(random), SHUFFLES[random.usize(..SHUFFLES.len())])
            }
        };
        let output = if random.usize(..3) == 0 { format!("output = 'out/{number}'") } else { String::new() };
        format!("[steps.s{number}]\ndepends = 'data'\n{body}\n{output}\n")
    }

    fn pick(&mut self, folder: PathBuf) -> Option<PathBuf> {
        let names = if folder.exists() { files_below(&folder) } else { BTreeMap::new() };
        self.random.choice(names.into_keys()).map(|name| folder.join(name))
    }

    fn command(&self, sandbox: &Sandbox) -> Command {
        let last = format!("[steps.last]\ninput = '@s{}'\noutput = 'out/last'\n", self.steps.len() - 1);
        sandbox.write("flow.toml", self.steps.concat() + &last);
        let mut command = sandbox.command(&format!("flow flow.toml -D my.word=d{}", self.setting));
        command.env("WORD", format!("v{}", self.variable));
        command
    }

    fn edit(&mut self, kind: usize) {
        let (digit, input) = (self.random.u8(b'0'..=b'2'), self.pick(self.sandbox.path("in")).unwrap());
        let last_digit = |bytes: &mut [u8]| {
            bytes.iter_mut().rfind(|byte| byte.is_ascii_digit()).into_iter().for_each(|byte| *byte = digit)
        };
        match kind {
            0 => self.add_file("left"),
            1 if fs::read_dir(input.parent().unwrap()).unwrap().count() > 1 => {
                fs::remove_file(input).unwrap()
            }
            1 | 2 => fs::rename(&input, input.with_file_name(self.random.u32(..).to_string())).unwrap(),
            3 => rewrite_unseen(&input, last_digit),
            4 => rewrite_unseen(
                &self.sandbox.path(["mark.sh", "inner.sh", "data/word"][self.random.usize(..3)]),
                last_digit,
            ),
            5 => self.variable = digit,
            6 => self.setting = digit,
            7 => {
                let number = self.random.usize(..self.steps.len());
                self.steps[number] = self.step(number);
            }
            8 | 9 => {
                (0..6).for_each(|_| self.damage(self.sandbox.beside("home/cache")));
                // Or nothing would read the cache.
                self.edit(kind - 8);
            }
            10 => self
                .pick(self.sandbox.path("out"))
                .filter(|file| !file.ends_with("_SUCCESS"))
                .iter()
                .for_each(|file| rewrite_unseen(file, last_digit)),
            11 => drop(self.sandbox.ok("cache prune --max-size 1k")),
            12 => {
                self.edit(3);
                let mut child =
                    self.command(&self.sandbox).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
                std::thread::sleep(Duration::from_millis(self.random.u64(..250)));
                child.kill().and_then(|()| child.wait()).unwrap();
            }
            _ => {
                self.edit(4);
                let commands = [(); 2].map(|()| self.command(&self.sandbox));
                std::thread::scope(|scope| {
                    commands
                        .into_iter()
                        .for_each(|mut command| drop(scope.spawn(move || Ran::of(&mut command).exits(0))));
                    self.sandbox.ok("cache clear");
                });
            }
        }
    }

    fn damage(&mut self, folder: PathBuf) {
        // A turn that cannot be read is waited for.
        let Some(file) = self.pick(folder).filter(|file| !file.to_str().unwrap().contains("/turn-")) else {
            return;
        };
        let len = file.metadata().unwrap().len() as usize;
        match self.random.usize(..3) {
            0 if len > 0 => rewrite_unseen(&file, |bytes| bytes[self.random.usize(..len)] ^= 1),
            1 => fs::File::options().write(true).open(file).unwrap().set_len(len as u64 / 2).unwrap(),
            _ => fs::remove_file(file).unwrap(),
        }
    }

    /// Gives how many steps and map outputs were reused.
    fn check(&self, history: &str) -> [usize; 2] {
        let fresh = Sandbox::new();
        for (name, bytes) in self.sandbox.files("").into_iter().filter(|(name, _)| !name.starts_with("out")) {
            fresh.write(name.to_str().unwrap(), bytes);
        }
        let wanted = Ran::of(&mut self.command(&fresh));
        let ran = Ran::of(self.command(&self.sandbox).arg("--json"));
        let flow = fresh.read("flow.toml");
        // A flow may fail, as on a field that no record has, but then it must fail with reuse too.
        assert_eq!(ran.status, wanted.status, "{history}\n{flow}\n{}\n{}", ran.stderr, wanted.stderr);
        if ran.status != Some(0) {
            return [0, 0];
        }
        for name in fresh.names("out") {
            let folder = format!("out/{name}");
            assert!(
                self.sandbox.files(&folder) == fresh.files(&folder),
                "{folder} is stale after {history}\n{flow}"
            );
        }
        ["\"reused\"", "Map outputs that were kept"].map(|sign| ran.stdout.matches(sign).count())
    }
}

fn play(seeds: std::ops::Range<u64>) {
    let mut reused = [0, 0];
    for seed in seeds.clone() {
        let (mut world, mut history) = (World::new(seed), format!("seed {seed}, edits"));
        let mut kinds: Vec<usize> = (0..EDITS).collect();
        world.random.shuffle(&mut kinds);
        world.check(&history);
        for kind in kinds {
            world.edit(kind);
            history += &format!(" {kind}");
            reused.iter_mut().zip(world.check(&history)).for_each(|(sum, count)| *sum += count);
        }
    }
    println!("{reused:?} steps and jobs' map outputs were reused");
    assert!(
        reused.iter().all(|&count| count >= 2 * seeds.clone().count()),
        "too little was reused: {reused:?}"
    );
}

#[test]
fn a_result_is_always_that_of_a_run_from_nothing() {
    play(0..5);
}

#[test]
#[ignore = "takes minutes"]
fn long_a_result_is_always_that_of_a_run_from_nothing() {
    play(5..45);
}
