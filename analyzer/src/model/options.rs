//! What the user can choose about an analysis.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// The idle time that ends a burst of an ordinary file.
    pub gap_s: f64,
    /// Keep only files whose path matches one of these patterns; all if empty.
    pub paths: Vec<String>,
    /// Keep only the processes whose rank lies in one of these inclusive ranges; all if empty.
    pub ranks: Vec<(u32, u32)>,
    /// Keep only what starts in this span, counted from the start of the trace.
    pub from_s: Option<f64>,
    pub until_s: Option<f64>,
    /// Keep a bounded sample of the requests on images and busy files, for charts.
    pub samples: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { gap_s: 1.0, paths: Vec::new(), ranks: Vec::new(), from_s: None, until_s: None, samples: false }
    }
}
