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
    /// The length of one file as far as its requests show it, however often they went over it.
    #[serde(skip)]
    pub shortest: u64,
    #[serde(skip)]
    pub longest: u64,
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
    /// The most bursts that any one file had.
    #[serde(skip)]
    pub bursts: u64,
    /// How many processes may have worked on the group at once.
    #[serde(skip)]
    pub processes: u64,
    /// Reads, then writes.
    #[serde(skip)]
    pub habits: [Habits; 2],
    /// How many of its files were deleted.
    #[serde(skip)]
    pub deleted: u64,
    /// The bytes that collective calls of MPI-IO may have moved.
    #[serde(skip)]
    pub collective_bytes: u64,
}

/// Counts of the requests of one direction that cost more than they need to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Habits {
    /// The requests that are smaller than a block.
    pub small: u64,
    /// The jumps within files whose pattern is random.
    pub jumps: u64,
    pub misaligned: u64,
    pub repeated_bytes: u64,
    /// Interleaved requests of several ranks on one file, without collective calls, and the most ranks that did so.
    pub independent: u64,
    pub sharers: u64,
}

impl FileGroup {
    /// The group of one file alone.
    pub fn of(file: &File) -> Self {
        let mut group = Self { name: file.path.clone(), class: file.class, ..Self::default() };
        group.add(file);
        group
    }

    /// The time in calls of any kind, summed over processes.
    pub fn io_s(&self) -> Option<f64> {
        [self.totals.read_s, self.totals.write_s, self.metadata_s, self.sync_s].into_iter().sum()
    }

    /// Takes in the files of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.add_figures(other);
        self.hosts.extend(other.hosts.iter().cloned());
        self.ranks.extend(&other.ranks);
        self.processes = self.processes.max(self.ranks.len() as u64);
    }

    pub fn add(&mut self, file: &File) {
        self.add_figures(&Self::figures_of(file));
        for host in &file.hosts {
            if !self.hosts.contains(host) {
                self.hosts.insert(host.clone());
            }
        }
        self.ranks.extend(&file.ranks);
        self.processes = self.processes.max(self.ranks.len() as u64);
    }

    /// The group of `file` alone, without its names, hosts and ranks.
    fn figures_of(file: &File) -> Self {
        let Totals { reads, writes, bytes_read, bytes_written, .. } = file.totals;
        let moved = bytes_read + bytes_written;
        let length = file.extent.unwrap_or(bytes_read.max(bytes_written));
        let mpi_io = file.layers.get(UpperLayer::MpiIo);
        let collective = mpi_io.map_or([0, 0], |mpi| [mpi.collective_reads, mpi.collective_writes]);
        let with = |habits, misaligned: Option<u64>, repeated: Option<u64>| Habits {
            misaligned: misaligned.unwrap_or(0),
            repeated_bytes: repeated.unwrap_or(0),
            ..habits
        };
        let reading = Habits::of(file, (reads, bytes_read), &file.read_sizes, file.read_pattern, collective[0]);
        let writing = Habits::of(file, (writes, bytes_written), &file.write_sizes, file.write_pattern, collective[1]);
        Self {
            files: 1,
            totals: file.totals,
            opens: file.opens,
            metadata_calls: file.opens + file.seeks + file.stats + file.resizes + file.deletions + file.errors,
            metadata_s: file.metadata_s,
            sync_s: file.sync_s,
            smallest: moved,
            largest: moved,
            shortest: length,
            longest: length,
            pattern: file.pattern,
            bursts: file.bursts.len() as u64,
            processes: file.processes,
            habits: [
                with(reading, file.misaligned_reads, file.reread_bytes),
                with(writing, file.misaligned_writes, file.rewritten_bytes),
            ],
            deleted: file.deleted.into(),
            collective_bytes: if collective == [0, 0] { 0 } else { moved },
            ..Self::default()
        }
    }

    fn add_figures(&mut self, other: &Self) {
        let is_first = self.files == 0;
        let sum = |ours: Option<f64>, theirs: Option<f64>| if is_first { theirs } else { Some(ours? + theirs?) };
        if is_first {
            self.totals = other.totals
        } else {
            self.totals.add(&other.totals)
        }
        (self.metadata_s, self.sync_s) = (sum(self.metadata_s, other.metadata_s), sum(self.sync_s, other.sync_s));
        self.smallest = if is_first { other.smallest } else { self.smallest.min(other.smallest) };
        self.largest = self.largest.max(other.largest);
        self.shortest = if is_first { other.shortest } else { self.shortest.min(other.shortest) };
        self.longest = self.longest.max(other.longest);
        self.files += other.files;
        self.bursts = self.bursts.max(other.bursts);
        self.processes = self.processes.max(other.processes);
        self.opens += other.opens;
        self.metadata_calls += other.metadata_calls;
        self.pattern = Pattern::of_both(self.pattern, other.pattern);
        self.deleted += other.deleted;
        self.collective_bytes += other.collective_bytes;
        self.habits.iter_mut().zip(&other.habits).for_each(|(ours, theirs)| ours.merge(theirs));
    }
}

impl Habits {
    /// The habits that the sizes and the pattern of one direction of `file` show.
    fn of(
        file: &File,
        (ops, bytes): (u64, u64),
        sizes: &Sizes,
        shares: Option<PatternShares>,
        collective: u64,
    ) -> Self {
        let mut habits = Self { small: sizes.small + sizes.medium, ..Self::default() };
        let Some(shares) = shares.filter(|_| bytes / ops.max(1) < BULK_BYTES) else { return habits };
        if shares.pattern == Pattern::Random {
            // The shares leave out each process's first request.
            habits.jumps = (shares.random * ops.saturating_sub(file.processes) as f64).round() as u64;
        }
        // Ranks that print to one log are no case for MPI-IO.
        let is_log = file.layers.get(UpperLayer::Stdio).is_some();
        if file.ranks.len() > 1 && collective == 0 && shares.sequential < 0.5 && !is_log {
            (habits.independent, habits.sharers) = (ops, file.ranks.len() as u64);
        }
        habits
    }

    fn merge(&mut self, other: &Self) {
        self.small += other.small;
        self.jumps += other.jumps;
        self.misaligned += other.misaligned;
        self.repeated_bytes += other.repeated_bytes;
        self.independent += other.independent;
        self.sharers = self.sharers.max(other.sharers);
    }
}
