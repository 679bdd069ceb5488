//! What a job's folder remembers from one run to the next, and which checkpoints it keeps.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::advice::FailureModel;
use crate::model::DEFAULT_MTBF_S;
use crate::text;

/// Grows when an earlier release could not go on from the folder.
pub const FORMAT: u32 = 1;

/// Until a pause is measured. It also shows within a minute whether the job can be checkpointed at all.
const FIRST_INTERVAL_S: f64 = 60.0;
const SHORTEST_INTERVAL_S: f64 = 1.0;
/// The interval follows their median, so that one slow moment of the file system does not set it.
const PAUSES_KEPT: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub format: u32,
    pub command: Vec<Word>,
    /// Where the command was started.
    pub directory: Word,
    pub every_s: Option<f64>,
    pub mtbf_s: Option<f64>,
    /// Its processes were launched by the batch script of an earlier release. They keep no journal, and write every
    /// checkpoint to the folder that their restart was given.
    pub is_adopted: bool,
    /// The oldest first.
    pub checkpoints: Vec<Saved>,
    /// The journals reach back to the launch, so the job can start anew.
    pub can_start_anew: bool,
    pub last_number: u32,
    pub pauses_s: Vec<f64>,
    pub costs: Costs,
    /// Runs that have begun since a checkpoint last passed.
    pub fruitless_runs: u32,
    /// The status with which the program ended.
    pub status: Option<u8>,
}

/// An argument or a path, which need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Word {
    Text(String),
    Bytes(Vec<u8>),
}

impl Default for Word {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl<T: AsRef<OsStr> + ?Sized> From<&T> for Word {
    fn from(word: &T) -> Self {
        String::from_utf8(word.as_ref().as_encoded_bytes().into())
            .map_or_else(|it| Self::Bytes(it.into_bytes()), Self::Text)
    }
}

impl Word {
    pub fn path(&self) -> &Path {
        let bytes = match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        };
        Path::new(OsStr::from_bytes(bytes))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub number: u32,
    /// The first journal of the changes since.
    pub journal: u64,
    /// The node of each process that was not on the supervisor's, by DMTCP's name for the process.
    pub nodes: BTreeMap<String, String>,
    /// How far the job had read its standard input, if that was a file.
    pub input_offset: Option<u64>,
    /// The last that DMTCP had given to a process.
    pub last_pid: Option<i32>,
    pub bytes: u64,
    /// It is synced, and has passed `verify`.
    pub has_passed: bool,
    /// A process had just left. If that was killed, the checkpoint holds a dying job, and no image shows it. The doubt
    /// ends when the job has gone on from there for a while.
    pub may_be_dying: bool,
}

/// Over all runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    pub running_s: f64,
    pub checkpoints: u64,
    pub paused_s: f64,
    pub restarts: u64,
    pub restarting_s: f64,
}

impl fmt::Display for Costs {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let cost = |count: u64, noun: &str, seconds: f64| match count {
            0 => format!("no {noun}"),
            _ => {
                let share = text::percent(seconds / self.running_s.max(seconds));
                format!("{} ({}, {share})", text::counted(count, noun), text::seconds(seconds))
            }
        };
        let checkpoints = cost(self.checkpoints, "checkpoint", self.paused_s);
        let restarts = cost(self.restarts, "restart", self.restarting_s);
        write!(out, "It has run for {}, with {checkpoints} and {restarts}.", text::seconds(self.running_s))
    }
}

impl State {
    pub fn newest(&self) -> Option<&Saved> {
        self.checkpoints.last()
    }

    pub fn find(&mut self, number: u32) -> Option<&mut Saved> {
        self.checkpoints.iter_mut().find(|saved| saved.number == number)
    }

    pub fn add(&mut self, saved: Saved) {
        let place = self.checkpoints.partition_point(|older| older.number < saved.number);
        self.checkpoints.insert(place, saved);
    }

    pub fn forget(&mut self, number: u32) {
        self.checkpoints.retain(|saved| saved.number != number);
    }

