//! Classic netCDF: CDF-1, CDF-2 and CDF-5. The library reads zeros past the end of a cut file, with no error.

use super::input::{Fault, Fields, Input, Proof, damaged, in_doubt};
use crate::text;

pub const SIGNATURES: [&[u8]; 3] = [b"CDF\x01", b"CDF\x02", b"CDF\x05"];

const DIMENSIONS: u64 = 10;
const VARIABLES: u64 = 11;
const ATTRIBUTES: u64 = 12;
const MOST_DIMENSIONS: u64 = 1 << 20;
const BAD_HEADER: &str = "has a damaged header";

struct Header<'a> {
    fields: Fields<'a>,
    /// The sizes of a count and of an offset, which depend on the version.
    count_size: usize,
    offset_size: usize,
}

struct Variable {
    start: u64,
    /// Of one record, if it has records.
    size: u64,
    has_records: bool,
}

/// Where the data end, without their last padding.
#[derive(Default)]
struct Layout {
    fixed_end: u64,
    first_record: Option<(u64, u64)>,
    record_size: u64,
}

pub fn check(input: Input) -> Result<Proof, Fault> {
    let mut fields = input.after(3).fields();
    let (count_size, offset_size) = match fields.big_endian(1)? {
        1 => (4, 4),
        2 => (4, 8),
        _ => (8, 8),
    };
    let mut header = Header { fields, count_size, offset_size };
    let records = header.count()?;
    let Layout { fixed_end, first_record, record_size } = header.layout()?;
    input.reaches(fixed_end)?;
    let Some((start, first_end)) = first_record else { return Ok(Proof::Structure) };
    if records == u64::MAX >> (64 - 8 * count_size) {
        return in_doubt("was written as a stream, so its header does not count its records");
    }
    if let Some(later) = records.checked_sub(1) {
        input.reaches(first_end.saturating_add(later.saturating_mul(record_size)))?;
    }
    let end = start.saturating_add(records.saturating_mul(record_size));
    if !input.after(end.checked_next_multiple_of(4).unwrap_or(end)).is_padding() {
        let records = text::counted(records, "record");
        return in_doubt(format!(
            "has data past the {records} that its header counts. Its writer may not have closed it"
        ));
    }
    Ok(Proof::Structure)
}

