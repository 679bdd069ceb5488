//! Reduces the events of one stream to its summary, one event at a time.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::{Mutex, PoisonError};

use ckptrace_shared::event::{Direction, Event, Layer, Op};

use super::account::Accountant;
use super::activity::Activity;
use super::datasets::CallsUnderWay;
use super::dmtcp::{CalledFile, DmtcpTracker};
use super::name_table::NameTable;
use super::own_io::OwnIo;
use super::pass_tracker::PassTracker;
use super::passes::JITTER;
use super::sequence::Sequence;
use super::settings::Settings;
use super::spill::Spilled;
use super::stream::{Extras, Summary};
use super::survey::{Slot, SurveyTracker};
use super::uses::Uses;
use crate::model::report::FileClass;
use crate::read::{Call, Fate, Identity, Names, Stream, Time};

const STREAKS_KEPT: usize = 8;

impl Summary {
    /// The paths of its uses go into `table`. `progress` hears of the bytes of the stream as they are read.
    pub fn of(stream: Stream, mut settings: Settings, table: &Mutex<NameTable>, progress: &dyn Fn(u64)) -> Box<Self> {
        let identity = stream.identity.clone();
        if !identity.has_starts() {
            (settings.gap, settings.sample_room) = (Time::MAX, 0);
        }
        let mut reducer = Reducer::new(&identity, settings);
        reducer.accountant = Some(Accountant::new(stream.witness()));
        let Ok((fate, names)) = stream.read(
            progress,
            #[inline(always)]
            |call, names| {
                reducer.add(call, names);
                Ok::<_, Infallible>(())
            },
        );
        Box::new(reducer.finish(identity, fate, names, table))
    }
}

pub(super) struct Reducer {
    settings: Settings,
    pub dmtcp: DmtcpTracker,
    pub passes: PassTracker,
    pub survey: SurveyTracker,
    own_io: OwnIo,
    /// A stream that is still being written has none.
    accountant: Option<Accountant>,
    activity: Activity,
    uses: Uses,
    in_hdf5: CallsUnderWay,
    pub spilled: Spilled,
    pub notes: Notes,
    streak: Option<Streak>,
    /// The requests of `streak` that are not counted yet.
    sequence: Option<Sequence>,
    /// The streaks before it, with only plain requests since. A copy, for one, takes turns between two files.
    earlier: Vec<Streak>,
}

/// The last call, if it was a plain request: one that only counts toward its file. Most calls are like the one before,
/// and all that was looked up for that one still holds.
#[derive(Clone, Copy)]
struct Streak {
    like: Likeness,
    direction: Direction,
    /// The index of its use.
    index: usize,
    is_pipe: bool,
    counts: Counts,
    /// Where the survey has its file, if it writes one of the user's.
    surveyed: Option<Slot>,
}

/// The operation, the file, the descriptor and the thread.
type Likeness = (Op, u64, u64, u32);

#[inline(always)]
fn likeness(call: &Call) -> Likeness {
    (call.event.op, call.event.file, call.event.aux, call.thread)
}

/// What a call counts toward, besides the totals of its file.
#[derive(Clone, Copy)]
struct Counts {
    pattern: bool,
    own_io: bool,
    activity: bool,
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
        let (passes, own_io, activity, uses, in_hdf5, spilled, notes, streak, sequence, earlier) = Default::default();
        let survey = SurveyTracker::new(settings.survey_room);
        Self {
            settings,
            dmtcp,
            passes,
            survey,
            own_io,
            accountant: None,
            activity,
            uses,
            in_hdf5,
            spilled,
            notes,
            streak,
            sequence,
            earlier,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, call: &Call, names: &Names) {
        self.in_hdf5.add_if_request(call);
        let counts = self.settings.window.contains(&call.start()) && call.event.result >= 0;
        if !(counts && self.streak.as_ref().is_some_and(|streak| streak.like == likeness(call))) {
            self.add_other(call, names, counts);
        } else if !self.sequence.as_mut().is_some_and(|sequence| sequence.take(call, self.settings.gap.min(JITTER))) {
            self.add_to_streak(call, names);
        }
    }

