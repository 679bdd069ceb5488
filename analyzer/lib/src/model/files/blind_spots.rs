//! Names the I/O that the trace shows signs of, and cannot count.

use std::collections::BTreeMap;

use ckptrace_shared::event::unseen;
use ckptrace_shared::metadata::{Origin, Source};
use ckptrace_shared::programs::ProgramKind;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lists::sorted;
use crate::model::job::{Job, Member};
use crate::model::report::{BlindSpot, BlindSpotKind as Kind, File, FileClass, FileList, State};
use crate::read::Remark;
use crate::{dmtcp, mana, paths, text};

#[derive(Default)]
struct Spots(BTreeMap<(Kind, String), BlindSpot>);

impl Spots {
    /// Counts one more process under this `subject`. The first description stays.
    fn add(&mut self, kind: Kind, subject: &str, description: String) -> &mut BlindSpot {
        let new = BlindSpot { kind, subject: subject.into(), processes: 0, description };
        let spot = self.0.entry((kind, subject.into())).or_insert(new);
        spot.processes += 1;
        spot
    }
}

pub fn find(job: &Job, files: &FileList) -> Vec<BlindSpot> {
    let mut spots = Spots::default();
    let mut named = FxHashSet::default();
    for member in &job.members {
        for remark in &member.fate.remarks {
            if let Remark::Untraceable { program, .. } = remark {
                named.insert(paths::base(program));
            }
            add_remark(&mut spots, member, remark);
        }
        let libraries = member.extras().unseen_in.iter().map(|(way, library)| (*way, Some(library.as_str())));
        for (way, library) in member.extras().unseen.iter().map(|&way| (way, None)).chain(libraries) {
            add_unseen(&mut spots, &member.identity.program, way, library);
        }
    }
    // The observer stands in for the programs that read images, and the report on a restart says if it did not.
    named.extend([dmtcp::LOADER, "ckptrace"]);
    let is_news = |program: &&str| !named.contains(paths::base(program)) && !mana::is_loader(program);
    for program in untraced_programs(job).into_iter().map(|(_, program)| program).filter(is_news) {
        let description = format!("{program} was started and left no trace; it may be static or setuid");
        spots.add(Kind::UntracedProgram, program, description);
    }

    add_restored_mpi_io(&mut spots, job);

    let mapped: Vec<_> = files.matching(|file| file.is_mapped && file.class == FileClass::Data).collect();
    let mapped: FxHashMap<_, _> = mapped
        .iter()
        .flat_map(|file| file.renamed_from.iter().chain([&file.path]).map(move |name| (name.as_str(), file)))
        .collect();
    // mtcp_restart maps again whatever the checkpointed process had mapped, its program included.
    for (_, member) in job.processes().filter(|(_, member)| member.kind != ProgramKind::Restarter && !mapped.is_empty())
    {
        let kept = job.uses(member).filter(|file| file.gist().is_mapped).filter_map(|file| file.path);
        for File { path, estimated_mapped_bytes, .. } in
            sorted(kept.chain(member.spilled().mapped.iter().map(|path| path.as_str())))
                .into_iter()
                .filter_map(|path| mapped.get(path))
        {
            let description = match estimated_mapped_bytes.map(text::bytes) {
                Some(bytes) => format!("{path} was mapped; an estimated {bytes} of it was used, which is in no total"),
                None => format!("{path} was mapped; what moved through the mapping is not counted"),
            };
            spots.add(Kind::MappedFile, path, description);
        }
    }
    spots.0.into_values().collect()
}

/// A file that was opened before the checkpoint is still open after the restart.
fn add_restored_mpi_io(spots: &mut Spots, job: &Job) {
    let users = job.members.iter().filter(|member| member.extras().unseen.contains(&unseen::MANA_MPI_IO));
    let users: FxHashSet<_> = users.map(|member| member.lineage).collect();
    for member in
        job.members.iter().filter(|member| member.identity.origin == Origin::Restart && users.contains(&member.lineage))
    {
        let program = &member.identity.program;
        let description = format!("{program} uses MPI-IO, which is not counted after a restart under MANA");
        spots.add(Kind::RestoredMpiIo, program, description);
    }
}

