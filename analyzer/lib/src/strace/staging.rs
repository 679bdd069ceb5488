//! Keeps an import apart from its trace directory until all of it has succeeded.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::private;
use crate::write::maker_of;

pub struct Staging {
    /// On the file system of the trace directory, so that files move by renaming.
    root: TempDir,
    target: PathBuf,
    /// Takes the new trace files.
    pub fresh: PathBuf,
}

impl Staging {
    pub fn for_directory(target: &Path) -> io::Result<Self> {
        let target = std::path::absolute(target)?;
        let nearest = target.ancestors().find(|folder| folder.exists()).unwrap_or(&target);
        if !nearest.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let root = private::tempdir_in(nearest, ".ckptrace-import-")?;
        let fresh = root.path().join("fresh");
        private::create_dir_all(&fresh)?;
        Ok(Self { root, target, fresh })
    }

    /// A file that lasts as long as the import.
    pub fn scratch_file(&self) -> io::Result<(fs::File, PathBuf)> {
        Ok(tempfile::NamedTempFile::new_in(&self.root)?.keep()?)
    }

    /// Copies `source` into a scratch file, and returns its path.
    pub fn keep(&self, mut source: impl io::Read) -> io::Result<PathBuf> {
        let (mut file, path) = self.scratch_file()?;
        match io::copy(&mut source, &mut file) {
            // Gzip data that stops short, which the first pass has reported.
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
            _ => Ok(path),
        }
    }

    /// Moves the new files in, in place of the streams of any earlier import of the logs with these identities.
    /// Returns whether there were such.
    pub fn commit(self, identities: impl Iterator<Item = u64>) -> io::Result<bool> {
        if !self.target.exists() {
            private::create_dir_all(self.target.parent().unwrap_or(&self.target))?;
            return fs::rename(&self.fresh, &self.target).map(|()| false);
        }
        let present = streams_in(&self.target)?;
        let series = |first: u64| (0..).map(move |step| first.wrapping_add(step));
        let is_present = |stream: &u64| present.binary_search(stream).is_ok();
        let mut earlier: Vec<u64> = identities.flat_map(|first| series(first).take_while(is_present)).collect();
        earlier.sort_unstable();

        let replaced = self.root.path().join("replaced");
        fs::create_dir(&replaced)?;
        let is_earlier = |stream| earlier.binary_search(&stream).is_ok();
        let fresh = streams_in(&self.fresh)?;
        let moved = move_streams(&self.target, &replaced, is_earlier).and_then(|()| {
            move_streams(&self.fresh, &self.target, |_| true).or_else(|error| {
                move_streams(&self.target, &self.fresh, |stream| fresh.binary_search(&stream).is_ok())?;
                Err(error)
            })
        });
        if moved.is_err() {
            move_streams(&replaced, &self.target, |_| true)?;
        }
        moved.map(|()| !earlier.is_empty())
    }
}

/// In ascending order.
fn streams_in(dir: &Path) -> io::Result<Vec<u64>> {
    let mut streams = Vec::new();
    for entry in fs::read_dir(dir)? {
        streams.extend(maker_of(&entry?.path()));
    }
    streams.sort_unstable();
    Ok(streams)
}

fn move_streams(from: &Path, to: &Path, wanted: impl Fn(u64) -> bool) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if maker_of(name.as_ref()).is_some_and(&wanted) {
            fs::rename(from.join(&name), to.join(&name))?;
        }
    }
    Ok(())
}
