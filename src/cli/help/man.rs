//! `howdah man`.

use howdah_core::Result;
use roff::{Roff, roman};

use super::{help_of, visible};

pub fn page(command: &clap::Command) -> Result<String> {
    let mut page = Roff::new();
    let version = format!("howdah {}", env!("CARGO_PKG_VERSION"));
    page.control("TH", ["HOWDAH", "1", "\"\"", &version]).control("SH", ["NAME"]);
    page.text([roman("howdah - MapReduce without the JVM")]);
    add_sections(&mut page, command, &[])?;
    Ok(page.render())
}

fn add_sections(page: &mut Roff, command: &clap::Command, path: &[&str]) -> Result<()> {
    let heading = if path.is_empty() { "SYNOPSIS".into() } else { path.join(" ").to_uppercase() };
    page.control("SH", [heading.as_str()]).control("nf", []);
    for line in help_of(path)?.lines() {
        page.text([roman(line)]);
    }
    page.control("fi", []);
    visible(command).try_for_each(|below| add_sections(page, below, &[path, &[below.get_name()]].concat()))
}
