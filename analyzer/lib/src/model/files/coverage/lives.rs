//! Joins streams into the processes that the kernel counts for, and finds whose counters took in each one's.

use ckptrace_shared::metadata::{Origin, Source};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::model::job::{Job, Member};
use crate::model::report::State;

/// One process, from its fork to its end, through any execs and a restart.
pub struct Life<'a> {
    /// In the order of their starts. Only a program that could not be traced has none.
    pub streams: SmallVec<[&'a Member; 2]>,
    /// The stream of the `ckptrace run` that waited for it, if that read its counters.
    pub runner: Option<&'a Member>,
    /// The programs that it became or spawned, and that left no trace.
    pub untraced: Vec<&'a str>,
    /// The life of its first stream's predecessor, if that ran on the same host.
    pub starter: Option<usize>,
    /// The life that can have waited for it. It comes earlier in the list.
    pub parent: Option<usize>,
}

/// `untraced` has the place of the member that started each program which left no trace.
pub fn find<'a>(job: &'a Job, untraced: &[(usize, &'a str)]) -> Vec<Life<'a>> {
    let mut lives: Vec<Life> = Vec::new();
    let mut life_of: Vec<Option<usize>> = vec![None; job.members.len()];
    let mut latest: FxHashMap<(usize, u32), usize> = FxHashMap::default();
    // For each life, the one that had the pid of its last parent when it began.
    let mut adopters = Vec::new();
    for (place, member) in job.members.iter().enumerate() {
        let (identity, is_runner) = (&member.identity, member.identity.source == Source::Runner);
        if is_runner && member.account.as_ref().is_none_or(|account| account.look.is_none()) {
            continue;
        }
        let before = member.predecessor.filter(|&before| job.members[before].host == member.host);
        let same_pid = latest.get(&(member.host, identity.pid)).copied();
        let goes_on = |life: &Life| match life.streams.last() {
            _ if is_runner => false,
            None => life.runner.is_some_and(|runner| identity.start <= runner.fate.end),
            Some(_)
                if identity.source == Source::Preload && matches!(identity.origin, Origin::Start | Origin::Fork) =>
            {
                false
            }
            Some(last) => {
                matches!(last.state, State::Replaced | State::Detached) || last.identity.source == Source::Observer
            }
        };
        let by_exec = before
            .filter(|&before| identity.origin == Origin::Exec && job.members[before].identity.pid == identity.pid);
        let continued = by_exec.and_then(|before| life_of[before]).or(same_pid.filter(|&life| goes_on(&lives[life])));
        let life = continued.unwrap_or_else(|| {
            let starter = before.filter(|_| identity.origin != Origin::Restart).and_then(|before| life_of[before]);
            lives.push(Life { streams: smallvec![], runner: None, untraced: Vec::new(), starter, parent: None });
            adopters.push(None);
            lives.len() - 1
        });
        if is_runner {
            lives[life].runner = Some(member)
        } else {
            lives[life].streams.push(member)
        }
        adopters[life] = latest.get(&(member.host, last_parent(member))).copied().filter(|&adopter| adopter < life);
        life_of[place] = Some(life);
        latest.insert((member.host, identity.pid), life);
    }
    for &(place, program) in untraced {
        life_of[place].into_iter().for_each(|life| lives[life].untraced.push(program));
    }
    for life in &mut lives {
        life.untraced.extend(life.runner.filter(|_| life.streams.is_empty()).map(|runner| &*runner.identity.program));
    }
    for life in 0..lives.len() {
        let Some((first, last)) = lives[life].streams.first().zip(lives[life].streams.last()) else { continue };
        let parent = last_parent(last);
        // A parent outside the process's pid namespace shows as 0. A program without a trace may lie between the two.
        let has_kept_parent = parent == first.identity.parent && parent != 1;
        let is_parent = |&starter: &usize| parent == 0 || has_kept_parent && !lives[starter].untraced.is_empty();
        let is_root = lives[life].runner.is_some();
        lives[life].parent = adopters[life].or(lives[life].starter.filter(is_parent)).filter(|_| !is_root);
    }
    lives
}

fn last_parent(member: &Member) -> u32 {
    member.account.as_ref().and_then(|account| account.look).map_or(member.identity.parent, |look| look.parent)
}
