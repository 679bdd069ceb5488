//! Lists the files and folders at the paths that a user names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::names::Name;
use crate::checkpoint_files::CheckpointFiles;
use crate::formats::{self, Format};
use crate::image::entries_of;
use crate::read::{Time, parallel};
use crate::verify::script_file::in_real_folder;
use crate::{dmtcp, file_times, text};

/// The levels of folders below a named one.
const DEPTH: usize = 8;
const MOST_ENTRIES: usize = 500_000;
/// Other people's data lie in these, and in hidden ones.
const FOREIGN_FOLDERS: [&str; 3] = ["site-packages", "__pycache__", "node_modules"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Named,
    Matched,
    /// It lies in a named folder, and there is no glob.
    Found,
}

pub struct File {
    pub path: PathBuf,
    pub name: Name,
    pub origin: Origin,
    pub format: Option<Format>,
    pub bytes: u64,
    pub modified: Time,
}

impl File {
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

pub struct Folder {
    pub name: Name,
    pub modified: Time,
}

/// All paths are absolute.
pub struct Listing {
    /// The lowest folder that holds all that was named.
    pub top: PathBuf,
    /// In the order of their paths.
    pub files: Vec<File>,
    /// From `top` down.
    pub folders: BTreeMap<PathBuf, Folder>,
}

struct Walk<'a> {
    globs: &'a CheckpointFiles,
    files: BTreeMap<PathBuf, (Origin, Metadata)>,
    folders: BTreeSet<PathBuf>,
    entries: usize,
}

impl Listing {
    pub fn of(paths: &[PathBuf], globs: &CheckpointFiles) -> Result<Self> {
        let mut walk = Walk { globs, files: BTreeMap::new(), folders: BTreeSet::new(), entries: 0 };
        for path in paths {
            let cannot_read = || format!("cannot read {}", text::path(path));
            let metadata = fs::metadata(path).with_context(cannot_read)?;
            if metadata.is_dir() {
                walk.descend(path.canonicalize().with_context(cannot_read)?, DEPTH)?;
            } else {
                walk.files.insert(in_real_folder(path).with_context(cannot_read)?, (Origin::Named, metadata));
            }
        }
        let Walk { files, folders: listed, .. } = walk;
        let typed = globs.globs().iter().map(|glob| text::shell_word(glob)).collect::<Vec<_>>().join(" or ");
        ensure!(globs.is_empty() || !files.is_empty(), "no image is there, and no file matches {typed}");
        // A link such as last.ckpt is no second checkpoint.
        let is_alias = |path: &Path| {
            path.is_symlink()
                && path.canonicalize().is_ok_and(|real| files.contains_key(&real) && Name::of(path).says_latest())
        };
        let homes = || listed.iter().map(PathBuf::as_path).chain(files.keys().filter_map(|file| file.parent()));
        let top = common_folder(homes()).to_owned();
        let folders: BTreeSet<_> =
            homes().flat_map(|it| it.ancestors().take_while(|it| it.starts_with(&top))).collect();
        let folder = |path: &Path| {
            let modified = path.metadata().map_or(0, |it| file_times::modified(&it));
            (path.into(), Folder { name: Name::of(path), modified })
        };
        let file = |(path, (origin, metadata)): (&PathBuf, &(Origin, Metadata))| File {
            path: path.clone(),
            name: Name::of(path),
            origin: *origin,
            format: formats::format_of(path),
            bytes: metadata.len(),
            modified: file_times::modified(metadata),
        };
        let kept = files.iter().filter(|(path, _)| !is_alias(path)).enumerate().collect();
        Ok(Self {
            folders: folders.into_iter().map(folder).collect(),
            files: parallel::map_on_all_cores(kept, file),
            top,
        })
    }

    pub fn files_below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a File> {
        let start = self.files.partition_point(|file| *file.path < *folder);
        self.files[start..].iter().take_while(move |file| file.path.starts_with(folder))
    }

    /// `folder` and those above it, up to the top, with their paths.
    pub fn upwards_from<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Folder)> {
        folder.ancestors().map_while(|path| Some((path, self.folders.get(path)?)))
    }
}

/// The lowest that is or holds each of `folders`.
pub fn common_folder<'a>(folders: impl Iterator<Item = &'a Path>) -> &'a Path {
    let lowest = |all: &'a Path, one: &'a Path| all.ancestors().find(|above| one.starts_with(above)).unwrap_or(all);
    folders.reduce(lowest).unwrap_or(Path::new("/"))
}

impl Walk<'_> {
    fn descend(&mut self, folder: PathBuf, depth: usize) -> Result<()> {
        // A folder that cannot be listed holds nothing that its user could load.
        let entries = entries_of(&folder).unwrap_or_default();
        self.entries += entries.len();
        let most = || text::count(MOST_ENTRIES as u64);
        ensure!(self.entries <= MOST_ENTRIES, "there are over {} files; name the folders of the checkpoints", most());
        self.folders.insert(folder);
        for entry in entries {
            // A link that leads nowhere is listed as itself, so that its check says so.
            let Ok(metadata) = entry.metadata().or_else(|_| entry.symlink_metadata()) else { continue };
            if metadata.is_dir() {
                if depth > 0 && !entry.is_symlink() && !is_foreign(&entry) {
                    self.descend(entry, depth - 1)?;
                }
            } else if let Some(origin) = self.origin_of(&entry).filter(|_| metadata.is_file() || metadata.is_symlink())
            {
                self.files.entry(entry).or_insert((origin, metadata));
            }
        }
        Ok(())
    }

    /// A glob also takes the files that would match it once they had their final names.
    fn origin_of(&self, file: &Path) -> Option<Origin> {
        if self.globs.is_empty() {
            return Some(Origin::Found);
        }
        let path = text::from_path(file);
        let finished = || path.split('/').map(|name| Name::new(name).finished).collect::<Vec<_>>().join("/");
        (self.globs.matches(&path) || self.globs.matches(&finished())).then_some(Origin::Matched)
    }
}

fn is_foreign(folder: &Path) -> bool {
    let name = Name::of(folder);
    let is_hidden = name.finished.starts_with('.') && !name.is_temporary && !name.says_checkpoint();
    is_hidden || FOREIGN_FOLDERS.contains(&&*name.finished) || dmtcp::is_saved_files(folder.as_os_str().as_bytes())
}
