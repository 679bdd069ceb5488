//! The last name of the file of each event, for a second reading of the trace.

use super::inode::UseId;
use super::namespace::Namespace;
use super::spilled_names::SpilledNames;
use super::table::Inodes;
use crate::model::job::Job;
use crate::model::options::Options;
use crate::model::summary::{FileUse, Uses};
use crate::read::{Call, Names};

pub struct FinalNames<'a> {
    job: &'a Job,
    inodes: &'a Inodes,
    /// For each member, the inode of each of its uses in memory.
    kept: Vec<Vec<Option<u32>>>,
    spilled: SpilledNames,
}

impl<'a> FinalNames<'a> {
    pub fn new(job: &'a Job, inodes: &'a Inodes) -> Self {
        let mut kept: Vec<_> = job.members.iter().map(|member| vec![None; member.uses.len()]).collect();
        for (inode, place) in inodes.all.iter().zip(0..) {
            inode.uses.iter().for_each(|&(member, file)| kept[member as usize][file as usize] = Some(place));
        }
        let mut spilled = SpilledNames::default();
        if job.members.iter().any(|member| member.spilled.has_uses) {
            Namespace::new(job, &Options::default(), Some(&mut spilled)).play();
        }
        Self { job, inodes, kept, spilled }
    }

    /// A function that is to be given every call of the member at `place`, in order.
    pub fn of_member<'s>(&'s self, place: usize) -> impl FnMut(&Call, &Names) -> Option<&'s str> {
        let files = &self.job.members[place].uses;
        let mut order: Vec<u32> = (0..files.len() as u32).collect();
        let id = move |file: &FileUse| (place as u32, file.key, file.since);
        order.sort_unstable_by_key(|&number| id(&files[number as usize]));
        // It parts the calls into uses just as the first reading data.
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
                    Ok(found) => &self.inodes.all[self.kept[place][order[found] as usize]? as usize].path,
                    Err(_) => {
                        let usual = || self.spilled.usual.get(&(place as u32, file.path.clone()?));
                        self.spilled.unusual.get(&id(file)).or_else(usual)?
                    }
                };
                last = Some((id(file), name));
            }
            last.map(|(_, name)| name)
        }
    }
}
