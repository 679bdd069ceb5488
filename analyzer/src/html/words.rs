//! Phrases that the page has in common with the text report.

use crate::model::{Checkpoint, Report, Restart, RestartStatus, Role};
use crate::{render, text};

pub fn summary(report: &Report) -> String {
    let processes = text::counted(report.hosts.iter().map(|host| host.processes).sum(), "process");
    let ranks = Some(report.ranks.len() as u64).filter(|&ranks| ranks > 0);
    let ranks = ranks.map(|ranks| format!("{} among ", text::counted(ranks, "rank"))).unwrap_or_default();
    let hosts = text::counted(report.hosts.len() as u64, "host");
    let duration = report.duration_s.map(|duration| format!(" in {}", text::seconds(duration))).unwrap_or_default();
    format!("{ranks}{processes} on {hosts}: {}{duration}", text::counted(report.events, "event"))
}

pub fn cautions(report: &Report) -> Vec<String> {
    let filters = (!report.filters.is_empty()).then(|| format!("Only {}.", report.filters.join(", ")));
    let running = Some(report.running_processes).filter(|&running| running > 0);
    let running = running.map(|running| format!("Still running: {}.", text::counted(running, "process")));
    let is_corrected = report.hosts.iter().any(|host| host.clock_corrected);
    let clocks = is_corrected.then(|| "Clocks were set to agree at the checkpoint's barrier.".into());
    [filters, running, clocks].into_iter().flatten().chain(render::losses(report)).collect()
}

pub fn checkpoint_remarks(checkpoint: &Checkpoint) -> String {
    let remarks = [
        (checkpoint.in_progress, "in progress"),
        (!checkpoint.complete && !checkpoint.in_progress, "incomplete"),
        (checkpoint.forked, "forked"),
        (checkpoint.images.iter().any(|image| !image.stored_measured), "stored size not measured"),
    ];
    remarks.into_iter().filter_map(|(holds, remark)| holds.then_some(remark)).collect::<Vec<_>>().join(", ")
}

pub fn restart_outcome(restart: &Restart) -> String {
    match restart.status {
        RestartStatus::Restored => "",
        RestartStatus::Failed => "failed",
        RestartStatus::Unknown => "outcome unknown",
    }
    .into()
}

pub fn owner(role: Role, rank: Option<u32>) -> String {
    rank.map_or_else(|| role.name().into(), |rank| format!("rank {rank}"))
}

pub fn efficiency(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}
