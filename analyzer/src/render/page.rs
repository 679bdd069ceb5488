//! Lays out the text report. Everything passes through here, so no name can steer the terminal.

use textwrap::{Options, WordSeparator, WordSplitter};

use crate::text;

const WIDTH: usize = 100;

#[derive(Default)]
pub struct Page(String);

impl Page {
    /// A line at the margin, after an empty one.
    pub fn heading(&mut self, heading: &str) {
        if !self.0.is_empty() {
            self.0.push('\n');
        }
        self.wrapped("", "  ", heading);
    }

    pub fn line(&mut self, line: &str) {
        self.wrapped("  ", "    ", line);
    }

    /// A line that belongs to the one above.
    pub fn subline(&mut self, line: &str) {
        self.wrapped("    ", "    ", line);
    }

    /// Never wrapped, so that it can be pasted.
    pub fn command(&mut self, command: &str) {
        self.0 += &format!("    $ {}\n", text::printable(command));
    }

    /// As [`text::table`], less the columns in which every cell is empty.
    pub fn table(&mut self, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let rows: Vec<_> = rows.into_iter().collect();
        let used: Vec<_> = (0..headings.len()).filter(|&at| rows.iter().any(|row| !row[at].is_empty())).collect();
        if !used.is_empty() {
            let cells = |mut row: Vec<String>| used.iter().map(|&at| std::mem::take(&mut row[at])).collect();
            let headings: Vec<_> = used.iter().map(|&at| headings[at]).collect();
            self.0 += &text::table(&headings, rows.into_iter().map(cells));
        }
    }

    pub fn finish(self) -> String {
        self.0
    }

    fn wrapped(&mut self, first: &str, rest: &str, line: &str) {
        let options = Options::new(WIDTH).initial_indent(first).subsequent_indent(rest).break_words(false);
        let options = options.word_separator(WordSeparator::AsciiSpace).word_splitter(WordSplitter::NoHyphenation);
        self.0 += &textwrap::fill(&text::printable(line), options);
        self.0.push('\n');
    }
}

pub fn time(seconds: Option<f64>) -> String {
    text::known(seconds, text::seconds)
}

/// A time since the start of the trace, as `--from` takes it. Three digits would not tell late ones apart.
pub fn moment(seconds: Option<f64>) -> String {
    text::known(seconds, |seconds| match seconds as u64 {
        ..100 => text::seconds(seconds),
        whole => format!("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60),
    })
}

/// The cell, or nothing where it does not apply.
pub fn cell_if(applies: bool, cell: String) -> String {
    if applies { cell } else { String::new() }
}

/// The first few of `names`, and a count of the rest.
pub fn few(names: &[String]) -> String {
    match names {
        [first, second, rest @ ..] if rest.len() > 2 => format!("{first}, {second} and {} more", rest.len()),
        _ => names.join(", "),
    }
}

/// The last `room` of `items`, and a count of those before them.
pub fn last<T>(items: &[T], room: usize) -> (&[T], u64) {
    let hidden = items.len().saturating_sub(room);
    (&items[hidden..], hidden as u64)
}
