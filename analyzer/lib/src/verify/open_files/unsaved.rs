//! The rules for a file that DMTCP opens again by its name, and cuts back to its old length if the job wrote it.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::case::{Case, can_be_made, judge_access};
use crate::file_times::modified;
use crate::image::Version;
use crate::verify::change::Change;
use crate::verify::check::{Effect, Judgement, doubt, fail, fail_for_good, pass};
use crate::verify::history::Use;
use crate::{paths, text};

/// They have no state that a restart could lose.
const PLAIN_DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const PUT_BACK: &str = "Put back the file as it was at the checkpoint, with its time of change.";

impl Case<'_> {
    fn next_time(&self) -> &'static str {
        if self.could_be_saved { " A launch with --ckpt-open-files saves such files with each checkpoint." } else { "" }
    }
}

pub fn is_cut(case: &Case) -> bool {
    let is_longer = fs::metadata(&case.path).is_ok_and(|now| now.is_file() && now.len() > case.file.size);
    !case.file.is_deleted && is_longer && (case.file.is_written() || case.file.is_appended())
}

pub fn judge(case: &Case) -> Judgement {
    let now = match fs::metadata(&case.path) {
        Ok(now) => now,
        Err(error) => return judge_missing(case, &error),
    };
    judge_access(case.file, &case.path).unwrap_or_else(|| match now.is_file() {
        true if case.was_folder => {
            fail("A process had a folder of this name open, and now it is a file. Put the folder back.")
        }
        true => judge_position(case, &now).unwrap_or_else(|| judge_content(case, &now)),
        false => judge_special(case, &now),
    })
}

fn judge_missing(case: &Case, error: &io::Error) -> Judgement {
    let Case { file, path, .. } = case;
    if case.was_folder {
        return fail("A process had this folder open, and it is gone. The restart would fail. Make it again.");
    }
    let makes_anew = case.version.map(|version| version >= Version(3, 1, 0));
    let outcome = match makes_anew {
        _ if !file.is_write_only() || !can_be_made(path) => fail("The restart would fail."),
        Some(false) => fail("The restart would fail."),
        Some(true) if file.size == 0 => {
            return pass("It is gone, but was empty. DMTCP makes it anew.").with(Effect::Create);
        }
        None if file.size == 0 => {
            return doubt("It is gone, but was empty. DMTCP makes it anew since its release 3.1.");
        }
        _ => {
            let zeros = text::count(file.size);
            fail(format!("DMTCP would not notice, and would put {zeros} zeros in place of what was written."))
                .with(Effect::Create)
        }
    };
    let cause = match error.kind() {
        io::ErrorKind::NotFound => "it is gone".into(),
        _ => format!("it is out of reach: {error}"),
    };
    let is_local = paths::is_node_local(&text::from_path(path));
    let place = if is_local { " on each node that had it, since such storage is a node's own" } else { "" };
    let detail =
        format!("A process had it open, and {cause}. {} Put it back{place}.{}", outcome.detail, case.next_time());
    Judgement { detail, ..outcome }
}

/// For what is now no regular file.
fn judge_special(case: &Case, now: &Metadata) -> Judgement {
    let Case { file, path, .. } = case;
    let is_device = now.file_type().is_char_device() || now.file_type().is_block_device();
    // A folder on disk takes a multiple of its block.
    let was_file = case.since.history.is_some_and(|it| it.modified.contains_key(&text::from_path(&file.path)))
        || file.size != now.len() && !file.size.is_multiple_of(512) && !case.was_folder;
    match () {
        _ if PLAIN_DEVICES.map(Path::new).contains(&path.as_path()) && is_device => pass("It is there."),
        _ if is_device => doubt("DMTCP opens this device anew. Whatever state the job had in it is lost."),
        _ if was_file || !now.is_dir() => {
            fail("A process had a file of this name open, and now it is none. Put the file back.")
        }
        // The position in a folder is the file system's own number, and all ones at its end.
        _ if file.offset > 0 && !file.offset.saturating_add(1).is_power_of_two() => {
            doubt("A process was listing this folder. DMTCP does not restore its place in the list.")
        }
        _ => pass("The folder is there."),
    }
}

fn judge_position(case: &Case, now: &Metadata) -> Option<Judgement> {
    let (file, length) = (case.file, now.len());
    let (then, now, next_time) = (text::count(file.size), text::count(length), case.next_time());
    Some(match () {
        _ if length < file.offset.min(file.size) && !file.is_appended() => fail(format!(
            "It has {now} bytes, shorter than the offset of {} that a process had in it. DMTCP would not notice, and \
             the job would go on from the file's start. Put back the whole file.{next_time}",
            text::count(file.offset)
        )),
        _ if length < file.size && file.is_written() => fail(format!(
            "It has {now} bytes, shorter than the {then} that the job had written. DMTCP would not notice. Put back \
             the whole file.{next_time}"
        )),
        _ if length < file.size => {
            doubt(format!("It had {then} bytes and has {now}. The job may have yet to read the rest."))
        }
        _ if file.offset > file.size && !file.is_appended() => fail_for_good(
            "A process had sought past its end. DMTCP would not notice, and the job would go on from the file's start. \
             Restart from another checkpoint.",
        ),
        _ => return None,
    })
}

