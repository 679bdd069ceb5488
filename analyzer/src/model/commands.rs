//! The commands with which the user launched a job under its checkpointer, and restarted it.

use ckptrace_shared::metadata::{MAX_TEXT_BYTES, Source};
use ckptrace_shared::programs::ProgramKind;
use rustc_hash::FxHashMap;

use super::job::{Job, Member};
use super::{Checkpoint, CheckpointSource, Checkpointer, State, paths};
use crate::read::Remark;
use crate::{dmtcp, mana};

/// Those of the job that took the latest checkpoint. Each is known only if the trace has all its words.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Commands {
    pub launch: Option<Command>,
    /// The latest `dmtcp_restart`.
    pub restart: Option<Command>,
    /// The options of `ckptrace run` that the trace shows, but for `-o`. `None` if it was not made by the tracer.
    pub run_options: Option<Vec<String>>,
    pub is_running: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    /// What runs the program, such as `env A=1` or `mpirun -n 2`.
    pub wrapper: Vec<String>,
    /// One of DMTCP's or MANA's.
    pub program: String,
    pub arguments: Vec<String>,
    /// The traced command that ran this one, if that is another, such as a script.
    pub within: Option<Vec<String>>,
    pub start_s: Option<f64>,
}

pub fn find(job: &Job, checkpoints: &[Checkpoint]) -> Commands {
    let latest = checkpoints.iter().rfind(|it| it.source == CheckpointSource::Dmtcp && !it.images.is_empty());
    let Some((latest, writer)) = latest.and_then(|latest| Some((latest, first_writer(job, latest)?))) else {
        return Commands::default();
    };
    let launcher = if latest.checkpointer == Checkpointer::Mana { mana::LAUNCH } else { dmtcp::LAUNCH };
    let launch = command(job, writer, launcher);
    let launched_s = launch.as_ref().and_then(|launch| launch.start_s);
    let is_restart = |member: &&Member| {
        dmtcp::is_restart(&member.identity.program)
            && member.identity.command.iter().any(dmtcp::has_image_suffix)
            && job.moment(member, member.identity.start) >= launched_s
    };
    let members = || job.processes().map(|(_, member)| member);
    Commands {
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
    let earlier = job.processes().filter(|(_, it)| job.moment(it, it.identity.start) <= checkpoint.start_s);
    // Of the streams that had one pid, the latest stays.
    let by_pid: FxHashMap<_, _> = earlier.map(|(_, it)| ((it.identity.host.as_str(), it.identity.pid), it)).collect();
    let writers = checkpoint.images.iter().filter_map(|image| by_pid.get(&(image.host.as_str(), image.pid)).copied());
    writers.min_by_key(|member| member.aligned(member.identity.start))
}

/// The outermost command that names `program` among those that led to `member`.
fn command(job: &Job, member: &Member, program: &str) -> Option<Command> {
    let ancestors = std::iter::successors(Some(member), |member| Some(&job.members[member.predecessor?]));
    // The limit ends a damaged trace's cycle.
    let ancestors: Vec<_> = ancestors.take(job.members.len()).collect();
    let place_in = |member: &Member| member.identity.command.iter().position(|word| paths::base(word) == program);
    let (depth, place) = ancestors.iter().enumerate().rev().find_map(|(depth, it)| Some((depth, place_in(it)?)))?;
    let (typed, outermost) = (ancestors[depth], ancestors.last()?);
    let words = &typed.identity.command;
    // A rank's own command lacks the mpirun that started it.
    (typed.identity.claimed_rank.is_none() && is_exact(words)).then(|| Command {
        wrapper: words[..place].into(),
        program: words[place].clone(),
        arguments: words[place + 1..].into(),
        within: (depth + 1 < ancestors.len()).then(|| outermost.identity.command.clone()),
        start_s: job.moment(typed, typed.identity.start),
    })
}

/// A long command is cut in the trace, and a byte that is not UTF-8 cannot be told from the escape that shows it.
fn is_exact(words: &[String]) -> bool {
    let is_escape = |it: &[u8]| matches!(it, [b'\\', b'x', b'8' | b'9' | b'A'..=b'F', b'0'..=b'9' | b'A'..=b'F']);
    words.iter().map(|word| word.len() + 1).sum::<usize>() < MAX_TEXT_BYTES - 1
        && !words.iter().any(|word| word.as_bytes().windows(4).any(is_escape))
}

fn filters(member: &Member) -> Vec<String> {
    let lists = member.fate.remarks.iter().find_map(|remark| match remark {
        Remark::Filtered { include, exclude } => Some([("--include", include), ("--exclude", exclude)]),
        _ => None,
    });
    let patterns = lists.into_iter().flatten().flat_map(|(option, list)| list.split(':').map(move |it| [option, it]));
    patterns.filter(|[_, pattern]| !pattern.is_empty()).flatten().map(String::from).collect()
}
