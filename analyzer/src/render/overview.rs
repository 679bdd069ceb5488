//! The parts of the text report that speak of the whole trace.

use super::Detail;
use super::page::{Page, few, moment};
use crate::advice::Finding;
use crate::model::{Host, Process, Report, RestartStatus, State};
use crate::text;

const BLIND_SPOTS_SHOWN: usize = 4;

pub fn headline(page: &mut Page, report: &Report) {
    page.heading(&summary(report));
    answers(report).iter().chain(&cautions(report)).for_each(|line| page.line(line));
}

/// The size of the job and of its trace.
pub fn summary(report: &Report) -> String {
    let processes = text::counted(report.hosts.iter().map(|host| host.processes).sum(), "process");
    let ranks = Some(report.ranks.len() as u64).filter(|&ranks| ranks > 0);
    let ranks = ranks.map(|ranks| format!("{} among ", text::counted(ranks, "rank"))).unwrap_or_default();
    let (hosts, events) = (text::counted(report.hosts.len() as u64, "host"), text::counted(report.events, "event"));
    format!("{ranks}{processes} on {hosts}: {events}{}", in_time(report.duration_s))
}

/// What a reader must know to trust the figures, a sentence each. It includes the [`losses`].
pub fn cautions(report: &Report) -> Vec<String> {
    let filters = (!report.filters.is_empty()).then(|| format!("Only {}.", report.filters.join(", ")));
    let running = Some(report.running_processes).filter(|&running| running > 0);
    let running = running.map(|running| format!("Still running: {}.", text::counted(running, "process")));
    [filters, running, images_gone(report), clocks(report)].into_iter().flatten().chain(losses(report)).collect()
}

fn images_gone(report: &Report) -> Option<String> {
    let last = report.checkpoints.iter().rfind(|checkpoint| checkpoint.complete)?;
    let gone = text::counted(last.images_gone.filter(|&gone| gone > 0)?, "image");
    let folder = last.folder().map(|folder| format!(" from {folder}")).unwrap_or_default();
    Some(format!(
        "Missing: {gone} of checkpoint {}, the latest, gone{folder} as this machine sees it.",
        last.generation
    ))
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
        let (bytes, duration) = (text::bytes(bytes), in_time(checkpoint.duration_s));
        format!("Checkpoint {} {verb} {bytes}{duration}{}.", checkpoint.generation, pause.unwrap_or_default())
    });
    let restart = report.restarts.iter().rfind(|restart| restart.measured && restart.status == RestartStatus::Restored);
    let restart = restart.map(|restart| {
        format!("Restart {} read {}{}.", restart.number, text::bytes(restart.bytes_read), in_time(restart.duration_s))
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
            format!(" The trace is whole up to {}, where that of pid {pid} on {host} may stop.", moment(Some(until)))
        });
        let processes = text::counted(report.incomplete_processes, "process");
        losses
            .push(format!("Incomplete: {processes}, killed or still running elsewhere.{}", whole.unwrap_or_default()));
    }
    losses.extend(report.warnings.iter().map(|warning| format!("Warning: {warning}")));
    losses
}

pub fn blind_spots(page: &mut Page, report: &Report, detail: &Detail) {
    if report.blind_spots.is_empty() {
        return;
    }
    page.heading("Not seen");
    let room = if detail.files { usize::MAX } else { BLIND_SPOTS_SHOWN };
    report.blind_spots.iter().take(room).for_each(|spot| page.line(&spot.description));
    if report.blind_spots.len() > room {
        page.line(&format!("and {} more (--files)", report.blind_spots.len() - room));
    }
}

pub fn findings(page: &mut Page, findings: &[Finding]) {
    if !findings.is_empty() {
        page.heading("Findings");
    }
    for finding in findings {
        let stake = finding.seconds_at_stake.map(|stake| format!(" (an estimated {} at stake)", text::seconds(stake)));
        page.line(&format!("{}{}", finding.title, stake.unwrap_or_default()));
        page.subline(&format!("{} {}", finding.evidence, finding.advice));
        page.command(&finding.command);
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
        page.heading(&format!("More: {}, --all, --format html", flags.join(", ")));
    }
}
