//! Hears DMTCP's events, and keeps the ring out of its images.
//!
//! DMTCP leaves a hole where a skipped mapping was, and may fill it before it tells us of a restart. But a thread can
//! be suspended with a pointer into the ring. So during a checkpoint the ring lives at another address, and an empty
//! mapping, which the image does keep, holds its place for the next ring.

use core::ffi::{CStr, c_char};

use ckptrace_shared::event::Op;
use ckptrace_shared::metadata::Origin;
use ckptrace_shared::ring::{Header, LANES, PREPARING, RING_BYTES};
use ckptrace_shared::settings::{self as names, parse_number};

use crate::lineage::{IDENTITY, Identity};
use crate::live::{Count, Flag, LIVE, Phase, SetAtStart};
use crate::sys::{self, Scratch, SignalsBlocked};
use crate::text::value_of;
use crate::thread::Thread;
use crate::{call, descriptors, flush, record, ring, settings, stream, symbols, warn};

const PRESUSPEND: i32 = 15;
const PRECHECKPOINT: i32 = 16;
const RESUME: i32 = 17;
const RESTART: i32 = 18;
const RUNNING: i32 = 19;

const SKIP_HOOK: &CStr = c"dmtcp_skip_memory_region_ckpting";

/// From PRECHECKPOINT to RESUME or RESTART, when only DMTCP's own thread runs. It is set in every image.
static CHECKPOINTING: Flag = Flag::new();

/// What a restart needs, noted before a forked writer can change it.
struct Checkpointed {
    identity: Identity,
    era: u32,
    ring_home: usize,
    /// The lanes that a suspended thread may still write to.
    held_lanes: [u64; LANES / 64],
    descriptor_pages: descriptors::PageSet,
    /// DMTCP's generation, and its coordinator's time stamp.
    label: (u64, u64),
}

static CHECKPOINTED: SetAtStart<Checkpointed> = SetAtStart::new(Checkpointed {
    identity: Identity::NONE,
    era: 0,
    ring_home: 0,
    held_lanes: [0; _],
    descriptor_pages: [0; _],
    label: (0, 0),
});
/// The era whose ring has kept the lanes of the checkpointed one.
static RESTORED_ERA: Count = Count::new();

pub fn is_checkpointing() -> bool {
    CHECKPOINTING.get()
}

/// The process is restored and has no ring yet. Its pid may be what it was, but the skipped mapping is gone.
pub fn is_half_restored() -> bool {
    let stream_word = LIVE.ring.get() + core::mem::offset_of!(Header, stream);
    is_checkpointing()
        && match LIVE.ring_is_shared.get() {
            true => sys::word_equals(stream_word, IDENTITY.get().stream as u32) != Ok(true),
            // A private ring is in the image, so it is safe to write to whatever the pid says.
            false => sys::process_id() != LIVE.pid.get(),
        }
}

/// Whether the lanes that a thread held in `era` are waiting for it in the present ring.
pub fn kept_lanes_of(era: u32) -> bool {
    RESTORED_ERA.get() == LIVE.era.get() && era == CHECKPOINTED.get().era
}

/// DMTCP asks only the first skip hook. If that is another plugin's, it would revoke a shared ring.
pub fn would_spare_ring() -> bool {
    let own_hook = symbols::own_object().and_then(|tracer| tracer.find(SKIP_HOOK));
    symbols::first(SKIP_HOOK) == own_hook || symbols::first(c"dmtcp_register_plugin").is_none()
}

/// # Safety
/// `area` must point to DMTCP's `Area`, which starts with the address of a mapping.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dmtcp_skip_memory_region_ckpting(area: *mut usize) -> i32 {
    // SAFETY: the caller vouches for `area`, and any other definition has this signature.
    unsafe {
        if LIVE.ring_is_shared.get() && *area == LIVE.ring.get() {
            return 1;
        }
        symbols::after_tracer(SKIP_HOOK)
            .map_or(0, |next| core::mem::transmute::<usize, extern "C" fn(*mut usize) -> i32>(next)(area))
    }
}

#[repr(C)]
struct PluginDescriptor {
    /// The versions of the plugin interface and of DMTCP, then the name, author, address and description.
    texts: [*const c_char; 6],
    hear: extern "C" fn(i32, usize),
}

#[unsafe(no_mangle)]
pub extern "C" fn dmtcp_initialize_plugin() {
    let texts = [c"4", c"", c"ckptrace", c"", c"", c"I/O tracer"].map(CStr::as_ptr);
    // SAFETY: both functions have these signatures in DMTCP 3, 4 and 5.
    unsafe {
        if let Some(register) = symbols::first(c"dmtcp_register_plugin") {
            core::mem::transmute::<usize, extern "C" fn(PluginDescriptor)>(register)(PluginDescriptor { texts, hear });
        }
        if let Some(next) = symbols::after_tracer(c"dmtcp_initialize_plugin") {
            core::mem::transmute::<usize, extern "C" fn()>(next)();
        }
    }
}

/// Calls a function of DMTCP's that takes nothing and returns an integer.
fn ask(function: &CStr) -> Option<u64> {
    // SAFETY: every caller names such a function.
    symbols::first(function).map(|address| unsafe { core::mem::transmute::<usize, extern "C" fn() -> u64>(address)() })
}

