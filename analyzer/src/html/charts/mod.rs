//! The data that the page's scripts draw. Times are seconds, and names are already printable.

mod lanes;
mod passes;
mod requests;

use serde::Serialize;

use self::lanes::{Lanes, Life};
use self::passes::Pass;
use self::requests::Requests;
use super::efficiency::Efficiency;
use super::room::Room;
use crate::model::{File, FileClass, Outline, Report, Sizes};
use crate::text;

#[derive(Serialize)]
pub struct Charts<'a> {
    duration: Option<f64>,
    /// The label of each row of the timeline.
    lanes: Vec<String>,
    lives: Vec<Life>,
    /// The checkpoints, then the restarts.
    passes: Vec<Pass>,
    /// The checkpoint to show first.
    featured: Option<u32>,
    files: Vec<FileRequests>,
    efficiency: Option<&'a Efficiency>,
}

#[derive(Serialize)]
struct FileRequests {
    path: String,
    write: Requests,
    read: Requests,
}

impl<'a> Charts<'a> {
    pub fn of(report: &Report, efficiency: Option<&'a Efficiency>, room: Room) -> Self {
        let featured = featured(report);
        let chosen = passes::choose(report, featured, room);
        let lanes = Lanes::of(chosen.iter().flat_map(|pass| pass.owners()));
        Self {
            duration: report.duration_s,
            lives: lanes.lives(&report.processes, room),
            passes: chosen.iter().map(|pass| pass.describe(&lanes)).collect(),
            lanes: lanes.labels(),
            featured,
            files: files(report, room),
            efficiency,
        }
    }
}

/// The last checkpoint that has reads to show beside its writes; or else the last complete one.
fn featured(report: &Report) -> Option<u32> {
    let restored =
        report.restarts.iter().rev().filter(|restart| restart.measured).find_map(|restart| restart.generation);
    restored.or(report.checkpoints.iter().rfind(|checkpoint| checkpoint.complete).map(|last| last.generation))
}

fn files(report: &Report, room: Room) -> Vec<FileRequests> {
    let is_charted = |file: &Outline| file.class == FileClass::Data && file.requests > 0;
    let busiest: Vec<_> = report.files.matching(is_charted).take(room.charted_files).collect();
    let points = room.points / 4 / (2 * busiest.len()).max(1);
    let describe = |file: &File| {
        let one_way = |is_write, sizes: &Sizes| {
            let samples: Vec<_> = file.samples.iter().filter(|sample| sample.is_write == is_write).copied().collect();
            Requests::new([sizes], &samples, 0.0, points)
        };
        let (write, read) = (one_way(true, &file.write_sizes), one_way(false, &file.read_sizes));
        FileRequests { path: text::printable(&file.path), write, read }
    };
    busiest.iter().map(|file| describe(file)).collect()
}

/// To the nanosecond, which keeps the JSON short.
fn rounded(seconds: f64) -> f64 {
    (seconds * 1e9).round() / 1e9
}
