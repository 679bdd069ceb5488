//! The layout of an image: a header that names the process, then memory areas, each a 4 KiB header and its data.

use std::fs::File;
use std::io::{self, ErrorKind, Read};

use bstr::ByteSlice;

use super::source::Source;
use super::{Identity, ImageError};
use crate::text;

pub const PAGE: usize = 4096;
pub const SIGNATURE: &[u8] = b"DMTCP_CHECKPOINT_IMAGE_";
pub const MTCP_SIGNATURE: &[u8] = b"MTCP_HEADER_v2.2\n";
/// Where an area's name lies in its header. The rest of the page is padding.
const NAME: std::ops::Range<usize> = 88..88 + 1024;
/// The first header of 3.x grows with the paths in it.
const MOST_HEADER_PAGES: usize = 256;

/// The area is all zeros, and no data follows.
pub const ZERO: u64 = 1;
/// No data follows; the area's runs do, each with a header of its own.
pub const PARENT: u64 = 2;
pub const CHILD: u64 = 4;

pub struct Area {
    pub start: u64,
    pub end: u64,
    pub accessible: bool,
    pub writable: bool,
    pub executable: bool,
    pub shared: bool,
    pub inode: u64,
    pub name: String,
    /// Where it starts in the file that it maps.
    pub file_offset: u64,
    /// A run within the mapping that the last other area began.
    pub is_run: bool,
    /// DMTCP found only zeros, and left them out.
    pub is_zero: bool,
    /// The bytes of data that follow.
    pub stored: u64,
}

impl Area {
    pub fn path(&self) -> &str {
        without_deleted(&self.name)
    }
}

pub fn without_deleted(name: &str) -> &str {
    name.strip_suffix(" (deleted)").unwrap_or(name)
}

/// Hands out the uncompressed image a page at a time.
pub struct ImageReader<'a> {
    source: Source<'a>,
    page: [u8; PAGE],
    pub compressed: bool,
    pub offset: u64,
}

impl<'a> ImageReader<'a> {
    pub fn open(file: impl Read + 'a) -> Result<Self, ImageError> {
        let (source, compressed) = Source::stream(file)?;
        Ok(Self { source, page: [0; PAGE], compressed, offset: 0 })
    }

    /// Seeks in `file` if it is plain, and reads it through `stream` if it is not.
    pub fn open_to_seek(file: &'a File, stream: impl Read + 'a) -> Result<Self, ImageError> {
        match Source::seeking(file)? {
            Some(source) => Ok(Self { source, page: [0; PAGE], compressed: false, offset: 0 }),
            None => Self::open(stream),
        }
    }

    /// The last whole page that was read.
    pub fn page(&self) -> &[u8] {
        &self.page
    }

    /// Reads `length` bytes, a page at most.
    pub fn read(&mut self, length: usize) -> Result<&[u8], ImageError> {
        let mut filled = 0;
        while filled < length {
            match self.source.read_at(&mut self.page[filled..length], self.offset) {
                Ok(0) => return Err(ImageError::Cut { offset: self.offset }),
                Ok(count) => (filled, self.offset) = (filled + count, self.offset + count as u64),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(self.explain(error)),
            }
        }
        Ok(&self.page[..length])
    }

    pub fn skip(&mut self, length: u64) -> Result<(), ImageError> {
        let wanted = self.offset.saturating_add(length);
        self.offset += self.source.skip(self.offset, length).map_err(|error| self.explain(error))?;
        if self.offset < wanted { Err(ImageError::Cut { offset: self.offset }) } else { Ok(()) }
    }

    fn explain(&self, error: io::Error) -> ImageError {
        match error.kind() {
            _ if error.raw_os_error().is_some() => ImageError::Unreadable(error),
            ErrorKind::UnexpectedEof => ImageError::Cut { offset: self.offset },
            _ => self.damaged(error.to_string()),
        }
    }

    pub fn damaged(&self, cause: impl Into<String>) -> ImageError {
        ImageError::Damaged { offset: self.offset.saturating_sub(PAGE as u64), cause: cause.into() }
    }

