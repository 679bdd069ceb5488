//! What the rules know of a restart from one set: where it runs, and what has happened since the checkpoint.

use std::path::{Path, PathBuf};

use super::check::{CheckName, Checks, doubt};
use super::history::History;
use super::sets::{Image, Set};
use crate::image::{Descriptor, Folders, Kind, OpenFile, Version};
use crate::text;

pub struct Restart<'a> {
    pub set: &'a Set,
    /// Where it is to be started.
    pub folder: PathBuf,
    pub history: Option<&'a History>,
}

impl<'a> Restart<'a> {
    /// `here` is the user's working directory.
    pub fn of(set: &'a Set, history: Option<&'a History>, here: &Path) -> Self {
        let at = |folder: &Path| Self { set, folder: folder.into(), history };
        if set.tool().wraps_each_rank {
            return at(&set.folder);
        }
        // A job that was moved is found by its files. One that was not goes on where it was.
        let finds_moved = |restart: &Self| {
            restart.files().any(|(image, file)| !file.is_deleted && restart.path_of(file, image) != file.path)
        };
        let moved = [here].into_iter().chain(set.folder.ancestors().take(3)).map(at).find(finds_moved);
        let nearest = if set.folder.starts_with(here) { here } else { &set.folder };
        moved.unwrap_or_else(|| at(set.home().filter(|home| home.is_dir()).unwrap_or(nearest)))
    }

    pub fn descriptors(&self) -> impl Iterator<Item = (&'a Image, &'a Descriptor)> + use<'a> {
        let of = |image: &'a Image| image.descriptors().into_iter().flatten().map(move |it| (image, it));
        self.set.images.iter().flat_map(of)
    }

    /// The files that DMTCP will open again, each with the process that does so.
    pub fn files(&self) -> impl Iterator<Item = (&'a Image, &'a OpenFile)> + use<'a> {
        self.descriptors().filter_map(|(image, descriptor)| match &descriptor.kind {
            Kind::File(file) if descriptor.is_elected => Some((image, file)),
            _ => None,
        })
    }

    /// DMTCP goes to a process's working directory only if that lay below the one of its launch.
    pub fn working_directory(&self, image: &Image) -> PathBuf {
        let below = image.folders().and_then(|it| Some((it.below_launch()?, &it.at_checkpoint)));
        let choices = below.into_iter().flat_map(|(below, whole)| [self.folder.join(below), whole.clone()]);
        choices.into_iter().find(|folder| folder.is_dir()).unwrap_or_else(|| self.folder.clone())
    }

    /// Where the restart looks for `file`.
    pub fn path_of(&self, file: &OpenFile, image: &Image) -> PathBuf {
        if file.path.is_absolute() && file.path.exists() {
            return file.path.clone();
        }
        // Earlier releases follow a moved working directory only for the files that they saved.
        let follows = file.copy.is_some() || image.version() >= Some(Version(4, 1, 0));
        let folder = self.working_directory(image);
        let moved = file.relative.as_ref().map(|relative| folder.join(relative)).filter(|it| follows && it.exists());
        moved.unwrap_or_else(|| folder.join(&file.path))
    }

    /// Where a closed file is now, if the job was moved and `path` with it.
    pub fn moved(&self, path: &Path) -> PathBuf {
        let moved = self.set.home().and_then(|home| Some(self.folder.join(path.strip_prefix(home).ok()?)));
        moved.filter(|moved| moved.exists()).unwrap_or_else(|| path.into())
    }

    pub fn check_working_directories(&self, checks: &mut Checks) {
        for image in self.set.images.iter().filter(|image| !image.is_helper()) {
            let Some(Folders { at_checkpoint: then, .. }) = image.folders() else { continue };
            let now = self.working_directory(image);
            let is_home = self.set.home() == Some(then);
            let judgement = match image.folders().and_then(Folders::below_launch) {
                _ if now == *then || is_home => continue,
                // The plugin takes each process back to its folder.
                _ if image.has_cures() && then.is_dir() => continue,
                Some(below) if now.ends_with(below) => continue,
                Some(_) => doubt(
                    "A process worked in this folder, and it is gone. The process would go on in another, and look for \
                     its files there. Make it again.",
                ),
                None => doubt(format!(
                    "A process worked in this folder, and DMTCP will leave it in {}, where it may miss its files.",
                    text::from_path(&now)
                )),
            };
            checks.judge(CheckName::WorkingDirectory, then, judgement);
        }
    }
}
