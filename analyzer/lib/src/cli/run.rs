//! `ckptrace run`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::Result;
use ckptrace_shared::metadata::{Ending, MAX_TEXT_BYTES, Note, Process, Source};
use ckptrace_shared::settings;
use ckptrace_shared::witness::{Counters, Reading};

use super::causes;
use crate::capture::collect::{Collected, Listing, collect};
use crate::capture::environment::{self, Options, variable};
use crate::capture::several_nodes::{self, Plan, Plugin};
use crate::capture::supervise::{Supervisor, exit_as};
use crate::capture::target::{self, Obstacle};
use crate::capture::{inherited, stragglers, stream};
use crate::messages::{some_of, tell, warn};
use crate::model::{self};
use crate::read::Census;
use crate::view::restart_outcome;
use crate::{private, text};

/// A command that ran longer did not fail for its restart, and its end is not held up by a look at the trace.
const LONGEST_RESTART: Duration = Duration::from_secs(1800);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// Refuse to start without the cures with which a DMTCP job of several nodes restarts
    #[arg(long)]
    several_nodes: bool,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    let rank = args.options.own_rank().filter(|_| !target::starts_a_job(&args.command[0]));
    let warn_once = |message: &str| {
        if rank.is_none_or(is_first_on_node) {
            warn(message);
        }
    };
    let for_nodes = prepare_for_nodes(&mut args, &warn_once)?;
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    let mut setup = match args.options.prepare() {
        Ok(setup) => setup,
        Err(cause) => {
            warn_once(&format!("the command runs untraced: {cause:#}"));
            environment::set_for(&mut command, &for_nodes);
            return Ok(become_command(command));
        }
    };
    setup.library.warning.as_deref().map(warn_once);
    setup.variables.extend(std::env::current_exe().map(|ckptrace| (settings::OBSERVER, ckptrace.into())));
    setup.variables.extend(for_nodes);
    setup.variables.extend(environment::lineage_of_shell().filter(|_| rank.is_none()));
    setup.pass_on(&mut command);

    let untraceable = target::application(&args.command).and_then(|program| Some((Obstacle::of(&program)?, program)));
    if let Some((obstacle, program)) = &untraceable {
        let (reason, cure) = (obstacle.reason(), obstacle.cure());
        warn_once(&format!("{} is {reason}, so its own I/O is not traced; {cure}", text::path(program)));
    }
    let job = Job { args: &args, dir: setup.dir, untraceable, start: stream::now() };
    if rank.is_some() || target::is_under_dmtcp() {
        job.record(std::process::id(), Ending::Exec, false, None);
        return Ok(become_command(command));
    }
    job.supervise(command)
}

/// Returns the variables that load the plugin, wherever it may be needed. A job that is refused has lost nothing yet.
fn prepare_for_nodes(args: &mut Args, warn_once: &dyn Fn(&str)) -> Result<Vec<(&'static str, OsString)>> {
    let warning = match Plan::of(&args.command, args.several_nodes)? {
        Plan::LeaveOut => None,
        Plan::Warn(warning) => Some(warning),
        Plan::Load => match Plugin::place(&args.options.dir()) {
            Ok(plugin) => {
                // The tracer lies beside it, and has the same warning.
                plugin.0.warning.as_deref().filter(|_| args.several_nodes).map(warn_once);
                plugin.add_to(&mut args.command);
                return Ok(plugin.variables(&args.command, args.several_nodes));
            }
            Err(cause) if args.several_nodes => return Err(cause),
            Err(cause) => several_nodes::risk(&args.command, &format!("{cause:#}")),
        },
    };
    warning.as_deref().map(warn_once);
    Ok(Vec::new())
}

/// One rank on each node speaks for the others, which meet the same trouble.
fn is_first_on_node(rank: u32) -> bool {
    let on_node = ["MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"].into_iter().find_map(variable);
    on_node.map_or(rank == 0, |index| index == "0")
}

/// Returns only if the command cannot be run.
fn become_command(mut command: Command) -> ExitCode {
    inherited::pass_on(&mut command);
    let cause = command.exec();
    cannot_run(command.get_program(), &cause)
}

/// The status is the one that a shell would give.
pub fn cannot_run(program: &OsStr, cause: &io::Error) -> ExitCode {
    tell(format_args!("error: cannot run {}: {cause}", text::path(Path::new(program))));
    ExitCode::from(if cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}

struct Job<'a> {
    args: &'a Args,
    dir: PathBuf,
    untraceable: Option<(Obstacle, PathBuf)>,
    start: u64,
}

