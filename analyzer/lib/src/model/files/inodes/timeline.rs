//! The uses and name changes of all streams, in the order of the aligned clock.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;

use rustc_hash::FxHashMap;

use crate::model::job::Job;
use crate::model::summary::{FileRecord, FileUse, Listed, NameChange, OpenBatch, UseOffset, UseView};
use crate::read::Time;

pub enum Visit<'a> {
    Kept(Listed<'a>),
    Spilled(FileUse<'a>),
    Change(NameChange<&'a str>),
}

/// When a source of records is next to be read. The fields are in the order that breaks ties.
#[derive(Clone, Copy)]
struct Turn {
    time: Time,
    is_change: bool,
    member: u32,
    source: Source,
}

/// What was spilled is the older of two records that are otherwise equal. Each index is among those of the member.
#[derive(Clone, Copy)]
enum Source {
    ClosedBatch(u32),
    OpenBatch(u32),
    Uses(UseOffset),
    Change(u32),
}

impl Turn {
    /// The turn as one number, which a heap compares without a branch. The earliest has the greatest.
    fn packed(self) -> u128 {
        let (kind, index) = match self.source {
            Source::ClosedBatch(index) => (0, index),
            Source::OpenBatch(index) => (1, index),
            Source::Uses(offset) => (2, offset),
            Source::Change(index) => (3, index),
        };
        let tie = u32::from(self.is_change) << 31 | self.member << 2 | kind;
        !(u128::from(self.time.abs_diff(Time::MIN)) << 64 | u128::from(tie) << 32 | u128::from(index))
    }

    fn unpacked(packed: u128) -> Self {
        let (time, tie, index) = ((!packed >> 64) as u64, (!packed >> 32) as u32, !packed as u32);
        let source = match tie & 3 {
            0 => Source::ClosedBatch(index),
            1 => Source::OpenBatch(index),
            2 => Source::Uses(index),
            _ => Source::Change(index),
        };
        Self { time: Time::MIN.wrapping_add_unsigned(time), is_change: tie >> 31 == 1, member: tie << 1 >> 3, source }
    }
}

/// Calls `visit` with the index of each record's member, and the record. A batch that cannot be read is passed over.
pub fn play(job: &Job, mut visit: impl FnMut(usize, Visit)) -> io::Result<()> {
    let mut turns = Vec::new();
    for (index, member) in job.processes() {
        let turn = |time, is_change, source| {
            Turn { time: member.aligned(time), is_change, member: index as u32, source }.packed()
        };
        turns.extend(member.uses.view().since(0).map(|time| turn(time, false, Source::Uses(0))));
        turns.extend(
            member.name_changes.iter().zip(0..).map(|(it, number)| turn(it.time, true, Source::Change(number))),
        );
        let batches = member.spilled().batches.iter().zip(0..);
        turns.extend(batches.map(|(batch, number)| turn(batch.start, false, Source::ClosedBatch(number))));
    }

    let (mut turns, mut outcome) = (BinaryHeap::from(turns), Ok(()));
    let mut open: FxHashMap<(u32, u32), OpenBatch> = FxHashMap::default();
    let lists: Vec<_> = job.members.iter().map(|member| member.uses.view()).collect();
    loop {
        prefetch_next(turns.as_slice(), &lists);
        let Some(mut first) = turns.peek_mut() else { break };
        let turn = Turn::unpacked(*first);
        let (index, member) = (turn.member as usize, &job.members[turn.member as usize]);
        let next = match turn.source {
            Source::Uses(offset) => lists[index].at(offset, &job.names).and_then(|listed| {
                if !listed.file.is_pipe {
                    visit(index, Visit::Kept(listed));
                }
                Some(((lists[index].since(listed.next)?, false), Source::Uses(listed.next)))
            }),
            Source::Change(number) => {
                visit(index, Visit::Change(member.name_changes[number as usize].borrowed()));
                None
            }
            Source::ClosedBatch(number) => match member.spilled().batches[number as usize].open() {
                Ok(batch) => {
                    let batch = open.entry((turn.member, number)).or_insert(batch);
                    batch.next_order().map(|order| (order, Source::OpenBatch(number)))
                }
                Err(error) => {
                    outcome = Err(error);
                    None
                }
            },
            Source::OpenBatch(number) => {
                let batch = open.get_mut(&(turn.member, number)).expect("it stays open until its last record");
                match batch.next_record() {
                    Some(FileRecord::Use(file)) => visit(index, Visit::Spilled(file)),
                    Some(FileRecord::Change(change)) => visit(index, Visit::Change(change)),
                    None => {}
                }
                let order = batch.next_order();
                if order.is_none() {
                    open.remove(&(turn.member, number));
                }
                order.map(|order| (order, turn.source))
            }
        };
        match next {
            Some(((time, is_change), source)) => {
                *first = Turn { time: member.aligned(time), is_change, source, ..turn }.packed()
            }
            None => _ = PeekMut::pop(first),
        }
    }
    outcome
}

/// The lists lie far apart in memory. The next turns are among the two levels below the top of the `heap`.
fn prefetch_next(heap: &[u128], lists: &[UseView]) {
    for turn in heap.iter().skip(1).take(6).map(|&turn| Turn::unpacked(turn)) {
        if let Source::Uses(offset) = turn.source {
            lists[turn.member as usize].prefetch(offset);
        }
    }
}
