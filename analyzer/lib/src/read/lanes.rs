//! Decodes the lanes of a stream, and merges them by the ends of their events.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use ckptrace_shared::block;
use ckptrace_shared::codec::{self, Predictor, Record};
use ckptrace_shared::event::{Event, MpiContext, Op};

use super::bytes::Bytes;
use super::clock::Clock;
use super::ledger::{Chunk, Faults, Ledger, RING_PLACE, Tally};
use super::{Names, Time};

/// A stream that claims to have moved more than a pebibyte is damaged. The limit keeps every total from overflowing.
const MAX_STREAM_BYTES: u64 = 1 << 50;

/// An event as the reader hands it out: its start is wall time, and its duration nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub event: Event,
    pub thread: u32,
    pub context: MpiContext,
}

impl Call {
    pub fn start(&self) -> Time {
        self.event.start as Time
    }

    pub fn end(&self) -> Time {
        self.event.end() as Time
    }
}

/// Where the chunks of a stream are.
pub struct Supply<'a> {
    pub ledger: &'a Ledger,
    pub file: &'a Bytes,
    /// Hears of the bytes as they are read.
    pub progress: &'a dyn Fn(u64),
}

/// Decodes one stream, and can go on where it stopped.
#[derive(Default)]
pub struct Decoder {
    pub names: Names,
    pub tally: Tally,
    moved: u64,
    bookmarks: BTreeMap<u16, Bookmark>,
}

/// How far a lane has been decoded.
#[derive(Default)]
struct Bookmark {
    sequence: u32,
    /// The length of the copy of that chunk that was last begun.
    length: u32,
    predictor: Predictor,
}

struct Lane<'a> {
    number: u16,
    bookmark: Bookmark,
    /// Those not begun yet.
    chunks: &'a [Chunk],
    place: u64,
    records: Vec<u8>,
    /// The bytes of `records` that are decoded.
    done: usize,
    head: Call,
}

impl Decoder {
    /// Calls `visit` with each event that no earlier call has given, in the order of their ends.
    #[inline]
    pub fn go_on<E>(
        &mut self,
        supply: &Supply,
        mut clock: Clock,
        mut visit: impl FnMut(&Call, &Names) -> Result<(), E>,
    ) -> Result<(), E> {
        let lanes = supply.ledger.chunks.chunk_by(|a, b| a.lane == b.lane);
        let mut lanes: Vec<_> =
            lanes.map(|chunks| Lane::new(chunks, self.bookmarks.remove(&chunks[0].lane).unwrap_or_default())).collect();
        let mut waiting = BinaryHeap::new();
        for (index, lane) in lanes.iter_mut().enumerate() {
            if lane.advance(self, supply) {
                waiting.push(Reverse((lane.head.event.end(), index)));
            }
        }
        let Tally { mut events, mut last_end, .. } = self.tally;
        while let Some(Reverse((_, index))) = waiting.pop() {
            let lane = &mut lanes[index];
            let others_from = waiting.peek().map_or(u64::MAX, |Reverse((end, _))| *end);
            loop {
                let event = &mut lane.head.event;
                let (start, end) = clock.span(event.start, event.end());
                (event.start, event.duration) = (start as u64, (end - start).max(0) as u64);
                events += 1;
                last_end = last_end.max(end);
                visit(&lane.head, &self.names)?;
                if !lane.advance(self, supply) {
                    break;
                }
                if lane.head.event.end() > others_from {
                    waiting.push(Reverse((lane.head.event.end(), index)));
                    break;
                }
            }
        }
        (self.tally.events, self.tally.last_end) = (events, last_end);
        self.bookmarks.extend(lanes.into_iter().map(|lane| (lane.number, lane.bookmark)));
        Ok(())
    }

    fn fault(&mut self, fault: Faults) {
        self.tally.faults = self.tally.faults.and(fault);
    }
}

