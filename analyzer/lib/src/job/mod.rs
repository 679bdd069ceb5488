//! `ckptrace job`: runs a command under DMTCP to its end, through any number of stops and crashes.
//!
//! A run takes the folder's `lock`, and `resume` chooses a checkpoint and brings the job's files back to it. Then
//! `life` sees the job through, and hears of DMTCP's steps from the `gate`. Each checkpoint goes through the `store` to
//! the `keeper`, and the `state` says which to keep. Whatever is done to the folder is done in an order that a kill can
//! cut anywhere.

mod admission;
mod adopt;
pub mod agent;
mod commands;
mod computation;
mod coordinator;
mod ending;
mod folder;
mod gate;
mod keeper;
mod lock;
mod log;
mod nodes;
mod options;
mod owner;
mod processes;
mod record;
mod resume;
mod session;
mod setup;
mod signals;
mod slurm;
mod state;
mod store;
mod streams;

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use crossbeam_channel::Receiver;
use nix::sys::signal::Signal;

use self::commands::Commands;
use self::folder::Folder;
use self::lock::Lock;
use self::nodes::Nodes;
pub use self::options::Options;
use self::record::Record;
use self::session::End;
use self::setup::{Installation, Risk};
use self::slurm::{Slurm, Stop};
use self::state::{FORMAT, State, Word};
use self::store::Store;
use crate::messages::{some_of, tell, warn};
use crate::text;
use crate::undo::Journals;

/// It was told to stop, and a sound checkpoint holds all the work.
const SAVED: u8 = 75;
/// It was stopped or killed, and some work will be done again.
const INTERRUPTED: u8 = 76;
/// In a row, with no sound checkpoint between: failures of DMTCP in one run, and runs that requeue.
const MOST_TRIES: u32 = 3;

struct Job {
    options: Options,
    folder: Folder,
    journals: Journals,
    nodes: Nodes,
    commands: Commands,
    state: State,
    store: Store,
    record: Record,
    slurm: Option<Slurm>,
    signals: Receiver<Signal>,
    /// Why the job is to stop, and since when.
    stop: Option<(Stop, Instant)>,
    /// The user will not wait for a last checkpoint.
    is_impatient: bool,
    /// Since a checkpoint last took the place of the one before.
    failures: u32,
    first_input_offset: Option<u64>,
    /// The state's running time counts up to here.
    accounted: Instant,
}

/// Returns the exit status.
pub fn run(options: Options) -> Result<u8> {
    let signals = signals::listen()?;
    let installation = Installation::find(&options.command)?;
    let nodes = Nodes::find(&options.nodes, &options.command)?;
    let folder = Folder::open(&options.dir())?;
    let _lock = Lock::take(&folder.lock(), &nodes.own)?;
    let mut state = load(&options, &folder)?;
    if let Some(status) = state.status.filter(|&status| status == 0 || !options.retry) {
        tell(format_args!(
            "the job in {} has ended already, with status {status}; {}",
            text::path(&folder.named),
            ways_on(&folder, status)
        ));
        return Ok(status);
    }
    if state.checkpoints.is_empty() {
        refuse_or_warn(setup::risks(&options.command, &installation, &nodes, &folder.path), options.force)?;
    }
    if let Some(pace) = options.pace()? {
        (state.every_s, state.mtbf_s) = pace;
    }
    (state.status, state.fruitless_runs) = (None, state.fruitless_runs + 1);
    nix::sys::prctl::set_child_subreaper(true)?;
    processes::clear_node(&folder.trace())?;
    let mut job = Job {
        commands: Commands::prepare(&options, installation, &folder, &nodes)?,
        journals: Journals::of(&folder.path),
        store: Store::new(),
        record: Record::begin(&options, &folder, &state),
        slurm: Slurm::around(),
        stop: None,
        is_impatient: false,
        failures: 0,
        first_input_offset: streams::input_offset(),
        accounted: Instant::now(),
        options,
        folder,
        nodes,
        state,
        signals,
    };
    let outcome = job.go().and_then(|end| job.conclude(end));
    job.store.await_removal();
    outcome
}

