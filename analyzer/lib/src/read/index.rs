//! Sorts the blocks of one file, and of its rings, by stream, and judges whom each fault of the file can have hit.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Result, bail};
use ckptrace_shared::block::{BlockHeader, kind};
use ckptrace_shared::metadata::{Metadata, Process, Source};
use rustc_hash::FxHashMap;

use super::blocks::{Depth, Found, Tail, Walk};
use super::bytes::{Bytes, Window};
use super::ledger::{Chunk, Faults, Ledger, RING_PLACE, Tally, earliest};
use super::{Fate, Shortfall, TraceFile};
use crate::rings::{self, Snapshot};
use crate::text;

#[derive(Default)]
pub struct Index {
    /// The file's, for messages.
    pub name: String,
    pub file_bytes: u64,
    pub streams: Streams,
    depth: Depth,
    /// `None` until the file has its header.
    walk: Option<Walk>,
    /// The stream that the file's name states.
    maker: Option<u64>,
    /// The count in the file's header.
    deferred: u32,
    /// Rising places of bytes that are no block.
    damage: Vec<u64>,
    tail: Option<Tail>,
    /// The length to which the file was seen to shrink.
    shrunk_to: Option<u64>,
    /// The place of a cut that no short write explains.
    cut: Option<u64>,
    ring_errors: Vec<String>,
}

/// A ledger for each stream, in the order of their first blocks.
#[derive(Default)]
pub struct Streams {
    pub ledgers: Vec<Ledger>,
    places: FxHashMap<u64, usize>,
    /// The stream of the first process block.
    first: u64,
}

impl Index {
    pub fn new(name: String, depth: Depth) -> Self {
        Self { name, depth, ..Self::default() }
    }

    /// Takes in what is new in the file of `trace` and in its rings, and returns the file.
    pub fn catch_up(&mut self, trace: &TraceFile) -> Result<Bytes> {
        self.maker = trace.stream;
        let (file, is_gone) = match Bytes::open(&trace.path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !trace.rings.is_empty() => {
                (Bytes::Memory(Vec::new()), true)
            }
            file => (file?, false),
        };
        self.deferred = self.walk_on(&file)?;

        // A stream may be younger than the list of rings.
        let unended: Vec<_> = self.streams.unended().collect();
        let younger =
            unended.iter().filter_map(|&stream| Some((stream, rings::of_stream(&trace.ring_directory, stream)?)));
        let snapshots = self.take_snapshots(trace.rings.iter().cloned().chain(younger).collect());
        self.streams.ledgers.iter_mut().for_each(|ledger| (ledger.has_ring, ledger.is_running) = (false, false));
        if !unended.is_empty() || !trace.rings.is_empty() {
            // A chunk that left its ring before the snapshot is in the file now, and so is the ending of a ring that
            // was gone. A stream that begins only here has just been running.
            let known = self.streams.ledgers.len();
            self.walk_on(&file)?;
            self.streams.ledgers[known..].iter_mut().for_each(|ledger| ledger.is_running = true);
        }
        for (stream, snapshot) in snapshots {
            let ledger = self.streams.add_ring(stream, snapshot)?;
            ledger.was_removed |= is_gone && !ledger.is_deferred;
        }
        self.settle();
        Ok(file)
    }

    /// Takes in a `file` that has no rings.
    #[cfg(feature = "internals")]
    pub fn take(&mut self, file: &Bytes) -> Result<()> {
        self.deferred = self.walk_on(file)?;
        self.settle();
        Ok(())
    }

    /// Another file has taken the name. The streams stay, since they go on in it.
    pub fn start_over(&mut self) {
        (self.walk, self.tail, self.file_bytes) = (None, None, 0);
        self.damage.clear();
    }

    /// Returns the count of deferred streams.
    fn walk_on(&mut self, file: &Bytes) -> Result<u32> {
        let mut window = Window::new(file)?;
        let longest = self.file_bytes.max(window.end);
        let start = Walk::over_file(&mut window)?;
        let deferred = start.as_ref().map_or(0, |(_, deferred)| *deferred);
        self.walk = self.walk.take().or(start.map(|(walk, _)| walk));
        if let Some(walk) = &mut self.walk {
            let header_bytes = walk.header_bytes();
            self.tail = walk.go_on(&mut window, self.depth, |place, found| match found {
                Found::Damage => self.damage.push(place),
                found => self.streams.add(place, header_bytes, found),
            })?;
        }
        self.file_bytes = window.end;
        if window.end < longest {
            self.shrunk_to = earliest([self.shrunk_to, Some(window.end)]);
        }
        Ok(deferred)
    }

