//! What the text of a path tells: its name, its folders and its numbers.

use ckptrace_shared::programs;

pub fn base(path: &str) -> &str {
    path.bytes().rposition(|byte| byte == b'/').map_or(path, |slash| &path[slash + 1..])
}

/// The folder that holds `path`.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(folder, _)| if folder.is_empty() { "/" } else { folder })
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

/// A stretch of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part<'a> {
    Text(&'a str),
    Number(&'a str),
    /// A hash, or the end of a temporary name.
    Random,
}

/// Calls `visit` with the parts of `path`, in order.
pub fn parts<'a>(path: &'a str, mut visit: impl FnMut(Part<'a>)) {
    for word in path.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        let (word, separator) = word.split_at(word.bytes().take_while(u8::is_ascii_alphanumeric).count());
        let is_hash = || word.bytes().all(|it| it.is_ascii_hexdigit()) && !word.bytes().all(|it| it.is_ascii_digit());
        if word.len() >= 12 && is_hash() {
            visit(Part::Random);
        } else if word.len() >= 9 && word.starts_with("tmp") {
            [Part::Text("tmp"), Part::Random].into_iter().for_each(&mut visit);
        } else {
            let part = |(place, part)| if place % 2 == 0 { Part::Text(part) } else { Part::Number(part) };
            around_numbers(word).enumerate().map(part).filter(|&part| part != Part::Text("")).for_each(&mut visit);
        }
        if !separator.is_empty() {
            visit(Part::Text(separator));
        }
    }
}

/// As [`shape`], and the same whatever the random parts of `path` are.
pub fn pattern(path: &str) -> String {
    let mut pattern = String::with_capacity(path.len());
    parts(path, |part| match part {
        Part::Text(text) => pattern.push_str(text),
        Part::Number(_) => pattern.push('0'),
        Part::Random => pattern.push('1'),
    });
    pattern
}

/// Whether the last name in `path` is of the kind that a file has only until it is finished.
pub fn is_temporary(path: &str) -> bool {
    const ENDINGS: [&str; 7] = ["temp", "part", "partial", "incomplete", "inprogress", "lock", "writing"];
    let mut words = base(path).split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    let (first, last) = (words.next().unwrap_or_default(), words.next_back().unwrap_or_default());
    // `part.3` is a part, and not a draft.
    let has_ending = ENDINGS.contains(&last) && path.ends_with(last);
    first.starts_with("tmp") || first == "temp" || last.starts_with("tmp") || has_ending
}
