//! Starts and ends a stream.

use ckptrace_shared::block::{self, BLOCK_HEADER_BYTES, BlockHeader, kind};
use ckptrace_shared::metadata::{Ending, Metadata, Note, Origin, Process};
use ckptrace_shared::ring::{EXITED, REPLACED, RING_MAGIC};

use super::live::{LIVE, Phase};
use super::thread::Thread;
use super::trace_file::{self, FileName, TraceFile};
use super::{flush, forks, hold, restorable, ring, witness};
use crate::os::signals::SignalsBlocked;
use crate::os::{self, Errno, clock, file, memory, task};

/// Streams of one file that may wait in their rings for disk space. More would take the job's shared memory.
const MAX_DEFERRED: u32 = 256;
/// The part of a process block that is no text, and more.
const FIXED_PROCESS_BYTES: usize = BLOCK_HEADER_BYTES + 128;

/// Where a stream is to be kept.
pub struct Placement {
    /// The file of its predecessor, if that is on this host and in this directory.
    pub inherited: Option<FileName>,
    /// It uses the inherited file only if it can make none.
    pub wants_own_file: bool,
    /// The address of an earlier ring, or 0.
    pub ring_home: usize,
}

/// Whether there is a ring to write to.
#[inline(never)]
pub fn is_recording() -> bool {
    // The starter has signals blocked, so it cannot be suspended. The wait is bounded all the same.
    for _ in 0..10_000 {
        match LIVE.phase() {
            Phase::Starting => task::sleep_a_millisecond(),
            Phase::Running | Phase::Ended => return !restorable::is_half_restored(),
            Phase::New | Phase::Off => break,
        }
    }
    false
}

/// Makes the ring and the first block of `process`. Returns the file that it appends to, unless it cannot be recorded.
/// The caller then sets the phase.
///
/// # Safety
/// Signals must be blocked, the phase must be `Starting`, the options must be set, and the ring's home must be unused.
pub unsafe fn prepare(process: &Process, placement: &Placement) -> Option<FileName> {
    LIVE.number_new_stream();
    LIVE.stream.set(process.stream);
    LIVE.pid.set(process.pid);
    LIVE.bytes_written.set(0);
    for flag in [&LIVE.is_full, &LIVE.is_described, &LIVE.ring_is_shared, &LIVE.ring_is_unlinked] {
        flag.set(false);
    }
    forks::prepare();
    let give_up = |error: Errno| trace_file::warn_of(error.cause(), b"the job goes on untraced");
    // SAFETY: the caller keeps every other thread out, and vouches for the home.
    unsafe {
        witness::begin(process.origin == Origin::Fork);
        // The ring comes first: a reader takes a stream that has neither ring nor ending for a lost one.
        ring::create(placement.ring_home).map_err(give_up).ok()?;
        ring::add_lost(LIVE.lost_before_start.swap(0));
        LIVE.flush_at.set(clock::ticks() + flush::PERIOD);
        let found = find_file(process, placement).map_err(give_up).ok();
        if found.is_none() {
            ring::unlink();
            ring::neutralize(LIVE.ring.get());
            LIVE.ring_is_shared.set(false);
        }
        found
    }
}

