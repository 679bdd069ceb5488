//! Every descriptor that a process holds at a checkpoint, so that `verify` finds those that DMTCP does not know of,
//! and the files that change afterwards.

use ckptrace_shared::descriptors::{DMTCPS, numbers_in};
use ckptrace_shared::event::{Event, NO_OFFSET, Op};

use crate::files::names;
use crate::os::file::{self, Fd};
use crate::recorder::{Thread, record};

pub fn mark_all(thread: &Thread) {
    for_each(&mut |fd| mark(thread, fd));
}

/// Leaves out the descriptors that DMTCP keeps for itself.
#[inline(never)]
pub fn for_each(visit: &mut dyn FnMut(i32)) {
    // Linux has the first from 3.17 on. The second is empty once the main thread has ended.
    let open = |path| Fd::open(path, libc::O_RDONLY | libc::O_DIRECTORY, 0);
    let Ok(folder) = open(c"/proc/thread-self/fd").or_else(|_| open(c"/proc/self/fd")) else { return };
    let mut buffer = [0; 1024];
    while let entries @ [_, ..] = file::read_folder(folder.0, &mut buffer) {
        numbers_in(entries).filter(|fd| *fd != folder.0 && !DMTCPS.contains(fd)).for_each(&mut *visit);
    }
}

fn mark(thread: &Thread, fd: i32) {
    // DMTCP is about to ask the same of every file, so this costs no further trip to a server.
    let regular = file::length_and_time(fd);
    let offset = regular.and_then(|_| file::seek(fd, libc::SEEK_CUR).ok()).unwrap_or(NO_OFFSET);
    let (size, time) = regular.unwrap_or_default();
    let file = names::of_link(thread, fd);
    record::mark_with(
        thread,
        Event { file, offset, size, result: fd.into(), aux: time as u64, ..Event::new(Op::Held) },
    );
}
