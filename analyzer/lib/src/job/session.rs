//! Sees a job through from one launch or restart to its end, its stop or its failure.

use std::collections::HashMap;
use std::fs;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::select_biased;
use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::computation::Computation;
use super::folder::{bytes_in, contents};
use super::gate::News;
use super::log::Log;
use super::slurm::Stop;
use super::state::Saved;
use super::store::{Draft, Written};
use super::{Job, adopt, ending, processes, streams};
use crate::capture::stream;
use crate::capture::supervise::wait_for_any;
use crate::messages::warn;
use crate::{dmtcp, text};

const ENDED_BY_DMTCP: &str = "DMTCP has ended a process of the job";

const TICK: Duration = Duration::from_millis(50);
const READ_LOG_EVERY: Duration = Duration::from_secs(5);
/// A scheduler signals all processes within this time, and what a death sets off has happened.
const AFTERMATH: Duration = Duration::from_millis(200);
/// A job that goes on for this long after a checkpoint was not dying in it.
const PROOF_OF_LIFE: Duration = Duration::from_secs(3);
/// DMTCP loses connections that are half made, as while MPI starts. So a checkpoint waits until no process has joined for
/// a while, but not for ever: a script may start one after another.
const QUIET: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// For what a program leaves running when it ends.
const STRAGGLING: Duration = Duration::from_secs(60);
/// What other nodes read cannot be seen here, so their restart gets the time that a slow file system would take.
const SLOWEST_BYTES_PER_S: f64 = 10e6;

#[derive(Debug, PartialEq)]
pub enum End {
    Ended(u8),
    /// From outside. With the status that the command gave.
    Killed(u8),
    /// As it was told, or since an adopted job must restart to get a new folder.
    Stopped {
        is_all_saved: bool,
    },
    /// It failed, and this node of it no longer answers.
    Lost(String),
    /// Through no fault of the program's, so a restart may cure it.
    Failed(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Restarting,
    Running,
    Asking,
    Pausing,
    /// The last checkpoint is written, and the processes end.
    Leaving,
}

pub struct Session<'a> {
    job: &'a mut Job,
    computation: Computation,
    phase: Phase,
    /// When the phase began.
    since: Instant,
    /// Since when a checkpoint is due.
    due: Option<Instant>,
    /// The process whose status is the job's.
    root: Pid,
    /// The restarts on other nodes.
    remote: Vec<Pid>,
    /// The `dmtcp_command` that is under way, or to which DMTCP has agreed.
    asker: Option<Pid>,
    /// Of the root, and of whatever else has ended during a restart.
    statuses: HashMap<Pid, ExitStatus>,
    is_coordinator_dead: bool,
    processes: usize,
    most_processes: usize,
    last_join: Option<Instant>,
    last_leave: Option<Instant>,
    /// When the last checkpoint was taken or put off.
    counted_from: Instant,
    /// How long the job has run in this life, before the present phase.
    computed: Duration,
    /// The latest checkpoints, each with what that was when the job went on from it.
    resumed: Vec<(u32, Duration)>,
    draft: Option<Draft>,
    written: Option<Written>,
    /// Something is wrong that will end this life, once its aftermath is known.
    trouble: Option<(Instant, String)>,
    root_ended: Option<Instant>,
    movement: (Instant, Instant, [u64; 3]),
    patience: Duration,
    log: Log,
    /// When that was last read.
    log_read: Instant,
}

/// `from` is the checkpoint to restart from. It took `checking` to get ready for that.
pub fn live(job: &mut Job, from: Option<&Saved>, checking: Duration) -> Result<End> {
    let start = stream::now() as f64 / 1e9;
    let mut life = Session::begin(job, from)?;
    let watched = life.watch(checking);
    let Session { computation, draft, mut log, most_processes: joined, .. } = life;
    let error = log.error().cloned();
    let has_failed = match &watched {
        Watched::Over(end) => matches!(end, End::Failed(_)),
        Watched::Exited(status) => !status.success(),
    };
    let lost_node = computation.lost_node().filter(|_| has_failed);
    drop(computation);
    draft.into_iter().for_each(|draft| job.discard(draft.number));
    if let Some(node) = lost_node {
        return Ok(End::Lost(node));
    }
    Ok(match (watched, error) {
        (Watched::Over(End::Failed(cause)), Some(error)) => End::Failed(format!("{cause}\n{error}")),
        (Watched::Over(end), _) => end,
        (Watched::Exited(status), Some(error)) if !status.success() || !job.options.force => {
            End::Failed(format!("{ENDED_BY_DMTCP}\n{error}"))
        }
        (Watched::Exited(status), error) => {
            error.into_iter().for_each(warn);
            let noted = job.state.is_adopted.then(|| adopt::take_status(&job.folder)).flatten();
            // To read a long trace takes time, and the success of a lone process needs no second opinion.
            let is_plain = status.success() && (joined < 2 || job.options.force);
            match !is_plain && ending::is_by_kill(status, &job.folder.trace(), start) {
                true => End::Killed(ending::code(status)),
                false => End::Ended(noted.unwrap_or(ending::code(status))),
            }
        }
    })
}

