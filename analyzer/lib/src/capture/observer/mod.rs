//! The restart observer. `mtcp_restart` is static and makes raw system calls, so no preload sees it read an image.
//! MANA's loader is followed in the same way, since a preload could hang it.
//!
//! The process that is about to become `mtcp_restart` starts the observer beside itself. Whatever goes wrong here, it
//! still becomes `mtcp_restart`, in the state that DMTCP left it in.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod cpu;
mod delay;
mod image;
mod log;
mod mana;
mod probe;
mod program;
mod record;
mod tracee;
mod watch;

use std::ffi::{CStr, CString, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::unistd::{ForkResult, Pid, dup2_stderr, dup2_stdin, dup2_stdout, getpid, setsid};

use self::record::{Recording, Restart};
pub use self::tracee::Tracee;
use self::watch::Observation;
use super::environment::variable;
use super::inherited;
use crate::dmtcp::LOADER;

/// How long a restart waits for its observer, which does no I/O before it has attached.
const PATIENCE: Duration = Duration::from_secs(10);

/// With one of these DMTCP waits for gdb, and a process can have only one tracer.
const PAUSE_VARIABLES: [&str; 2] = ["DMTCP_RESTART_PAUSE", "MTCP_RESTART_PAUSE"];
/// With this, DMTCP lets any process attach.
const ATTACH_VARIABLE: &str = "DMTCP_GDB_ATTACH_ON_RESTART";

/// What an observer calls itself once its restart has failed and may never end, so that `run` does not wait it out.
pub const STALLED_NAME: &CStr = c"ckptrace-stall";

/// Becomes `command`, which is `mtcp_restart` and its arguments, observed if possible. Returns why it could not.
pub fn exec_observed(command: &[OsString]) -> io::Error {
    // The hook writes to stderr, which is the job's.
    std::panic::set_hook(Box::new(|_| {}));
    // A restart that cannot be observed is no reason not to restart, and the report tells of it.
    let _ = std::panic::catch_unwind(|| {
        let restart = Restart::of_this_process(command);
        let excuse = match PAUSE_VARIABLES.into_iter().find(|name| variable(name).is_some()) {
            Some(name) => Some(format!("{name} is set, so the process is left to a debugger")),
            None => start_observer(&restart).err().map(|cause| format!("no observer could start: {cause}")),
        };
        if let Some(excuse) = excuse {
            drop(without_size_signal(|| Recording::begin(&restart)?.give_up(&excuse)));
        }
    });
    inherited::restore();
    exec(command)
}

/// A trace that passes `ulimit -f` must not kill the restart.
#[allow(unsafe_code)]
fn without_size_signal<T>(write: impl FnOnce() -> T) -> T {
    // SAFETY: no handler of ours is involved; the second call puts back the disposition that the first one found.
    let before = unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let result = write();
    inherited::set_ignored(libc::SIGXFSZ, before == libc::SIG_IGN);
    result
}

/// Returns once the observer has attached or has given up. An error means that there is none to say why.
fn start_observer(restart: &Restart) -> io::Result<()> {
    let (mut link, observers_link) = UnixStream::pair()?;
    link.set_read_timeout(Some(PATIENCE))?;
    // Forked twice, so that the restored application finds no child that it does not know.
    let Some(go_between) = fork()? else {
        exit_after(|| {
            if fork()?.is_none() {
                observe(restart, observers_link)?;
            }
            Ok(())
        })
    };
    drop(observers_link);
    // With SIGCHLD ignored this fails, but only once the child is gone.
    let _ = nix::sys::wait::waitpid(go_between, None);

    let mut observer = [0; 4];
    link.read_exact(&mut observer)?;
    allow_tracer(i32::from_ne_bytes(observer));
    link.write_all(&[0])?;
    // A byte says that it has attached; the end of the stream, that it has recorded why not.
    link.read(&mut [0]).map(drop)
}

/// The life of the observer.
fn observe(restart: &Restart, mut link: UnixStream) -> io::Result<()> {
    // Neither Ctrl-C nor a hang-up is meant for it.
    setsid()?;
    close_all_but(link.as_raw_fd())?;
    link.write_all(&getpid().as_raw().to_ne_bytes())?;
    link.read_exact(&mut [0])?;

    if restart.image.is_none() && !restart.is_manas {
        return Recording::begin(restart)?.give_up(&format!("this {LOADER} is not handed its image with --fd"));
    }
    let tracee = match Tracee::seize(restart.pid) {
        Ok(tracee) => tracee,
        Err(refusal) => return Recording::begin(restart)?.give_up(&refusal.reason),
    };
    // This fails if the restart has tired of waiting and closed the link by its exec, which we would then never see.
    link.write_all(&[0])?;
    match &restart.image {
        Some(image) => Recording::begin(restart)?.follow(Observation::new(tracee, image, restart.start), image),
        None => mana::observe(restart, tracee),
    }
}

/// While the observer held a copy of a pipe or socket, the process at its other end would never see it close.
fn close_all_but(kept: RawFd) -> io::Result<()> {
    let names: Vec<_> = fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name()).collect();
    let open = names.iter().filter_map(|name| name.to_str()?.parse::<RawFd>().ok());
    for descriptor in open.filter(|&descriptor| descriptor > 2 && descriptor != kept) {
        // One of them was the listing's own, and is closed already.
        let _ = nix::unistd::close(descriptor);
    }
    let null = File::options().read(true).write(true).open("/dev/null")?;
    Ok(dup2_stdin(&null).and(dup2_stdout(&null)).and(dup2_stderr(&null))?)
}

/// The number after `label` at the start of a line of a file in `/proc`.
fn number_in(file: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

/// The child's pid in the parent, and `None` in the child.
#[allow(unsafe_code)]
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: this process has one thread, so the child finds no lock held.
    Ok(match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Some(child),
        ForkResult::Child => None,
    })
}

/// Ends a forked child after `work`. It must never get back to the code that would make it a second `mtcp_restart`.
#[allow(unsafe_code)]
fn exit_after(work: impl FnOnce() -> io::Result<()> + std::panic::UnwindSafe) -> ! {
    let failed = !matches!(std::panic::catch_unwind(work), Ok(Ok(())));
    // SAFETY: the process ends here, and runs none of its parent's exit handlers.
    unsafe { libc::_exit(failed.into()) }
}

/// Yama lets only ancestors attach, unless the tracee names another. The permission ends with that process.
#[allow(unsafe_code)]
fn allow_tracer(tracer: i32) {
    let allowed = variable(ATTACH_VARIABLE).map_or(tracer as libc::c_ulong, |_| libc::PR_SET_PTRACER_ANY);
    // SAFETY: the call touches no memory. Without Yama it fails, and is not needed.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, allowed, 0, 0, 0) };
}

/// A raw call, because the tracer's `execve` would put `ckptrace observe` before `mtcp_restart` once more.
#[allow(unsafe_code)]
fn exec(command: &[OsString]) -> io::Error {
    let c_string = |word: &[u8]| CString::new(word).expect("arguments hold no zero byte");
    let program = which::which(&command[0]).map_or_else(|_| command[0].clone(), OsString::from);
    let program = c_string(program.as_bytes());
    let words: Vec<_> = command.iter().map(|word| c_string(word.as_bytes())).collect();
    let arguments: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
    unsafe extern "C" {
        static environ: *const *const libc::c_char;
    }
    // SAFETY: both lists hold C strings that outlive the call, and end with a null pointer.
    unsafe { libc::syscall(libc::SYS_execve, program.as_ptr(), arguments.as_ptr(), environ) };
    io::Error::last_os_error()
}
