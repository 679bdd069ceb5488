//! The last name of the file of each event, for a second reading of the trace.

use rustc_hash::FxHashMap;

use super::Lives;
use super::namespace::Namespace;
use crate::model::Options;
use crate::model::job::Job;
use crate::model::summary::{FileUse, Uses};
use crate::read::{Call, Names, SharedPath, Time};

/// A member's place, a key and a beginning, which together name one use.
type UseId = (u32, u64, Time);

pub struct FinalNames<'a> {
    job: &'a Job,
    lives: &'a Lives,
    /// For each member, the life of each of its uses in memory.
    kept: Vec<Vec<Option<u32>>>,
    past: PastNames,
}

/// The last names of the uses that were set aside.
#[derive(Default)]
pub struct PastNames {
    /// What became of the first file that a member used under a path. Most of the others end alike.
    usual: FxHashMap<(u32, SharedPath), SharedPath>,
    unusual: FxHashMap<UseId, SharedPath>,
}

pub struct Sighting {
    id: UseId,
    path: Option<SharedPath>,
}

impl Sighting {
    pub fn of(member: usize, file: &FileUse) -> Self {
        Self { id: (member as u32, file.key, file.since), path: file.path.clone() }
    }
}

impl PastNames {
    pub fn add(&mut self, Sighting { id, path }: Sighting, last: &SharedPath) {
        if path.is_none_or(|path| self.usual.entry((id.0, path)).or_insert_with(|| last.clone()) != last) {
            self.unusual.insert(id, last.clone());
        }
    }
}

impl<'a> FinalNames<'a> {
    pub fn new(job: &'a Job, lives: &'a Lives) -> Self {
        let mut kept: Vec<_> = job.members.iter().map(|member| vec![None; member.uses.len()]).collect();
        for (life, place) in lives.all.iter().zip(0..) {
            life.uses.iter().for_each(|&(member, file)| kept[member as usize][file as usize] = Some(place));
        }
        let mut past = PastNames::default();
        if job.members.iter().any(|member| member.past.has_uses) {
            Namespace::new(job, &Options::default(), Some(&mut past)).play();
        }
        Self { job, lives, kept, past }
    }

    /// A function that is to be given every call of the member at `place`, in order.
    pub fn of_member<'s>(&'s self, place: usize) -> impl FnMut(&Call, &Names) -> Option<&'s str> {
        let files = &self.job.members[place].uses;
        let mut order: Vec<u32> = (0..files.len() as u32).collect();
        let id = move |file: &FileUse| (place as u32, file.key, file.since);
        order.sort_unstable_by_key(|&number| id(&files[number as usize]));
        // It parts the calls into uses just as the first reading did.
        let mut uses = Uses::default();
        let mut last: Option<(UseId, &str)> = None;
        move |call, names| {
            if uses.needs_sweep() {
                uses.sweep(names);
            }
            let found = uses.follow(call, names)?;
            let file = uses.at(found).0;
            if last.is_none_or(|(last, _)| last != id(file)) {
                let name = match order.binary_search_by_key(&id(file), |&number| id(&files[number as usize])) {
                    Ok(found) => &self.lives.all[self.kept[place][order[found] as usize]? as usize].path,
                    Err(_) => {
                        let usual = || self.past.usual.get(&(place as u32, file.path.clone()?));
                        self.past.unusual.get(&id(file)).or_else(usual)?
                    }
                };
                last = Some((id(file), name));
            }
            last.map(|(_, name)| name)
        }
    }
}
