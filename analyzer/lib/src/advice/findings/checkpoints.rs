//! Findings about checkpoints.

use std::collections::BTreeMap;

use super::verify_command;
use crate::advice::costs::{GzipLoss, complete, gzip_pays_below};
use crate::advice::{Change, Costs, Finding, FindingKind, Lines, speed_ups};
use crate::lists::median;
use crate::model::{Checkpoint, Image, PhaseName, Report, Role, time_in};
use crate::{paths, text};

/// The slowest rank of one checkpoint, against the median of the others.
struct Lag<'a> {
    image: &'a Image,
    duration_s: f64,
    usual_s: f64,
    usual_bytes: u64,
    larger: bool,
}

impl<'a> Lag<'a> {
    fn of(checkpoint: &'a Checkpoint) -> Option<Self> {
        let ranks = checkpoint.images.iter().filter(|image| image.role == Role::Rank);
        let ranks = ranks.filter(|image| image.rank.is_some() || checkpoint.source.traits().has_images());
        // A rank may write several files of its own.
        let mut longest: BTreeMap<_, &Image> = BTreeMap::new();
        for image in ranks {
            let kept = longest.entry((image.rank, &image.host, image.pid)).or_insert(image);
            *kept = if image.duration_s > kept.duration_s { image } else { kept };
        }
        let ranks = longest.into_values();
        let mut timed: Vec<_> = ranks.filter_map(|image| Some((image, image.duration_s?))).collect();
        timed.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (image, duration_s) = timed.pop()?;
        let usual_s = median(&mut timed.iter().map(|other| other.1).collect::<Vec<_>>())?;
        let usual_bytes = median(&mut timed.iter().map(|other| other.0.logical_bytes as f64).collect::<Vec<_>>())?;
        let larger = image.logical_bytes as f64 >= 1.5 * usual_bytes;
        // Equal ranks differ by chance, so a lag without a cause must be far clearer.
        let (factor, floor_s) = if larger { (1.5, 0.02) } else { (2.0, 1.0) };
        let stands_out = duration_s >= factor * usual_s && duration_s - usual_s >= floor_s;
        stands_out.then_some(Self { image, duration_s, usual_s, usual_bytes: usual_bytes as u64, larger })
    }

    fn seconds(&self) -> f64 {
        self.duration_s - self.usual_s
    }
}

/// Checkpoints for which the application waited.
fn blocking(report: &Report) -> impl Iterator<Item = &Checkpoint> {
    complete(report).filter(|checkpoint| !checkpoint.background)
}

pub fn straggler(report: &Report) -> Option<Finding> {
    let mut by_rank: BTreeMap<_, Vec<Lag>> = BTreeMap::new();
    for lag in blocking(report).filter_map(Lag::of) {
        by_rank.entry(lag.image.rank).or_default().push(lag);
    }
    let stake = |lags: &[Lag]| lags.iter().map(Lag::seconds).sum::<f64>();
    let lags = by_rank.into_values().max_by(|a, b| stake(a).total_cmp(&stake(b)))?;
    let worst = lags.iter().max_by(|a, b| a.seconds().total_cmp(&b.seconds()))?;
    let Image { rank, host, path, logical_bytes, .. } = worst.image;
    // `ckptrace job` has removed the images of all but its newest checkpoint.
    let newest = complete(report).next_back().filter(|last| last.custody.is_some());
    let is_same = |image: &&Image| paths::base(&image.path) == paths::base(path);
    let path = newest.and_then(|last| last.images.iter().find(is_same)).map_or(path, |image| &image.path);
    let (advice, command) = if worst.larger {
        match blocking(report).next()?.source.traits().has_images() {
            true => (
                "Every rank waits for the largest image. See what fills it, then spread or free that memory.".into(),
                format!("ckptrace image {}", text::shell_word(path)),
            ),
            false => (
                "The checkpoint ends with its largest file. Spread the data evenly over the ranks.".into(),
                format!("ckptrace report {} --images", report.trace_words()),
            ),
        }
    } else if !worst.image.phases.is_empty()
        && time_in(&worst.image.phases, PhaseName::is_storage) < worst.seconds() / 2.0
    {
        let advice = format!("Neither its size nor its writes explain it. Look for other load on {host}'s cores.");
        (advice, format!("ckptrace report {} --images", report.trace_words()))
    } else {
        let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
        let folder = text::shell_word(newest.and_then(Checkpoint::home).unwrap_or(folder));
        let replay =
            format!("ckptrace replay {} --host {} --target {folder}", report.trace_words(), text::shell_word(host));
        (format!("Its size does not explain it. Try the storage from {host}, and look for other load there."), replay)
    };
    Some(Finding {
        kind: FindingKind::Straggler,
        title: rank
            .map_or("One rank holds up the checkpoint".into(), |rank| format!("Rank {rank} holds up the checkpoint")),
        evidence: format!(
            "On {host} it took {} for {}, where the median of the other ranks is {} for {}. It lagged in {} of {}.",
            text::seconds(worst.duration_s),
            text::bytes(*logical_bytes),
            text::seconds(worst.usual_s),
            text::bytes(worst.usual_bytes),
            lags.len(),
            text::counted(blocking(report).count() as u64, "checkpoint"),
        ),
        advice,
        command,
        seconds_at_stake: Some(stake(&lags)),
    })
}

