//! What `ckptrace job` records of itself in its trace: each run's command, and which checkpoints it keeps.
//!
//! A run has a file of its own, with lines of JSON: a [`Start`], then a [`Standing`] for each change.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::on_disk::Custody;

pub const DEFAULT_JOB_DIR: &str = "ckptrace-job";
pub const DEFAULT_MTBF_S: f64 = 24.0 * 3600.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    /// When the run began, in seconds since the Unix epoch.
    pub at: f64,
    /// The words between `ckptrace job` and the command, as they were typed.
    pub options: Vec<String>,
    pub command: Vec<String>,
    /// The working directory.
    pub directory: String,
    /// The job's, absolute and with no links.
    pub folder: String,
    /// The folder as the user named it, or as `job` did for a task of an array.
    pub named: String,
    pub is_stock: bool,
    /// There was no checkpoint to go on from.
    pub is_launch: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// The checkpoints that the job could go on from, the oldest first.
    pub kept: Vec<Kept>,
    /// A fixed interval. Without one, `job` chooses it for `mtbf_s`, or for the default.
    pub every_s: Option<f64>,
    pub mtbf_s: Option<f64>,
    /// The program's, once it has ended.
    pub exit_status: Option<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Kept {
    /// The name of its folder, which lies in the job's.
    pub name: String,
    /// It was synced after its last write, and verified unless the user said not to.
    pub has_passed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub start: Start,
    pub standings: Vec<Standing>,
    /// The run's supervisor still holds a lock on the record's file.
    #[serde(skip)]
    pub is_running: bool,
}

/// The runs of `ckptrace job` in a trace, in order. There is at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct Supervision {
    records: Vec<Record>,
    /// What became of each checkpoint's folder, by the run that made it. A later run may use its name again.
    fates: BTreeMap<(String, usize), (Custody, bool)>,
}

impl Supervision {
    /// `None` for a trace that is not `job`'s.
    pub fn of(mut records: Vec<Record>) -> Option<Self> {
        // Of the copies of one record, as in several shards, the longest counts.
        records.sort_by(|a, b| a.start.at.total_cmp(&b.start.at).then(b.standings.len().cmp(&a.standings.len())));
        records.dedup_by(|a, b| a.start == b.start);
        let fates = fates(&records);
        (!records.is_empty()).then_some(Self { records, fates })
    }

    /// The start of the latest run.
    pub fn start(&self) -> &Start {
        &self.records.last().expect("there is a run").start
    }

    pub fn standing(&self) -> Option<&Standing> {
        self.records.iter().rev().find_map(|record| record.standings.last())
    }

    pub fn exit_status(&self) -> Option<u8> {
        self.standing()?.exit_status
    }

    pub fn is_running(&self) -> bool {
        self.records.iter().any(|record| record.is_running)
    }

    /// A job has the speed-ups that it was launched with.
    pub fn is_stock(&self) -> bool {
        self.records.iter().rfind(|record| record.start.is_launch).is_none_or(|record| record.start.is_stock)
    }

    /// The MTBF for which `job` chooses the interval, unless that is fixed.
    pub fn own_pace(&self) -> Option<f64> {
        Some(self.standing().filter(|standing| standing.every_s.is_none())?.mtbf_s.unwrap_or(DEFAULT_MTBF_S))
    }

    /// What `job` did with the checkpoint that was begun in `folder` at this time, and whether that one passed.
    pub fn fate(&self, folder: &str, at: f64) -> Option<(Custody, bool)> {
        let run = self.records.iter().rposition(|record| record.start.at <= at)?;
        let record = &self.records[run];
        if Path::new(folder).parent() != Some(Path::new(&record.start.folder)) {
            return None;
        }
        let is_passed_over = run + 1 < self.records.len() || record.standings.iter().any(|it| it.exit_status.is_some());
        let unlisted = if is_passed_over { Custody::Dropped } else { Custody::Pending };
        Some(self.fates.get(&(folder.into(), run)).copied().unwrap_or((unlisted, false)))
    }

    /// The latest run's command, as it was typed.
    pub fn job_words(&self) -> Vec<String> {
        job_words(&self.start().options, &self.start().command)
    }

