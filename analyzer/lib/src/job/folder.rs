//! A job's folder: its state, its checkpoints and its trace.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ckptrace_shared::settings::FOLDER_MODE;

use super::state::{FORMAT, State};
use crate::{dmtcp, private, text};

const STATE: &str = "job.json";
const CHECKPOINT: &str = "checkpoint-";
/// In each checkpoint's folder. Programs have folders of such names too, and only ours may be deleted.
const MARK: &str = ".ckptrace";
/// These are deleted from, so none may be there before the job.
const OWN_NAMES: [&str; 2] = ["undo", "kept"];

#[derive(Clone)]
pub struct Folder {
    /// Absolute, with no links.
    pub path: PathBuf,
    /// As the user named it.
    pub named: PathBuf,
}

impl Folder {
    pub const STRAY: &str = ".stray";

    pub fn open(named: &Path) -> Result<Self> {
        let made = private::create_dir_all(named).and_then(|()| named.canonicalize());
        Ok(Self { path: made.with_context(|| format!("cannot make {}", text::path(named)))?, named: named.into() })
    }

    pub fn cannot_write(&self) -> String {
        format!("cannot write in {}", text::path(&self.named))
    }

    pub fn trace(&self) -> PathBuf {
        self.path.join("trace")
    }

    pub fn log(&self) -> PathBuf {
        self.path.join(dmtcp::LOG)
    }

    pub fn lock(&self) -> PathBuf {
        self.path.join("job.lock")
    }

    /// It holds the coordinator's, for `dmtcp_command`.
    pub fn port(&self) -> PathBuf {
        self.path.join("port")
    }

    /// Where a process would write that the tracer could not tell of a checkpoint's folder. It must not be over an
    /// older image.
    pub fn stray(&self) -> PathBuf {
        self.path.join(Self::STRAY)
    }

    pub fn name_of(number: u32) -> String {
        format!("{CHECKPOINT}{number}")
    }

    pub fn checkpoint(&self, number: u32) -> PathBuf {
        self.path.join(Self::name_of(number))
    }

    /// `None` if no job has run here.
    pub fn load(&self) -> Result<Option<State>> {
        let path = self.path.join(STATE);
        let cannot = || format!("cannot read {}", text::path(&path));
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let taken = OWN_NAMES.into_iter().find(|name| self.path.join(name).exists());
                ensure!(
                    taken.is_none(),
                    "{} has a `{}` that is no job's; choose another --dir",
                    text::path(&self.named),
                    taken.unwrap_or_default()
                );
                return Ok(None);
            }
            read => read.with_context(cannot)?,
        };
        let value: serde_json::Value = serde_json::from_slice(&bytes).with_context(cannot)?;
        ensure!(value["format"].as_u64() <= Some(FORMAT.into()), "{} is of a later ckptrace", text::path(&path));
        serde_json::from_value(value).map(Some).with_context(cannot)
    }

    /// Whenever this is cut off, the folder has either the old state or the new.
    pub fn save(&self, state: &State) -> Result<()> {
        let (path, draft) = (self.path.join(STATE), self.path.join(format!(".{STATE}")));
        let write = |mut bytes: Vec<u8>| {
            // The draft is written over, and is made anew at once, so that a disk that fills up later has room for it.
            let mut file = private::file_options().write(true).create(true).open(&draft)?;
            bytes.push(b'\n');
            file.write_all(&bytes).and_then(|()| file.set_len(bytes.len() as u64)).and_then(|()| file.sync_all())?;
            fs::rename(&draft, &path)?;
            sync_folder(&self.path);
            _ = private::file_options().write(true).create(true).open(&draft).and_then(|mut it| it.write_all(&bytes));
            io::Result::Ok(())
        };
        write(serde_json::to_vec_pretty(state)?).with_context(|| format!("cannot write {}", text::path(&path)))
    }

    /// Makes the folder of the first free number above `last`.
    pub fn make_checkpoint(&self, last: u32) -> io::Result<u32> {
        let number = (last + 1..).find(|&number| self.checkpoint(number).symlink_metadata().is_err()).unwrap_or(last);
        DirBuilder::new().mode(FOLDER_MODE).create(self.checkpoint(number))?;
        File::create(self.checkpoint(number).join(MARK))
            .inspect_err(|_| _ = fs::remove_dir(self.checkpoint(number)))?;
        Ok(number)
    }

    /// The numbers of the checkpoints that have folders, whether finished or not.
    pub fn checkpoints(&self) -> Vec<u32> {
        let names = fs::read_dir(&self.path).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let numbers = names.filter_map(|name| name.to_str()?.strip_prefix(CHECKPOINT)?.parse().ok());
        numbers.filter(|&number| self.checkpoint(number).join(MARK).exists()).collect()
    }

    /// The mark goes last, so that a later run finishes what a kill cuts short.
    pub fn remove_checkpoint(&self, number: u32) -> io::Result<()> {
        let folder = self.checkpoint(number);
        for entry in fs::read_dir(&folder)?.flatten().filter(|entry| entry.file_name() != MARK) {
            if entry.file_type()?.is_dir() { fs::remove_dir_all(entry.path())? } else { fs::remove_file(entry.path())? }
        }
        fs::remove_dir_all(folder)
    }

    /// Leaves a checkpoint to the user, under the name that is returned.
    pub fn set_aside(&self, number: u32) -> io::Result<PathBuf> {
        let name = format!("failed-{number}");
        fs::rename(self.checkpoint(number), self.path.join(&name)).map(|()| self.named.join(name))
    }
}

