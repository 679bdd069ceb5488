//! The layout of an image: a header that names the process, then memory areas, each a 4 KiB header and its data.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use bstr::ByteSlice;
use flate2::bufread::MultiGzDecoder;
use serde::Serialize;

use super::ImageError;
use crate::{dmtcp, mana, text};

pub const PAGE: usize = 4096;
pub const SIGNATURE: &[u8] = b"DMTCP_CHECKPOINT_IMAGE_";
pub const MTCP_SIGNATURE: &[u8] = b"MTCP_HEADER_v2.2\n";
const BUFFER: usize = 256 << 10;
/// The first header of 3.x grows with the paths in it.
const MOST_HEADER_PAGES: usize = 256;

/// The area is all zeros, and no data follows.
pub const ZERO: u64 = 1;
/// No data follows; the area's runs do, each with a header of its own.
pub const PARENT: u64 = 2;
pub const CHILD: u64 = 4;

/// Whose image it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Identity {
    /// `v2.0` from DMTCP 3.x, `v4.0` from 4.x and 5.0.
    pub format: &'static str,
    pub program: Option<String>,
    /// After a restart the header names the program that restored the process, so this is found among the mappings.
    pub executable: Option<String>,
    /// DMTCP's name for the process, which lasts through checkpoints and restarts.
    pub process: Option<String>,
    pub generation: Option<u32>,
}

impl Identity {
    /// Takes `mapping` for the executable if that is not known yet and it has the program's name.
    pub(super) fn look_for_executable(&mut self, mapping: &Area) {
        let path = mapping.path();
        let is_program = path.rsplit_once('/').is_some_and(|(_, file)| match self.program.as_deref() {
            // MANA's loader has put the application before any other file but the libraries.
            Some(program) if mana::is_loader(program) => !file.contains(".so"),
            program => Some(file) == program,
        });
        if self.executable.is_none() && is_program && !mapping.shared {
            self.executable = Some(path.into());
        }
    }
}

pub struct Area {
    pub start: u64,
    pub end: u64,
    pub accessible: bool,
    pub writable: bool,
    pub shared: bool,
    pub name: String,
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
    source: BufReader<Box<dyn Read + 'a>>,
    page: [u8; PAGE],
    pub compressed: bool,
    pub offset: u64,
}

impl<'a> ImageReader<'a> {
    pub fn open(mut file: impl Read + 'a) -> Result<Self, ImageError> {
        let mut magic = Vec::new();
        file.by_ref().take(2).read_to_end(&mut magic).map_err(ImageError::Unreadable)?;
        if magic.is_empty() {
            return Err(ImageError::Empty);
        }
        let compressed = magic == [0x1f, 0x8b];
        let whole = io::Cursor::new(magic).chain(file);
        let source: Box<dyn Read> = match compressed {
            true => Box::new(MultiGzDecoder::new(BufReader::with_capacity(BUFFER, whole))),
            false => Box::new(whole),
        };
        Ok(Self { source: BufReader::with_capacity(BUFFER, source), page: [0; PAGE], compressed, offset: 0 })
    }

    /// The last whole page that was read.
    pub fn page(&self) -> &[u8] {
        &self.page
    }

    /// Reads `length` bytes, a page at most.
    pub fn read(&mut self, length: usize) -> Result<&[u8], ImageError> {
        let mut filled = 0;
        while filled < length {
            match self.source.read(&mut self.page[filled..length]) {
                Ok(0) => return Err(ImageError::Cut { offset: self.offset }),
                Ok(count) => (filled, self.offset) = (filled + count, self.offset + count as u64),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(self.explain(error)),
            }
        }
        Ok(&self.page[..length])
    }

    fn explain(&self, error: io::Error) -> ImageError {
        match error.kind() {
            _ if error.raw_os_error().is_some() => ImageError::Unreadable(error),
            ErrorKind::UnexpectedEof => ImageError::Cut { offset: self.offset },
            _ => self.damaged(error.to_string()),
        }
    }

