//! The table as comma-separated text.

use std::io::{self, Write};

use anyhow::Result;

use super::row::{self, Cell, Row};
use crate::model::Trace;
use crate::text;

const BILLION: u64 = 1_000_000_000;

pub fn write(trace: &Trace, to_terminal: bool, out: &mut dyn Write) -> Result<()> {
    let mut table = csv::Writer::from_writer(out);
    table.write_record(Row::default().cells().map(|(name, _)| name)).map_err(unwrapped)?;
    let (mut record, mut field) = (csv::ByteRecord::new(), String::new());
    row::for_each(trace, |row| {
        record.clear();
        for (_, cell) in row.cells() {
            field.clear();
            match cell {
                Cell::Text(Some(name)) if to_terminal => push_text(&mut field, &text::printable(name)),
                Cell::Text(Some(name)) => push_text(&mut field, name),
                Cell::Whole(Some(number)) => field.push_str(itoa::Buffer::new().format(number)),
                Cell::Seconds(Some(nanoseconds)) => push_seconds(&mut field, nanoseconds),
                Cell::Text(None) | Cell::Whole(None) | Cell::Seconds(None) => {}
            }
            record.push_field(field.as_bytes());
        }
        table.write_byte_record(&record).map_err(unwrapped)
    })?;
    Ok(table.flush()?)
}

/// The crate's error hides its cause, by which a closed pipe is known.
pub fn unwrapped(error: csv::Error) -> anyhow::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error).into(),
        _ => error.into(),
    }
}

/// Puts an apostrophe before what a spreadsheet would take for a formula. A name that starts with an apostrophe gets
/// one too, so that removing the first always gives the name back.
pub fn push_text(field: &mut String, name: &str) {
    if name.starts_with(['\t', '\r', '\'']) || name.trim_start().starts_with(['=', '+', '-', '@']) {
        field.push('\'');
    }
    field.push_str(name);
}

fn push_seconds(field: &mut String, nanoseconds: i64) {
    let (mut digits, size) = (itoa::Buffer::new(), nanoseconds.unsigned_abs());
    field.push_str(if nanoseconds < 0 { "-" } else { "" });
    field.push_str(digits.format(size / BILLION));
    field.push('.');
    // The added 1 keeps the leading zeros, and is cut off.
    field.push_str(&digits.format(BILLION + size % BILLION)[1..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seconds_keep_every_nanosecond() {
        let cases = [(0, "0.000000000"), (-1500, "-0.000001500"), (i64::MAX, "9223372036.854775807")];
        for (nanoseconds, expected) in cases {
            let mut field = String::new();
            push_seconds(&mut field, nanoseconds);
            assert_eq!(field, expected);
        }
    }
}
