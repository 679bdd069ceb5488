//! Counts the processes of a trace, and their losses, from the headers of their blocks alone.

use ckptrace_shared::metadata::{Ending, Origin, Source};
use ckptrace_shared::programs::ProgramKind;
use rustc_hash::FxHashSet;

use super::blocks::Depth;
use super::index::Index;
use super::ledger::Tally;
use super::{Fate, Identity, Time, TraceFile, parallel};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// A process counts once, however many programs it ran.
    pub processes: u64,
    pub running_processes: u64,
    pub lost_events: u64,
    pub incomplete_processes: u64,
    /// Whether a checkpoint was restored or that was tried, and whether any process failed.
    pub has_restart: bool,
    pub has_failure: bool,
}

impl Census {
    /// Of each file, the streams that began at the given time or later; all of the file if there is none.
    pub fn of(files: &[(TraceFile, Option<Time>)]) -> Self {
        let counted = parallel::map(files.iter().enumerate().collect(), |(trace, since)| streams_of(trace, *since));
        let (streams, missing): (Vec<_>, Vec<u64>) = counted.into_iter().unzip();
        let mut streams: Vec<_> = streams.into_iter().flatten().collect();
        streams.sort_unstable_by(|(a, _), (b, _)| (&a.host, a.pid, a.start).cmp(&(&b.host, b.pid, b.start)));

        let after_exec = streams.iter().filter(|(identity, _)| identity.origin == Origin::Exec);
        let replaced: FxHashSet<_> = after_exec.map(|(identity, _)| identity.predecessor).collect();
        let is_incomplete = |(identity, fate): &&(Identity, Fate)| {
            fate.damaged || fate.ending.is_none() && !fate.running && !replaced.contains(&identity.stream)
        };
        // A long job uses a pid again.
        let is_one_process = |(earlier, fate): &(Identity, Fate), (later, _): &(Identity, Fate)| {
            let is_new = matches!(later.origin, Origin::Start | Origin::Fork) && later.source == Source::Preload;
            let has_died = matches!(fate.ending, Some(Ending::Exit(_) | Ending::Signal(_) | Ending::Recovered));
            (&earlier.host, earlier.pid) == (&later.host, later.pid) && !(has_died && is_new)
        };
        Self {
            processes: streams.chunk_by(is_one_process).count() as u64,
            running_processes: streams.iter().filter(|(_, fate)| fate.running).count() as u64,
            has_restart: streams
                .iter()
                .any(|(it, _)| it.source == Source::Observer || it.kind() == ProgramKind::Restarter),
            has_failure: streams
                .iter()
                .any(|(_, fate)| matches!(fate.ending, Some(Ending::Exit(1..) | Ending::Signal(_)))),
            lost_events: streams.iter().fold(0, |sum, (_, fate)| fate.lost.saturating_add(sum)),
            incomplete_processes: streams.iter().filter(is_incomplete).count() as u64 + missing.iter().sum::<u64>(),
        }
    }
}

/// Whether `trace` has a stream in which the process `pid` exited.
pub fn has_exit(trace: &TraceFile, pid: u32) -> bool {
    let has_exited =
        |(identity, fate): &(Identity, Fate)| identity.pid == pid && matches!(fate.ending, Some(Ending::Exit(_)));
    streams_of(trace, None).0.iter().any(has_exited)
}

/// The streams that count, and the number of those that are missing.
fn streams_of(trace: &TraceFile, since: Option<Time>) -> (Vec<(Identity, Fate)>, u64) {
    let mut index = Index::new(String::new(), Depth::Headers);
    if index.catch_up(trace).and_then(|_| index.ensure_readable()).is_err() {
        return (Vec::new(), since.is_none().into());
    }
    let counts = |identity: &&Identity| identity.source != Source::Runner && Some(identity.start) >= since;
    let streams = index.streams.ledgers.iter().filter_map(|ledger| {
        let identity = Identity { command: Default::default(), ..ledger.identity().filter(counts)?.clone() };
        Some((identity, index.fate(ledger, Tally::default())?))
    });
    let shortfalls = index.shortfalls().into_iter().filter(|_| since.is_none());
    (streams.collect(), shortfalls.map(|shortfall| shortfall.processes).sum())
}
