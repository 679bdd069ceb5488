//! The report's own tables, as CSV or Parquet. A column has the name and the value of a key of the JSON report.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::csv::{push_text, unwrapped};
use super::parquet::{self, Kind};
use crate::model::{File, Phase, PhaseName, Report};
use crate::text;

use Kind::{Flag, Real, Text, Whole};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Table {
    Files,
    Checkpoints,
    Images,
    Restarts,
    Datasets,
}

/// A table's columns, and a JSON object for each row. New columns go last, so that released ones keep their places.
struct Contents<'a> {
    columns: Vec<(String, Kind)>,
    rows: Box<dyn Iterator<Item = Value> + 'a>,
}

impl Table {
    fn of(self, report: &Report) -> Contents<'_> {
        match self {
            Self::Files => files(report),
            Self::Checkpoints => checkpoints(report),
            Self::Images => images(report),
            Self::Restarts => restarts(report),
            Self::Datasets => datasets(report),
        }
    }
}

fn files(report: &Report) -> Contents<'_> {
    let columns = columns(&[
        (Text, "path class ranks"),
        (Whole, "processes"),
        (Text, "hosts"),
        (Whole, "reads writes bytes_read bytes_written"),
        (Real, "read_s write_s"),
        (Whole, "opens"),
        (Real, "metadata_s sync_s"),
        (Text, "pattern"),
        (Whole, "estimated_mapped_bytes"),
    ]);
    Contents { columns, rows: Box::new(report.files.matching(|_| true).map(|file| json!(file))) }
}

fn checkpoints(report: &Report) -> Contents<'_> {
    let mut phases = [&PhaseName::OF_CHECKPOINT[..], &[PhaseName::Pack]].concat();
    // The other phases were released first.
    phases.sort_by_key(|&name| name == PhaseName::Rename);
    let columns = columns(&[
        (Whole, "generation"),
        (Text, "source"),
        (Flag, "complete compressed synced"),
        (Real, "start_s duration_s pause_start_s pause_s in_calls_s since_previous_s"),
        (Whole, "logical_bytes stored_bytes total_bytes"),
        (Real, "bandwidth"),
        (Real, &keys_of(&phases)),
        (Text, "on_disk"),
        (Whole, "faulty_files"),
        (Flag, "background recognised"),
    ]);
    Contents { columns, rows: Box::new(report.checkpoints.iter().map(|it| with_phases(it, &it.phases))) }
}

fn images(report: &Report) -> Contents<'_> {
    let columns = columns(&[
        (Whole, "generation"),
        (Text, "path role"),
        (Whole, "rank"),
        (Text, "host"),
        (Whole, "pid"),
        (Text, "program"),
        (Flag, "complete compressed synced"),
        (Whole, "logical_bytes stored_bytes"),
        (Flag, "stored_measured"),
        (Real, "start_s duration_s pause_s write_s gzip_wait_s gzip_write_s fsync_s"),
    ]);
    let images = report.checkpoints.iter().flat_map(|it| it.images.iter().map(|image| (it.generation, image)));
    let numbered = images.map(|(generation, image)| {
        let mut row = json!(image);
        row["generation"] = generation.into();
        row
    });
    Contents { columns, rows: Box::new(numbered) }
}

fn restarts(report: &Report) -> Contents<'_> {
    let columns = columns(&[
        (Whole, "number"),
        (Text, "source"),
        (Whole, "generation"),
        (Text, "status"),
        (Flag, "measured"),
        (Real, "start_s duration_s until_running_s observer_s"),
        (Whole, "bytes_read bytes_written"),
        (Real, "bandwidth"),
        (Real, &keys_of(&PhaseName::OF_RESTART)),
    ]);
    Contents { columns, rows: Box::new(report.restarts.iter().map(|it| with_phases(it, &it.phases))) }
}

fn datasets(report: &Report) -> Contents<'_> {
    const OF_REQUESTS: [&str; 4] = ["reads", "writes", "bytes_read", "bytes_written"];
    let columns = columns(&[
        (Text, "path name"),
        (Whole, "reads writes bytes_read bytes_written"),
        (Real, "seconds"),
        (Whole, "collective_reads collective_writes errors element_bytes"),
        (Text, "shape chunks filters"),
        (Whole, "chunk_cache_bytes read_back_bytes"),
        (Whole, &OF_REQUESTS.map(|key| format!("posix_{key}")).join(" ")),
    ]);
    let of_file = |file: File| {
        let row = |dataset| {
            let mut row = json!(dataset);
            row["path"] = file.path.as_str().into();
            OF_REQUESTS.iter().for_each(|key| row[format!("posix_{key}")] = row["posix"][key].clone());
            row
        };
        Vec::from_iter(file.datasets().iter().map(row))
    };
    Contents { columns, rows: Box::new(report.files.matching(|file| file.has_datasets).flat_map(of_file)) }
}

/// From runs of keys that are of one kind. The kinds are stated, so that a column of nulls has its type too.
fn columns(runs: &[(Kind, &str)]) -> Vec<(String, Kind)> {
    runs.iter().flat_map(|&(kind, keys)| keys.split_whitespace().map(move |key| (key.into(), kind))).collect()
}

fn key_of(phase: PhaseName) -> String {
    format!("phase_{}_s", phase.name())
}

fn keys_of(phases: &[PhaseName]) -> String {
    phases.iter().map(|&phase| key_of(phase)).collect::<Vec<_>>().join(" ")
}

fn with_phases(entry: &impl Serialize, phases: &[Phase]) -> Value {
    let mut row = json!(entry);
    phases.iter().for_each(|phase| row[key_of(phase.name)] = phase.seconds.into());
    row
}

pub fn write_csv(report: &Report, table: Table, to_terminal: bool, out: &mut dyn Write) -> Result<()> {
    let Contents { columns, rows } = table.of(report);
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(columns.iter().map(|(key, _)| key)).map_err(unwrapped)?;
    let field = |value: &Value, kind| {
        let (mut field, words) = (String::new(), words(value));
        if kind != Text {
            return words;
        }
        push_text(&mut field, &if to_terminal { text::printable(&words) } else { words });
        field
    };
    for row in rows {
        writer.write_record(columns.iter().map(|(key, kind)| field(&row[key], *kind))).map_err(unwrapped)?;
    }
    Ok(writer.flush()?)
}

pub fn write_parquet(report: &Report, table: Table, out: &mut (dyn Write + Send)) -> Result<()> {
    let Contents { columns, rows } = table.of(report);
    let mut writer = parquet::Writer::new("row", columns.iter().map(|(key, kind)| (key.as_str(), *kind)), report, out)?;
    for mut row in rows {
        for (key, _) in &columns {
            if row[key].is_array() {
                row[key] = words(&row[key]).into();
            }
        }
        writer.push(columns.iter().map(|(key, kind)| typed(&row[key], *kind)))?;
    }
    writer.finish()
}

fn typed(value: &Value, kind: Kind) -> parquet::Value<'_> {
    match kind {
        Text => parquet::Value::Text(value.as_str()),
        Whole => parquet::Value::Whole(value.as_i64().or(value.as_u64().map(super::row::signed))),
        Real => parquet::Value::Real(value.as_f64()),
        Flag => parquet::Value::Flag(value.as_bool()),
    }
}

/// The items of a list are joined by spaces.
fn words(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join(" "),
        Value::String(name) => name.clone(),
        figure => figure.to_string(),
    }
}
