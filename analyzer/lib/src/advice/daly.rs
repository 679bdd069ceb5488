//! Young's and Daly's model of a job that checkpoints at a fixed interval while failures strike at random.
//!
//! An interval is the compute time between two checkpoints, as DMTCP's `-i` is.

use serde::Serialize;

/// `cost_s` and `mtbf_s` are more than zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct FailureModel {
    pub cost_s: f64,
    pub mtbf_s: f64,
    pub restart_s: f64,
}

/// Where the time of a job is expected to go.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct WallTime {
    pub total_s: f64,
    pub solve_s: f64,
    /// In checkpoints that finish.
    pub dump_s: f64,
    /// In work and checkpoints that a failure undoes.
    pub rework_s: f64,
    pub restart_s: f64,
    pub failures: f64,
}

impl FailureModel {
    pub fn young(&self) -> f64 {
        (2.0 * self.cost_s * (self.mtbf_s + self.restart_s)).sqrt()
    }

    pub fn daly_simple(&self) -> f64 {
        if self.cost_s >= self.mtbf_s / 2.0 { self.mtbf_s } else { self.first_order() - self.cost_s }
    }

    pub fn daly(&self) -> f64 {
        let ratio = self.cost_s / (2.0 * self.mtbf_s);
        if ratio >= 1.0 {
            return self.mtbf_s;
        }
        self.first_order() * (1.0 + ratio.sqrt() / 3.0 + ratio / 9.0) - self.cost_s
    }

    fn first_order(&self) -> f64 {
        (2.0 * self.cost_s * self.mtbf_s).sqrt()
    }

    /// The interval at which [`Self::efficiency`] is highest.
    pub fn exact(&self) -> f64 {
        // With x = t/M the derivative vanishes where -ln(1 - x) - x = d/M, and the left side only rises.
        let target = self.cost_s / self.mtbf_s;
        let (mut low, mut high) = (0.0, (2.0 * target).sqrt().min(1.0));
        for _ in 0..64 {
            let x: f64 = (low + high) / 2.0;
            // For small x the subtraction would cancel every digit; the series does not.
            let left = if x < 1e-4 { x * x * (0.5 + x / 3.0 + x * x / 4.0) } else { -(-x).ln_1p() - x };
            if left < target { low = x } else { high = x }
        }
        high * self.mtbf_s
    }

    /// The share of the wall time that is useful work.
    pub fn efficiency(&self, interval_s: f64) -> f64 {
        let segment = (interval_s + self.cost_s) / self.mtbf_s;
        interval_s / self.mtbf_s * (-self.restart_s / self.mtbf_s).exp() / segment.exp_m1()
    }

    pub fn best_efficiency(&self) -> f64 {
        self.efficiency(self.exact())
    }

    /// The best value for `-i`, which is a C `int` of whole seconds, where 0 would mean never.
    pub fn whole_seconds(&self) -> u32 {
        let exact = self.exact().clamp(1.0, f64::from(i32::MAX));
        let (below, above) = (exact.floor(), exact.ceil());
        (if self.efficiency(above) > self.efficiency(below) { above } else { below }) as u32
    }

    /// `None` if the job would take longer than a number can say.
    pub fn wall_time(&self, interval_s: f64, solve_s: f64) -> Option<WallTime> {
        let total_s = solve_s / self.efficiency(interval_s);
        let outside_restarts = total_s * (-self.restart_s / self.mtbf_s).exp();
        let dump_s = solve_s / interval_s * self.cost_s;
        total_s.is_finite().then(|| WallTime {
            total_s,
            solve_s,
            dump_s,
            rework_s: (outside_restarts - solve_s - dump_s).max(0.0),
            restart_s: total_s - outside_restarts,
            failures: total_s / self.mtbf_s,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: f64 = 3600.0;

    fn model(cost_s: f64, mtbf_s: f64, restart_s: f64) -> FailureModel {
        FailureModel { cost_s, mtbf_s, restart_s }
    }

    #[test]
    fn the_closed_forms_fall_back_to_the_mtbf() {
        assert_eq!(model(50.0, 100.0, 0.0).daly_simple(), 100.0);
        assert!(model(49.0, 100.0, 0.0).daly_simple() < 50.0);
        assert_eq!(model(200.0, 100.0, 0.0).daly(), 100.0);
        assert!(model(199.0, 100.0, 0.0).daly() < 100.0);
    }

    #[test]
    fn no_neighbour_beats_the_exact_interval() {
        for cost_s in [1e-3, 0.1, 10.0, 1e3, 1e4, 1e5] {
            let model = model(cost_s, 1e4, 60.0);
            for factor in [0.5, 0.99, 1.01, 2.0] {
                assert!(model.efficiency(model.exact() * factor) < model.best_efficiency(), "{model:?}");
            }
        }
    }

    #[test]
    fn extreme_ratios_stay_in_range() {
        let cheap = model(1e-9, 1e13, 0.0);
        assert!((cheap.exact() / cheap.young() - 1.0).abs() < 1e-9);
        assert!((1.0 - 1e-9..=1.0).contains(&cheap.best_efficiency()));
        let hopeless = model(1e13, 1e-9, 1e13);
        assert_eq!((hopeless.exact(), hopeless.best_efficiency(), hopeless.whole_seconds()), (1e-9, 0.0, 1));
        assert_eq!(hopeless.wall_time(hopeless.exact(), HOUR), None);
    }

    /// Plays a job through exponential failures, which also strike checkpoints and restarts.
    fn simulate(model: FailureModel, interval_s: f64, segments: u32) -> WallTime {
        let mut random = fastrand::Rng::with_seed(7);
        let mut next_failure = || -model.mtbf_s * (1.0 - random.f64()).ln();
        let (mut rework_s, mut restart_s, mut failures) = (0.0, 0.0, 0.0);
        for _ in 0..segments {
            while let Some(lost) = Some(next_failure()).filter(|&time| time < interval_s + model.cost_s) {
                (rework_s, failures) = (rework_s + lost, failures + 1.0);
                while let Some(lost) = Some(next_failure()).filter(|&time| time < model.restart_s) {
                    (restart_s, failures) = (restart_s + lost, failures + 1.0);
                }
                restart_s += model.restart_s;
            }
        }
        let (solve_s, dump_s) = (f64::from(segments) * interval_s, f64::from(segments) * model.cost_s);
        WallTime { total_s: solve_s + dump_s + rework_s + restart_s, solve_s, dump_s, rework_s, restart_s, failures }
    }

    #[test]
    fn a_failure_simulation_agrees_within_one_percent() {
        for model in [model(360.0, 40.0 * HOUR, 600.0), model(1200.0, 8.0 * HOUR, 1200.0), model(HOUR, HOUR, 900.0)] {
            let played = simulate(model, model.exact(), 2_000_000);
            let expected = model.wall_time(model.exact(), played.solve_s).unwrap();
            let pairs = [
                (played.solve_s / played.total_s, model.best_efficiency()),
                (played.dump_s, expected.dump_s),
                (played.rework_s, expected.rework_s),
                (played.restart_s, expected.restart_s),
                (played.failures, expected.failures),
            ];
            assert!(pairs.iter().all(|(played, expected)| (played / expected - 1.0).abs() < 0.01), "{pairs:?}");
        }
    }
}