impl Header<'_> {
    fn layout(&mut self) -> Result<Layout, Fault> {
        let count = self.list(DIMENSIONS)?;
        if count > MOST_DIMENSIONS {
            return in_doubt(format!("has over {} dimensions, too many to check", text::count(MOST_DIMENSIONS)));
        }
        let dimensions = (0..count).map(|_| self.skip_name().and_then(|()| self.count()));
        let dimensions = dimensions.collect::<Result<Vec<_>, _>>()?;
        self.skip_attributes()?;
        let (mut layout, mut padded_size) = (Layout::default(), 0u64);
        for _ in 0..self.list(VARIABLES)? {
            let Variable { start, size, has_records } = self.variable(&dimensions)?;
            let end = start.saturating_add(size);
            if !has_records {
                layout.fixed_end = layout.fixed_end.max(end);
                continue;
            }
            padded_size = padded_size.saturating_add(padded(size));
            // The records of a lone variable are not padded.
            layout.record_size = if layout.first_record.is_none() { size } else { padded_size };
            let (first_start, first_end) = layout.first_record.unwrap_or((start, end));
            layout.first_record = Some((first_start.min(start), first_end.max(end)));
        }
        Ok(layout)
    }

    fn variable(&mut self, dimensions: &[u64]) -> Result<Variable, Fault> {
        self.skip_name()?;
        let (mut values, mut has_records) = (1u64, false);
        for place in 0..self.count()? {
            match dimensions.get(self.count()? as usize) {
                Some(0) if place == 0 => has_records = true,
                Some(&length) if length > 0 => values = values.saturating_mul(length),
                _ => return damaged(BAD_HEADER),
            }
        }
        self.skip_attributes()?;
        let size = values.saturating_mul(self.value_size()?);
        // The size that the header states overflows at 4 GiB.
        self.count()?;
        match self.fields.big_endian(self.offset_size)? {
            0 => damaged(BAD_HEADER),
            start => Ok(Variable { start, size, has_records }),
        }
    }

    fn count(&mut self) -> Result<u64, Fault> {
        Ok(self.fields.big_endian(self.count_size)?)
    }

    /// The length of the list that starts here.
    fn list(&mut self, tag: u64) -> Result<u64, Fault> {
        match (self.fields.big_endian(4)?, self.count()?) {
            (0, 0) => Ok(0),
            (found, count) if found == tag && count <= self.fields.left() => Ok(count),
            (found, _) if found == tag => damaged("is cut inside its header"),
            _ => damaged(BAD_HEADER),
        }
    }

    fn skip_name(&mut self) -> Result<(), Fault> {
        match self.count()? {
            0 => damaged(BAD_HEADER),
            length => Ok(self.fields.skip(padded(length))?),
        }
    }

    fn skip_attributes(&mut self) -> Result<(), Fault> {
        for _ in 0..self.list(ATTRIBUTES)? {
            self.skip_name()?;
            let size = self.value_size()?.saturating_mul(self.count()?);
            self.fields.skip(padded(size))?;
        }
        Ok(())
    }

    fn value_size(&mut self) -> Result<u64, Fault> {
        match self.fields.big_endian(4)? {
            1 | 2 | 7 => Ok(1),
            3 | 8 => Ok(2),
            4 | 5 | 9 => Ok(4),
            6 | 10 | 11 => Ok(8),
            _ => damaged(BAD_HEADER),
        }
    }
}

fn padded(size: u64) -> u64 {
    size.saturating_add(3) & !3
}

#[cfg(test)]
mod tests {
    use crate::formats::testing::{assert_in_doubt, assert_only_whole_in_full};

    /// Each variable has three shorts in each record. The last padding is left off.
    fn file(version: u8, variables: u64, records: u64) -> Vec<u8> {
        let word = |value: u64| value.to_be_bytes()[4..].to_vec();
        let count = |value: u64| if version == 5 { value.to_be_bytes().to_vec() } else { word(value) };
        let offset = |value: u64| if version == 1 { word(value) } else { value.to_be_bytes().to_vec() };
        let (name, none) = ([count(1), b"a\0\0\0".into()].concat(), [word(0), count(0)].concat());
        let dimensions = [word(10), count(2), name.clone(), count(0), name.clone(), count(3)].concat();
        let attribute = [word(12), count(1), name.clone(), word(2), count(5), b"hello\0\0\0".into()].concat();
        let mut bytes = [b"CDF".into(), vec![version], count(records), dimensions, attribute].concat();
        bytes.extend([word(11), count(variables)].concat());
        for place in 0..variables {
            let shape = [count(2), count(0), count(1)].concat();
            bytes.extend([name.clone(), shape, none.clone(), word(3), count(8), offset(400 + 8 * place)].concat());
        }
        let data = if variables == 1 { 6 * records } else { 8 * variables * records - 2 };
        bytes.resize(400 + data as usize, 1);
        bytes
    }

    #[test]
    fn each_version_is_whole_only_in_full() {
        for version in [1, 2, 5] {
            assert_only_whole_in_full("x.nc", &file(version, 1, 3));
            assert_only_whole_in_full("x.nc", &file(version, 2, 3));
        }
    }

    #[test]
    fn records_that_the_header_does_not_count_are_in_doubt() {
        let mut bytes = file(1, 2, 3);
        bytes[7] = 2;
        assert_in_doubt("x", &bytes, "past the 2 records");
        bytes[4..8].fill(0xff);
        assert_in_doubt("x", &bytes, "as a stream");
    }
}
