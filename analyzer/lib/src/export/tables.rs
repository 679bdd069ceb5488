//! The report's own tables as CSV. A column has the name and the value of a key of the JSON report.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::csv::{push_text, unwrapped};
use crate::model::{Phase, PhaseName, Report};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Table {
    Files,
    Checkpoints,
    Images,
    Restarts,
}

const FILES: &str = "path class ranks processes hosts reads writes bytes_read bytes_written read_s write_s opens metadata_s sync_s pattern";
const CHECKPOINTS: &str = "generation source complete compressed synced start_s duration_s pause_start_s pause_s in_calls_s \
                           since_previous_s logical_bytes stored_bytes total_bytes bandwidth";
/// They come last, so that the other columns keep their places.
const VERDICT: [&str; 4] = ["on_disk", "faulty_files", "background", "recognised"];
const IMAGES: &str = "generation path role rank host pid program complete compressed synced logical_bytes stored_bytes \
                      stored_measured start_s duration_s pause_s write_s gzip_wait_s gzip_write_s fsync_s";
const RESTARTS: &str = "number source generation status measured start_s duration_s until_running_s observer_s bytes_read bytes_written bandwidth";

pub fn write(report: &Report, table: Table, to_terminal: bool, out: &mut dyn Write) -> Result<()> {
    let mut with_pack = [&PhaseName::OF_CHECKPOINT[..], &[PhaseName::Pack]].concat();
    // The other columns keep the places that they were released with.
    with_pack.sort_by_key(|&name| name == PhaseName::Rename);
    let (keys, phases, rows): (_, &[_], Box<dyn Iterator<Item = _>>) = match table {
        Table::Files => (FILES, &[], Box::new(report.files.matching(|_| true).map(|file| row(&file, &[])))),
        Table::Checkpoints => {
            (CHECKPOINTS, &with_pack, Box::new(report.checkpoints.iter().map(|it| row(it, &it.phases))))
        }
        Table::Restarts => {
            (RESTARTS, &PhaseName::OF_RESTART, Box::new(report.restarts.iter().map(|it| row(it, &it.phases))))
        }
        Table::Images => {
            let images = report.checkpoints.iter().flat_map(|it| it.images.iter().map(|image| (it.generation, image)));
            let numbered = images.map(|(generation, image)| {
                let mut row = row(image, &[]);
                row["generation"] = generation.into();
                row
            });
            (IMAGES, &[], Box::new(numbered))
        }
    };
    let mut columns: Vec<_> =
        keys.split_whitespace().map(String::from).chain(phases.iter().map(|&name| column_of(name))).collect();
    columns.extend(VERDICT.into_iter().filter(|_| table == Table::Checkpoints).map(String::from));
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(&columns).map_err(unwrapped)?;
    for row in rows {
        writer.write_record(columns.iter().map(|column| cell(&row[column], to_terminal))).map_err(unwrapped)?;
    }
    Ok(writer.flush()?)
}

fn column_of(phase: PhaseName) -> String {
    format!("phase_{}_s", phase.name())
}

fn row(entry: &impl Serialize, phases: &[Phase]) -> Value {
    let mut row = json!(entry);
    phases.iter().for_each(|phase| row[column_of(phase.name)] = phase.seconds.into());
    row
}

/// The items of a list are joined by spaces.
fn cell(value: &Value, to_terminal: bool) -> String {
    match value {
        Value::Null => String::new(),
        Value::Array(items) => items.iter().map(|item| cell(item, to_terminal)).collect::<Vec<_>>().join(" "),
        Value::String(name) => {
            let mut field = String::new();
            push_text(&mut field, &if to_terminal { text::printable(name) } else { name.clone() });
            field
        }
        figure => figure.to_string(),
    }
}
