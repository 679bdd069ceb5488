//! Stops and resumes one process with ptrace.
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

use super::cpu;
use crate::capture::stream::now;
use crate::capture::supervise::wait_for_any;
use crate::capture::target::NATIVE_CPU;

const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;
const OPTIONS: Options = Options::PTRACE_O_TRACESYSGOOD.union(Options::PTRACE_O_TRACEEXEC);
const POLL_TIME: Duration = Duration::from_micros(100);
const STOPS_BETWEEN_LOOKS: u64 = 64;

/// Why a process cannot be traced, and what would allow it.
pub struct Refusal {
    pub reason: String,
    pub cure: &'static str,
}

/// Of a stopped process. The number and the arguments hold on the way into a system call, the result on the way out.
#[derive(Clone, Copy)]
pub struct Registers {
    pub is_native: bool,
    pub next_instruction: u64,
    pub is_entry: bool,
    pub number: i64,
    pub arguments: [u64; 6],
    pub result: i64,
}

/// A finished system call.
pub struct Syscall {
    pub number: i64,
    pub arguments: [u64; 6],
    /// What it returned, or its negated errno.
    pub result: i64,
    pub start: u64,
    pub end: u64,
}

impl Syscall {
    pub fn ending_with(registers: &Registers, start: u64, end: u64) -> Self {
        Self { number: registers.number, arguments: registers.arguments, result: registers.result, start, end }
    }
}

pub enum Step {
    Call(Syscall),
    Ended(ExitStatus),
}

/// Why the process does not run. Unless it has ended, it waits for [`Tracee::resume`].
pub enum Stop {
    Exec,
    Syscall(Registers),
    Signal(i32, Registers),
    /// It is about to end, and still has its memory.
    Dying,
    Ended(ExitStatus),
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// It stops on its way into and out of each system call.
    CallByCall,
    Free,
    Untraced,
}

pub struct Tracee {
    pid: Pid,
    pace: Pace,
    stops: u64,
    cores: Option<usize>,
    polls: bool,
    /// Of the call that it is in. On aarch64 the result takes the place of the first.
    arguments: [u64; 6],
}

impl Tracee {
    /// Attaches to `pid` without stopping it.
    pub fn seize(pid: Pid) -> Result<Self, Refusal> {
        ptrace::seize(pid, OPTIONS).map_err(|errno| Refusal::of(pid, errno))?;
        Ok(Self { pid, pace: Pace::Free, stops: 0, cores: None, polls: false, arguments: [0; 6] })
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// How often it has stopped since it last ran freely.
    pub fn stops(&self) -> u64 {
        self.stops
    }

    /// Asks for [`Stop::Dying`], and returns whether that worked. The process must be stopped.
    pub fn stop_at_death(&self) -> bool {
        ptrace::setoptions(self.pid, OPTIONS | Options::PTRACE_O_TRACEEXIT).is_ok()
    }

    pub fn next_stop(&mut self) -> io::Result<Stop> {
        loop {
            let Some(status) = self.await_stop()? else { continue };
            let Some(signal) = status.stopped_signal() else { return Ok(Stop::Ended(status)) };
            match status.into_raw() >> 16 {
                libc::PTRACE_EVENT_EXEC => return Ok(Stop::Exec),
                libc::PTRACE_EVENT_EXIT => return Ok(Stop::Dying),
                // Job control holds it, as it would untraced.
                libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => self.request(libc::PTRACE_LISTEN, 0),
                0 => match cpu::registers(self.pid) {
                    Ok(registers) if signal == SYSCALL_STOP && !registers.is_native => {
                        return Err(io::Error::other(format!("the restored program is not built for {NATIVE_CPU}")));
                    }
                    Ok(registers) if signal == SYSCALL_STOP => {
                        self.arguments = if registers.is_entry { registers.arguments } else { self.arguments };
                        return Ok(Stop::Syscall(Registers { arguments: self.arguments, ..registers }));
                    }
                    Ok(registers) => return Ok(Stop::Signal(signal, registers)),
                    // It was killed, and the next wait says so.
                    Err(_) => {}
                },
                _ => return Ok(Stop::Other),
            }
        }
    }

    /// Lets the process go on, with `signal` unless that is 0.
    pub fn resume(&mut self, pace: Pace, signal: i32) {
        self.pace = pace;
        match pace {
            Pace::CallByCall => self.request(libc::PTRACE_SYSCALL, signal),
            Pace::Free => self.request(libc::PTRACE_CONT, signal),
            Pace::Untraced => self.request(libc::PTRACE_DETACH, signal),
        }
    }

    /// Stops the process at each call after its exec, until it has finished one that is `wanted`, by its number and
    /// arguments, or has ended. It runs on at once; after a wanted `close`, untraced.
    pub fn next(&mut self, wanted: impl Fn(i64, &[u64; 6]) -> bool) -> io::Result<Step> {
        let mut entered = None;
        loop {
            match self.next_stop()? {
                Stop::Ended(status) => return Ok(Step::Ended(status)),
                Stop::Exec => self.resume(Pace::CallByCall, 0),
                Stop::Signal(signal, _) => self.resume(self.pace, signal),
                Stop::Dying | Stop::Other => self.resume(self.pace, 0),
                Stop::Syscall(registers) => {
                    let call = entered.map(|start| Syscall::ending_with(&registers, start, now()));
                    entered = (registers.is_entry && wanted(registers.number, &registers.arguments)).then(now);
                    let is_last = call.as_ref().is_some_and(|call| call.number == libc::SYS_close);
                    self.resume(if is_last { Pace::Untraced } else { self.pace }, 0);
                    if let Some(call) = call {
                        return Ok(Step::Call(call));
                    }
                }
            }
        }
    }

    /// Waking a sleeping core costs more than most calls. So in a long run of them this polls first, unless others are
    /// waiting for a core.
    fn await_stop(&mut self) -> io::Result<Option<ExitStatus>> {
        self.stops = if self.pace == Pace::CallByCall { self.stops + 1 } else { 0 };
        if self.stops.is_multiple_of(STOPS_BETWEEN_LOOKS) {
            self.polls = self.stops > 0 && self.has_a_core_to_spare();
        }
        let deadline = Instant::now() + POLL_TIME;
        while self.polls && Instant::now() < deadline {
            if let Some((_, status)) = wait_for_any(libc::__WALL | libc::WNOHANG)? {
                return Ok(Some(status));
            }
        }
        Ok(wait_for_any(libc::__WALL)?.map(|(_, status)| status))
    }

    fn has_a_core_to_spare(&mut self) -> bool {
        let cores = *self.cores.get_or_insert_with(|| std::thread::available_parallelism().map_or(1, usize::from));
        cores > 1 && runnable_threads().is_some_and(|threads| threads <= cores)
    }

    /// nix has neither `PTRACE_LISTEN` nor real-time signals. This fails only if the process was killed meanwhile.
    #[allow(unsafe_code)]
    fn request(&self, request: libc::c_uint, signal: i32) {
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
