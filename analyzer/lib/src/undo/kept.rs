//! The folder in which one undo keeps whatever it replaces, cuts or moves.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::disk::{self, found};
use crate::private;

/// Leaves room for a suffix within the longest name.
const MAX_STEM_BYTES: usize = 220;

pub struct Kept {
    parent: PathBuf,
    /// Made when it is first needed.
    pub folder: Option<PathBuf>,
}

impl Kept {
    pub fn in_job(job_dir: &Path) -> Self {
        Self { parent: job_dir.join("kept"), folder: None }
    }

    fn folder(&mut self) -> io::Result<PathBuf> {
        if let Some(folder) = &self.folder {
            return Ok(folder.clone());
        }
        private::create_dir_all(&self.parent)?;
        let numbers = fs::read_dir(&self.parent)?.filter_map(|it| it.ok()?.file_name().to_str()?.parse::<u64>().ok());
        let folder = self.parent.join((numbers.max().unwrap_or(0) + 1).to_string());
        disk::make_folder(&folder)?;
        Ok(self.folder.insert(folder).clone())
    }

    /// A free name that mirrors `path`. Where one is taken, the next gets `.~2~` and so on.
    fn place_for(&mut self, path: &Path, suffix: &str) -> io::Result<PathBuf> {
        let mut place = self.folder()?;
        for part in path.parent().into_iter().flatten().filter(|&part| part != "/") {
            place = first_fit(&place, part, "", |taken| taken.is_dir());
            if found(&place).is_none() {
                disk::make_folder(&place)?;
            }
        }
        Ok(first_fit(&place, path.file_name().unwrap_or_default(), suffix, |_| false))
    }

    /// Keeps the file at `path` from `offset` on.
    pub fn copy(&mut self, path: &Path, offset: u64) -> io::Result<()> {
        let suffix = if offset == 0 { String::new() } else { format!(".from-{offset}") };
        copy_new(path, offset, &self.place_for(path, &suffix)?)
    }

    /// Moves `from`, which is no folder, to the mirror of `path`.
    pub fn take(&mut self, from: &Path, path: &Path) -> io::Result<()> {
        let (place, metadata) = (self.place_for(path, "")?, fs::symlink_metadata(from)?);
        // Through another name, the bytes of a moved file could still change.
        if metadata.is_file() && metadata.nlink() > 1 {
            copy_new(from, 0, &place)?;
            return fs::remove_file(from);
        }
        move_new(from, &place)
    }
}

fn first_fit(folder: &Path, name: &OsStr, suffix: &str, fits: impl Fn(&Metadata) -> bool) -> PathBuf {
    let stem = OsStr::from_bytes(&name.as_bytes()[..name.len().min(MAX_STEM_BYTES)]);
    let named = |count: u64| {
        let mut name = OsString::from(if count == 1 && suffix.is_empty() { name } else { stem });
        name.push(if count == 1 { suffix.into() } else { format!("{suffix}.~{count}~") });
        folder.join(name)
    };
    (1..).map(named).find(|place| found(place).is_none_or(|taken| fits(&taken))).expect("the names have no end")
}

/// Moves anything but a folder to a free name, also on another file system.
pub fn move_new(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
        moved => return moved,
    }
    let metadata = fs::symlink_metadata(from)?;
    if metadata.is_file() {
        copy_new(from, 0, to)?;
    } else if metadata.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    }
    fs::remove_file(from)
}

/// The copy has its name only once it is whole and synced.
fn copy_new(from: &Path, offset: u64, to: &Path) -> io::Result<()> {
    let folder = to.parent().unwrap_or(to);
    let (mut source, mut draft) = (File::open(from)?, tempfile::Builder::new().prefix(".part-").tempfile_in(folder)?);
    let metadata = source.metadata()?;
    source.seek(SeekFrom::Start(offset))?;
    io::copy(&mut source, draft.as_file_mut())?;
    draft.as_file().set_modified(metadata.modified()?)?;
    draft.as_file().set_permissions(metadata.permissions())?;
    draft.as_file().sync_all()?;
    draft.persist(to)?;
    disk::sync_if_there(folder)
}