    fn take_snapshots(&mut self, rings: BTreeMap<u64, PathBuf>) -> Vec<(u64, Snapshot)> {
        self.ring_errors.clear();
        let mut snapshots = Vec::new();
        for (stream, ring) in rings {
            match Snapshot::take(&ring) {
                Ok(snapshot) => snapshots.push((stream, snapshot)),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => self.ring_errors.push(format!("cannot read the ring of {}: {error}", self.name)),
            }
        }
        snapshots
    }

    fn settle(&mut self) {
        self.streams.ledgers.iter_mut().filter(|ledger| ledger.has_news).for_each(Ledger::settle);
        let cut = self.tail.filter(|tail| !self.explains(tail)).map(|tail| tail.place);
        self.cut = earliest([cut, self.shrunk_to]);
    }

    /// Whether `tail` can be left by a write that is under way, that failed and was dealt with, or whose thread was ended.
    fn explains(&self, tail: &Tail) -> bool {
        let had_trouble = |ledger: &Ledger| ledger.has_ring || ledger.is_running || ledger.dropped > 0;
        let owner = tail.header.and_then(|header| Some((header, self.streams.get(header.stream)?)));
        tail.is_torn
            && match owner {
                Some((header, ledger)) if header.kind == kind::CHUNK => {
                    let is_covered = ledger.covers(&Chunk::new(&header, tail.place, 0));
                    let is_from_ended_thread = ledger.can_have_ended_thread_at(self.file_bytes);
                    ledger.is_running || ledger.counts_loss_in(header.lane) || is_covered || is_from_ended_thread
                }
                // A thread was ended while it told of a call that it had yet to make, or had recorded.
                Some((header, ledger)) if header.kind == kind::CALLS && ledger.ending.is_some() => true,
                Some((_, ledger)) => self.deferred > 0 || had_trouble(ledger),
                None => {
                    self.deferred > 0 || self.streams.ledgers.iter().any(had_trouble) || self.is_from_ended_thread(tail)
                }
            }
    }

    /// Whether a thread that its process ended has left `tail`, which is too short to name its stream.
    fn is_from_ended_thread(&self, tail: &Tail) -> bool {
        tail.kind != Some(kind::PROCESS)
            && self.streams.unended().next().is_none()
            && self.streams.ledgers.iter().any(|ledger| ledger.can_have_ended_thread_at(self.file_bytes))
    }

    /// The faults of the file that can have hit the stream of `ledger`.
    pub fn faults(&self, ledger: &Ledger) -> Faults {
        let (first, last) = ledger.span.unwrap_or_default();
        let next_damage = self.damage.get(self.damage.partition_point(|&place| place < first)).copied();
        let owner = self.tail.and_then(|tail| self.streams.get(tail.header?.stream));
        let is_owner = owner.is_some_and(|owner| std::ptr::eq(owner, ledger));
        let is_unended = ledger.ending.is_none();
        Faults {
            damage: next_damage.filter(|&place| is_unended || place < last),
            // A ring shows by its sequence numbers whether the file lacks a chunk.
            cut: self.cut.filter(|_| is_owner || is_unended && !ledger.is_running),
        }
    }

    /// The fate of the stream of `ledger`, if it is known who that is.
    pub fn fate(&self, ledger: &Ledger, tally: Tally) -> Option<Fate> {
        let tally = Tally { faults: tally.faults.and(self.faults(ledger)), ..tally };
        Some(ledger.fate(ledger.identity()?, &self.name, self.file_bytes, tally))
    }

    /// Fails if the file gives neither a stream nor a count of those that it lacks.
    pub fn ensure_readable(&self) -> Result<()> {
        match (self.streams.named().next(), &self.walk) {
            (None, None) if self.file_bytes == 0 => bail!("it is empty"),
            (None, None) => bail!("it is cut off in its header"),
            (None, Some(_)) if self.missing() <= 1 => {
                bail!("its first block, which names the process, is cut off or damaged")
            }
            _ => Ok(()),
        }
    }

