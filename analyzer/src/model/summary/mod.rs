//! Reduces one stream to a summary, whose size follows the files that it used and not its events.
//!
//! A summary needs nothing from other streams, so any thread or machine can make it.

mod activity;
mod dmtcp;
mod effort;
mod growing;
mod packed;
mod passes;
mod past;
mod shelf;
mod steps;
mod tally;
mod usage;
mod uses;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::Range;

use ckptrace_shared::event::{Layer, Op};
use serde::{Deserialize, Serialize};

pub use activity::Activity;
pub use dmtcp::{Channel, Dmtcp, Episode, ImageWrite, Label};
use dmtcp::{Follower, Target};
pub use effort::Effort;
pub use growing::Growing;
pub use packed::FileUse;
pub use passes::{Cut, Pass, Passes, Rename, Sequel};
pub use past::{OpenBatch, Past, Step};
pub use steps::Steps;
pub use tally::{Request, Sampler, Tally, Transfer};
pub use usage::{Both, Calls, LayerUse, READ, Span, Usage, WRITE};
pub use uses::Uses;

use super::FileClass;
use crate::checkpoint_files::CheckpointFiles;
use crate::read::{Call, Fate, Identity, Names, SharedPath, Stream, Time};

#[derive(Clone, Debug)]
pub struct Settings {
    /// Nanoseconds of idle time that end a burst.
    pub gap: Time,
    /// Requests to keep as samples, for each file or image.
    pub sample_room: usize,
    /// Only calls that start in this span count toward files.
    pub window: Range<Time>,
    pub checkpoint_files: CheckpointFiles,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub identity: Identity,
    pub fate: Fate,
    /// In the order of their beginnings.
    pub uses: Vec<FileUse>,
    pub name_changes: Vec<NameChange>,
    /// The uses and changes that are in neither list.
    #[serde(default)]
    pub past: Past,
    /// The program of a last `exec` that did not fail.
    pub exec: Option<String>,
    /// Each spawned child's pid, as the program saw it, and its program.
    pub spawns: Vec<(i64, String)>,
    pub called_mpi: bool,
    pub last_tick: u64,
    /// The `aux` of its `unseen` marks that concern no file.
    pub unseen: BTreeSet<u64>,
    /// The `aux` and the path of those that do.
    #[serde(default)]
    pub unseen_in: BTreeSet<(u64, String)>,
    pub dmtcp: Dmtcp,
    /// Empty unless it was told the application's checkpoint files.
    #[serde(default)]
    pub passes: Passes,
    /// The first shards lack it, and the counts of misaligned and repeated requests.
    #[serde(default)]
    pub effort: Option<Effort>,
    #[serde(skip)]
    pub activity: Activity,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NameChange {
    pub time: Time,
    pub from: SharedPath,
    /// `None` for a deletion.
    pub to: Option<SharedPath>,
    pub exchange: bool,
}

impl Summary {
    /// `progress` hears of the bytes of the stream as they are read.
    pub fn of(stream: Stream, mut settings: Settings, progress: &dyn Fn(u64)) -> Self {
        let identity = stream.identity.clone();
        if !identity.has_starts() {
            (settings.gap, settings.sample_room) = (Time::MAX, 0);
        }
        let mut reducer = Reducer::new(&identity, settings);
        let Ok((fate, names)) = stream.read(progress, |call, names| {
            reducer.add(call, names);
            Ok::<_, Infallible>(())
        });
        reducer.finish(identity, fate, &names)
    }

    /// Each path that it mapped, once.
    pub fn mapped_paths(&self) -> BTreeSet<&str> {
        let kept = self.uses.iter().filter(|file| file.usage.gist().is_mapped).flat_map(|file| &file.path);
        kept.chain(&self.past.mapped).map(SharedPath::as_str).collect()
    }
}

/// Most of a summary's lists hold one item, and a large job has millions of them.
#[inline(always)]
fn push_sparingly<T>(list: &mut Vec<T>, item: T) {
    if list.is_empty() {
        list.reserve_exact(1);
    }
    list.push(item);
}

struct Reducer {
    settings: Settings,
    follower: Follower,
    passes: passes::Follower,
    effort: Effort,
    activity: Activity,
    uses: Uses,
    past: Past,
    life: Life,
}

/// The calls whose names are looked up at the end, since a name may follow its first use.
#[derive(Default)]
struct Life {
    exec: Option<u64>,
    spawns: Vec<(i64, u64)>,
    called_mpi: bool,
    moved_data: bool,
    last_tick: u64,
    /// The `aux` and the file of each mark.
    unseen: BTreeSet<(u64, u64)>,
}

impl Reducer {
    fn new(identity: &Identity, settings: Settings) -> Self {
        let follower = Follower::new(identity, settings.sample_room);
        let (passes, effort, activity, uses, past, life) = Default::default();
        Self { settings, follower, passes, effort, activity, uses, past, life }
    }

