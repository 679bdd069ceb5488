//! The page's tables. That of the images follows the reader's choice, so `checkpoint.js` makes it.

use std::cmp::Reverse;

use super::room::Room;
use super::table::{Cell, Table};
use crate::model::{Checkpoint, File, FileList, Outline, Process, Report, Restart, RoleFiles, State, paths};
use crate::{render, text};

pub struct Tables {
    pub checkpoints: Option<Table>,
    pub restarts: Option<Table>,
    /// Of the checkpoint with this number.
    pub roles: Option<(u32, Table)>,
    pub files: Option<Table>,
    pub system_files: Option<Table>,
    pub processes: Option<Table>,
}

impl Tables {
    pub fn of(report: &Report, room: Room) -> Self {
        let last_complete = report.checkpoints.iter().rfind(|checkpoint| checkpoint.complete);
        Self {
            checkpoints: checkpoints(&report.checkpoints, room),
            restarts: restarts(&report.restarts, room),
            roles: last_complete.and_then(|checkpoint| Some((checkpoint.generation, roles(checkpoint)?))),
            files: files("files", &report.files, false, room),
            system_files: files("system-files", &report.files, true, room),
            processes: processes(&report.processes, room),
        }
    }
}

fn checkpoints(all: &[Checkpoint], room: Room) -> Option<Table> {
    let row = |checkpoint: &Checkpoint| {
        let slowest = checkpoint.slowest.as_ref().map(|slowest| &checkpoint.images[slowest.image]);
        let remarks = [render::checkpoint_remarks(checkpoint), checkpoint.problems.join("; ")];
        [
            Cell::label(checkpoint.generation),
            Cell::seconds(checkpoint.pause_start_s.or(checkpoint.start_s)),
            Cell::seconds(checkpoint.pause_s),
            Cell::seconds(checkpoint.duration_s),
            Cell::bytes(checkpoint.stored_bytes),
            Cell::figure(checkpoint.compression_ratio, |ratio| format!("{ratio:.2}x")),
            Cell::figure(checkpoint.bandwidth, text::rate),
            Cell::words(if checkpoint.synced { "yes" } else { "no: may be the page cache's speed" }),
            Cell::words(
                &slowest.map(|image| render::owner(image.role, image.rank, Some(image.pid))).unwrap_or_default(),
            ),
            sentence(remarks),
        ]
    };
    let headings = [
        ">checkpoint",
        ">at",
        ">pause",
        ">duration",
        ">stored",
        ">ratio",
        ">bandwidth",
        "synced",
        "slowest",
        "remarks",
    ];
    Table::new("checkpoints", headings, room.newest(all).iter().map(row), all.len())
}

fn restarts(all: &[Restart], room: Room) -> Option<Table> {
    let row = |restart: &Restart| {
        let reason = restart.reason.as_ref().map(|reason| format!("not measured: {reason}")).or(restart.doubt.clone());
        [
            Cell::label(restart.number),
            Cell::seconds(restart.start_s),
            Cell::label(restart.generation),
            Cell::seconds(restart.duration_s),
            Cell::seconds(restart.until_running_s),
            Cell::seconds(restart.observer_s),
            Cell::bytes(restart.measured.then_some(restart.bytes_read)),
            Cell::bytes(restart.bytes_written),
            Cell::figure(restart.bandwidth, text::rate),
            sentence([render::restart_outcome(restart), reason.unwrap_or_default()]),
        ]
    };
    let headings = [
        ">restart",
        ">at",
        ">from checkpoint",
        ">duration",
        ">until running",
        ">added by the observer, estimated",
        ">read",
        ">written",
        ">bandwidth",
        "remarks",
    ];
    Table::new("restarts", headings, room.newest(all).iter().map(row), all.len())
}

fn sentence(parts: [String; 2]) -> Cell {
    Cell::words(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; "))
}

fn roles(checkpoint: &Checkpoint) -> Option<Table> {
    let is_from_disk = checkpoint.restart_script.as_ref().is_some_and(|script| script.from_disk);
    let row = |role: &RoleFiles| {
        let note = if role.role == "restart_script" && is_from_disk { " (size on disk now)" } else { "" };
        [
            Cell::words(&format!("{}{note}", role.role.replace('_', " "))),
            Cell::count(role.files),
            Cell::bytes(role.largest),
            Cell::bytes(role.stored_bytes),
            Cell::bytes((role.logical_bytes != role.stored_bytes).then_some(role.logical_bytes)),
        ]
    };
    let headings = ["role", ">files", ">largest", ">stored", ">before gzip"];
    Table::new("roles", headings, checkpoint.roles.iter().map(row), checkpoint.roles.len())
}

fn files(id: &'static str, all: &FileList, of_system: bool, room: Room) -> Option<Table> {
    let row = |file: &File| {
        [
            Cell::words(&file.path),
            Cell::words(&text::ranges(&file.ranks)),
            Cell::bytes(file.totals.bytes_written),
            Cell::count(file.totals.writes),
            Cell::bytes(file.totals.bytes_read),
            Cell::count(file.totals.reads),
            Cell::seconds(file.totals.read_s.zip(file.totals.write_s).map(|(read_s, write_s)| read_s + write_s)),
            Cell::words(file.pattern.map_or("", |pattern| pattern.name())),
        ]
    };
    let headings = ["path", "ranks", ">written", ">writes", ">read", ">reads", ">in calls", "pattern"];
    let is_meant = |file: &Outline| file.system == of_system;
    let rows = all.matching(is_meant).take(room.rows).map(|file| row(&file));
    Table::new(id, headings, rows, all.outlines().filter(is_meant).count())
}

fn processes(all: &[Process], room: Room) -> Option<Table> {
    let row = |process: &Process| {
        [
            Cell::words(&render::owner(process.role, process.rank, None)),
            Cell::words(paths::base(&process.program)),
            Cell::words(&process.host),
            Cell::label(process.pid),
            Cell::seconds(process.start_s),
            Cell::bytes(process.bytes_written),
            Cell::bytes(process.bytes_read),
            Cell::count(process.events),
            Cell::count(Some(process.lost_events).filter(|&lost| lost > 0)),
            Cell::words(if process.state == State::Incomplete { "incomplete" } else { "" }),
        ]
    };
    let mut busiest: Vec<_> = all.iter().collect();
    busiest.sort_by_key(|process| Reverse(process.bytes_read.saturating_add(process.bytes_written)));
    let headings = ["role", "program", "node", ">pid", ">started", ">written", ">read", ">events", ">lost", "remarks"];
    Table::new("processes", headings, busiest.into_iter().take(room.rows).map(row), all.len())
}