    /// Reads everything before the first area.
    pub fn identity(&mut self) -> Result<Identity, ImageError> {
        let whole = self.read(PAGE).map(drop);
        let start = &self.page[..self.offset as usize];
        if !start.starts_with(SIGNATURE) && !SIGNATURE.starts_with(start) {
            return Err(ImageError::Foreign);
        }
        let version = start.get(SIGNATURE.len()..).and_then(|rest| Some(&rest[..rest.find_byte(b'\n')?]));
        if let Some(version) = version.filter(|version| !matches!(*version, b"v2.0" | b"v4.0")) {
            return Err(ImageError::UnknownVersion(text::from_bytes(&version[..version.len().min(16)])));
        }
        whole?;
        match version {
            Some(b"v4.0") => {
                let identity = Identity::of_v4(&self.page);
                // Once for dmtcp_restart, and once for mtcp_restart.
                let repeated = self.read(PAGE)?.starts_with(SIGNATURE);
                repeated.then_some(identity).ok_or_else(|| self.damaged("the second header is missing"))
            }
            Some(_) => {
                let mut header = self.page.to_vec();
                for _ in 0..MOST_HEADER_PAGES {
                    if self.read(PAGE)?.starts_with(MTCP_SIGNATURE) {
                        return Ok(Identity::of_v2(&header));
                    }
                    if self.page.starts_with(b"MTCP_HEADER_") {
                        return Err(ImageError::UnknownVersion(text::from_bytes(c_string(&self.page[..32]).trim())));
                    }
                    header.extend(self.page);
                }
                Err(self.damaged("the second header is missing"))
            }
            None => Err(self.damaged("its signature names no version")),
        }
    }

    /// The next area's header, or `None` at the end mark.
    pub fn area(&mut self) -> Result<Option<Area>, ImageError> {
        let length = if self.source.can_seek() { NAME.end } else { PAGE };
        self.read(length)?;
        self.skip((PAGE - length) as u64)?;
        let header = &self.page;
        let [start, end, size, file_offset, protection, flags, _, _, inode, file_size, properties] =
            std::array::from_fn(|index| word(header, index * 8));
        if (start, size) == (0, u64::MAX) {
            return Ok(None);
        }
        let stored = match file_size as i64 {
            _ if properties & (ZERO | PARENT) != 0 => 0,
            1.. if properties & CHILD == 0 => file_size,
            _ => size,
        };
        let name = text::from_bytes(c_string(self.area_name()));
        // DMTCP 2.x has the signature of 3.x, but the name of an area starts where 3.x has the properties.
        if properties > ZERO | PARENT | CHILD && header[80] == b'/' {
            return Err(ImageError::UnknownVersion("the layout of DMTCP 2.x".into()));
        }
        if size == 0 || start.checked_add(size) != Some(end) || stored > size || properties > ZERO | PARENT | CHILD {
            return Err(self.damaged("the header of a memory area contradicts itself"));
        }
        // These two are C ints, with anything in their upper halves.
        let (protection, flags) = (protection as i32, flags as i32);
        Ok(Some(Area {
            start,
            end,
            accessible: protection != libc::PROT_NONE,
            writable: protection & libc::PROT_WRITE != 0,
            executable: protection & libc::PROT_EXEC != 0,
            inode,
            shared: flags & libc::MAP_SHARED != 0,
            name,
            file_offset,
            is_run: properties & CHILD != 0,
            is_zero: properties & ZERO != 0,
            stored,
        }))
    }

    /// The name field of the area whose header was just read.
    pub fn area_name(&self) -> &[u8] {
        &self.page[NAME]
    }

    /// Reads what follows the end mark, which also checks gzip's checksum, and returns its length.
    pub fn finish(&mut self) -> Result<u64, ImageError> {
        let length = self.source.skip(self.offset, u64::MAX).map_err(|error| self.explain(error))?;
        self.offset += length;
        Ok(length)
    }
}

/// The 8 bytes at `offset`, or 0 past the end.
pub fn word(bytes: &[u8], offset: usize) -> u64 {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

pub fn c_string(field: &[u8]) -> &[u8] {
    &field[..field.find_byte(0).unwrap_or(field.len())]
}
