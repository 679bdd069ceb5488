//! A checkpoint's way from an empty folder to the one that is kept, and the removal of what that makes needless.

use std::collections::BTreeSet;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, Sender, select};
use nix::sys::statvfs::statvfs;

use super::folder::{Folder, bytes_in};
use super::keeper::{NewCheckpoint, Passed};
use super::state::Saved;
use super::{Job, adopt, streams};
use crate::messages::{some_of, tell, warn};
use crate::text;
use crate::undo::Journals;

/// A checkpoint that has its folder and its journal, and no images yet.
pub struct Draft {
    pub number: u32,
    journal: u64,
}

#[derive(Default)]
pub struct Written {
    /// Each with its node, unless that is this one.
    pub processes: Vec<(String, Option<String>)>,
    pub input_offset: Option<u64>,
    pub last_pid: Option<i32>,
    pub may_be_dying: bool,
    pub pause: Duration,
}

pub enum Report {
    Synced(Saved),
    Checked(u32, Duration, Result<Passed>),
}

/// The work that goes on beside the job.
pub struct Store {
    pub reports: Receiver<Report>,
    reporter: Sender<Report>,
    /// Being written or checked, and so not to be removed.
    unfinished: BTreeSet<u32>,
    checking: usize,
    removal: Option<JoinHandle<()>>,
    told_doubts: bool,
    /// That of the checkpoint to fall back on.
    first_journal: u64,
}

impl Store {
    pub fn new() -> Self {
        let (reporter, reports) = crossbeam_channel::unbounded();
        Self {
            reports,
            reporter,
            unfinished: BTreeSet::new(),
            checking: 0,
            removal: None,
            told_doubts: false,
            first_journal: 0,
        }
    }

    pub fn is_checking(&self) -> bool {
        self.checking > 0
    }

    pub fn await_removal(&mut self) {
        _ = self.removal.take().map(JoinHandle::join);
    }
}

impl Job {
    /// For the changes that follow a launch or a restart.
    pub(super) fn begin_journal(&self) -> Result<()> {
        let begin = |number| self.journals.activate(number, Folder::STRAY, self.options.max_copies);
        let cannot = || self.folder.cannot_write();
        self.journals.prepare(&streams::logs()).and_then(begin).with_context(cannot)
    }

    /// A checkpoint that fills the disk could fail the job's own writes. After its last there are none.
    pub(super) fn ensure_room(&self) -> Result<()> {
        if let Some(newest) = self.state.newest().filter(|_| self.stop.is_none()) {
            let free =
                statvfs(&self.folder.path).map_or(u64::MAX, |disk| disk.blocks_available() * disk.fragment_size());
            let (needed, left) = (text::bytes(newest.bytes), text::bytes(free));
            ensure!(free > newest.bytes + newest.bytes / 10, "it needs about {needed}, and the disk has {left} free");
        }
        Ok(())
    }

    pub(super) fn draft(&mut self) -> Result<Draft> {
        let cannot = || self.folder.cannot_write();
        let journal = self.journals.prepare(&streams::logs()).with_context(cannot)?;
        let number = self.folder.make_checkpoint(self.state.last_number).with_context(cannot)?;
        self.state.last_number = number;
        self.store.unfinished.insert(number);
        Ok(Draft { number, journal })
    }

    /// The job must stand still.
    pub(super) fn activate(&self, draft: &Draft) -> Result<()> {
        let activated = self.journals.activate(draft.journal, &Folder::name_of(draft.number), self.options.max_copies);
        activated.with_context(|| self.folder.cannot_write())
    }

