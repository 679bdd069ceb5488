//! The restarts: a row for each, and their images on request.

use super::page::{Cell, Page, Subject, cell_if, few, last, time};
use super::{Bar, Block, Detail, Part, requests};
use crate::model::{EarlyExit, Report, Restart, RestartImage, RestartStatus, Role};
use crate::{paths, text};

const ROWS: usize = 4;

pub fn section(page: &mut Page, report: &Report, detail: &Detail) {
    if report.restarts.is_empty() {
        return;
    }
    page.begin(Part::Restarts, "Restarts");
    let (shown, hidden) = last(&report.restarts, if detail.history { usize::MAX } else { detail.rows.unwrap_or(ROWS) });
    let headings =
        [">#", ">at", ">checkpoint", ">duration", ">until running", ">written", ">read", ">on disk", ">bandwidth", ""];
    page.named_table("restarts", &headings, shown.iter().map(row));
    if hidden > 0 {
        page.line(&format!("and {} before these ({})", text::count(hidden), detail.hint("--all")));
    }
    if let Some(most) = shown.iter().filter_map(|restart| restart.observer_s).reduce(f64::max) {
        let up_to = if shown.len() > 1 { "up to " } else { "" };
        page.line(&format!("These times include {up_to}an estimated {} that the observer added.", text::seconds(most)));
    }
    for restart in shown.iter().filter(|restart| !restart.measured) {
        let place = cell_if(
            restart.hosts.len() > 1 && !restart.unobserved_hosts.is_empty(),
            format!(" on {}", few(&restart.unobserved_hosts)),
        );
        let reason = restart.reason.as_deref().unwrap_or_default();
        page.line(&format!("Restart {} was not measured{place}: {reason}.", restart.number));
    }
    for (number, doubt) in shown.iter().filter_map(|restart| Some((restart.number, restart.doubt.as_ref()?))) {
        page.line(&format!("Restart {number} may never have run: {doubt}."));
    }
    for restart in shown.iter().filter(|restart| !restart.causes.is_empty()) {
        page.line(&format!("Restart {}: {}. `ckptrace verify` finds:", restart.number, outcome(restart)));
        let (causes, more) = restart.causes.split_at(restart.causes.len().min(detail.rows.unwrap_or(ROWS)));
        causes.iter().for_each(|cause| page.subline(cause));
        if !more.is_empty() {
            page.subline(&format!("and {} more", text::count(more.len() as u64)));
        }
    }
    if let Some(command) = shown.iter().rev().find_map(|restart| restart.command.as_ref()) {
        page.command(command);
    }
    let is_chosen = |restart: &&Restart| match detail.checkpoint {
        Some(generation) => restart.generation == Some(generation),
        None => detail.history || restart.number == shown[shown.len() - 1].number,
    };
    // On a page, the reader can choose any that has a row.
    let described = if detail.rows.is_some() { shown } else { &report.restarts };
    for restart in described.iter().filter(|restart| detail.rows.is_some() || is_chosen(restart)) {
        if detail.rows.is_some() {
            let subject = Subject { noun: "restart", number: restart.number, is_usual: is_chosen(&restart) };
            page.begin_about(Part::Restarts, Some(subject), "");
        }
        Bar::of_restart(restart).into_iter().for_each(|bar| page.push(Block::Bar(bar)));
        if detail.images && !restart.images.is_empty() {
            images(page, restart);
        } else if let Some(image) = restart.images.first().filter(|image| image.measured) {
            page.line(&format!(
                "The {} of {} in restart {}:",
                restart.source.traits().words.file,
                owner(image),
                restart.number
            ));
            requests::burst_lines(page, &image.bursts, "read");
        }
    }
}

fn owner(image: &RestartImage) -> String {
    match (image.role, image.rank.or(image.pid)) {
        (Role::Rank, None) if image.measured => "several ranks".into(),
        _ => requests::named_owner(image.role, image.rank, image.pid, &image.program),
    }
}

fn row(restart: &Restart) -> Vec<Cell> {
    vec![
        Cell::number(restart.number),
        Cell::moment(restart.start_s),
        Cell::number(restart.generation),
        Cell::time(restart.duration_s.filter(|_| !restart.is_mapped())),
        restart.until_running_s.map(Cell::time).unwrap_or_default(),
        Cell::bytes(restart.bytes_written),
        Cell::bytes(restart.measured.then_some(restart.bytes_read)),
        restart.bytes_on_disk.map(Cell::bytes).unwrap_or_default(),
        Cell::figure(restart.bandwidth, text::rate),
        outcome(restart).into(),
    ]
}

/// Empty if it was restored from one checkpoint, and its job went on.
pub fn outcome(restart: &Restart) -> String {
    if restart.is_mapped() && restart.status == RestartStatus::Restored {
        return format!("mapped {}", text::bytes(restart.mapped_bytes));
    }
    if let Some(EarlyExit { exit_status, signal, after_s }) = restart.early_exit {
        let how =
            exit_status.map_or_else(|| format!("by signal {}", signal.unwrap_or(0)), |it| format!("with status {it}"));
        return format!("job failed {how} after {}", text::seconds(after_s));
    }
    match (restart.status, restart.exit_status, restart.signal) {
        (RestartStatus::Failed, Some(status), _) => format!("failed with status {status}"),
        (RestartStatus::Failed, _, Some(signal)) => format!("failed by signal {signal}"),
        (RestartStatus::Restored, ..) if restart.mixed => "from mixed checkpoints".into(),
        (status, ..) => status_remark(status).into(),
    }
}

fn status_remark(status: RestartStatus) -> &'static str {
    match status {
        RestartStatus::Restored => "",
        RestartStatus::Failed => "failed",
        RestartStatus::Unknown => "outcome unknown",
    }
}

fn images(page: &mut Page, restart: &Restart) {
    let row = |image: &RestartImage| {
        vec![
            owner(image),
            cell_if(restart.hosts.len() > 1, image.host.clone()),
            text::known(image.bytes_written, text::bytes),
            text::known(image.measured.then_some(image.bytes_read), text::bytes),
            text::known(image.bytes_on_disk, text::bytes),
            time(image.duration_s),
            time(image.read_s),
            cell_if(image.compressed, time(image.gzip_wait_s)),
            status_remark(image.status).into(),
            paths::base(&image.path).into(),
        ]
    };
    page.heading(&format!("Images of restart {}", restart.number));
    let headings =
        ["image", "node", ">written", ">read", ">on disk now", ">duration", ">in reads", ">gzip wait", "", "name"];
    page.table(&headings, restart.images.iter().map(row));
    if restart.images.iter().any(|image| image.compressed) {
        page.line("The reads are gzip's, and overlap the wait for it.");
    }
    page.heading(&format!("Bursts read in restart {}", restart.number));
    requests::burst_table(page, "read", restart.images.iter().map(|image| (owner(image), &image.bursts[..])));
}
