//! The binary restart files of LAMMPS, which end in the string that they start with.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

use super::input::{Fault, Input, Proof, damaged};

pub const SIGNATURE: &[u8] = b"LammpS RestartT\0";

/// Whether it is a whole file of some ranks' atoms, as a `%` in the name gives. Only its end has the signature.
pub fn is_part(head: &[u8], input: Input) -> bool {
    matches!(head, [1..=u8::MAX, 0, 0, 0, ..]) && input.ends_with(SIGNATURE)
}

pub fn check(path: &Path, input: Input) -> Result<Proof, Fault> {
    if !input.starts_with(SIGNATURE) {
        return Ok(Proof::Structure);
    }
    let mut fields = input.after(SIGNATURE.len() as u64).fields();
    let (byte_order, revision) = (fields.little_endian(4)?, fields.little_endian(4)?);
    match revision {
        _ if byte_order == 0 => damaged("has a damaged header"),
        // The first revision has no mark at its end.
        0 => Err(Fault::Unknown),
        _ if input.after(SIGNATURE.len() as u64).ends_with(SIGNATURE) => Ok(Proof::Structure),
        // Nor has a file that was written by MPI-IO, which LAMMPS too tells by its name.
        _ if path.as_os_str().as_bytes().contains_str(".mpiio") => Err(Fault::Unknown),
        _ => damaged("is cut: it lacks the string that LAMMPS writes last"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::testing::{assert_damaged, assert_whole};
    use crate::formats::{Condition, inspect_bytes};

    #[test]
    fn it_is_whole_only_with_its_last_string() {
        let bytes = [SIGNATURE, b"\x01\0\0\0\x02\0\0\0atoms", SIGNATURE].concat();
        assert_whole("x", &bytes);
        (SIGNATURE.len()..bytes.len()).for_each(|length| assert_damaged("x", &bytes[..length], "is cut"));
        assert_eq!(inspect_bytes("x.mpiio", &bytes[..29]).condition, Condition::Unknown);
        assert_whole("x", &[b"\x2b\0\0\0atoms", SIGNATURE].concat());
        assert_eq!(inspect_bytes("x", &[SIGNATURE, b"\x01\0\0\0\0\0\0\0atoms"].concat()).condition, Condition::Unknown);
    }
}
