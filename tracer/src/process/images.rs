//! Under `ckptrace job`, a disk that fails costs the new checkpoint and not the job, which DMTCP would end.
//!
//! The failed file is left empty, which frees its space and tells the supervisor. The trace keeps the true result.

use ckptrace_shared::codec::MAX_PATH_BYTES;
use ckptrace_shared::descriptors::DMTCPS;
use ckptrace_shared::programs::{ProgramKind, belongs_to_checkpoint, is_image};
use ckptrace_shared::settings as names;

use super::lineage::IDENTITY;
use super::{checkpoint, enter, held, settings};
use crate::files;
use crate::os::file::{self, Fd};
use crate::os::memory::Scratch;
use crate::os::signals::discard_signal_for;
use crate::os::text::Text;
use crate::os::{Errno, foreign, symbols};

/// Whether a write or a sync of `fd` that has just failed is to look as if it had not.
#[cold]
#[inline(never)]
pub fn absorb_failure(fd: i32) -> bool {
    let error = foreign::errno();
    let is_of_storage = matches!(error, libc::ENOSPC | libc::EDQUOT | libc::EFBIG | libc::EIO);
    if !(is_of_storage || error == libc::EPIPE) || !has_setting(names::JOB) {
        return false;
    }
    let identity = IDENTITY.get();
    if identity.serves_checkpoint && identity.kind == ProgramKind::Compressor {
        // gzip must still fail, or the report would call the image whole. DMTCP may be past its last write by then.
        if is_of_storage && has_name(fd, is_image) {
            file::empty(fd);
        }
        return false;
    }
    let spoiled = match is_of_storage {
        // DMTCP saves open files before the tracer hears of the checkpoint.
        true => {
            ((checkpoint::is_under_way() || is_dmtcps_thread()) && has_name(fd, belongs_to_checkpoint)).then_some(fd)
        }
        false => image_behind_pipe(fd),
    };
    let Some(spoiled) = spoiled else { return false };
    discard_signal_for(&Errno(error));
    file::empty(spoiled);
    // The remaining writes then succeed, and no hook has to ask about them.
    if Fd::open(c"/dev/null", libc::O_WRONLY, 0).and_then(|null| null.replace(fd)).is_ok() {
        enter().inspect(|thread| files::forget(thread, fd));
    }
    true
}

/// The image whose gzip has died, if `fd` is the pipe to that. DMTCP's other broken pipe may be that of its messages.
fn image_behind_pipe(fd: i32) -> Option<i32> {
    let mut image = None;
    if checkpoint::is_under_way() && fd != libc::STDERR_FILENO && !DMTCPS.contains(&fd) {
        let is_unfinished = |path: &[u8]| is_image(path) && path.ends_with(b".temp");
        held::for_each(&mut |other| image = image.or(has_name(other, is_unfinished).then_some(other)));
    }
    image
}

/// Another descriptor for the image that `fd` is, if it is one. A network file system may fail only at the close.
#[inline(never)]
pub fn keep_through_close(fd: i32) -> Option<Fd> {
    is_image_under(names::JOB, fd).then(|| Fd::copy_of(fd).ok())?
}

/// Whether `fd` is an image that the supervisor syncs, while the job computes.
pub fn is_synced_later(fd: i32) -> bool {
    is_image_under(names::FAST, fd)
}

#[inline(never)]
fn is_image_under(setting: &str, fd: i32) -> bool {
    checkpoint::is_under_way()
        && has_setting(setting)
        && file::status_flags(fd) & libc::O_ACCMODE == libc::O_WRONLY
        && has_name(fd, is_image)
}

fn has_setting(name: &str) -> bool {
    settings::get().value(name).is_some()
}

fn is_dmtcps_thread() -> bool {
    // SAFETY: that is the function's signature in DMTCP 3, 4 and 5.
    let ask = |address| unsafe { core::mem::transmute::<usize, extern "C" fn() -> bool>(address)() };
    symbols::first(c"_Z20dmtcp_is_ckpt_threadv").is_some_and(ask)
}

/// It asks the kernel, since the recorder may be off when the disk is full.
#[inline(never)]
fn has_name(fd: i32, fits: fn(&[u8]) -> bool) -> bool {
    let Ok(mut scratch) = Scratch::new(MAX_PATH_BYTES) else { return false };
    // The second is for a kernel that lacks the first, and is empty once the main thread has ended.
    let length = [&b"/proc/thread-self/fd/"[..], b"/proc/self/fd/"].iter().find_map(|folder| {
        file::read_link(Text::new(&mut [0; 48]).push(folder).decimal(fd as u64).c_str()?, scratch.bytes()).ok()
    });
    length.and_then(|length| scratch.bytes().get(..length)).is_some_and(fits)
}