enum Watched {
    Over(End),
    Exited(ExitStatus),
}

impl<'a> Session<'a> {
    fn begin(job: &'a mut Job, from: Option<&Saved>) -> Result<Self> {
        let last_pid = from.and_then(|saved| saved.last_pid);
        let (log, computation) = (Log::from_now(&job.folder), Computation::open(job, last_pid)?);
        let (port, now) = (computation.gate.port, Instant::now());
        job.begin_journal()?;
        job.state.is_adopted.then(|| computation.gate.make_next_last());
        let draft = job.state.is_adopted.then(|| job.draft()).transpose()?;
        let commands = match from {
            Some(saved) => {
                let images = draft.as_ref().map_or_else(|| job.folder.stray(), |it| job.folder.checkpoint(it.number));
                job.commands.restart(saved, &job.nodes, port, &images)?
            }
            None => vec![job.commands.launch(port)?],
        };
        let mut remote = commands.into_iter().map(|command| computation.start(command)).collect::<Result<Vec<_>>>()?;
        anyhow::ensure!(!remote.is_empty(), "the checkpoint has no images");
        let unseen_bytes = from.filter(|_| !job.nodes.others.is_empty()).map_or(0, |saved| saved.bytes);
        Ok(Self {
            patience: job.options.patience() + Duration::from_secs_f64(unseen_bytes as f64 / SLOWEST_BYTES_PER_S),
            job,
            computation,
            phase: if from.is_some() { Phase::Restarting } else { Phase::Running },
            since: now,
            due: None,
            root: remote.remove(0),
            remote,
            asker: None,
            statuses: HashMap::new(),
            is_coordinator_dead: false,
            processes: 0,
            most_processes: 0,
            last_join: from.is_none().then_some(now),
            last_leave: None,
            counted_from: now,
            computed: Duration::ZERO,
            resumed: Vec::from_iter(from.map(|saved| (saved.number, Duration::ZERO))),
            draft,
            written: None,
            trouble: None,
            root_ended: None,
            log,
            log_read: now,
            movement: (now, now, [0; 3]),
        })
    }

    fn watch(&mut self, checking: Duration) -> Watched {
        loop {
            let (signals, checks) = (self.job.signals.clone(), self.job.store.reports.clone());
            select_biased! {
                recv(signals) -> signal => signal.into_iter().for_each(|signal| self.hear(signal)),
                recv(self.computation.news) -> news => match news {
                    Ok(news) => self.learn(news, checking),
                    Err(_) => self.computation.news = crossbeam_channel::never(),
                },
                recv(checks) -> report => report.into_iter().for_each(|report| self.job.take(report)),
                default(TICK) => {}
            }
            if let Some(watched) = self.step() {
                return watched;
            }
        }
    }

    fn enter(&mut self, phase: Phase) {
        if self.phase == Phase::Running {
            self.computed += self.since.elapsed();
        }
        (self.phase, self.since, self.movement.0) = (phase, Instant::now(), Instant::now());
    }

    fn fail(&mut self, cause: String) {
        self.trouble.get_or_insert((Instant::now(), cause));
    }

    /// A script or a program may go on without a child that DMTCP has ended, and come to another result.
    fn read_log(&mut self) {
        self.log_read = Instant::now();
        if self.log.error().is_some() && !self.job.options.force {
            self.fail(ENDED_BY_DMTCP.into());
        }
    }

    fn hear(&mut self, signal: Signal) {
        self.job.hear(signal);
        if signal == Signal::SIGTSTP {
            self.movement.0 = Instant::now();
        }
        while let Ok(Some((pid, status))) = wait_for_any(libc::WNOHANG) {
            if self.asker == Some(pid) {
                // DMTCP refuses while a process starts, and is then asked again.
                self.asker.take_if(|_| !status.success());
            } else if pid == self.computation.coordinator.pid {
                self.is_coordinator_dead = true;
                self.fail(format!("DMTCP's coordinator ended with {status}"));
            } else if self.phase == Phase::Restarting && self.remote.contains(&pid) && !status.success() {
                self.fail(format!("the restart on another node ended with {status}"));
            } else if pid == self.root || self.phase == Phase::Restarting {
                self.statuses.insert(pid, status);
            }
        }
    }

