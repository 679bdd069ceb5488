//! The bytes of a log, as lines.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use flate2::bufread::MultiGzDecoder;

use crate::progress::Progress;
use crate::text;

pub const MAX_LINE_BYTES: usize = 16 << 20;
pub const BUFFER_BYTES: usize = 256 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// How reading tells of its progress, and learns that it must stop.
pub struct Monitor<'a> {
    pub progress: Progress,
    pub stop: &'a AtomicBool,
}

/// A file that is open only during a read: `strace -ff` can leave more files than a process may hold open.
struct Reopened<'a> {
    path: PathBuf,
    unread: Range<u64>,
    watch: &'a Monitor<'a>,
}

impl Read for Reopened<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Relaxed: the flag guards no other data.
        if self.watch.stop.load(Ordering::Relaxed) {
            return Err(io::Error::other("interrupted"));
        }
        let wanted = buffer.len().min((self.unread.end - self.unread.start) as usize);
        if wanted == 0 {
            return Ok(0);
        }
        let length = File::open(&self.path)?.read_at(&mut buffer[..wanted], self.unread.start)?;
        self.unread.start += length as u64;
        self.watch.progress.advance(length as u64);
        Ok(length)
    }
}

pub fn is_gzip(path: &Path) -> io::Result<bool> {
    let mut magic = [0; 2];
    Ok(File::open(path)?.read_at(&mut magic, 0)? == magic.len() && magic == GZIP_MAGIC)
}

/// The text in the first `length` bytes of a file, so that both passes see the same of a log that still grows.
pub fn open<'a>(path: &Path, length: u64, watch: &'a Monitor) -> io::Result<Box<dyn Read + 'a>> {
    text_of(Reopened { path: path.into(), unread: 0..length, watch })
}

/// The text in `source`, which may be gzip data.
pub fn text_of<'a>(mut source: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    source.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start)?;
    let is_gzip = start == GZIP_MAGIC;
    let whole = io::Cursor::new(start).chain(source);
    Ok(if is_gzip { Box::new(MultiGzDecoder::new(BufReader::new(whole))) } else { Box::new(whole) })
}

/// Copies what is read from `source`, which can be read only once.
pub struct Tee<R> {
    pub source: R,
    pub copy: File,
}

impl<R: Read> Read for Tee<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.copy.write_all(&buffer[..length]).map(|()| length)
    }
}

/// Splits text into lines, and can look at lines that are still to come.
pub struct Lines<'a> {
    source: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    usual_size: usize,
    /// The place in the text of the buffer's first byte.
    origin: u64,
    filled: usize,
    current: Range<usize>,
    next: usize,
    ended: bool,
    /// The text is gzip data that stops short.
    pub cut_short: bool,
}

impl<'a> Lines<'a> {
    pub fn new(source: Box<dyn Read + 'a>, usual_size: usize) -> Self {
        let buffer = vec![0; usual_size];
        Self {
            source,
            buffer,
            usual_size,
            origin: 0,
            filled: 0,
            current: 0..0,
            next: 0,
            ended: false,
            cut_short: false,
        }
    }

    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> io::Result<bool> {
        self.current = self.next..self.next;
        let is_first = self.position() == 0;
        let Some((line, next)) = self.line_from(self.position())? else { return Ok(false) };
        (self.current, self.next) = (line, next);
        if is_first && self.current().starts_with(BYTE_ORDER_MARK) {
            self.current.start += BYTE_ORDER_MARK.len();
        }
        Ok(true)
    }

    pub fn current(&self) -> &[u8] {
        &self.buffer[self.current.clone()]
    }

    /// Whether a line end follows the current line.
    pub fn is_terminated(&self) -> bool {
        self.next > self.current.end
    }

    /// The place in the text where the next line starts.
    pub fn position(&self) -> u64 {
        self.origin + self.next as u64
    }

    /// The line that starts at `position`, which is not before the next line, and the start of the one after it.
    pub fn peek(&mut self, position: u64) -> io::Result<Option<(&[u8], u64)>> {
        Ok(self.line_from(position)?.map(|(line, next)| (&self.buffer[line], self.origin + next as u64)))
    }

    fn line_from(&mut self, position: u64) -> io::Result<Option<(Range<usize>, usize)>> {
        let mut searched = 0;
        loop {
            let start = (position - self.origin) as usize;
            let line_end = memchr::memchr(b'\n', &self.buffer[start + searched..self.filled]);
            let end = line_end.map_or(self.filled, |at| start + searched + at);
            if end - start > MAX_LINE_BYTES {
                let limit = text::bytes(MAX_LINE_BYTES as u64);
                return Err(io::Error::other(format!("a line is longer than {limit}; give strace a smaller -s")));
            }
            if line_end.is_some() || self.ended {
                let next = end + usize::from(line_end.is_some());
                let length = self.buffer[start..end].trim_ascii_end().len();
                return Ok((next > start).then_some((start..start + length, next)));
            }
            searched = end - start;
            self.fill()?;
        }
    }

    fn fill(&mut self) -> io::Result<()> {
        if self.filled == self.buffer.len() {
            let done = self.current.start;
            self.buffer.copy_within(done..self.filled, 0);
            self.origin += done as u64;
            self.filled -= done;
            self.next -= done;
            self.current = 0..self.current.end - done;
            self.buffer.resize(self.usual_size.max(self.filled + self.filled / 2 + 1), 0);
            self.buffer.shrink_to_fit();
        }
        match self.source.read(&mut self.buffer[self.filled..]) {
            Ok(0) => self.ended = true,
            Ok(length) => self.filled += length,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => (self.ended, self.cut_short) = (true, true),
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
