//! A progress bar on stderr, shown only on a terminal and only for long work.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const QUIET_AT_FIRST: Duration = Duration::from_millis(500);

/// Threads may share one. It clears itself when dropped.
pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn over_bytes(label: &'static str, total: u64) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden());
        let bar = bar.with_style(style.expect("a valid template")).with_message(label);
        Self(Some(bar.with_finish(ProgressFinish::AndClear)))
    }

    /// For work beside a job, whose terminal it is.
    pub fn unseen() -> Self {
        Self(None)
    }

    pub fn advance(&self, bytes: u64) {
        let Some(bar) = &self.0 else { return };
        bar.inc(bytes);
        if bar.elapsed() > QUIET_AT_FIRST && bar.is_hidden() {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }
}
