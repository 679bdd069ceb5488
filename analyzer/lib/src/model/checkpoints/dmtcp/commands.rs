//! The commands with which the user launched a job under its checkpointer, and restarted it.

use ckptrace_shared::metadata::{MAX_TEXT_BYTES, Source};
use ckptrace_shared::programs::ProgramKind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::traits::{MANA_TOOL, PLAIN_TOOL};
use crate::model::job::{Job, Member};
use crate::model::report::{Checkpoint, CheckpointSource, Checkpointer, Command, Commands, Role, State};
use crate::read::Remark;
use crate::{dmtcp, mana, paths, text};

pub fn find(job: &Job, checkpoints: &[Checkpoint]) -> Commands {
    let latest = checkpoints.iter().rfind(|it| it.source == CheckpointSource::Dmtcp && !it.images.is_empty());
    let Some((latest, writer)) = latest.and_then(|latest| Some((latest, first_writer(job, latest)?))) else {
        return Commands::default();
    };
    let tool = if latest.checkpointer == Checkpointer::Mana { &MANA_TOOL } else { &PLAIN_TOOL };
    let launch = command(job, writer, tool.launch);
    let launched_s = launch.as_ref().and_then(|launch| launch.start_s);
    let is_restart = |member: &&Member| {
        dmtcp::is_restart(&*member.identity.program)
            && member.identity.command.iter().any(dmtcp::has_image_suffix)
            && job.moment(member, member.identity.start) >= launched_s
    };
    let members = || job.processes().map(|(_, member)| member);
    Commands {
        is_one_launch: launch.is_some() && (tool.wraps_each_rank || is_one_launch(job, latest, writer)),
        launch,
        restart: members().filter(is_restart).last().and_then(|member| command(job, member, dmtcp::RESTART)),
        run_options: (writer.identity.source == Source::Preload).then(|| filters(writer)),
        is_running: members().any(|member| member.state == State::Running && member.kind == ProgramKind::Application),
    }
}

/// The seconds between checkpoints that the latest launch or restart to name any asked for.
pub fn latest_interval(job: &Job) -> Option<u32> {
    let starters = [dmtcp::LAUNCH, dmtcp::RESTART, mana::LAUNCH, mana::RESTART];
    let asked = job.processes().filter_map(|(_, member)| {
        let words = &member.identity.command;
        let place = words.iter().position(|word| starters.contains(&paths::base(word)))?;
        Some((member.aligned(member.identity.start), dmtcp::options::interval(&words[place + 1..])?))
    });
    asked.max().map(|(_, seconds)| seconds).filter(|&seconds| seconds > 0)
}

/// Of the processes that wrote `checkpoint`, the one that started first, and so on the node of the launch.
fn first_writer<'a>(job: &'a Job, checkpoint: &Checkpoint) -> Option<&'a Member> {
    writers(job, checkpoint).min_by_key(|member| member.aligned(member.identity.start))
}

fn writers<'a>(job: &'a Job, checkpoint: &Checkpoint) -> impl Iterator<Item = &'a Member> {
    let earlier = job.processes().filter(|(_, it)| job.moment(it, it.identity.start) <= checkpoint.start_s);
    // Of the streams that had one pid, the latest stays.
    let by_pid: FxHashMap<_, _> = earlier.map(|(_, it)| ((&*it.identity.host, it.identity.pid), it)).collect();
    checkpoint.images.iter().filter_map(move |image| by_pid.get(&(image.host.as_str(), image.pid)).copied())
}

/// On the nodes that it reaches by ssh, DMTCP runs its launcher itself.
fn is_one_launch(job: &Job, checkpoint: &Checkpoint, first: &Member) -> bool {
    let by_ssh: FxHashSet<_> =
        checkpoint.images.iter().filter(|it| it.role == Role::Sshd).map(|it| &*it.host).collect();
    let launch_of = |member| outermost(job, member, dmtcp::LAUNCH).map(|(typed, _)| typed.identity.stream);
    let launch = launch_of(first);
    writers(job, checkpoint).all(|writer| by_ssh.contains(&*writer.identity.host) || launch_of(writer) == launch)
}

/// `member`, and then those that led to it.
fn ancestors<'a>(job: &'a Job, member: &'a Member) -> impl Iterator<Item = &'a Member> {
    // The limit ends a damaged trace's cycle.
    std::iter::successors(Some(member), |member| Some(&job.members[member.predecessor?])).take(job.members.len())
}

/// The outermost of them whose command names `program`, and where it does.
fn outermost<'a>(job: &'a Job, member: &'a Member, program: &str) -> Option<(&'a Member, usize)> {
    let place_in = |member: &Member| member.identity.command.iter().position(|word| paths::base(word) == program);
    ancestors(job, member).filter_map(|it| Some((it, place_in(it)?))).last()
}

/// The outermost command that names `program` among those that led to `member`.
fn command(job: &Job, member: &Member, program: &str) -> Option<Command> {
    let (typed, place) = outermost(job, member, program)?;
    let words = &typed.identity.command;
    // A rank's own command lacks the mpirun that started it.
    (typed.identity.claimed_rank.is_none() && is_exact(words)).then(|| Command {
        wrapper: words[..place].into(),
        program: words[place].clone(),
        arguments: words[place + 1..].into(),
        within: ancestors(job, typed).skip(1).last().map(|first| first.identity.command.to_vec()),
        start_s: job.moment(typed, typed.identity.start),
    })
}

/// A long command is cut in the trace.
fn is_exact(words: &[String]) -> bool {
    words.iter().map(|word| word.len() + 1).sum::<usize>() < MAX_TEXT_BYTES - 1
        && words.iter().all(|it| text::is_utf8(it))
}

fn filters(member: &Member) -> Vec<String> {
    let lists = member.fate.remarks.iter().find_map(|remark| match remark {
        Remark::Filtered { include, exclude } => Some([("--include", include), ("--exclude", exclude)]),
        _ => None,
    });
    let patterns = lists.into_iter().flatten().flat_map(|(option, list)| list.split(':').map(move |it| [option, it]));
    patterns.filter(|[_, pattern]| !pattern.is_empty()).flatten().map(String::from).collect()
}
