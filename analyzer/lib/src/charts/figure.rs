//! A chart as data. `svg` draws it for a file, and `templates/chart.js` for the page.

use serde::Serialize;

pub const WRITE: &str = "#1f6fb5";
pub const READ: &str = "#d9730d";
pub const BAD: &str = "#c0392b";
pub const INK: &str = "#1d2733";

#[derive(Serialize)]
pub struct Figure {
    /// For a file or an option.
    pub name: &'static str,
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    /// The last is drawn on top.
    pub series: Vec<Series>,
}

#[derive(Clone, Default, Serialize)]
pub struct Axis {
    pub title: String,
    pub kind: Kind,
    /// From the left, or from the bottom.
    pub range: [f64; 2],
    pub log: bool,
    /// Of the whole numbers from 0 on, in place of figures.
    pub labels: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Count,
    Time,
    Bytes,
    Percent,
}

#[derive(Serialize)]
pub struct Series {
    /// Empty for one that the legend leaves out.
    pub name: String,
    pub color: &'static str,
    pub shape: Shape,
    /// `[x0, x1, y0, y1]`. A point of a line has only the first of each.
    pub marks: Vec<[f64; 4]>,
    /// For each mark, the places of its pass and of its image, if it has any.
    pub targets: Vec<(usize, Option<usize>)>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Boxes,
    Line,
    Points,
}

impl Axis {
    pub fn new(title: &str, kind: Kind, range: [f64; 2]) -> Self {
        let range = if range[0] == range[1] { [range[0], range[0] + 1.0] } else { range };
        Self { title: title.into(), kind, range, ..Self::default() }
    }

    /// A row for each label, from the top.
    pub fn rows(labels: Vec<String>) -> Self {
        Self { range: [labels.len().max(1) as f64 - 0.5, -0.5], labels, ..Self::default() }
    }
}

impl Series {
    pub fn new(name: &str, color: &'static str, shape: Shape, marks: impl IntoIterator<Item = [f64; 4]>) -> Self {
        let marks = marks.into_iter().map(|mark| mark.map(super::rounded)).collect();
        Self { name: name.into(), color, shape, marks, targets: Vec::new() }
    }
}

impl Figure {
    /// `None` if there is nothing to draw.
    pub fn new(
        name: &'static str,
        title: &str,
        x: Axis,
        y: Axis,
        series: impl IntoIterator<Item = Series>,
    ) -> Option<Self> {
        let series: Vec<_> = series.into_iter().filter(|series| !series.marks.is_empty()).collect();
        (!series.is_empty()).then(|| Self { name, title: title.into(), x, y, series })
    }
}
