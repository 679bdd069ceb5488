//! Images by owner and time, over the whole job.

use super::figure::{Axis, BAD, Figure, INK, Kind, READ, Series, Shape, WRITE};
use super::lanes::Presence;
use super::passes::ChartedPass;

const KINDS: [(&str, &str); 5] =
    [("written", WRITE), ("read", READ), ("incomplete", BAD), ("failed", BAD), ("not measured", INK)];

pub fn figure(passes: &[ChartedPass], lanes: &[String], lives: &[Presence], duration_s: f64) -> Option<Figure> {
    let boxes = |name: &str, color, bars: Vec<([f64; 4], _)>| {
        let (marks, targets): (Vec<_>, _) = bars.into_iter().unzip();
        Series { targets, ..Series::new(name, color, Shape::Boxes, marks) }
    };
    let pauses = passes.iter().enumerate().filter_map(|(place, pass)| {
        let (start, pause) = pass.summary.pause_start.zip(pass.summary.pause)?;
        Some(([start, start + pause, -0.5, lanes.len() as f64 - 0.5], (place, None)))
    });
    let of_kind = |(kind, color): (&str, &'static str)| {
        let bars = passes.iter().enumerate().flat_map(|(place, pass)| {
            let usual = if pass.summary.is_restart { "read" } else { "written" };
            pass.images.iter().enumerate().filter_map(move |(number, image)| {
                let (figures, lane) = (&image.figures, image.lane? as f64);
                let start =
                    figures.start.filter(|_| kind == if figures.remark.is_empty() { usual } else { figures.remark })?;
                Some((
                    [start, start + figures.duration.unwrap_or(0.0), lane - 0.35, lane + 0.35],
                    (place, Some(number)),
                ))
            })
        });
        boxes(kind, color, bars.collect())
    };
    let lives = lives.iter().map(|&Presence(lane, start, end)| [start, end, lane as f64 - 0.04, lane as f64 + 0.04]);
    // Where lanes are a pixel apart the lines run together, and must not drown the bars.
    let lives = Series::new("process", if lanes.len() > 100 { "#eef1f4" } else { "#b9c2cc" }, Shape::Boxes, lives);
    let series =
        [lives, boxes("application stands still", "#d5e4f3", pauses.collect())].into_iter().chain(KINDS.map(of_kind));
    let x = Axis::new("time since the trace began", Kind::Time, [0.0, duration_s]);
    Figure::new("timeline", "Checkpoints and restarts", x, Axis::rows(lanes.into()), series)
        .filter(|_| !passes.is_empty())
}
