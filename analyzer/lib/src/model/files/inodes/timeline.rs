//! The uses and name changes of all streams, in the order of the aligned clock.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use crate::model::job::Job;
use crate::model::summary::{FileRecord, FileUse, NameChange, OpenBatch};
use crate::read::Time;

/// A time; whether it is a change; the member's place; and the place of the use, change or batch in that member.
type Turn = (Time, bool, u32, u32);

pub enum Visit<'a> {
    /// With its place among its member's uses, unless it was spilled.
    Use(&'a FileUse, Option<u32>),
    Change(&'a NameChange),
}

/// Calls `visit` with the place of each step's member, and the step. A batch that cannot be read is passed over.
pub fn play(job: &Job, mut visit: impl FnMut(usize, Visit)) -> io::Result<()> {
    let (mut kept, mut spilled): (Vec<Turn>, Vec<Turn>) = Default::default();
    for (place, member) in job.processes() {
        let turn = |time, is_change, number| (member.aligned(time), is_change, place as u32, number);
        let files = member.uses.iter().zip(0..).filter(|(file, _)| !file.is_pipe);
        kept.extend(files.map(|(file, number)| turn(file.since, false, number)));
        kept.extend(member.name_changes.iter().zip(0..).map(|(change, number)| turn(change.time, true, number)));
        spilled.extend(member.spilled.batches.iter().zip(0..).map(|(batch, number)| turn(batch.start, false, number)));
    }
    [&mut kept, &mut spilled].into_iter().for_each(|turns| turns.sort_unstable_by_key(|&turn| Reverse(turn)));

    let mut open = OpenBatches::default();
    let mut outcome = Ok(());
    loop {
        // What was spilled is the older of two steps that are otherwise equal.
        let heads = [spilled.last(), open.0.keys().next(), kept.last()];
        let due = heads.into_iter().zip(0..).filter_map(|(turn, source)| Some((*turn?, source)));
        let Some((turn, source)) = due.min_by_key(|&((time, is_change, place, _), _)| (time, is_change, place)) else {
            return outcome;
        };
        let (_, is_change, place, number) = turn;
        let member = &job.members[place as usize];
        match source {
            0 => {
                spilled.pop();
                match member.spilled.batches[number as usize].open() {
                    Ok(batch) => open.advance(job, turn, batch),
                    Err(error) => outcome = Err(error),
                }
            }
            1 => {
                let (_, (step, rest)) = open.0.pop_first().expect("its turn was just seen");
                match &step {
                    FileRecord::Use(file) => visit(place as usize, Visit::Use(file, None)),
                    FileRecord::Change(change) => visit(place as usize, Visit::Change(change)),
                }
                open.advance(job, turn, rest);
            }
            _ => {
                kept.pop();
                match is_change {
                    true => visit(place as usize, Visit::Change(&member.name_changes[number as usize])),
                    false => visit(place as usize, Visit::Use(&member.uses[number as usize], Some(number))),
                }
                // Gives the room back as the inodes take theirs.
                if kept.len() < kept.capacity() / 2 {
                    kept.shrink_to_fit();
                }
            }
        }
    }
}

/// The next step of each batch that is begun, and the rest of it.
#[derive(Default)]
struct OpenBatches(BTreeMap<Turn, (FileRecord, OpenBatch)>);

impl OpenBatches {
    fn advance(&mut self, job: &Job, (_, _, place, number): Turn, mut batch: OpenBatch) {
        if let Some(step) = batch.next() {
            let (time, is_change) = step.order();
            self.0.insert((job.members[place as usize].aligned(time), is_change, place, number), (step, batch));
        }
    }
}
