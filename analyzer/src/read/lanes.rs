//! Decodes the lanes of a stream, and merges them by the ends of their events.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ckptrace_shared::codec::{self, Predictor, Record};
use ckptrace_shared::event::{Event, MpiContext, Op};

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

/// One copy of a chunk.
pub struct Chunk {
    pub lane: u16,
    pub sequence: u32,
    pub length: u32,
    pub thread: u32,
    pub checksum: u64,
    pub place: usize,
}

pub struct Merge<'a> {
    lanes: Vec<Lane<'a>>,
    shared: Shared<'a>,
}

struct Shared<'a> {
    payload: &'a dyn Fn(&Chunk) -> Option<&'a [u8]>,
    names: Names,
    moved: u64,
    damage: Vec<usize>,
    gap: Option<usize>,
}

struct Lane<'a> {
    /// Those not begun yet.
    chunks: &'a [Chunk],
    next_sequence: u32,
    place: usize,
    records: &'a [u8],
    predictor: Predictor,
    head: Call,
}

impl<'a> Merge<'a> {
    /// `chunks` are sorted by lane and sequence, the longest copy first. `payload` gives the records of a sound one.
    pub fn new(chunks: &'a [Chunk], payload: &'a dyn Fn(&Chunk) -> Option<&'a [u8]>) -> Self {
        let head = Call { event: Event::new(Op::Write), thread: 0, context: MpiContext::default() };
        let lane = |chunks| Lane { chunks, next_sequence: 0, place: 0, records: &[], predictor: <_>::default(), head };
        let shared = Shared { payload, names: Names::default(), moved: 0, damage: Vec::new(), gap: None };
        Self { lanes: chunks.chunk_by(|a, b| a.lane == b.lane).map(lane).collect(), shared }
    }

    /// Calls `visit` with each event, timed in ticks.
    #[inline]
    pub fn for_each<E>(&mut self, mut visit: impl FnMut(&mut Call, &Names) -> Result<(), E>) -> Result<(), E> {
        let mut waiting = BinaryHeap::new();
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            if lane.advance(&mut self.shared) {
                waiting.push(Reverse((lane.head.event.end(), index)));
            }
        }
        while let Some(Reverse((_, index))) = waiting.pop() {
            let lane = &mut self.lanes[index];
            let others_from = waiting.peek().map_or(u64::MAX, |Reverse((end, _))| *end);
            loop {
                visit(&mut lane.head, &self.shared.names)?;
                if !lane.advance(&mut self.shared) {
                    break;
                }
                if lane.head.event.end() > others_from {
                    waiting.push(Reverse((lane.head.event.end(), index)));
                    break;
                }
            }
        }
        Ok(())
    }

    /// The names, the places of damaged chunks, and the place of the first chunk whose forerunner is missing.
    pub fn finish(self) -> (Names, Vec<usize>, Option<usize>) {
        (self.shared.names, self.shared.damage, self.shared.gap)
    }
}

impl<'a> Lane<'a> {
    /// Puts the next event in `head`, if there is one.
    #[inline(always)]
    fn advance(&mut self, shared: &mut Shared<'a>) -> bool {
        loop {
            match self.records.first() {
                None if self.chunks.is_empty() => return false,
                None => self.begin_chunk(shared),
                Some(&tag) if codec::is_event(tag) => match self.predictor.decode_event(&mut self.records) {
                    Ok(event) if event.moved() <= MAX_STREAM_BYTES - shared.moved => {
                        shared.moved += event.moved();
                        // Field by field: copying the whole would go through the stack, and stall on its stores.
                        let Event { op, file, offset, size, result, aux, start, duration } = event;
                        self.head.event = Event { op, file, offset, size, result, aux, start, duration };
                        return true;
                    }
                    _ => self.abandon_chunk(shared),
                },
                Some(_) => self.take_other_record(shared),
            }
        }
    }

    #[inline(never)]
    fn take_other_record(&mut self, shared: &mut Shared) {
        match self.predictor.decode(&mut self.records) {
            Ok(Record::Context(context)) => self.head.context = context,
            Ok(Record::Name { key, kind, path }) => shared.names.learn(key, kind, path),
            Ok(Record::Event(_)) | Err(_) => self.abandon_chunk(shared),
        }
    }

    #[cold]
    fn abandon_chunk(&mut self, shared: &mut Shared) {
        shared.damage.push(self.place);
        self.records = &[];
    }

    #[cold]
    fn begin_chunk(&mut self, shared: &mut Shared<'a>) {
        let first = &self.chunks[0];
        let copies;
        (copies, self.chunks) = self.chunks.split_at(self.chunks.partition_point(|c| c.sequence == first.sequence));
        if first.sequence != self.next_sequence {
            shared.gap = Some(shared.gap.map_or(first.place, |gap| gap.min(first.place)));
        }
        self.next_sequence = first.sequence.wrapping_add(1);
        let sound = copies.iter().find_map(|copy| Some((copy, (shared.payload)(copy)?)));
        if sound.is_none_or(|(copy, _)| copy.length < first.length) {
            shared.damage.push(first.place);
        }
        if let Some((copy, records)) = sound {
            (self.place, self.records, self.predictor) = (copy.place, records, Predictor::default());
            (self.head.thread, self.head.context) = (copy.thread, MpiContext::default());
        }
    }
}
