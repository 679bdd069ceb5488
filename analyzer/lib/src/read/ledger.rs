//! What the blocks of one stream say, short of its events.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ckptrace_shared::block::{BlockHeader, DEFERRED, kind};
use ckptrace_shared::clock::Anchor;
use ckptrace_shared::metadata::{Ending, Metadata, Note, Process, Source};
use ckptrace_shared::ring::{CALLS_UNDER_WAY, PAGE_BYTES};
use ckptrace_shared::witness::Reading;

use super::bytes::Bytes;
use super::clock::wall_time;
use super::{Fate, Identity, Remark, Time, Witness};

/// The places of a ring's blocks count from here, as if they followed the file.
pub const RING_PLACE: u64 = 1 << 62;

/// One copy of a chunk.
#[derive(Clone, Copy)]
pub struct Chunk {
    pub lane: u16,
    pub header_bytes: u8,
    pub sequence: u32,
    pub length: u32,
    pub thread: u32,
    pub checksum: u64,
    pub place: u64,
}

impl Chunk {
    pub fn new(header: &BlockHeader, place: u64, header_bytes: usize) -> Self {
        let &BlockHeader { lane, sequence, length, thread, checksum, .. } = header;
        Self { lane, header_bytes: header_bytes as u8, sequence, length, thread, checksum, place }
    }

    fn bytes(&self) -> u64 {
        u64::from(self.length) + u64::from(self.header_bytes)
    }
}

/// Where events of a stream are first missing, for each cause.
#[derive(Clone, Copy, Default)]
pub struct Faults {
    pub damage: Option<u64>,
    pub cut: Option<u64>,
}

impl Faults {
    pub fn and(self, other: Self) -> Self {
        Self { damage: earliest([self.damage, other.damage]), cut: earliest([self.cut, other.cut]) }
    }
}

pub fn earliest(places: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    places.into_iter().flatten().min()
}

/// What decoding has shown of a stream.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub events: u64,
    pub skipped: u64,
    pub last_end: Time,
    pub faults: Faults,
}

#[derive(Default)]
pub struct Ledger {
    /// Who it is and when it began, once a process block has been found.
    pub process: Option<(Identity, Anchor)>,
    pub is_deferred: bool,
    /// Its file was deleted under it.
    pub was_removed: bool,
    /// A block has been added since a reader last cleared this.
    pub has_news: bool,
    pub has_ring: bool,
    pub is_running: bool,
    pub ending: Option<Ending>,
    /// Events that its writer dropped.
    pub dropped: u64,
    /// The places of its first and last block.
    pub span: Option<(u64, u64)>,
    /// The sound ones. After [`Self::settle`], the longest copy of each, by lane and sequence.
    pub chunks: Vec<Chunk>,
    pub anchors: Vec<Anchor>,
    /// The blocks from its ring.
    pub ring: Option<Bytes>,
    pub witness: Option<Witness>,
    /// The bytes of its blocks from that of the witness on, or of all.
    pub bytes_after_witness: u64,
    /// A thread other than the first has been traced.
    has_threads: bool,
    remarks: Vec<Remark>,
    ended_at: Time,
    /// The place and time of each block that says that nothing before it is missing.
    wholes: Vec<(u64, Time)>,
    /// The greatest word of each lane's calls.
    calls: BTreeMap<u16, u64>,
    torn: Vec<Chunk>,
    corrupt: Vec<Chunk>,
    /// The first corrupt block that is no chunk.
    damage: Option<u64>,
}

impl Ledger {
    /// Takes a sound block, which lies where `block` says.
    pub fn add(&mut self, header: &BlockHeader, block: Chunk, payload: &[u8]) {
        self.add_header(header, block.place);
        self.bytes_after_witness += block.bytes();
        match header.kind {
            kind::PROCESS => self.add_process(header, payload),
            kind::CHUNK => self.chunks.push(block),
            kind::WHOLE => self.add_whole(header, block, payload),
            kind::ENDING if self.ending.is_none() => {
                self.ending = Ending::from_payload(payload);
                // An ending that was taken from a ring has the time of that, and not of the process's end.
                if self.ending != Some(Ending::Recovered) && header.sequence != DEFERRED {
                    self.ended_at = wall_time(header.anchor);
                }
            }
            kind::NOTE => match Note::from_payload(payload) {
                Some(Note::Removed) => self.was_removed = true,
                // A writer that is unsure of a write repeats it.
                note => self.remarks.extend(note.map(Remark::from).filter(|new| self.remarks.last() != Some(new))),
            },
            kind::CALLS => {
                let greatest = self.calls.entry(header.lane).or_default();
                *greatest = payload.first_chunk().map_or(0, |&word| u64::from_le_bytes(word)).max(*greatest);
            }
            _ => {}
        }
    }

    /// Takes a block that breaks off at `end`.
    pub fn add_torn(&mut self, header: &BlockHeader, block: Chunk, end: u64) {
        self.add_header(header, block.place);
        self.torn.extend((header.kind == kind::CHUNK && !self.can_have_ended_thread_at(end)).then_some(block));
    }

    pub fn add_corrupt(&mut self, header: &BlockHeader, block: Chunk) {
        self.add_header(header, block.place);
        match header.kind {
            kind::CHUNK => self.corrupt.push(block),
            kind::ENDING | kind::NOTE | kind::CALLS => _ = self.damage.get_or_insert(block.place),
            _ => {}
        }
    }

