//! Empties lanes into the trace file. Signals must be blocked.

use ckptrace_shared::block::{BlockHeader, kind};
use ckptrace_shared::metadata::Note;
use ckptrace_shared::ring::{Extent, LANES, MAX_LANE_BYTES};

use crate::lane::Lane;
use crate::live::LIVE;
use crate::sys::{self, Scratch};
use crate::thread::Thread;
use crate::trace_file::TraceFile;
use crate::{clock, files, ring, settings};

fn save(file: &TraceFile, lane: &Lane, extent: Extent, thread: u32, chunk: &[u8]) -> sys::Result<()> {
    let (lane_index, sequence) = (lane.index.get(), extent.sequence);
    file.append(BlockHeader { lane: lane_index, thread, sequence, ..TraceFile::header(kind::CHUNK) }, chunk)?;
    lane.saved.set(extent.word());
    Ok(())
}

fn has_news(lane: &Lane) -> bool {
    let extent = lane.cursor.extent();
    extent.length > 0 && extent.word() != lane.saved.get()
}

/// Writes out the caller's own lane and starts its next chunk. On failure the chunk stays.
pub fn own_lane(lane: &Lane) -> sys::Result<()> {
    if has_news(lane) {
        save(&TraceFile::open()?, lane, lane.cursor.extent(), lane.thread.get(), lane.chunk())?;
    }
    lane.recycle();
    Ok(())
}

/// As [`own_lane`], but a chunk that cannot be written is dropped and counted.
pub fn empty_own_lane(lane: &Lane) {
    if own_lane(lane).is_err() {
        ring::count_lost(lane.unsaved_events());
        lane.recycle();
        // The chunk may have held their names.
        files::doubt_all();
    }
}

/// Writes out what every lane holds, and then the block that says so.
pub fn everything(thread: &Thread) -> sys::Result<TraceFile> {
    let whole = TraceFile::header(kind::WHOLE);
    LIVE.flush_at.set(whole.anchor.ticks + clock::FLUSH_PERIOD);
    let file = TraceFile::open()?;
    let mut scratch = None;
    for index in (0..LANES).filter(|&index| ring::is_in_use(index) && has_news(ring::lane(index))) {
        let lane = ring::lane(index);
        if usize::from(thread.lanes[0].get()) == index + 1 && !thread.encoding.get() {
            save(&file, lane, lane.cursor.extent(), lane.thread.get(), lane.chunk())?;
            lane.recycle();
            continue;
        }
        let buffer = match &mut scratch {
            Some(scratch) => scratch,
            None => scratch.insert(Scratch::new(MAX_LANE_BYTES)?),
        }
        .bytes();
        if let Some((extent, writer)) = lane.rescue(buffer).filter(|(extent, _)| extent.length > 0) {
            save(&file, lane, extent, writer, buffer.get(..extent.length as usize).unwrap_or_default())?;
        }
    }
    file.append(whole, &[])?;
    Ok(file)
}

/// Does the periodic flush, in the one thread that gets there first.
pub fn if_due(thread: &Thread, now: u64) {
    if now >= LIVE.flush_at.get() && now >= LIVE.flush_at.swap(now + clock::FLUSH_PERIOD) {
        _ = everything(thread);
    }
}

/// From the limit on, only the events of checkpoints are kept.
pub fn check_size_limit(lane: &Lane) {
    let bytes = settings::get().max_size;
    if LIVE.bytes_written.get() + u64::from(lane.cursor.extent().length) >= bytes && LIVE.is_full.raise() {
        LIVE.announce();
        _ = TraceFile::open().map(|file| file.note(Note::SizeLimit { bytes }));
    }
}
