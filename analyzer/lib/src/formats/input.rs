//! The bytes that a format's check reads, and what it can conclude.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;

use rustix::fs::SeekFrom;
use rustix::io::Errno;

use crate::text;

/// For reading a file from end to end.
pub const LARGE_BUFFER: usize = 1 << 20;
const SMALL_BUFFER: usize = 16 << 10;
/// Writers round a file's length up by less.
const MOST_PADDING: u64 = 64 << 20;

/// The weaker comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Proof {
    Structure,
    Checksum,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    Damaged(String),
    InDoubt(String),
    /// It opens, and holds what its writer had flushed.
    Unclosed(String),
    /// A variant of the format that cannot be checked.
    Unknown,
}

pub fn damaged<T>(words: impl Into<String>) -> Result<T, Fault> {
    Err(Fault::Damaged(words.into()))
}

pub fn in_doubt<T>(words: impl Into<String>) -> Result<T, Fault> {
    Err(Fault::InDoubt(words.into()))
}

/// A read that fails for any other cause than the file's end overrules the check, in [`Input::with`].
impl From<io::Error> for Fault {
    fn from(_: io::Error) -> Self {
        Self::Damaged("is cut inside its header".into())
    }
}

pub trait Source {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Whether the file system has no data from `offset` to the end.
    fn is_hole_from(&self, _offset: u64) -> bool {
        false
    }
}

impl Source for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }

    fn is_hole_from(&self, offset: u64) -> bool {
        rustix::fs::seek(self, SeekFrom::Data(offset)) == Err(Errno::NXIO)
    }
}

impl Source for &[u8] {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.get(offset as usize..).unwrap_or_default().read(buffer)
    }
}

/// A range of a file. Reading it as a stream takes bytes off its front.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    source: &'a dyn Source,
    failure: &'a OnceCell<io::Error>,
    start: u64,
    pub length: u64,
}

impl<'a> Input<'a> {
    /// Fails if any read did, because a parser would take that for damage.
    pub fn with<T>(source: &dyn Source, length: u64, work: impl FnOnce(Input) -> T) -> io::Result<T> {
        let failure = OnceCell::new();
        let outcome = work(Input { source, failure: &failure, start: 0, length });
        failure.into_inner().map_or(Ok(outcome), Err)
    }

    pub fn after(self, offset: u64) -> Self {
        let offset = offset.min(self.length);
        Self { start: self.start + offset, length: self.length - offset, ..self }
    }

    pub fn before(self, offset: u64) -> Self {
        Self { length: self.length.min(offset), ..self }
    }

    /// Fewer bytes if it is shorter.
    pub fn first(self, most: usize) -> Vec<u8> {
        let mut bytes = vec![0; self.length.min(most as u64) as usize];
        if self.before(most as u64).read_exact(&mut bytes).is_err() {
            bytes.clear();
        }
        bytes
    }

    pub fn starts_with(self, bytes: &[u8]) -> bool {
        self.first(bytes.len()) == bytes
    }

    pub fn ends_with(self, bytes: &[u8]) -> bool {
        self.after(self.length.saturating_sub(bytes.len() as u64)).starts_with(bytes)
    }

    pub fn fields(self) -> Fields<'a> {
        Fields(BufReader::with_capacity(SMALL_BUFFER, self))
    }

    /// Whether it is no more than zeros that round a file's length up.
    pub fn is_padding(self) -> bool {
        let is_zero = |offset| self.after(offset).first(SMALL_BUFFER).iter().all(|&byte| byte == 0);
        self.length <= MOST_PADDING && (0..self.length).step_by(SMALL_BUFFER).all(is_zero)
    }

    /// `needed` is the length that the file's header gives.
    pub fn reaches(self, needed: u64) -> Result<(), Fault> {
        if self.length >= needed {
            return Ok(());
        }
        damaged(format!("is cut: it has {} of {}", text::count(self.length), text::counted(needed, "byte")))
    }

    /// For formats whose writers may set the length first, and then fill the file in order.
    pub fn is_filled(self) -> Result<(), Fault> {
        match self.length > 0 && self.source.is_hole_from(self.start + self.length - 1) {
            true => in_doubt(
                "ends in a hole. Either its writer set the length and then stopped, or its last values are zeros",
            ),
            false => Ok(()),
        }
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let rest = self.after(offset).before(buffer.len() as u64);
        if rest.length == 0 {
            return Ok(0);
        }
        loop {
            match self.source.read_at(&mut buffer[..rest.length as usize], rest.start) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(self.failure.get_or_init(|| error).kind().into()),
                read => return read,
            }
        }
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.read_at(buffer, 0)?;
        *self = self.after(read as u64);
        Ok(read)
    }
}

/// Reads a header's fields one after the other.
pub struct Fields<'a>(BufReader<Input<'a>>);

impl Fields<'_> {
    pub fn left(&self) -> u64 {
        self.0.get_ref().length + self.0.buffer().len() as u64
    }

    /// At most 8 bytes.
    pub fn little_endian(&mut self, size: usize) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.0.read_exact(&mut bytes[..size])?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// At least 1 byte, and at most 8.
    pub fn big_endian(&mut self, size: usize) -> io::Result<u64> {
        Ok(self.little_endian(size)?.swap_bytes() >> (64 - 8 * size))
    }

    /// The caller limits `size`.
    pub fn bytes(&mut self, size: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.0.read_exact(&mut bytes).map(|()| bytes)
    }

    pub fn skip(&mut self, size: u64) -> io::Result<()> {
        if size > self.left() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let buffered = size.min(self.0.buffer().len() as u64);
        self.0.consume(buffered as usize);
        *self.0.get_mut() = self.0.get_ref().after(size - buffered);
        Ok(())
    }

    pub fn skip_line(&mut self) -> io::Result<()> {
        self.0.skip_until(b'\n').map(drop)
    }
}
