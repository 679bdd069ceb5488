//! NumPy's npy, versions 1 to 3. A file may hold several arrays, one after the other.

use super::input::{Fault, Input, Proof, damaged, in_doubt};
use super::pickle;
use super::python_literal::{self, Literal};
use crate::text;

pub const SIGNATURE: &[u8] = b"\x93NUMPY";
/// NumPy itself loads only 10,000 bytes, unless it is told otherwise.
pub const MOST_HEADER_BYTES: u64 = 256 << 10;

const BAD_HEADER: &str = "has a damaged header";

pub enum Array {
    Plain {
        end: u64,
    },
    /// It holds Python objects.
    Pickled {
        start: u64,
    },
}

pub fn check(input: Input) -> Result<Proof, Fault> {
    let mut end = 0u64;
    loop {
        let rest = input.after(end);
        end = end.saturating_add(match read_header(rest)? {
            Array::Plain { end } => end,
            Array::Pickled { start } => start + pickle::scan(rest.after(start), |_| {})?,
        });
        input.reaches(end)?;
        let rest = input.after(end);
        if rest.length == 0 || !SIGNATURE.starts_with(&rest.first(SIGNATURE.len())) {
            return match rest.is_padding() {
                true => input.before(end).is_filled().map(|()| Proof::Structure),
                false => in_doubt(format!("has {} after its array", text::counted(rest.length, "byte"))),
            };
        }
    }
}

pub fn read_header(input: Input) -> Result<Array, Fault> {
    let mut fields = input.after(SIGNATURE.len() as u64).fields();
    let size = match fields.bytes(2)?[..] {
        [1, 0] => fields.little_endian(2)?,
        [2 | 3, 0] => fields.little_endian(4)?,
        [0, _] => return damaged(BAD_HEADER),
        _ => return in_doubt("is of a version of npy that this ckptrace does not know"),
    };
    if size > MOST_HEADER_BYTES {
        return in_doubt(format!("has a header of over {}, too large to check", text::bytes(MOST_HEADER_BYTES)));
    }
    let header = fields.bytes(size as usize)?;
    let start = input.length - fields.left();
    let Some(Literal::Dictionary(items)) = python_literal::parse(&header) else { return damaged(BAD_HEADER) };
    let value = |key: &str| items.chunks(2).find(|item| item[0] == Literal::Text(key.as_bytes())).map(|item| &item[1]);
    let (Some(descr), Some(Literal::Word), Some(values)) =
        (value("descr"), value("fortran_order"), value("shape").and_then(product))
    else {
        return damaged(BAD_HEADER);
    };
    let mut has_objects = false;
    match size_of(descr, &mut has_objects) {
        Some(_) if has_objects => Ok(Array::Pickled { start }),
        Some(size) => Ok(Array::Plain { end: start.saturating_add(size.saturating_mul(values)) }),
        None => in_doubt("has a dtype that this ckptrace does not know"),
    }
}

fn product(shape: &Literal) -> Option<u64> {
    match shape {
        Literal::Number(length) => Some(*length),
        Literal::Tuple(lengths) => lengths.iter().try_fold(1u64, |all, it| Some(all.saturating_mul(product(it)?))),
        _ => None,
    }
}

/// The bytes of one value. A structure lists its padding as fields without names.
fn size_of(descr: &Literal, has_objects: &mut bool) -> Option<u64> {
    let repeated = |parts: &[Literal], has_objects: &mut bool| match parts {
        [descr] => size_of(descr, has_objects),
        [descr, shape] => Some(size_of(descr, has_objects)?.saturating_mul(product(shape)?)),
        _ => None,
    };
    match descr {
        Literal::Text(code) => {
            let code = str::from_utf8(code).ok()?.trim_start_matches(['<', '>', '|', '=']);
            let (kind, size) = code.split_at_checked(1)?;
            // A unit of time follows in brackets.
            let size = size.split('[').next()?.parse::<u64>().ok();
            *has_objects |= kind == "O";
            match kind {
                "O" => Some(0),
                "U" => size?.checked_mul(4),
                "b" | "i" | "u" | "f" | "c" | "m" | "M" | "S" | "a" | "V" => size,
                _ => None,
            }
        }
        Literal::Tuple(parts) => repeated(parts, has_objects),
        Literal::List(fields) => fields.iter().try_fold(0u64, |sum, field| {
            let Literal::Tuple(parts) = field else { return None };
            Some(sum.saturating_add(repeated(parts.get(1..)?, has_objects)?))
        }),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::formats::testing::{assert_damaged, assert_in_doubt, assert_only_whole_in_full, assert_whole, npy};

    #[test]
    fn the_length_follows_from_the_dtype_and_the_shape() {
        for (descr, shape, size) in [
            ("'<f8'", "(2, 3)", 48),
            ("'<U3'", "()", 12),
            ("'<M8[ns]'", "(2,)", 16),
            ("'|b1'", "(0, 5)", 0),
            ("[(('title', 'O'), '<i2', (2, 2)), ('', '|V3'), ('b', [('c', '|S5')], (2,))]", "(2,)", 42),
        ] {
            assert_only_whole_in_full("x.npy", &npy(descr, shape, &vec![1; size]));
        }
        assert_only_whole_in_full("x.npy", &npy("[('a', '|O')]", "(9,)", b"\x80\x03]q\0K\x2ea."));
    }

    #[test]
    fn what_follows_an_array_is_checked_too() {
        let two = npy("'<i4'", "(1,)", b"abcd").repeat(2);
        assert_whole("x", &two);
        (two.len() / 2 + 1..two.len()).for_each(|length| assert_damaged("x", &two[..length], "is cut"));
        assert_in_doubt("x", &npy("'<i4'", "(1,)", b"abcdef"), "2 bytes after");
    }
}
