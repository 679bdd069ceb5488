//! Reduces the events of one stream to its summary, one event at a time.

use std::collections::BTreeSet;
use std::convert::Infallible;

use ckptrace_shared::event::{Layer, Op};

use super::activity::Activity;
use super::dmtcp::{CalledFile, DmtcpTracker};
use super::own_io::OwnIo;
use super::passes::PassTracker;
use super::settings::Settings;
use super::spill::Spilled;
use super::stream::Summary;
use super::uses::Uses;
use crate::model::report::FileClass;
use crate::read::{Call, Fate, Identity, Names, Stream, Time};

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
}

pub(super) struct Reducer {
    settings: Settings,
    pub dmtcp: DmtcpTracker,
    pub passes: PassTracker,
    own_io: OwnIo,
    activity: Activity,
    uses: Uses,
    pub spilled: Spilled,
    pub notes: Notes,
}

/// The calls whose names are looked up at the end, since a name may follow its first use.
#[derive(Default)]
pub(super) struct Notes {
    pub exec: Option<u64>,
    pub spawns: Vec<(i64, u64)>,
    pub called_mpi: bool,
    moved_data: bool,
    pub last_tick: u64,
    /// The `aux` and the file of each mark.
    unseen: BTreeSet<(u64, u64)>,
}

impl Reducer {
    pub fn new(identity: &Identity, settings: Settings) -> Self {
        let dmtcp = DmtcpTracker::new(identity, settings.sample_room);
        let (passes, own_io, activity, uses, spilled, notes) = Default::default();
        Self { settings, dmtcp, passes, own_io, activity, uses, spilled, notes }
    }

    #[inline]
    pub fn add(&mut self, call: &Call, names: &Names) {
        let event = &call.event;
        self.notes.last_tick = self.notes.last_tick.max(call.context.tick);
        let moves_data = event.op.direction().is_some();
        if !moves_data {
            self.note(call);
        }
        if self.uses.needs_sweep() {
            self.spilled.add(self.uses.sweep(names));
        }
        let Some(place) = self.uses.follow(call, names) else { return };
        if self.settings.window.contains(&call.start()) {
            self.count(place, call);
        }
        if !self.settings.checkpoint_files.is_empty() && !self.dmtcp.is_in_pause(call) {
            self.passes.add(call, names, &self.settings);
        }
        if event.op == Op::Seek {
            self.dmtcp.seek(|| self.uses.present_path(place, names));
        }
        let (file, interest) = self.uses.at(place);
        if let Some(interest) = interest.filter(|&interest| self.dmtcp.wants(interest, call))
            && event.op.layer() == Layer::Posix
        {
            let target = CalledFile { interest, path: file.path.as_deref().unwrap_or_default(), since: file.since };
            self.dmtcp.call(call, &target, !self.notes.moved_data);
        }
        self.notes.moved_data |= moves_data;
    }

    #[inline]
    fn count(&mut self, place: usize, call: &Call) {
        let (class, op) = (self.uses.class(place), call.event.op);
        let is_dmtcps = class == Some(FileClass::Data) && self.dmtcp.makes(call);
        self.uses.count(place, call, &self.settings, !is_dmtcps);
        if op.layer() != Layer::Posix || class.is_none_or(|class| class == FileClass::System) {
            return;
        }
        if class == Some(FileClass::Data) && !is_dmtcps {
            self.own_io.add(call);
        }
        if self.settings.sample_room > 0 && op.direction().is_some() {
            self.activity.add(call, self.settings.sample_room);
        }
    }

    /// Takes a call that moves no data.
    fn note(&mut self, call: &Call) {
        let (event, notes) = (&call.event, &mut self.notes);
        let succeeded = event.result >= 0;
        match event.op {
            Op::Exec => notes.exec = succeeded.then_some(event.file),
            Op::Spawn if succeeded => notes.spawns.push((event.result, event.file)),
            Op::MpiInit => notes.called_mpi = true,
            Op::Unseen => _ = notes.unseen.insert((event.aux, event.file)),
            op if op.layer() == Layer::Mark => self.dmtcp.mark(call),
            _ => {}
        }
        if event.op == Op::Resume {
            self.uses.interrupt();
        }
    }

    fn finish(self, identity: Identity, fate: Fate, names: &Names) -> Summary {
        let (uses, name_changes) = self.uses.finish(names);
        let path = |key: u64| names.get(key).map(|name| name.path.to_string());
        let Notes { exec, spawns, called_mpi, last_tick, unseen, .. } = self.notes;
        Summary {
            identity,
            fate,
            uses,
            name_changes,
            spilled: self.spilled,
            exec: exec.map(|key| path(key).unwrap_or_default()),
            spawns: spawns.into_iter().map(|(pid, key)| (pid, path(key).unwrap_or_default())).collect(),
            called_mpi,
            last_tick,
            unseen: unseen.iter().filter(|&&(_, key)| path(key).is_none()).map(|&(way, _)| way).collect(),
            unseen_in: unseen.iter().filter_map(|&(way, key)| Some((way, path(key)?))).collect(),
            dmtcp: self.dmtcp.found,
            passes: self.passes.so_far(),
            own_io: Some(self.own_io),
            activity: self.activity,
        }
    }
}
