//! Compares a split strategy of its own with the stock ones, on a word count.
//!
//! ```text
//! cargo run --release --example compare_splits -- logs/
//! ```

use std::process::ExitCode;

use howdah::format::{InputFile, Split, SplitStrategy};
use howdah::splits::Bench;
use howdah::{Context, Result};

/// Cuts each file at a half, three quarters and seven eighths, so that short tasks are left to fill the end.
struct Tapering;

impl SplitStrategy for Tapering {
    fn plan(&self, _: &Context, files: &[InputFile]) -> Result<Vec<Split>> {
        let mut splits = Vec::new();
        for file in files {
            let len = file.status().len;
            let mut start = 0;
            for left in [len / 2, len / 4, len / 8, 0] {
                // The format knows where a cut may fall. In a gzip file, that is only at the end.
                let end = file.next_cut(len - left);
                if end > start {
                    splits.push(file.split(start, end));
                    start = end;
                }
            }
        }
        Ok(splits)
    }
}

fn main() -> Result<ExitCode> {
    let context = howdah::context()?;
    let inputs: Vec<String> = std::env::args().skip(1).collect();
    let report = Bench::new(&context, &inputs)
        .with_strategy("tapering", Tapering)?
        .job("wordcount", &[])
        .repeats(3)
        .run()?;
    println!("{report}");
    Ok(if report.outputs_agree { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