extern "C" fn hear(event: i32, _data: usize) {
    match event {
        PRESUSPEND => mark(Op::Presuspend, (0, 0)),
        PRECHECKPOINT => begin_checkpoint(),
        RESUME => resume(),
        RESTART => restart(),
        RUNNING => mark(Op::Running, (0, 0)),
        _ => {}
    }
}

fn mark(op: Op, (size, aux): (u64, u64)) {
    if let Some(thread) = call::enter() {
        record::mark(thread, op, size, aux);
    }
}

/// A checkpoint's record must outlive the node's shared memory.
pub fn flush_now() {
    let (_blocked, thread) = (SignalsBlocked::new(), Thread::current());
    if call::join_stream(thread) {
        _ = flush::everything(thread);
    }
}

fn begin_checkpoint() {
    let generation = ask(c"dmtcp_get_generation").unwrap_or(0) as u32;
    let label = (generation.into(), ask(c"dmtcp_get_coordinator_timestamp").unwrap_or(0));
    mark(Op::Precheckpoint, label);
    if let Some(memory) = node_memory() {
        mark(Op::Memory, memory);
    }
    flush_now();

    let _blocked = SignalsBlocked::new();
    let has_ring = stream::is_recording();
    let ring_home = if has_ring { LIVE.ring.get() } else { 0 };
    let mut held_lanes = [0; LANES / 64];
    for index in (0..LANES).filter(|_| has_ring) {
        let is_held = ring::owner(index) == PREPARING
            || (ring::is_in_use(index) && !sys::thread_is_gone(LIVE.pid.get(), ring::owner(index)));
        held_lanes[index / 64] |= u64::from(is_held) << (index % 64);
    }
    let (identity, era, descriptor_pages) = (*IDENTITY.get(), LIVE.era.get(), descriptors::pages());
    // SAFETY: every other thread is suspended; the home address is the ring's, which has a second view by then.
    unsafe {
        CHECKPOINTED
            .change(|noted| *noted = Checkpointed { identity, era, ring_home, held_lanes, descriptor_pages, label });
        if has_ring && LIVE.ring_is_shared.get() {
            match sys::map_again(ring_home, RING_BYTES) {
                Ok(away) => {
                    LIVE.ring.set(away);
                    _ = sys::map(ring_home, RING_BYTES, libc::PROT_NONE, None);
                }
                // The image will have a hole there, which the restart must leave alone.
                Err(_) => CHECKPOINTED.change(|noted| noted.ring_home = 0),
            }
        }
    }
    RESTORED_ERA.set(0);
    CHECKPOINTING.set(true);
    LIVE.announce();
}

fn resume() {
    let Checkpointed { ring_home, label, .. } = *CHECKPOINTED.get();
    {
        let _blocked = SignalsBlocked::new();
        let away = LIVE.ring.get();
        if ring_home != 0 && ring_home != away {
            // SAFETY: every other thread is suspended, and both ranges are ours.
            unsafe {
                match sys::move_mapping(away, RING_BYTES, ring_home) {
                    Ok(_) => LIVE.ring.set(ring_home),
                    Err(_) => {
                        ring::neutralize(ring_home);
                        LIVE.set_phase(Phase::Off);
                    }
                }
            }
        }
        CHECKPOINTING.set(false);
        LIVE.announce();
    }
    mark(Op::Resume, label);
    flush_now();
}

fn restart() {
    let checkpointed = CHECKPOINTED.get();
    {
        let _blocked = SignalsBlocked::new();
        LIVE.set_phase(Phase::Starting);
        CHECKPOINTING.set(false);
        descriptors::keep_only(&checkpointed.descriptor_pages);
        warn::note_stderr();
        warn::take_as_told(0);
        // SAFETY: every other thread is suspended, and the image has kept the home address for us.
        unsafe {
            if checkpointed.ring_home != 0 {
                ring::neutralize(checkpointed.ring_home);
            }
            load_restarts_settings();
            stream::start_again(checkpointed.identity, Origin::Restart, checkpointed.ring_home);
        }
        if LIVE.phase() == Phase::Running {
            let is_held = |index: &usize| checkpointed.held_lanes[index / 64] >> (index % 64) & 1 == 1;
            (0..LANES).filter(is_held).for_each(|index| ring::assign(index, PREPARING));
            RESTORED_ERA.set(LIVE.era.get());
        }
    }
    mark(Op::Restart, checkpointed.label);
    flush_now();
}

/// A restored process has its old environment. If `dmtcp_restart` was told where to trace, that counts instead.
unsafe fn load_restarts_settings() {
    let (Some(fd), Ok(mut scratch)) = (ask(c"dmtcp_protected_environ_fd"), Scratch::new(2 << 20)) else { return };
    let entries = sys::read_from_start(fd as i32, scratch.bytes());
    let variable = |name: &[u8]| entries.split(|&byte| byte == 0).find_map(|entry| value_of(entry, name));
    if variable(names::DIR.as_bytes()).is_some() {
        // SAFETY: the caller keeps every other thread out.
        unsafe { settings::load(&variable) };
    }
}

/// The node's available and total bytes.
fn node_memory() -> Option<(u64, u64)> {
    let mut buffer = [0; 256];
    let text = sys::read_file(c"/proc/meminfo", &mut buffer);
    let bytes = |label: &[u8]| {
        let value = text.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(label))?;
        Some(parse_number(value.strip_suffix(b"kB")?.trim_ascii(), 10)? << 10)
    };
    bytes(b"MemAvailable:").zip(bytes(b"MemTotal:"))
}
