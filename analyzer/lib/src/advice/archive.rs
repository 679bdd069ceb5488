//! The lines that pack images into one archive, and unpack it.

use std::collections::BTreeSet;

use crate::image::SurveyedFiles;
use crate::{dmtcp, text};

/// A later checkpoint has the same names, and `-k` keeps it.
pub const UNPACK: &str = "(umask 077; zstd -dc --long=31 images.tar.zst | tar -xkPf -)";

/// The images stay as they are. They hold the job's memory, so what is made of them is for their owner alone.
pub fn pack(surveyed: &SurveyedFiles) -> String {
    let word =
        |path: &str| match path.rsplit_once('/').map_or(("", path), |(folder, name)| (&path[..=folder.len()], name)) {
            ("", name) if dmtcp::is_image(name) => dmtcp::IMAGE_PATTERN.into(),
            (folder, name) if dmtcp::is_image(name) => text::shell_word(folder) + dmtcp::IMAGE_PATTERN,
            _ => text::shell_word(path),
        };
    let mut seen = BTreeSet::new();
    let words: Vec<String> =
        surveyed.images.iter().map(|image| word(&image.path)).filter(|word| seen.insert(word.clone())).collect();
    let (images, compress) = (words.join(" "), "zstd --long=31 -T0 -o images.tar.zst");
    if !surveyed.images.iter().any(|image| image.anatomy.compressed) {
        return format!("(umask 077; tar -cPf - {images} | {compress})");
    }
    // Only plain copies show what repeats. DMTCP restarts from one under the name of the compressed image.
    let copy = r#"trap 'for i; do rm -f "$i.$$"; done' EXIT; for i; do zcat -f "$i" >"$i.$$" || exit; done"#;
    let copies = words.join(".$$ ") + ".$$";
    format!(r#"(umask 077; set -- {images}; {copy}; tar -cPf - --transform 's/\.[0-9]*$//' {copies} | {compress})"#)
}
