//! What the text of a path tells: its name, its folders and its numbers.

use ckptrace_shared::programs;

pub fn base(path: &str) -> &str {
    path.bytes().rposition(|byte| byte == b'/').map_or(path, |slash| &path[slash + 1..])
}

/// Whether `path` is `folder`, or lies in it.
pub fn is_under(path: &str, folder: &str) -> bool {
    programs::is_under(path.as_bytes(), folder.as_bytes())
}

/// Whether every node has its own file at `path`, on any cluster.
pub fn is_node_local(path: &str) -> bool {
    programs::is_node_local(path.as_bytes())
}

/// `path` cut where its numbers start and end: text at even places, and numbers at odd ones.
pub fn around_numbers(path: &str) -> impl Iterator<Item = &str> {
    let (mut rest, mut is_number) = (Some(path), true);
    std::iter::from_fn(move || {
        is_number = !is_number;
        let text = rest?;
        let (part, after) =
            text.split_at(text.bytes().position(|byte| byte.is_ascii_digit() != is_number).unwrap_or(text.len()));
        rest = (!after.is_empty()).then_some(after);
        Some(part)
    })
}

/// What the paths that differ only by their numbers have in common: `path` with a 0 for each.
pub fn shape(path: &str) -> String {
    around_numbers(path).enumerate().map(|(place, part)| if place % 2 == 0 { part } else { "0" }).collect()
}

/// The folders above `path`, and then itself.
pub fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}
