//! The parts of the report that speak of the whole trace.

use super::page::{Page, few, moment};
use super::{Block, Detail, Part, coverage};
use crate::model::{Custody, FileClass, Host, OnDisk, Process, Report, RestartStatus, State, newest_whole};
use crate::text;

const BLIND_SPOTS_SHOWN: usize = 4;
const COMMAND_CHARACTERS: usize = 99;

pub fn headline(page: &mut Page, report: &Report) {
    let command = text::shell_line(&report.command);
    page.begin(
        Part::Top,
        &match command.char_indices().nth(COMMAND_CHARACTERS) {
            Some((cut, _)) => format!("{}…", &command[..cut]),
            None if command.is_empty() => "A command that the trace does not name".into(),
            None => command,
        },
    );
    [summary(report)].iter().chain(&shares(report)).for_each(|line| page.line(line));
    answers(report).iter().for_each(|line| page.line(line));
    cautions(report).iter().for_each(|line| page.push(Block::Caution(text::printable(line))));
}

/// The size of the job, and whether the trace explains all of its I/O.
pub fn summary(report: &Report) -> String {
    let subject = if report.ranks.is_empty() { "It".into() } else { text::counted(report.ranks.len() as u64, "rank") };
    let time = report.running_s.map(|time| format!(" for {}", text::seconds(time))).unwrap_or_default();
    let assurance = coverage::assurance(report).map(|sentence| format!(" {sentence}")).unwrap_or_default();
    format!("{subject} ran on {}{time}.{assurance}", text::counted(report.hosts.len() as u64, "host"))
}

/// What the run's time went to. Under a filter, the parts and the whole would not match.
fn shares(report: &Report) -> Option<String> {
    let running_s = report.running_s.filter(|&time| time > 0.0 && report.filters.is_empty())?;
    let share = |seconds: f64| {
        if seconds > 0.0 && seconds < running_s / 1000.0 {
            "under 0.1%".into()
        } else {
            text::percent(seconds / running_s)
        }
    };
    let (pauses_s, restarts_s) = (report.paused_s(), report.restarting_s());
    let data = report.files.groups().iter().filter(|group| group.class == FileClass::Data);
    let data_s =
        data.map(|group| group.io_s()).sum::<Option<f64>>().map(|sum| sum.abs() / report.ranks.len().max(1) as f64);
    let io = if pauses_s.or(restarts_s).is_some() { "other I/O" } else { "I/O" };
    // Threads and processes that overlap can be in calls for longer than the run lasts.
    let (data_s, overlapping_s) = (data_s.filter(|&time| time <= running_s), data_s.filter(|&time| time > running_s));
    let overlap =
        overlapping_s.map(|time| format!("I/O calls took {}, summed over threads and processes.", text::seconds(time)));
    let parts = [("checkpoints", pauses_s), ("restarts", restarts_s), (io, data_s)];
    let mut parts = parts.into_iter().filter_map(|(what, seconds)| Some((what, share(seconds?))));
    let Some((first, its_share)) = parts.next() else { return overlap };
    let others: String = parts.map(|(what, share)| format!(", {what} {share}")).collect();
    let overlap = overlap.map(|sentence| format!(" {sentence}")).unwrap_or_default();
    Some(format!("{}{} took {its_share} of that time{others}.{overlap}", first[..1].to_uppercase(), &first[1..]))
}

/// What a reader must know to trust the figures, a sentence each. It includes the [`losses`].
pub fn cautions(report: &Report) -> Vec<String> {
    let filters = (!report.filters.is_empty()).then(|| format!("Only {}.", report.filters.join(", ")));
    let running = Some(report.running_processes).filter(|&running| running > 0);
    let running = running.map(|running| format!("Still running: {}.", text::counted(running, "process")));
    let jobs = report.checkpoints.iter().any(|checkpoint| checkpoint.is_of_other_job);
    let jobs = jobs.then(|| "Several jobs ran at once in this trace. Their checkpoints are listed together.".into());
    let cautions = [filters, running, jobs, not_whole(report), images_gone(report), clocks(report)];
    cautions.into_iter().flatten().chain(losses(report)).collect()
}

/// The judge's verdict, unless the last complete checkpoint is whole.
fn not_whole(report: &Report) -> Option<String> {
    let last = report
        .last_complete()
        .filter(|last| last.on_disk != OnDisk::Whole && last.custody != Some(Custody::Removed))?;
    let whole = newest_whole(&report.checkpoints).map(|it| format!(" Checkpoint {} is whole.", it.generation));
    Some(format!("Checkpoint {} {}.{}", last.generation, last.verdict(), whole.unwrap_or_default()))
}

/// The verdict names only one of them.
fn images_gone(report: &Report) -> Option<String> {
    let last = report.last_complete()?;
    let gone = text::counted(last.images_gone.filter(|&gone| gone > 1)?, last.source.traits().words.file);
    Some(format!("Missing: {gone} of checkpoint {}, as this machine sees it.", last.generation))
}

