//! Whether a child finished its save, where the process that started it then failed or was killed.
//!
//! A filter such as gzip exits with 0 when the process that feeds it dies, so its own end proves nothing.

use ckptrace_shared::programs::ProgramKind;
use rustc_hash::FxHashMap;

use super::evidence::{CLEANUP, Death, Fit, SMALLER, alike, fit};
use super::shares::{Finish, Share};
use crate::model::job::{Job, Member};
use crate::model::report::State;
use crate::read::Time;

const PARENT_DIED: &str =
    "may be unfinished: the process that started its writer died during the save or right afterwards";

/// Each process that failed or was killed, by the stream of its last child that made one save and ended well.
pub fn parents_cut_off<'a>(job: &'a Job, writers: &[Vec<Share>]) -> FxHashMap<u64, &'a Member> {
    let ancestors = job.furthest_ancestors(|member, _| member.has_ended_well());
    let ancestors: FxHashMap<_, _> = job.members.iter().map(|member| member.identity.stream).zip(ancestors).collect();
    let mut children: Vec<_> = writers.iter().filter(|it| it.len() == 1 && it[0].member.has_ended_well()).collect();
    children.sort_by_key(|shares| shares[0].end);
    let streams = children.into_iter().map(|shares| shares[0].member.identity.stream);
    let last_children: FxHashMap<_, _> = streams.map(|stream| (ancestors[&stream], stream)).collect();
    let parents = last_children.into_iter().map(|(ancestor, child)| (child, &job.members[ancestor]));
    parents.filter(|(_, parent)| !parent.has_ended_well() && parent.state != State::Running).collect()
}

/// The starts of the MPI processes in order, each with the last output of any so far that had not just complained.
pub fn outputs_of_ranks(job: &Job) -> Vec<(Time, Time)> {
    let is_calm = |it: &Member| it.passes().last_stderr_write.saturating_add(CLEANUP) < it.passes().last_other_write;
    let ranks = job.processes().map(|(_, member)| member).filter(|member| member.called_mpi && is_calm(member));
    let mut outputs: Vec<_> =
        ranks.map(|it| (it.aligned(it.identity.start), it.aligned(it.passes().last_other_write))).collect();
    outputs.sort_unstable();
    (1..outputs.len()).for_each(|place| outputs[place].1 = outputs[place].1.max(outputs[place - 1].1));
    outputs
}

/// Of the save `last`, by a child of `parent`.
pub fn finish(job: &Job, last: &Share, parent: &Member, earlier: &[&Share], outputs: &[(Time, Time)]) -> Finish {
    let sizes: Vec<_> = alike(last, earlier).into_iter().map(Share::bytes).collect();
    let death = Death::of(job, parent, last, None);
    // With no earlier save, nothing says how many ranks were still to come.
    let is_first = sizes.is_empty() && parent.rank.is_some();
    let has_outlived_it = !death.may_clean_up && parent.aligned(parent.fate.end) > last.end;
    let started = &outputs[..outputs.partition_point(|&(start, _)| start < last.start)];
    let has_a_peer_gone_on = parent.called_mpi && started.last().is_some_and(|&(_, output)| output > last.end);
    let may_have_fed_it = parent.kind == ProgramKind::Application && !has_outlived_it && !has_a_peer_gone_on;
    match fit(&sizes, last.bytes()) {
        _ if death.has_lasted() => Finish::Done,
        Fit::Short | Fit::Low if !has_outlived_it => Finish::Doubtful(SMALLER),
        Fit::Untold if is_first || may_have_fed_it => Finish::Doubtful(PARENT_DIED),
        _ => Finish::Done,
    }
}
