//! What a stream says of itself, apart from its events, in a form that outlives its file.

use std::sync::Arc;

use ckptrace_shared::metadata::{Ending, Note, Origin, Process, Source, Standing, Timing};
use ckptrace_shared::programs::ProgramKind;
use ckptrace_shared::witness::Reading;

use super::Time;
use crate::text;

/// Who a stream is. [`Process`] explains the fields.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub stream: u64,
    pub predecessor: u64,
    pub source: Source,
    pub origin: Origin,
    pub timing: Timing,
    pub pid: u32,
    pub parent: u32,
    pub standing: Standing,
    pub claimed_rank: Option<u32>,
    pub leader: u64,
    /// The streams of a job share their texts, which are mostly the same.
    pub host: Arc<str>,
    pub program: Arc<str>,
    pub command: Arc<[String]>,
    pub start: Time,
}

impl Identity {
    pub(super) fn new(process: &Process, start: Time) -> Self {
        let arguments = process.command.split_inclusive(|&byte| byte == 0);
        Self {
            stream: process.stream,
            predecessor: process.predecessor,
            source: process.source,
            origin: process.origin,
            timing: process.timing,
            pid: process.pid,
            parent: process.parent,
            standing: process.claim.standing,
            claimed_rank: process.claim.rank,
            leader: process.claim.leader,
            host: text::from_bytes(process.host).into(),
            program: text::from_bytes(process.program).into(),
            command: arguments.map(|word| text::from_bytes(word.strip_suffix(b"\0").unwrap_or(word))).collect(),
            start,
        }
    }

    pub fn kind(&self) -> ProgramKind {
        ProgramKind::of(self.program.as_bytes())
    }

    pub fn has_starts(&self) -> bool {
        matches!(self.timing, Timing::Full | Timing::StartsOnly)
    }

    pub fn has_durations(&self) -> bool {
        matches!(self.timing, Timing::Full | Timing::DurationsOnly)
    }
}

/// A stream's last look at the kernel's counters.
#[derive(Clone, Copy, Debug)]
pub struct Witness {
    pub time: Time,
    pub reading: Reading,
}

/// How a stream ended, and how much of it could be read.
#[derive(Clone, Debug, Default)]
pub struct Fate {
    pub ending: Option<Ending>,
    /// Its ring is on this node, and its writer lives.
    pub running: bool,
    /// Events are missing that `lost` does not count.
    pub damaged: bool,
    /// The last moment that it is known to have lived.
    pub end: Time,
    pub whole_until: Time,
    pub events: u64,
    pub lost: u64,
    /// Events and other records of kinds that a later release added.
    pub skipped: u64,
    pub remarks: Vec<Remark>,
}

/// What is wrong with a trace file, as opposed to one of its streams.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shortfall {
    pub text: String,
    /// The least number of streams that are missing for it.
    pub processes: u64,
}

/// A file of which nothing could be read.
impl From<String> for Shortfall {
    fn from(text: String) -> Self {
        Self { text, processes: 1 }
    }
}

/// A [`Note`], or the reader's own warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remark {
    Unobserved { reason: String },
    Untraceable { program: String, reason: String },
    Filtered { include: String, exclude: String },
    SizeLimit { bytes: u64 },
    Warning(String),
}

impl From<Note<'_>> for Remark {
    fn from(note: Note) -> Self {
        use text::from_bytes as owned;
        match note {
            Note::Unobserved { reason } => Self::Unobserved { reason: owned(reason) },
            Note::Untraceable { program, reason } => {
                Self::Untraceable { program: owned(program), reason: owned(reason) }
            }
            Note::Filtered { include, exclude } => Self::Filtered { include: owned(include), exclude: owned(exclude) },
            Note::SizeLimit { bytes } => Self::SizeLimit { bytes },
            Note::SkippedLines { log, count } => {
                Self::Warning(format!("{}: the import skipped {}", owned(log), text::counted(count, "line")))
            }
            Note::Warning { text } => Self::Warning(owned(text)),
            Note::Removed => Self::Warning("a trace file was deleted while the job ran".into()),
        }
    }
}
