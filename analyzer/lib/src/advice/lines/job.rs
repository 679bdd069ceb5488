//! The lines of a job that `ckptrace job` runs: the user's own, with one thing changed.

use std::path::Path;

use super::{Change, FROM_THE_BEGINNING, Line};
use crate::model::{Checkpoint, DEFAULT_JOB_DIR, DEFAULT_MTBF_S, Supervision};
use crate::{paths, text};

/// Starts another job, since the traced one's folder would resume that, or say that it has ended.
pub fn launch(job: &Supervision, latest: Option<&Checkpoint>, change: Change) -> Option<Line> {
    let (start, tool) = (job.start(), latest.map(|it| it.checkpointer).unwrap_or_default().tool()?);
    let mut options = without(&start.options, &["--dir", "--retry"]);
    let mut variables = change.variables.to_owned();
    // The folder remembers an interval that only an earlier run named, and a new one would not.
    let standing = job.standing().filter(|_| !has(&options, "--every") && !has(&options, "--mtbf"));
    match standing.map(|standing| (standing.every_s, standing.mtbf_s)) {
        Some((Some(every_s), _)) => options.extend(["--every".into(), time_word(every_s)]),
        Some((None, Some(mtbf_s))) if mtbf_s != DEFAULT_MTBF_S => {
            options.extend(["--mtbf".into(), time_word(mtbf_s)]);
        }
        _ => {}
    }
    // Only the images show how gzip was set at the launch.
    let (was_asked, had_gzip) = (!has(&options, "--no-gzip"), latest.map(|latest| latest.compressed));
    if let Some(gzip) = change.gzip.or(had_gzip).filter(|_| tool.has_gzip) {
        if gzip != was_asked {
            options = without(&options, &["--no-gzip"]);
            options.extend((!gzip).then(|| "--no-gzip".into()));
        } else if gzip && had_gzip == Some(false) {
            variables += "DMTCP_GZIP=1 ";
        }
    }
    if change.speed_ups {
        options = without(&options, &["--stock"]);
    }
    let name = Some(paths::base(start.named.trim_end_matches('/'))).filter(|name| !matches!(*name, "" | "." | ".."));
    let wish = match (change.folder, name) {
        (Some(folder), _) => format!("{}/{}", folder.trim_end_matches('/'), name.unwrap_or(DEFAULT_JOB_DIR)),
        (None, Some(_)) => start.named.trim_end_matches('/').into(),
        (None, None) => format!("{}/{DEFAULT_JOB_DIR}", start.named.trim_end_matches('/')),
    };
    let is_own = |path: &Path| change.folder.is_none() && name.is_some() && path.ends_with(&wish);
    let dir = free(&wish, |path| is_own(path) || is_there(&Path::new(&start.directory).join(path)));
    // `job` would refuse such a folder.
    if !tool.takes_spaces && dir.contains(char::is_whitespace) {
        return None;
    }
    let options = [paced(job, options, change), dir_option(&dir)].concat();
    Some(Line { purpose: format!("{FROM_THE_BEGINNING}, in a new folder"), command: job.line(&variables, &options)? })
}

/// A job keeps its folder, and what it was launched with.
pub fn resume(job: &Supervision, change: Change) -> Option<Line> {
    if !job.can_resume() || change.folder.is_some() || change.speed_ups {
        return None;
    }
    let command = job.line("", &paced(job, job.options_to_go_on(), change))?;
    Some(Line { purpose: "To go on with this job".into(), command })
}

/// A job that chooses its own interval goes on doing so, if it can be told the MTBF.
fn paced(job: &Supervision, options: Vec<String>, change: Change) -> Vec<String> {
    let pace = match (job.own_pace().zip(change.mtbf_s), change.interval_s) {
        (Some((present_s, mtbf_s)), _) if present_s == mtbf_s => return options,
        (Some((_, mtbf_s)), _) => ["--mtbf".into(), time_word(mtbf_s)],
        (None, Some(seconds)) => ["--every".into(), format!("{seconds}s")],
        (None, None) => return options,
    };
    [without(&options, &["--every", "--mtbf"]), pace.into()].concat()
}

fn has(options: &[String], name: &str) -> bool {
    options.iter().any(|word| word.split('=').next() == Some(name))
}

/// Takes the options with these `names` out, with their values.
fn without(options: &[String], names: &[&str]) -> Vec<String> {
    let (mut words, mut kept) = (options.iter(), Vec::new());
    while let Some(word) = words.next() {
        if !names.iter().any(|name| has(std::slice::from_ref(word), name)) {
            kept.push(word.clone());
        } else if matches!(&**word, "--dir" | "--every" | "--mtbf") {
            words.next();
        }
    }
    kept
}

fn time_word(seconds: f64) -> String {
    let unit = [("h", 3600.0), ("min", 60.0)].into_iter().find(|(_, unit)| seconds % unit == 0.0);
    unit.map_or(format!("{seconds}s"), |(name, unit)| format!("{}{name}", seconds / unit))
}

pub fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// `wish`, or else that with the first free number. A dash would give the name of an array's task.
pub fn free(wish: &str, is_taken: impl Fn(&Path) -> bool) -> String {
    let numbered = wish.rsplit_once('.').filter(|(stem, number)| !stem.is_empty() && number.parse::<u16>().is_ok());
    let stem = numbered.map_or(wish, |(stem, _)| stem);
    let mut names = [wish.into()].into_iter().chain((2..).map(|number: u64| format!("{stem}.{number}")));
    names.find(|name| !is_taken(Path::new(name))).expect("there is no end to them")
}

pub fn dir_option(dir: &str) -> Vec<String> {
    if dir.starts_with('-') { vec![format!("--dir={dir}")] } else { vec!["--dir".into(), dir.into()] }
}

/// What `job` does about the interval, if that is not fixed.
pub fn own_pace_note(job: &Supervision) -> Option<String> {
    let mtbf = text::seconds(job.own_pace()?);
    Some(format!("`ckptrace job` chooses this job's interval itself, from the pause and an MTBF of {mtbf} (--mtbf)."))
}
