//! An attempt's log, which keeps its start and its end however much is written.

/// How much is kept at each end.
const KEPT: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Log {
    head: Vec<u8>,
    tail: Vec<u8>,
    dropped: u64,
}

impl Log {
    pub fn append(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        if self.tail.len() > 2 * KEPT {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.dropped += self.tail.drain(..self.tail.len().saturating_sub(KEPT)).len() as u64;
    }

    pub fn take_text(&mut self) -> String {
        self.trim();
        let Self { head, tail, dropped } = std::mem::take(self);
        let gap = if dropped > 0 { format!("\n[{dropped} bytes left out]\n") } else { String::new() };
        String::from_utf8_lossy(&[&head, gap.as_bytes(), &tail].concat()).into_owned()
    }
}

/// The last lines of a log, made short and safe for a terminal.
pub(crate) fn last_lines(log: &str) -> Vec<String> {
    let mut lines: Vec<String> = log.trim_end().lines().rev().take(20).map(for_terminal).collect();
    lines.reverse();
    lines
}

/// One line of a user's text, cut short and with its control characters spelled out.
pub(crate) fn for_terminal(line: &str) -> String {
    const WIDTH: usize = 400;
    let mut shown = String::new();
    for c in line.chars().take(WIDTH) {
        if c.is_control() && c != '\t' { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown.extend(line.chars().nth(WIDTH).map(|_| '…'));
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_cut_after_400_characters() {
        let full = "é".repeat(400);
        assert_eq!(for_terminal(&full), full);
        assert_eq!(for_terminal(&format!("{full}x")), format!("{full}…"));
    }
}
