//! The bytes of a trace file. They are copied and never mapped, since a mapped file that shrinks raises SIGBUS.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

pub enum Bytes {
    File(File),
    Memory(Vec<u8>),
}

impl Bytes {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        if file.metadata()?.is_file() {
            Ok(Self::File(file))
        } else {
            Err(io::Error::other("it is not a regular file"))
        }
    }

    pub fn length(&self) -> io::Result<u64> {
        match self {
            Self::File(file) => Ok(file.metadata()?.len()),
            Self::Memory(bytes) => Ok(bytes.len() as u64),
        }
    }

    /// Makes `buffer` the `length` bytes at `place`, or as many as there are.
    pub fn fetch(&self, place: u64, length: usize, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.resize(length, 0);
        let mut filled = 0;
        while filled < length {
            match self.read_at(&mut buffer[filled..], place + filled as u64) {
                Ok(0) => break,
                Ok(more) => filled += more,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        buffer.truncate(filled);
        Ok(())
    }

    fn read_at(&self, buffer: &mut [u8], place: u64) -> io::Result<usize> {
        match self {
            Self::File(file) => file.read_at(buffer, place),
            Self::Memory(bytes) => io::Read::read(&mut bytes.get(place as usize..).unwrap_or_default(), buffer),
        }
    }
}

/// Serves a walk through a file with few reads.
pub struct Window<'a> {
    bytes: &'a Bytes,
    /// The length of the file when the walk began, or less if it has shrunk.
    pub end: u64,
    start: u64,
    buffer: Vec<u8>,
}

impl<'a> Window<'a> {
    /// Many small blocks come in one read, and little of a chunk that is to be skipped.
    const LEAST_READ: usize = 4 << 10;

    pub fn new(bytes: &'a Bytes) -> io::Result<Self> {
        Ok(Self { bytes, end: bytes.length()?, start: 0, buffer: Vec::new() })
    }

    /// The `length` bytes at `place`, or as many as there are.
    pub fn get(&mut self, place: u64, length: usize) -> io::Result<&[u8]> {
        let left = self.end.saturating_sub(place) as usize;
        let length = length.min(left);
        if place < self.start || place + length as u64 > self.start + self.buffer.len() as u64 {
            let wanted = length.max(Self::LEAST_READ).min(left);
            self.bytes.fetch(place, wanted, &mut self.buffer)?;
            self.start = place;
            if self.buffer.len() < wanted {
                self.end = place + self.buffer.len() as u64;
            }
        }
        let rest = &self.buffer[(place - self.start) as usize..];
        Ok(&rest[..length.min(rest.len())])
    }
}
