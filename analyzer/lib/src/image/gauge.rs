//! Estimates what gzip makes of some pages, from a sample: compressing them all would take as long as a checkpoint.

use flate2::{Compress, Compression, FlushCompress};

use super::format::PAGE;

const SAMPLE_PAGES: u32 = 4;
/// Pages between samples. It varies, so that it cannot fall in step with the rows of an array.
const GAP_PAGES: std::ops::Range<u32> = 64..192;
/// What `gzip -1` makes of a long run of zeros.
const ZEROS_RATIO: f64 = 1.0 / 229.0;

pub struct Gauge {
    /// It keeps its history from sample to sample, as gzip does from page to page.
    deflate: Compress,
    output: Vec<u8>,
    random: fastrand::Rng,
    to_sample: u32,
    to_skip: u32,
    bytes: u64,
    /// What `deflate` had taken and given before these pages.
    before: (u64, u64),
}

impl Gauge {
    pub fn new() -> Self {
        Self {
            // zlib-rs does at level 2 what gzip does at level 1, which DMTCP uses.
            deflate: Compress::new(Compression::new(2), false),
            output: vec![0; 4 * PAGE * SAMPLE_PAGES as usize],
            random: fastrand::Rng::with_seed(0),
            to_sample: SAMPLE_PAGES,
            to_skip: 0,
            bytes: 0,
            before: (0, 0),
        }
    }

    /// Takes a page that is not all zeros.
    pub fn add(&mut self, page: &[u8]) {
        self.bytes += page.len() as u64;
        if self.to_skip > 0 {
            self.to_skip -= 1;
            return;
        }
        self.to_sample -= 1;
        self.compress(page, if self.to_sample == 0 { FlushCompress::Sync } else { FlushCompress::None });
        if self.to_sample == 0 {
            (self.to_sample, self.to_skip) = (SAMPLE_PAGES, self.random.u32(GAP_PAGES));
        }
    }

    /// The compressed size of the pages since the last call, together with `zero_bytes` of zeros.
    pub fn take(&mut self, zero_bytes: u64) -> u64 {
        if self.to_sample < SAMPLE_PAGES {
            self.compress(&[], FlushCompress::Sync);
        }
        let now = (self.deflate.total_in(), self.deflate.total_out());
        let ratio = (now.1 - self.before.1) as f64 / (now.0 - self.before.0).max(1) as f64;
        let estimate = self.bytes as f64 * ratio.min(1.0) + zero_bytes as f64 * ZEROS_RATIO;
        (self.to_sample, self.to_skip, self.bytes, self.before) = (SAMPLE_PAGES, 0, 0, now);
        estimate.round() as u64
    }

    fn compress(&mut self, bytes: &[u8], flush: FlushCompress) {
        self.deflate.compress(bytes, &mut self.output, flush).expect("the output has room for a whole sample");
    }
}
