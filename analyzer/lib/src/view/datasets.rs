//! The HDF5 datasets.

use super::page::{Cell, Page};
use super::{Detail, Part, files};
use crate::model::{Dataset, DatasetGroup, File, Report};
use crate::text;

/// Rows on the first screen.
const ROWS: usize = 4;
const HEADINGS: [&str; 12] = [
    ">written",
    ">writes",
    ">read",
    ">reads",
    ">time",
    ">at POSIX",
    ">collective",
    "shape",
    "chunks",
    "filters",
    "dataset",
    "in",
];

pub fn section(page: &mut Page, report: &Report, detail: &Detail) {
    let groups = DatasetGroup::all(&report.files);
    // With `--files`, each file lists its own.
    if groups.is_empty() || detail.files {
        return;
    }
    page.begin(Part::Files, "HDF5 datasets");
    let room = detail.rows.unwrap_or(ROWS);
    let place = |group: &DatasetGroup| match group.files {
        1 => crate::paths::base(&group.example).into(),
        files => text::counted(files, "file"),
    };
    page.named_table("datasets", &HEADINGS, groups.iter().take(room).map(|group| row(&group.sum, place(group))));
    if groups.len() > room {
        page.line(&format!("and {} more ({})", text::count((groups.len() - room) as u64), detail.hint("--files")));
    }
}

pub fn of_file(page: &mut Page, file: &File) {
    page.table(&HEADINGS, file.datasets().iter().map(|dataset| row(dataset, String::new())));
}

fn row(dataset: &Dataset, place: String) -> Vec<Cell> {
    let collective = dataset.collective_reads + dataset.collective_writes;
    let [written, writes, read, reads, _] = files::amounts(&dataset.totals);
    let figures = [written, writes, read, reads, Cell::time(dataset.seconds), Cell::bytes(dataset.posix_bytes())];
    let [shape, chunks] =
        [&dataset.shape, &dataset.chunks].map(|it| it.as_deref().map(text::shape).unwrap_or_default());
    let words = [shape, chunks, dataset.filters.join(", "), dataset.name.clone(), place].map(Cell::from);
    figures.into_iter().chain([Cell::count(collective).only_if(collective > 0)]).chain(words).collect()
}
