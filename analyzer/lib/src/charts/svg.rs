//! Draws a figure as a file of its own.

use anyhow::Result;
use askama::Template;

use super::figure::{Axis, Figure, Series, Shape};
use super::ticks;
use crate::text;

const WIDTH: f64 = 900.0;
const RIGHT: f64 = WIDTH - 24.0;
/// Of a label's character, at most.
const CHARACTER: f64 = 6.8;
const LINE: f64 = 18.0;
const LONGEST_LABEL: usize = 30;

#[derive(Template)]
#[template(path = "figure.svg")]
struct Drawing<'a> {
    figure: &'a Figure,
    left: f64,
    top: f64,
    bottom: f64,
    /// Each with its place.
    legend: Vec<(f64, f64, &'a Series)>,
    x_ticks: Vec<(f64, String)>,
    y_ticks: Vec<(f64, String)>,
    paths: Vec<(&'a Series, String)>,
}

/// Where `value` lies between the two ends of `axis`, which are at `from` and `to`.
fn place(axis: &Axis, value: f64, from: f64, to: f64) -> f64 {
    let [value, low, high] =
        [value, axis.range[0], axis.range[1]].map(|value| if axis.log { value.ln() } else { value });
    ((from + (to - from) * (value - low) / (high - low)).clamp(-1e5, 1e5) * 10.0).round() / 10.0
}

pub fn draw(figure: &Figure) -> Result<String> {
    let height =
        if figure.y.labels.is_empty() { 240.0 } else { (figure.y.labels.len() as f64 * 22.0).clamp(40.0, 400.0) };
    let mut y_ticks = ticks::of(&figure.y, (height / if figure.y.labels.is_empty() { 40.0 } else { LINE }) as usize);
    y_ticks.iter_mut().for_each(|(_, label)| *label = label.chars().take(LONGEST_LABEL).collect());
    let widest = y_ticks.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0) as f64 * CHARACTER;
    let left = (widest + if figure.y.title.is_empty() { 20.0 } else { 40.0 }).round();

    let (mut legend, mut x, mut y) = (Vec::new(), left, 2.0 * LINE + 4.0);
    for series in figure.series.iter().filter(|series| !series.name.is_empty()) {
        let width = (series.name.chars().count() as f64 * CHARACTER).round() + 26.0;
        if x + width > WIDTH {
            (x, y) = (left, y + LINE);
        }
        legend.push((x, y, series));
        x += width;
    }
    let (top, bottom) = (y + 10.0, y + 10.0 + height);
    let (across, up) = (|value| place(&figure.x, value, left, RIGHT), |value| place(&figure.y, value, bottom, top));
    let path = |series: &Series| {
        let step = |(number, &[x0, x1, y0, y1]): (usize, &[f64; 4])| {
            let (x, y) = (across(x0), up(y0));
            match series.shape {
                // The briefest stays visible.
                Shape::Boxes => format!(
                    "M{x} {}h{:.1}v{:.1}H{x}z",
                    y.min(up(y1)),
                    (across(x1) - x).max(1.0),
                    (up(y1) - y).abs().max(0.5)
                ),
                Shape::Line => format!("{}{x} {y}", if number == 0 { 'M' } else { 'L' }),
                Shape::Points => format!("M{x} {y}h0"),
            }
        };
        series.marks.iter().enumerate().map(step).collect()
    };
    let drawing = Drawing {
        x_ticks: ticks::of(&figure.x, 9).into_iter().map(|(value, label)| (across(value), label)).collect(),
        y_ticks: y_ticks.into_iter().map(|(value, label)| (up(value), label)).collect(),
        paths: figure.series.iter().map(|series| (series, path(series))).collect(),
        figure,
        left,
        top,
        bottom,
        legend,
    };
    // XML has no way to write most control characters, U+FFFE or U+FFFF, so none may come through any label.
    Ok(drawing.render()?.lines().map(|line| text::printable(line) + "\n").collect())
}
