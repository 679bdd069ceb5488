//! One stream of a job, with what only the other streams can tell of it.

use std::ops::Deref;

use ckptrace_shared::metadata::{Ending, Source};
use ckptrace_shared::programs::ProgramKind;

use crate::model::report::{Role, State, seconds};
use crate::model::summary::Summary;
use crate::read::Time;

/// A stream, and what only the other streams can tell of it.
pub struct Member {
    pub(super) summary: Box<Summary>,
    pub host: usize,
    pub kind: ProgramKind,
    pub predecessor: Option<usize>,
    /// A number that a process keeps through its checkpoints and restarts.
    pub lineage: u64,
    pub rank: Option<u32>,
    pub role: Role,
    pub state: State,
    /// What to take off its times to align them.
    pub shift: Time,
}

impl Deref for Member {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        &self.summary
    }
}

impl Member {
    pub fn aligned(&self, time: Time) -> Time {
        time.saturating_sub(self.shift)
    }

    pub fn has_ended_well(&self) -> bool {
        self.state == State::Replaced || self.state == State::Exited && self.fate.ending == Some(Ending::Exit(0))
    }

    /// Whether its times can be compared with a file's. An strace log may lack the day or the time zone.
    pub fn has_dates(&self) -> bool {
        self.identity.has_starts() && self.identity.source != Source::Strace
    }

    /// Time that it spent inside calls, if they were timed.
    pub fn busy(&self, nanoseconds: u64) -> Option<f64> {
        self.identity.has_durations().then(|| seconds(nanoseconds))
    }

    /// Its exit status, and the signal that ended it.
    pub fn status(&self) -> (Option<u8>, Option<u8>) {
        match self.fate.ending {
            Some(Ending::Exit(status)) => (Some(status), None),
            Some(Ending::Signal(signal)) => (None, Some(signal)),
            _ => (None, None),
        }
    }
}

pub fn state(summary: &Summary, has_successor: bool) -> State {
    match summary.fate.ending {
        _ if summary.fate.damaged => State::Incomplete,
        Some(Ending::Exit(_)) => State::Exited,
        Some(Ending::Exec) => State::Replaced,
        Some(Ending::Recovered) if summary.exec.is_some() => State::Replaced,
        Some(Ending::Signal(_) | Ending::Recovered) => State::Killed,
        Some(Ending::Detached) => State::Detached,
        None if summary.exec.is_some() && has_successor => State::Replaced,
        None if summary.fate.running => State::Running,
        None => State::Incomplete,
    }
}