    pub fn options_to_go_on(&self) -> Vec<String> {
        let Start { options, named, .. } = self.start();
        let lacks = |option: &str| !options.iter().any(|word| word.split('=').next() == Some(option));
        // The folder of an array's task comes from a variable that the user's shell does not have.
        let dir = (lacks("--dir") && named != DEFAULT_JOB_DIR).then(|| ["--dir".to_owned(), named.clone()]);
        let retry = (self.exit_status().is_some() && lacks("--retry")).then(|| "--retry".to_owned());
        options.iter().cloned().chain(dir.into_iter().flatten()).chain(retry).collect()
    }

    /// Whether the next run could go on from the checkpoint in `folder`.
    pub fn keeps(&self, folder: &str) -> bool {
        self.standing().is_some_and(|standing| standing.kept.iter().any(|kept| path_of(self.start(), kept) == folder))
    }
}

/// The words of a command of `ckptrace job`.
pub fn job_words(options: &[String], command: &[String]) -> Vec<String> {
    [&["ckptrace".into(), "job".into()], options, &["--".into()], command].concat()
}

fn path_of(start: &Start, kept: &Kept) -> String {
    format!("{}/{}", start.folder.trim_end_matches('/'), kept.name)
}

fn fates(records: &[Record]) -> BTreeMap<(String, usize), (Custody, bool)> {
    let (mut fates, mut held) = (BTreeMap::new(), Vec::<(String, usize)>::new());
    for (run, Record { start, standings, .. }) in records.iter().enumerate() {
        for standing in standings {
            let key = |kept| {
                let path = path_of(start, kept);
                held.iter().find(|(its, _)| *its == path).cloned().unwrap_or((path, run))
            };
            let now: Vec<_> = standing.kept.iter().map(key).collect();
            // `job` lets go of the oldest when a newer one has passed, and of the newest when that is no good.
            let last_to_stay = held.iter().rposition(|key| now.contains(key));
            let has_newcomer = now.iter().any(|key| !held.contains(key));
            for (place, key) in held.iter().enumerate().filter(|(_, key)| !now.contains(key)) {
                let is_needless = Some(place) < last_to_stay || has_newcomer || standing.exit_status == Some(0);
                let custody = if is_needless { Custody::Removed } else { Custody::Dropped };
                fates.entry(key.clone()).and_modify(|fate: &mut (Custody, bool)| fate.0 = custody);
            }
            fates.extend(now.iter().cloned().zip(standing.kept.iter().map(|kept| (Custody::Kept, kept.has_passed))));
            held = now;
        }
    }
    fates
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::text;

    /// A run of `ckptrace job OPTIONS -- ./app 'a b'` in the present directory. In `kept`, a `+` marks what has passed.
    pub fn record(at: f64, folder: &str, options: &str, kept: &[&str]) -> Record {
        let one = |it: &str| Kept { name: format!("checkpoint-{}", &it[..1]), has_passed: it.ends_with('+') };
        let standing = |list: &&str| Standing {
            kept: list.split_whitespace().map(one).collect(),
            every_s: options.contains("--every").then_some(5.0),
            mtbf_s: None,
            exit_status: None,
        };
        let start = Start {
            at,
            options: shlex::split(options).unwrap(),
            command: vec!["./app".into(), "a b".into()],
            directory: text::from_path(&std::env::current_dir().unwrap()),
            folder: folder.into(),
            named: DEFAULT_JOB_DIR.into(),
            is_stock: options.contains("--stock"),
            is_launch: true,
        };
        Record { start, standings: kept.iter().map(standing).collect(), is_running: false }
    }

    #[test]
    fn each_checkpoint_has_its_fate_even_where_a_name_is_used_again() {
        let first = record(10.0, "/job", "", &["", "1", "1+", "1+ 2", "2+", "2+ 3", "2+"]);
        let second = record(20.0, "/job", "", &["2+", "2+ 4", "2+ 4+"]);
        let stale = Record { standings: Vec::new(), ..second.clone() };
        let job = Supervision::of(vec![stale, second, first]).unwrap();
        for (number, at, due) in [
            (1, 11.0, (Custody::Removed, true)),
            (2, 12.0, (Custody::Kept, true)),
            (3, 13.0, (Custody::Dropped, false)),
            (4, 14.0, (Custody::Dropped, false)),
            (4, 21.0, (Custody::Kept, true)),
            (5, 22.0, (Custody::Pending, false)),
        ] {
            assert_eq!(job.fate(&format!("/job/checkpoint-{number}"), at), Some(due), "{number} at {at}");
        }
        assert_eq!((job.fate("/job/checkpoint-1", 9.0), job.fate("/other/checkpoint-1", 11.0)), (None, None));
    }
}
