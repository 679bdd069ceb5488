//! Checks the files that the processes had open, by the rules with which DMTCP restores them.

mod case;
mod deleted;
mod saved;
#[cfg(test)]
mod tests;
mod unsaved;

use std::collections::{BTreeMap, BTreeSet};

use self::case::Case;
pub use self::case::can_be_made_with_folders;
use super::change::Since;
use super::check::{CheckName, CheckStatus, Checks};
use super::restart::Restart;
use crate::image::OpenFile;
use crate::text;

pub fn check(restart: &Restart, checks: &mut Checks) {
    let since = Since { time: restart.set.taken(), history: restart.history };
    let held = restart.history.into_iter().flat_map(|history| history.held.values().flatten());
    let is_regular: BTreeMap<_, _> = held.filter_map(|it| Some((it.name.as_deref()?, it.extent.is_some()))).collect();
    let was_folder = |file: &OpenFile| match is_regular.get(&*text::from_path(&file.path)) {
        _ if file.is_written() => false,
        Some(is_regular) => !is_regular && !file.path.starts_with("/dev"),
        None => file.flags & libc::O_DIRECTORY != 0,
    };
    // A file that was only to be read, and that is gone, may have been a folder.
    let is_surely_file = |file: &OpenFile| {
        let is_known = is_regular.contains_key(&*text::from_path(&file.path));
        file.is_written() || !was_folder(file) && (is_known || file.offset > 0 || file.path.is_file())
    };
    let files = || restart.files().map(|(_, file)| file);
    let could_be_saved =
        files().all(|file| !file.is_nameless() && (is_surely_file(file) || file.path.starts_with("/dev")));
    let identities = |is_wanted: fn(&OpenFile) -> bool| -> BTreeSet<_> {
        files().filter(|file| is_wanted(file)).map(|file| (&file.path, file.inode)).collect()
    };
    let (saved, written) = (identities(|file| file.copy.is_some()), identities(OpenFile::is_written));
    let mut has_unsaved = false;
    for (image, file) in restart.files() {
        let case = Case {
            file,
            path: restart.path_of(file, image),
            version: image.version(),
            since,
            was_folder: was_folder(file),
            has_other_writer: written.contains(&(&file.path, file.inode)),
            could_be_saved,
        };
        let name = if file.copy.is_some() { CheckName::SavedFile } else { CheckName::OpenFile };
        let judgement = match &file.copy {
            _ if file.is_nameless() => deleted::judge_nameless(&case),
            Some(copy) => match saved::judge_copy(file, copy, &image.path) {
                Some(fault) => {
                    checks.judge(name, copy, fault);
                    continue;
                }
                None => saved::judge(&case, copy, image.modified),
            },
            // Of the descriptors of one file, one saves it for all. The others still cut it back.
            None if saved.contains(&(&file.path, file.inode)) && !unsaved::is_cut(&case) => continue,
            None if file.is_deleted => deleted::judge_unsaved(&case),
            None => unsaved::judge(&case),
        };
        has_unsaved |=
            file.copy.is_none() && judgement.status == CheckStatus::Pass && file.size > 0 && case.path.is_file();
        checks.judge(name, &case.path, judgement);
    }
    deleted::check_shared_names(restart, checks);
    saved::check_shared_files(restart, since, checks);
    if has_unsaved {
        let detail = "Open files that were not saved have no checksum, so only their lengths and times are compared.";
        checks.not_checked(CheckName::Content, &restart.set.folder, detail);
    }
}
