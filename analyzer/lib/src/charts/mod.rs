//! The charts of a report, as data. Times are seconds, and names are already printable.

mod costs;
mod efficiency;
mod figure;
mod heat_map;
mod lanes;
mod passes;
mod requests;
mod room;
pub mod svg;
mod ticks;
mod timeline;

use serde::Serialize;

pub use self::costs::color_of;
pub use self::efficiency::Efficiency;
pub use self::figure::Figure;
use self::lanes::Lanes;
use self::passes::ChartedPass;
use self::requests::Requests;
pub use self::room::Room;
use crate::model::{Burst, File, FileClass, Outline, Report, Sizes};
use crate::text;

#[derive(Serialize)]
pub struct Charts {
    /// What the names of saved figures begin with.
    name: String,
    /// The label of each row of the timeline.
    lanes: Vec<String>,
    /// The checkpoints, then the restarts.
    passes: Vec<ChartedPass>,
    /// The checkpoint to show first.
    featured: Option<u32>,
    /// Those that no choice of the reader's changes.
    figures: Vec<Figure>,
    files: Vec<FileRequests>,
    /// What the timeline, and the choice of files, have no room for.
    #[serde(skip)]
    pub timeline_note: Option<String>,
    #[serde(skip)]
    pub files_note: Option<String>,
    pub efficiency: Option<Efficiency>,
}

#[derive(Serialize)]
struct FileRequests {
    path: String,
    write: Requests,
    read: Requests,
}

impl Charts {
    pub fn of(report: &Report, room: Room) -> Self {
        let featured = featured(report);
        let chosen = passes::choose(report, featured, room);
        let lanes = Lanes::of(chosen.iter().flat_map(|pass| pass.owners()));
        let (passes, labels) = (Vec::from_iter(chosen.iter().map(|pass| pass.describe(&lanes))), lanes.labels());
        let timeline = report.duration_s.and_then(|duration_s| {
            timeline::figure(&passes, &labels, &lanes.presences(&report.processes, room), duration_s)
        });
        let figures = [timeline, heat_map::figure(report), costs::storage(&passes)].into_iter();
        Self {
            name: text::printable(
                report
                    .sources
                    .first()
                    .and_then(|source| source.rsplit('/').find(|part| !part.is_empty()))
                    .unwrap_or("trace"),
            ),
            figures: figures.flatten().collect(),
            files: files(report, room),
            timeline_note: timeline_note(report, &passes),
            files_note: files_note(report, room),
            efficiency: Efficiency::of(report),
            lanes: labels,
            passes,
            featured,
        }
    }

    /// All that stand on their own. The report needs its samples for the heat map.
    pub fn figures(report: &Report) -> Vec<Figure> {
        let Self { figures, efficiency, .. } = Self::of(report, Room::FULL);
        let others =
            costs::latest_phases(report).into_iter().chain([efficiency.and_then(|efficiency| efficiency.figure())]);
        figures.into_iter().chain(others.flatten()).collect()
    }
}

/// The last checkpoint that has reads to show beside its writes; or else the last complete one.
fn featured(report: &Report) -> Option<u32> {
    let restored =
        report.restarts.iter().rev().filter(|restart| restart.measured).find_map(|restart| restart.generation);
    restored.or(report.checkpoints.iter().rfind(|checkpoint| checkpoint.complete).map(|last| last.generation))
}

fn timeline_note(report: &Report, passes: &[ChartedPass]) -> Option<String> {
    let restarts = passes.iter().filter(|pass| pass.summary.is_restart).count();
    let images = passes.iter().map(|pass| (pass.images.len(), pass.summary.image_count));
    let parts = [
        ("newest", (passes.len() - restarts, report.checkpoints.len()), "checkpoints"),
        ("newest", (restarts, report.restarts.len()), "restarts"),
        ("slowest", images.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1)), "images"),
    ];
    let cut = parts.into_iter().filter(|(_, (drawn, all), _)| drawn < all).map(|(which, (drawn, all), noun)| {
        format!("the {} {which} of {} {noun}", text::count(drawn as u64), text::count(all as u64))
    });
    let cut = cut.reduce(|first, second| format!("{first}, and {second}"))?;
    Some(format!("The charts have room for {cut}. For others, report with --rank, or --from and --until."))
}

fn is_charted(file: &Outline) -> bool {
    file.class == FileClass::Data && file.requests > 0
}

fn files_note(report: &Report, room: Room) -> Option<String> {
    let all = report.files.outlines().filter(is_charted).count();
    (all > room.charted_files).then(|| {
        let (charted, all) = (text::count(room.charted_files as u64), text::count(all as u64));
        format!("The page has room for the {charted} busiest of {all} files. For others, report with --path.")
    })
}

fn files(report: &Report, room: Room) -> Vec<FileRequests> {
    let busiest: Vec<_> = report.files.matching(is_charted).take(room.charted_files).collect();
    let points = room.points / 4 / (2 * busiest.len()).max(1);
    let describe = |file: &File| {
        let between = |bursts: &[Burst]| Some(bursts[0].end_s?.midpoint(bursts[1].start_s?));
        let rests: Vec<_> = file.bursts.windows(2).filter_map(between).collect();
        let one_way = |is_write, sizes: &Sizes| {
            let samples: Vec<_> = file.samples.iter().filter(|sample| sample.is_write == is_write).copied().collect();
            Requests::new([sizes], &samples, &rests, 0.0, points)
        };
        let (write, read) = (one_way(true, &file.write_sizes), one_way(false, &file.read_sizes));
        FileRequests { path: text::printable(&file.path), write, read }
    };
    busiest.iter().map(describe).collect()
}

/// To the nanosecond, which keeps the JSON short.
fn rounded(seconds: f64) -> f64 {
    (seconds * 1e9).round() / 1e9
}
