//! Runs the `console` blocks of the README and the manual, a page at a time in a fresh folder.
//!
//! A command follows `$ `, and goes on while its lines end in `\`. The lines after it are what it prints, on
//! stdout and stderr together, with `…` for any text. A command must succeed unless its last line is `[status]`.

mod support;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use support::{HOWDAH, Ran, Sandbox};

/// Each command of a page, with what it should print.
fn transcript(page: &str) -> Vec<(String, String)> {
    let mut steps = Vec::<(String, String)>::new();
    for block in page.split("```console\n").skip(1) {
        for line in block.lines().take_while(|&line| line != "```") {
            match (line.strip_prefix("$ "), steps.last_mut()) {
                (Some(command), _) => steps.push((command.into(), String::new())),
                (None, Some((command, _))) if command.ends_with('\\') => command.extend(["\n", line]),
                (None, Some((_, printed))) => printed.extend([line, "\n"]),
                (None, None) => panic!("no command comes before `{line}`"),
            }
        }
    }
    steps
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else { return pattern == text };
    text.strip_prefix(start).is_some_and(|text| {
        (0..=text.len()).filter_map(|skipped| text.get(skipped..)).any(|tail| matches(rest, tail))
    })
}

fn play(page: &Path) -> usize {
    let (sandbox, built) = (Sandbox::new(), Path::new(HOWDAH).parent().unwrap());
    symlink(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples"), sandbox.path("examples")).unwrap();
    std::fs::create_dir(sandbox.path("target")).unwrap();
    symlink(built, sandbox.path("target/release")).unwrap();
    let path = format!("{}:{}", built.display(), std::env::var("PATH").unwrap());
    let steps = transcript(&std::fs::read_to_string(page).unwrap());
    for (command, expected) in &steps {
        let ran = Ran::of(
            sandbox.program("bash").env("PATH", &path).args(["-c", &format!("exec 2>&1\n{command}")]),
        );
        let status = ran.status.filter(|&status| status != 0).map(|status| format!("[{status}]\n"));
        let printed = ran.stdout + &status.unwrap_or_default();
        let should_fail =
            expected.ends_with("]\n") && expected.lines().last().is_some_and(|last| last.len() <= 5);
        assert!(
            matches(expected, &printed) && should_fail == (ran.status != Some(0)),
            "{}\n$ {command}\n{printed}\nand the page says:\n{expected}",
            page.display()
        );
    }
    steps.len()
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    pages.filter(|page| page.extension().is_some_and(|suffix| suffix == "md")).chain([root.join("README.md")])
}

#[test]
fn the_manuals_commands_print_what_it_says() {
    assert!(pages().map(|page| play(&page)).sum::<usize>() > 10);
}

/// The anchors that GitHub and the book give a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let prose = page.split("```").step_by(2).flat_map(str::lines);
    let headings = prose.filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let anchor = |heading: &str| {
        let text = heading.split("](").next().unwrap().to_lowercase().replace(' ', "-");
        text.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    headings.map(anchor).collect()
}

#[test]
fn each_page_is_in_the_book_and_each_link_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (read, mut broken) = (|page: &Path| std::fs::read_to_string(page).unwrap(), Vec::new());
    let contents = read(&root.join("docs/SUMMARY.md"));
    for page in pages() {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(
            ["README.md", "SUMMARY.md"].contains(&name) || contents.contains(&format!("({name})")),
            "{name}"
        );
        let text = read(&page);
        let prose: String = text.split('`').step_by(2).collect();
        for link in prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0)) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_there =
                target.exists() && (anchor.is_empty() || anchors(&read(&target)).contains(&anchor.into()));
            broken.extend((!is_there && !link.contains("://")).then(|| format!("{name}: {link}")));
        }
    }
    assert_eq!(broken, [""; 0]);
}
