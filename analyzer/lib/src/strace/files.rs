//! What the kernel knew of files and descriptors, as far as a log shows it.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use bstr::ByteSlice;
use ckptrace_shared::block::hash;
use ckptrace_shared::codec::MAX_PATH_BYTES;
use ckptrace_shared::event::{FileKind, file_key};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::values::{self, Fd};

/// Paths share these slots, so that memory does not grow with their number.
const NAME_SLOTS: usize = 1 << 20;
const SIZE_SLOTS: usize = 1 << 16;
const MOST_LINKS: usize = 1024;

/// An open file description: what `dup` and `fork` share.
pub struct OpenFile {
    pub key: u64,
    /// `None` for a socket or the like, which is not recorded.
    pub kind: Option<FileKind>,
    pub path: Vec<u8>,
    pub offset: Cell<Option<u64>>,
    pub appends: Cell<bool>,
    /// The hash of what `-y` last called it.
    label: Cell<Option<u64>>,
    /// The image that a decompressor feeds into this pipe.
    pub image: Rc<OnceCell<Rc<OpenFile>>>,
}

impl OpenFile {
    fn new(key: u64, kind: Option<FileKind>, path: Vec<u8>) -> Self {
        let (offset, appends, label, image) = Default::default();
        Self { key, kind, path, offset, appends, label, image }
    }

    pub fn unrecorded() -> Self {
        Self::new(0, None, Vec::new())
    }

    /// The same file opened again, or the other end of a pipe.
    pub fn twin(&self) -> Self {
        Self {
            image: self.image.clone(),
            label: self.label.clone(),
            ..Self::new(self.key, self.kind, self.path.clone())
        }
    }

    pub fn is_regular(&self) -> bool {
        self.kind == Some(FileKind::Regular)
    }
}

#[derive(Clone)]
pub struct Descriptor {
    pub file: Rc<OpenFile>,
    pub closes_on_exec: bool,
}

pub type Table = FxHashMap<u32, Descriptor>;

/// The names in the file system of one run.
pub struct Files {
    /// Keeps this run's files and pipes apart from those of others.
    salt: u64,
    pipes: u64,
    /// How often a path has lost its file, and the hash of the name that the file last went to.
    names: Vec<[u32; 2]>,
    /// Keys, each with its file's size.
    sizes: Vec<[u64; 2]>,
    /// Folders that `-y` showed to be symbolic links, with their targets.
    links: FxHashMap<Vec<u8>, Vec<u8>>,
}

impl Files {
    pub fn new(salt: u64) -> Self {
        Self { salt, pipes: 0, names: vec![[0; 2]; NAME_SLOTS], sizes: vec![[0; 2]; SIZE_SLOTS], links: <_>::default() }
    }

    fn name(&mut self, path: &[u8]) -> &mut [u32; 2] {
        &mut self.names[xxh3_64(path) as usize % NAME_SLOTS]
    }

    /// The file at `path` was deleted, or renamed to `new_path`: whatever is opened there next is another.
    pub fn vacate(&mut self, path: &[u8], new_path: &[u8]) {
        let [losses, destination] = self.name(path);
        (*losses, *destination) = (losses.wrapping_add(1), xxh3_64(new_path) as u32);
    }

    pub fn open(&mut self, mut path: Vec<u8>, is_directory: bool) -> OpenFile {
        path.truncate(MAX_PATH_BYTES);
        let kind = match () {
            () if is_directory => FileKind::Directory,
            () if path.starts_with(b"/dev/") && !path.starts_with(b"/dev/shm/") => FileKind::Device,
            () => FileKind::Regular,
        };
        let identity = self.salt.wrapping_add(self.name(&path)[0].into());
        OpenFile::new(file_key(&path, identity), Some(kind), path)
    }

    /// A pipe, which `-y` may have given a `label`.
    pub fn pipe(&mut self, label: Option<&[u8]>) -> OpenFile {
        self.pipes += 1;
        let number = hash(label.unwrap_or(&self.pipes.to_le_bytes()), self.salt) >> 12;
        let path = format!("pipe:[{number}]").into_bytes();
        OpenFile::new(file_key(&path, 0), Some(FileKind::Pipe), path)
    }

    /// The file that the kernel calls `name` in `/proc/self/fd`.
    pub fn by_kernel_name(&mut self, name: Vec<u8>, is_directory: bool) -> OpenFile {
        match name.first() {
            Some(b'/') => self.open(name, is_directory),
            _ if name.starts_with(b"pipe:") => self.pipe(Some(&name)),
            _ => OpenFile::unrecorded(),
        }
    }

    pub fn by_label(&mut self, label: &[u8], is_directory: bool) -> OpenFile {
        let file = self.by_kernel_name(values::unescape(label), is_directory);
        file.label.set(Some(xxh3_64(label)));
        file
    }

    /// Whether `fd`, as `-y` shows it, is still `file`. If not, a call that the log leaves out has changed it.
    pub fn agrees(&mut self, file: &OpenFile, fd: Fd) -> bool {
        let Some(label) = fd.label else { return true };
        let seen = Some(xxh3_64(label));
        if file.label.get() == seen {
            return true;
        }
        let name = values::unescape(label);
        let agrees = match file.kind {
            None => !name.starts_with(b"/") && !name.starts_with(b"pipe:"),
            Some(_) => name == file.path || fd.deleted || self.name(&file.path)[1] == xxh3_64(&name) as u32,
        };
        if agrees {
            file.label.set(seen);
        }
        agrees
    }

    pub fn size(&self, file: &OpenFile) -> Option<u64> {
        let [key, size] = self.sizes[file.key as usize % SIZE_SLOTS];
        (key == file.key).then_some(size)
    }

    pub fn set_size(&mut self, file: &OpenFile, size: u64) {
        self.sizes[file.key as usize % SIZE_SLOTS] = [file.key, size];
    }

    /// Learns from a file that was opened as `given` and turned out to be `real`.
    pub fn learn_link(&mut self, given: &[u8], real: &[u8]) {
        if let (Some((folder, name)), Some((target, real_name))) =
            (given.rsplit_once_str("/"), real.rsplit_once_str("/"))
            && folder != target
            && name == real_name
        {
            if self.links.len() >= MOST_LINKS {
                self.links.clear();
            }
            self.links.insert(folder.into(), target.into());
        }
    }

    pub fn resolve_links(&self, path: Vec<u8>) -> Vec<u8> {
        let resolved = path.rsplit_once_str("/").and_then(|(folder, name)| Some(join(self.links.get(folder)?, name)));
        resolved.unwrap_or(path)
    }
}

/// `path` as seen from the absolute `base`, without `.` and `..`.
pub fn join(base: &[u8], path: &[u8]) -> Vec<u8> {
    let mut joined = Vec::with_capacity(base.len() + path.len() + 1);
    if !path.starts_with(b"/") {
        joined.extend_from_slice(base.strip_suffix(b"/").unwrap_or(base));
    }
    for part in path.split(|&byte| byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." => joined.truncate(joined.rfind_byte(b'/').unwrap_or(0)),
            _ => {
                joined.push(b'/');
                joined.extend_from_slice(part);
            }
        }
    }
    if joined.is_empty() {
        joined.push(b'/');
    }
    joined.truncate(MAX_PATH_BYTES);
    joined
}
