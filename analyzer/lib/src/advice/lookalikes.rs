//! Tells which of a job's files look like its own checkpoints, and which glob a user may have meant.

use crate::model::{FileClass, FileGroup, Pattern, Report};
use crate::{checkpoint_files, paths, text};

const CHECKPOINT_WORDS: [&str; 11] =
    ["checkpoint", "checkpoints", "chk", "chkpt", "ckp", "ckpt", "cpt", "restart", "restarts", "rst", "state"];
const OUTPUT_WORDS: [&str; 21] = [
    "csv",
    "dcd",
    "dump",
    "edr",
    "err",
    "frame",
    "gro",
    "lammpstrj",
    "log",
    "plot",
    "plt",
    "progress",
    "status",
    "thermo",
    "traj",
    "trajectory",
    "trr",
    "vtk",
    "vtu",
    "xtc",
    "xyz",
];
/// A program's copy of its last checkpoint but one.
const BACKUP_WORDS: [&str; 4] = ["backup", "bak", "old", "prev"];
/// Without a telling name, a smaller file is more likely a lock or a note.
const LEAST_BYTES: u64 = 16 << 10;
const MOST_GLOBS: usize = 4;

fn has_word(name: &str, words: &[&str]) -> bool {
    name.split(|c: char| !c.is_ascii_alphabetic())
        .any(|word| words.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

/// The file's name, after that of its folder if there is a folder for each step.
fn telling_part(path: &str, name: &str) -> usize {
    let folders_vary = name.rsplit('/').nth(1).is_some_and(|folder| folder.contains('*'));
    path.rmatch_indices('/').nth(usize::from(folders_vary)).map_or(0, |(place, _)| place + 1)
}

pub fn is_lookalike(group: &FileGroup) -> bool {
    let (name, totals) = (&group.example[telling_part(&group.example, &group.name)..], group.totals);
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    if group.class != FileClass::Data || totals.bytes_written == 0 || has_word(ending, &OUTPUT_WORDS) {
        return false;
    }
    let is_rewritten = group.versions >= 2 * group.files;
    if has_word(name, &CHECKPOINT_WORDS) {
        // One that only grows by small writes is a log about them.
        return is_rewritten || group.files > 1 || group.habits[1].small < totals.writes || totals.writes == 1;
    }
    let is_rotated = group.deleted > 0 && group.deleted < group.files && group.smallest >= group.largest / 2;
    let is_scratch = totals.bytes_read >= totals.bytes_written / 2 && group.versions > 2 * group.files
        || group.deleted == group.files
        || group.pattern == Some(Pattern::Random);
    let busy_s = totals.write_s.map(|seconds| seconds / group.processes.max(1) as f64);
    let has_rests = group.span_s.zip(busy_s).is_none_or(|((start, end), busy_s)| busy_s < (end - start) / 2.0);
    (is_rewritten || is_rotated)
        && group.extent >= LEAST_BYTES
        && has_rests
        && !is_scratch
        && !has_word(name, &OUTPUT_WORDS)
}

/// The groups that look like checkpoints, the largest first.
pub fn groups(report: &Report) -> Vec<&FileGroup> {
    let mut found: Vec<_> = report.files.groups().iter().filter(|group| is_lookalike(group)).collect();
    if found.iter().any(|group| has_word(paths::base(&group.name), &CHECKPOINT_WORDS)) {
        found.retain(|group| has_word(&group.example[telling_part(&group.example, &group.name)..], &CHECKPOINT_WORDS));
    }
    let is_backup = |group: &&FileGroup| has_word(paths::base(&group.name), &BACKUP_WORDS);
    if !found.iter().all(is_backup) {
        found.retain(|group| !is_backup(group));
    }
    found.truncate(MOST_GLOBS);
    found
}

/// The glob for just this text. A glob is one line, and loses the spaces at its ends.
fn literal(name: &str) -> String {
    let piece = |(place, c): (usize, char)| match c {
        '\\' | '*' | '?' | '[' | ']' | '{' | '}' => format!("\\{c}"),
        ' ' if place == 0 || place + 1 == name.len() => "[ ]".into(),
        _ if c.is_whitespace() && c != ' ' => "?".repeat(c.len_utf8()),
        _ => c.into(),
    };
    name.char_indices().map(piece).collect()
}

/// The command that reports on `group` alone.
pub fn report_on(group: &FileGroup, report: &Report) -> String {
    let glob = group.name.split('*').map(literal).collect::<Vec<_>>().join("*");
    format!("ckptrace report {} --path {}", report.trace_words(), text::shell_word(&glob))
}

/// It matches `group`, and what later runs will add to it.
pub fn glob_of(group: &FileGroup) -> String {
    let name = &group.example[telling_part(&group.example, &group.name)..];
    let ending =
        name.rfind('.').filter(|&dot| name[dot + 1..].starts_with(char::is_alphabetic) && name.len() - dot <= 5);
    let (stem, ending) = name.split_at(ending.unwrap_or(name.len()));
    let part = |(place, part): (usize, &str)| if place % 2 == 0 { literal(part) } else { "*".into() };
    let ending = if group.name.ends_with(ending) {
        literal(ending)
    } else {
        paths::around_numbers(ending).enumerate().map(part).collect()
    };
    paths::around_numbers(stem).enumerate().map(part).chain([ending]).collect()
}

/// The options that would count the lookalikes as checkpoints, each after a space. Empty if there are none.
pub fn options(report: &Report) -> String {
    let mut globs: Vec<_> = groups(report).into_iter().map(glob_of).collect();
    globs.sort();
    globs.dedup();
    checkpoint_files::as_options(&globs)
}

/// A sentence for each glob of `report` that matches nothing.
pub fn unmatched(report: &Report) -> Vec<String> {
    let written =
        || report.files.groups().iter().filter(|it| it.class.is_applications() && it.totals.bytes_written > 0);
    let explain = |glob: &String| {
        let lookalikes = Some(groups(report)).filter(|found| !found.is_empty()).unwrap_or_else(|| written().collect());
        let nearest = match text::nearest(glob, lookalikes.into_iter().map(glob_of)) {
            Some(nearest) => format!("the nearest that does is {}", text::shell_word(&nearest)),
            None => "the job wrote no file of its own".into(),
        };
        format!("--checkpoint-files {} matches no file that the job wrote or read; {nearest}", text::shell_word(glob))
    };
    report.unmatched_globs.iter().map(explain).collect()
}
