//! Reads the images that were found, and sorts them into checkpoints.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ckptrace_shared::several_nodes::PLUGIN_NAME;

use super::search::Found;
use crate::file_times::{born, modified};
use crate::image::{Descriptor, Folders, Identity, ImageError, Inspection, Needs, Version};
use crate::model::Tool;
use crate::progress::Progress;
use crate::read::parallel;
use crate::{dmtcp, mana, text};

pub struct Image {
    pub path: PathBuf,
    pub bytes: u64,
    pub owner: u32,
    /// Both in nanoseconds since the Unix epoch.
    pub modified: Option<i64>,
    born: Option<i64>,
    pub inspection: Inspection,
}

/// A computation and a generation.
pub type Label<'a> = (&'a str, u32);

impl Image {
    fn unread(path: PathBuf) -> Self {
        let metadata = fs::metadata(&path).ok();
        Self {
            bytes: metadata.as_ref().map_or(0, MetadataExt::size),
            owner: metadata.as_ref().map_or(0, MetadataExt::uid),
            modified: metadata.as_ref().map(modified),
            born: metadata.as_ref().and_then(born),
            inspection: Inspection::failed(ImageError::Empty),
            path,
        }
    }

    fn read(self, progress: &Progress) -> Self {
        // Opening a pipe would never return.
        let file = fs::metadata(&self.path).and_then(|metadata| match metadata.is_file() {
            true => File::open(&self.path),
            false => Err(io::Error::other("it is not a regular file")),
        });
        let inspection = match file {
            Ok(file) => Inspection::of(&file, &|bytes| progress.advance(bytes)),
            Err(error) => Inspection::failed(ImageError::Unreadable(error)),
        };
        Self { inspection, ..self }
    }

    pub fn identity(&self) -> Option<&Identity> {
        self.inspection.identity.as_ref()
    }

    pub fn label(&self) -> Option<Label<'_>> {
        self.identity()?.computation.as_deref().zip(self.identity()?.generation)
    }

    pub fn process(&self) -> Option<&str> {
        self.identity()?.process.as_deref()
    }

    pub fn needs(&self) -> Option<&Needs> {
        self.inspection.needs.as_ref().ok()
    }

    pub fn descriptors(&self) -> Option<&[Descriptor]> {
        self.needs()?.descriptors.as_deref()
    }

    pub fn folders(&self) -> Option<&Folders> {
        self.needs()?.folders.as_ref()
    }

    /// Whether its process is one of DMTCP's own, such as its ssh server, which stays in the user's home.
    pub fn is_helper(&self) -> bool {
        dmtcp::is_command(dmtcp::program_of_image(&text::from_path(&self.path)))
    }

    /// Whether it holds ckptrace's plugin for DMTCP.
    pub fn has_cures(&self) -> bool {
        self.needs().is_some_and(|needs| needs.mappings.private.keys().any(|path| path.ends_with(PLUGIN_NAME)))
    }

    pub fn version(&self) -> Option<Version> {
        self.needs()?.version
    }

    /// DMTCP's number for it.
    pub fn host(&self) -> Option<&str> {
        self.process()?.split('-').next()
    }

    pub fn rank(&self) -> Option<u32> {
        mana::rank_of(self.path.as_os_str().as_bytes())
    }

    /// Whether [`dmtcp::IMAGE_PATTERN`] matches it.
    pub fn has_usual_name(&self) -> bool {
        dmtcp::is_image(self.path.as_os_str().as_bytes())
    }
}

#[derive(Default)]
pub struct Set {
    pub folder: PathBuf,
    /// Those of one label, and those too damaged to have any.
    pub images: Vec<Image>,
    /// Those of other labels that lie among them.
    pub strays: Vec<Image>,
    pub drafts: Vec<PathBuf>,
    pub script: Option<PathBuf>,
}

impl Set {
    pub fn identity(&self) -> Option<&Identity> {
        self.images.iter().find(|image| image.label().is_some())?.identity()
    }

    pub fn label(&self) -> Option<Label<'_>> {
        self.images.iter().find_map(Image::label)
    }

    pub fn processes(&self) -> BTreeSet<&str> {
        self.images.iter().filter_map(Image::process).collect()
    }

    pub fn written(&self) -> Option<i64> {
        self.images.iter().filter_map(|image| Some(image.modified?.div_euclid(1_000_000_000))).max()
    }

    /// A moment at which the job stood still, by the file system's clock and in nanoseconds since the Unix epoch.
    pub fn taken(&self) -> i64 {
        // The job may go on within the same tick of that clock as its last image ends.
        let times =
            self.images.iter().flat_map(|image| [image.born, image.modified.map(|time| time.saturating_sub(1))]);
        times.flatten().min().unwrap_or(i64::MAX)
    }

    /// Where a restart must be started for the job to be where it was.
    pub fn home(&self) -> Option<&Path> {
        let folders = || self.images.iter().filter(|image| !image.is_helper()).filter_map(Image::folders);
        // DMTCP leaves a process that had gone elsewhere in the restart's folder, and finds any other by itself.
        let elsewhere = folders().find(|it| it.below_launch().is_none()).map(|it| &it.at_checkpoint);
        elsewhere.or_else(|| folders().next().map(|it| &it.at_launch)).map(PathBuf::as_path)
    }

    /// The tool that made these images.
    pub fn tool(&self) -> &'static Tool {
        Tool::of_images(self.images.iter().filter_map(|image| image.identity()?.program.as_deref()), self.paths())
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.images.iter().map(|image| image.path.as_path()).chain(self.drafts.iter().map(PathBuf::as_path))
    }

    fn is_full(&self) -> bool {
        self.identity()
            .and_then(|identity| identity.processes)
            .is_some_and(|all| self.processes().len() >= all as usize)
    }
}