fn add_remark(spots: &mut Spots, member: &Member, remark: &Remark) {
    match remark {
        Remark::Untraceable { program, reason } => {
            spots.add(Kind::UntracedProgram, program, format!("{program} could not be traced: {reason}"));
        }
        Remark::Filtered { include, exclude } => {
            let rules = [("only", include), ("not", exclude)].into_iter().filter(|(_, paths)| !paths.is_empty());
            let rules = rules.map(|(word, paths)| format!("{word} {paths}")).collect::<Vec<_>>().join(", ");
            spots.add(Kind::Filtered, &rules, format!("paths were filtered during the capture: {rules}"));
        }
        Remark::SizeLimit { bytes } => {
            let (program, limit) = (&member.identity.program, text::bytes(*bytes));
            let description = format!("the trace of {program} reached {limit}, and then kept only checkpoint events");
            spots.add(Kind::SizeLimit, program, description);
        }
        Remark::Unobserved { .. } | Remark::Warning(_) => {}
    }
}

fn add_unseen(spots: &mut Spots, program: &str, way: u64, library: Option<&str>) {
    let named = library.unwrap_or("a library");
    let loaded = |how| format!("loaded {named} with {how}, so the calls that it makes itself are not counted");
    let (kind, what) = match way {
        unseen::IO_URING => (Kind::IoUring, "made requests by io_uring that could not be followed"),
        unseen::KERNEL_AIO => (Kind::KernelAio, "made requests by kernel aio that could not be followed"),
        unseen::STDIO => (Kind::Stdio, "has a C library in which the requests under stdio cannot be seen"),
        unseen::CLONE => (Kind::ClonedFile, "cloned a file, which copies it with no read or write"),
        unseen::DEEPBIND => (Kind::Deepbind, &*loaded("RTLD_DEEPBIND")),
        unseen::NAMESPACE => (Kind::Namespace, &*loaded("dlmopen")),
        unseen::LATE_HOOKS => {
            (Kind::LateHooks, &*format!("could not have {named} hooked, so that layer, such as MPI-IO, is missing"))
        }
        _ => return,
    };
    spots.add(kind, library.unwrap_or(program), format!("{program} {what}"));
}

/// The program of each exec or spawn that no stream followed, with the place of the member that made the call.
pub(super) fn untraced_programs(job: &Job) -> Vec<(usize, &str)> {
    let mut successors = vec![Vec::new(); job.members.len()];
    for (_, member) in job.processes() {
        if let Some(before) = member.predecessor {
            successors[before].push(member);
        }
    }
    let mut programs = Vec::new();
    for (place, member) in job.processes().filter(|(_, member)| member.identity.source == Source::Preload) {
        let is_exec = |next: &&Member| next.identity.pid == member.identity.pid && next.identity.origin != Origin::Fork;
        if !successors[place].iter().any(is_exec) && member.state != State::Running {
            programs.extend(member.exec.as_deref().map(|program| (place, program)));
        }
        // Under DMTCP a program sees virtual pids, so children that match by no pid are matched by their number.
        let is_spawned =
            |next: &&&Member| !is_exec(next) && matches!(next.identity.origin, Origin::Start | Origin::Exec);
        let children = || successors[place].iter().filter(is_spawned).map(|next| &next.identity);
        let pids: FxHashSet<_> = children().map(|child| i64::from(child.pid)).collect();
        let names: FxHashSet<_> = children().map(|child| paths::base(&child.program)).collect();
        let unmatched = member
            .extras()
            .spawns
            .iter()
            .filter(|(pid, name)| !pids.contains(pid) && !names.contains(paths::base(name)));
        let missing = member.extras().spawns.len().saturating_sub(children().count());
        programs.extend(unmatched.take(missing).map(|(_, program)| (place, program.as_str())));
    }
    programs
}
