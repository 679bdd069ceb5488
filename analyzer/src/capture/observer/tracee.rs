//! Follows the system calls of one process with ptrace.
//!
//! There is no seccomp filter, which could never be removed, and no `PTRACE_O_EXITKILL`: when the tracer is gone, for
//! whatever reason, the kernel lets the process run on.

use std::fs;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use nix::unistd::Pid;

use crate::capture::stream::now;
use crate::capture::supervise::wait_for_any;

const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;
const CODE_SEGMENT_64: u64 = 0x33;
const POLL_TIME: Duration = Duration::from_micros(100);
const STOPS_BETWEEN_LOOKS: u64 = 64;

/// Why a process cannot be traced, and what would allow it.
pub struct Refusal {
    pub reason: String,
    pub cure: &'static str,
}

/// A finished system call.
pub struct Call {
    pub number: i64,
    pub arguments: [u64; 6],
    /// What it returned, or its negated errno.
    pub result: i64,
    pub start: u64,
    pub end: u64,
}

pub enum Step {
    Call(Call),
    Ended(ExitStatus),
}

pub struct Tracee {
    pid: Pid,
    /// Set by the next exec.
    follows_calls: bool,
    cores: usize,
    stops: u64,
    polls: bool,
}

impl Tracee {
    /// Attaches to `pid` without stopping it.
    pub fn seize(pid: Pid) -> Result<Self, Refusal> {
        let options = Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_TRACEEXEC;
        ptrace::seize(pid, options).map_err(|errno| Refusal::of(pid, errno))?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self { pid, follows_calls: false, cores, stops: 0, polls: false })
    }

    /// Waits until the process has finished a call that is `wanted`, by its number and arguments, or has ended.
    /// It runs on at once, so the caller's work is no part of its time; after a wanted `close`, untraced.
    pub fn next(&mut self, wanted: impl Fn(i64, &[u64; 6]) -> bool) -> io::Result<Step> {
        let mut entered = None;
        loop {
            let Some(status) = self.await_stop()? else { continue };
            let stopped_at = now();
            let Some(signal) = status.stopped_signal() else { return Ok(Step::Ended(status)) };
            if signal != SYSCALL_STOP {
                self.pass(signal, status.into_raw() >> 16);
                continue;
            }
            // If this fails the process was killed, and the next wait says so.
            let Ok(registers) = ptrace::getregs(self.pid) else { continue };
            if registers.cs != CODE_SEGMENT_64 {
                return Err(io::Error::other("the restored program is not built for x86-64"));
            }
            let (number, result) = (registers.orig_rax as i64, registers.rax as i64);
            let arguments = [registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9];
            // The kernel sets this result on the way in. The call that would say so outright needs Linux 5.3.
            let is_entry = result == -i64::from(libc::ENOSYS);
            let start = std::mem::replace(&mut entered, (is_entry && wanted(number, &arguments)).then(now));
            let start = start.filter(|_| !is_entry);
            let is_last = start.is_some() && number == libc::SYS_close;
            self.resume(if is_last { libc::PTRACE_DETACH } else { libc::PTRACE_SYSCALL }, 0);
            if let Some(start) = start {
                return Ok(Step::Call(Call { number, arguments, result, start, end: stopped_at }));
            }
        }
    }

    /// Waking a sleeping core costs more than most calls, so this polls first, unless others are waiting for a core.
    fn await_stop(&mut self) -> io::Result<Option<ExitStatus>> {
        if self.stops.is_multiple_of(STOPS_BETWEEN_LOOKS) {
            self.polls = self.cores > 1 && runnable_threads().is_some_and(|threads| threads <= self.cores);
        }
        self.stops += 1;
        let deadline = Instant::now() + POLL_TIME;
        while self.polls && Instant::now() < deadline {
            if let Some((_, status)) = wait_for_any(libc::__WALL | libc::WNOHANG)? {
                return Ok(Some(status));
            }
        }
        Ok(wait_for_any(libc::__WALL)?.map(|(_, status)| status))
    }

    /// Waits until the process has ended, and follows no more calls.
    pub fn wait_for_end(mut self) -> io::Result<ExitStatus> {
        self.follows_calls = false;
        loop {
            let Some((_, status)) = wait_for_any(libc::__WALL)? else { continue };
            match status.stopped_signal() {
                Some(SYSCALL_STOP) => self.resume(libc::PTRACE_CONT, 0),
                Some(signal) => self.pass(signal, status.into_raw() >> 16),
                None => return Ok(status),
            }
        }
    }

    /// Lets a stop that is no system call take the course that it would take untraced.
    fn pass(&mut self, signal: i32, event: i32) {
        self.follows_calls |= event == libc::PTRACE_EVENT_EXEC;
        let go_on = if self.follows_calls { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT };
        match event {
            0 => self.resume(go_on, signal),
            libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => self.resume(libc::PTRACE_LISTEN, 0),
            _ => self.resume(go_on, 0),
        }
    }

    /// nix has neither `PTRACE_LISTEN` nor real-time signals. This fails only if the process was killed meanwhile.
    #[allow(unsafe_code)]
    fn resume(&self, request: libc::c_uint, signal: i32) {
        // SAFETY: the requests that resume a process touch no memory of ours.
        unsafe { libc::ptrace(request, self.pid.as_raw(), 0usize, signal as usize) };
    }
}

/// On the whole node. The observer and its process count too.
fn runnable_threads() -> Option<usize> {
    fs::read_to_string("/proc/loadavg").ok()?.split([' ', '/']).nth(3)?.parse().ok()
}

impl Refusal {
    fn of(pid: Pid, errno: Errno) -> Self {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        let is_set =
            |field| status.lines().filter_map(|line| line.strip_prefix(field)).any(|value| value.trim() != "0");
        let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        let (cause, cure) = if is_set("TracerPid:") {
            ("a debugger or strace is attached already".into(), "restart without it")
        } else if matches!(yama.trim(), "2" | "3") {
            (format!("kernel.yama.ptrace_scope is {}", yama.trim()), "ask the administrator to set it to 1")
        } else if is_set("Seccomp:") {
            ("a seccomp filter is in force".into(), "allow ptrace in the container, as with --cap-add SYS_PTRACE")
        } else {
            (errno.desc().to_owned(), "ask the administrator to let users trace their own processes")
        };
        Self { reason: format!("ptrace is forbidden: {cause}"), cure }
    }
}
