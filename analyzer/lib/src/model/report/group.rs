//! Files whose paths differ only by their numbers, taken together.

use std::collections::BTreeSet;

use serde::Serialize;

use super::file::{File, FileClass, Pattern, PatternShares};
use super::layer::UpperLayer;
use super::requests::{Sizes, Totals};

/// From this size on, a request is efficient wherever it lands.
pub const BULK_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct FileGroup {
    /// The path, with `*` for each number that varies.
    pub name: String,
    pub class: FileClass,
    pub files: u64,
    pub ranks: BTreeSet<u32>,
    #[serde(flatten)]
    pub totals: Totals,
    pub opens: u64,
    /// The calls that are no read, write or sync, failed ones too.
    pub metadata_calls: u64,
    pub metadata_s: Option<f64>,
    pub sync_s: Option<f64>,
    /// The bytes moved on one file.
    pub smallest: u64,
    pub largest: u64,
    pub pattern: Option<Pattern>,
    /// The path of its first file.
    #[serde(skip)]
    pub example: String,
    /// Its files were neither read nor written.
    #[serde(skip)]
    pub is_idle: bool,
    /// Each of its files on its own, while they are too few to fold.
    #[serde(skip)]
    pub few: Vec<FileGroup>,
    #[serde(skip)]
    pub hosts: BTreeSet<String>,
    /// The most of any one file.
    #[serde(skip)]
    pub bursts: u64,
    /// As many as may have worked on it at once.
    #[serde(skip)]
    pub processes: u64,
    /// Reads, then writes.
    #[serde(skip)]
    pub habits: [Habits; 2],
    /// How often its files were written whole, the furthest that one reached, and how many were deleted.
    #[serde(skip)]
    pub versions: u64,
    #[serde(skip)]
    pub extent: u64,
    #[serde(skip)]
    pub deleted: u64,
    /// From its first request to its last.
    #[serde(skip)]
    pub span_s: Option<(f64, f64)>,
    /// The bytes that collective calls of MPI-IO may have moved.
    #[serde(skip)]
    pub collective_bytes: u64,
}

/// Counts of the requests of one direction that cost more than they need to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Habits {
    /// Under a block.
    pub small: u64,
    /// Of files whose pattern is random.
    pub jumps: u64,
    pub misaligned: u64,
    pub repeated_bytes: u64,
    /// Interleaved requests of several ranks on one file, without collective calls, and the most ranks that did so.
    pub independent: u64,
    pub sharers: u64,
}

impl FileGroup {
    /// Of one file alone.
    pub fn of(file: &File) -> Self {
        let mut group = Self { name: file.path.clone(), class: file.class, ..Self::default() };
        group.add(file);
        group
    }

    /// In calls of any kind, summed over processes.
    pub fn io_s(&self) -> Option<f64> {
        [self.totals.read_s, self.totals.write_s, self.metadata_s, self.sync_s].into_iter().sum()
    }

    pub fn add(&mut self, file: &File) {
        let (ours, theirs, is_first) = (&mut self.totals, file.totals, self.files == 0);
        let sum = |ours: Option<f64>, theirs: Option<f64>| if is_first { theirs } else { Some(ours? + theirs?) };
        (ours.reads, ours.writes) = (ours.reads + theirs.reads, ours.writes + theirs.writes);
        ours.bytes_read += theirs.bytes_read;
        ours.bytes_written += theirs.bytes_written;
        (ours.read_s, ours.write_s) = (sum(ours.read_s, theirs.read_s), sum(ours.write_s, theirs.write_s));
        (self.metadata_s, self.sync_s) = (sum(self.metadata_s, file.metadata_s), sum(self.sync_s, file.sync_s));
        let moved = theirs.bytes_read + theirs.bytes_written;
        (self.smallest, self.largest) =
            (if is_first { moved } else { self.smallest.min(moved) }, self.largest.max(moved));
        self.files += 1;
        self.bursts = self.bursts.max(file.bursts.len() as u64);
        for host in &file.hosts {
            if !self.hosts.contains(host) {
                self.hosts.insert(host.clone());
            }
        }
        self.ranks.extend(&file.ranks);
        self.processes = self.processes.max(file.processes).max(self.ranks.len() as u64);
        self.opens += file.opens;
        self.metadata_calls += file.opens + file.seeks + file.stats + file.resizes + file.deletions + file.errors;
        self.pattern =
            [self.pattern, file.pattern].into_iter().flatten().reduce(|a, b| if a == b { a } else { Pattern::Mixed });
        let rounds = file.extent.and_then(|extent| (theirs.bytes_written + extent / 2).checked_div(extent));
        self.versions += file.generations.max(rounds.unwrap_or(0));
        self.extent = self.extent.max(file.extent.unwrap_or(0));
        self.deleted += u64::from(file.deleted);

        let collective =
            file.layers.get(UpperLayer::MpiIo).map_or([0, 0], |mpi| [mpi.collective_reads, mpi.collective_writes]);
        self.collective_bytes += if collective == [0, 0] { 0 } else { moved };
        let spans = file.bursts.iter().filter_map(|burst| burst.start_s.zip(burst.end_s)).chain(self.span_s);
        self.span_s = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let [reads, writes] = &mut self.habits;
        reads.add(file, (theirs.reads, theirs.bytes_read), &file.read_sizes, file.read_pattern, collective[0]);
        writes.add(file, (theirs.writes, theirs.bytes_written), &file.write_sizes, file.write_pattern, collective[1]);
        (reads.misaligned, writes.misaligned) = (
            reads.misaligned + file.misaligned_reads.unwrap_or(0),
            writes.misaligned + file.misaligned_writes.unwrap_or(0),
        );
        reads.repeated_bytes += file.reread_bytes.unwrap_or(0);
        writes.repeated_bytes += file.rewritten_bytes.unwrap_or(0);
    }
}

impl Habits {
    fn add(
        &mut self,
        file: &File,
        (ops, bytes): (u64, u64),
        sizes: &Sizes,
        shares: Option<PatternShares>,
        collective: u64,
    ) {
        self.small += sizes.small + sizes.medium;
        let Some(shares) = shares.filter(|_| bytes / ops.max(1) < BULK_BYTES) else { return };
        if shares.pattern == Pattern::Random {
            // The shares leave out each process's first request.
            self.jumps += (shares.random * ops.saturating_sub(file.processes) as f64).round() as u64;
        }
        // Ranks that print to one log are no case for MPI-IO.
        if file.ranks.len() > 1
            && collective == 0
            && shares.sequential < 0.5
            && file.layers.get(UpperLayer::Stdio).is_none()
        {
            (self.independent, self.sharers) = (self.independent + ops, self.sharers.max(file.ranks.len() as u64));
        }
    }
}