    /// The least number of streams that belong in this file and cannot be read.
    fn missing(&self) -> u64 {
        let found = self.streams.named().filter(|ledger| ledger.is_deferred).count() as u64;
        let nameless = self.streams.ledgers.iter().filter(|ledger| ledger.process.is_none() && !ledger.is_running);
        let lacks_maker = self.maker.is_some_and(|maker| self.streams.get(maker).is_none());
        // Any two of these can mean the same stream.
        u64::from(self.deferred).saturating_sub(found).max(nameless.count() as u64).max(lacks_maker.into())
    }

    /// What is wrong with the file that the fate of none of its processes tells.
    pub fn shortfalls(&self) -> Vec<Shortfall> {
        let is_process = |ledger: &&Ledger| ledger.identity().is_some_and(|id| id.source != Source::Runner);
        let processes = || self.streams.ledgers.iter().filter(is_process);
        let told = processes().fold(Faults::default(), |told, ledger| told.and(self.faults(ledger)));
        let is_removal_untold =
            self.streams.ledgers.iter().any(|ledger| ledger.was_removed) && !processes().any(|it| it.was_removed);
        let missing = self.missing();
        let faults = [
            (missing > 0).then(|| {
                format!(
                    "lacks {} that could not write there, or whose start is lost",
                    text::counted(missing, "process")
                )
            }),
            self.damage.first().filter(|_| told.damage.is_none()).map(|place| format!("is damaged at byte {place}")),
            self.cut.filter(|_| told.cut.is_none()).map(|place| format!("is cut off at byte {place}")),
            is_removal_untold.then(|| "follows files that were deleted while the job ran".into()),
        ];
        let faults: Vec<String> = faults.into_iter().flatten().collect();
        let text = || format!("{} {}", self.name, faults.join(", and "));
        let lack = (!faults.is_empty()).then(|| Shortfall { text: text(), processes: missing.max(1) });
        lack.into_iter()
            .chain(self.ring_errors.iter().map(|text| Shortfall { text: text.clone(), processes: 0 }))
            .collect()
    }
}

impl Streams {
    fn get(&self, stream: u64) -> Option<&Ledger> {
        Some(&self.ledgers[*self.places.get(&self.meant_by(stream))?])
    }

    fn entry(&mut self, stream: u64) -> &mut Ledger {
        let place = *self.places.entry(stream).or_insert(self.ledgers.len());
        if place == self.ledgers.len() {
            self.ledgers.push(Ledger::default());
        }
        &mut self.ledgers[place]
    }

    /// A block that states no stream, as in format 1, is of the file's first.
    fn meant_by(&self, stream: u64) -> u64 {
        if stream == 0 { self.first } else { stream }
    }

    fn named(&self) -> impl Iterator<Item = &Ledger> {
        self.ledgers.iter().filter(|ledger| ledger.process.is_some())
    }

    fn unended(&self) -> impl Iterator<Item = u64> {
        self.places.iter().filter(|&(_, &place)| self.ledgers[place].ending.is_none()).map(|(&stream, _)| stream)
    }

    fn add(&mut self, place: u64, header_bytes: usize, found: Found) {
        if let Found::Block(BlockHeader { kind: kind::PROCESS, stream, .. }, payload) = found
            && self.first == 0
        {
            self.first = if stream == 0 { Process::from_payload(payload).map_or(0, |it| it.stream) } else { stream };
        }
        let (Found::Block(header, _) | Found::Torn(header, _) | Found::Corrupt(header)) = found else { return };
        let header = BlockHeader { stream: self.meant_by(header.stream), ..header };
        let (ledger, block) = (self.entry(header.stream), Chunk::new(&header, place, header_bytes));
        match found {
            Found::Block(_, payload) => ledger.add(&header, block, payload),
            Found::Torn(_, end) => ledger.add_torn(&header, block, end),
            _ => ledger.add_corrupt(&header, block),
        }
    }

    fn add_ring(&mut self, stream: u64, Snapshot { alive, blocks, version }: Snapshot) -> Result<&mut Ledger> {
        let (mut walk, bytes) = (Walk::over_blocks(version), Bytes::Memory(blocks));
        let (header_bytes, ledger) = (walk.header_bytes(), self.entry(stream));
        walk.go_on(&mut Window::new(&bytes)?, Depth::Headers, |place, found| {
            if let Found::Block(header, payload) = found {
                let header = BlockHeader { stream, ..header };
                ledger.add(&header, Chunk::new(&header, RING_PLACE + place, header_bytes), payload);
            }
        })?;
        (ledger.has_ring, ledger.is_running, ledger.ring) = (true, alive, Some(bytes));
        Ok(ledger)
    }
}
