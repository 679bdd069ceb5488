//! Checks the descriptors that are no open files, and looks for those that DMTCP has no record of.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::check::{CheckName, Checks, Judgement, doubt, fail, pass};
use super::history::Held;
use super::restart::Restart;
use super::sets::Image;
use crate::image::{Descriptor, Kind, Needs};
use crate::text;

const NO_CURE: &str = "Use a checkpoint taken while it was closed, or change the program.";

pub fn check(restart: &Restart, checks: &mut Checks) {
    let set = restart.set;
    let owned: BTreeSet<_> = restart.descriptors().filter(|(_, it)| it.is_elected).map(|(_, it)| it.id).collect();
    // An owner may be among the images that are missing or were not understood.
    let knows_all = !checks.has_failure() && set.images.iter().all(|image| image.descriptors().is_some());
    let readers: BTreeSet<_> = (restart.descriptors())
        .filter_map(|(_, descriptor)| match &descriptor.kind {
            Kind::NamedPipe { path, flags } if flags & libc::O_WRONLY == 0 => Some(path.as_path()),
            _ => None,
        })
        .collect();
    let mut restored = 0;
    for (image, descriptor) in restart.descriptors() {
        let waits = !matches!(descriptor.kind, Kind::Standard | Kind::Terminal | Kind::Outside);
        let judgement = match &descriptor.kind {
            _ if waits && knows_all && !owned.contains(&descriptor.id) => Some(fail(format!(
                "No process of the job was chosen to restore its descriptor {}, so the restart would wait for ever. \
                 Restart from another checkpoint.",
                descriptor.numbers[0]
            ))),
            Kind::NamedPipe { path, flags } => {
                checks.judge(CheckName::Descriptor, path, judge_pipe(path, *flags, readers.contains(path.as_path())));
                continue;
            }
            Kind::File(_) => continue,
            _ => judge_kind(descriptor),
        };
        restored += u64::from(judgement.is_none());
        judgement.into_iter().for_each(|it| checks.judge(CheckName::Descriptor, &image.path, it));
    }
    for (image, needs) in set.images.iter().filter_map(|image| Some((image, image.needs()?))) {
        let held = restart.history.zip(image.process()).and_then(|(history, name)| history.held.get(name));
        check_unrecorded(image, needs, held.map(Vec::as_slice), set.tool().wraps_each_rank, checks);
    }
    if restored > 0 {
        let detail = format!("DMTCP restores the {}.", text::counted(restored, "other descriptor"));
        checks.pass(CheckName::Descriptor, &set.folder, detail);
    }
}

/// `None` if DMTCP restores it.
fn judge_kind(descriptor: &Descriptor) -> Option<Judgement> {
    let what = match descriptor.kind {
        Kind::Outside => "leads to something outside the job. It comes back dead",
        Kind::Datagram => "is a socket for datagrams. DMTCP makes it anew, and loses what was on its way",
        Kind::Other(_) => "is of a kind that ckptrace has no rule for",
        Kind::File(_)
        | Kind::NamedPipe { .. }
        | Kind::Proc(_)
        | Kind::Standard
        | Kind::Terminal
        | Kind::PseudoTerminal
        | Kind::Stream
        | Kind::Event
        | Kind::MessageQueue => return None,
    };
    Some(doubt(format!("Its descriptor {} {what}.", descriptor.numbers[0])))
}

/// DMTCP opens a named pipe again to both read and write.
fn judge_pipe(path: &Path, flags: i32, has_reader: bool) -> Judgement {
    match flags & libc::O_ACCMODE {
        _ if fs::metadata(path).is_ok_and(|now| !now.file_type().is_fifo()) => {
            fail("A process had a named pipe open here. The restart would write into what is here now. Move it away.")
        }
        _ if !path.parent().is_some_and(Path::is_dir) => {
            fail("A process had this named pipe open, and its folder is gone. The restart would fail. Make it again.")
        }
        libc::O_RDONLY => fail(format!(
            "A process was reading this named pipe. DMTCP makes that process a writer too, so it would never see the \
             end, and would wait for ever. {NO_CURE}"
        )),
        libc::O_WRONLY if !has_reader => {
            doubt("A process was writing to this named pipe, whose reader is not in the job. Start that reader first.")
        }
        _ => pass("DMTCP restores this named pipe."),
    }
}

