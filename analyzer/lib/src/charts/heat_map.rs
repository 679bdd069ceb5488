//! Bytes moved, by rank and time.

use std::collections::BTreeMap;

use super::figure::{Axis, Figure, Kind, Series, Shape};
use crate::model::{Busy, Report};
use crate::text;

const COLUMNS: usize = 150;
/// With more ranks, a row stands for several, and shows the busiest of them. So one rank in 10,000 still stands out.
const MOST_ROWS: usize = 100;
/// Each stands for four times the bytes of the one before.
const SHADES: [&str; 6] = ["#fde7a8", "#fbc263", "#f58f3b", "#de522a", "#a81f32", "#570f3d"];

pub fn figure(report: &Report) -> Option<Figure> {
    let duration_s = report.duration_s.filter(|&duration| duration > 0.0)?;
    let (width_s, per_row) = (duration_s / COLUMNS as f64, report.ranks.len().div_ceil(MOST_ROWS).max(1));
    let mut by_rank: BTreeMap<Option<u32>, Vec<&Busy>> = BTreeMap::new();
    report.activity.iter().for_each(|busy| by_rank.entry(busy.rank).or_default().push(busy));
    let mut labels: Vec<_> = report.ranks.chunks(per_row).map(label).collect();
    labels.extend(by_rank.contains_key(&None).then(|| if labels.is_empty() { "all" } else { "no rank" }.into()));
    let mut rows = vec![[0.0f64; COLUMNS]; labels.len()];
    for (rank, spans) in by_rank {
        let place =
            rank.map_or(Ok(labels.len() - 1), |rank| report.ranks.binary_search(&rank).map(|place| place / per_row));
        let Ok(place) = place else { continue };
        rows[place].iter_mut().zip(cells(&spans, width_s)).for_each(|(most, bytes)| *most = most.max(bytes));
    }

    let most = rows.iter().flatten().copied().fold(1.0, f64::max);
    let limit = |shade: usize| (most.log2().ceil() - 2.0 * (SHADES.len() - 1 - shade) as f64).exp2();
    let shade_of = |bytes: f64| (0..SHADES.len()).find(|&shade| bytes > 0.0 && bytes <= limit(shade).max(1.0));
    let mut marks = vec![Vec::new(); SHADES.len()];
    for (row, cells) in rows.iter().enumerate() {
        let mut column = 0;
        for run in cells.map(shade_of).chunk_by(|a, b| a == b) {
            let mark =
                [column as f64 * width_s, (column + run.len()) as f64 * width_s, row as f64 - 0.5, row as f64 + 0.5];
            run[0].into_iter().for_each(|shade| marks[shade].push(mark));
            column += run.len();
        }
    }
    let name = |shade| format!("up to {}", text::bytes(limit(shade).max(1.0) as u64));
    let series = marks
        .into_iter()
        .enumerate()
        .map(|(shade, marks)| Series::new(&name(shade), SHADES[shade], Shape::Boxes, marks));
    let whose = if per_row > 1 { format!("the busiest of each {per_row} ranks") } else { "each rank".into() };
    let whose = if report.ranks.is_empty() { "the job" } else { &whose };
    let title = format!("Bytes that {whose} read and wrote in every {}", text::seconds(width_s));
    Figure::new(
        "heat-map",
        &title,
        Axis::new("time since the trace began", Kind::Time, [0.0, duration_s]),
        Axis::rows(labels),
        series,
    )
}

fn label(ranks: &[u32]) -> String {
    match ranks {
        [first, .., last] => format!("ranks {first}-{last}"),
        _ => format!("rank {}", ranks[0]),
    }
}

/// The bytes of each span are spread evenly over its time.
fn cells(spans: &[&Busy], width_s: f64) -> [f64; COLUMNS] {
    let mut cells = [0.0; COLUMNS];
    for span in spans {
        let [start, end] = [span.start_s, span.end_s].map(|time| (time / width_s).clamp(0.0, COLUMNS as f64 - 1e-6));
        for (column, cell) in cells.iter_mut().enumerate().take(end as usize + 1).skip(start as usize) {
            let within = end.min(column as f64 + 1.0) - start.max(column as f64);
            *cell += span.bytes as f64 * if end > start { within / (end - start) } else { 1.0 };
        }
    }
    cells
}
