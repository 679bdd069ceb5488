//! The HDF5 datasets.

use super::page::{Page, cell_if, time};
use super::{Detail, Part};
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
    ">in requests",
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

fn row(dataset: &Dataset, place: String) -> Vec<String> {
    let (totals, collective) = (&dataset.totals, dataset.collective_reads + dataset.collective_writes);
    vec![
        cell_if(totals.writes > 0, text::bytes(totals.bytes_written)),
        cell_if(totals.writes > 0, text::count(totals.writes)),
        cell_if(totals.reads > 0, text::bytes(totals.bytes_read)),
        cell_if(totals.reads > 0, text::count(totals.reads)),
        time(dataset.seconds),
        text::bytes(dataset.posix_bytes()),
        cell_if(collective > 0, text::count(collective)),
        dataset.shape.as_deref().map(text::shape).unwrap_or_default(),
        dataset.chunks.as_deref().map(text::shape).unwrap_or_default(),
        dataset.filters.join(", "),
        dataset.name.clone(),
        place,
    ]
}
