//! gzip, with any number of members.

use std::io::{self, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::input::{Fault, Input, LARGE_BUFFER, Proof, in_doubt};
use crate::text;

/// With deflate, the only method.
pub const SIGNATURE: &[u8] = b"\x1f\x8b\x08";

pub fn check(input: Input) -> Result<Proof, Fault> {
    let mut reader = BufReader::with_capacity(input.length.min(LARGE_BUFFER as u64) as usize, input);
    let mut unpacked = vec![0; 256 << 10];
    loop {
        let mut member = GzDecoder::new(&mut reader);
        while member.read(&mut unpacked).map_err(fault_of)? > 0 {}
        let rest = input.after(input.length - reader.get_ref().length - reader.buffer().len() as u64);
        if rest.length > 0 && SIGNATURE.starts_with(&rest.first(SIGNATURE.len())) {
            continue;
        }
        return match rest.is_padding() {
            true => Ok(Proof::Checksum),
            false => in_doubt(format!("has {} after its last gzip member", text::counted(rest.length, "byte"))),
        };
    }
}

fn fault_of(error: io::Error) -> Fault {
    Fault::Damaged(match error.kind() {
        io::ErrorKind::UnexpectedEof => "is cut inside its compressed data".into(),
        _ => format!("has damaged data: {error}"),
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use crate::formats::testing::{assert_damaged, assert_in_doubt, assert_only_whole_in_full, assert_whole};

    fn member() -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        (0..200).for_each(|step| write!(encoder, "{step} ").unwrap());
        encoder.finish().unwrap()
    }

    #[test]
    fn every_member_is_checked() {
        assert_only_whole_in_full("x.gz", &member());
        let mut two = member().repeat(2);
        assert_whole("x", &[&two[..], &[0; 9]].concat());
        assert_in_doubt("x", &[&two[..], b"more"].concat(), "4 bytes after");
        (two.len() / 2 + 1..two.len()).for_each(|length| assert_damaged("x", &two[..length], "is cut"));
        *two.iter_mut().nth_back(5).unwrap() ^= 1;
        assert_damaged("x", &two, "checksum");
    }
}
