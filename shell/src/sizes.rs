//! `-du` and `-count`.

use howdah_core::Result;
use howdah_core::fs::FileStatus;
use serde_json::json;

use crate::paths::Entry;
use crate::session::Session;
use crate::words::{Outcome, Words};

/// A size as Hadoop abbreviates it: `512`, `2 K` when that is exact, `1.3 M`.
pub fn abbreviated(size: u64) -> String {
    let size = u128::from(size);
    for (power, prefix) in (1..).zip("KMGTPE".chars()).filter(|_| size >= 1024) {
        let unit = 1_u128 << (10 * power);
        match (size * 10 + unit / 2) / unit {
            10240.. => {}
            _ if size % unit == 0 => return format!("{} {prefix}", size / unit),
            tenths => return format!("{}.{} {prefix}", tenths / 10, tenths % 10),
        }
    }
    size.to_string()
}

pub fn size_text(size: u64, words: &Words) -> String {
    if words.has("-h") { abbreviated(size) } else { size.to_string() }
}

#[derive(Default)]
struct Totals {
    folders: u64,
    files: u64,
    bytes: u64,
    bytes_of_all_copies: u64,
}

impl Totals {
    fn add(&mut self, status: &FileStatus) {
        if status.is_folder() {
            self.folders += 1;
        } else {
            self.files += 1;
            self.bytes += status.len;
            self.bytes_of_all_copies += status.len * u64::from(status.replication.unwrap_or(1).max(1));
        }
    }

    /// None, after a complaint, if some part could not be listed.
    fn of(session: &Session, top: &Entry) -> Option<Self> {
        let mut totals = Self::default();
        let is_whole = session.walk(top.clone(), |entry| {
            totals.add(&entry.status);
            Ok(())
        });
        is_whole.then_some(totals)
    }

    /// Leaves folders uncounted where that lets one listing do.
    fn of_files(session: &Session, top: &Entry) -> Result<Option<Self>> {
        if !top.is_folder() || !session.storage.capabilities(top.path())?.flat_listing {
            return Ok(Self::of(session, top));
        }
        let mut totals = Self::default();
        session.storage.list_files(top.path(), |_| true)?.iter().for_each(|file| totals.add(file));
        Ok(Some(totals))
    }
}

pub fn du(session: &Session, words: &Words) -> Outcome {
    session.start_report();
    let mut rows = Vec::new();
    session.each(&words.operands, |entry| {
        let parts =
            if entry.is_folder() && !words.has("-s") { session.children(&entry)? } else { vec![entry] };
        for part in parts {
            rows.extend(Totals::of_files(session, &part)?.map(|totals| (totals, part.shown)));
        }
        Ok(())
    });
    let cells =
        |totals: &Totals| [totals.bytes, totals.bytes_of_all_copies].map(|size| size_text(size, words));
    let heading =
        words.has("-v").then(|| ["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS"].map(String::from));
    let all_cells = rows.iter().map(|(totals, _)| cells(totals)).chain(heading.clone());
    let [a, b] = all_cells.fold([0, 0], |[a, b], [size, all]| [size.len().max(a), all.len().max(b)]);
    let line = |[size, all]: [String; 2], path: &str| format!("{size:a$}  {all:b$}  {path}");
    if let Some(heading) = heading.filter(|_| !rows.is_empty()) {
        session.line(line(heading, "FULL_PATH_NAME"))?;
    }
    for (totals, path) in &rows {
        let json =
            || json!({ "path": path, "length": totals.bytes, "space_consumed": totals.bytes_of_all_copies });
        session.row(json, line(cells(totals), path) + "\n")?;
    }
    Ok(())
}

pub fn count(session: &Session, words: &Words) -> Outcome {
    session.start_report();
    let line = |[folders, files, bytes]: [String; 3], path: &str| {
        format!("{folders:>12} {files:>12} {bytes:>18} {path}")
    };
    if words.has("-v") {
        session.line(line(["DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE"].map(String::from), "PATHNAME"))?;
    }
    session.each(&words.operands, |entry| {
        let Some(Totals { folders, files, bytes, .. }) = Totals::of(session, &entry) else { return Ok(()) };
        session.row(
            || json!({ "path": entry.shown, "directories": folders, "files": files, "length": bytes }),
            line([folders, files, bytes].map(|total| size_text(total, words)), &entry.shown) + "\n",
        )
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_round_half_up_and_into_the_next_unit() {
        let sizes = [0, 1023, 1024, 1025, 1280, (1 << 20) - 1, 3 << 30, u64::MAX].map(super::abbreviated);
        assert_eq!(sizes, ["0", "1023", "1 K", "1.0 K", "1.3 K", "1.0 M", "3 G", "16.0 E"]);
    }
}
