//! The folder that a checkpoint lies in.

use crate::mana;
use crate::model::report::{Checkpoint, Image};

impl Checkpoint {
    /// The folder to name in a command. Those of `ckptrace job` do not last, so theirs is the job's.
    pub fn home(&self) -> Option<&str> {
        let folder = self.folder()?;
        Some(self.custody.and(folder.rsplit_once('/')).map_or(folder, |(above, _)| above))
    }

    /// The folder of its images, or of the folders of MANA's ranks, if they share one.
    pub fn folder(&self) -> Option<&str> {
        let first = self.images.first()?.folder();
        self.images.iter().all(|image| image.folder() == first).then_some(first)
    }
}

impl Image {
    /// The folder that it was written to; under MANA, the one above.
    pub fn folder(&self) -> &str {
        folder_of(&self.path)
    }

    pub fn present_folder(&self) -> &str {
        folder_of(self.moved_to.as_ref().unwrap_or(&self.path))
    }
}

/// The folder of the checkpoint that the file at `path` is part of. MANA gives each rank a folder within it.
pub fn folder_of(path: &str) -> &str {
    let depth = 1 + usize::from(mana::rank_of(path).is_some());
    path.rsplitn(depth + 1, '/').nth(depth).map_or(".", |folder| if folder.is_empty() { "/" } else { folder })
}