pub fn gzip_time(report: &Report) -> Option<Finding> {
    let GzipLoss { checkpoints, compressing_s, lost_s } = GzipLoss::of(report)?;
    let last = blocking(report).filter(|checkpoint| checkpoint.compressed).last()?;
    let pays_below = gzip_pays_below(blocking(report))?;
    let launch = Lines::of(report).launch(Change { gzip: Some(false), ..Change::default() })?;
    Some(Finding {
        kind: FindingKind::GzipTime,
        title: "gzip costs more time than it saves".into(),
        evidence: format!(
            "Compressing took {} a checkpoint, to store {} in place of {}. That pays only on storage slower than an \
             estimated {}.",
            text::seconds(compressing_s / checkpoints),
            text::bytes(last.stored_bytes),
            text::bytes(last.logical_bytes),
            text::rate(pays_below),
        ),
        advice: format!(
            "If there is room for the larger images, turn gzip off for the next job; one under way keeps it. \
             `ckptrace interval` gives the interval to match. {}:",
            launch.purpose
        ),
        command: launch.command,
        seconds_at_stake: Some(lost_s),
    })
}

/// Judges by the process that the others waited for, since their waits shrink with its writes.
pub fn mostly_waiting(report: &Report) -> Option<Finding> {
    let is_overhead = |name: PhaseName| !name.is_storage() && !matches!(name, PhaseName::Compress | PhaseName::Other);
    let judged = blocking(report).filter_map(|checkpoint| Some((checkpoint, checkpoint.last_to_finish()?)));
    let waiting = judged.map(|(checkpoint, image)| (checkpoint, image, time_in(&image.phases, is_overhead)));
    let waiting: Vec<_> =
        waiting.filter(|&(_, image, idle_s)| idle_s >= 1.0 && Some(idle_s / 0.7) >= image.pause_s).collect();
    let &(checkpoint, image, _) = waiting.iter().max_by(|a, b| a.2.total_cmp(&b.2))?;
    let longest =
        image.phases.iter().filter(|it| is_overhead(it.name)).max_by(|a, b| a.seconds.total_cmp(&b.seconds))?;
    let advice = match longest.name {
        PhaseName::Suspend if !report.has_speed_ups() && speed_ups::explain_suspend(checkpoint, longest.seconds) => {
            "MANA's ranks agree on where to stop by dozens of messages, and each waits for a delayed TCP acknowledgement."
        }
        PhaseName::Suspend => "Look for a process that is slow to stop: one in a long call, or on crowded cores.",
        PhaseName::Prepare => "Look for large saved files, and for sockets with much data in flight.",
        PhaseName::Scan => {
            "DMTCP looks at all mapped memory, used or not. Reserve less, and leave each process a core."
        }
        _ if report.has_speed_ups() => "Look for crowded cores, a slow network and slow plugins.",
        _ => {
            "DMTCP's messages each wait for a delayed TCP acknowledgement. Beyond that, look for crowded cores and slow plugins."
        }
    };
    Some(Finding {
        kind: FindingKind::MostlyWaiting,
        title: "Faster storage would hardly shorten the pause".into(),
        evidence: format!(
            "In checkpoint {}, the process that finished last spent {} of its {} on its image's storage, and {} in {} ({}).",
            checkpoint.generation,
            text::seconds(time_in(&image.phases, PhaseName::is_storage)),
            text::seconds(image.pause_s?),
            text::seconds(longest.seconds),
            longest.name.name(),
            longest.name.meaning(),
        ),
        advice: advice.into(),
        command: format!("ckptrace report {} --checkpoint {} --images", report.trace_words(), checkpoint.generation),
        seconds_at_stake: Some(waiting.iter().map(|&(.., idle_s)| idle_s).sum()),
    })
}

pub fn never_synced(report: &Report) -> Option<Finding> {
    // `ckptrace job` relies on none of its own before it has synced it.
    let unsynced: Vec<_> = complete(report).filter(|it| !it.synced && it.custody.is_none()).collect();
    let last = unsynced.last()?;
    Some(Finding {
        kind: FindingKind::NeverSynced,
        title: format!("{} were not synced", last.source.traits().words.files_subject),
        evidence: format!(
            "After {} of {}, the job went on while data may still have been in memory only.",
            unsynced.len(),
            text::counted(complete(report).count() as u64, "checkpoint"),
        ),
        advice: "A node that fails then can lose it. Run this on each node before you rely on one.".into(),
        command: last.folder().map_or("sync".into(), |folder| format!("sync -f {}", text::shell_word(folder))),
        seconds_at_stake: None,
    })
}

