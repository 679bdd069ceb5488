//! Settles which processes are ranks. Each stream only claims a rank, since it cannot see its relatives.

use ckptrace_shared::metadata::{Source, Standing};
use ckptrace_shared::programs::ProgramKind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::member::Member;
use crate::model::report::Role;

/// What is true of some process among those that inherited one claim.
#[derive(Clone, Copy, Default)]
struct Family {
    has_launcher: bool,
    called_mpi: bool,
    has_application: bool,
}

/// `first_streams` gives for each member the stream that it was first checkpointed as, or itself.
pub fn settle(members: &mut [Member], first_streams: &[usize]) {
    let mut called_mpi = vec![false; members.len()];
    let mut families: FxHashMap<u64, Family> = FxHashMap::default();
    for (member, &first) in members.iter().zip(first_streams) {
        // A restored process called MPI_Init in an earlier stream, which may not be in this trace.
        let calls = member.called_mpi || (member.dmtcp.restored_from.is_some() && member.last_tick > 0);
        called_mpi[first] |= calls;
        let (family, kind) = (families.entry(family_of(member)).or_default(), member.kind);
        family.has_launcher |= kind == ProgramKind::Launcher;
        family.called_mpi |= calls;
        family.has_application |= kind == ProgramKind::Application && (calls || is_in_line(member));
    }
    agents(members)
        .into_iter()
        .for_each(|agent| _ = families.entry(agent).and_modify(|it| it.has_launcher |= !it.called_mpi));
    for (place, &first) in first_streams.iter().enumerate() {
        let claimant = &members[first];
        let (family, kind) = (families[&family_of(claimant)], claimant.kind);
        let holds_rank = match claimant.identity.standing {
            // A batch script that merely has a rank variable.
            _ if family.has_launcher => false,
            Standing::None => false,
            Standing::Leader => true,
            Standing::Passed => called_mpi[first] || !family.called_mpi,
            Standing::Helper => called_mpi[first],
        } && claimant.identity.source != Source::Runner;
        let is_mere_wrapper = kind == ProgramKind::Wrapper && family.has_application;
        members[place].rank = claimant.identity.claimed_rank.filter(|_| holds_rank);
        members[place].role = role_of(kind, holds_rank && !is_mere_wrapper);
    }
}

/// The families that started ranks, and whose own rank another holds too: torchrun's agents under `srun`.
fn agents(members: &[Member]) -> Vec<u64> {
    let leaders =
        || members.iter().filter(|it| it.identity.standing == Standing::Leader && family_of(it) == it.identity.stream);
    let started = leaders().filter_map(|leader| Some((&members[leader.predecessor?], leader)));
    let started: Vec<_> = started.filter(|(parent, _)| parent.identity.standing != Standing::None).collect();
    let taken: FxHashSet<_> = started.iter().map(|(_, leader)| leader.identity.claimed_rank).collect();
    let parents = started.into_iter().map(|(parent, _)| parent);
    parents.filter(|parent| taken.contains(&parent.identity.claimed_rank)).map(family_of).collect()
}

/// A number that all processes share which inherited one claim to a rank.
pub fn family_of(member: &Member) -> u64 {
    if member.identity.leader == 0 { member.identity.stream } else { member.identity.leader }
}

fn is_in_line(member: &Member) -> bool {
    matches!(member.identity.standing, Standing::Leader | Standing::Passed)
}

pub fn role_of(kind: ProgramKind, is_rank: bool) -> Role {
    match kind {
        ProgramKind::Launcher => Role::Launcher,
        ProgramKind::Proxy => Role::Proxy,
        ProgramKind::Ssh => Role::Ssh,
        ProgramKind::Sshd => Role::Sshd,
        ProgramKind::Application | ProgramKind::Wrapper if is_rank => Role::Rank,
        _ => Role::Other,
    }
}

/// The role of a process that is known only by its program's name, among the `programs` of its job.
pub fn role_by_name<'a>(mut programs: impl Iterator<Item = &'a str>) -> impl Fn(&str) -> Role {
    let kind = |program: &str| ProgramKind::of(program.as_bytes());
    let is_mpi = programs.any(|program| matches!(kind(program), ProgramKind::Launcher | ProgramKind::Proxy));
    move |program| role_of(kind(program), is_mpi && kind(program) == ProgramKind::Application)
}
