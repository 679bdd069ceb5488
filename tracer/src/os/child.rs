//! Asks after this process's children without reaping any, and makes ones that end at once.

use core::mem::MaybeUninit;

use ckptrace_shared::settings::parse_number;

use super::text::Text;
use super::{Errno, Result, arch, file, task};

/// How a child has ended.
#[derive(Clone, Copy)]
pub enum End {
    Exit(u8),
    Signal(u8),
}

/// Of the child `pid`, or with `None` of any. It fails if there is no such child.
pub fn end_of(pid: Option<i32>, flags: i32) -> Result<Option<End>> {
    let (kind, flags) = (pid.map_or(libc::P_ALL, |_| libc::P_PID), flags | libc::WEXITED | libc::WNOWAIT);
    let mut answer = MaybeUninit::<libc::siginfo_t>::zeroed();
    // SAFETY: the kernel writes only `answer`, for which zeroes are valid.
    let (code, status) = unsafe {
        raw!(SYS_waitid, kind, pid.unwrap_or(0), answer.as_mut_ptr(), flags, 0)?;
        (answer.assume_init_ref().si_code, answer.assume_init_ref().si_status() as u8)
    };
    Ok(match code {
        libc::CLD_EXITED => Some(End::Exit(status)),
        libc::CLD_KILLED | libc::CLD_DUMPED => Some(End::Signal(status)),
        _ => None,
    })
}

/// Whether the kernel has begun to take the process down.
pub fn is_ending(pid: i32) -> bool {
    const PF_EXITING: u64 = 4;
    let (mut path, mut buffer) = ([0; 32], [0; 256]);
    let mut path = Text::new(&mut path);
    let Some(path) = path.push(b"/proc/").decimal(pid as u64).push(b"/stat").c_str() else { return false };
    let after_name = file::read_file(path, &mut buffer).rsplit(|&byte| byte == b')').next();
    let flags = after_name.and_then(|fields| parse_number(fields.split(|&byte| byte == b' ').nth(7)?, 10));
    flags.is_some_and(|flags| flags & PF_EXITING != 0)
}

/// The pid of a new child that has come to this `end`, and is not reaped. Signals must be blocked.
pub fn make_ended(end: End) -> Result<i32> {
    const FLAGS: i32 = libc::CLONE_FILES | libc::SIGCHLD;
    let pid = match end {
        // A copy of the memory takes time, and a large process may be refused one.
        End::Exit(status) => match arch::clone_and_exit(FLAGS | libc::CLONE_VM | libc::CLONE_VFORK, status) {
            error @ ..0 => return Err(Errno(-error as i32)),
            pid => pid as usize,
        },
        // Before Linux 5.16, a signal that may dump core kills all who share the memory.
        // SAFETY: the child has its own memory, and runs nothing but system calls.
        End::Signal(signal) => match unsafe { raw!(SYS_clone, FLAGS, 0, 0, 0, 0) }? {
            0 => die_of(signal),
            pid => pid,
        },
    };
    end_of(Some(pid as i32), 0).map(|_| pid as i32)
}

fn die_of(signal: u8) -> ! {
    let (default_action, set) = ([0usize; 4], 1u64 << ((signal - 1) % 64));
    // SAFETY: the kernel only reads the action and the set.
    unsafe {
        _ = raw!(SYS_prctl, libc::PR_SET_DUMPABLE, 0);
        _ = raw!(SYS_rt_sigaction, signal, &raw const default_action, 0, 8);
        _ = raw!(SYS_rt_sigprocmask, libc::SIG_UNBLOCK, &raw const set, 0, 8);
        _ = raw!(SYS_kill, task::process_id(), signal);
        loop {
            _ = raw!(SYS_exit_group, 128 | signal);
        }
    }
}
