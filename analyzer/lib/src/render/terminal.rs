//! Lays out a view for the terminal.

use textwrap::{Options, WordSeparator, WordSplitter};

use crate::text;
use crate::view::{Bar, Block, Page};

const WIDTH: usize = 100;
const BAR_WIDTH: f64 = 88.0;

impl Page {
    pub fn finish(self) -> String {
        let sections = self
            .sections
            .iter()
            .map(|section| wrapped("", "  ", &section.heading) + &section.blocks.iter().map(block).collect::<String>());
        sections.collect::<Vec<_>>().join("\n")
    }
}

fn block(block: &Block) -> String {
    match block {
        Block::Line(line) | Block::Title(line) | Block::Caution(line) => wrapped("  ", "    ", line),
        Block::Subline(line) => wrapped("    ", "    ", line),
        // Never wrapped, so that it can be pasted.
        Block::Command(command) => format!("    $ {command}\n"),
        Block::Table(table) => {
            let rows = table.rows.iter().map(|row| row.iter().map(|cell| cell.text.clone()).collect());
            text::table(&Vec::from_iter(table.headings.iter().map(String::as_str)), rows)
        }
        Block::Bar(phases) => bar(phases),
    }
}

fn wrapped(first: &str, rest: &str, line: &str) -> String {
    let options = Options::new(WIDTH).initial_indent(first).subsequent_indent(rest).break_words(false);
    textwrap::fill(line, options.word_separator(WordSeparator::AsciiSpace).word_splitter(WordSplitter::NoHyphenation))
        + "\n"
}

fn bar(bar: &Bar) -> String {
    let (mut drawn, mut reached) = (String::new(), 0.0);
    for (phase, share) in &bar.phases {
        reached += share;
        if let Some(room @ 1..) = ((reached * BAR_WIDTH).round() as usize).checked_sub(drawn.len() + 1) {
            drawn += &format!("|{:=<room$.room$}", phase.name.name());
        }
    }
    // A phase is not broken over two lines.
    let entries: Vec<_> =
        bar.phases.iter().map(|(it, _)| format!("{} {}", it.name.name(), text::seconds(it.seconds))).collect();
    let key: String = entries.chunks(5).map(|line| format!("    {}\n", line.join(", "))).collect();
    let note = bar.note().map(|note| format!("    {note}\n")).unwrap_or_default();
    format!("{}    {drawn}|\n{key}{note}", wrapped("  ", "    ", &bar.title))
}