fn load(options: &Options, folder: &Folder) -> Result<State> {
    let (command, directory) =
        (options.command.iter().map(Word::from).collect(), Word::from(&std::env::current_dir()?));
    let Some(state) = folder.load()? else {
        let mut state = State { format: FORMAT, command, directory, can_start_anew: true, ..State::default() };
        adopt::adopt(folder, &mut state, options.verifies())?;
        return Ok(state);
    };
    let line: Vec<_> = state.command.iter().map(|word| text::shell_path(word.path())).collect();
    ensure!(
        (&state.command, &state.directory) == (&command, &directory),
        "{} belongs to another command; name a new folder with --dir. Its own is:\ncd {} && {}",
        text::path(&folder.named),
        text::shell_path(state.directory.path()),
        line.join(" ")
    );
    Ok(state)
}

fn refuse_or_warn(risks: Vec<Risk>, force: bool) -> Result<()> {
    let mut certain = Vec::new();
    for risk in risks {
        match risk {
            Risk::Certain(cause) if !force => certain.push(cause),
            Risk::Certain(cause) | Risk::Possible(cause) => warn(cause),
        }
    }
    ensure!(
        certain.is_empty(),
        "this job could not restart:{}\nWith --force it starts all the same.",
        some_of(certain)
    );
    Ok(())
}

fn ways_on(folder: &Folder, status: u8) -> String {
    let anew = format!("to start anew, remove {} or name another --dir", text::shell_path(&folder.named));
    if status == 0 { anew } else { format!("--retry goes on from its last checkpoint; {anew}") }
}

impl Job {
    /// Launches or restarts the job, and again for as long as only DMTCP fails.
    fn go(&mut self) -> Result<End> {
        loop {
            let began = Instant::now();
            self.store.await_removal();
            let from = resume::prepare(self)?;
            self.tidy();
            self.signals.clone().try_iter().for_each(|signal| self.hear(signal));
            if self.stop.is_some() {
                return Ok(End::Stopped { is_all_saved: from.is_some() && self.failures == 0 });
            }
            let (folder, interval) = (text::path(&self.folder.named), text::seconds(self.state.interval_s()));
            match &from {
                Some(saved) => tell(format_args!("restarting from checkpoint {} in {folder}", saved.number)),
                None => tell(format_args!("starting the job in {folder}; its first checkpoint comes after {interval}")),
            }
            let end = session::live(self, from.as_ref(), began.elapsed())?;
            if end == End::Ended(0) {
                return Ok(end);
            }
            self.await_checks();
            let is_stop = matches!(end, End::Stopped { .. });
            let dying = self.state.newest().filter(|saved| saved.may_be_dying && !is_stop).map(|saved| saved.number);
            dying.into_iter().for_each(|number| self.discard(number));
            let cause = match end {
                End::Failed(cause) => cause,
                // Only once: a program that fails by itself will do so at the same point again.
                End::Ended(status) if dying.is_some() && self.failures == 0 => {
                    format!("the job ended with status {status} just after a checkpoint")
                }
                End::Stopped { is_all_saved: true } if self.stop.is_none() => continue,
                End::Stopped { .. } if self.stop.is_none() => "the job has no new checkpoint".into(),
                end => return Ok(end),
            };
            self.failures += 1;
            if self.failures == MOST_TRIES {
                let trace = text::shell_path(&self.folder.named.join("trace"));
                bail!(
                    "{cause}\nGiving up after {MOST_TRIES} failures in a row. The checkpoints stay; see: ckptrace report {trace}"
                );
            }
            warn(cause);
        }
    }

