//! safetensors: the length of a header, that header in JSON, and the tensors that it lists.

use ::safetensors::tensor::Metadata;
use bstr::ByteSlice;

use super::input::{Fault, Input, Proof, damaged, in_doubt};
use crate::text;

/// The loader refuses a longer header.
const MOST_LEGAL_BYTES: u64 = 100_000_000;
/// It lists about 150,000 tensors. Parsing takes many times a header's size in memory.
const MOST_PARSED_BYTES: u64 = 16 << 20;

/// Other formats also put a length before JSON, so the keys must show too.
pub fn is_header(head: &[u8]) -> bool {
    matches!(head, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
        && (head.contains_str("\"data_offsets\"") || head[9..].starts_with(b"\"__metadata__\""))
}

pub fn check(input: Input) -> Result<Proof, Fault> {
    let size = input.fields().little_endian(8)?;
    match size {
        _ if size > MOST_LEGAL_BYTES => return damaged("has a damaged header"),
        _ if 8 + size > input.length => return damaged("is cut inside its header"),
        _ if size > MOST_PARSED_BYTES => {
            return in_doubt(format!("has a header of over {}, too large to check", text::bytes(MOST_PARSED_BYTES)));
        }
        _ => {}
    }
    let metadata = match serde_json::from_slice::<Metadata>(&input.after(8).first(size as usize)) {
        Ok(metadata) => metadata,
        Err(error) if error.to_string().starts_with("unknown variant") => {
            return in_doubt("has a type of tensor that this ckptrace does not know");
        }
        Err(_) => return damaged("has a damaged header"),
    };
    let end = (8 + size).saturating_add(metadata.data_len() as u64);
    input.reaches(end)?;
    if input.length > end {
        let excess = text::counted(input.length - end, "byte");
        return damaged(format!("has {excess} after its last tensor, so safetensors refuses it"));
    }
    input.is_filled().map(|()| Proof::Structure)
}

#[cfg(test)]
mod tests {
    use crate::formats::testing::{assert_damaged, assert_in_doubt, assert_only_whole_in_full, assert_whole};
    use crate::formats::{Condition, inspect};

    fn file(dtype: &str, values: usize, bytes: usize) -> Vec<u8> {
        let header = format!(r#"{{"w":{{"dtype":"{dtype}","shape":[{values}],"data_offsets":[0,{bytes}]}}}}  "#);
        [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &vec![1; bytes]].concat()
    }

    #[test]
    fn the_header_must_account_for_every_byte() {
        assert_only_whole_in_full("x.safetensors", &file("F32", 3, 12));
        assert_whole(".tmpAbC123", &file("BF16", 3, 6));
        assert_damaged("x", &[file("F32", 3, 12), vec![0]].concat(), "1 byte after");
        assert_damaged("x", &file("F32", 3, 10), "damaged header");
        assert_in_doubt("x", &file("F99", 3, 12), "type of tensor");
    }

    #[test]
    fn a_file_that_was_sized_but_not_filled_is_in_doubt() {
        let (bytes, on_disk) = (file("U8", 8 << 20, 8 << 20), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&on_disk, &bytes[..5000]).unwrap();
        on_disk.as_file().set_len(bytes.len() as u64).unwrap();
        assert!(matches!(inspect(on_disk.path()).condition, Condition::InDoubt(words) if words.contains("hole")));
    }
}
