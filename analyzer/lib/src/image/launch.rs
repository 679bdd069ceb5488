//! How a process was launched, as far as its memory tells: by which DMTCP, where, and with what settings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use ckptrace_shared::settings;

use super::format::{PAGE, SIGNATURE, c_string, word};
use super::memory::{Memory, Strings, chunk_pointers, words};

/// A release of DMTCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    /// A plugin's descriptor in `static_data` points to the version, the plugin's name and then its author.
    pub(super) fn find(memory: &mut Memory, static_data: &[u8]) -> Option<Self> {
        let pointers: Vec<_> = words(static_data).collect();
        let mut text = |pointer| c_string(&memory.read(pointer, 32)).to_vec();
        pointers.windows(3).find_map(|three| {
            // The three are constants of one library.
            let is_near = three[0] != 0 && three.iter().all(|pointer| pointer.abs_diff(three[0]) < 1 << 20);
            (is_near && text(three[2]) == b"DMTCP").then(|| Self::parse(&text(three[0])))?
        })
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let mut numbers = text.split(|byte| !byte.is_ascii_digit()).map(|part| part.to_str().ok()?.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0)))
    }
}

/// A process's working directories.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Folders {
    pub at_launch: PathBuf,
    pub at_checkpoint: PathBuf,
}

impl Folders {
    pub(super) fn new(at_launch: &[u8], at_checkpoint: &[u8]) -> Option<Self> {
        let path = |bytes: &[u8]| bytes.starts_with(b"/").then(|| OsStr::from_bytes(bytes).into());
        Some(Self { at_launch: path(at_launch)?, at_checkpoint: path(at_checkpoint)? })
    }

    /// The way from the first to the second, if that lies below.
    pub fn below_launch(&self) -> Option<&Path> {
        let below = self.at_checkpoint.strip_prefix(&self.at_launch).ok();
        // DMTCP looks for a slash after the first, and the root has none of its own.
        below.filter(|below| *below != Path::new("") && self.at_launch != Path::new("/"))
    }

    /// Since DMTCP 4 they are in its description of the process, after the header, two maps and the host's name.
    pub(super) fn find(memory: &mut Memory, static_data: &[u8]) -> Option<Self> {
        const STRINGS: usize = PAGE + 2 * 48;
        let pointer = chunk_pointers(static_data).find(|&it| memory.read(it, SIGNATURE.len()) == SIGNATURE)?;
        let process = memory.read(pointer, STRINGS + 3 * Strings::Inline as usize);
        [Strings::Inline, Strings::Shared].into_iter().find_map(|kind| {
            let mut string = |number| memory.string(&process, pointer, STRINGS + number * kind as usize, kind);
            Self::new(&string(1)?, &string(2)?)
        })
    }
}

/// The value of `name` among the `NAME=value` entries in `memory`.
pub fn variable<'a>(memory: &'a [u8], name: &str) -> Option<&'a OsStr> {
    let mut values =
        memory.split(|&byte| byte == 0).filter_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    values.next_back().filter(|value| !value.is_empty()).map(OsStr::from_bytes)
}

/// The trace directory, from the `static_data` of the tracer.
pub fn trace_directory(static_data: &[u8]) -> Option<PathBuf> {
    let start = static_data.find(format!("{}=/", settings::DIR))? + settings::DIR.len() + 1;
    Some(OsStr::from_bytes(c_string(&static_data[start..])).into())
}

/// The descriptor that DMTCP got for `/proc/self/maps` while it wrote the image, and so the lowest that was free.
/// It is in an object with a pointer to the text, a position, and the numbers of areas and of bytes.
pub fn first_free_descriptor(memory: &mut Memory, static_data: &[u8]) -> Option<i32> {
    let mut found = chunk_pointers(static_data).filter_map(|pointer| {
        let object = memory.object(pointer).filter(|object| object.len() == 40)?;
        let [position, areas, bytes] = [8, 16, 24].map(|place| word(object, place));
        let is_maps =
            (10..1 << 24).contains(&areas) && (areas * 30..areas * 4200).contains(&bytes) && position <= bytes;
        is_maps.then(|| word(object, 32) as i32)
    });
    found.next().filter(|_| found.next().is_none())
}
