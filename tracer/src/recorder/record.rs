//! Puts records in the thread's lane: straight in under a permit, else with signals blocked.

use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use ckptrace_shared::codec::{self, MAX_EVENT_BYTES, Predictor};
use ckptrace_shared::event::{Event, FileKind, MpiContext, Op};

use super::call::Subject;
use super::hold::Hold;
use super::lane::{Lane, Tail};
use super::live::{LIVE, Phase};
use super::options::OPTIONS;
use super::thread::Thread;
use super::{flush, restorable, ring, stream};
use crate::os::cells::Number;
use crate::os::clock;

/// MPI calls that the process has begun.
pub static MPI_TICK: Number = Number::new();

/// What a record is written under.
#[derive(Clone, Copy)]
pub struct Terms {
    /// The stream in which its times were read.
    pub stream_number: u32,
    /// It is kept past the size limit.
    pub is_vital: bool,
}

/// Whether no filter or limit applies to what this process does now.
pub fn all_is_vital() -> bool {
    restorable::is_restorable() || OPTIONS.get().all_is_vital
}

#[cold]
#[inline(never)]
pub fn count_lost(events: u64) {
    if LIVE.phase() == Phase::New {
        LIVE.lost_before_start.add(events);
    } else if events > 0 && stream::is_recording() {
        ring::add_lost(events);
        if LIVE.phase() == Phase::Ended {
            flush::loss_after_end();
        }
    }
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
    stream_number: u32,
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
    if let Some(lane) = thread.permitted_lane(now).filter(|_| thread.stream_number.get() == stream_number) {
        let extent = lane.cursor.extent();
        if lane.has_room(extent, bytes) {
            // SAFETY: the room was just checked, and the flag keeps handlers out of this lane.
            unsafe { lane.append(extent, encode) };
            written = Some(lane);
        }
    }
    // SeqCst: as above.
    compiler_fence(SeqCst);
    let stands = written.is_some_and(|lane| thread.has_permit() || outlasted_change(lane, stream_number));
    thread.encoding.set(false);
    stands
}

/// Something changed while a record was written. Says whether the record is sure to be in the trace all the same.
#[cold]
#[inline(never)]
fn outlasted_change(lane: &Lane, stream_number: u32) -> bool {
    let _hold = Hold::new();
    let is_same_stream = stream::is_recording() && LIVE.stream_number.get() == stream_number;
    if is_same_stream && LIVE.phase() == Phase::Ended {
        flush::lane_after_end(lane);
    }
    is_same_stream
}

/// For the hooks whose speed matters most.
#[inline(always)]
pub fn event_inline(thread: &Thread, terms: Terms, event: Event) {
    let encode = |predictor: &mut Predictor, tail: &mut Tail| encode_event(thread, &event, predictor, tail);
    if !try_directly(thread, terms.stream_number, MAX_EVENT_BYTES, event.end(), encode) {
        // A copy, so that the fast path can keep the fields in registers.
        event_slowly(thread, terms, &{ event });
    }
}

#[inline(never)]
fn encode_event_apart(thread: &Thread, event: &Event, predictor: &mut Predictor, tail: &mut Tail) {
    // A copy, which the compiler can keep in a register.
    let mut own_tail = *tail;
    encode_event(thread, event, predictor, &mut own_tail);
    *tail = own_tail;
}

#[inline(never)]
pub fn event(thread: &Thread, terms: Terms, event: &Event) {
    let encode = |predictor: &mut Predictor, tail: &mut Tail| encode_event_apart(thread, event, predictor, tail);
    if !try_directly(thread, terms.stream_number, MAX_EVENT_BYTES, event.end(), encode) {
        event_slowly(thread, terms, event);
    }
}

#[cold]
#[inline(never)]
fn event_slowly(thread: &Thread, terms: Terms, event: &Event) {
    slowly(thread, terms, MAX_EVENT_BYTES, 1, &|predictor, tail| encode_event_apart(thread, event, predictor, tail));
}

/// An event that takes no time and is always kept.
#[inline(never)]
pub fn mark(thread: &Thread, op: Op, file: u64, (size, aux): (u64, u64)) {
    mark_with(thread, Event { file, size, aux, ..Event::new(op) });
}

pub fn mark_with(thread: &Thread, fields: Event) {
    let terms = Terms { stream_number: thread.stream_number.get(), is_vital: true };
    event(thread, terms, &Event { start: clock::ticks(), ..fields });
}

/// A mark about `subject`, which is left out past the size limit.
#[inline(never)]
pub fn mark_on(thread: &Thread, subject: &impl Subject, fields: Event) {
    if !LIVE.is_full.get() {
        let terms = Terms { stream_number: thread.stream_number.get(), is_vital: subject.is_vital() };
        event(thread, terms, &Event { file: subject.key(), start: clock::ticks(), ..fields });
    }
}

pub fn name(thread: &Thread, is_vital: bool, key: u64, kind: FileKind, path: &[u8]) {
    let (stream_number, bytes) = (thread.stream_number.get(), MAX_EVENT_BYTES + path.len());
    let encode: &dyn Fn(&mut Predictor, &mut Tail) = &|_, tail| codec::encode_name(key, kind, path, tail);
    if !try_directly(thread, stream_number, bytes, clock::ticks(), encode) {
        slowly(thread, Terms { stream_number, is_vital }, bytes, 0, encode);
    }
}

#[cold]
#[inline(never)]
fn slowly(thread: &Thread, terms: Terms, bytes: usize, events: u64, encode: &dyn Fn(&mut Predictor, &mut Tail)) {
    let is_unwanted = LIVE.is_full.get() && !terms.is_vital && !all_is_vital();
    if is_unwanted && clock::ticks() < LIVE.flush_at.get() {
        return count_lost(events);
    }
    let (_hold, permit) = (Hold::new(), LIVE.permit());
    if !thread.join_stream() {
        return count_lost(events);
    }
    let now = clock::ticks();
    let is_from_another_stream = terms.stream_number != thread.stream_number.get();
    if is_from_another_stream {
        // The call may have moved a position that was read again since.
        LIVE.doubt_files();
    }
    let lane = (!is_from_another_stream && !is_unwanted).then(|| thread.own_lane(thread.encoding.get())).flatten();
    match lane.filter(|lane| make_room(lane, bytes, now)) {
        Some(lane) => {
            // SAFETY: there is room, signals are blocked, and a lane that is being written is not this one.
            unsafe { lane.append(lane.cursor.extent(), encode) };
            flush::check_size_limit(lane);
            if LIVE.phase() == Phase::Ended {
                flush::lane_after_end(lane);
            }
        }
        None => count_lost(events),
    }
    flush::if_due(thread, now);
    thread.renew(permit);
}

fn make_room(lane: &Lane, bytes: usize, now: u64) -> bool {
    if now >= lane.due.get() {
        _ = flush::own_lane(lane);
        lane.due.set(now + flush::PERIOD);
    }
    while !lane.has_room(lane.cursor.extent(), bytes) {
        if !lane.grow() {
            flush::empty_own_lane(lane);
            lane.due.set(now + flush::PERIOD);
            return lane.has_room(lane.cursor.extent(), bytes);
        }
    }
    true
}
