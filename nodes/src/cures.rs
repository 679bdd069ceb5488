//! The functions that stand in for DMTCP's.

use core::ffi::{CStr, c_char, c_void};

use ckptrace_shared::several_nodes::{BEFORE_CHECKPOINT, DRAINED, HYDRA_TOPOLOGY, RESTARTED};

use crate::{blas, dmtcp, drain, is_curing, is_ssh, tell};

/// The working directory at the last checkpoint; empty if it had none. Only DMTCP's checkpoint thread uses it.
static mut DIRECTORY: [c_char; libc::PATH_MAX as usize] = [0; _];

/// The steps of a checkpoint and a restart are known by their barriers.
///
/// # Safety
/// `name` must end with a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dmtcp_local_barrier(name: *const c_char) {
    // SAFETY: the caller vouches for it.
    let barrier = unsafe { CStr::from_ptr(name) };
    if is_curing() {
        keep_directory(barrier);
        if barrier == BEFORE_CHECKPOINT {
            drain::begin();
        } else if barrier == DRAINED {
            drain::end();
        }
    }
    dmtcp::LOCAL_BARRIER.get()(name);
}

/// The restart script reaches every node by ssh, which would leave each process in the user's home.
fn keep_directory(barrier: &CStr) {
    let directory = (&raw mut DIRECTORY).cast::<c_char>();
    // SAFETY: only this thread uses the buffer, which always holds a zero byte.
    unsafe {
        if barrier == BEFORE_CHECKPOINT && libc::getcwd(directory, libc::PATH_MAX as usize).is_null() {
            *directory = 0;
        }
        if barrier == RESTARTED && *directory != 0 && libc::chdir(directory) != 0 {
            tell([b"a restored process cannot return to its working directory", b", and stays in the restart's"]);
        }
    }
}

/// On restart a process binds 0.0.0.0, and then tells its peers the very address that it passed here. So that becomes
/// the one under which the coordinator sees the node.
///
/// # Safety
/// `address` must be a `jalib::JSockAddr`, which starts with a `sockaddr_in`.
#[unsafe(export_name = "_ZN5jalib7JSocket4bindERKNS_9JSockAddrEi")]
pub unsafe extern "C" fn bind(socket: *mut c_void, address: *mut libc::sockaddr_in, port: i32) -> bool {
    let is_bound = dmtcp::BIND.get()(socket, address, port);
    // SAFETY: the caller vouches for it, and passes a copy that only its own thread uses.
    let address = unsafe { &mut *address };
    if is_curing() && dmtcp::IS_RUNNING.get()() == 0 && address.sin_addr.s_addr == libc::INADDR_ANY {
        dmtcp::LOCAL_ADDRESS.get()(&mut address.sin_addr);
    }
    is_bound
}

/// During a restart `dmtcp_ssh` forks a new ssh. DMTCP's `fork` would wait for ever for the coordinator to admit it.
#[unsafe(no_mangle)]
pub extern "C" fn fork() -> libc::pid_t {
    if !is_curing() || !is_ssh() || dmtcp::IS_RUNNING.get()() != 0 {
        blas::end_threads();
        return dmtcp::FORK.get()();
    }
    // SAFETY: with these arguments `clone` is a plain fork. The child only moves descriptors and starts ssh.
    unsafe { dmtcp::SYSCALL.get()(libc::SYS_clone, i64::from(libc::SIGCHLD), 0i64, 0i64, 0i64, 0i64) as libc::pid_t }
}

/// The options for `dmtcp_launch` on another node, among which DMTCP 3 and 4 mix up `--gzip` and `--no-gzip`.
#[unsafe(export_name = "_ZN5dmtcp4Util12getDmtcpArgsEv")]
pub extern "C" fn launch_options() -> *mut *const c_char {
    let options = dmtcp::LAUNCH_OPTIONS.get()();
    if !is_curing() {
        return options;
    }
    // SAFETY: the list is the caller's own, holds strings, and ends with a null. DMTCP frees it in one piece.
    unsafe {
        let chosen = libc::getenv(c"DMTCP_GZIP".as_ptr());
        let is_off = !chosen.is_null() && CStr::from_ptr(chosen) == c"0";
        for option in (0..).map(|index| options.add(index)).take_while(|option| !(**option).is_null()) {
            if [c"--gzip", c"--no-gzip"].contains(&CStr::from_ptr(*option)) {
                *option = if is_off { c"--no-gzip" } else { c"--gzip" }.as_ptr();
            }
        }
    }
    options
}

/// MPICH 4.1's proxy keeps a file open in its node's `/tmp`. A restart fails without it, so DMTCP is to save it.
///
/// # Safety
/// `path` must end with a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dmtcp_must_ckpt_file(path: *const c_char) -> i32 {
    // SAFETY: the caller vouches for it.
    match is_curing() && unsafe { CStr::from_ptr(path) }.to_bytes().starts_with(HYDRA_TOPOLOGY.as_bytes()) {
        true => 1,
        false => dmtcp::users_choice_of_files().map_or(0, |must_save| must_save(path)),
    }
}
