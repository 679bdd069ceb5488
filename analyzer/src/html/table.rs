//! A table whose cells are shown as text and sorted by value.

use askama::Template;

use crate::text;

#[derive(Template)]
#[template(path = "table.html")]
pub struct Table {
    id: &'static str,
    /// One that starts with `>` is over numbers.
    headings: Vec<&'static str>,
    rows: Vec<Vec<Cell>>,
    left_out: usize,
}

#[derive(Clone, Default)]
pub struct Cell {
    text: String,
    value: Option<f64>,
}

impl Table {
    /// Some `rows` out of `total`, less the columns in which every cell is empty. `None` without rows.
    pub fn new<const N: usize>(
        id: &'static str,
        headings: [&'static str; N],
        rows: impl Iterator<Item = [Cell; N]>,
        total: usize,
    ) -> Option<Self> {
        let rows: Vec<_> = rows.collect();
        let used: Vec<_> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].text.is_empty())).collect();
        (!rows.is_empty()).then(|| Self {
            id,
            headings: used.iter().map(|&column| headings[column]).collect(),
            rows: rows.iter().map(|row| used.iter().map(|&column| row[column].clone()).collect()).collect(),
            left_out: total - rows.len(),
        })
    }
}

impl Cell {
    pub fn words(words: &str) -> Self {
        Self { text: text::printable(words), value: None }
    }

    /// Empty where the value is unknown.
    pub fn figure(value: Option<f64>, show: impl FnOnce(f64) -> String) -> Self {
        Self { text: value.map(show).unwrap_or_default(), value }
    }

    pub fn seconds(seconds: impl Into<Option<f64>>) -> Self {
        Self::figure(seconds.into(), text::seconds)
    }

    pub fn bytes(bytes: impl Into<Option<u64>>) -> Self {
        Self::whole(bytes.into(), text::bytes)
    }

    pub fn count(count: impl Into<Option<u64>>) -> Self {
        Self::whole(count.into(), text::count)
    }

    /// A number that names something, such as a pid.
    pub fn label(number: impl Into<Option<u32>>) -> Self {
        Self::whole(number.into().map(u64::from), |number| number.to_string())
    }

    fn whole(number: Option<u64>, show: fn(u64) -> String) -> Self {
        Self { text: number.map(show).unwrap_or_default(), value: number.map(|number| number as f64) }
    }
}