    fn learn(&mut self, news: News, checking: Duration) {
        self.most_processes = self.most_processes.max(self.processes);
        match news {
            News::Joined(processes) if self.phase == Phase::Restarting => self.processes = processes,
            News::Joined(processes) => (self.processes, self.last_join) = (processes, Some(Instant::now())),
            News::Left(processes) => (self.processes, self.last_leave) = (processes, Some(Instant::now())),
            // DMTCP may restore it beside its own process. Under MANA the launcher gives the status.
            News::Root(pid) if !self.job.commands.is_manas() => self.root = Pid::from_raw(pid),
            News::Root(_) => {}
            News::Pausing => self.enter(Phase::Pausing),
            News::Suspended(_hold) => {
                // One that the user or the program asked for has no folder yet.
                let draft = self.draft.take().map_or_else(|| self.job.draft(), Ok);
                if let Err(cause) = draft.and_then(|draft| self.job.activate(self.draft.insert(draft))) {
                    processes::kill_all();
                    self.fail(format!("{cause:#}"));
                }
                let may_be_dying = self.last_leave.is_some_and(|time| time + 5 * AFTERMATH > self.since);
                let (input_offset, last_pid) = (streams::input_offset(), self.computation.last_pid());
                self.written = Some(Written { may_be_dying, input_offset, last_pid, ..Written::default() });
            }
            News::Written(processes) => {
                self.read_log();
                self.written.iter_mut().for_each(|written| written.processes.clone_from(&processes));
                if self.computation.gate.is_last() {
                    self.written.iter_mut().for_each(|written| written.pause = self.since.elapsed());
                    self.enter(Phase::Leaving);
                }
            }
            News::Running if self.phase == Phase::Restarting => {
                self.job.note_restart(self.since.elapsed(), checking);
                self.patience = self.job.options.patience();
                self.go_on();
            }
            News::Running if self.phase == Phase::Pausing => {
                if let Some((draft, written)) = self.draft.take().zip(self.written.take()) {
                    self.resumed.push((draft.number, self.computed));
                    self.job.check(draft, Written { pause: self.since.elapsed(), ..written }, self.trouble.is_none());
                }
                self.go_on();
            }
            // Someone else had asked for that checkpoint, just before it was made the last.
            News::Running => self.processes = 0,
            News::Broken(cause) => self.fail(cause),
        }
    }

    fn go_on(&mut self) {
        self.enter(Phase::Running);
        (self.counted_from, self.asker) = (Instant::now(), None);
    }

    fn step(&mut self) -> Option<Watched> {
        self.job.look_at_time_limit(self.phase == Phase::Running);
        let over = |end| Some(Watched::Over(end));
        if self.job.is_impatient || self.job.stop.is_some() && self.phase == Phase::Restarting {
            return over(End::Stopped { is_all_saved: self.phase == Phase::Restarting });
        }
        if self.phase == Phase::Running && self.log_read.elapsed() > READ_LOG_EVERY {
            self.read_log();
        }
        if self.phase == Phase::Leaving && self.trouble.is_none() && self.processes == 0 {
            return over(End::Stopped { is_all_saved: self.keep_last() });
        }
        let status = self.statuses.get(&self.root).copied().filter(|_| self.phase != Phase::Leaving);
        self.root_ended = status.map(|_| self.root_ended.unwrap_or_else(Instant::now));
        if let Some((time, cause)) = &self.trouble {
            return (time.elapsed() > AFTERMATH).then(|| Watched::Over(self.failure(cause.clone())));
        }
        if let Some((status, time)) = status.zip(self.root_ended) {
            return self.judge_exit(status, time.elapsed());
        }
        let is_stuck = self.phase != Phase::Running && self.is_stuck();
        match self.phase {
            Phase::Running => self.compute(),
            _ if is_stuck => {
                let what = if self.phase == Phase::Restarting { "restart" } else { "checkpoint" };
                let log = text::path(&self.job.folder.named.join(dmtcp::LOG));
                let time = text::seconds(self.patience.as_secs_f64());
                return over(self.failure(format!("DMTCP hangs in a {what}: nothing has moved for {time}; see {log}")));
            }
            Phase::Asking if self.asker.is_none() && self.since.elapsed() > TICK => self.ask(),
            _ => {}
        }
        None
    }

