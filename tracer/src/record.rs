//! Puts records in the thread's lane: straight in when all is as it was, else with signals blocked.

use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use ckptrace_shared::codec::{self, MAX_EVENT_BYTES, Predictor};
use ckptrace_shared::event::{Event, FileKind, MpiContext, Op};

use crate::lane::{Lane, Tail};
use crate::lineage::IDENTITY;
use crate::live::{LIVE, Number, Phase};
use crate::sys::SignalsBlocked;
use crate::thread::Thread;
use crate::{call, clock, dmtcp, files, flush, ring};

/// MPI calls that the process has begun.
pub static MPI_TICK: Number = Number::new();

/// What a record is written under.
#[derive(Clone, Copy)]
pub struct Terms {
    /// The stream in which its times were read.
    pub era: u32,
    /// It belongs to a checkpoint, and is kept past the size limit.
    pub vital: bool,
}

#[inline(always)]
fn encode_event(thread: &Thread, event: &Event, predictor: &mut Predictor, tail: &mut Tail) {
    let tick = MPI_TICK.get();
    if tick != 0 {
        let within_io = thread.mpi_io_tick.get() != 0;
        let context = MpiContext { tick: if within_io { thread.mpi_io_tick.get() } else { tick }, within_io };
        if context != predictor.context() {
            predictor.encode_context(context, tail);
        }
    }
    predictor.encode(event, tail);
}

/// Says whether the record is written.
#[inline(always)]
fn try_directly(
    thread: &Thread,
    era: u32,
    bytes: usize,
    now: u64,
    encode: impl FnOnce(&mut Predictor, &mut Tail),
) -> bool {
    if thread.encoding.get() {
        return false;
    }
    thread.encoding.set(true);
    // SeqCst, for the compiler only: a signal handler must find the flag set for as long as the lane is in flux.
    compiler_fence(SeqCst);
    let mut written = None;
    if let Some(lane) = thread.lane.get().filter(|_| thread.is_up_to_date() && thread.era.get() == era) {
        let extent = lane.cursor.extent();
        if lane.has_room(extent, bytes) && now < lane.due.get() {
            // SAFETY: the room was just checked, and the flag keeps handlers out of this lane.
            unsafe { lane.append(extent, encode) };
            written = Some(lane);
        }
    }
    // SeqCst: as above.
    compiler_fence(SeqCst);
    let stands = written.is_some_and(|lane| thread.is_up_to_date() || outlasted_change(lane, era));
    thread.encoding.set(false);
    stands
}

/// Something changed while a record was written. Says whether the record is in the trace all the same.
#[cold]
fn outlasted_change(lane: &Lane, era: u32) -> bool {
    let _blocked = SignalsBlocked::new();
    if LIVE.era.get() != era {
        // After a restart this memory was zero, so it still is only if the record was finished before the checkpoint.
        return lane.cursor.extent().length == 0;
    }
    if LIVE.phase() == Phase::Ended {
        flush::empty_own_lane(lane);
    }
    true
}

/// For the hooks whose speed matters most.
#[inline(always)]
pub fn event_inline(thread: &Thread, terms: Terms, event: Event) {
    let encode = |predictor: &mut Predictor, tail: &mut Tail| encode_event(thread, &event, predictor, tail);
    if !try_directly(thread, terms.era, MAX_EVENT_BYTES, event.end(), encode) {
        // A copy, so that the fast path can keep the fields in registers.
        event_slowly(thread, terms, &{ event });
    }
}

#[inline(never)]
pub fn event(thread: &Thread, terms: Terms, event: &Event) {
    event_inline(thread, terms, *event);
}

#[cold]
#[inline(never)]
fn event_slowly(thread: &Thread, terms: Terms, event: &Event) {
    slowly(thread, terms, MAX_EVENT_BYTES, 1, &|predictor, tail| encode_event(thread, event, predictor, tail));
}

/// An event that takes no time and is always kept.
pub fn mark(thread: &Thread, op: Op, size: u64, aux: u64) {
    let terms = Terms { era: thread.era.get(), vital: true };
    event(thread, terms, &Event { size, aux, result: 0, start: clock::ticks(), ..Event::new(op) });
}

pub fn name(thread: &Thread, vital: bool, key: u64, kind: FileKind, path: &[u8]) {
    let (era, bytes) = (thread.era.get(), MAX_EVENT_BYTES + path.len());
    let encode: &dyn Fn(&mut Predictor, &mut Tail) = &|_, tail| codec::encode_name(key, kind, path, tail);
    if !try_directly(thread, era, bytes, 0, encode) {
        slowly(thread, Terms { era, vital }, bytes, 0, encode);
    }
}

