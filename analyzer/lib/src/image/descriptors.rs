//! The descriptors of a process, from the records by which DMTCP will open them again.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::format::word;
use super::memory::{Memory, Strings};

/// The start of every record, whatever it describes.
const ID: usize = 8;
const KIND: usize = 40;
const FLAGS: usize = 48;
const IS_ELECTED: usize = 72;
const NUMBERS: usize = 80;
/// What is particular to a kind starts here. For a file that is four strings, four ints, a mode since DMTCP 4.1.1, and
/// then its position and `stat`.
const REST: usize = 104;

/// From sockets to message queues.
const ALL_KINDS: std::ops::Range<u32> = 0x10000..0x41000;

/// One open file description, with every number that a process has for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// The same in all processes that share it.
    pub id: [u64; 4],
    pub numbers: Vec<i32>,
    /// Of the processes that share it, one is elected to restore it for all.
    pub is_elected: bool,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    File(OpenFile),
    /// A file under `/proc`.
    Proc(PathBuf),
    NamedPipe {
        path: PathBuf,
        flags: i32,
    },
    /// Input, output or error as the launch had them.
    Standard,
    /// The terminal of the launch.
    Terminal,
    /// A pseudo-terminal with both ends in the job.
    PseudoTerminal,
    /// A stream socket or a pipe that is new, listens, has ended, or joins two of the job's processes.
    Stream,
    /// A socket or pseudo-terminal whose other end is not in the job.
    Outside,
    /// A socket whose waiting data DMTCP does not save.
    Datagram,
    /// An epoll, eventfd or signalfd descriptor.
    Event,
    MessageQueue,
    /// DMTCP's number for any other kind.
    Other(u32),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct OpenFile {
    pub path: PathBuf,
    /// From the process's working directory, if it lay below that.
    pub relative: Option<PathBuf>,
    /// Where DMTCP saved it with the checkpoint.
    pub copy: Option<PathBuf>,
    /// The job was launched with leave to put the copy over a file that differs.
    pub may_overwrite: bool,
    pub is_deleted: bool,
    pub is_mapping: bool,
    /// Those of `open`.
    pub flags: i32,
    pub offset: u64,
    pub size: u64,
    pub inode: u64,
}

impl OpenFile {
    pub fn is_written(&self) -> bool {
        self.flags & libc::O_ACCMODE != libc::O_RDONLY
    }

    pub fn is_write_only(&self) -> bool {
        self.flags & libc::O_ACCMODE == libc::O_WRONLY
    }

    pub fn is_appended(&self) -> bool {
        self.flags & libc::O_APPEND != 0
    }

    /// It was made with `O_TMPFILE`, and `path` is its folder.
    pub fn is_nameless(&self) -> bool {
        self.flags & libc::O_TMPFILE == libc::O_TMPFILE
    }
}

/// `None` unless there are records among DMTCP's `objects`, and all of them were understood.
pub fn find(memory: &mut Memory, objects: &[u64]) -> Option<Vec<Descriptor>> {
    let mut descriptors = Vec::new();
    for &pointer in objects {
        let record = memory.object(pointer)?.to_vec();
        let (first, end) = (word(&record, NUMBERS), word(&record, NUMBERS + 8));
        let numbers = memory.object(first).filter(|_| end > first && ALL_KINDS.contains(&(word(&record, KIND) as u32)));
        let Some(numbers) = numbers else { continue };
        let numbers = numbers.get(..(end - first) as usize)?.as_chunks().0.iter().map(|&it| i32::from_le_bytes(it));
        descriptors.push(Descriptor {
            // The second half of the process id's word is padding.
            id: [0, 8, 16, 24].map(|place| word(&record, ID + place) & if place == 16 { 0xffff_ffff } else { !0 }),
            numbers: numbers.collect(),
            is_elected: record[IS_ELECTED] != 0,
            kind: kind(memory, pointer, &record)?,
        });
    }
    descriptors.sort_by(|a, b| a.numbers.cmp(&b.numbers));
    (!descriptors.is_empty() && !memory.is_partial).then_some(descriptors)
}

fn kind(memory: &mut Memory, pointer: u64, record: &[u8]) -> Option<Kind> {
    Some(match word(record, KIND) as u32 {
        // The first is one whose other end was closed. It comes back with what was left to read.
        0x10001..=0x10006 => socket(record),
        0x10007..=0x10009 | 0x20008 => Kind::Outside,
        0x11000..=0x11fff => Kind::Datagram,
        0x20001..=0x20003 => Kind::Terminal,
        0x20004..=0x20007 => Kind::PseudoTerminal,
        0x21001 | 0x21002 | 0x21004 => Kind::File(file(memory, pointer, record)?),
        0x21003 => Kind::Proc(file(memory, pointer, record)?.path),
        0x22000..=0x22003 => Kind::Standard,
        0x24000 => {
            let strings = if record.len() < REST + 3 * 32 { Strings::Shared } else { Strings::Inline };
            let path = path(memory.string(record, pointer, REST, strings)?)?;
            Kind::NamedPipe { path, flags: word(record, FLAGS) as i32 }
        }
        0x30000 | 0x31000 | 0x32000 => Kind::Event,
        0x40000 => Kind::MessageQueue,
        other => Kind::Other(other),
    })
}

fn socket(record: &[u8]) -> Kind {
    // The domain and the type come first, or after a pointer to virtual functions.
    let domain = if word(record, REST) > u64::from(u16::MAX) { REST + 8 } else { REST };
    match word(record, domain + 8) as i32 & 0xff {
        libc::SOCK_STREAM | libc::SOCK_SEQPACKET => Kind::Stream,
        _ => Kind::Datagram,
    }
}

fn path(bytes: Vec<u8>) -> Option<PathBuf> {
    (!bytes.is_empty()).then(|| OsString::from_vec(bytes).into())
}

fn file(memory: &mut Memory, pointer: u64, record: &[u8]) -> Option<OpenFile> {
    let strings = match record.len() {
        184 | 192 => Strings::Shared,
        280 | 288 => Strings::Inline,
        _ => return None,
    };
    let mut string = |number: usize| path(memory.string(record, pointer, REST + number * strings as usize, strings)?);
    let (kind, ints) = (word(record, KIND) as u32, word(record, REST + 4 * strings as usize));
    let is_saved = ints as u32 != 0;
    Some(OpenFile {
        path: string(0)?,
        copy: if is_saved { Some(string(1)?) } else { None },
        relative: string(2).filter(|path| path.as_os_str() != "*"),
        may_overwrite: ints >> 32 != 0,
        is_deleted: kind == 0x21004,
        is_mapping: kind == 0x21002,
        flags: word(record, FLAGS) as i32,
        offset: (word(record, record.len() - 32) as i64).max(0) as u64,
        inode: word(record, record.len() - 16),
        size: word(record, record.len() - 8),
    })
}