pub fn growing_images(report: &Report) -> Option<Finding> {
    let last = complete(report).next_back().filter(|last| last.source.traits().has_images())?;
    // More processes make a larger checkpoint without any image growing.
    let alike: Vec<_> = complete(report).filter(|checkpoint| checkpoint.images.len() == last.images.len()).collect();
    let (first, middle) = (alike[0], alike[alike.len() / 2]);
    let growth = last.logical_bytes.checked_sub(first.logical_bytes)?;
    // A job that fills its arrays and then levels off is not growing.
    let still_growing = last.logical_bytes.saturating_sub(middle.logical_bytes) >= growth / 5;
    if alike.len() < 3 || growth < (first.logical_bytes / 5).max(8 << 20) || !still_growing {
        return None;
    }
    let extra_s = |checkpoint: &&Checkpoint| {
        let share = checkpoint.logical_bytes.saturating_sub(first.logical_bytes) as f64
            / checkpoint.logical_bytes.max(1) as f64;
        Some(checkpoint.duration_s? * share)
    };
    let largest = last.images.iter().max_by_key(|image| image.logical_bytes)?;
    Some(Finding {
        kind: FindingKind::GrowingImages,
        title: "The images keep growing".into(),
        evidence: format!(
            "From checkpoint {} to {} they grew from {} to {}, before compression.",
            first.generation,
            last.generation,
            text::bytes(first.logical_bytes),
            text::bytes(last.logical_bytes),
        ),
        advice: "Unless the problem itself grows, look for memory that is never freed, and check the quota.".into(),
        command: format!("ckptrace image {}", text::shell_word(&largest.path)),
        seconds_at_stake: alike.iter().map(extra_s).sum(),
    })
}

pub fn incomplete(report: &Report) -> Option<Finding> {
    let failed: Vec<_> = report.checkpoints.iter().filter(|c| !c.complete && !c.in_progress).collect();
    let last = failed.last()?;
    let mut evidence: Vec<String> =
        last.problems.iter().take(3).map(|problem| problem.trim_end_matches('.').into()).collect();
    if last.problems.len() > evidence.len() {
        evidence.push(format!("and {} more", last.problems.len() - evidence.len()));
    }
    evidence.push(format!(
        "{} of {} did not finish.",
        failed.len(),
        text::counted(report.checkpoints.len() as u64, "checkpoint")
    ));
    let fallback = match complete(report).next_back() {
        Some(good) => {
            let needs = text::known(good.pause_s.or(good.duration_s), text::seconds);
            format!("The last complete one is checkpoint {}, which took {needs}.", good.generation)
        }
        None => "The trace holds no complete one.".into(),
    };
    let noun = last.source.traits().words.file;
    let then = match report.job.as_ref().filter(|_| last.source.traits().has_images()) {
        Some(_) => "`ckptrace job` goes on from its newest sound one by itself.".into(),
        None => format!("Check the {noun}s before you restart."),
    };
    // The work that it was to protect, and the time that it took.
    let wasted = failed.iter().flat_map(|checkpoint| [checkpoint.since_previous_s, checkpoint.duration_s]).flatten();
    Some(Finding {
        kind: FindingKind::IncompleteCheckpoint,
        title: format!("Checkpoint {} is incomplete", last.generation),
        evidence: evidence.join("; "),
        advice: format!(
            "{fallback} Leave a checkpoint time to finish before the job is ended, and room for two sets of {noun}s. \
             {then}"
        ),
        command: verify_command(report, last),
        seconds_at_stake: wasted.reduce(|sum, next| sum + next),
    })
}

pub fn too_frequent(report: &Report) -> Option<Finding> {
    // Such a job has the interval that suits the MTBF that the user named.
    let has_own_pace = Lines::of(report).own_pace_note().is_some();
    let costs = Costs::of(report).filter(|costs| costs.checkpoint.count >= 3 && !has_own_pace)?;
    let (cost_s, interval_s) = (costs.checkpoint.mean_s, costs.interval.filter(|gaps| gaps.count >= 2)?.median_s);
    let share = cost_s / (cost_s + interval_s);
    // Daly's simple form, solved for the MTBF.
    let implied_mtbf_s = (interval_s + cost_s).powi(2) / (2.0 * cost_s);
    (share >= 0.05 && implied_mtbf_s < 2.0 * 3600.0).then(|| Finding {
        kind: FindingKind::TooFrequent,
        title: "Checkpoints are too frequent".into(),
        evidence: format!(
            "A {} of {} follows every {} of computing, which is {} of the time. That suits a job that fails about every {}.",
            costs.basis.name(),
            text::seconds(cost_s),
            text::seconds(interval_s),
            text::percent(share),
            text::seconds(implied_mtbf_s),
        ),
        advice: "Work out the interval from how often your job really fails.".into(),
        command: format!("ckptrace interval --trace {} --mtbf 24h", report.trace_words()),
        seconds_at_stake: Some(cost_s * (costs.checkpoint.count - 1) as f64),
    })
}
