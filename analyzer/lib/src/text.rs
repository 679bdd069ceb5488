//! Figures and users' text, as every output shows them.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use comfy_table::{CellAlignment, Table, presets};
use thousands::Separable;

/// A name as text. Valid UTF-8 stays as it is; any other byte becomes `\xNN`, so that distinct names stay distinct.
pub fn from_bytes(name: &[u8]) -> String {
    let mut text = String::with_capacity(name.len());
    push_bytes(&mut text, name);
    text
}

/// Appends what [`from_bytes`] gives to `text`.
pub fn push_bytes(text: &mut String, name: &[u8]) {
    for chunk in name.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_bytes());
    }
}

/// Whether `c` would steer a terminal, or is one of the two other characters that XML forbids.
fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` with the characters that a terminal or an SVG file cannot show written as escapes.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

pub fn from_path(path: &Path) -> String {
    from_bytes(path.as_os_str().as_bytes())
}

/// A path, for the terminal.
pub fn path(path: &Path) -> String {
    printable(&from_path(path))
}

/// `word` as it would be typed in a shell. The result is [`printable`], and the shell reads `word` from it.
pub fn shell_word(word: &str) -> String {
    shell_bytes(word.as_bytes())
}

/// As [`shell_word`], also for a path that is not UTF-8.
pub fn shell_path(path: &Path) -> String {
    shell_bytes(path.as_os_str().as_bytes())
}

fn shell_bytes(word: &[u8]) -> String {
    // A command's output loses its last newlines, so these alone need the `$'…'` that older dash lacks.
    if let Some(start) = word.strip_suffix(b"\n") {
        let start = start.trim_end_with(|c| c == '\n');
        return format!("{}$'{}'", shell_bytes(start), r"\n".repeat(word.len() - start.len()));
    }
    match str::from_utf8(word) {
        Ok(word) if !word.contains(is_unprintable) => shlex::try_quote(word).expect("it has no zero byte").into_owned(),
        _ => format!(r#""$(printf '{}')""#, printf_format(word)),
    }
}

/// The format from which `printf` makes `word`, fit to stand between single quotes.
fn printf_format(word: &[u8]) -> String {
    let piece = |(start, end, c): (usize, usize, char)| match c {
        '\t' | '\n' | '\r' | '\\' => c.escape_default().to_string(),
        '%' => "%%".into(),
        // bash expands its history at a `!` in double quotes, and printf takes a first `-` for an option.
        _ if is_unprintable(c) || matches!(c, '\'' | '!' | char::REPLACEMENT_CHARACTER) || (start, c) == (0, '-') => {
            word[start..end].iter().map(|byte| format!("\\{byte:03o}")).collect()
        }
        _ => c.into(),
    };
    word.char_indices().map(piece).collect()
}

pub fn shell_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| shell_word(word.as_ref())).collect::<Vec<_>>().join(" ")
}

pub fn bytes(bytes: u64) -> String {
    humansize::format_size(bytes, humansize::BINARY.decimal_places(1).decimal_zeroes(0))
}

pub fn rate(bytes_per_second: f64) -> String {
    format!("{}/s", bytes(bytes_per_second as u64))
}

pub fn count(count: u64) -> String {
    count.separate_with_commas()
}

/// "1 image", "6 images", "2 processes".
pub fn counted(number: u64, noun: &str) -> String {
    let plural = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{plural}", count(number))
}

/// Three significant digits, in the unit that suits.
pub fn seconds(seconds: f64) -> String {
    time(seconds, 0)
}

/// As [`seconds`], with the digits that it takes to tell late moments apart by the second.
pub fn moment(seconds: f64) -> String {
    time(seconds, (seconds.abs().max(1.0).log10() as usize).clamp(1, 8) - 1)
}

fn time(seconds: f64, more_decimals: usize) -> String {
    let (value, unit) = match seconds.abs() {
        0.0 => return "0 s".into(),
        size if size < 1e-6 => (seconds * 1e9, "ns"),
        size if size < 1e-3 => (seconds * 1e6, "µs"),
        size if size < 1.0 => (seconds * 1e3, "ms"),
        size if size < 120.0 => (seconds, "s"),
        size if size < 3600.0 => (seconds / 60.0, "min"),
        size if size < 96.0 * 3600.0 => (seconds / 3600.0, "h"),
        _ => (seconds / 86400.0, "d"),
    };
    let decimals = more_decimals
        + match value.abs() {
            size if size < 9.995 => 2,
            size if size < 99.95 => 1,
            _ => 0,
        };
    format!("{value:.decimals$} {unit}")
}

/// Seconds since the Unix epoch, in this machine's time zone.
pub fn wall_clock(seconds: f64) -> String {
    let moment = jiff::Timestamp::from_second(seconds as i64).ok();
    known(moment, |moment| moment.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T %Z").to_string())
}

pub fn share(part: u64, whole: u64) -> String {
    percent(part as f64 / whole.max(1) as f64)
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// The lengths of an array's dimensions.
pub fn shape(lengths: &[u64]) -> String {
    if lengths.is_empty() { "scalar".into() } else { lengths.iter().map(u64::to_string).collect::<Vec<_>>().join("×") }
}

/// A multiple, to about three digits.
pub fn factor(factor: f64) -> String {
    match factor {
        100.0.. => count(factor.round() as u64),
        10.0.. => format!("{factor:.1}"),
        0.1.. | 0.0 => format!("{factor:.2}"),
        _ => format!("{factor:.*}", (1.0 - factor.abs().log10().floor()).min(12.0) as usize),
    }
}

/// Good intervals differ only in the second decimal.
pub fn efficiency(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

/// `value` as `show` writes it, or a dash where it is unknown.
pub fn known<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".into(), show)
}

/// Indented columns. A heading that starts with `>` is aligned to the right. Cells are made [`printable`].
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((2, 0));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

/// Sorted `numbers` as "0-3,7".
pub fn ranges(numbers: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(range).collect::<Vec<_>>().join(",")
}

/// The one of `choices` that is most like what was `typed`.
pub fn nearest<T: AsRef<str>>(typed: &str, choices: impl IntoIterator<Item = T>) -> Option<T> {
    let likeness = |choice: &T| strsim::jaro_winkler(&typed.to_lowercase(), &choice.as_ref().to_lowercase());
    choices.into_iter().min_by(|a, b| likeness(b).total_cmp(&likeness(a)))
}

/// Whether `word`, which [`from_bytes`] made, was surely valid UTF-8. Another byte cannot be told from its escape.
pub fn is_utf8(word: &str) -> bool {
    let is_escape = |it: &[u8]| matches!(it, [b'\\', b'x', b'8' | b'9' | b'A'..=b'F', b'0'..=b'9' | b'A'..=b'F']);
    !word.as_bytes().windows(4).any(is_escape)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_each_word_back_from_printable_text() {
        let pieces = "a|7|-| |\t|\n|\r|\x1b|\x7f|'|\"|\\|%|!|$|`|*|~|#|=|(|)|é|\u{85}|\u{202e}|\u{fffd}|\u{ffff}";
        let pieces: Vec<_> = pieces.split('|').map(str::as_bytes).chain([&b"\xff"[..], b"\xe2\x80"]).collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = || (0..random.usize(..6)).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect();
        let mut words: Vec<Vec<u8>> = (0..300).map(|_| word()).collect();
        for shell in ["bash", "sh"] {
            let line = words.iter().map(|word| shell_bytes(word)).collect::<Vec<_>>().join(" ");
            assert_eq!(printable(&line), line);
            let read = Command::new(shell).args(["-c", &format!(r"printf '%s\0' {line}")]).output().unwrap().stdout;
            assert_eq!(read.as_bstr(), (words.join(&0).into_iter().chain([0]).collect::<Vec<_>>()).as_bstr());
            words.retain(|word| !word.ends_with(b"\n"));
        }
    }
}
