//! What ckptrace says on stderr.

use std::fmt::Display;
use std::io::{self, Write};

use crate::text;

/// One line, or several of which the later are indented.
pub fn tell(message: impl Display) {
    let lines: Vec<_> = message.to_string().split('\n').map(text::printable).collect();
    // One write, so that a job's own output cannot land within it. With stderr closed there is nobody left to tell.
    let _ = io::stderr().write_all(format!("ckptrace: {}\n", lines.join("\n  ")).as_bytes());
}

pub fn warn(message: impl Display) {
    tell(format_args!("warning: {message}"));
}

/// The first few of `items`, each on a line of its own, to follow a colon.
pub fn some_of(items: impl IntoIterator<Item = String>) -> String {
    const MOST: usize = 5;
    let mut items = items.into_iter();
    let mut lines: String = items.by_ref().take(MOST).map(|item| format!("\n{}", text::printable(&item))).collect();
    if let more @ 1.. = items.count() {
        lines += &format!("\nand {} more", text::count(more as u64));
    }
    lines
}

/// Warnings of one sort past this many are only counted.
const WARNINGS_SHOWN: usize = 20;

/// The first few of `warnings`, and a count of the rest.
pub fn abridge(mut warnings: Vec<String>) -> Vec<String> {
    if warnings.len() > WARNINGS_SHOWN + 1 {
        let rest = warnings.split_off(WARNINGS_SHOWN).len();
        warnings.push(format!("and {} more like these", text::count(rest as u64)));
    }
    warnings
}
