//! The stand-ins with which a job can start, and end, processes of its own.

use core::ffi::c_char;
use core::sync::atomic::Ordering::Relaxed;

use crate::{GUARDS_RANGES, dmtcp, is_curing};

/// Of `dmtcp::WorkerState`: a checkpoint is asked for, and the program's threads still run.
const ABOUT_TO_SUSPEND: i32 = 2;

/// Once a checkpoint is asked for, DMTCP takes any `exec` for one of its own. The new program would run outside DMTCP,
/// or die of its signal. So the thread waits here to be suspended.
#[unsafe(no_mangle)]
pub extern "C" fn dmtcp_execvpe(program: *const c_char, arguments: usize, variables: usize) -> i32 {
    while is_curing() && dmtcp::STATE.exists() && dmtcp::STATE.get()() == ABOUT_TO_SUSPEND {
        let time = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };
        // SAFETY: the kernel only reads `time`.
        unsafe { dmtcp::SYSCALL.get()(libc::SYS_nanosleep, &raw const time, 0i64) };
    }
    dmtcp::EXEC.get()(program, arguments, variables)
}

/// DMTCP turns the job's pids into real ones for `kill`, but not for this. So Hydra could not end the other ranks when
/// one has died, and might end a stranger that has such a number.
#[unsafe(no_mangle)]
pub extern "C" fn killpg(group: libc::pid_t, signal: i32) -> i32 {
    // SAFETY: the call touches no memory.
    if group < 0 { refuse(libc::EINVAL) } else { unsafe { libc::kill(-group, signal) } }
}

/// DMTCP 3 lets this close its own descriptors, which ends every child that Python starts. So the caller is told what
/// an older kernel would say, and closes them one by one.
#[unsafe(no_mangle)]
pub extern "C" fn close_range(first: u32, last: u32, flags: i32) -> i32 {
    match dmtcp::CLOSE_RANGE.exists() && (GUARDS_RANGES.load(Relaxed) || !is_curing()) {
        true => dmtcp::CLOSE_RANGE.get()(first, last, flags),
        false => refuse(libc::ENOSYS),
    }
}

fn refuse(errno: i32) -> i32 {
    // SAFETY: errno is this thread's own.
    unsafe { *libc::__errno_location() = errno };
    -1
}
