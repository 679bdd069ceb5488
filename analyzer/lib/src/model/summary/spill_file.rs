//! Keeps bytes until they are needed: the first few MiB in memory, the rest in a temporary file that has no name.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use nix::sys::resource::{Resource, getrlimit};

const BYTES_IN_MEMORY: u64 = 2 << 20;

/// All streams share one file, since there may be more of them than descriptors.
static SPILL_FILE: Mutex<SpillFile> = Mutex::new(SpillFile { in_memory: 0, file: Weak::new(), end: 0 });

struct SpillFile {
    in_memory: u64,
    file: Weak<File>,
    end: u64,
}

#[derive(Clone, Debug)]
pub enum SpillBytes {
    InMemory(Box<[u8]>),
    InFile { file: Arc<File>, offset: u64, length: usize },
}

impl SpillBytes {
    /// Without a temporary folder, or with a full one, the bytes stay in memory.
    pub fn new(bytes: &[u8]) -> Self {
        let mut spill = SPILL_FILE.lock().unwrap_or_else(PoisonError::into_inner);
        let in_file = (spill.in_memory >= BYTES_IN_MEMORY).then(|| spill.write(bytes)).flatten();
        in_file.unwrap_or_else(|| {
            spill.in_memory += bytes.len() as u64;
            Self::InMemory(bytes.into())
        })
    }

    pub fn read(&self) -> io::Result<Cow<'_, [u8]>> {
        match self {
            Self::InMemory(bytes) => Ok(Cow::Borrowed(bytes)),
            Self::InFile { file, offset, length } => {
                let mut bytes = vec![0; *length];
                file.read_exact_at(&mut bytes, *offset)?;
                Ok(bytes.into())
            }
        }
    }
}

impl SpillFile {
    fn write(&mut self, bytes: &[u8]) -> Option<SpillBytes> {
        let file = self.file.upgrade().or_else(|| {
            let file = Arc::new(tempfile::tempfile().ok()?);
            (self.file, self.end) = (Arc::downgrade(&file), 0);
            Some(file)
        })?;
        let (offset, end) = (self.end, self.end + bytes.len() as u64);
        // A write past `ulimit -f` would end the program.
        getrlimit(Resource::RLIMIT_FSIZE).ok().filter(|&(limit, _)| end <= limit)?;
        file.write_all_at(bytes, offset).ok()?;
        self.end = end;
        Some(SpillBytes::InFile { file, offset, length: bytes.len() })
    }
}
