//! What checkpoints cost: their storage by role, and their time by phase.

use super::figure::{Axis, Figure, INK, Kind, READ, Series, Shape, WRITE};
use super::passes::ChartedPass;
use crate::model::{PhaseName, Report};
use crate::text;
use crate::view::{Bar, requests};

const ROLES: [(&str, &str); 8] = [
    ("rank", WRITE),
    ("launcher", "#2a9d8f"),
    ("proxy", "#e9b949"),
    ("ssh", "#8e6bbf"),
    ("sshd", "#c98bb9"),
    ("other", "#8793a1"),
    ("saved_files", READ),
    ("restart_script", INK),
];

/// The checkpoints come first among the `passes`.
pub fn storage(passes: &[ChartedPass]) -> Option<Figure> {
    let checkpoints: Vec<_> = passes.iter().map(|pass| &pass.summary).take_while(|pass| !pass.is_restart).collect();
    let mut tops = vec![0.0; checkpoints.len()];
    let series = ROLES.map(|(role, color)| {
        let bars = checkpoints.iter().zip(&mut tops).enumerate().filter_map(|(place, (checkpoint, top))| {
            let (middle, bottom) = (f64::from(checkpoint.number), *top);
            *top += checkpoint.roles.iter().find(|(has, _)| *has == role)?.1 as f64;
            Some(([middle - 0.35, middle + 0.35, bottom, *top], (place, None)))
        });
        let (marks, targets): (Vec<_>, _) = bars.unzip();
        Series { targets, ..Series::new(&requests::role_name(role), color, Shape::Boxes, marks) }
    });
    let x = Axis::new(
        "checkpoint",
        Kind::Count,
        [f64::from(checkpoints.first()?.number) - 0.99, f64::from(checkpoints.last()?.number) + 0.99],
    );
    Figure::new(
        "storage",
        "Storage by role",
        x,
        Axis::new("", Kind::Bytes, [0.0, tops.into_iter().fold(0.0, f64::max) * 1.05]),
        series,
    )
}

pub fn color_of(phase: PhaseName) -> &'static str {
    use PhaseName::*;
    match phase {
        Suspend | Launch => "#7b52a8",
        Prepare => "#b0457b",
        Scan | Pack | Remap => "#1b8378",
        Compress => "#b85c00",
        Write | Read => WRITE,
        Sync => "#123f6b",
        Rename => "#8a5a2b",
        Wait => "#6b7683",
        Resume => "#4c7f24",
        Other => "#2e343b",
    }
}

/// One bar, with each phase's time in the legend.
pub fn phases(name: &'static str, bar: &Bar) -> Option<Figure> {
    let mut reached = 0.0;
    let series: Vec<_> = bar
        .phases
        .iter()
        .map(|(phase, _)| {
            let start = reached;
            reached += phase.seconds;
            let name = format!("{} {}", phase.name.name(), text::seconds(phase.seconds));
            Series::new(&name, color_of(phase.name), Shape::Boxes, [[start, reached, -0.4, 0.4]])
        })
        .collect();
    Figure::new(name, &bar.title, Axis::new("", Kind::Time, [0.0, reached]), Axis::rows(vec![String::new()]), series)
}

/// Of the last complete checkpoint and of the last restart.
pub fn latest_phases(report: &Report) -> [Option<Figure>; 2] {
    let (pause, restart) =
        (report.last_complete().and_then(Bar::of_checkpoint), report.restarts.last().and_then(Bar::of_restart));
    [("pause", pause), ("restart", restart)].map(|(name, bar)| phases(name, &bar?))
}
