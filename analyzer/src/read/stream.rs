//! One trace file, continued by its ring if that is still there.

use std::cmp::Reverse;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, Result, bail, ensure};
use ckptrace_shared::block::{self, BLOCK_HEADER_BYTES, BlockHeader, FILE_HEADER_BYTES, FORMAT_VERSION, kind};
use ckptrace_shared::clock::Anchor;
use ckptrace_shared::metadata::{Ending, Metadata, Note, Process, Source};

use super::blocks::{self, Bytes, Found};
use super::clock::{Clock, wall_time};
use super::lanes::{Call, Chunk, Merge};
use super::{Fate, Identity, Names, Remark, Time, TraceFile};
use crate::rings::Snapshot;
use crate::text;

/// Places count through the file, and on through the ring's blocks.
pub struct Stream {
    pub identity: Identity,
    name: String,
    file: Bytes,
    ring: Bytes,
    start: Anchor,
    index: Index,
}

#[derive(Default)]
struct Index {
    chunks: Vec<Chunk>,
    anchors: Vec<Anchor>,
    /// The place and time of each block that says that nothing before it is missing.
    wholes: Vec<(usize, Time)>,
    damage: Vec<usize>,
    cut: Option<usize>,
    fate: Fate,
}

impl Stream {
    pub fn open(trace: &TraceFile) -> Result<Self> {
        let name = text::path(&trace.path);
        // The ring comes first: a chunk that leaves it meanwhile is then in the file.
        let (snapshot, ring_error) = match trace.ring.as_deref().map(Snapshot::take).transpose() {
            Ok(snapshot) => (snapshot, None),
            Err(error) => (None, Some(error).filter(|error| error.kind() != ErrorKind::NotFound)),
        };
        let read = || {
            let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&trace.path)?;
            ensure!(file.metadata()?.is_file(), "it is not a regular file");
            Self::new(name.clone(), Bytes::of(file)?, snapshot)
        };
        let mut stream = read().with_context(|| format!("cannot read {name}"))?;
        if let Some(error) = ring_error {
            stream.index.fate.remarks.push(Remark::Warning(format!("cannot read the ring of {name}: {error}")));
        }
        Ok(stream)
    }

    /// The stream whose file holds `bytes`.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self> {
        Self::new(name.into(), Bytes::Owned(bytes), None)
    }

    fn new(name: String, file: Bytes, snapshot: Option<Snapshot>) -> Result<Self> {
        let file = if block::file_version(file.all()) == Some(1) { blocks::upgraded(file.all()) } else { file };
        let (identity, start) = first_block(file.all())?;
        let mut index = Index::default();
        index.fate.running = snapshot.as_ref().is_some_and(|snapshot| snapshot.alive);
        index.fate.end = identity.start;
        let ring = Bytes::Owned(snapshot.map(|snapshot| snapshot.blocks).unwrap_or_default());
        blocks::scan(&file, FILE_HEADER_BYTES, |place, found| index.add(place, found));
        let lived_until = index.fate.end;
        blocks::scan(&ring, 0, |place, found| index.add(file.all().len() + place, found));
        // The time of a snapshot differs from one report to the next, and says nothing of the process.
        index.fate.end = lived_until;
        index.chunks.sort_unstable_by_key(|chunk| (chunk.lane, chunk.sequence, Reverse(chunk.length), chunk.place));
        Ok(Self { identity, name, file, ring, start, index })
    }

    /// Calls `visit` with each event in the order of their ends, and with the names given so far.
    /// `progress` hears of the bytes as they are read.
    pub fn read<E>(
        mut self,
        progress: &dyn Fn(u64),
        mut visit: impl FnMut(&Call, &Names) -> Result<(), E>,
    ) -> Result<(Fate, Names), E> {
        let mut clock = Clock::new(self.start, std::mem::take(&mut self.index.anchors));
        let payload = |chunk: &Chunk| {
            progress(chunk.length.into());
            self.payload(chunk)
        };
        let mut merge = Merge::new(&self.index.chunks, &payload);
        let (mut events, mut last_end) = (0, self.identity.start);
        merge.for_each(|call, names| {
            let (start, end) = (clock.at(call.event.start), clock.at(call.event.end()));
            (call.event.start, call.event.duration) = (start as u64, (end - start).max(0) as u64);
            events += 1;
            last_end = last_end.max(end);
            visit(call, names)
        })?;
        let (names, damage, gap) = merge.finish();
        self.index.damage.extend(damage);
        self.index.fate.events = events;
        Ok((self.fate(last_end, gap), names))
    }

    /// The records of `chunk`, if they are undamaged.
    fn payload(&self, chunk: &Chunk) -> Option<&[u8]> {
        let in_ring = chunk.place.checked_sub(self.file.all().len());
        let (bytes, place) = in_ring.map_or((&self.file, chunk.place), |place| (&self.ring, place));
        let payload = &bytes.all()[place + BLOCK_HEADER_BYTES..][..chunk.length as usize];
        bytes.passed(payload.len());
        (block::hash(payload, 0) == chunk.checksum).then_some(payload)
    }

    /// `gap` is the place of the first chunk whose forerunner is missing.
    fn fate(self, last_end: Time, gap: Option<usize>) -> Fate {
        let Index { mut fate, wholes, damage, cut, .. } = self.index;
        fate.running &= fate.ending.is_none();
        // The file of a running process may end in a block that is being written.
        let cut = cut.filter(|_| !fate.running);
        let gap = gap.filter(|_| fate.lost == 0 && damage.is_empty());
        let first_damage = damage.into_iter().min();
        let faults = [
            first_damage.map(|place| format!("is damaged at byte {place}; the events there are missing")),
            cut.map(|place| format!("is cut off at byte {place}; the events after that are missing")),
            gap.map(|place| format!("lacks a block before byte {place}; its events are missing")),
        ];
        let warnings = faults.into_iter().flatten().map(|fault| Remark::Warning(format!("{} {fault}", self.name)));
        fate.remarks.extend(warnings);

        let first_fault = [first_damage, cut, gap].into_iter().flatten().min();
        fate.damaged = first_fault.is_some();
        fate.end = fate.end.max(last_end);
        fate.whole_until = if self.identity.source != Source::Preload && first_damage.or(gap).is_none() {
            last_end
        } else {
            let sound = wholes.iter().filter(|(place, _)| first_fault.is_none_or(|fault| *place < fault));
            sound.map(|&(_, time)| time).max().unwrap_or(self.identity.start)
        };
        fate
    }
}

