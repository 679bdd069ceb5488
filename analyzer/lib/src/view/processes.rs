//! The tables of hosts and of processes.

use super::page::{Cell, Page, cell_if, moment, time};
use super::requests::role_name;
use super::{Detail, Part};
use crate::model::{Host, Process, Report, State};
use crate::{paths, text};

pub fn section(page: &mut Page, report: &Report, detail: &Detail) {
    if detail.nodes {
        page.begin(Part::Aside, "Nodes");
        page.table(&["node", ">processes", "ranks", ">clock ahead by", ""], report.hosts.iter().map(host_row));
    }
    if detail.processes || detail.rows.is_some() {
        let processes = text::counted(report.hosts.iter().map(|host| host.processes).sum(), "process");
        let events = text::counted(report.events, "event");
        page.begin(Part::Aside, &format!("Processes: {processes} made {events}; a row for each program that they ran"));
        let headings = [
            ">pid", "node", "role", ">rank", ">from", ">to", ">files", ">written", ">read", ">lost", "state", "program",
        ];
        let shown = || report.processes.iter().filter(|process| detail.system || !is_go_between(process));
        let listed = shown().count();
        let idle = report.processes.count() - listed;
        let room = detail.rows.unwrap_or(usize::MAX);
        page.named_table("processes", &headings, shown().take(room).map(|process| process_row(report, &process)));
        if listed > room {
            page.line(&format!("and {} more (--processes)", text::count((listed - room) as u64)));
        }
        if idle > 0 {
            page.line(&format!("Not listed: {} that used no file (--system).", text::counted(idle as u64, "fork")));
        }
    }
}

/// A fork that only led to another process or program.
fn is_go_between(process: &Process) -> bool {
    let ended_well = process.state == State::Replaced || process.exit_status == Some(0);
    process.origin == "fork" && process.files == 0 && process.lost_events == 0 && ended_well
}

fn host_row(host: &Host) -> Vec<String> {
    let corrected = cell_if(host.clock_corrected, "corrected".into());
    vec![
        host.name.clone(),
        text::count(host.processes),
        text::ranges(&host.ranks),
        time(host.clock_offset_s),
        corrected,
    ]
}

fn process_row(report: &Report, process: &Process) -> Vec<Cell> {
    vec![
        Cell::number(process.pid),
        Cell::from(process.host.as_str()).only_if(report.hosts.len() > 1),
        role_name(process.role.name()).into(),
        process.rank.map(Cell::number).unwrap_or_default(),
        Cell::moment(process.start_s),
        Cell::moment(process.end_s),
        Cell::count(process.files),
        Cell::bytes(process.bytes_written),
        Cell::bytes(process.bytes_read),
        Cell::count(process.lost_events).only_if(process.lost_events > 0),
        state(process).into(),
        paths::base(&process.program).into(),
    ]
}

fn state(process: &Process) -> String {
    match process.state {
        State::Exited => format!("exit {}", process.exit_status.unwrap_or_default()),
        State::Killed => process.signal.map_or_else(|| "killed".into(), |signal| format!("signal {signal}")),
        State::Replaced => "exec".into(),
        State::Detached => "no longer followed".into(),
        State::Running => "running".into(),
        State::Incomplete => format!("incomplete after {}", moment(process.whole_until_s)),
    }
}
