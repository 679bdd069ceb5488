//! Builds small images for tests.

use std::io::Write;

use super::format::{CHILD, MTCP_SIGNATURE, PAGE, PARENT, SIGNATURE, ZERO};

pub const EXECUTABLE: &str = "/bin/app";
pub const POOL: u64 = 0x7000_0000;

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

/// DMTCP's static data and its pool, with the record of a file that is open for reading at `offset`.
pub fn open_file(path: &str, offset: u64, size: u64, has_old_strings: bool) -> (Vec<u8>, Vec<u8>) {
    let mut pool = page(&[]);
    let mut allocate = |place: usize, object: &[u8]| {
        let chunk = [&(object.len() as u64).to_le_bytes(), object, &(POOL + place as u64).to_le_bytes()].concat();
        pool[place..][..chunk.len()].copy_from_slice(&chunk);
        POOL + place as u64 + 8
    };
    let (descriptors, length) = (allocate(0, &[3, 0, 0, 0]), path.len() as u64);
    let mut words = vec![0; if has_old_strings { 24 } else { 36 }];
    (words[5], words[9], words[10], words[11]) = (0x21001, 1, descriptors, descriptors + 4);
    if has_old_strings {
        words[13] = allocate(1024, &[&length.to_le_bytes(), &[0; 16][..], path.as_bytes()].concat()) + 24;
    } else {
        (words[13], words[14]) = (allocate(1024, path.as_bytes()), length);
        // A short string lies within its own record.
        [17, 21].into_iter().for_each(|string| words[string] = POOL + 72 + 8 * (string as u64 + 2));
    }
    let last = words.len() - 1;
    (words[last - 3], words[last]) = (offset, size);
    let record = allocate(64, &words.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<_>>());
    (page(&[(16, &record.to_le_bytes())]), pool)
}
