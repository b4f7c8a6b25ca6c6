//! The same faults under `howdah mr`, flows and reuse.
//!
//! A run gives what an undisturbed one does, or fails and publishes nothing wrong. Either way, nothing that it has
//! kept misleads the next run.

use std::sync::atomic::Ordering::SeqCst;

use clap::Parser;
use fastrand::Rng;
use howdah::flow::{Flow, Step};
use howdah::testing::Faults;
use howdah::{Context, Registry, Result, keys};

use crate::context_in;
use crate::random_faults::{Outcome, Unreliable, break_storage, pick, play_all};
use crate::support::Sandbox;
use crate::support::mr::events;

/// Each is the options of one `howdah mr`. Some take two jobs.
const SHAPES: [&[(&str, &str)]; 6] = [
    &[("map", "sed s/user/person/")],
    &[("group-by", "user"), ("sort-by", "ts"), ("parts", "3")],
    &[("columns", "user"), ("group-by", "user"), ("reduce", "uniq -c"), ("parts", "2")],
    &[("map", "cat"), ("sort-by", "ts:r"), ("parts", "3")],
    &[("map", "cat"), ("to", "csv"), ("group-by", "user"), ("parts", "2")],
    &[("partition-by", "status"), ("to", "jsonl"), ("parts", "2")],
];

#[derive(Clone, Copy)]
enum Way {
    Mr,
    Reuse,
    Flow,
}

struct Work<'a> {
    sandbox: &'a Sandbox,
    way: Way,
    shape: &'static [(&'static str, &'static str)],
}

impl Work<'_> {
    /// Writes the folder `output`, with a cache of that output's own.
    fn run(&self, registry: Registry, output: &str) -> Result<()> {
        let base = context_in(self.sandbox, registry);
        let mut conf = base.conf().clone();
        conf.set("howdah.cache.dir", self.sandbox.beside(&format!("{output}-cache")).display());
        conf.set(keys::SPLIT_MAX_SIZE, "9k");
        conf.set(keys::THREADS, 2);
        let context: Context = base.with_conf(conf);
        let [input, output] = ["in", output].map(|name| self.sandbox.path(name).display().to_string());
        let own = self.shape.iter().flat_map(|(option, value)| [format!("--{option}"), value.to_string()]);
        let words = ["mr", &input, "-o", &output, "--overwrite"].map(String::from).into_iter().chain(own);
        match self.way {
            Way::Mr => howdah_mr::run(&context, howdah_mr::Options::parse_from(words), false),
            Way::Reuse => {
                let options = howdah_mr::Options::parse_from(words.chain(["--reuse".into()]));
                howdah::flow::run_mr(&context, options, false)
            }
            Way::Flow => {
                let first =
                    Step::commands("first").input(&*input).option("map", "cat").option("sort-by", "ts");
                let last = Step::commands("last").input("@first").output(&output);
                let last = self.shape.iter().fold(last, |step, (option, value)| step.option(option, value));
                Flow::new(&context, "random").add(first).add(last).run().map(drop)
            }
        }
    }

    fn is_right(&self) -> bool {
        let parts = |folder| {
            let mut files = self.sandbox.files(folder);
            // It names the step that wrote it.
            files.remove(std::path::Path::new("_SUCCESS")).map(|_| files)
        };
        self.sandbox.path("out").exists()
            && parts("out").is_some_and(|found| !found.is_empty() && Some(found) == parts("wanted"))
    }
}

fn unsound_registry(faults: &Faults, launcher: &Unreliable) -> Result<Registry> {
    let (sound, mut registry) = (Registry::linked()?, Registry::empty());
    let stand_ins = [faults.around("file", sound.clone()), launcher.plugin()];
    for plugin in sound.plugins() {
        let stand_in =
            stand_ins.iter().find(|own| (own.kind(), own.name()) == (plugin.kind(), plugin.name()));
        registry.add(stand_in.unwrap_or(plugin).clone())?;
    }
    sound.keys().iter().for_each(|key| registry.add_keys(&[key]));
    Ok(registry)
}

fn play(seed: u64) -> Result<Outcome> {
    let (mut random, sandbox, faults) = (Rng::with_seed(seed), Sandbox::new(), Faults::default());
    let way = pick(&mut random, &[Way::Mr, Way::Reuse, Way::Flow]);
    let work = Work { sandbox: &sandbox, way, shape: pick(&mut random, &SHAPES) };
    for file in 0..random.usize(1..4) {
        sandbox.write(&format!("in/{file}.jsonl"), events(random.usize(20..300)));
    }
    work.run(Registry::linked()?, "wanted")?;

    let launcher = Unreliable::new(&mut random, &sandbox);
    break_storage(&mut random, &faults);
    let result = work.run(unsound_registry(&faults, &launcher)?, "out");
    let faults_met = faults.heal() + launcher.mishaps.load(SeqCst);
    let outcome = match &result {
        Ok(()) if faults_met == 0 => Outcome::NoFault,
        Ok(()) => Outcome::Recovered,
        Err(error) if faults_met == 0 => return Err(error.clone()),
        Err(_) => Outcome::FailedCleanly,
    };
    assert!(
        work.is_right() || outcome == Outcome::FailedCleanly && !sandbox.path("out").exists(),
        "seed {seed}: {result:?}, with {:?} the parts have {:?} bytes",
        work.shape,
        ["out", "wanted"].map(|folder| sandbox.files(folder).values().map(Vec::len).collect::<Vec<_>>())
    );

    // What the faults kept it from removing belongs to this process, which would have ended.
    drop(std::fs::remove_dir_all(sandbox.path(".out.howdah")));
    for folder in std::fs::read_dir(sandbox.beside("out-cache")).into_iter().flatten() {
        let flows = folder?.path().join("flows");
        let names = if flows.exists() { crate::support::files_below(&flows) } else { Default::default() };
        let mut turns = names.keys().filter(|name| name.to_string_lossy().contains("/turn-"));
        turns.try_for_each(|name| std::fs::remove_file(flows.join(name)))?;
    }
    work.run(Registry::linked()?, "out")?;
    assert!(work.is_right(), "seed {seed}, in the run after the faults");
    Ok(outcome)
}

#[test]
fn no_step_loses_or_repeats_a_record() {
    play_all(0..60, play);
}

#[test]
#[ignore = "takes minutes"]
fn long_no_step_loses_or_repeats_a_record() {
    play_all(60..1000, play);
}
