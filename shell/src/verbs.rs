//! The table of the stock verbs, and their help.

use crate::words::Verb;
use crate::{change, copy, list, mode, read, sizes, trash};

pub const MANY: usize = usize::MAX;

const PUT: &str = "[-f] [-p] [-l] [-d] [-t THREADS] [-q SIZE] LOCAL... TARGET";
const GET: &str = "[-f] [-p] [-crc] [-ignoreCrc] [-t THREADS] [-q SIZE] PATH... LOCAL";

/// The flags that a verb takes are read from its usage.
#[rustfmt::skip]
pub const VERBS: &[Verb] = &[
    Verb::new("appendToFile", "[-n] LOCAL... TARGET", 2..=MANY, copy::append, "add to the end of a file"),
    Verb::new("cat", "[-ignoreCrc] PATH...", 1..=MANY, read::cat, "print files"),
    Verb::new("chgrp", "[-R] GROUP PATH...", 2..=MANY, change::ignore_owner, "accepted in a mounted folder, with no effect"),
    Verb::new("chmod", "[-R] MODE PATH...", 2..=MANY, mode::chmod, "change permissions"),
    Verb::new("chown", "[-R] OWNER[:GROUP] PATH...", 2..=MANY, change::ignore_owner, "accepted in a mounted folder, with no effect"),
    Verb::new("copyFromLocal", PUT, 1..=MANY, copy::put, "as -put"),
    Verb::new("copyToLocal", GET, 1..=MANY, copy::get, "as -get"),
    Verb::new("count", "[-h] [-v] [-x] PATH...", 1..=MANY, sizes::count, "count folders, files and bytes"),
    Verb::new("cp", "[-f] [-p] [-d] [-t THREADS] [-q SIZE] PATH... TARGET", 2..=MANY, copy::cp, "copy"),
    Verb::new("du", "[-s] [-h] [-v] [-x] [PATH...]", 0..=MANY, sizes::du, "show sizes"),
    Verb::new("dus", "[-h] [PATH...]", 0..=MANY, sizes::du, "as -du -s").replaced_by("du -s"),
    Verb::new("expunge", "[-immediate]", 0..=0, trash::expunge, "remove old trash, and date the new"),
    Verb::new("find", "[PATH...] [-name|-iname PATTERN]... [-print|-print0]", 0..=MANY, list::find, "find by name"),
    Verb::new("get", GET, 1..=MANY, copy::get, "copy to local disk, or to stdout as -"),
    Verb::new("getmerge", "[-nl] [-skip-empty-file] PATH... LOCAL", 2..=MANY, copy::merge, "join files into one"),
    Verb::new("head", "PATH", 1..=1, read::head, "print the first 1024 bytes"),
    Verb::new("ls", "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [PATH...]", 0..=MANY, list::ls, "list"),
    Verb::new("lsr", "[-h] [PATH...]", 0..=MANY, list::ls, "as -ls -R").replaced_by("ls -R"),
    Verb::new("mkdir", "[-p] PATH...", 1..=MANY, change::mkdir, "make folders"),
    Verb::new("moveFromLocal", PUT, 1..=MANY, copy::move_from_local, "as -put, then remove the source"),
    Verb::new("moveToLocal", GET, 1..=MANY, copy::move_to_local, "as -get, then remove the source"),
    Verb::new("mv", "PATH... TARGET", 2..=MANY, copy::mv, "move, also between file systems"),
    Verb::new("put", PUT, 1..=MANY, copy::put, "copy from local disk, or from stdin as -"),
    Verb::new("rm", "[-f] [-r] [-R] [-skipTrash] PATH...", 1..=MANY, change::rm, "remove"),
    Verb::new("rmdir", "[--ignore-fail-on-non-empty] PATH...", 1..=MANY, change::rmdir, "remove empty folders"),
    Verb::new("rmr", "[-f] [-skipTrash] PATH...", 1..=MANY, change::rm, "as -rm -r").replaced_by("-rm -r"),
    Verb::new("setrep", "[-R] [-w] COPIES PATH...", 2..=MANY, change::setrep, "accepted on local disk, which keeps one copy"),
    Verb::new("stat", "[FORMAT] PATH...", 1..=MANY, list::stat, "describe, with %a %A %b %F %g %n %o %r %u %y %Y"),
    Verb::new("tail", "[-f] [-s MILLISECONDS] PATH", 1..=1, read::tail, "print the last 1024 bytes"),
    Verb::new("test", "[-d] [-e] [-f] [-r] [-s] [-w] [-z] PATH", 1..=1, list::test, "answer by the exit status"),
    Verb::new("text", "[-ignoreCrc] PATH...", 1..=MANY, read::text, "print compressed files and SequenceFiles"),
    Verb::new("touch", "[-m] [-c] [-t yyyyMMdd:HHmmss] PATH...", 1..=MANY, change::touch, "make or date files"),
    Verb::new("touchz", "PATH...", 1..=MANY, change::touchz, "make empty files"),
];

/// The help for those of `verbs` that `wanted` names, or for all.
pub fn usage(verbs: &[&Verb], wanted: &[String]) -> String {
    let is_wanted = |verb: &Verb| wanted.iter().any(|name| name.trim_start_matches('-') == verb.name);
    let shows_all = !verbs.iter().any(|verb| is_wanted(verb));
    let verbs = verbs.iter().filter(|verb| shows_all || is_wanted(verb));
    let lines: String =
        verbs.map(|it| format!("\n  -{} {}\n        {}", it.name, it.usage, it.summary)).collect();
    format!("Usage: howdah fs [generic options] VERB\n{lines}")
}