    /// Takes a request that is like the last, and no part of a sequence.
    #[inline(always)]
    fn add_to_streak(&mut self, call: &Call, names: &Names) {
        self.count_sequence();
        if let Some(accountant) = &mut self.accountant {
            accountant.add(call, names);
        }
        let Some(Streak { direction, index, is_pipe, counts, surveyed, .. }) = &self.streak else { return };
        if let Some(slot) = *surveyed {
            self.survey.add_writes(slot, (self.in_hdf5.asked(call), call.end()), call.event.offset, call.event.moved());
        }
        self.notes.last_tick = self.notes.last_tick.max(call.context.tick);
        let data = self.uses.usage(*index).data.get_or_insert_default();
        data.add(call, *direction, &self.settings, *is_pipe, counts.pattern);
        if counts.own_io {
            self.own_io.add_requests(call.event.moved(), call.event.duration);
        }
        if counts.activity {
            self.activity.add(call, self.settings.sample_room);
        }
        if counts.pattern && !*is_pipe && self.settings.sample_room == 0 {
            self.sequence = Sequence::after(call, self.accountant.as_ref().map_or(Time::MAX, |it| it.deadline(call)));
        }
    }

    #[inline(always)]
    fn count_sequence(&mut self) {
        if let (
            Some(Streak { like, direction, index, counts, surveyed, .. }),
            Some(sequence @ Sequence { count: 1.., .. }),
        ) = (&self.streak, &self.sequence)
        {
            self.uses.usage(*index).data.get_or_insert_default().add_sequence(sequence, *direction);
            if let Some(slot) = *surveyed {
                let (span, bytes) = ((sequence.start, sequence.end), sequence.bytes());
                self.survey.add_writes(slot, span, sequence.next_offset - bytes, bytes);
            }
            if counts.own_io {
                self.own_io.add_requests(sequence.bytes(), sequence.busy);
            }
            if let Some(accountant) = &mut self.accountant {
                accountant.add_sequence(like.0, sequence);
            }
        }
        self.sequence = None;
    }

    /// Takes a call that ends the present streak. It `may_resume` an earlier one if it is a request that counts.
    #[inline(never)]
    fn add_other(&mut self, call: &Call, names: &Names, may_resume: bool) {
        self.count_sequence();
        let resumed = self.earlier.iter_mut().find(|streak| may_resume && streak.like == likeness(call));
        if let Some((resumed, present)) = resumed.zip(self.streak.as_mut()) {
            std::mem::swap(resumed, present);
            return self.add_to_streak(call, names);
        }
        if let Some(accountant) = &mut self.accountant {
            accountant.add(call, names);
        }
        let next = match call.event.op {
            Op::Renamed if !self.uses.has_moved(call.event.file, names) => self.add_unseen_rename(call, names),
            _ => self.add_any(call, names),
        };
        if next.is_none() || self.earlier.len() == STREAKS_KEPT {
            self.earlier.clear();
        }
        self.earlier.extend(std::mem::replace(&mut self.streak, next).filter(|_| next.is_some()));
    }

    /// The tracer found the file under another name at its close, and no call explains that.
    #[cold]
    fn add_unseen_rename(&mut self, mark: &Call, names: &Names) -> Option<Streak> {
        let path_key = names.get(mark.event.file)?.path_key;
        self.add_any(&Call { event: Event { op: Op::Rename, ..mark.event }, ..*mark }, names);
        self.uses.note_change(path_key, mark.start());
        None
    }

