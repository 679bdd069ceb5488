//! A few measurements of one thing.

use serde::Serialize;

use crate::lists::median;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub count: u64,
    pub mean_s: f64,
    pub median_s: f64,
    pub min_s: f64,
    pub max_s: f64,
    /// The sample's standard deviation; unknown for one measurement.
    pub deviation_s: Option<f64>,
}

impl Spread {
    pub fn of(seconds: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = seconds.into_iter().collect();
        let median_s = median(&mut values)?;
        let count = values.len() as f64;
        let mean_s = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean_s).powi(2)).sum();
        let deviation_s = (count > 1.0).then(|| (squares / (count - 1.0)).sqrt());
        Some(Self { count: count as u64, mean_s, median_s, min_s: values[0], max_s: *values.last()?, deviation_s })
    }

    /// The difference of the two means that chance explains, by Welch's test at 95%. It needs two values of each.
    pub fn margin(&self, other: &Self) -> Option<f64> {
        const STUDENT_T: [f64; 10] = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23];
        let variance_of_mean = |spread: &Self| Some(spread.deviation_s?.powi(2) / spread.count as f64);
        let (ours, theirs) = (variance_of_mean(self)?, variance_of_mean(other)?);
        let weight = |variance: f64, spread: &Self| variance.powi(2) / (spread.count - 1) as f64;
        let freedom = ((ours + theirs).powi(2) / (weight(ours, self) + weight(theirs, other))).max(1.0);
        let t = STUDENT_T.get(freedom as usize - 1).copied().unwrap_or(1.96 + 2.7 / freedom);
        Some(t * (ours + theirs).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_figures_worked_by_hand() {
        let spread = Spread::of([9.0, 2.0, 4.0, 5.0]).unwrap();
        assert_eq!((spread.mean_s, spread.median_s, spread.min_s, spread.max_s), (5.0, 4.5, 2.0, 9.0));
        assert_eq!(spread.deviation_s, Some((26.0f64 / 3.0).sqrt()));
        assert_eq!(Spread::of([]), None);
    }

    #[test]
    fn the_margin_is_students() {
        let of = |values: &[f64]| Spread::of(values.iter().copied()).unwrap();
        let margin = of(&[1.0, 3.0]).margin(&of(&[5.0, 7.0])).unwrap();
        assert!((margin - 4.30 * 2f64.sqrt()).abs() < 1e-9);
        assert_eq!(of(&[1.0, 1.0]).margin(&of(&[2.0, 2.0])), Some(0.0));
        assert_eq!(of(&[1.0]).margin(&of(&[2.0, 3.0])), None);
    }
}
