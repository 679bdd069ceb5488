//! Reduces one stream to a summary, whose size follows the files that it used and not its events.
//!
//! A summary needs nothing from other streams, so any thread or machine can make it.

mod dmtcp;
mod steps;
mod tally;
mod usage;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::Range;

use ckptrace_shared::event::{FileKind, Layer, NO_FILE, Op};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use dmtcp::{Channel, Dmtcp, Episode, ImageWrite, Label};
use dmtcp::{Follower, Interest, Target};
pub use steps::Steps;
pub use tally::{Request, Sampler, Tally, Transfer};
pub use usage::{Both, Calls, FileUse, LayerUse, READ, Span, WRITE};

use crate::read::{Call, Fate, Identity, Names, Stream, Time};

#[derive(Clone, Debug)]
pub struct Settings {
    /// Nanoseconds of idle time that end a burst.
    pub gap: Time,
    /// Requests to keep as samples, for each file or image.
    pub sample_room: usize,
    /// Only calls that start in this span count toward files.
    pub window: Range<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub identity: Identity,
    pub fate: Fate,
    /// In the order of their beginnings.
    pub uses: Vec<FileUse>,
    pub name_changes: Vec<NameChange>,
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
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NameChange {
    pub time: Time,
    pub from: String,
    /// `None` for a deletion.
    pub to: Option<String>,
    pub exchange: bool,
}

impl Summary {
    /// `progress` hears of the bytes of the stream as they are read.
    pub fn of(stream: Stream, mut settings: Settings, progress: &dyn Fn(u64)) -> Self {
        let identity = stream.identity.clone();
        if !identity.has_starts() {
            (settings.gap, settings.sample_room) = (Time::MAX, 0);
        }
        let follower = Follower::new(&identity, settings.sample_room);
        let mut reducer = Reducer { settings, follower, files: Files::default(), life: Life::default() };
        let Ok((fate, names)) = stream.read(progress, |call, names| {
            reducer.add(call, names);
            Ok::<_, Infallible>(())
        });
        reducer.finish(identity, fate, &names)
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
    files: Files,
    life: Life,
}

#[derive(Default)]
struct Files {
    uses: Vec<FileUse>,
    /// For each use; `None` until its name is known.
    interests: Vec<Option<Interest>>,
    /// The latest use of each key.
    places: FxHashMap<u64, usize>,
    last: (u64, usize),
    /// When this process last renamed or deleted each path, by the path's key.
    changed: FxHashMap<u64, Time>,
}

/// The calls whose names are looked up at the end, since a name may follow its first use.
#[derive(Default)]
struct Life {
    name_changes: Vec<Call>,
    exec: Option<u64>,
    spawns: Vec<(i64, u64)>,
    called_mpi: bool,
    moved_data: bool,
    last_tick: u64,
    /// The `aux` and the file of each mark.
    unseen: BTreeSet<(u64, u64)>,
}

impl Reducer {
    #[inline]
    fn add(&mut self, call: &Call, names: &Names) {
        let event = &call.event;
        self.life.last_tick = self.life.last_tick.max(call.context.tick);
        let moves_data = event.op.direction().is_some();
        if (!moves_data && !self.note(call)) || event.file == NO_FILE {
            return;
        }
        let place = self.files.place(call, names);
        let file = &mut self.files.uses[place];
        if self.settings.window.contains(&call.start()) {
            file.add(call, &self.settings);
        }
        if let Some(interest) = self.files.interests[place].filter(|&interest| interest != Interest::None)
            && event.op.layer() == Layer::Posix
        {
            let target = Target { interest, path: file.path.as_deref().unwrap_or_default(), since: file.since };
            self.follower.call(call, &target, !self.life.moved_data);
        }
        self.life.moved_data |= moves_data;
    }

