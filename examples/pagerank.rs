//! PageRank as a flow with a step for each round: `pagerank LINKS OUT ROUNDS`.
//!
//! A line of LINKS is a page, a tab, and the pages that it links to. Asking for more rounds runs only the new ones.

use std::process::ExitCode;

use howdah::flow::{Flow, Input, Step};
use howdah::typed::{Emitter, Mapper, Reducer, Structured, Values};
use howdah::{Context, Pipeline, Record, Result, bail};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
enum Fact {
    Links(Vec<String>),
    Share(f64),
}

impl Structured for Fact {}

struct Links;

impl Mapper for Links {
    type Key = String;
    type Value = Fact;

    fn map(&mut self, line: Record, out: &mut Emitter<String, Fact>) -> Result<()> {
        let Some((page, targets)) = line.text()?.split_once('\t') else {
            bail!(Corrupt, "a line has two fields")
        };
        out.emit(page, Fact::Links(targets.split_whitespace().map(Into::into).collect()));
        Ok(())
    }
}

/// Reads the round before, whose records keep their types: a page, and a share as a big-endian number.
struct Shares;

impl Mapper for Shares {
    type Key = String;
    type Value = Fact;

    fn map(&mut self, record: Record, out: &mut Emitter<String, Fact>) -> Result<()> {
        out.emit(str::from_utf8(record.key())?, Fact::Share(f64::from_be_bytes(record.value().try_into()?)));
        Ok(())
    }
}

/// Works out a page's rank, and shares it among the pages that it links to. The last round writes it.
struct Rank {
    is_first: bool,
    is_last: bool,
}

impl Reducer<String, Fact> for Rank {
    type Key = String;
    type Value = f64;

    fn reduce(
        &mut self,
        page: &str,
        facts: &mut Values<String, Fact>,
        out: &mut Emitter<String, f64>,
    ) -> Result<()> {
        let (mut targets, mut received) = (Vec::new(), 0.0);
        for fact in facts {
            match fact {
                Fact::Links(links) => targets.extend(links),
                Fact::Share(share) => received += share,
            }
        }
        let rank = if self.is_first { 1.0 } else { 0.15 + 0.85 * received };
        if self.is_last {
            out.emit(page, rank);
        } else {
            targets.iter().for_each(|target| out.emit(target, rank / targets.len() as f64));
        }
        Ok(())
    }
}

fn round(context: &Context) -> Result<Pipeline> {
    let (is_first, is_last) =
        (context.conf().flag("rank.first", false)?, context.conf().flag("rank.last", false)?);
    let links = Pipeline::map(|_| Ok(Links));
    let both = if is_first { links } else { links.map_tagged("shares", |_| Ok(Shares)) };
    Ok(both.reduce(move |_| Ok(Rank { is_first, is_last })))
}

howdah::register_plugins!(|registry| registry.add_job("rank", "one round of PageRank", round));

fn run() -> Result<()> {
    let context = howdah::context()?;
    let [links, output, rounds] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        bail!(Usage, "usage: pagerank LINKS OUT ROUNDS")
    };
    let rounds = rounds.parse::<u32>()?.max(1);
    let after = |name: &str, number: u32| {
        Step::job(name, "rank").input(links).input(Input::new(&format!("@round-{number}")).tag("shares"))
    };
    let mut flow = Flow::new(&context, "pagerank");
    flow.add(Step::job("round-1", "rank").input(links).set("rank.first", true).option("to", "sequence"));
    for number in 2..=rounds {
        flow.add(after(&format!("round-{number}"), number - 1).option("to", "sequence"));
    }
    flow.add(after("ranks", rounds).set("rank.last", true).output(output));
    println!("{}", flow.run()?);
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("pagerank: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
