//! Which part of a trace a shard holds, and how it was summarized.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::lists::sorted;
use crate::model::report::Record;
use crate::read::{SHARD_SUFFIX, Shortfall, TraceFile};
use crate::text;

/// Which part of a trace to summarize.
#[derive(Clone, Debug)]
pub struct Shard {
    /// Its number from 0, and how many there are.
    pub place: Option<(u32, u32)>,
    /// It is all that this host has, and not a share of what every host sees.
    pub host: Option<String>,
}

pub struct Header {
    pub shard: Shard,
    pub gap_s: f64,
    pub checkpoint_files: Vec<String>,
    /// Where none were given, the globs that were recognised in the shard's own streams, and that it followed.
    pub recognised: Vec<String>,
    pub records: Vec<Record>,
    pub sources: Vec<String>,
    /// The trace files in the directories, those of other shards included.
    pub files_seen: usize,
    /// What is wrong with its files, beyond what the summaries tell.
    pub errors: Vec<Shortfall>,
}

impl Shard {
    pub fn file_name(&self) -> String {
        let host = self.host.as_ref().map(|host| format!("-{}", host.replace('/', "_")));
        let place = self.place.map(|(number, count)| format!("-{number}-of-{count}"));
        format!("shard{}{}{SHARD_SUFFIX}", place.unwrap_or_default(), host.unwrap_or_default())
    }

    /// Goes by the file's name alone, so that shards agree even if a running job adds files between their looks.
    pub fn holds(&self, trace: &TraceFile) -> bool {
        let name = trace.path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_ours =
            |(number, count): (u32, u32)| xxhash_rust::xxh3::xxh3_64(name) % u64::from(count) == u64::from(number);
        self.host.is_some() || self.place.is_none_or(is_ours)
    }
}

/// Names the shards that are missing from `shards`, or are there twice.
pub fn check(shards: &[(&PathBuf, &Header)]) -> Vec<String> {
    let mut sets: BTreeMap<_, BTreeMap<u32, Vec<_>>> = BTreeMap::new();
    for &(path, header) in shards {
        if let Some((number, count)) = header.shard.place {
            sets.entry((&header.sources, count)).or_default().entry(number).or_default().push((path, header));
        }
    }
    let mut warnings = Vec::new();
    for ((_, count), set) in sets {
        for (number, copies) in set.iter().filter(|(_, copies)| copies.len() > 1) {
            let paths: Vec<_> = copies.iter().map(|(path, _)| text::path(path)).collect();
            warnings.push(format!("shard {number} of {count} was given more than once: {}", paths.join(", ")));
        }
        let missing: Vec<_> = (0..count).filter(|number| !set.contains_key(number)).collect();
        if !missing.is_empty() {
            let (shards, are) = if missing.len() == 1 { ("shard", "is") } else { ("shards", "are") };
            let numbers = text::ranges(&missing);
            warnings.push(format!("{shards} {numbers} of {count} {are} missing, so every total may be too low"));
        }
        let shares = set.values().flatten().filter(|(_, header)| header.shard.host.is_none());
        if sorted(shares.map(|(_, header)| header.files_seen)).len() > 1 {
            warnings.push("the trace changed while its shards were summarized, so streams may be missing".into());
        }
    }
    warnings
}