/// For a regular file that is at least as long as it was.
fn judge_content(case: &Case, now: &Metadata) -> Judgement {
    let (file, change) = (case.file, case.since.change(case.file, now));
    if change == Change::None {
        return pass("It is there, and has not changed.");
    }
    let (untouched, is_cut) = (Use::default(), is_cut(case));
    let used = case.since.history.map(|_| case.since.use_of(file).unwrap_or(&untouched));
    let judgement = match used {
        Some(used) if used.is_replaced && change == Change::Replaced => fail(format!(
            "The job put another file in its place after the checkpoint, and would go on in that one. {PUT_BACK}"
        )),
        Some(used) if used.changes_within(file.size) => judge_rewritten(case),
        _ if !is_cut && !file.is_written() && case.has_other_writer => pass("It is there."),
        Some(used) if is_cut => judge_traced_cut(case, used, change, now),
        None if is_cut => doubt(
            "That is right if all of the rest is the job's later output, and it only ever appended. It ruins a file \
             that is also changed within, as HDF5 and netCDF files are. Only a trace can tell, so copy it first.",
        ),
        Some(used) if now.len() == file.size && case.since.was_last_changed_by_job(used, now) => {
            pass("An earlier restart cut it back to what it was.")
        }
        _ if change == Change::Replaced => doubt(
            "It is another file than the one that was open, and a newer one. If it is no true copy, the job goes on \
             with other bytes than it began with.",
        ),
        _ if file.is_written() && !file.is_write_only() && !file.is_appended() => fail(format!(
            "It was open for update, and has changed since the checkpoint. DMTCP does not undo that, so the job would \
             go on from a state that it was never in. {PUT_BACK}{}",
            case.next_time()
        )),
        _ => doubt("It has changed since the checkpoint, and DMTCP does not undo that."),
    };
    if !is_cut {
        return judgement;
    }
    let (then, now) = (text::count(file.size), text::count(now.len()));
    let detail = format!("The restart will cut it back from {now} bytes to {then}. {}", judgement.detail);
    Judgement { detail, ..judgement }.with(Effect::Cut)
}

fn judge_rewritten(case: &Case) -> Judgement {
    match case.file.is_write_only() {
        true => doubt(
            "After the checkpoint the job wrote over bytes that it had before. DMTCP does not undo that, so it comes \
             out right only if the job writes them again.",
        ),
        false => fail(format!(
            "After the checkpoint the job changed bytes that it had before. DMTCP does not undo that, so the job would \
             go on from a state that it was never in. {PUT_BACK}{}",
            case.next_time()
        )),
    }
}

/// For a file of which the job changed nothing that it had at the checkpoint.
fn judge_traced_cut(case: &Case, used: &Use, change: Change, now: &Metadata) -> Judgement {
    let Some(history) = case.since.history else { unreachable!("only a history has uses") };
    let (file, own_end) = (case.file, used.written.last().map_or(0, |last| last.end).max(used.lowest_cut.unwrap_or(0)));
    // A job that seeks leaves holes of its own. One that appends leaves none.
    let others = match file.is_appended() {
        true => used.written.gaps(&(file.size..now.len())).map(|gap| gap.end - gap.start).sum(),
        false => now.len().saturating_sub(own_end.max(file.size)),
    };
    match () {
        _ if history.is_running && used.is_changed() => pass("The job is still at work, and has only added to it."),
        _ if others > 0 && (!history.is_whole || history.is_running) => {
            doubt("The trace lacks some events, so it cannot tell whether all of the rest is the job's. Copy it first.")
        }
        _ if others > 0 => fail(format!(
            "Of the rest, {} the job's own output, and would be lost. Copy it first, and then cut it back yourself.",
            if others == 1 { "1 byte is not".into() } else { format!("{} bytes are not", text::count(others)) }
        )),
        _ if change == Change::InPlace && case.since.was_last_changed_by_job(used, now) => {
            pass("The rest is the job's own later output.")
        }
        _ if change == Change::Replaced && used.last_change >= Some(modified(now)) => {
            pass("The rest is the job's own later output.")
        }
        _ => doubt("It is as long as the job left it, but was changed or copied since. Copy it first."),
    }
}