    /// Takes a call that moves no data, and says whether it is a use of its file.
    fn note(&mut self, call: &Call) -> bool {
        let (event, life) = (&call.event, &mut self.life);
        let succeeded = event.result >= 0;
        match event.op {
            Op::Rename | Op::Unlink if succeeded => {
                life.name_changes.push(*call);
                self.files.changed.insert(event.file, call.end());
                if event.op == Op::Rename {
                    self.files.changed.insert(event.aux, call.end());
                }
                return true;
            }
            Op::Exec => life.exec = succeeded.then_some(event.file),
            Op::Spawn if succeeded => life.spawns.push((event.result, event.file)),
            Op::Spawn | Op::Fork => {}
            Op::MpiInit => life.called_mpi = true,
            Op::Unseen => _ = life.unseen.insert((event.aux, event.file)),
            op if op.layer() == Layer::Mark => self.follower.mark(call),
            _ => return true,
        }
        false
    }

    fn finish(mut self, identity: Identity, fate: Fate, names: &Names) -> Summary {
        (0..self.files.uses.len()).for_each(|place| self.files.learn_name(place, names));
        self.files.uses.shrink_to_fit();
        let path = |key: u64| names.get(&key).map(|name| name.path.clone());
        let name_change = |call: &Call| {
            let to = if call.event.op == Op::Rename { Some(path(call.event.aux)?) } else { None };
            Some(NameChange { time: call.end(), from: path(call.event.file)?, to, exchange: call.event.size == 1 })
        };
        let Life { name_changes, exec, spawns, called_mpi, last_tick, unseen, .. } = self.life;
        Summary {
            identity,
            fate,
            uses: self.files.uses,
            name_changes: name_changes.iter().filter_map(name_change).collect(),
            exec: exec.map(|key| path(key).unwrap_or_default()),
            spawns: spawns.into_iter().map(|(pid, key)| (pid, path(key).unwrap_or_default())).collect(),
            called_mpi,
            last_tick,
            unseen: unseen.iter().filter(|&&(_, key)| path(key).is_none()).map(|&(way, _)| way).collect(),
            unseen_in: unseen.iter().filter_map(|&(way, key)| Some((way, path(key)?))).collect(),
            dmtcp: self.follower.found,
        }
    }
}

impl Files {
    /// The place in `uses` of the file of `call`.
    #[inline]
    fn place(&mut self, call: &Call, names: &Names) -> usize {
        let key = call.event.file;
        let opens = call.event.op == Op::Open && call.event.result >= 0;
        if self.last.0 != key || opens {
            let known = self.places.get(&key).copied().filter(|&place| !opens || !self.is_outdated(place, names));
            self.last = (key, known.unwrap_or_else(|| self.begin(call)));
            self.uses[self.last.1].opened |= opens;
        }
        if self.interests[self.last.1].is_none() {
            self.learn_name(self.last.1, names);
        }
        self.last.1
    }

    /// Where keys hold no inode, a file that is made under an old name has the old key, and is another file.
    fn is_outdated(&self, place: usize, names: &Names) -> bool {
        let file = &self.uses[place];
        let changed = || self.changed.get(&names.get(&file.key)?.path_key);
        !self.changed.is_empty() && changed().is_some_and(|&time| time >= file.since)
    }

    fn begin(&mut self, call: &Call) -> usize {
        self.places.insert(call.event.file, self.uses.len());
        self.uses.push(FileUse { key: call.event.file, since: call.start(), ..FileUse::default() });
        self.interests.push(None);
        self.uses.len() - 1
    }

    #[cold]
    fn learn_name(&mut self, place: usize, names: &Names) {
        let file = &mut self.uses[place];
        if let Some(name) = names.get(&file.key) {
            let interest = *self.interests[place].get_or_insert_with(|| Interest::of(name));
            file.path.get_or_insert_with(|| name.path.clone());
            (file.is_pipe, file.is_device) = (interest == Interest::Pipe, name.kind == FileKind::Device);
            file.has_identity = file.key != name.path_key;
        }
    }
}
