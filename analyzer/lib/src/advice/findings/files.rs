//! Findings about the requests on the application's own files. How DMTCP writes an image is not the user's to change.

use super::least_stake_s;
use crate::advice::{Finding, FindingKind, lookalikes};
use crate::checkpoint_files::CheckpointFiles;
use crate::model::{BLOCK_BYTES, FileClass, FileGroup, Habits, Report};
use crate::text;

const MANY_REQUESTS: u64 = 1000;
/// So many bytes count as many requests, however few they are.
const MANY_BYTES: u64 = 16 << 20;

/// The reads, or the writes, of one group of files.
struct Traffic<'a> {
    group: &'a FileGroup,
    noun: &'static str,
    ops: u64,
    bytes: u64,
    seconds: Option<f64>,
    habits: Habits,
}

impl<'a> Traffic<'a> {
    fn of(group: &'a FileGroup) -> [Self; 2] {
        let (totals, [reading, writing]) = (group.totals, group.habits);
        [
            Self {
                group,
                noun: "reads",
                ops: totals.reads,
                bytes: totals.bytes_read,
                seconds: totals.read_s,
                habits: reading,
            },
            Self {
                group,
                noun: "writes",
                ops: totals.writes,
                bytes: totals.bytes_written,
                seconds: totals.write_s,
                habits: writing,
            },
        ]
    }

    fn mean_size(&self) -> u64 {
        self.bytes / self.ops.max(1)
    }

    /// If `requests` of these are many, and most of them.
    fn fault(&self, requests: u64) -> Option<Fault> {
        let share = requests as f64 / self.ops as f64;
        (requests >= MANY_REQUESTS && requests >= self.ops / 2).then_some(Fault { requests, share })
    }

    fn count_in_words(&self, requests: u64, described: &str) -> String {
        let (some, all, mean) = (text::count(requests), text::count(self.ops), text::bytes(self.mean_size()));
        format!("{some} of the {all} {} of {} {described}; the mean size is {mean}.", self.noun, self.group.name)
    }
}

struct Fault {
    requests: u64,
    /// Of the traffic's time, what it may have cost.
    share: f64,
}

struct Worst<'a> {
    traffic: Traffic<'a>,
    requests: u64,
    /// For one process.
    stake: Option<f64>,
    /// The files of other groups with the same fault.
    others: u64,
}

/// The traffic whose fault took longest, if that is long enough to matter.
fn worst<'a>(report: &'a Report, fault: impl Fn(&Traffic) -> Option<Fault>) -> Option<Worst<'a>> {
    let groups = report.files.groups().iter().filter(|group| group.class.is_applications());
    let candidates = groups.flat_map(Traffic::of).filter_map(|traffic| {
        let Fault { requests, share } = fault(&traffic)?;
        let stake = traffic.seconds.map(|seconds| seconds * share / traffic.group.processes.max(1) as f64);
        // The page cache hides what very many requests would cost on shared storage.
        let is_flood = requests >= 10 * MANY_REQUESTS;
        let least_s = least_stake_s(report, if is_flood { 0.001 } else { 0.01 });
        stake.map_or(is_flood, |seconds| seconds >= least_s).then_some(Worst { traffic, requests, stake, others: 0 })
    });
    let mut candidates: Vec<_> = candidates.collect();
    let place = (0..candidates.len()).max_by(|&a, &b| {
        let (a, b) = (&candidates[a], &candidates[b]);
        a.stake.unwrap_or(0.0).total_cmp(&b.stake.unwrap_or(0.0)).then(a.requests.cmp(&b.requests))
    })?;
    let worst = candidates.remove(place);
    candidates.retain(|other| other.traffic.group.name != worst.traffic.group.name);
    candidates.dedup_by(|a, b| a.traffic.group.name == b.traffic.group.name);
    Some(Worst { others: candidates.iter().map(|other| other.traffic.group.files).sum(), ..worst })
}