    #[inline]
    fn add(&mut self, call: &Call, names: &Names) {
        let event = &call.event;
        self.life.last_tick = self.life.last_tick.max(call.context.tick);
        let moves_data = event.op.direction().is_some();
        if !moves_data {
            self.note(call);
        }
        if self.uses.needs_sweep() {
            self.past.add(self.uses.sweep(names));
        }
        let Some(place) = self.uses.follow(call, names) else { return };
        if self.settings.window.contains(&call.start()) {
            self.count(place, call);
        }
        if !self.settings.checkpoint_files.is_empty() && !self.follower.is_in_pause(call) {
            self.passes.add(call, names, &self.settings);
        }
        if event.op == Op::Seek {
            self.follower.seek(|| self.uses.present_path(place, names));
        }
        let (file, interest) = self.uses.at(place);
        if let Some(interest) = interest.filter(|&interest| self.follower.wants(interest, call))
            && event.op.layer() == Layer::Posix
        {
            let target = Target { interest, path: file.path.as_deref().unwrap_or_default(), since: file.since };
            self.follower.call(call, &target, !self.life.moved_data);
        }
        self.life.moved_data |= moves_data;
    }

    #[inline]
    fn count(&mut self, place: usize, call: &Call) {
        let (class, op) = (self.uses.class(place), call.event.op);
        let is_dmtcps = class == Some(FileClass::Data) && self.follower.makes(call);
        self.uses.count(place, call, &self.settings, !is_dmtcps);
        if op.layer() != Layer::Posix || class.is_none_or(|class| class == FileClass::System) {
            return;
        }
        if class == Some(FileClass::Data) && !is_dmtcps {
            self.effort.add(call);
        }
        if self.settings.sample_room > 0 && op.direction().is_some() {
            self.activity.add(call, self.settings.sample_room);
        }
    }

    /// Takes a call that moves no data.
    fn note(&mut self, call: &Call) {
        let (event, life) = (&call.event, &mut self.life);
        let succeeded = event.result >= 0;
        match event.op {
            Op::Exec => life.exec = succeeded.then_some(event.file),
            Op::Spawn if succeeded => life.spawns.push((event.result, event.file)),
            Op::MpiInit => life.called_mpi = true,
            Op::Unseen => _ = life.unseen.insert((event.aux, event.file)),
            op if op.layer() == Layer::Mark => self.follower.mark(call),
            _ => {}
        }
        if event.op == Op::Resume {
            self.uses.interrupt();
        }
    }

    fn finish(self, identity: Identity, fate: Fate, names: &Names) -> Summary {
        let (uses, name_changes) = self.uses.finish(names);
        let path = |key: u64| names.get(&key).map(|name| name.path.to_string());
        let Life { exec, spawns, called_mpi, last_tick, unseen, .. } = self.life;
        Summary {
            identity,
            fate,
            uses,
            name_changes,
            past: self.past,
            exec: exec.map(|key| path(key).unwrap_or_default()),
            spawns: spawns.into_iter().map(|(pid, key)| (pid, path(key).unwrap_or_default())).collect(),
            called_mpi,
            last_tick,
            unseen: unseen.iter().filter(|&&(_, key)| path(key).is_none()).map(|&(way, _)| way).collect(),
            unseen_in: unseen.iter().filter_map(|&(way, key)| Some((way, path(key)?))).collect(),
            dmtcp: self.follower.found,
            passes: self.passes.so_far(),
            effort: Some(self.effort),
            activity: self.activity,
        }
    }
}