fn first_block(bytes: &[u8]) -> Result<(Identity, Anchor)> {
    ensure!(!bytes.is_empty(), "it is empty");
    match block::file_version(bytes) {
        Some(FORMAT_VERSION) => {}
        Some(version) if version > FORMAT_VERSION => {
            bail!("its format version {version} is newer than this ckptrace, which reads version {FORMAT_VERSION}")
        }
        _ if block::file_header().starts_with(bytes) => bail!("it is cut off in its header"),
        _ => bail!("it is not a ckptrace trace"),
    }
    let read = || {
        let header =
            BlockHeader::decode(bytes.get(FILE_HEADER_BYTES..)?).filter(|header| header.kind == kind::PROCESS)?;
        let payload = bytes[FILE_HEADER_BYTES + BLOCK_HEADER_BYTES..].get(..header.length as usize)?;
        let process = Process::from_payload(payload).filter(|_| header.seals(payload))?;
        Some((Identity::new(&process, wall_time(header.anchor)), header.anchor))
    };
    read().context("its first block, which names the process, is cut off or damaged")
}

impl Index {
    fn add(&mut self, place: usize, found: Found) {
        let (header, payload) = match found {
            Found::Block(header, payload) => (header, payload),
            Found::Damage => return self.damage.push(place),
            Found::Cut => return self.cut = Some(place),
        };
        self.anchors.push(header.anchor);
        self.fate.lost = self.fate.lost.max(header.lost);
        let BlockHeader { lane, sequence, length, thread, checksum, .. } = header;
        match header.kind {
            kind::CHUNK => self.chunks.push(Chunk { lane, sequence, length, thread, checksum, place }),
            kind::WHOLE => self.wholes.push((place, wall_time(header.anchor))),
            kind::ENDING | kind::NOTE if !header.seals(payload) => self.damage.push(place),
            kind::ENDING if self.fate.ending.is_none() => {
                self.fate.ending = Ending::from_payload(payload);
                if self.fate.ending != Some(Ending::Recovered) {
                    self.fate.end = wall_time(header.anchor);
                }
            }
            kind::NOTE => self.fate.remarks.extend(Note::from_payload(payload).map(Remark::from)),
            _ => {}
        }
    }
}
