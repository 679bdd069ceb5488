//! Where events go: one trace file for each program in each process.

use std::io;
use std::path::Path;

use ckptrace_shared::event::{Event, FileKind};
use ckptrace_shared::metadata::{Note, Origin, Process, RankClaim, Source, Standing, Timing};
use ckptrace_shared::programs::{Ancestor, ProgramKind, claim_rank};
use rustc_hash::FxHashMap;

use crate::write::{self, TraceWriter};

/// Stands for the rank of a process that a launcher started, where the log does not show which.
pub const SOME_RANK: u32 = u32::MAX;
const REMEMBERED_NAMES: usize = 32;

pub struct ImportedStream {
    pub writer: TraceWriter,
    pub id: u64,
    pub program: Program,
    pub claim: RankClaim,
    /// Keys that it has named lately. To name one again does no harm.
    named: [u64; REMEMBERED_NAMES],
}

impl ImportedStream {
    pub fn name(&mut self, key: u64, kind: FileKind, path: &[u8]) {
        if std::mem::replace(&mut self.named[key as usize % REMEMBERED_NAMES], key) != key {
            self.writer.name(key, kind, path);
        }
    }

    pub fn event(&mut self, thread: u32, event: &Event) -> io::Result<()> {
        self.writer.event(thread, event)
    }

    pub fn as_ancestor(&self, same_process: bool) -> Ancestor {
        Ancestor { claim: self.claim, kind: self.program.kind, same_process }
    }
}

#[derive(Clone, Default)]
pub struct Program {
    pub path: Vec<u8>,
    pub command: Vec<u8>,
    pub kind: ProgramKind,
}

impl Program {
    pub fn new(path: Vec<u8>, command: Vec<u8>) -> Self {
        Self { kind: ProgramKind::of(&path), path, command }
    }

    pub fn starts_ranks(&self) -> bool {
        matches!(self.kind, ProgramKind::Proxy | ProgramKind::Launcher)
    }
}

/// How a stream begins.
pub struct Beginning {
    pub pid: u32,
    pub parent: u32,
    pub origin: Origin,
    pub predecessor: u64,
    pub ancestor: Option<Ancestor>,
    pub rank: Option<u32>,
    pub program: Program,
    pub time: u64,
}

/// Makes the streams of one run.
///
/// Those from one log are numbered upward from its identity, so a later import of the same log can find them.
pub struct Streams<'a> {
    pub dir: &'a Path,
    pub host: &'a [u8],
    pub timing: Timing,
    /// The next number of each log of `-ff`, by its pid.
    pub next_by_pid: FxHashMap<u32, u64>,
    pub next: u64,
    /// The file of the first stream, which takes the notes.
    pub first: Option<std::path::PathBuf>,
}

impl Streams<'_> {
    pub fn begin(&mut self, beginning: Beginning) -> io::Result<ImportedStream> {
        let Beginning { pid, parent, origin, predecessor, ancestor, rank, program, time } = beginning;
        let next = self.next_by_pid.get_mut(&pid).unwrap_or(&mut self.next);
        let id = std::mem::replace(next, next.wrapping_add(1));
        let claim = claim_rank(id, program.kind, rank, ancestor);
        let process = Process {
            stream: id,
            predecessor,
            source: Source::Strace,
            origin,
            timing: self.timing,
            pid,
            parent,
            claim: RankClaim { rank: claim.rank.filter(|&rank| rank != SOME_RANK), ..claim },
            host: self.host,
            program: &program.path,
            command: &program.command,
        };
        let writer = TraceWriter::create(self.dir, &process, time)?;
        self.first.get_or_insert_with(|| writer.path().into());
        // A launcher's own rank variable says nothing of the processes that it starts.
        let claim = if claim.standing == Standing::None { RankClaim { rank: None, ..claim } } else { claim };
        Ok(ImportedStream { writer, id, program, claim, named: [0; REMEMBERED_NAMES] })
    }

    /// Adds notes to the first stream, which has ended by `time`.
    pub fn annotate<'n>(&self, notes: impl Iterator<Item = Note<'n>>, time: u64) -> io::Result<()> {
        use ckptrace_shared::block::{BlockHeader, kind};
        let anchor = ckptrace_shared::clock::Anchor { ticks: time, nanoseconds: time };
        let mut blocks = Vec::new();
        for note in notes {
            write::append_metadata(&mut blocks, BlockHeader { anchor, ..BlockHeader::default() }, kind::NOTE, &note);
        }
        self.first.as_ref().map_or(Ok(()), |file| write::append_to_file(file, &blocks))
    }
}
