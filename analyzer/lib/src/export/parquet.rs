//! The events, or any other rows, as a Parquet file, written one row group at a time.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use parquet::basic::{Compression, LogicalType, Repetition, Type as PhysicalType};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::row::{self, Cell, Row};
use crate::model::{Report, Trace};

const GROUP_ROWS: usize = 1 << 16;
/// Long names that differ from row to row end a group early.
const GROUP_TEXT_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Whole,
    Real,
    Flag,
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Text(Option<&'a str>),
    Whole(Option<i64>),
    Real(Option<f64>),
    Flag(Option<bool>),
}

impl Value<'_> {
    fn kind(self) -> Kind {
        match self {
            Self::Text(_) => Kind::Text,
            Self::Whole(_) => Kind::Whole,
            Self::Real(_) => Kind::Real,
            Self::Flag(_) => Kind::Flag,
        }
    }
}

impl<'a> From<Cell<'a>> for Value<'a> {
    fn from(cell: Cell<'a>) -> Self {
        match cell {
            Cell::Text(text) => Self::Text(text),
            Cell::Whole(number) => Self::Whole(number),
            Cell::Seconds(nanoseconds) => Self::Real(nanoseconds.map(|time| time as f64 / 1e9)),
        }
    }
}

pub fn write(trace: &Trace, out: &mut (dyn Write + Send)) -> Result<()> {
    let columns = Row::default().cells().map(|(name, cell)| (name, Value::from(cell).kind()));
    let mut writer = Writer::new("event", columns, trace.report(), out)?;
    row::for_each(trace, |row| writer.push(row.cells().into_iter().map(|(_, cell)| cell.into())))?;
    writer.finish()
}

pub struct Writer<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: Vec<Column>,
    /// Of the group that is being gathered.
    rows: usize,
    text_bytes: usize,
}

impl<W: Write + Send> Writer<W> {
    /// `noun` says what a row is. The file's metadata tells what `report` is known to lack.
    pub fn new<'a>(
        noun: &str,
        columns: impl IntoIterator<Item = (&'a str, Kind)>,
        report: &Report,
        out: W,
    ) -> Result<Self> {
        let (fields, columns): (Vec<_>, _) =
            columns.into_iter().map(|(name, kind)| (field(name, kind), Column::new(kind))).unzip();
        let schema = Type::group_type_builder(noun).with_fields(fields.into_iter().collect::<Result<_>>()?).build()?;
        let properties =
            WriterProperties::builder().set_compression(Compression::SNAPPY).set_key_value_metadata(metadata(report));
        let file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()))?;
        Ok(Self { file, columns, rows: 0, text_bytes: 0 })
    }

    /// Takes a value of its kind for each column.
    pub fn push<'a>(&mut self, row: impl Iterator<Item = Value<'a>>) -> Result<()> {
        if self.rows == GROUP_ROWS || self.text_bytes > GROUP_TEXT_BYTES {
            self.write_group()?;
        }
        self.rows += 1;
        self.text_bytes += self.columns.iter_mut().zip(row).map(|(column, value)| column.push(value)).sum::<usize>();
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if self.rows > 0 {
            self.write_group()?;
        }
        self.file.close()?;
        Ok(())
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for column in &mut self.columns {
            column.drain_into(group.next_column()?.context("the schema lacks a column")?)?;
        }
        group.close()?;
        (self.rows, self.text_bytes) = (0, 0);
        Ok(())
    }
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

fn field(name: &str, kind: Kind) -> Result<Arc<Type>> {
    let (physical, logical) = match kind {
        Kind::Text => (PhysicalType::BYTE_ARRAY, Some(LogicalType::String)),
        Kind::Whole => (PhysicalType::INT64, None),
        Kind::Real => (PhysicalType::DOUBLE, None),
        Kind::Flag => (PhysicalType::BOOLEAN, None),
    };
    let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
    Ok(Arc::new(field.with_repetition(Repetition::OPTIONAL).build()?))
}

/// One column of the group that is being gathered. Only the list that suits its kind fills.
struct Column {
    kind: Kind,
    /// For each row, 1 if it has a value and 0 if it is null.
    present: Vec<i16>,
    texts: Vec<ByteArray>,
    wholes: Vec<i64>,
    reals: Vec<f64>,
    flags: Vec<bool>,
}

impl Column {
    fn new(kind: Kind) -> Self {
        Self { kind, present: Vec::new(), texts: Vec::new(), wholes: Vec::new(), reals: Vec::new(), flags: Vec::new() }
    }

    /// Returns the bytes of text that it had to copy.
    fn push(&mut self, value: Value) -> usize {
        let is_null = matches!(value, Value::Text(None) | Value::Whole(None) | Value::Real(None) | Value::Flag(None));
        self.present.push(i16::from(!is_null));
        match value {
            Value::Text(Some(text)) => match self.texts.last() {
                Some(last) if last.data() == text.as_bytes() => self.texts.push(last.clone()),
                _ => {
                    self.texts.push(text.into());
                    return text.len();
                }
            },
            Value::Text(None) => {}
            Value::Whole(number) => self.wholes.extend(number),
            Value::Real(number) => self.reals.extend(number),
            Value::Flag(flag) => self.flags.extend(flag),
        }
        0
    }

    fn drain_into(&mut self, mut writer: SerializedColumnWriter) -> Result<()> {
        let present = Some(&self.present[..]);
        match self.kind {
            Kind::Text => writer.typed::<ByteArrayType>().write_batch(&self.texts, present, None),
            Kind::Whole => writer.typed::<Int64Type>().write_batch(&self.wholes, present, None),
            Kind::Real => writer.typed::<DoubleType>().write_batch(&self.reals, present, None),
            Kind::Flag => writer.typed::<BoolType>().write_batch(&self.flags, present, None),
        }?;
        self.present.clear();
        self.texts.clear();
        self.wholes.clear();
        self.reals.clear();
        self.flags.clear();
        Ok(writer.close()?)
    }
}
