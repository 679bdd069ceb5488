//! Where an axis has its figures, and what they say.

use super::figure::{Axis, Kind};
use crate::text;

const TIME_UNITS: [(&str, f64); 6] =
    [("d", 86400.0), ("h", 3600.0), ("min", 60.0), ("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)];

/// At most about `room` of them.
pub fn of(axis: &Axis, room: usize) -> Vec<(f64, String)> {
    let (low, high) = (axis.range[0].min(axis.range[1]), axis.range[0].max(axis.range[1]));
    if !axis.labels.is_empty() {
        let labels = axis.labels.iter().enumerate().step_by(axis.labels.len().div_ceil(room));
        return labels.map(|(row, label)| (row as f64, label.clone())).collect();
    }
    if axis.log {
        let round = TIME_UNITS
            .iter()
            .rev()
            .flat_map(|&(name, size)| [1.0, 10.0].map(|count| (count * size, format!("{count} {name}"))));
        return round.filter(|(value, _)| (low..=high).contains(value)).collect();
    }
    let (unit, size) = match axis.kind {
        Kind::Count => (String::new(), 1.0),
        Kind::Percent => ("%".into(), 1.0),
        Kind::Time => {
            let (name, size) = TIME_UNITS.into_iter().find(|&(_, size)| high >= 3.0 * size).unwrap_or(("ns", 1e-9));
            (format!(" {name}"), size)
        }
        Kind::Bytes => {
            let size = ((high.max(1.0).log2() / 10.0).floor() * 10.0).exp2();
            (text::bytes(size as u64).trim_start_matches('1').into(), size)
        }
    };
    let rough = ((high - low) / size / room as f64).max(if axis.kind == Kind::Count { 1.0 } else { 1e-9 });
    let power = 10f64.powf(rough.log10().floor());
    let step =
        [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|&step| step >= rough).unwrap_or(10.0 * power);
    let decimals = (-step.log10().floor()).max(0.0) as usize;
    let steps = (low / size / step).ceil() as i64..=(high / size / step + 1e-9).floor() as i64;
    steps.map(|count| count as f64 * step).map(|value| (value * size, format!("{value:.decimals$}{unit}"))).collect()
}
