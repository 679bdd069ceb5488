//! The table as a Parquet file, written one row group at a time.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use parquet::basic::{Compression, LogicalType, Repetition, Type as PhysicalType};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::row::{self, Cell, Row};
use crate::model::{Report, Trace};

const GROUP_ROWS: usize = 1 << 16;
/// Long names that differ from row to row end a group early.
const GROUP_TEXT_BYTES: usize = 16 << 20;

pub fn write(trace: &Trace, out: &mut (dyn Write + Send)) -> Result<()> {
    let mut columns = Row::default().cells().map(|(name, cell)| Column::new(name, cell));
    let fields = columns.iter().map(|column| column.field().map(Arc::new)).collect::<Result<_>>()?;
    let schema = Type::group_type_builder("event").with_fields(fields).build()?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_key_value_metadata(metadata(trace.report()));
    let mut file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()))?;
    let (mut rows, mut text_bytes) = (0, 0);
    row::for_each(trace, |row| {
        if rows == GROUP_ROWS || text_bytes > GROUP_TEXT_BYTES {
            write_group(&mut file, &mut columns)?;
            (rows, text_bytes) = (0, 0);
        }
        rows += 1;
        text_bytes += columns.iter_mut().zip(row.cells()).map(|(column, (_, cell))| column.push(cell)).sum::<usize>();
        Ok(())
    })?;
    if rows > 0 {
        write_group(&mut file, &mut columns)?;
    }
    file.close()?;
    Ok(())
}

fn metadata(report: &Report) -> Option<Vec<KeyValue>> {
    let entries = [
        ("lost_events", Some(report.lost_events.to_string())),
        ("incomplete_processes", Some(report.incomplete_processes.to_string())),
        ("started_at", report.started_at.map(|time| time.to_string())),
    ];
    Some(
        entries.into_iter().filter_map(|(key, value)| Some(KeyValue::new(format!("ckptrace.{key}"), value?))).collect(),
    )
}

fn write_group(file: &mut SerializedFileWriter<impl Write + Send>, columns: &mut [Column]) -> Result<()> {
    let mut group = file.next_row_group()?;
    for column in columns {
        column.drain_into(group.next_column()?.context("the schema lacks a column")?)?;
    }
    group.close()?;
    Ok(())
}

/// One column of the group that is being gathered. Only the list that suits its type fills.
struct Column {
    name: &'static str,
    physical: PhysicalType,
    /// For each row, 1 if it has a value and 0 if it is null.
    present: Vec<i16>,
    texts: Vec<ByteArray>,
    wholes: Vec<i64>,
    seconds: Vec<f64>,
}

impl Column {
    fn new(name: &'static str, example: Cell) -> Self {
        let physical = match example {
            Cell::Text(_) => PhysicalType::BYTE_ARRAY,
            Cell::Whole(_) => PhysicalType::INT64,
            Cell::Seconds(_) => PhysicalType::DOUBLE,
        };
        Self { name, physical, present: Vec::new(), texts: Vec::new(), wholes: Vec::new(), seconds: Vec::new() }
    }

    fn field(&self) -> Result<Type> {
        let logical = (self.physical == PhysicalType::BYTE_ARRAY).then_some(LogicalType::String);
        let field = Type::primitive_type_builder(self.name, self.physical).with_logical_type(logical);
        Ok(field.with_repetition(Repetition::OPTIONAL).build()?)
    }

    /// Returns the bytes of text that it had to copy.
    fn push(&mut self, cell: Cell) -> usize {
        self.present.push(i16::from(!matches!(cell, Cell::Text(None) | Cell::Whole(None) | Cell::Seconds(None))));
        match cell {
            Cell::Text(Some(text)) => match self.texts.last() {
                Some(last) if last.data() == text.as_bytes() => self.texts.push(last.clone()),
                _ => {
                    self.texts.push(text.into());
                    return text.len();
                }
            },
            Cell::Text(None) => {}
            Cell::Whole(number) => self.wholes.extend(number),
            Cell::Seconds(nanoseconds) => self.seconds.extend(nanoseconds.map(|time| time as f64 / 1e9)),
        }
        0
    }

    fn drain_into(&mut self, mut writer: SerializedColumnWriter) -> Result<()> {
        let present = Some(&self.present[..]);
        match self.physical {
            PhysicalType::INT64 => writer.typed::<Int64Type>().write_batch(&self.wholes, present, None),
            PhysicalType::DOUBLE => writer.typed::<DoubleType>().write_batch(&self.seconds, present, None),
            _ => writer.typed::<ByteArrayType>().write_batch(&self.texts, present, None),
        }?;
        self.present.clear();
        self.texts.clear();
        self.wholes.clear();
        self.seconds.clear();
        Ok(writer.close()?)
    }
}