    /// Returns the streak that `call` begins, if it is a plain request.
    #[inline(always)]
    fn add_any(&mut self, call: &Call, names: &Names) -> Option<Streak> {
        self.notes.last_tick = self.notes.last_tick.max(call.context.tick);
        let event = &call.event;
        let (direction, is_posix) = (event.op.direction(), event.op.layer() == Layer::Posix);
        if direction.is_none() {
            self.note(call);
        }
        if self.uses.needs_sweep() {
            self.uses.sweep(names, |records| self.spilled.add(records));
        }
        let tracks_passes = !self.settings.checkpoint_files.is_empty();
        if tracks_passes && !self.dmtcp.is_in_pause(call) {
            self.passes.add(call, self.in_hdf5.asked(call), names, &self.settings);
        }
        let is_hdf5 = event.op.layer() == Layer::Hdf5;
        let requests = if is_hdf5 { self.in_hdf5.leave(call.thread) } else { Default::default() };
        let index = self.uses.follow(call, names)?;
        let (is_pipe, counts) = (self.uses.at(index).is_pipe(), self.counts(call, self.uses.at(index).class));
        if self.settings.window.contains(&call.start()) {
            self.uses.usage(index).add(call, &self.settings, is_pipe, counts.pattern);
            if is_hdf5 || event.op == Op::Hdf5Property {
                self.uses.usage(index).add_to_dataset(call, names, requests);
            }
            if counts.own_io {
                self.own_io.add(call);
            }
            if counts.activity {
                self.activity.add(call, self.settings.sample_room);
            }
        }
        let surveyed = counts.own_io.then(|| self.survey.add(call, self.in_hdf5.asked(call), names)).flatten();
        if event.op == Op::Seek {
            self.dmtcp.seek(|| self.uses.present_path(index, names));
        }
        let file = self.uses.at(index);
        let is_dmtcps = is_posix && self.dmtcp.wants(file.interest, call);
        if let Some(path) = is_dmtcps.then(|| file.path(names)).flatten() {
            self.dmtcp.call(
                call,
                &CalledFile { interest: file.interest, path, since: file.since },
                !self.notes.moved_data,
            );
        }
        self.notes.moved_data |= direction.is_some();
        let is_plain = is_posix && !is_dmtcps && !tracks_passes && file.name.is_some() && !self.uses.needs_sweep();
        Some(Streak {
            like: likeness(call),
            direction: direction.filter(|_| is_plain)?,
            index,
            is_pipe,
            counts,
            surveyed,
        })
    }

    /// `class` is that of the file of `call`.
    fn counts(&self, call: &Call, class: Option<FileClass>) -> Counts {
        let (op, is_data) = (call.event.op, class == Some(FileClass::Data));
        let (is_dmtcps, is_posix) = (is_data && self.dmtcp.makes(call), op.layer() == Layer::Posix);
        let is_shown = self.settings.sample_room > 0 && class.is_some_and(|class| class != FileClass::System);
        Counts {
            pattern: !is_dmtcps,
            own_io: is_posix && is_data && !is_dmtcps,
            activity: is_posix && is_shown && op.direction().is_some(),
        }
    }

    /// Takes a call that moves no data.
    fn note(&mut self, call: &Call) {
        let (event, notes) = (&call.event, &mut self.notes);
        let succeeded = event.result >= 0;
        match event.op {
            Op::Exec => notes.exec = succeeded.then_some(event.file),
            Op::Spawn if succeeded => notes.spawns.push((event.result, event.file)),
            Op::Hdf5Enter if event.aux == 1 => _ = self.in_hdf5.leave(call.thread),
            Op::Hdf5Enter => self.in_hdf5.enter(call),
            Op::MpiInit => notes.called_mpi = true,
            Op::Unseen => _ = notes.unseen.insert((event.aux, event.file)),
            op if op.layer() == Layer::Mark => self.dmtcp.mark(call),
            _ => {}
        }
        if event.op == Op::Resume {
            self.uses.interrupt();
        }
    }

