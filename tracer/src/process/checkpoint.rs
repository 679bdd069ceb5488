//! What a process does when DMTCP checkpoints it, lets it go on, or has restored it.

use core::ffi::CStr;

use ckptrace_shared::event::{NO_FILE, Op};
use ckptrace_shared::metadata::Origin;
use ckptrace_shared::settings::{self as names, parse_number};

use super::lineage::{IDENTITY, Identity};
use super::mana::{self, Errand};
use super::{enter, held, life, settings};
use crate::files::mappings;
use crate::os::cells::{Flag, SetAtStart};
use crate::os::memory::Scratch;
use crate::os::signals::SignalsBlocked;
use crate::os::text::value_of;
use crate::os::{file, symbols};
use crate::recorder::{flush_now, record, restorable, warn};

/// Who was checkpointed, noted before a forked writer can change it; DMTCP's generation; its coordinator's time stamp.
static CHECKPOINTED: SetAtStart<(Identity, (u64, u64))> = SetAtStart::new((Identity::NONE, (0, 0)));

/// The process is restored, and its stream does not say yet that it runs.
static OWES_RUNNING: Flag = Flag::new();
/// DMTCP has let a thread go on since the restart.
static IS_RELEASED: Flag = Flag::new();

/// From DMTCP's PRECHECKPOINT to its RESUME or RESTART, when only its own thread runs.
pub fn is_under_way() -> bool {
    restorable::is_restorable()
}

#[inline(never)]
pub fn mark(op: Op, values: (u64, u64)) {
    enter().inspect(|thread| record::mark(thread, op, NO_FILE, values));
}

/// Calls a function of DMTCP's that takes nothing and returns an integer.
#[inline(never)]
fn ask(function: &CStr) -> Option<u64> {
    // SAFETY: every caller names such a function.
    symbols::first(function).map(|address| unsafe { core::mem::transmute::<usize, extern "C" fn() -> u64>(address)() })
}

/// # Safety
/// Every other thread must be suspended, here and in [`resume`] and [`restart`].
pub unsafe fn begin() {
    let generation = ask(c"dmtcp_get_generation").unwrap_or(0) as u32;
    let label = (generation.into(), ask(c"dmtcp_get_coordinator_timestamp").unwrap_or(0));
    mark(Op::Precheckpoint, label);
    if let Some(memory) = node_memory() {
        mark(Op::Memory, memory);
    }
    if let Some(thread) = enter() {
        held::mark_all(thread);
        // DMTCP is about to touch every page.
        mappings::end_all(thread);
    }
    flush_now();
    mana::ask_lower_half(Errand::Flush);
    let _blocked = SignalsBlocked::new();
    // SAFETY: the caller vouches for the other threads.
    unsafe {
        CHECKPOINTED.set((*IDENTITY.get(), label));
        restorable::begin();
    }
}

/// # Safety
/// As for [`begin`].
pub unsafe fn resume() {
    let _blocked = SignalsBlocked::new();
    // SAFETY: the caller vouches for the other threads.
    unsafe { restorable::end() };
    mark(Op::Released, (0, 0));
}

/// Comes after [`resume`].
pub fn end_pause() {
    mark(Op::Resume, CHECKPOINTED.get().1);
    flush_now();
}

/// # Safety
/// As for [`begin`].
pub unsafe fn restart() {
    let (_blocked, &(identity, label)) = (SignalsBlocked::new(), CHECKPOINTED.get());
    // SAFETY: the caller vouches for the other threads, and the recorder for the ring's home.
    unsafe {
        restorable::restore(|ring_home| {
            warn::begin(0);
            load_restarts_settings();
            life::start_again(Identity { file: None, ..identity }, Origin::Restart, ring_home);
        });
    }
    mark(Op::Restart, label);
    flush_now();
    IS_RELEASED.set(false);
    OWES_RUNNING.set(true);
}

/// The thread may stand in the middle of a hook, so nothing is recorded here.
pub fn release_thread() {
    IS_RELEASED.set(true);
}

pub fn mark_running() {
    mark(Op::Running, (0, 0));
    OWES_RUNNING.set(false);
}

/// DMTCP sends RUNNING only after it has let the threads go, so a restored program may end before that.
pub(super) fn mark_running_if_owed() {
    if OWES_RUNNING.get() && IS_RELEASED.get() {
        mark_running();
    }
}

/// A restored process has its old environment. If `dmtcp_restart` was told where to trace, that counts instead.
unsafe fn load_restarts_settings() {
    let (Some(fd), Ok(mut scratch)) = (ask(c"dmtcp_protected_environ_fd"), Scratch::new(2 << 20)) else { return };
    let entries = file::read_from_start(fd as i32, scratch.bytes());
    let variable = |name: &[u8]| entries.split(|&byte| byte == 0).find_map(|entry| value_of(entry, name));
    if variable(names::DIR.as_bytes()).is_some() {
        // SAFETY: the caller keeps every other thread out.
        unsafe { settings::load(&variable) };
    }
}

/// The node's available and total bytes.
fn node_memory() -> Option<(u64, u64)> {
    let mut buffer = [0; 256];
    let text = file::read_file(c"/proc/meminfo", &mut buffer);
    let bytes: &dyn Fn(&[u8]) -> Option<u64> = &|label| {
        let value = text.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(label))?;
        Some(parse_number(value.strip_suffix(b"kB")?.trim_ascii(), 10)? << 10)
    };
    bytes(b"MemAvailable:").zip(bytes(b"MemTotal:"))
}
