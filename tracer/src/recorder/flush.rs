//! Empties lanes into the trace file. Signals must be blocked, unless a function says otherwise.

use ckptrace_shared::block::{BlockHeader, kind};
use ckptrace_shared::metadata::Note;
use ckptrace_shared::ring::{CALLS_UNDER_WAY, Extent, MAX_LANE_BYTES};

use super::lane::Lane;
use super::live::{LIVE, Phase};
use super::options::OPTIONS;
use super::thread::Thread;
use super::trace_file::{self, TraceFile};
use super::{ring, witness};
use crate::os;
use crate::os::memory::Scratch;
use crate::os::signals::SignalsBlocked;

/// About 3 seconds, at any tick rate that the tracer meets.
pub const PERIOD: u64 = 1 << 28;

#[inline(never)]
fn write_chunk(file: &TraceFile, lane: &Lane, extent: Extent, thread: u32, chunk: &[u8]) -> os::Result<()> {
    let (lane, sequence) = (lane.index.get(), extent.sequence);
    file.append(BlockHeader { lane, thread, sequence, ..TraceFile::header(kind::CHUNK) }, chunk)
}

#[inline(never)]
fn write_calls(file: &TraceFile, lane: &Lane, calls: u64) -> os::Result<()> {
    file.append(BlockHeader { lane: lane.index.get(), ..TraceFile::header(kind::CALLS) }, &calls.to_le_bytes())
}

fn has_news(lane: &Lane) -> bool {
    let extent = lane.cursor.extent();
    extent.length > 0 && extent.word() != lane.saved.get()
}

/// Writes out the caller's own lane and starts its next chunk. On failure the chunk stays.
#[inline(never)]
pub fn own_lane(lane: &Lane) -> os::Result<()> {
    if has_news(lane) {
        trace_file::with_open(&mut |file| {
            write_chunk(file, lane, lane.cursor.extent(), lane.thread.get(), lane.chunk())
        })?;
    }
    lane.recycle();
    Ok(())
}

/// As [`own_lane`], but a chunk that cannot be written is dropped and counted.
#[inline(never)]
pub fn empty_own_lane(lane: &Lane) {
    if own_lane(lane).is_err() {
        ring::add_lost(lane.unsaved_events());
        lane.recycle();
        // The chunk may have held their names.
        LIVE.doubt_files();
    }
}

/// Writes out what every lane holds, the block that says so with the kernel's counters, and then the payload of
/// the `ending`, if there is one.
#[inline(never)]
pub fn everything(thread: &Thread, ending: Option<&[u8]>) -> os::Result<()> {
    let (reading, written_before) = (witness::reading(), LIVE.bytes_written.get());
    let whole = TraceFile::header(kind::WHOLE);
    LIVE.flush_at.set(whole.anchor.ticks + PERIOD);
    let own = thread.held_lane(0).filter(|_| !thread.encoding.get());
    let is_own = |lane: &Lane| own.is_some_and(|own| core::ptr::eq(own, lane));
    let outcome = trace_file::with_open(&mut |file| {
        for lane in ring::lanes_in_use() {
            // Read before the chunk, so that a call which ends in between is in one of the two.
            let calls = lane.calls();
            if has_news(lane) {
                copy_out(file, lane, is_own(lane))?;
            }
            if ending.is_some() && calls & CALLS_UNDER_WAY != 0 {
                write_calls(file, lane, calls)?;
            }
        }
        let reading =
            reading.map(|reading| reading.after_own_write(LIVE.bytes_written.get() - written_before).encode());
        file.append(whole, reading.as_ref().map_or(&[], |words| words.as_flattened()))?;
        let Some(ending) = ending else { return Ok(()) };
        // Another stream may have made the file anew meanwhile.
        file.describe()?;
        file.append(TraceFile::header(kind::ENDING), ending)
    });
    for lane in ring::lanes_in_use() {
        let written = lane.written.swap(0);
        if outcome.is_ok() && written != 0 {
            lane.saved.set(written);
        }
    }
    if let Some(own) = own.filter(|_| outcome.is_ok()) {
        own.recycle();
    }
    outcome
}

fn copy_out(file: &TraceFile, lane: &Lane, is_own: bool) -> os::Result<()> {
    let mut scratch;
    let (extent, writer, chunk) = if is_own {
        (lane.cursor.extent(), lane.thread.get(), lane.chunk())
    } else {
        scratch = Scratch::new(MAX_LANE_BYTES)?;
        let Some((extent, writer)) = lane.rescue(scratch.bytes()).filter(|(extent, _)| extent.length > 0) else {
            return Ok(());
        };
        (extent, writer, scratch.bytes().get(..extent.length as usize).unwrap_or_default())
    };
    write_chunk(file, lane, extent, writer, chunk).inspect(|()| lane.written.set(extent.word()))
}

/// Makes all events so far outlive the node's shared memory. It blocks signals by itself.
pub fn flush_now() {
    flush_as(Thread::current());
}

/// [`flush_now`], where `thread` stands for the calling one.
#[inline(never)]
pub fn flush_as(thread: &Thread) {
    let _blocked = SignalsBlocked::new();
    if thread.join_stream() {
        _ = everything(thread, None);
    }
}

/// Does the periodic flush, in the one thread that gets there first.
pub fn if_due(thread: &Thread, now: u64) {
    if now >= LIVE.flush_at.get() && now >= LIVE.flush_at.swap(now + PERIOD) && LIVE.phase() == Phase::Running {
        _ = everything(thread, None);
    }
}

/// From the limit on, only vital events are kept.
pub fn check_size_limit(lane: &Lane) {
    let bytes = OPTIONS.get().max_size;
    if LIVE.bytes_written.get() + u64::from(lane.cursor.extent().length) >= bytes && LIVE.is_full.raise() {
        LIVE.revoke_permits();
        trace_file::note(&Note::SizeLimit { bytes });
    }
}

/// The file says that the stream is whole, and no ring will be left to say otherwise.
fn confess_failure(outcome: os::Result<()>) {
    if outcome.is_err() && LIVE.ring_is_unlinked.get() {
        LIVE.ring_is_unlinked.set(false);
        trace_file::count_missing_stream();
    }
}

pub fn lane_after_end(lane: &Lane) {
    confess_failure(own_lane(lane));
}

pub fn calls_after_end(lane: &Lane) {
    confess_failure(trace_file::with_open(&mut |file| write_calls(file, lane, lane.calls())));
}

/// The ending has cut no call short after all. One that returns in the next stream is counted there.
pub fn withdraw_calls() {
    _ = trace_file::with_open(&mut |file| {
        let mut lanes =
            ring::lanes_in_use().filter(|lane| lane.calls_under_way() != 0 && ring::is_held(lane.thread.get()));
        lanes.try_for_each(|lane| write_calls(file, lane, !CALLS_UNDER_WAY))
    });
}

/// Every block carries the count of lost events. It blocks signals by itself.
pub fn loss_after_end() {
    let _blocked = SignalsBlocked::new();
    calls_after_end(ring::lane(0));
}