fn clocks(report: &Report) -> Option<String> {
    let skew = |host: &Host| {
        let offset = host.clock_offset_s.filter(|_| host.clock_corrected)?;
        Some(format!(
            "{} was {} {}",
            host.name,
            text::seconds(offset.abs()),
            if offset > 0.0 { "ahead" } else { "behind" }
        ))
    };
    let corrected: Vec<_> = report.hosts.iter().filter_map(skew).collect();
    let unaligned = report.hosts.iter().filter(|host| host.clock_offset_s.is_none() && report.duration_s.is_some());
    let unaligned: Vec<_> = unaligned.map(|host| host.name.clone()).collect();
    let sentences = [
        (!corrected.is_empty())
            .then(|| format!("Clocks are aligned on the checkpoint's barrier: {}.", few(&corrected))),
        (!unaligned.is_empty()).then(|| format!("No checkpoint aligns {}: each keeps its own clock.", few(&unaligned))),
    ];
    sentences.into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
}

/// What the last complete checkpoint cost, and the last restart that worked.
pub fn answers(report: &Report) -> Vec<String> {
    let checkpoint = report.checkpoints.iter().rfind(|checkpoint| checkpoint.complete).map(|checkpoint| {
        let is_measured = checkpoint.images.iter().all(|image| image.stored_measured);
        let (verb, bytes) =
            if is_measured { ("stored", checkpoint.stored_bytes) } else { ("gave gzip", checkpoint.logical_bytes) };
        let pause = checkpoint.pause_s.map(|pause| format!(", and paused the job for {}", text::seconds(pause)));
        let pause = pause.map(|pause| {
            if checkpoint.background && !checkpoint.forked { format!(" in the background{pause}") } else { pause }
        });
        let pause = pause.or(checkpoint.background.then(|| " in the background".into()));
        let pause = pause.or(checkpoint.is_of_stop().then(|| ", and the job stopped there".into()));
        let (bytes, duration) = (text::bytes(bytes), in_time(checkpoint.duration_s.filter(|_| !checkpoint.mapped)));
        let own = checkpoint.source.traits().words.whose;
        format!("Checkpoint {}{own} {verb} {bytes}{duration}{}.", checkpoint.generation, pause.unwrap_or_default())
    });
    let restart = report.restarts.iter().rfind(|restart| restart.measured && restart.status == RestartStatus::Restored);
    let restart = restart.map(|restart| {
        let (number, read) = (restart.number, text::bytes(restart.bytes_read));
        let mapped = text::bytes(restart.mapped_bytes);
        match (restart.is_mapped(), restart.estimated_mapped_bytes.map(text::bytes)) {
            (true, Some(used)) => format!("Restart {number} mapped {mapped}, and used an estimated {used} of that."),
            (true, None) => format!("Restart {number} mapped {mapped}; reads through a mapping are not seen."),
            (false, _) => format!("Restart {number} read {read}{}.", in_time(restart.duration_s)),
        }
    });
    checkpoint.into_iter().chain(restart).collect()
}

fn in_time(duration_s: Option<f64>) -> String {
    duration_s.map(|duration| format!(" in {}", text::seconds(duration))).unwrap_or_default()
}

/// What the trace is known to lack, a sentence each. Every output must show these.
pub fn losses(report: &Report) -> Vec<String> {
    let mut losses = Vec::new();
    if report.lost_events > 0 {
        losses.push(format!("Lost: {}, so totals may be too low.", text::counted(report.lost_events, "event")));
    }
    if report.incomplete_processes > 0 {
        let incomplete = report.processes.iter().filter(|process| process.state == State::Incomplete);
        let first = incomplete.filter_map(|process| Some((process.whole_until_s?, process)));
        let whole = first.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(until, Process { pid, host, .. })| {
            format!(" Events after {} may be missing, first those of pid {pid} on {host}.", moment(Some(until)))
        });
        let processes = text::counted(report.incomplete_processes, "process");
        losses
            .push(format!("Incomplete: {processes}, killed or still running elsewhere.{}", whole.unwrap_or_default()));
    }
    losses.extend(coverage::shortfall(report));
    losses.extend(report.warnings.iter().map(|warning| format!("Warning: {warning}")));
    losses
}

pub fn blind_spots(page: &mut Page, report: &Report, detail: &Detail) {
    if report.blind_spots.is_empty() {
        return;
    }
    page.begin(Part::Files, "Not seen");
    let room = if detail.files { usize::MAX } else { detail.rows.unwrap_or(BLIND_SPOTS_SHOWN) };
    report.blind_spots.iter().take(room).for_each(|spot| page.line(&spot.description));
    if report.blind_spots.len() > room {
        page.line(&format!("and {} more ({})", report.blind_spots.len() - room, detail.hint("--files")));
    }
}

pub fn more(page: &mut Page, report: &Report, detail: &Detail) {
    let has_images = !report.checkpoints.is_empty() || !report.restarts.is_empty();
    let flags = [
        (has_images && !detail.images, "--images"),
        (report.checkpoints.len() > 1 && !detail.history, "--checkpoint N"),
        (!detail.files, "--files"),
        (!detail.processes, "--processes"),
        (report.hosts.len() > 1 && !detail.nodes, "--nodes"),
    ];
    let flags: Vec<_> = flags.into_iter().filter_map(|(would_add, flag)| would_add.then_some(flag)).collect();
    if !flags.is_empty() {
        page.begin(Part::More, &format!("More: {}, --all, --format html", flags.join(", ")));
    }
}
