//! The shape of an answer to one question: paragraphs, and then what to type.

use crate::advice::Line;
use crate::text;

pub fn paragraph(words: &str) -> String {
    let options = textwrap::Options::new(110).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&text::printable(words), options) + "\n"
}

/// The notes, then the lines to type, if there are any.
pub fn ending(notes: &[String], lines: &[Line]) -> String {
    let notes: String = notes.iter().map(|note| paragraph(note)).collect();
    let gap = if notes.is_empty() || lines.is_empty() { "" } else { "\n" };
    let line = |line: &Line| format!("{}  {}\n", paragraph(&format!("{}:", line.purpose)), line.command);
    notes + gap + &lines.iter().map(line).collect::<String>()
}