    fn finish(mut self, mut identity: Identity, fate: Fate, names: Names, table: &Mutex<NameTable>) -> Summary {
        self.count_sequence();
        table.lock().unwrap_or_else(PoisonError::into_inner).share(&mut identity);
        let path = |key: u64| names.get(key).map(|name| name.path.to_owned());
        let Notes { exec, spawns, called_mpi, last_tick, unseen, .. } = self.notes;
        let extras = Extras {
            spilled: self.spilled,
            spawns: spawns.into_iter().map(|(pid, key)| (pid, path(key).unwrap_or_default())).collect(),
            unseen: unseen.iter().filter(|&&(_, key)| path(key).is_none()).map(|&(way, _)| way).collect(),
            unseen_in: unseen.iter().filter_map(|&(way, key)| Some((way, path(key)?))).collect(),
            passes: self.passes.so_far(),
            survey: self.survey.so_far(),
            activity: self.activity,
        };
        let (exec, extras) = (exec.map(|key| path(key).unwrap_or_default().into()), extras.boxed_unless_empty());
        let ((uses, name_changes), mut dmtcp) = (self.uses.finish(names, table), self.dmtcp.found);
        dmtcp.shrink_to_fit();
        Summary {
            identity,
            fate,
            uses,
            name_changes,
            called_mpi,
            last_tick,
            dmtcp,
            own_io: Some(self.own_io),
            account: self.accountant.map(|it| Box::new(it.finish())),
            exec,
            extras,
        }
    }
}

#[cfg(test)]
mod tests {
    use ckptrace_shared::event::{FileKind, MpiContext};

    use super::*;
    use crate::model::options::Options;
    use crate::read::Witness;

    #[test]
    fn streaks_and_sequences_count_as_single_calls_do() {
        let (mut names, mut random) = (Names::default(), fastrand::Rng::with_seed(1));
        for key in 1..=12 {
            names.learn(key, FileKind::Regular, format!("/job/out-{key}").as_bytes());
        }
        for _ in 0..200 {
            let settings = Settings { gap: 50, window: 100..9000, ..Settings::new(&Options::default(), 1) };
            let [mut quick, mut plain] = [(); 2].map(|()| Reducer::new(&Identity::default(), settings.clone()));
            let (mut event, mut context) =
                (Event { file: 1, offset: 0, ..Event::new(Op::Write) }, MpiContext::default());
            let files = random.u64(1..=12);
            let witness = (Some(Witness { time: random.i64(0..10_000), reading: Default::default() }), 0);
            let mut accountant = Accountant::new(witness);
            quick.accountant = Some(Accountant::new(witness));
            for _ in 0..500 {
                event.offset += event.moved();
                (event.start, event.duration) = (event.end().saturating_sub(5) + random.u64(..30), random.u64(..20));
                match random.u8(..100) {
                    0 => event.op = [Op::Write, Op::Read, Op::Open, Op::Resume][random.usize(..4)],
                    1 => event.offset = random.u64(..10_000),
                    2..5 => event.result = random.i64(-1..5000),
                    5 => event.start += 50,
                    6 => context = MpiContext { tick: context.tick + 1, within_io: random.u8(..4) == 0 },
                    7..27 => event.file = random.u64(1..=files),
                    _ => {}
                }
                let call = Call { event, thread: 0, context };
                quick.add(&call, &names);
                plain.add_any(&call, &names);
                accountant.add(&call, &names);
            }
            quick.count_sequence();
            for file in 1..=files {
                let call = Call { event: Event { file, ..Event::new(Op::Read) }, thread: 0, context };
                let [quick, plain] = [&mut quick, &mut plain].map(|reducer| {
                    let index = reducer.uses.follow(&call, &names).unwrap();
                    reducer.uses.usage(index)
                });
                assert_eq!(quick, plain);
            }
            assert_eq!(format!("{:?}", quick.survey.so_far()), format!("{:?}", plain.survey.so_far()));
            let accounts = [quick.accountant.unwrap(), accountant].map(|it| format!("{:?}", it.finish()));
            assert_eq!(accounts[0], accounts[1]);
            assert_eq!((quick.own_io, quick.notes.last_tick), (plain.own_io, plain.notes.last_tick));
        }
    }
}
