//! The top of the page: what was traced, its main figures, and what the trace lacks.

use crate::advice::Costs;
use crate::model::{Report, RestartStatus};
use crate::{render, text};

const BLIND_SPOTS_SHOWN: usize = 20;
const COMMAND_CHARACTERS: usize = 300;

pub struct Overview {
    pub title: String,
    pub summary: String,
    /// Of the process that started first.
    pub command: Option<String>,
    pub figures: Vec<Figure>,
    /// Whatever a reader must know before trusting a figure.
    pub cautions: Vec<String>,
    pub blind_spots: Vec<String>,
}

pub struct Figure {
    pub name: String,
    pub value: String,
    pub note: String,
}

impl Overview {
    pub fn of(report: &Report) -> Self {
        let mut blind_spots: Vec<_> = report.blind_spots.iter().map(|spot| spot.description.clone()).collect();
        if blind_spots.len() > BLIND_SPOTS_SHOWN {
            let rest = blind_spots.split_off(BLIND_SPOTS_SHOWN).len();
            blind_spots.push(format!("The JSON report lists {} more.", text::count(rest as u64)));
        }
        Self {
            title: report.sources.join(" "),
            summary: render::summary(report),
            command: report.processes.first().map(|process| command_line(&process.command)),
            figures: figures(report),
            cautions: render::cautions(report),
            blind_spots,
        }
    }
}

fn command_line(words: &[String]) -> String {
    let line = words.iter().map(|word| text::shell_word(word)).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(COMMAND_CHARACTERS) {
        Some((cut, _)) => format!("{}…", &line[..cut]),
        None => line,
    }
}

fn figures(report: &Report) -> Vec<Figure> {
    let figure = |name: &str, value, note| Figure { name: name.into(), value, note };
    let mut figures = Vec::new();
    if !report.checkpoints.is_empty() {
        let unfinished = report.checkpoints.iter().filter(|checkpoint| !checkpoint.complete).count();
        let note = if unfinished == 0 { "all complete".into() } else { format!("{unfinished} not complete") };
        figures.push(figure("checkpoints", text::count(report.checkpoints.len() as u64), note));
    }
    if let Some(last) = report.checkpoints.iter().rfind(|checkpoint| checkpoint.complete) {
        let note = match last.images.iter().all(|image| image.stored_measured) {
            false => "not measured: the size on disk now".into(),
            true if last.compressed => format!("{} before gzip", text::bytes(last.logical_bytes)),
            true => format!("in {}", text::counted(last.images.len() as u64, "image")),
        };
        figures.push(figure(
            &format!("stored by checkpoint {}", last.generation),
            text::bytes(last.stored_bytes),
            note,
        ));
    }
    if let Some(Costs { basis, checkpoint: cost, .. }) = Costs::of(report) {
        let range = format!("{} to {}", text::seconds(cost.min_s), text::seconds(cost.max_s));
        let note = if cost.count == 1 { "of one checkpoint".into() } else { range };
        figures.push(figure(&format!("mean {}", basis.name()), text::seconds(cost.mean_s), note));
    }
    if let Some(restart) =
        report.restarts.iter().rfind(|restart| restart.measured && restart.status == RestartStatus::Restored)
    {
        let (name, read) = (format!("restart {}", restart.number), text::bytes(restart.bytes_read));
        figures.push(figure(&name, text::known(restart.duration_s, text::seconds), format!("to read {read}")));
    }
    let totals = report.totals;
    figures.push(figure(
        "written to all files",
        text::bytes(totals.bytes_written),
        text::counted(totals.writes, "write"),
    ));
    figures.push(figure("read from all files", text::bytes(totals.bytes_read), text::counted(totals.reads, "read")));
    figures
}
