//! The images that a restart was told to read. One that fails may not have come to all of them.

use std::path::Path;

use ckptrace_shared::metadata::MAX_TEXT_BYTES;

use super::attempts::Attempt;
use crate::lists::sorted;
use crate::{dmtcp, text};

/// Their full paths. A folder stands for the images in it, where the command was too long to be recorded whole.
pub fn images(group: &[Attempt]) -> Vec<String> {
    sorted(group.iter().flat_map(of_attempt))
}

fn of_attempt(attempt: &Attempt) -> Vec<String> {
    let (command, read) = (&attempt.first.identity.command, || attempt.readings.values().map(|reading| reading.path));
    if command.iter().map(|word| word.len() + 1).sum::<usize>() >= MAX_TEXT_BYTES {
        return read().filter_map(|path| Path::new(path).parent()).map(text::from_path).collect();
    }
    let named = || command.iter().skip(1).filter(|word| dmtcp::has_image_suffix(word));
    // The trace has no working directory, but an image that was both named and read gives it away.
    let start_of = |word: &String| {
        let name = word.trim_start_matches("./");
        read().find_map(|path| path.strip_suffix(name).filter(|folder| folder.ends_with('/')))
    };
    let start = named().find_map(start_of);
    let full_path = |word: &String| match word.starts_with('/') {
        true => Some(word.clone()),
        false => Some(format!("{}{}", start?, word.trim_start_matches("./"))),
    };
    match named().map(full_path).collect::<Option<Vec<_>>>() {
        Some(all) if !all.is_empty() => all,
        _ => read().map(String::from).collect(),
    }
}