fn check_unrecorded(image: &Image, needs: &Needs, held: Option<&[Held]>, restarts_mpi: bool, checks: &mut Checks) {
    let Some(descriptors) = &needs.descriptors else {
        let detail = "ckptrace cannot read this DMTCP's records of the files that the process had open.";
        return checks.judge(CheckName::OpenFile, &image.path, doubt(detail));
    };
    let known: BTreeSet<_> = descriptors.iter().flat_map(|it| it.numbers.iter().copied()).collect();
    let is_launchs = |number| descriptors.iter().any(|it| it.kind == Kind::Standard && it.numbers.contains(&number));
    let mut judge = |path: &Path, judgement| checks.judge(CheckName::Descriptor, path, judgement);
    // DMTCP's ssh plugin connects its own two programs anew.
    let is_ssh = image.is_helper();
    let is_sshs = |held: &&Held| is_ssh && held.name.as_ref().is_some_and(|name| name.starts_with("socket:"));
    for held in held.into_iter().flatten().filter(|held| !is_sshs(held)) {
        let name = held.name.as_deref().filter(|name| name.starts_with('/')).map_or(&*image.path, Path::new);
        if held.number == libc::STDIN_FILENO && is_launchs(held.number) {
            judge_input(held).into_iter().for_each(|it| judge(name, it));
        // MANA starts its MPI library anew, with all the descriptors of that.
        } else if held.number > libc::STDERR_FILENO && !known.contains(&held.number) && !restarts_mpi {
            judge(name, judge_unrecorded(held, needs.streams.contains(&held.number)));
        }
    }
    if held.is_none() {
        let streams: BTreeSet<_> = needs.streams.difference(&known).copied().collect();
        for &number in &streams {
            judge(&image.path, judge_unrecorded(&Held { number, ..Held::default() }, true));
        }
        // The image has the lowest free number while it is written. gzip's pipe has one above the next.
        let others =
            (0..needs.first_free_descriptor.unwrap_or(0)).filter(|it| !known.contains(it) && !streams.contains(it));
        let unknown = others.take(1 << 20).count().saturating_sub(1);
        if unknown > 0 && !restarts_mpi {
            let detail = format!(
                "The process held {} that DMTCP does not bring back, such as a timerfd, or a file that the job's script \
                 opened. A trace would name them.",
                text::counted(unknown as u64, "descriptor")
            );
            judge(&image.path, doubt(detail));
        }
    }
}

/// A restart has the standard input that it is given, from its start.
fn judge_input(held: &Held) -> Option<Judgement> {
    let (position, length) = held.extent.filter(|(position, length)| position < length)?;
    Some(doubt(format!(
        "It was the job's standard input, read as far as byte {} of {}. The job will read the restart's own instead.",
        text::count(position),
        text::count(length)
    )))
}

fn judge_unrecorded(held: &Held, is_stream: bool) -> Judgement {
    let name = held.name.as_deref();
    let is_programs = name.is_some_and(|name| name.starts_with("anon_inode:") || name.starts_with("/memfd:"));
    let what = match name {
        Some(name) if name.ends_with(" (deleted)") && is_stream => ", as from tmpfile(),".into(),
        Some(name) if !name.starts_with('/') => format!(", {name},"),
        None if is_stream => ", a C stream such as tmpfile() makes,".into(),
        _ => String::new(),
    };
    let cause = format!("DMTCP does not bring back descriptor {}{what}", held.number);
    let cause = cause.trim_end_matches(',');
    match is_programs || is_stream || held.is_used {
        true => fail(format!("{cause}. The job's next use of it would fail with EBADF. {NO_CURE}")),
        false => doubt(format!("{cause}. The job was probably started with it, and the trace shows no use of it.")),
    }
}

#[cfg(test)]
mod tests {
    use nix::sys::stat::Mode;

    use super::*;
    use crate::verify::CheckStatus::{Fail, NotChecked, Pass};

    #[test]
    fn a_descriptor_without_a_record_never_passes() {
        for (name, is_used, is_stream, due) in [
            (Some("anon_inode:[timerfd]"), false, false, Fail),
            (Some("/memfd:cache (deleted)"), false, false, Fail),
            (Some("/tmp/#12 (deleted)"), false, true, Fail),
            (None, false, true, Fail),
            (Some("/data/log"), true, false, Fail),
            (Some("/data/lock"), false, false, NotChecked),
            (None, false, false, NotChecked),
        ] {
            let held = Held { number: 9, name: name.map(String::from), extent: None, is_used };
            let judgement = judge_unrecorded(&held, is_stream);
            assert!(judgement.status == due && judgement.detail.contains("descriptor 9"), "{name:?}: {judgement:?}");
        }
    }

    #[test]
    fn a_named_pipe_fails_its_reader() {
        let folder = tempfile::tempdir().unwrap();
        let (pipe, file) = (folder.path().join("pipe"), folder.path().join("file"));
        nix::unistd::mkfifo(&pipe, Mode::S_IRWXU).unwrap();
        fs::write(&file, "the user's").unwrap();
        for (path, flags, has_reader, due) in [
            (&pipe, libc::O_RDONLY, true, Fail),
            (&pipe, libc::O_WRONLY, true, Pass),
            (&pipe, libc::O_WRONLY, false, NotChecked),
            (&pipe, libc::O_RDWR, true, Pass),
            (&file, libc::O_RDWR, true, Fail),
        ] {
            assert_eq!(judge_pipe(path, flags, has_reader).status, due, "{path:?} {flags}");
        }
    }

    #[test]
    fn input_that_is_not_read_to_its_end_is_doubted() {
        let status = |extent| judge_input(&Held { extent, ..Held::default() }).map(|it| it.status);
        assert_eq!([None, Some((9, 9)), Some((3, 9))].map(status), [None, None, Some(NotChecked)]);
    }
}
