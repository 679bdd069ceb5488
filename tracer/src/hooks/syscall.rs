//! `syscall`, through which programs and DMTCP make the calls that their C library may lack.

use ckptrace_shared::event::{Op, unseen};

use super::libraries::mark_unseen;
use super::request::{Handler, Request, Slot, form::AT};
use super::{descriptor, exec, journal, kernel_aio, open, path, pool, transfer};
use crate::os::arch::{IO_PGETEVENTS, legacy, stub};
use crate::process::{children, life};

macro_rules! system_calls {
    ($($handler:path, $op:ident, $form:expr => $($number:path),+;)*) => {
        #[inline(never)]
        fn handler_of(number: i64) -> Option<(Handler, Op, u8)> {
            match number { $($($number)|+ => Some(($handler, Op::$op, $form)),)* _ => None }
        }
    };
}

system_calls! {
    transfer::general, Write, 0 => libc::SYS_write;
    transfer::general, Read, 0 => libc::SYS_read;
    transfer::general, Pwrite, 0 => libc::SYS_pwrite64;
    transfer::general, Pread, 0 => libc::SYS_pread64;
    transfer::general, Writev, 0 => libc::SYS_writev;
    transfer::general, Readv, 0 => libc::SYS_readv;
    transfer::general, Pwritev, 0 => libc::SYS_pwritev;
    transfer::general, Preadv, 0 => libc::SYS_preadv;
    transfer::general, Pwritev, transfer::WITH_FLAGS => libc::SYS_pwritev2;
    transfer::general, Preadv, transfer::WITH_FLAGS => libc::SYS_preadv2;
    transfer::sendfile, CopyWrite, 0 => libc::SYS_sendfile;
    transfer::copy_range, CopyWrite, 0 => libc::SYS_copy_file_range;
    transfer::copy_range, CopyWrite, transfer::UNCOUNTED => libc::SYS_splice;
    kernel_aio::set_up, Unseen, 0 => libc::SYS_io_setup;
    kernel_aio::submit, Unseen, 0 => libc::SYS_io_submit;
    kernel_aio::wait, Unseen, 0 => libc::SYS_io_getevents, IO_PGETEVENTS;
    kernel_aio::destroy, Unseen, 0 => libc::SYS_io_destroy;
    open::by_path, Open, 0 => legacy::SYS_open;
    open::by_path, Open, AT => libc::SYS_openat;
    open::by_path, Open, open::CREATES => legacy::SYS_creat;
    journal::open_by_structure, Open, 0 => libc::SYS_openat2;
    open::unnamed, Open, 0 => libc::SYS_memfd_create;
    open::pipe, Pipe, 0 => legacy::SYS_pipe, libc::SYS_pipe2;
    descriptor::close, Close, 0 => libc::SYS_close;
    descriptor::close_range, Close, 0 => libc::SYS_close_range;
    descriptor::duplicate, Dup, 0 => libc::SYS_dup, legacy::SYS_dup2, libc::SYS_dup3;
    descriptor::fcntl, Dup, 0 => libc::SYS_fcntl;
    descriptor::take_over, Dup, 0 => libc::SYS_pidfd_getfd;
    descriptor::seek, Seek, 0 => libc::SYS_lseek;
    descriptor::plain, Fsync, 0 => libc::SYS_fsync;
    descriptor::plain, Fdatasync, 0 => libc::SYS_fdatasync;
    journal::truncate, Truncate, 0 => libc::SYS_ftruncate;
    journal::allocate, Allocate, 0 => libc::SYS_fallocate;
    path::stat, Stat, AT => libc::SYS_statx;
    path::rename, Rename, 0 => legacy::SYS_rename;
    path::rename, Rename, AT => libc::SYS_renameat;
    path::rename, Rename, AT | path::WITH_FLAGS => libc::SYS_renameat2;
    path::unlink, Unlink, 0 => legacy::SYS_unlink;
    path::unlink, Unlink, AT => libc::SYS_unlinkat;
    path::truncate, Truncate, 0 => libc::SYS_truncate;
    journal::remove_folder, Stat, journal::FOLDER => legacy::SYS_rmdir;
    journal::make, Stat, journal::FOLDER => legacy::SYS_mkdir;
    journal::make, Stat, journal::FOLDER | AT => libc::SYS_mkdirat;
    journal::make, Stat, 1 => legacy::SYS_symlink;
    journal::make, Stat, 1 | AT => libc::SYS_symlinkat;
    journal::link, Stat, 0 => legacy::SYS_link;
    journal::link, Stat, AT => libc::SYS_linkat;
    path::change_meaning, Stat, 0 => libc::SYS_chdir, libc::SYS_fchdir;
    exec::exec, Exec, 0 => libc::SYS_execve;
    exec::exec, Exec, AT => libc::SYS_execveat;
}

stub!(recorded, around, record, Op::Unseen, 0, "syscall");

/// Most calls go straight on, since `clone` returns on another stack and `futex` must stay cheap.
pub extern "C" fn sort(request: &Request) -> usize {
    let [number, first, ..] = request.arguments;
    match number as i64 {
        legacy::SYS_fork | libc::SYS_clone3 => children::prepare_clone(0),
        libc::SYS_clone => children::prepare_clone(first as i32),
        libc::SYS_exit_group => life::exit_at_once(first as u8),
        libc::SYS_io_uring_setup if !pool::is_within_library() => mark_unseen(unseen::IO_URING),
        libc::SYS_io_submit if pool::is_within_library() => {}
        number if handler_of(number).is_some() => return recorded as *const () as usize,
        _ => {}
    }
    request.slot.next()
}

extern "C" fn record(request: &Request) -> isize {
    let [number, a, b, c, d, e] = request.arguments;
    // SAFETY: the request comes straight from the stub.
    let [f] = unsafe { request.stack_arguments() };
    let Some((handler, op, form)) = handler_of(number as i64) else { return request.forward() };
    let slot = Slot::for_syscall(request.slot.next(), number as u16, op, form);
    handler(&Request { slot: &slot, arguments: [a, b, c, d, e, f] })
}