    /// Forgets the checkpoints that a trusted newer one has made needless. Returns the first journal that is needed.
    pub fn prune(&mut self) -> u64 {
        if let Some(trusted) = self.checkpoints.iter().rposition(|saved| saved.has_passed && !saved.may_be_dying) {
            self.checkpoints.drain(..trusted);
            self.can_start_anew = false;
        }
        self.checkpoints.first().filter(|_| !self.can_start_anew).map_or(0, |oldest| oldest.journal)
    }

    pub fn note_pause(&mut self, seconds: f64) {
        self.costs.checkpoints += 1;
        self.costs.paused_s += seconds;
        self.pauses_s.push(seconds);
        self.pauses_s.drain(..self.pauses_s.len().saturating_sub(PAUSES_KEPT));
    }

    pub fn pause_s(&self) -> Option<f64> {
        let mut sorted = self.pauses_s.clone();
        sorted.sort_by(f64::total_cmp);
        sorted.get(sorted.len() / 2).copied()
    }

    /// How long the job computes between two checkpoints.
    pub fn interval_s(&self) -> f64 {
        let mtbf_s = self.mtbf_s.unwrap_or(DEFAULT_MTBF_S);
        let daly = |cost_s| FailureModel { cost_s, mtbf_s, restart_s: 0.0 }.daly().max(SHORTEST_INTERVAL_S);
        self.every_s.unwrap_or_else(|| self.pause_s().map_or_else(|| daly(1.0).min(FIRST_INTERVAL_S), daly))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_follows_the_usual_pause() {
        let mut state = State::default();
        assert_eq!(state.interval_s(), 60.0);
        [50.0, 50.0, 50.0, 2.0, 2.0, 900.0, 2.0, 2.0].into_iter().for_each(|pause| state.note_pause(pause));
        assert_eq!(state.interval_s().round(), 587.0);
        state.mtbf_s = Some(3600.0);
        assert_eq!(state.interval_s().round(), 119.0);
        state.every_s = Some(7.0);
        assert_eq!(state.interval_s(), 7.0);
    }

    #[test]
    fn a_way_back_is_always_kept_with_its_journals() {
        for seed in 0..500 {
            let (mut random, mut state) =
                (fastrand::Rng::with_seed(seed), State { can_start_anew: true, ..State::default() });
            let mut newest_trusted = None;
            for step in 1..40 {
                let number = random.u32(1..=step);
                match (random.u8(..4), state.find(number)) {
                    (0, Some(saved)) => saved.has_passed = true,
                    (1, Some(saved)) => saved.may_be_dying = false,
                    (2, Some(saved)) if !saved.has_passed || saved.may_be_dying => state.forget(number),
                    _ => state.add(Saved {
                        number: step,
                        journal: step.into(),
                        may_be_dying: random.bool(),
                        ..Saved::default()
                    }),
                }
                let trusted = state.checkpoints.iter().filter(|it| it.has_passed && !it.may_be_dying);
                newest_trusted = trusted.map(|it| it.number).max().max(newest_trusted);
                let (newest, first_journal) = (state.newest().cloned(), state.prune());
                assert_eq!(state.newest(), newest.as_ref(), "{seed}");
                assert_eq!(first_journal, newest_trusted.map_or(0, u64::from), "{seed}");
                assert_eq!(state.can_start_anew, newest_trusted.is_none(), "{seed}");
                assert!(newest_trusted.is_none_or(|number| state.checkpoints[0].number == number), "{seed}");
            }
        }
    }

    #[test]
    fn any_word_comes_back_as_it_was() {
        for bytes in [&b"plain"[..], b"", b"\xff\n"] {
            let word = Word::from(OsStr::from_bytes(bytes));
            let back: Word = serde_json::from_str(&serde_json::to_string(&word).unwrap()).unwrap();
            assert_eq!(back.path().as_os_str().as_encoded_bytes(), bytes);
        }
    }
}