/// Some file systems cannot sync a folder, and need not.
fn sync_folder(folder: &Path) {
    _ = File::open(folder).and_then(|folder| folder.sync_all());
}

/// Returns the files.
pub fn sync_all_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let (files, folders): (Vec<_>, Vec<_>) = contents(folder).into_iter().partition(|(_, length)| length.is_some());
    for (path, _) in &files {
        let synced = File::open(path).and_then(|file| file.sync_all());
        synced.with_context(|| format!("{} cannot be synced", text::path(path)))?;
    }
    folders.iter().map(|(path, _)| &**path).chain(folder.ancestors().take(2)).for_each(sync_folder);
    Ok(files.into_iter().map(|(path, _)| path).collect())
}

/// Everything below `folder`, each with its length if it is a file.
pub fn contents(folder: &Path) -> Vec<(PathBuf, Option<u64>)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found: Vec<_> = entries
        .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
        .flat_map(|(path, metadata)| {
            let below = if metadata.is_dir() { contents(&path) } else { Vec::new() };
            below.into_iter().chain([(path, metadata.is_file().then_some(metadata.len()))])
        })
        .collect();
    found.sort();
    found
}

pub fn bytes_in(folder: &Path) -> u64 {
    contents(folder).iter().filter_map(|(_, length)| *length).sum()
}

/// Those that lie in `folder` itself.
pub fn images_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut images: Vec<_> =
        paths.filter(|path| dmtcp::has_image_suffix(path.as_os_str().as_encoded_bytes())).collect();
    images.sort();
    images
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_programs_own_folders_are_never_taken_for_ours() {
        let place = tempfile::tempdir().unwrap();
        let folder = Folder::open(place.path()).unwrap();
        fs::create_dir(place.path().join("checkpoint-1")).unwrap();
        assert_eq!(folder.make_checkpoint(0).unwrap(), 2);
        assert_eq!(folder.checkpoints(), [2]);
        fs::create_dir_all(folder.checkpoint(2).join("a/b")).unwrap();
        folder.remove_checkpoint(2).unwrap();
        assert_eq!(contents(place.path()), [(place.path().join("checkpoint-1"), None)]);
        fs::create_dir(place.path().join("undo")).unwrap();
        assert!(folder.load().unwrap_err().to_string().contains("`undo` that is no job's"));
    }

    #[test]
    fn a_state_of_format_1_opens_whole() {
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/job-1");
        let stored: serde_json::Value = serde_json::from_slice(&fs::read(fixture.join(STATE)).unwrap()).unwrap();
        assert_eq!(serde_json::to_value(Folder::open(&fixture).unwrap().load().unwrap()).unwrap(), stored);
    }

    #[test]
    fn a_shorter_state_replaces_a_longer() {
        let place = tempfile::tempdir().unwrap();
        let folder = Folder::open(place.path()).unwrap();
        assert_eq!(folder.load().unwrap(), None);
        for words in [50, 1, 0] {
            let state = State { format: FORMAT, command: vec!["word".into(); words], ..State::default() };
            folder.save(&state).unwrap();
            assert_eq!(folder.load().unwrap(), Some(state));
        }
        folder.save(&State { format: FORMAT + 1, ..State::default() }).unwrap();
        assert!(folder.load().unwrap_err().to_string().contains("later ckptrace"));
    }
}