    fn damaged(&self, cause: impl Into<String>) -> ImageError {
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
                let identity = identity_v4(&self.page);
                // Once for dmtcp_restart, and once for mtcp_restart.
                let repeated = self.read(PAGE)?.starts_with(SIGNATURE);
                repeated.then_some(identity).ok_or_else(|| self.damaged("the second header is missing"))
            }
            Some(_) => {
                let identity = identity_v2(&self.page).unwrap_or_default();
                for _ in 0..MOST_HEADER_PAGES {
                    if self.read(PAGE)?.starts_with(MTCP_SIGNATURE) {
                        return Ok(Identity { format: "v2.0", ..identity });
                    }
                    if self.page.starts_with(b"MTCP_HEADER_") {
                        return Err(ImageError::UnknownVersion(c_string(&self.page[..32]).trim().into()));
                    }
                }
                Err(self.damaged("the second header is missing"))
            }
            None => Err(self.damaged("its signature names no version")),
        }
    }

    /// The next area's header, or `None` at the end mark.
    pub fn area(&mut self) -> Result<Option<Area>, ImageError> {
        let header = self.read(PAGE)?;
        let [start, end, size, _, protection, flags, _, _, _, file_size, properties] =
            std::array::from_fn(|index| word(header, index * 8));
        if (start, size) == (0, u64::MAX) {
            return Ok(None);
        }
        let stored = match file_size as i64 {
            _ if properties & (ZERO | PARENT) != 0 => 0,
            1.. if properties & CHILD == 0 => file_size,
            _ => size,
        };
        let name = c_string(&header[88..88 + 1024]);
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
            shared: flags & libc::MAP_SHARED != 0,
            name,
            is_run: properties & CHILD != 0,
            is_zero: properties & ZERO != 0,
            stored,
        }))
    }

    /// Reads what follows the end mark, which also checks gzip's checksum, and returns its length.
    pub fn finish(&mut self) -> Result<u64, ImageError> {
        let end_mark = self.offset;
        loop {
            match self.source.fill_buf().map(<[u8]>::len) {
                Ok(0) => return Ok(self.offset - end_mark),
                Ok(length) => {
                    self.source.consume(length);
                    self.offset += length as u64;
                }
                Err(error) => return Err(self.explain(error)),
            }
        }
    }
}

/// The 8 bytes at `offset`, or 0 past the end.
pub fn word(bytes: &[u8], offset: usize) -> u64 {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

fn c_string(field: &[u8]) -> String {
    text::from_bytes(&field[..field.find_byte(0).unwrap_or(field.len())])
}

/// A host, a time and a pid, put as in the name of an image.
fn process_name(id: &[u8]) -> String {
    format!("{:x}-{}-{:x}", word(id, 0), word(id, 16) as u32, word(id, 8))
}

fn identity_v4(header: &[u8; PAGE]) -> Identity {
    Identity {
        format: "v4.0",
        program: Some(c_string(&header[256..1280])),
        executable: Some(c_string(&header[1280..2304]))
            .filter(|path| !dmtcp::is_loader(path) && !mana::is_loader(path)),
        process: Some(process_name(&header[32..])),
        generation: Some(word(header, 100) as u32),
    }
}

/// After a tag and eight numbers come five strings, each led by its length, and then the process.
fn identity_v2(header: &[u8; PAGE]) -> Option<Identity> {
    let numbers = header[SIGNATURE.len()..].strip_prefix(b"v2.0\nProcessInfo:\0")?;
    let mut rest = &numbers[32..];
    let mut string = || {
        let (length, after) = rest.split_first_chunk()?;
        let (bytes, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        rest = after;
        Some(text::from_bytes(bytes))
    };
    let [program, executable, _host, _launch_folder, last] = std::array::from_fn(|_| string());
    let executable = executable.filter(|path| !dmtcp::is_loader(path));
    let process = last.and(rest.get(..24)).map(process_name);
    Some(Identity { format: "v2.0", program, executable, process, generation: Some(word(numbers, 28) as u32) })
}