    fn failure(&self, cause: String) -> End {
        match self.job.stop {
            Some(_) if self.is_coordinator_dead => {
                warn("the signal went to the job's own processes too, so there is no last checkpoint")
            }
            Some(_) => warn(cause),
            None => return End::Failed(cause),
        }
        End::Stopped { is_all_saved: false }
    }

    /// For a command that ended so long `ago`.
    fn judge_exit(&self, status: ExitStatus, ago: Duration) -> Option<Watched> {
        let waits = status.success() && self.processes > 0 && self.job.stop.is_none();
        if ago < if waits { STRAGGLING } else { AFTERMATH } {
            return None;
        }
        if waits {
            warn(format_args!(
                "ending {} that the program left running",
                text::counted(self.processes as u64, "process")
            ));
        }
        Some(match self.phase {
            Phase::Restarting if !status.success() => {
                Watched::Over(self.failure(format!("the restart ended with {status}")))
            }
            Phase::Pausing if !status.success() => {
                Watched::Over(self.failure(format!("the job ended in a checkpoint, with {status}")))
            }
            _ => Watched::Exited(status),
        })
    }

    /// Asks for a checkpoint when one is due.
    fn compute(&mut self) {
        let computed = self.computed + self.since.elapsed();
        if let Some(&(number, _)) = self.resumed.iter().rfind(|(_, then)| *then + PROOF_OF_LIFE < computed) {
            self.resumed.retain(|(other, _)| *other >= number);
            self.job.trust_up_to(number);
        }
        let is_due = match self.job.stop {
            Some((Stop::Told, time)) => time.elapsed() > AFTERMATH,
            Some((Stop::Warned, _)) => true,
            None => {
                self.counted_from.elapsed().as_secs_f64() >= self.job.state.interval_s()
                    && !self.job.store.is_checking()
            }
        };
        self.due = is_due.then(|| self.due.unwrap_or_else(Instant::now));
        let is_quiet = self.last_join.is_none_or(|time| time.elapsed() > QUIET);
        if self.due.take_if(|due| is_quiet || due.elapsed() > LONGEST_DELAY).is_none() {
            return;
        }
        match self.draft.take().map_or_else(|| self.job.ensure_room().and_then(|()| self.job.draft()), Ok) {
            Ok(draft) => {
                self.draft = Some(draft);
                self.enter(Phase::Asking);
                self.ask();
            }
            Err(cause) if self.job.stop.is_some() => self.fail(format!("{cause:#}")),
            Err(cause) => {
                warn(format_args!("a checkpoint is left out, and the job goes on: {cause:#}"));
                self.counted_from = Instant::now();
            }
        }
    }

    fn ask(&mut self) {
        self.job.stop.inspect(|_| self.computation.gate.make_next_last());
        self.since = Instant::now();
        match self.computation.start(self.job.commands.ask_for_checkpoint(self.computation.gate.port)) {
            Ok(pid) => self.asker = Some(pid),
            Err(cause) => warn(format_args!("{cause:#}")),
        }
    }

    /// Returns whether the last checkpoint is sound.
    fn keep_last(&mut self) -> bool {
        let Some((draft, written)) = self.draft.take().zip(self.written.take()) else { return false };
        // A launcher outside DMTCP kills the other ranks when the first has ended, some before they rename their images.
        for (path, _) in contents(&self.job.folder.checkpoint(draft.number)) {
            let name = path.file_name().and_then(|name| dmtcp::final_path(name.to_str()?));
            name.into_iter().for_each(|name| _ = fs::rename(&path, path.with_file_name(name)));
        }
        let number = draft.number;
        self.job.check(draft, written, true);
        self.job.await_checks();
        self.job.state.find(number).is_some_and(|saved| saved.has_passed)
    }

    /// Whether no message has come, and no byte was written or read, for longer than there is patience.
    fn is_stuck(&mut self) -> bool {
        let (moved, looked, counts) = &mut self.movement;
        // A look lists folders on a shared file system, so the usual short pause gets none.
        if looked.max(moved).elapsed() < self.patience / 10 {
            return false;
        }
        let folders = self.draft.iter().map(|draft| self.job.folder.checkpoint(draft.number));
        let written = folders
            .chain([self.job.folder.path.join(ckptrace_shared::journal::FOLDER)])
            .map(|folder| bytes_in(&folder))
            .sum();
        // In a checkpoint that hangs, a thread of the job may still be polling.
        let read = if self.phase == Phase::Restarting { processes::bytes_read() } else { 0 };
        let now = [self.computation.gate.messages(), written, read];
        *looked = Instant::now();
        if std::mem::replace(counts, now) != now {
            *moved = Instant::now();
        }
        moved.elapsed() > self.patience
    }
}