impl<'a> Lane<'a> {
    fn new(chunks: &'a [Chunk], bookmark: Bookmark) -> Self {
        let is_done = |chunk: &Chunk| (chunk.sequence, chunk.length) <= (bookmark.sequence, bookmark.length);
        let (number, chunks) = (chunks[0].lane, &chunks[chunks.partition_point(is_done)..]);
        let head = Call { event: Event::new(Op::Write), thread: 0, context: MpiContext::default() };
        Self { number, bookmark, chunks, place: 0, records: Vec::new(), done: 0, head }
    }

    /// Puts the next event, timed in ticks, in `head`, if there is one.
    #[inline(always)]
    fn advance(&mut self, decoder: &mut Decoder, supply: &Supply) -> bool {
        loop {
            let mut rest = self.records.get(self.done..).unwrap_or_default();
            match rest.first() {
                None if self.chunks.is_empty() => return false,
                None => self.begin_chunk(decoder, supply),
                Some(&tag) if codec::is_event(tag) => {
                    let decoded = self.bookmark.predictor.decode_if_known(&mut rest);
                    self.done = self.records.len() - rest.len();
                    match decoded {
                        Ok(Some(event)) if event.moved() <= MAX_STREAM_BYTES - decoder.moved => {
                            decoder.moved += event.moved();
                            // Field by field: copying the whole would go through the stack, and stall on its stores.
                            let Event { op, file, offset, size, result, aux, start, duration } = event;
                            self.head.event = Event { op, file, offset, size, result, aux, start, duration };
                            return true;
                        }
                        Ok(None) => decoder.tally.skipped += 1,
                        _ => self.abandon_chunk(decoder),
                    }
                }
                Some(_) => self.take_other_record(decoder),
            }
        }
    }

    #[inline(never)]
    fn take_other_record(&mut self, decoder: &mut Decoder) {
        let mut rest = &self.records[self.done..];
        match self.bookmark.predictor.decode(&mut rest) {
            Ok(Record::Context(context)) => self.head.context = context,
            Ok(Record::Name { key, kind, path }) => decoder.names.learn(key, kind, path),
            Ok(Record::Unknown) => decoder.tally.skipped += 1,
            Ok(Record::Event(_)) | Err(_) => return self.abandon_chunk(decoder),
        }
        self.done = self.records.len() - rest.len();
    }

    #[cold]
    fn abandon_chunk(&mut self, decoder: &mut Decoder) {
        decoder.fault(Faults { damage: Some(self.place), cut: None });
        self.pass_over_chunk();
    }

    /// No longer copy of it can be decoded either.
    fn pass_over_chunk(&mut self) {
        self.records.clear();
        self.bookmark.length = u32::MAX;
    }

    #[cold]
    fn begin_chunk(&mut self, decoder: &mut Decoder, supply: &Supply) {
        let chunk = self.chunks.split_off_first().expect("the caller has looked");
        if chunk.sequence != self.bookmark.sequence {
            self.bookmark = Bookmark { sequence: chunk.sequence, ..Bookmark::default() };
        }
        (self.place, self.done) = (chunk.place, self.bookmark.length as usize);
        (self.head.thread, self.head.context) = (chunk.thread, self.bookmark.predictor.context());
        self.bookmark.length = chunk.length;
        if let Err(fault) = supply.fetch(chunk, &mut self.records) {
            decoder.fault(fault);
            self.pass_over_chunk();
        }
    }
}

impl Supply<'_> {
    /// The chunk was sound when the file was indexed, but the file may have changed since.
    fn fetch(&self, chunk: &Chunk, records: &mut Vec<u8>) -> Result<(), Faults> {
        (self.progress)(chunk.length.into());
        let in_ring = self.ledger.ring.as_ref().zip(chunk.place.checked_sub(RING_PLACE));
        let (bytes, place) = in_ring.unwrap_or((self.file, chunk.place));
        match bytes.fetch(place + u64::from(chunk.header_bytes), chunk.length as usize, records) {
            Ok(()) if records.len() < chunk.length as usize => Err(Faults { damage: None, cut: Some(place) }),
            Ok(()) if block::hash(records, 0) == chunk.checksum => Ok(()),
            _ => Err(Faults { damage: Some(chunk.place), cut: None }),
        }
    }
}
