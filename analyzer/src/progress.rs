//! A progress bar on stderr, shown only on a terminal and only for long work.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const QUIET_AT_FIRST: Duration = Duration::from_millis(500);

/// Threads may share one. It clears itself when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn over_bytes(label: &'static str, total: u64) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden());
        Self(bar.with_style(style.expect("a valid template")).with_message(label).with_finish(ProgressFinish::AndClear))
    }

    pub fn advance(&self, bytes: u64) {
        self.0.inc(bytes);
        if self.0.elapsed() > QUIET_AT_FIRST && self.0.is_hidden() {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
    }
}
