//! The uncompressed bytes of an image.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;

use flate2::bufread::GzDecoder;

use super::ImageError;

const BUFFER: usize = 256 << 10;
/// To copy a gap this short is cheaper than a call that skips it.
const NEAR: u64 = 16 << 10;
pub const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub enum Source<'a> {
    Stream(BufReader<Box<dyn Read + 'a>>),
    Plain { file: &'a File, length: u64, window: Window },
}

impl<'a> Source<'a> {
    /// With whether it is compressed.
    pub fn stream(mut file: impl Read + 'a) -> Result<(Self, bool), ImageError> {
        let mut magic = Vec::new();
        file.by_ref().take(2).read_to_end(&mut magic).map_err(ImageError::Unreadable)?;
        if magic.is_empty() {
            return Err(ImageError::Empty);
        }
        let compressed = magic == GZIP_MAGIC;
        let whole = io::Cursor::new(magic).chain(file);
        let source: Box<dyn Read> = match compressed {
            true => Box::new(Members(Some(GzDecoder::new(BufReader::with_capacity(BUFFER, whole))))),
            false => Box::new(whole),
        };
        Ok((Self::Stream(BufReader::with_capacity(BUFFER, source)), compressed))
    }

    /// `None` unless `file` holds plain bytes.
    pub fn seeking(file: &'a File) -> Result<Option<Self>, ImageError> {
        let (mut magic, length) = ([0; 2], file.metadata().map_err(ImageError::Unreadable)?.len());
        let count = file.read_at(&mut magic, 0).map_err(ImageError::Unreadable)?;
        Ok((count > 0 && magic != GZIP_MAGIC).then_some(Self::Plain { file, length, window: Window::default() }))
    }

    pub fn can_seek(&self) -> bool {
        matches!(self, Self::Plain { .. })
    }

    /// `offset` is the number of bytes that were read or skipped so far.
    pub fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self {
            Self::Stream(stream) => stream.read(buffer),
            Self::Plain { file, window, .. } => window.read_at(file, buffer, offset),
        }
    }

    /// Returns how many of the `wanted` bytes there were.
    pub fn skip(&mut self, offset: u64, wanted: u64) -> io::Result<u64> {
        match self {
            Self::Stream(stream) => io::copy(&mut stream.take(wanted), &mut io::sink()),
            Self::Plain { length, .. } => Ok(wanted.min(length.saturating_sub(offset))),
        }
    }
}

/// The last bytes read of a plain file. DMTCP's allocator leaves thousands of one-page runs in each image, so the window
/// grows while headers follow each other closely.
#[derive(Default)]
pub struct Window {
    start: u64,
    length: usize,
    room: Vec<u8>,
}

impl Window {
    fn read_at(&mut self, file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let end = self.start + self.length as u64;
        if !(self.start..end).contains(&offset) {
            let ahead = if (end..end + NEAR).contains(&offset) { (self.length * 2).min(BUFFER) } else { 0 };
            let wanted = buffer.len().max(ahead);
            self.room.resize(wanted.max(self.room.len()), 0);
            (self.length, self.start) = (file.read_at(&mut self.room[..wanted], offset)?, offset);
        }
        (&self.room[(offset - self.start) as usize..self.length]).read(buffer)
    }
}

/// The members of a gzip file in turn. Like gzip, and unlike flate2, it ignores other bytes that follow them.
struct Members<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let has_more = member.get_mut().fill_buf()?.first() == GZIP_MAGIC.first();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// A file, and who hears of the bytes that are read from it.
pub struct Watched<'a>(pub &'a File, pub &'a dyn Fn(u64));

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1(count as u64))
    }
}
