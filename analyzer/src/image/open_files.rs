//! The files that a process had open, from the records by which DMTCP will open them again.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::format::word;
use super::pool::Pool;

/// The start of every record, whatever it describes.
const KIND: usize = 40;
const FLAGS: usize = 48;
/// Of the processes that share a descriptor, one is elected to restore it.
const IS_ELECTED: usize = 72;
const DESCRIPTORS: usize = 80;
/// A file's record goes on with four strings, four ints, a mode since DMTCP 4.2, and then its position and `stat`.
const STRINGS: usize = 104;

/// From sockets to message queues.
const ALL_KINDS: std::ops::Range<u32> = 0x10000..0x41000;
const REGULAR: u32 = 0x21001;
const SHARED_MAPPING: u32 = 0x21002;
const DELETED: u32 = 0x21004;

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
}

/// `None` unless DMTCP's records were found from its `static_data`, and all of them were understood.
pub fn find(pool: &mut Pool, static_data: &[u8]) -> Option<Vec<OpenFile>> {
    let (mut files, mut has_records) = (Vec::new(), false);
    for pointer in pool.reachable(static_data) {
        let record = pool.object(pointer)?.to_vec();
        let (kind, descriptors) = (word(&record, KIND) as u32, word(&record, DESCRIPTORS));
        let is_file = matches!(kind, REGULAR | SHARED_MAPPING | DELETED);
        let is_open = word(&record, DESCRIPTORS + 8) > descriptors && pool.object(descriptors).is_some();
        has_records |= is_open && ALL_KINDS.contains(&kind);
        if is_open && is_file && record[IS_ELECTED] != 0 {
            files.push(describe(pool, pointer, &record)?);
        }
    }
    files.sort();
    (has_records && !pool.is_partial).then_some(files)
}

fn describe(pool: &mut Pool, pointer: u64, record: &[u8]) -> Option<OpenFile> {
    // A string is a bare pointer with the C++ library of older enterprise Linux.
    let string_bytes = match record.len() {
        184 | 192 => 8,
        280 | 288 => 32,
        _ => return None,
    };
    let mut string = |number: usize| {
        let place = STRINGS + number * string_bytes;
        let text = word(record, place);
        let bytes = match string_bytes {
            // An empty one lies in no chunk.
            8 => {
                pool.object(text.wrapping_sub(24)).map_or(Some(&[][..]), |it| it.get(24..)?.get(..word(it, 0) as usize))
            }
            _ if text == pointer.wrapping_add(place as u64 + 16) => {
                record[place + 16..].get(..word(record, place + 8) as usize)
            }
            _ => pool.object(text)?.get(..word(record, place + 8) as usize),
        };
        Some(PathBuf::from(OsStr::from_bytes(bytes?)))
    };
    let (kind, ints) = (word(record, KIND) as u32, word(record, STRINGS + 4 * string_bytes));
    let is_saved = ints as u32 != 0;
    Some(OpenFile {
        path: string(0).filter(|path| !path.as_os_str().is_empty())?,
        copy: if is_saved { Some(string(1).filter(|path| !path.as_os_str().is_empty())?) } else { None },
        relative: string(2).filter(|path| !["", "*"].map(OsStr::new).contains(&path.as_os_str())),
        may_overwrite: ints >> 32 != 0,
        is_deleted: kind == DELETED,
        is_mapping: kind == SHARED_MAPPING,
        flags: word(record, FLAGS) as i32,
        offset: (word(record, record.len() - 32) as i64).max(0) as u64,
        size: word(record, record.len() - 8),
    })
}