    fn add_header(&mut self, header: &BlockHeader, place: u64) {
        self.has_news = true;
        self.anchors.push(header.anchor);
        let is_other_thread = |id: &Identity| id.source == Source::Preload && id.pid != header.thread;
        self.has_threads |= match header.kind {
            kind::CHUNK => self.identity().is_some_and(is_other_thread),
            other => other == kind::CALLS,
        };
        self.dropped = self.dropped.max(header.lost);
        self.span = Some(self.span.map_or((place, place), |(first, last)| (first.min(place), last.max(place))));
    }

    fn add_whole(&mut self, header: &BlockHeader, block: Chunk, payload: &[u8]) {
        let time = wall_time(header.anchor);
        self.wholes.push((block.place, time));
        if let Some(reading) = Reading::decode(payload).filter(|_| self.witness.is_none_or(|last| last.time <= time)) {
            (self.witness, self.bytes_after_witness) = (Some(Witness { time, reading }), block.bytes());
        }
    }

    fn add_process(&mut self, header: &BlockHeader, payload: &[u8]) {
        let Some(process) = Process::from_payload(payload) else { return };
        self.is_deferred |= header.sequence == DEFERRED;
        if self.process.as_ref().is_none_or(|(_, start)| header.anchor.ticks < start.ticks) {
            let process = Process { stream: header.stream, ..process };
            self.process = Some((Identity::new(&process, wall_time(header.anchor)), header.anchor));
        }
    }

    pub fn identity(&self) -> Option<&Identity> {
        self.process.as_ref().map(|(identity, _)| identity)
    }

    /// Puts the chunks in order, once blocks have been added.
    pub fn settle(&mut self) {
        self.chunks.sort_by_key(|chunk| (chunk.lane, chunk.sequence, Reverse(chunk.length)));
        self.chunks.dedup_by_key(|chunk| (chunk.lane, chunk.sequence));
    }

    /// Whether a sound copy holds all that `chunk` would have.
    pub fn covers(&self, chunk: &Chunk) -> bool {
        let key = |chunk: &Chunk| (chunk.lane, chunk.sequence);
        self.chunks.binary_search_by_key(&key(chunk), key).is_ok_and(|copy| self.chunks[copy].length >= chunk.length)
    }

    /// Whether the events of a torn chunk of `lane` are among the lost: its writer dropped them, or was ended by another
    /// thread while it recorded a call that still counts as under way.
    pub fn counts_loss_in(&self, lane: u16) -> bool {
        self.dropped > 0 || self.calls.get(&lane).is_some_and(|word| word & CALLS_UNDER_WAY != 0)
    }

    /// Whether the exit or exec that has been seen can have ended a thread in a write that breaks off at `place`. The
    /// kernel stops such a write only between pages. All that it lacks is one call that never returned to the program,
    /// and that is counted as under way if it changed a file.
    pub fn can_have_ended_thread_at(&self, place: u64) -> bool {
        self.ending.is_some() && self.has_threads && place.is_multiple_of(PAGE_BYTES as u64)
    }

    fn first_damage(&self) -> Option<u64> {
        let torn = self.torn.iter().filter(|chunk| !self.counts_loss_in(chunk.lane));
        let uncovered = torn.chain(&self.corrupt).filter(|chunk| !self.covers(chunk));
        uncovered.map(|chunk| chunk.place).chain(self.damage).min()
    }

    /// The place of the first chunk whose forerunner is missing.
    fn first_gap(&self) -> Option<u64> {
        let lanes = self.chunks.chunk_by(|a, b| a.lane == b.lane);
        earliest(lanes.map(|lane| Some(lane.iter().zip(0..).find(|(chunk, due)| chunk.sequence != *due)?.0.place)))
    }

    /// `file` is the name of the stream's file, which has `file_bytes`.
    pub fn fate(&self, identity: &Identity, file: &str, file_bytes: u64, tally: Tally) -> Fate {
        let Faults { damage, cut } = tally.faults.and(Faults { damage: self.first_damage(), cut: None });
        let gap = self.first_gap().filter(|_| self.dropped == 0 && damage.is_none() && !self.was_removed);
        let removal = self.was_removed.then_some(0);
        let byte = |place| if place < RING_PLACE { place } else { file_bytes };
        let faults = [
            removal.map(|_| "was deleted while the job ran, so this report is partial".into()),
            damage.map(|place| format!("is damaged at byte {}; the events there are missing", byte(place))),
            cut.map(|place| format!("is cut off at byte {place}; the events after that are missing")),
            gap.map(|place| format!("lacks a block before byte {}; its events are missing", byte(place))),
        ];
        let warnings = faults.into_iter().flatten().map(|fault: String| Remark::Warning(format!("{file} {fault}")));

        let last_end = tally.last_end.max(identity.start);
        let first_fault = earliest([removal, damage, cut, gap]);
        let whole_until = if identity.source != Source::Preload && earliest([removal, damage, gap]).is_none() {
            last_end
        } else {
            let sound = self.wholes.iter().filter(|(place, _)| first_fault.is_none_or(|fault| *place < fault));
            sound.map(|&(_, time)| time).max().unwrap_or(identity.start)
        };
        Fate {
            ending: self.ending,
            running: self.is_running && self.ending.is_none(),
            damaged: first_fault.is_some(),
            end: self.ended_at.max(last_end),
            whole_until,
            events: tally.events,
            lost: self.dropped.saturating_add(self.calls.values().map(|word| word & CALLS_UNDER_WAY).sum()),
            skipped: tally.skipped,
            remarks: self.remarks.iter().cloned().chain(warnings).collect(),
        }
    }
}
