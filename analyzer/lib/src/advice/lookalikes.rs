//! Tells a user whose globs match nothing what they may have meant.

use crate::checkpoint_files::literal;
use crate::model::{FileGroup, Report};
use crate::{paths, text};

/// From this likeness on, a glob may be a slip for another.
const NEAR: f64 = 0.75;

/// The glob for a group's `name`, in which only `*` is a wildcard.
fn glob_of(name: &str) -> String {
    name.split('*').map(literal).collect::<Vec<_>>().join("*")
}

/// The command that reports on `group` alone.
pub fn report_on(group: &FileGroup, report: &Report) -> String {
    let glob = glob_of(&group.name);
    format!("ckptrace report {} --path {}", report.trace_words(), text::shell_word(&glob))
}

/// A sentence for each glob of `report` that matches nothing.
pub fn unmatched(report: &Report) -> Vec<String> {
    let explain = |glob: &String| {
        let written =
            report.files.groups().iter().filter(|it| it.class.is_applications() && it.totals.bytes_written > 0);
        let names = written.map(|group| glob_of(paths::base(&group.name)));
        let is_near = |name: &String| strsim::jaro_winkler(&glob.to_lowercase(), &name.to_lowercase()) >= NEAR;
        let hint = match (text::nearest(glob, names.filter(is_near)), &report.likely_globs[..]) {
            (Some(nearest), _) => format!("; the nearest that does is {}", text::shell_word(&nearest)),
            (None, []) => String::new(),
            (None, likely) => format!("; the files that look like checkpoints are {}", text::shell_line(likely)),
        };
        format!("--checkpoint-files {} matches no file that the job wrote or read{hint}", text::shell_word(glob))
    };
    report.unmatched_globs.iter().map(explain).collect()
}