    /// Starts to sync and verify it. Unless it `is_whole`, the job was in trouble when it was taken.
    pub(super) fn check(&mut self, Draft { number, journal }: Draft, written: Written, is_whole: bool) {
        self.state.note_pause(written.pause.as_secs_f64());
        if !is_whole {
            return self.discard(number);
        }
        let Written { processes, input_offset, last_pid, may_be_dying, pause } = written;
        let (folder, journals) = (self.folder.checkpoint(number), Journals::of(&self.folder.path));
        let new =
            NewCheckpoint { folder, processes: processes.len(), journals, journal, verifies: self.options.verifies() };
        let nodes = processes.into_iter().filter_map(|(process, node)| Some((process, node?))).collect();
        let (saved, reporter) = (
            Saved { number, journal, nodes, input_offset, last_pid, may_be_dying, ..Saved::default() },
            self.store.reporter.clone(),
        );
        self.store.checking += 1;
        thread::spawn(move || {
            let synced = || _ = reporter.send(Report::Synced(Saved { bytes: bytes_in(&new.folder), ..saved }));
            let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| new.check(synced)));
            let checked = checked.unwrap_or_else(|_| Err(anyhow::anyhow!("its check broke down")));
            _ = reporter.send(Report::Checked(number, pause, checked));
        });
    }

    pub(super) fn take(&mut self, report: Report) {
        let (number, pause, checked) = match report {
            Report::Synced(saved) => {
                self.state.add(saved);
                return self.tidy();
            }
            Report::Checked(number, pause, checked) => (number, pause, checked),
        };
        self.store.checking -= 1;
        let Passed { bytes, doubts } = match checked {
            Ok(passed) => passed,
            Err(cause) => {
                warn(format_args!("checkpoint {number} is dropped: {cause:#}"));
                return self.discard(number);
            }
        };
        self.store.unfinished.remove(&number);
        self.state.find(number).into_iter().for_each(|saved| (saved.has_passed, saved.bytes) = (true, bytes));
        self.state.fruitless_runs = 0;
        self.tidy();
        let (bytes, pause) = (text::bytes(bytes), text::seconds(pause.as_secs_f64()));
        let verdict = if self.options.verifies() { "sound" } else { "synced" };
        let next = self.stop.is_none().then(|| format!("; the interval is {}", text::seconds(self.state.interval_s())));
        tell(format_args!(
            "checkpoint {number} is {verdict}: {bytes}, in a pause of {pause}{}",
            next.unwrap_or_default()
        ));
        if !doubts.is_empty() && !std::mem::replace(&mut self.store.told_doubts, true) {
            warn(format_args!("a restart may not bring back all that the job holds:{}", some_of(doubts)));
        }
    }

    /// Unless the user runs out of patience.
    pub(super) fn await_checks(&mut self) {
        while self.store.is_checking() && !self.is_impatient {
            let (signals, reports) = (self.signals.clone(), self.store.reports.clone());
            select! {
                recv(signals) -> signal => signal.into_iter().for_each(|signal| self.hear(signal)),
                recv(reports) -> report => report.into_iter().for_each(|report| self.take(report)),
            }
        }
    }

    pub(super) fn discard(&mut self, number: u32) {
        self.store.unfinished.remove(&number);
        self.state.forget(number);
        self.tidy();
    }

    /// The job has gone on from that checkpoint, so neither it nor any earlier one was of a dying job.
    pub(super) fn trust_up_to(&mut self, number: u32) {
        let doubted = self.state.checkpoints.iter_mut().filter(|saved| saved.number <= number && saved.may_be_dying);
        if doubted.map(|saved| saved.may_be_dying = false).count() > 0 {
            self.tidy();
        }
    }

    /// Saves the state, and only then removes what that no longer names.
    pub(super) fn tidy(&mut self) {
        let first_journal = self.state.prune();
        if std::mem::replace(&mut self.store.first_journal, first_journal) < first_journal {
            self.failures = 0;
        }
        let is_saved = self.save().inspect_err(|cause| warn(format_args!("{cause:#}"))).is_ok();
        let stored = if is_saved { None } else { self.folder.load().ok().flatten() };
        if !is_saved && stored.is_none() {
            return;
        }
        let named = self.state.checkpoints.iter().chain(stored.iter().flat_map(|it| &it.checkpoints));
        let needed: BTreeSet<_> =
            named.map(|saved| saved.number).chain(self.store.unfinished.iter().copied()).collect();
        let needless: Vec<_> =
            self.folder.checkpoints().into_iter().filter(|number| !needed.contains(number)).collect();
        let has_outgrown_script = is_saved && self.state.is_adopted && first_journal > 0;
        let (folder, earlier) = (self.folder.clone(), self.store.removal.take());
        // To free a large file takes long, and the next checkpoint must not wait for it.
        self.store.removal = Some(thread::spawn(move || {
            _ = earlier.map(JoinHandle::join);
            // What stays is tried again after the next checkpoint.
            needless.into_iter().for_each(|number| _ = folder.remove_checkpoint(number));
            _ = is_saved.then(|| Journals::of(&folder.path).discard_before(first_journal));
            has_outgrown_script.then(|| adopt::remove_originals(&folder));
        }));
    }
}
