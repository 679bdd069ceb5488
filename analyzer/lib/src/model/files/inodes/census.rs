//! What must be known of all uses before they are played.

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::model::job::Job;
use crate::model::summary::{FileRecord, FileUse, Listed, NameId};
use crate::paths;
use crate::read::SharedPath;

/// [`Namespace`](super::namespace::Namespace) explains the sets of keys.
#[derive(Default)]
pub struct Census {
    pub shared_keys: FxHashSet<u64>,
    pub inherited_keys: FxHashSet<u64>,
    /// The keys that some use has no name for.
    pub unnamed_keys: FxHashSet<u64>,
    /// For each name, whether one use alone has its key and its path, and no rename or deletion can touch it.
    pub is_lone: Vec<bool>,
}

impl Census {
    pub fn of(job: &Job) -> Self {
        let (mut census, mut uses_of_name) = (Self::default(), vec![0; job.names.count()]);
        for (_, member) in job.processes() {
            census.unnamed_keys.extend(&member.spilled().unnamed);
            for Listed { file, name, .. } in member.uses.iter(&job.names) {
                let uses = &mut uses_of_name[name.0 as usize];
                *uses = (*uses + 1u8).min(2);
                census.inherited_keys.extend((!file.opened && is_real(&file)).then_some(file.key));
                census.unnamed_keys.extend(file.path.is_none().then_some(file.key));
            }
        }
        let (names, path_hash) = (&job.names, |name| xxh3_64(job.names.path(name).as_bytes()));
        census.shared_keys = repeated(&uses_of_name, |name| names.key(name));
        // What was spilled is not counted, and may name any path.
        if job.members.iter().all(|member| member.spilled().batches.is_empty()) && census.unnamed_keys.is_empty() {
            let shared_paths = repeated(&uses_of_name, path_hash);
            let changes = job.members.iter().flat_map(|member| &member.name_changes);
            let changed: FxHashSet<&str> =
                changes.flat_map(|it| it.to.iter().chain([&it.from])).map(|it| &**it).collect();
            let is_changed = |path| !changed.is_empty() && paths::prefixes(path).any(|above| changed.contains(above));
            let is_lone = |name| {
                !census.shared_keys.contains(&names.key(name))
                    && !shared_paths.contains(&path_hash(name))
                    && !is_changed(names.path(name))
            };
            census.is_lone = (0..names.count() as u32).map(NameId).map(is_lone).collect();
        }
        census
    }
}

/// The values that more than one use has. `value` gives that of each name.
fn repeated(uses_of_name: &[u8], value: impl Fn(NameId) -> u64) -> FxHashSet<u64> {
    let of_uses = |(&uses, name)| std::iter::repeat_n(value(NameId(name)), usize::from(uses));
    let mut values: Vec<_> = uses_of_name.iter().zip(0..).flat_map(of_uses).collect();
    values.sort_unstable();
    values.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect()
}

/// Whether `file` shows that there was a file, and not only that a call named a path.
pub fn is_real(file: &FileUse) -> bool {
    file.opened || file.has_identity || file.gist().has_data
}

/// A path for each of the `keys` that some use has no name for. Another use may have the name that this one lost.
pub fn lost_names(job: &Job, keys: FxHashSet<u64>) -> FxHashMap<u64, SharedPath> {
    let mut lost: FxHashMap<_, SharedPath> =
        keys.iter().map(|&key| (key, format!("(unnamed {key:016x})").into())).collect();
    let mut learn = |file: FileUse| {
        if let Some((name, path)) = lost.get_mut(&file.key).zip(file.path) {
            *name = path.into();
        }
    };
    for (_, member) in job.processes().filter(|_| !keys.is_empty()) {
        job.uses(member).for_each(&mut learn);
        for mut batch in member.spilled().batches.iter().flat_map(|batch| batch.open()) {
            while let Some(record) = batch.next_record() {
                if let FileRecord::Use(file) = record {
                    learn(file);
                }
            }
        }
    }
    lost
}