/// Writes the process block to the first file that takes it, or else arranges for that to be done later.
unsafe fn find_file(process: &Process, placement: &Placement) -> os::Result<FileName> {
    let (own, header) = (FileName { pid: process.pid, stream: process.stream }, TraceFile::header(kind::PROCESS));
    // SAFETY: the caller keeps every other thread out.
    let choose = |name| unsafe { trace_file::choose(name) };
    // SAFETY: as above.
    let keep_block = |sequence| unsafe { keep_process_block(process, BlockHeader { sequence, ..header }) };
    let fall_back_on = |inherited| {
        choose(own);
        file::unlink(trace_file::path());
        choose(inherited);
        inherited
    };
    keep_block(0);
    let mut names = [placement.inherited, Some(own)];
    if placement.wants_own_file {
        names.reverse();
    }
    let mut error = Errno(libc::EIO);
    for name in names.into_iter().flatten() {
        choose(name);
        // SAFETY: as above.
        unsafe { ring::header_to_fill() }.magic = RING_MAGIC;
        match trace_file::try_with_open(name != own, &mut |_| Ok(())) {
            Ok(()) if name == own || !placement.wants_own_file => return Ok(name),
            Ok(()) => return Ok(fall_back_on(name)),
            Err(failure) => error = failure,
        }
    }

    // Some file must show that a stream is missing: the inherited one by its count, or else its own by being empty.
    let missing = placement.inherited.and_then(|name| {
        choose(name);
        trace_file::count_missing_stream()
    });
    choose(own);
    let name = match (placement.inherited, missing) {
        (Some(inherited), Some(missing)) => {
            keep_block(block::DEFERRED);
            Some(fall_back_on(inherited)).filter(|_| missing <= MAX_DEFERRED)
        }
        (None, _) => Some(own).filter(|_| file::may_access(libc::AT_FDCWD, trace_file::path(), libc::W_OK)),
        (Some(_), None) => None,
    };
    name.ok_or(error).inspect(|_| trace_file::warn_of(error.cause(), b"the job goes on, and lost events are counted"))
}

#[inline(never)]
unsafe fn keep_process_block(process: &Process, header: BlockHeader) {
    let other_bytes = FIXED_PROCESS_BYTES + process.host.len() + process.program.len();
    // SAFETY: the caller keeps every other thread out, and whatever the block held is written anew.
    let (room, block) =
        unsafe { (ring::room_for_process_block(other_bytes + process.command.len()), &mut *ring::process_block()) };
    let command = process.command.get(..room.saturating_sub(other_bytes)).unwrap_or(process.command);
    let Some((front, rest)) = block.split_first_chunk_mut() else { return };
    let payload = Process { command, ..*process }.to_payload(rest).unwrap_or_default();
    *front = header.sealing(payload).encode();
    LIVE.process_block_bytes.set((BLOCK_HEADER_BYTES + payload.len()) as u32);
}

/// Adds something that a report must tell. Signals must be blocked.
pub fn note(note: &Note) {
    trace_file::note(note);
}

/// Writes out everything and the ending: an exit with this status, or else an exec. Says whether this call did.
#[inline(never)]
pub fn end(thread: &Thread, exit_status: Option<u8>) -> bool {
    let _blocked = SignalsBlocked::new();
    if !thread.join_stream() || !LIVE.advance(Phase::Running, Phase::Ended) {
        return false;
    }
    LIVE.ender.set(thread.id.get());
    let mut buffer = [0; 8];
    let payload = exit_status.map_or(Ending::Exec, Ending::Exit).to_payload(&mut buffer).unwrap_or_default();
    match flush::everything(thread, Some(payload)) {
        Ok(()) => ring::unlink(),
        // The ring is the only copy, and stays for `ckptrace collect`.
        Err(_) => ring::keep_ending(exit_status.map_or(REPLACED, |status| EXITED | u32::from(status))),
    }
    true
}

/// The program goes on, though its stream has ended. `start` begins the next one.
pub fn start_after_end(start: impl FnOnce()) {
    hold::without_holds(|| {
        let ended_ring = LIVE.ring.get();
        if LIVE.advance(Phase::Ended, Phase::Starting) {
            flush::withdraw_calls();
            start();
            // SAFETY: no stream uses it now; a thread that is still in it may go on writing to what replaces it.
            unsafe { ring::neutralize(ended_ring) };
        }
    });
}

/// Where the ring lies. The child of a fork has none there.
pub fn ring_address() -> usize {
    LIVE.ring.get()
}

/// Gives the child of a fork harmless memory at its parent's [`ring_address`], for a hook that it was forked within.
pub fn fill_parents_ring(address: usize) {
    memory::map_if_free(address, ring::MAPPED_BYTES);
}
