//! Counts and sizes of requests, and the bursts that they come in.

use serde::Serialize;

/// Requests under this size are small.
pub const SMALL_BYTES: u64 = 512;
/// Requests of at least this size are large.
pub const LARGE_BYTES: u64 = 4096;
/// The least that storage writes at a time.
pub const BLOCK_BYTES: u64 = 4096;

/// Successful reads and writes of one layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Totals {
    pub reads: u64,
    pub writes: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// Time inside the calls, summed over threads and processes.
    pub read_s: Option<f64>,
    pub write_s: Option<f64>,
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        let sum = |a: Option<f64>, b: Option<f64>| Some(a? + b?);
        *self = Self {
            reads: self.reads + other.reads,
            writes: self.writes + other.writes,
            bytes_read: self.bytes_read + other.bytes_read,
            bytes_written: self.bytes_written + other.bytes_written,
            read_s: sum(self.read_s, other.read_s),
            write_s: sum(self.write_s, other.write_s),
        };
    }
}

/// Requests by the bytes that they moved.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Sizes {
    pub small: u64,
    pub medium: u64,
    pub large: u64,
    pub smallest: Option<u64>,
    pub largest: Option<u64>,
    /// The buckets that are not empty, smallest first.
    pub histogram: Vec<Bucket>,
}

/// Requests of at least `from` bytes and under twice that. `from` is a power of two, or 0 for empty requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Bucket {
    pub from: u64,
    pub ops: u64,
    pub bytes: u64,
}

/// A run of requests on an ordinary file, between idle times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Burst {
    pub ops: u64,
    pub bytes: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub start_s: Option<f64>,
    pub end_s: Option<f64>,
}

/// One part of an image, in logical bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ImageBurst {
    pub name: Part,
    pub ops: u64,
    pub bytes: u64,
    pub start_s: Option<f64>,
    pub end_s: Option<f64>,
    /// Time inside the calls.
    pub io_s: Option<f64>,
    pub sizes: Sizes,
    /// The longest pauses between two requests, in the order of time.
    pub stalls: Vec<Stall>,
    /// All such pauses together.
    pub stalled_s: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    #[default]
    Header,
    Memory,
    /// All of a file that the application wrote itself.
    Data,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Stall {
    pub start_s: f64,
    pub duration_s: f64,
    /// Bytes of the image that came before it.
    pub offset: u64,
}

/// One request out of an evenly thinned selection. Only `Options::samples` fills these in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub time_s: f64,
    pub duration_s: f64,
    pub offset: Option<u64>,
    pub size: u64,
    pub is_write: bool,
}
