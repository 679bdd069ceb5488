//! The summary of a stream that is still being written. It follows the checkpoints, and leaves out the files.

use ckptrace_shared::event::Op;

use super::reducer::Reducer;
use super::settings::Settings;
use super::spill::Spilled;
use super::stream::{Extras, Summary};
use crate::read::{Call, Fate, Identity, Names, Time};

pub struct LiveSummary {
    reducer: Reducer,
    exec: Option<Box<str>>,
}

impl LiveSummary {
    pub fn new(identity: &Identity, settings: &Settings) -> Self {
        let settings = Settings { gap: Time::MAX, sample_room: 0, window: 0..0, ..settings.clone() };
        Self { reducer: Reducer::new(identity, settings), exec: None }
    }

    pub fn add(&mut self, call: &Call, names: &Names) {
        self.reducer.add(call, names);
        if call.event.op == Op::Exec {
            let path = |key| names.get(key).map(|name| name.path.into()).unwrap_or_default();
            self.exec = self.reducer.notes.exec.map(path);
        }
    }

    pub fn so_far(&mut self, identity: Identity, fate: Fate) -> Box<Summary> {
        let Reducer { dmtcp, passes, survey, spilled, notes, .. } = &mut self.reducer;
        // A job that is followed for weeks must not pile these up.
        (*spilled, notes.spawns) = (Spilled::default(), Vec::new());
        Box::new(Summary {
            identity,
            fate,
            uses: Default::default(),
            name_changes: Default::default(),
            called_mpi: notes.called_mpi,
            last_tick: notes.last_tick,
            dmtcp: dmtcp.found.clone(),
            own_io: None,
            account: None,
            exec: self.exec.clone(),
            extras: Extras { passes: passes.so_far(), survey: survey.so_far(), ..Extras::default() }
                .boxed_unless_empty(),
        })
    }
}
