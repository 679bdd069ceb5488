//! Makes a gzip member of one chunk, in the quickest way that suits its bytes.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use libdeflater::{CompressionLvl, Compressor};

/// No match reaches into another chunk. A chunk, its member and the tables fit in a core's own cache.
pub const CHUNK_BYTES: usize = 128 << 10;
const SAMPLE_BYTES: usize = 2 << 10;
/// Data that keeps more than this share of its size costs the most time for the least gain, and is stored.
const DENSE: f64 = 0.75;
/// Below this share zlib-rs is ten times as fast as libdeflate, and its worse codes hardly count.
const SPARSE: f64 = 0.1;
/// Samples cannot show repeats that are longer than they are. So after this many chunks, a whole one is tried again.
const MOST_STORED_IN_A_ROW: u32 = 15;

pub struct Packer {
    deflating: Compressor,
    storing: Compressor,
    member: Vec<u8>,
    /// How many more chunks may be stored on the word of their samples.
    credit: u32,
}

impl Packer {
    pub fn new() -> Self {
        let at = |level| Compressor::new(CompressionLvl::new(level).expect("libdeflate has that level"));
        let (mut deflating, storing) = (at(1), at(0));
        Self { member: vec![0; deflating.gzip_compress_bound(CHUNK_BYTES)], deflating, storing, credit: 0 }
    }

    pub fn pack(&mut self, chunk: &[u8]) -> &[u8] {
        const FITS: &str = "there is room for any chunk";
        let length = if self.credit > 0 && self.all_samples(chunk, |share| share > DENSE) {
            self.credit -= 1;
            self.storing.gzip_compress(chunk, &mut self.member).expect(FITS)
        } else if let Some(length) = self.pack_sparse(chunk) {
            length
        } else {
            let length = self.deflating.gzip_compress(chunk, &mut self.member).expect(FITS);
            self.credit = if length as f64 > DENSE * chunk.len() as f64 { MOST_STORED_IN_A_ROW } else { 0 };
            length
        };
        &self.member[..length]
    }

    /// `None` unless the samples are sparse, and the whole bears them out.
    fn pack_sparse(&mut self, chunk: &[u8]) -> Option<usize> {
        self.all_samples(chunk, |share| share < SPARSE).then_some(())?;
        let room = CHUNK_BYTES / 8;
        let mut encoder = GzEncoder::new(&mut self.member[..room], Compression::fast());
        encoder.write_all(chunk).ok()?;
        Some(room - encoder.finish().ok()?.len())
    }

    /// Whether the middle of each half of a whole chunk shrinks to a share that `fits`.
    fn all_samples(&mut self, chunk: &[u8], fits: impl Fn(f64) -> bool) -> bool {
        chunk.len() == CHUNK_BYTES
            && [1, 3].into_iter().all(|quarter| {
                let sample = &chunk[quarter * CHUNK_BYTES / 4..][..SAMPLE_BYTES];
                let length = self.deflating.deflate_compress(sample, &mut self.member);
                length.is_ok_and(|length| fits(length as f64 / SAMPLE_BYTES as f64))
            })
    }
}