/// Whether all that this process does now is part of a checkpoint or a restart.
pub fn all_is_vital() -> bool {
    dmtcp::is_checkpointing() || IDENTITY.get().serves_checkpoint
}

#[cold]
#[inline(never)]
fn slowly(thread: &Thread, terms: Terms, bytes: usize, events: u64, encode: &dyn Fn(&mut Predictor, &mut Tail)) {
    if dmtcp::is_checkpointing() && try_during_checkpoint(thread, terms.era, bytes, encode) {
        return;
    }
    let is_unwanted = || LIVE.is_full.get() && !terms.vital && !all_is_vital();
    if is_unwanted() && clock::ticks() < LIVE.flush_at.get() {
        return ring::count_lost(events);
    }
    let _blocked = SignalsBlocked::new();
    if !call::join_stream(thread) {
        return;
    }
    let now = clock::ticks();
    let is_from_another_life = terms.era != thread.era.get();
    if is_from_another_life {
        // The call may have moved a position that was read again since.
        files::doubt_all();
    }
    let wanted = !is_from_another_life && !is_unwanted();
    match wanted.then(|| lane_of(thread)).flatten().filter(|lane| make_room(lane, bytes, now)) {
        Some(lane) => {
            // SAFETY: there is room, signals are blocked, and `lane_of` gives no lane that is being written.
            unsafe { lane.append(lane.cursor.extent(), encode) };
            flush::check_size_limit(lane);
            if LIVE.phase() == Phase::Ended {
                flush::empty_own_lane(lane);
            }
        }
        None => ring::count_lost(events),
    }
    flush::if_due(thread, now);
    call::allow_fast_path(thread);
}

/// DMTCP makes thousands of calls while the job stands still, and none may take the fast path, or the image would keep
/// that permission. But only its own thread runs, which a restart never resumes within a hook, so what [`call::enter`]
/// found still holds and needs no further system call. Says whether the record is written.
fn try_during_checkpoint(thread: &Thread, era: u32, bytes: usize, encode: &dyn Fn(&mut Predictor, &mut Tail)) -> bool {
    let is_current = LIVE.phase() == Phase::Running && era == LIVE.era.get() && era == thread.era.get();
    let Some(index) = usize::from(thread.lanes[0].get()).checked_sub(1).filter(|_| is_current) else { return false };
    if !ring::is_in_use(index) || thread.encoding.replace(true) {
        return false;
    }
    // SeqCst, for the compiler only: as in `try_directly`.
    compiler_fence(SeqCst);
    let lane = ring::lane(index);
    let fits = lane.has_room(lane.cursor.extent(), bytes) && clock::ticks() < lane.due.get();
    if fits {
        // SAFETY: the room was just checked, and the flag keeps handlers out of this lane.
        unsafe { lane.append(lane.cursor.extent(), encode) };
    }
    // SeqCst: as above.
    compiler_fence(SeqCst);
    thread.encoding.set(false);
    fits
}

fn make_room(lane: &Lane, bytes: usize, now: u64) -> bool {
    if now >= lane.due.get() {
        _ = flush::own_lane(lane);
        lane.due.set(now + clock::FLUSH_PERIOD);
    }
    while !lane.has_room(lane.cursor.extent(), bytes) {
        if !lane.grow() {
            flush::empty_own_lane(lane);
            lane.due.set(now + clock::FLUSH_PERIOD);
            return lane.has_room(lane.cursor.extent(), bytes);
        }
    }
    true
}

fn lane_of(thread: &Thread) -> Option<&'static Lane> {
    let is_nested = thread.encoding.get();
    let held = &thread.lanes[usize::from(is_nested)];
    let index = match usize::from(held.get()).checked_sub(1) {
        Some(index) if ring::is_in_use(index) => index,
        // A restart has kept it for this thread.
        Some(index) if ring::prepare(index, thread.id.get()) => index,
        _ => {
            held.set(0);
            claim_lane(thread)?
        }
    };
    held.set(index as u16 + 1);
    // During a checkpoint the ring is not at the address that the thread will need afterwards.
    if !is_nested && !dmtcp::is_checkpointing() {
        thread.lane.set(Some(ring::lane(index)));
    }
    Some(ring::lane(index))
}

fn claim_lane(thread: &Thread) -> Option<usize> {
    if let Some(fewer) = thread.lane_backoff.get().checked_sub(1) {
        thread.lane_backoff.set(fewer);
        return None;
    }
    let Some(index) = ring::claim(thread.id.get()) else {
        thread.lane_backoff.set(1024);
        return None;
    };
    let lane = ring::lane(index);
    flush::empty_own_lane(lane);
    lane.thread.set(thread.id.get());
    Some(index)
}
