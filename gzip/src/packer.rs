//! Makes a gzip member of one chunk, in the quickest way that suits its bytes.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use libdeflater::{CompressionLvl, Compressor};

/// No match reaches into another chunk. A chunk, its member and the tables fit in a core's own cache.
pub const CHUNK_BYTES: usize = 128 << 10;
const SAMPLE_BYTES: usize = 2 << 10;
/// Data that keeps more than this share of its size costs the most time for the least gain, and may be stored.
const DENSE: f64 = 0.7;
/// Below this share zlib-rs is up to ten times as fast as libdeflate, and its worse codes hardly count.
const SPARSE: f64 = 0.2;
/// Storing may make the file larger by this share, and by so many bytes for each thread.
const WASTE: (f64, f64) = (0.08, (2 << 20) as f64);
/// Samples cannot show repeats that are longer than they are. So after this many chunks, a whole one is tried again.
const MOST_STORED_UNTRIED: u32 = 31;
const FITS: &str = "there is room for any chunk";

#[derive(Clone, Copy, PartialEq)]
enum Texture {
    Sparse,
    Dense,
    Other,
}

pub struct Packer {
    deflating: Compressor,
    storing: Compressor,
    member: Vec<u8>,
    /// What the last chunk with dense samples shrank to, and how many more are taken to be like it.
    tried: (usize, u32),
    bytes_to_waste: f64,
}

impl Packer {
    pub fn new() -> Self {
        let at = |level| Compressor::new(CompressionLvl::new(level).expect("libdeflate has that level"));
        let (mut deflating, storing) = (at(1), at(0));
        let member = vec![0; deflating.gzip_compress_bound(CHUNK_BYTES)];
        Self { deflating, storing, member, tried: (0, 0), bytes_to_waste: WASTE.1 }
    }

    pub fn pack(&mut self, chunk: &[u8]) -> &[u8] {
        let length = match self.texture(chunk) {
            Texture::Sparse => self.pack_sparse(chunk).unwrap_or_else(|| self.deflate(chunk)),
            Texture::Dense => self.pack_dense(chunk),
            Texture::Other => self.deflate(chunk),
        };
        &self.member[..length]
    }

    /// By a sample from the middle of each half.
    fn texture(&mut self, chunk: &[u8]) -> Texture {
        if chunk.len() < CHUNK_BYTES {
            return Texture::Other;
        }
        let mut at = |quarter: usize| {
            let sample = &chunk[quarter * CHUNK_BYTES / 4..][..SAMPLE_BYTES];
            match self.deflating.deflate_compress(sample, &mut self.member).expect(FITS) as f64 / SAMPLE_BYTES as f64 {
                ..SPARSE => Texture::Sparse,
                DENSE.. => Texture::Dense,
                _ => Texture::Other,
            }
        };
        Some(at(1)).filter(|&first| first != Texture::Other && first == at(3)).unwrap_or(Texture::Other)
    }

    fn pack_sparse(&mut self, chunk: &[u8]) -> Option<usize> {
        // If the rest is unlike the samples, it does not fit.
        let room = CHUNK_BYTES / 4;
        let mut encoder = GzEncoder::new(&mut self.member[..room], Compression::fast());
        encoder.write_all(chunk).ok()?;
        Some(room - encoder.finish().ok()?.len())
    }

    fn pack_dense(&mut self, chunk: &[u8]) -> usize {
        let (deflated, left) = self.tried;
        let waste = chunk.len().saturating_sub(deflated) as f64;
        if left > 0 && waste < self.bytes_to_waste {
            self.tried.1 -= 1;
            self.bytes_to_waste += WASTE.0 * deflated as f64 - waste;
            return self.storing.gzip_compress(chunk, &mut self.member).expect(FITS);
        }
        let length = self.deflate(chunk);
        self.tried = (length, if length as f64 > DENSE * chunk.len() as f64 { MOST_STORED_UNTRIED } else { 0 });
        length
    }

    fn deflate(&mut self, chunk: &[u8]) -> usize {
        let length = self.deflating.gzip_compress(chunk, &mut self.member).expect(FITS);
        self.bytes_to_waste += WASTE.0 * length as f64;
        length
    }
}