impl Worst<'_> {
    fn finding(
        &self,
        report: &Report,
        kind: FindingKind,
        title: String,
        mut evidence: String,
        advice: &str,
    ) -> Finding {
        if self.others > 0 {
            evidence += &format!(" The same goes for {}.", text::counted(self.others, "other file"));
        }
        let command = lookalikes::report_on(self.traffic.group, report);
        Finding { kind, title, evidence, advice: advice.into(), command, seconds_at_stake: self.stake }
    }

    fn of_many(&self, report: &Report, kind: FindingKind, adjective: &str, described: &str, advice: &str) -> Finding {
        let title = format!("Many {adjective} {}", self.traffic.noun);
        self.finding(report, kind, title, self.traffic.count_in_words(self.requests, described), advice)
    }
}

pub fn small_requests(report: &Report) -> Option<Finding> {
    let worst = worst(report, |traffic| traffic.fault(traffic.habits.small))?;
    let advice = "Gather them in a buffer and flush less often. Each request costs a call, and more on shared storage.";
    Some(worst.of_many(
        report,
        FindingKind::SmallRequests,
        "small",
        &format!("are under {}", text::bytes(BLOCK_BYTES)),
        advice,
    ))
}

pub fn random_requests(report: &Report) -> Option<Finding> {
    let worst = worst(report, |traffic| traffic.fault(traffic.habits.jumps))?;
    let advice = "Sort them by offset or make them larger, or keep this file on the node's own storage.";
    Some(worst.of_many(report, FindingKind::RandomRequests, "random", "jump to another place", advice))
}

/// Only the blocks at the two ends of a request are partial.
pub fn misaligned_requests(report: &Report) -> Option<Finding> {
    let partial = |traffic: &Traffic| (2.0 * BLOCK_BYTES as f64 / (traffic.mean_size() + BLOCK_BYTES) as f64).min(1.0);
    let worst = worst(report, |it| {
        it.fault(it.habits.misaligned).map(|fault| Fault { share: fault.share * partial(it), ..fault })
    })?;
    let described = format!("jump to the middle of a block of {}", text::bytes(BLOCK_BYTES));
    let advice = "Storage handles whole blocks, so pad the header and the records to them. HDF5 has H5Pset_alignment.";
    Some(worst.of_many(report, FindingKind::MisalignedRequests, "misaligned", &described, advice))
}

pub fn redundant_requests(report: &Report) -> Option<Finding> {
    let suggested = CheckpointFiles::new(report.recognition.iter().flat_map(|it| it.globs.clone())).unwrap_or_default();
    let worst = worst(report, |Traffic { group, noun, ops, bytes, habits, .. }| {
        let is_checkpoint =
            group.class == FileClass::OwnCheckpoint || *noun == "writes" && suggested.matches(&group.example);
        let share = habits.repeated_bytes as f64 / *bytes as f64;
        let requests = (share * *ops as f64) as u64;
        let is_much = requests >= MANY_REQUESTS || habits.repeated_bytes >= MANY_BYTES;
        (share >= 0.5 && is_much && !is_checkpoint).then_some(Fault { requests, share })
    })?;
    let Traffic { group, noun, bytes, habits, .. } = worst.traffic;
    let (verb, advice) = match noun {
        "reads" => ("read", "Read it once, and keep it in memory."),
        _ => ("written", "Write it when it is final, or less often."),
    };
    let (repeated, all) = (text::bytes(habits.repeated_bytes), text::bytes(bytes));
    let evidence = format!("Of the {all} {verb} in {}, the same process had {verb} {repeated} before.", group.name);
    Some(worst.finding(
        report,
        FindingKind::RedundantRequests,
        format!("The same bytes are {verb} again"),
        evidence,
        advice,
    ))
}

pub fn no_collective_io(report: &Report) -> Option<Finding> {
    let worst = worst(report, |traffic| traffic.fault(traffic.habits.independent))?;
    let described = format!("come from {} ranks in turn, and from no collective call", worst.traffic.habits.sharers);
    let advice = "Let MPI-IO merge them: use its calls that end in _all, or in HDF5 set H5FD_MPIO_COLLECTIVE.";
    let (title, evidence) =
        ("Ranks share a file without collective I/O".into(), worst.traffic.count_in_words(worst.requests, &described));
    Some(worst.finding(report, FindingKind::NoCollectiveIo, title, evidence, advice))
}
