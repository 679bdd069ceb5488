//! What must be known of all uses before they are played.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::job::Job;
use crate::model::summary::{FileRecord, FileUse, Listed, NameId};
use crate::read::SharedPath;

/// [`Namespace`](super::namespace::Namespace) explains the sets of keys.
#[derive(Default)]
pub struct Survey {
    pub shared_keys: FxHashSet<u64>,
    pub inherited_keys: FxHashSet<u64>,
    /// The keys that some use has no name for.
    pub unnamed_keys: FxHashSet<u64>,
}

impl Survey {
    pub fn of(job: &Job) -> Self {
        let (mut survey, mut uses_of_name) = (Self::default(), vec![0; job.names.count()]);
        for (_, member) in job.processes() {
            survey.unnamed_keys.extend(&member.spilled().unnamed);
            for Listed { file, name, .. } in member.uses.iter(&job.names) {
                let uses = &mut uses_of_name[name.0 as usize];
                *uses = (*uses + 1u8).min(2);
                survey.inherited_keys.extend((!file.opened && is_real(&file)).then_some(file.key));
                survey.unnamed_keys.extend(file.path.is_none().then_some(file.key));
            }
        }
        let repeated = |(uses, name)| std::iter::repeat_n(job.names.key(NameId(name)), usize::from(uses));
        let mut keys: Vec<_> = uses_of_name.into_iter().zip(0..).flat_map(repeated).collect();
        keys.sort_unstable();
        survey.shared_keys = keys.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
        survey
    }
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
