//! The shape of an answer to one question: paragraphs, and then what to type.

use crate::text;

pub fn paragraph(words: &str) -> String {
    let options = textwrap::Options::new(110).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&text::printable(words), options) + "\n"
}

/// The notes, then the line to type, if there is one.
pub fn ending(notes: &[String], command: &str) -> String {
    let notes: String = notes.iter().map(|note| paragraph(note)).collect();
    if command.is_empty() {
        return notes;
    }
    format!("{notes}{}Next:\n  {command}\n", if notes.is_empty() { "" } else { "\n" })
}