    fn conclude(&mut self, end: End) -> Result<u8> {
        let way_on = self
            .state
            .newest()
            .map_or("starts it anew".into(), |saved| format!("goes on from checkpoint {}", saved.number));
        let (status, words) = match end {
            End::Ended(0) => (0, "the program has ended".into()),
            End::Ended(status) => {
                (status, format!("the program has ended with status {status}; {}", ways_on(&self.folder, status)))
            }
            End::Killed(status) => {
                (INTERRUPTED, format!("the job was killed, and gave status {status}; the same line {way_on}"))
            }
            End::Lost(ref node) => {
                self.stop.get_or_insert((Stop::Warned, Instant::now()));
                (INTERRUPTED, format!("{node} is out of reach; the same line {way_on}"))
            }
            End::Stopped { is_all_saved: true } => {
                (SAVED, format!("stopped with all work saved; the same line {way_on}"))
            }
            End::Stopped { .. } | End::Failed(_) => (INTERRUPTED, format!("stopped; the same line {way_on}")),
        };
        self.state.status = matches!(end, End::Ended(_)).then_some(status);
        if let Err(cause) = self.save() {
            warn(format_args!("{cause:#}"));
        } else if end == End::Ended(0) {
            self.store.await_removal();
            _ = self.journals.discard_before(u64::MAX);
        }
        let trace = text::shell_path(&self.folder.named.join("trace"));
        tell(format_args!("{words}\n{}\nnext: ckptrace report {trace}", self.state.costs));
        if self.state.status.is_none() {
            self.requeue();
        }
        Ok(status)
    }

    fn requeue(&mut self) {
        let Some((slurm, (stop, _))) = self.slurm.as_ref().zip(self.stop).filter(|_| !self.options.no_requeue) else {
            return;
        };
        let requeued = slurm.calls_for_requeue(stop).and_then(|is_due| {
            let runs = self.state.fruitless_runs;
            ensure!(
                !is_due || runs < MOST_TRIES,
                "{runs} runs in a row have made no checkpoint; give it more time, or a shorter --every"
            );
            if is_due {
                // Slurm ends this process for it.
                self.store.await_removal();
                tell(format_args!("requeueing job {}", slurm.id));
                slurm.requeue()?;
            }
            Ok(())
        });
        if let Err(cause) = requeued {
            warn(format_args!("the job is not requeued: {cause:#}"));
        }
    }

    fn hear(&mut self, signal: Signal) {
        let Some(stop) = signals::stop_of(signal) else { return };
        self.is_impatient |= signal == Signal::SIGQUIT || signal == Signal::SIGINT && self.stop.is_some();
        if self.stop.is_none() && !self.is_impatient {
            let hint = if signal == Signal::SIGINT { "; a second Ctrl-C does not wait for that" } else { "" };
            tell(format_args!("stopping on {signal}, with a last checkpoint{hint}"));
        }
        self.stop.get_or_insert((stop, Instant::now()));
    }

    /// Stops the job by itself when its time is nearly up. Slurm is asked only while the job `is_computing`.
    fn look_at_time_limit(&mut self, is_computing: bool) {
        let Some(slurm) = self.slurm.as_mut().filter(|_| is_computing && self.stop.is_none()) else { return };
        if let Some(left) = slurm.is_time_short(self.state.pause_s()) {
            tell(format_args!(
                "stopping with a last checkpoint, since the job's time is up in {}",
                text::seconds(left)
            ));
            self.stop = Some((Stop::Warned, Instant::now()));
        }
    }

    fn note_restart(&mut self, restart: Duration, checking: Duration) {
        self.state.costs.restarts += 1;
        self.state.costs.restarting_s += (restart + checking).as_secs_f64();
        let [restart, checking] = [restart, checking].map(|time| text::seconds(time.as_secs_f64()));
        tell(format_args!("restarted in {restart}, after {checking} of checks"));
    }

    fn save(&mut self) -> Result<()> {
        self.state.costs.running_s += std::mem::replace(&mut self.accounted, Instant::now()).elapsed().as_secs_f64();
        self.folder.save(&self.state).inspect(|()| self.record.note(&self.state))
    }
}
