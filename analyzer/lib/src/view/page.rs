//! The sections and blocks of a view. All text passes through here, so no name can steer a terminal.

mod cell;

pub use self::cell::Cell;
use super::Bar;
use crate::text;

#[derive(Default)]
pub struct Page {
    pub sections: Vec<Section>,
}

pub struct Section {
    pub part: Part,
    pub heading: String,
    pub blocks: Vec<Block>,
    pub subject: Option<Subject>,
}

/// The checkpoint or restart that a section describes. The HTML page shows only the one that the reader has chosen.
#[derive(Clone, Copy)]
pub struct Subject {
    /// "checkpoint" or "restart".
    pub noun: &'static str,
    pub number: u32,
    /// It is shown for as long as no other is chosen.
    pub is_usual: bool,
}

/// What a section belongs to, by which the HTML page puts its charts among them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Top,
    Checkpoints,
    OneCheckpoint,
    Restarts,
    Files,
    /// For the few who ask.
    Aside,
    Findings,
    /// The flags that would show more.
    More,
}

pub enum Block {
    Line(String),
    /// It belongs to the one above.
    Subline(String),
    Title(String),
    /// What a reader must know to trust the figures.
    Caution(String),
    Command(String),
    Table(Table),
    Bar(Bar),
}

pub struct Table {
    /// Empty, or a name for scripts to find it by.
    pub id: String,
    /// One that starts with `>` is over figures.
    pub headings: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl Page {
    pub fn begin(&mut self, part: Part, heading: &str) {
        self.begin_about(part, None, heading);
    }

    pub fn begin_about(&mut self, part: Part, subject: Option<Subject>, heading: &str) {
        self.sections.push(Section { part, heading: text::printable(heading), blocks: Vec::new(), subject });
    }

    /// Begins another section of the same part and subject.
    pub fn heading(&mut self, heading: &str) {
        let (part, subject) = self.sections.last().map(|last| (last.part, last.subject)).unwrap_or_default();
        self.begin_about(part, subject, heading);
    }

    pub fn push(&mut self, block: Block) {
        self.sections.last_mut().expect("a heading comes first").blocks.push(block);
    }

    pub fn line(&mut self, line: &str) {
        self.push(Block::Line(text::printable(line)));
    }

    pub fn subline(&mut self, line: &str) {
        self.push(Block::Subline(text::printable(line)));
    }

    pub fn command(&mut self, command: &str) {
        self.push(Block::Command(text::printable(command)));
    }

    pub fn table<C: Into<Cell>>(&mut self, headings: &[&str], rows: impl IntoIterator<Item = Vec<C>>) {
        self.named_table("", headings, rows);
    }

    /// Leaves out the columns in which every cell is empty.
    pub fn named_table<C: Into<Cell>>(&mut self, id: &str, headings: &[&str], rows: impl IntoIterator<Item = Vec<C>>) {
        let rows: Vec<Vec<Cell>> = rows.into_iter().map(|row| row.into_iter().map(C::into).collect()).collect();
        let used: Vec<_> = (0..headings.len()).filter(|&at| rows.iter().any(|row| !row[at].text.is_empty())).collect();
        if !used.is_empty() {
            let printable = |cell: &Cell| Cell { text: text::printable(&cell.text), value: cell.value };
            let rows = rows.into_iter().map(|row| used.iter().map(|&at| printable(&row[at])).collect()).collect();
            let headings = used.iter().map(|&at| headings[at].into()).collect();
            self.push(Block::Table(Table { id: id.into(), headings, rows }));
        }
    }
}

pub fn time(seconds: Option<f64>) -> String {
    text::known(seconds, text::seconds)
}

/// A time since the start of the trace, as `--from` takes it. Three digits would not tell late ones apart.
pub fn moment(seconds: Option<f64>) -> String {
    text::known(seconds, text::moment)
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
