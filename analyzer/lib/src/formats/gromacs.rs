//! The checkpoints of GROMACS, which start with one magic number and end with another.

use super::input::{Fault, Input, Proof, damaged};

pub const SIGNATURE: &[u8] = &171_817_u32.to_be_bytes();
const FOOTER: &[u8] = &171_819_u32.to_be_bytes();

pub fn check(input: Input) -> Result<Proof, Fault> {
    // XDR writes nothing but multiples of four bytes.
    match input.length.is_multiple_of(4) && input.ends_with(FOOTER) {
        true => Ok(Proof::Structure),
        false => damaged("is cut: it lacks the number that GROMACS writes last"),
    }
}

#[cfg(test)]
mod tests {
    use crate::formats::testing::assert_only_whole_in_full;

    #[test]
    fn it_is_whole_only_with_its_footer() {
        assert_only_whole_in_full("state.cpt", b"\0\x02\x9f\x29\0\0\0\x042022\0\0\0\0\0\x02\x9f\x2b");
    }
}
