//! The last name of the file of each event, for a second reading of the trace.

use rustc_hash::FxHashMap;

use super::inode::{UseId, UseRef};
use super::namespace::Namespace;
use super::spilled_names::SpilledNames;
use super::table::Inodes;
use crate::model::job::Job;
use crate::model::options::Options;
use crate::model::summary::Uses;
use crate::read::{Call, Names};

pub struct FinalNames<'a> {
    job: &'a Job,
    inodes: &'a Inodes,
    /// Each use in memory with its inode, in the order of the members.
    kept: Vec<(UseRef, u32)>,
    spilled: SpilledNames,
}

impl<'a> FinalNames<'a> {
    pub fn new(job: &'a Job, inodes: &'a Inodes) -> Self {
        let uses = inodes.all.iter().zip(0..).flat_map(|(inode, place)| inode.uses().map(move |file| (file, place)));
        let mut kept: Vec<_> = uses.collect();
        kept.sort_unstable_by_key(|(file, _)| file.member);
        let mut spilled = SpilledNames::default();
        if job.members.iter().any(|member| member.spilled().has_uses) {
            Namespace::new(job, &Options::default(), Some(&mut spilled)).play();
        }
        Self { job, inodes, kept, spilled }
    }

    /// A function that is to be given every call of the member at `place`, in order.
    pub fn of_member<'s>(&'s self, place: usize) -> impl FnMut(&Call, &Names) -> Option<&'s str> {
        let (member, table) = (place as u32, &self.job.names);
        let own = self.kept[self.kept.partition_point(|(file, _)| file.member < member)..].iter();
        let identify = |&(UseRef { offset, .. }, inode)| {
            let file = self.job.members[place].uses.view().at(offset, table)?.file;
            Some(((member, file.key, file.since), inode))
        };
        let inodes: FxHashMap<UseId, u32> =
            own.take_while(|(file, _)| file.member == member).filter_map(identify).collect();
        // It parts the calls into uses just as the first reading did.
        let mut uses = Uses::default();
        let mut last: Option<(UseId, &str)> = None;
        move |call, names| {
            if uses.needs_sweep() {
                uses.sweep(names, |_| ());
            }
            let index = uses.follow(call, names)?;
            let file = Some(uses.at(index)).filter(|file| !file.is_pipe())?;
            let id = (member, file.key, file.since);
            if last.is_none_or(|(last, _)| last != id) {
                let name = match inodes.get(&id) {
                    Some(&inode) => self.inodes.all[inode as usize].path(table),
                    None => {
                        let usual = || self.spilled.usual.get(&(member, file.path(names)?.into()));
                        self.spilled.unusual.get(&id).or_else(usual)?
                    }
                };
                last = Some((id, name));
            }
            last.map(|(_, name)| name)
        }
    }
}
