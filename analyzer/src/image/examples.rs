//! Builds small images for tests.

use std::io::Write;

use super::format::{CHILD, MTCP_SIGNATURE, PAGE, PARENT, SIGNATURE, ZERO};

pub const EXECUTABLE: &str = "/bin/app";

pub struct Builder(pub Vec<u8>);

/// A page with these fields at these offsets.
pub fn page(fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut page = vec![0; PAGE];
    fields.iter().for_each(|&(offset, bytes)| page[offset..][..bytes.len()].copy_from_slice(bytes));
    page
}

pub fn noise(seed: u64, pages: usize) -> Vec<u8> {
    let mut bytes = vec![0; pages * PAGE];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

impl Builder {
    pub fn v4(pid: u8) -> Self {
        let header = page(&[(0, SIGNATURE), (23, b"v4.0\n"), (48, &[pid]), (1280, EXECUTABLE.as_bytes())]);
        Self(header.repeat(2))
    }

    /// With a first header that overflows into a second page.
    pub fn v2() -> Self {
        let strings = b"\x03\0\0\0app\x08\0\0\0/bin/app";
        let first = page(&[(0, SIGNATURE), (23, b"v2.0\nProcessInfo:\0"), (73, strings)]);
        Self([first, page(&[]), page(&[(0, MTCP_SIGNATURE)])].concat())
    }

    pub fn header(mut self, start: u64, size: u64, mode: &str, stored: i64, properties: u64, name: &str) -> Self {
        let protection = u64::from(mode.contains('r')) | u64::from(mode.contains('w')) << 1;
        let flags = if mode.contains('s') { 1 } else { 2 };
        let words = [start, start.wrapping_add(size), size, 0, protection, flags, 0, 0, 0, stored as u64, properties];
        self.0.extend(page(&[(0, words.map(u64::to_le_bytes).as_flattened()), (88, name.as_bytes())]));
        self
    }

    pub fn file(self, start: u64, mode: &str, name: &str, data: &[u8]) -> Self {
        let size = data.len().next_multiple_of(PAGE) as u64;
        self.header(start, size, mode, data.len() as i64, 0, name).data(data)
    }

    /// `data`, and then `omitted` bytes of zeros that are left out.
    pub fn memory(mut self, start: u64, mode: &str, name: &str, data: &[u8], omitted: u64) -> Self {
        let stored = data.len() as u64;
        self = self.header(start, stored + omitted, mode, -1, PARENT, name);
        if stored > 0 {
            self = self.header(start, stored, mode, -1, CHILD, name).data(data);
        }
        if omitted > 0 { self.header(start + stored, omitted, mode, -1, CHILD | ZERO, name) } else { self }
    }

    fn data(mut self, data: &[u8]) -> Self {
        self.0.extend(data);
        self
    }

    pub fn end(self) -> Vec<u8> {
        self.header(0, u64::MAX, "", -1, 0, "").0
    }
}
