//! Finds the restart scripts on disk, for a job whose coordinator was not traced.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::model::checkpoints::disk;
use crate::model::report::RestartScript;
use crate::{dmtcp, paths};

/// The restart scripts found so far.
#[derive(Default)]
pub struct Scripts {
    searched: HashSet<PathBuf>,
    scripts: Vec<RestartScript>,
    /// The script that mentions each image, by the image's path and by its bare name.
    mentions: HashMap<String, usize>,
}

impl Scripts {
    /// The script that restarts `image`. It lies beside the image, or above the folder that `unique-ckpt` made.
    pub fn of_image(&mut self, image: &str) -> Option<RestartScript> {
        for folder in Path::new(image).ancestors().skip(1).take(2) {
            if self.searched.insert(folder.to_owned()) {
                self.search(folder);
            }
        }
        let place = self.mentions.get(image).or_else(|| self.mentions.get(paths::base(image)))?;
        Some(self.scripts[*place].clone())
    }

    fn search(&mut self, folder: &Path) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut found: Vec<_> = entries.filter_map(|entry| entry.path().into_os_string().into_string().ok()).collect();
        found.retain(|path| dmtcp::is_restart_script(path));
        found.sort();
        for path in found {
            let Some(bytes) = disk::size(&path).filter(|&bytes| bytes <= dmtcp::MAX_SCRIPT_BYTES) else { continue };
            let Ok(contents) = fs::read(&path) else { continue };
            let contents = String::from_utf8_lossy(&contents);
            for image in contents.split([' ', '\n', '"', '\'']).filter(|word| dmtcp::has_image_suffix(word)) {
                for name in [image, paths::base(image)] {
                    self.mentions.insert(name.into(), self.scripts.len());
                }
            }
            self.scripts.push(RestartScript { path, bytes, from_disk: true });
        }
    }
}
