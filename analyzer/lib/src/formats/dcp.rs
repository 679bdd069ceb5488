//! The index of a torch.distributed.checkpoint folder: a pickle that says where in which file each tensor lies.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::input::{Fault, Input, in_doubt};
use super::pickle::{self, Token};
use crate::text;

pub const DCP_INDEX: &str = ".metadata";
const MOST_FILES: usize = 1 << 18;

pub fn is_dcp_data(path: &Path) -> bool {
    path.extension() == Some(OsStr::new("distcp"))
}

/// Ranks that save without collectives each write their own, such as `__3.metadata`.
pub fn is_dcp_index(path: &Path) -> bool {
    let owner = path.file_name().and_then(|name| name.as_bytes().strip_suffix(DCP_INDEX.as_bytes()));
    owner.is_some_and(|owner| owner.is_empty() || owner.starts_with(b"__"))
}

/// The index that the rank which wrote `data` would write for itself.
pub fn dcp_index_of_rank(data: &Path) -> Option<PathBuf> {
    let (rank, _) = data.file_name()?.to_str()?.rsplit_once('_')?;
    Some(data.with_file_name(format!("{rank}{DCP_INDEX}")))
}

pub fn is_index(path: &Path, head: &[u8]) -> bool {
    is_dcp_index(path) && head.starts_with(b"\x80") && head.contains_str("torch.distributed.checkpoint")
}

/// The least length of each file that `index` lists. `None` if that is no whole index.
pub fn lengths_in_dcp_index(index: &Path) -> Option<BTreeMap<PathBuf, u64>> {
    let (file, metadata) = super::open(index).ok()?;
    Input::with(&file, metadata.len(), lengths).ok()?.ok()
}

pub fn lengths(input: Input) -> Result<BTreeMap<PathBuf, u64>, Fault> {
    use Token::{Number, Text};
    let mut lengths = BTreeMap::new();
    pickle::scan(input, |latest| {
        if let [Text(first), Text(file), Text(second), Number(offset), Text(third), Number(length)] = latest
            && [&**first, &**second, &**third] == [&b"relative_path"[..], b"offset", b"length"]
            && lengths.len() <= MOST_FILES
        {
            let end = lengths.entry(OsStr::from_bytes(file).into()).or_default();
            *end = offset.saturating_add(*length).max(*end);
        }
    })?;
    if lengths.len() > MOST_FILES {
        return in_doubt(format!("lists over {} files, too many to check", text::count(MOST_FILES as u64)));
    }
    Ok(lengths)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::testing::{assert_damaged, assert_whole, fixture};

    #[test]
    fn a_real_index_gives_the_length_of_its_file() {
        let data = std::fs::metadata(fixture("dcp/__0_0.distcp")).unwrap();
        let expected = BTreeMap::from([("__0_0.distcp".into(), data.len())]);
        assert_eq!(lengths_in_dcp_index(&fixture("dcp/.metadata")), Some(expected));
        let bytes = std::fs::read(fixture("dcp/.metadata")).unwrap();
        assert_whole(".metadata", &bytes);
        (60..bytes.len()).for_each(|length| assert_damaged(".metadata", &bytes[..length], "is cut"));
    }
}