/// The newest first.
pub fn read(mut found: BTreeMap<PathBuf, Found>, shows_progress: bool) -> Vec<Set> {
    let paths = found.values().flat_map(|found| found.images.iter().cloned());
    let mut unread: Vec<_> = paths.map(Image::unread).enumerate().collect();
    // The largest first, so that no thread begins one when the others are nearly done.
    unread.sort_by_key(|(_, image)| Reverse(image.bytes));
    let bytes = unread.iter().fold(0, |sum, it| it.1.bytes.saturating_add(sum));
    let progress = if shows_progress { Progress::over_bytes("Checking images", bytes) } else { Progress::unseen() };
    let mut images = parallel::map_on_all_cores(unread, |image| image.read(&progress)).into_iter();

    let mut sets = Vec::new();
    while let Some((folder, Found { images: paths, drafts, script })) = found.pop_first() {
        let images = images.by_ref().take(paths.len()).collect();
        sets.extend(divide(Set { folder, images, drafts, script, strays: Vec::new() }));
    }
    newest_first(join_folders(sets))
}

/// The checkpoints among the images of one folder. There are several only if all are full generations of one job.
fn divide(mut whole: Set) -> Vec<Set> {
    let mut by_label: BTreeMap<(String, u32), Set> = BTreeMap::new();
    for image in whole.images.extract_if(.., |image| image.label().is_some()) {
        let label = image.label().map(|(computation, generation)| (computation.into(), generation)).unwrap_or_default();
        by_label
            .entry(label)
            .or_insert_with(|| Set { folder: whole.folder.clone(), ..Set::default() })
            .images
            .push(image);
    }
    let mut jobs: BTreeMap<String, Vec<Set>> = BTreeMap::new();
    by_label.into_iter().for_each(|((computation, _), set)| jobs.entry(computation).or_default().push(set));
    let mut jobs: Vec<_> = jobs.into_values().collect();
    // The job is the latest that is all there, or else the one with most images.
    jobs.sort_by_cached_key(|sets| {
        let latest_full = sets.last().filter(|set| set.is_full()).and_then(Set::written);
        (latest_full, sets.iter().map(|set| set.images.len()).sum::<usize>())
    });
    let mut generations = jobs.pop().unwrap_or_default();
    whole.images.extend(generations.pop().into_iter().flat_map(|newest| newest.images));
    whole.images.sort_by(|a, b| (a.rank(), &a.path).cmp(&(b.rank(), &b.path)));
    let stand_alone = whole.is_full() && !whole.tool().wraps_each_rank;
    let (mut sets, strays): (Vec<_>, Vec<_>) = generations.into_iter().partition(|set| stand_alone && set.is_full());
    whole.strays = strays.into_iter().chain(jobs.into_iter().flatten()).flat_map(|set| set.images).collect();
    sets.push(whole);
    sets
}

/// Joins the parts of a checkpoint whose nodes each wrote to a folder of their own.
fn join_folders(sets: Vec<Set>) -> Vec<Set> {
    let mut joined: Vec<Set> = Vec::new();
    let mut open: BTreeMap<(String, u32), (usize, BTreeSet<String>)> = BTreeMap::new();
    for mut set in sets {
        if let Some((computation, generation)) = set.label().filter(|_| !set.is_full()) {
            let (place, known) =
                open.entry((computation.into(), generation)).or_insert((joined.len(), BTreeSet::new()));
            if set.processes().iter().all(|&process| !known.contains(process)) {
                known.extend(set.processes().into_iter().map(String::from));
                if let Some(first) = joined.get_mut(*place) {
                    let common = first.folder.ancestors().find(|folder| set.folder.starts_with(folder));
                    first.folder = common.unwrap_or(&set.folder).into();
                    first.images.append(&mut set.images);
                    first.strays.append(&mut set.strays);
                    first.drafts.append(&mut set.drafts);
                    continue;
                }
            }
        }
        joined.push(set);
    }
    joined
}

/// Copying changes a file's time, so times only order jobs, and generations order the checkpoints of one.
fn newest_first(mut sets: Vec<Set>) -> Vec<Set> {
    let computation = |set: &Set| set.label().map(|(computation, _)| computation.to_owned());
    let mut latest: BTreeMap<Option<String>, Option<i64>> = BTreeMap::new();
    for set in &sets {
        let time = latest.entry(computation(set)).or_default();
        *time = set.written().max(*time);
    }
    sets.sort_by_cached_key(|set| {
        let modified = set.images.iter().map(|image| image.modified).max();
        Reverse((latest[&computation(set)], computation(set), set.label().map(|label| label.1), modified))
    });
    sets
}