impl Job<'_> {
    fn supervise(&self, mut command: Command) -> Result<ExitCode> {
        let earlier = Listing::of(&self.dir).unwrap_or_default();
        earlier.forget_warnings();
        let bystanders = stragglers::Bystanders::now();
        let supervisor = Supervisor::new()?;
        let child = match supervisor.spawn(&mut command) {
            Ok(child) => child,
            Err(cause) => return Ok(cannot_run(command.get_program(), &cause)),
        };
        let pid = child.id();
        let began = Instant::now();
        let (status, counters) = supervisor.wait(child)?;
        let was_stopped = matches!(status.signal(), Some(libc::SIGHUP | libc::SIGINT | libc::SIGKILL | libc::SIGTERM));
        let may_be_failed_restart = began.elapsed() < LONGEST_RESTART && !was_stopped;
        // A limit on file size must not turn the command's status into ours.
        inherited::set_ignored(libc::SIGXFSZ, true);
        stragglers::wait(&supervisor, &self.dir, &earlier, &bystanders);

        // The job may have deleted it. If it cannot be made again, whatever writes there next says so.
        let was_removed = !self.dir.exists();
        _ = private::create_dir_all(&self.dir);
        let list = || Listing::of(&self.dir).unwrap_or_default().without_leftovers_of(&earlier);
        let collected = collect(&list());
        // A file that was made anew for a ring tells of the removal already.
        let was_removed = was_removed && collected.recovered + collected.running == 0;
        // A ring that could not be moved may hold the exit, and the disk has no room for more.
        let has_ended_unseen = || collected.failures.is_empty() && list().lacks_exit_of(pid, &earlier);
        let counters = counters.filter(|_| self.untraceable.is_some() || has_ended_unseen());
        self.record(pid, stream::ending_of(status), was_removed, counters);
        if self.args.quiet && !may_be_failed_restart {
            return Ok(exit_as(status));
        }
        let census = list().census_since(&earlier);
        if may_be_failed_restart && census.has_restart && (census.has_failure || !status.success()) {
            // To verify large images takes long.
            supervisor.retire();
            self.explain_restart();
        }
        if !self.args.quiet {
            self.summarize(status, census, &collected);
        }
        Ok(exit_as(status))
    }

    /// Says why the trace's last restart went wrong, if it did and `verify` can tell.
    fn explain_restart(&self) {
        let Ok(mut report) = model::analyze(&[&self.dir], &model::Options::default()) else { return };
        report.restarts.retain(|restart| restart.source.traits().has_images());
        report.restarts.drain(..report.restarts.len().saturating_sub(1));
        causes::add_to(&mut report);
        if let Some(restart) = report.restarts.last().filter(|restart| !restart.causes.is_empty()) {
            let (outcome, causes) = (restart_outcome(restart), some_of(restart.causes.iter().cloned()));
            tell(format_args!("the restart went wrong: {outcome}. `ckptrace verify` finds:{causes}"));
        }
    }

    /// Records what no tracer can: that it was kept out, how its process was killed, that its files are gone, or the
    /// kernel's `counters` for a process that ended out of its sight.
    fn record(&self, pid: u32, ending: Ending, was_removed: bool, counters: Option<Counters>) {
        if self.untraceable.is_none()
            && !was_removed
            && counters.is_none()
            && matches!(ending, Ending::Exit(0) | Ending::Exec)
        {
            return;
        }
        let process = Process { source: Source::Runner, pid, ..Process::default() };
        let written = stream::begin(&self.dir, process, &self.args.command, self.start).and_then(|mut writer| {
            if let Some((obstacle, program)) = &self.untraceable {
                let program = program.as_os_str().as_bytes();
                let program = &program[..program.len().min(MAX_TEXT_BYTES)];
                writer.note(&Note::Untraceable { program, reason: obstacle.reason().as_bytes() });
            }
            if was_removed {
                writer.note(&Note::Removed);
            }
            if let Some(now) = counters {
                writer.witness(&Reading { now, parent: std::process::id(), ..Reading::default() }, stream::now());
            }
            writer.finish(ending, stream::now())
        });
        if let Err(cause) = written {
            warn(format_args!("cannot write in {}: {cause}", text::path(&self.dir)));
        }
    }

    fn summarize(&self, status: ExitStatus, census: Census, collected: &Collected) {
        let mut summary = format!("traced {}", text::counted(census.processes, "process"));
        if census.running_processes > 0 {
            summary += &format!(", {} still running", text::count(census.running_processes));
        }
        if census.lost_events > 0 {
            summary += &format!("; lost {}", text::counted(census.lost_events, "event"));
        }
        if census.incomplete_processes > 0 {
            summary += &format!("; {}", text::counted(census.incomplete_processes, "incomplete process"));
        }
        if !collected.failures.is_empty() {
            let rings = text::counted(collected.failures.len() as u64, "ring");
            summary += &format!("; {rings} could not be moved into the trace, and `ckptrace collect` tries again");
        }
        if !status.success() {
            summary += &format!("; the command ended with {status}");
        }
        tell(format_args!(
            "{summary}; next: ckptrace report {}",
            text::shell_word(&text::path(&self.args.options.dir()))
        ));
    }
}
