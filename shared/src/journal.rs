//! The journals of a `ckptrace job`, which say what each path was before the job changed it.
//!
//! Journal `N` is the folder `DIR/undo/N`. Whoever makes an entry first wins, so no lock is needed on any file system.

use crate::block::hash;
use crate::settings::parse_number;

/// In the job's folder.
pub const FOLDER: &str = "undo";
/// The names in the job's folder that no journal holds, besides the checkpoints.
pub const SUPERVISORS: &str = "undo kept trace .stray dmtcp.log";
/// In [`FOLDER`]: a [`Current`].
pub const CURRENT: &str = "current";
/// In a journal. A process that cannot make an entry removes it.
pub const WHOLE: &str = "whole";
/// In a journal. Its length is the room that copies and links take, in units of [`Current::unit`].
pub const SPENT: &str = "spent";

/// No record's text is longer.
pub const MAX_RECORD_BYTES: usize = 2 * 4096 + 256;

/// What the supervisor tells the job's processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Current<'a> {
    pub number: u64,
    /// For the copies and links of this journal together.
    pub max_bytes: u64,
    /// The folder, within the job's, for the next checkpoint.
    pub images: &'a [u8],
}

impl<'a> Current<'a> {
    /// The file always has this length, so that it is rewritten by one call and in the room that it has.
    pub const BYTES: usize = 320;

    /// The text is the two numbers and the folder, each ended by a line feed.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let mut lines = text.split(|&byte| byte == b'\n');
        let mut number = || parse_number(lines.next()?, 10);
        Some(Self { number: number()?, max_bytes: number()?, images: lines.next()? })
    }

    /// Keeps [`SPENT`] within a mebibyte or two.
    pub fn unit(max_bytes: u64) -> u64 {
        (max_bytes >> 20).max(4096)
    }
}

/// The letter that starts the name of an entry. A key follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Entry {
    /// A symlink whose text is a [`Record`]; a file, if that is too long for one.
    Record = b'r',
    /// By [`Record::contents`]: the file's earlier bytes, or a symlink whose text is a [`Refusal`].
    Copy = b'c',
    /// The copy, while it is made.
    Draft = b'd',
    /// By [`Record::contents`]: a hard link to a file that has lost its name.
    Link = b'l',
    /// By inode: the [`Record`] of a file that has got another name, under which its bytes matter too.
    Moved = b'm',
    /// By inode: a file that the job has given a second name, under which the trace may have some of its writes.
    Aliased = b's',
    /// By [`path_key`]: a path that is never recorded.
    LeftAlone = b'a',
    /// By [`Record::contents`]: a file that the undo has taken from its new name, on the way to its old one.
    Parked = b'p',
}

impl Entry {
    /// Ended by a zero byte.
    pub fn name(self, key: u64) -> [u8; 18] {
        let mut name = [0; 18];
        name[0] = self as u8;
        name[1..17].copy_from_slice(&hex(key));
        name
    }
}

#[inline(never)]
fn hex(value: u64) -> [u8; 16] {
    core::array::from_fn(|place| b"0123456789abcdef"[(value >> (60 - 4 * place)) as usize & 15])
}

pub fn path_key(path: &[u8]) -> u64 {
    hash(path, 0)
}

pub fn host_key(name: &[u8]) -> u64 {
    hash(name, 0)
}

/// The first four say what a name led to, once in a journal. The others are steps, with a record for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Absent,
    File,
    /// To `other`.
    Symlink,
    Fifo,
    FolderMade,
    FolderRemoved,
    /// To `other`.
    FolderMoved,
    /// With `other`.
    FolderExchanged,
}

/// The bits of [`Record::flags`].
pub mod flag {
    /// The job opened it for reading too.
    pub const READS: u64 = 1;
    /// The job opened it only to append.
    pub const APPENDS: u64 = 2;
    /// Another node has another file at this path.
    pub const NODE_LOCAL: u64 = 4;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record<Path> {
    pub kind: Kind,
    pub flags: u64,
    /// Times are nanoseconds since the Unix epoch.
    pub time: u64,
    /// A [`host_key`].
    pub host: u64,
    /// The key of the file's copy, which all its names share.
    pub contents: u64,
    /// As that host numbered it.
    pub device: u64,
    pub inode: u64,
    /// 0 if it is not known.
    pub birth: u64,
    pub length: u64,
    pub modified: u64,
    pub mode: u64,
    pub path: Path,
    pub other: Path,
}

impl<Path> Record<Path> {
    pub fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    pub fn map_paths<'a, New>(&'a self, change: impl Fn(&'a Path) -> New) -> Record<New> {
        let Self { kind, flags, time, host, contents, device, inode, birth, length, modified, mode, .. } = *self;
        let (path, other) = (change(&self.path), change(&self.other));
        Record { kind, flags, time, host, contents, device, inode, birth, length, modified, mode, path, other }
    }
}

impl<'a> Record<&'a [u8]> {
    /// The text is the numbers in hex and the length of the path, each ended by a space, and then both paths.
    pub fn write(&self, push: &mut dyn FnMut(&[u8])) {
        let Self { kind, flags, time, host, contents, device, inode, birth, length, modified, mode, path, other } =
            *self;
        let (kind, split) = (kind as u64, path.len() as u64);
        for number in [kind, flags, time, host, contents, device, inode, birth, length, modified, mode, split] {
            push(hex(number).get((number | 1).leading_zeros() as usize / 4..).unwrap_or_default());
            push(b" ");
        }
        push(path);
        push(other);
    }

    pub fn parse(text: &'a [u8]) -> Option<Self> {
        use Kind::*;
        let (mut numbers, mut parts) = ([0; 12], text.splitn(13, |&byte| byte == b' '));
        for number in &mut numbers {
            *number = parse_number(parts.next()?, 16)?;
        }
        let [kind, flags, time, host, contents, device, inode, birth, length, modified, mode, split] = numbers;
        let kinds = [Absent, File, Symlink, Fifo, FolderMade, FolderRemoved, FolderMoved, FolderExchanged];
        let (kind, (path, other)) = (*kinds.get(kind as usize)?, parts.next()?.split_at_checked(split as usize)?);
        Some(Self { kind, flags, time, host, contents, device, inode, birth, length, modified, mode, path, other })
    }
}

/// Why a file has no copy. It takes the copy's name, so that nobody copies the file once it has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Refusal {
    Limit = b'l',
    NoRoom = b'n',
    /// Closing a descriptor of ours would have ended the job's lock.
    Locked = b'k',
    Failed = b'f',
}

impl Refusal {
    /// `reads`: the job opened the file for reading too.
    pub fn text(self, reads: bool) -> [u8; 2] {
        [self as u8, if reads { b'r' } else { b'w' }]
    }

    pub fn parse(text: &[u8]) -> (Self, bool) {
        let known = [Self::Limit, Self::NoRoom, Self::Locked].into_iter().find(|&it| text.first() == Some(&(it as u8)));
        (known.unwrap_or(Self::Failed), text.get(1) == Some(&b'r'))
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::*;

    #[test]
    fn a_record_survives_its_text_with_any_bytes_in_its_paths() {
        let (path, other) = (&b"/a b/\xff\n 1 "[..], &b" /c"[..]);
        let record = Record { kind: Kind::FolderExchanged, time: u64::MAX, mode: 16, path, other, ..Record::default() };
        let mut text = std::vec::Vec::new();
        record.write(&mut |part| text.extend(part));
        assert!(!text.contains(&0));
        assert_eq!(Record::parse(&text), Some(record));
        assert_eq!(Record::parse(&text[..text.len() - other.len() - 1]), None);
    }
}
