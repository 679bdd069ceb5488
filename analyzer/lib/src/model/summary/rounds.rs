//! Divides the writes to a file that stays open into passes.

use std::ops::Range;

use ckptrace_shared::event::{Direction, Layer, NO_OFFSET, Op, cpu_time};
use rangemap::RangeSet;

use super::passes::{JITTER, Look, PREAMBLE_BYTES, Pass};
use crate::read::{Call, Time};

/// Tells which idle times may lie between two saves: those that are not far shorter than the longest so far.
#[derive(Clone, Copy, Default)]
pub struct Rests {
    longest: Time,
}

impl Rests {
    #[inline(always)]
    pub fn is_one(&mut self, idle: Time) -> bool {
        self.longest = self.longest.max(idle);
        idle >= JITTER && idle >= self.longest / 16
    }
}

pub struct OpenFile {
    pub matches: bool,
    /// It cannot be a checkpoint: a device, or a log by its flags.
    pub is_ignored: bool,
    pub descriptors: u32,
    write: Round,
    /// Writes over what `write` has written, and the idle time before them. They may begin the next pass.
    again: Option<(Round, Time)>,
    read: Pass,
    rests: Rests,
    looks: [Option<Look>; 2],
    /// The furthest offset that this opening has written since the file was emptied.
    reached: u64,
}

#[derive(Default)]
struct Round {
    pass: Pass,
    covered: RangeSet<u64>,
    covered_bytes: u64,
}

impl OpenFile {
    /// `first` is a pass with no request yet.
    pub fn new(first: Pass, matches: bool, is_ignored: bool) -> Self {
        let (write, rests) = (Round { pass: first.clone(), ..Round::default() }, Rests::default());
        Self {
            matches,
            is_ignored,
            descriptors: 0,
            write,
            again: None,
            read: first,
            rests,
            looks: [None; 2],
            reached: 0,
        }
    }

    pub fn is_written(&self) -> bool {
        !self.write.pass.is_empty()
    }

    pub fn read_pass(&mut self) -> &mut Pass {
        &mut self.read
    }

    /// Adds the passes that this call shows to have ended to `ended`.
    pub fn add(&mut self, call: &Call, asked: Time, sample_room: usize, ended: &mut Vec<Pass>) {
        let event = &call.event;
        let is_posix = event.op.layer() == Layer::Posix;
        let latest = &mut self.again.as_mut().map_or(&mut self.write, |(round, _)| round).pass;
        match (event.op, event.op.direction()) {
            (Op::Fsync | Op::Fdatasync | Op::Close, _) | (_, Some(Direction::Write))
                if is_posix && event.result < 0 =>
            {
                let is_retried = |errno: &u64| [libc::EINTR, libc::EAGAIN].contains(&(*errno as i32));
                latest.error = latest.error.or(event.errno().filter(|errno| !is_retried(errno)));
            }
            _ if event.result < 0 => {}
            (_, Some(Direction::Write)) if is_posix => return self.write(call, asked, sample_room, ended),
            (_, Some(Direction::Read)) if is_posix => {
                if !latest.is_empty() && asked.saturating_sub(latest.span.1) < JITTER {
                    latest.read_back = latest.read_back.saturating_add(event.moved());
                }
                if self.matches {
                    self.read.add(call, call.start(), sample_room);
                }
            }
            (Op::Map, _) if event.offset != NO_OFFSET && event.size > 0 => match event.aux {
                0 if self.matches => self.read.map(call),
                0 => {}
                _ => latest.map(call),
            },
            (Op::CpuTime, _) => {
                let [is_parent, is_asleep] = [cpu_time::OF_PARENT, cpu_time::ASLEEP].map(|bit| event.aux & bit != 0);
                let look = Look { time: call.start(), cpu: event.size, is_parent, is_asleep };
                self.looks[usize::from(!latest.is_empty())] = Some(look);
            }
            (_, Some(Direction::Write)) | (Op::MpiSync, _) => latest.surround(call),
            (_, Some(Direction::Read)) => self.read.surround(call),
            (Op::Fsync | Op::Fdatasync, _) if !latest.is_empty() && !latest.is_synced => {
                latest.sync_busy = latest.sync_busy.saturating_add(event.duration);
                (latest.is_synced, latest.span.1) = (true, latest.span.1.max(call.end()));
            }
            (Op::MpiOpen, _) if latest.is_empty() => {
                (latest.opened, self.read.opened) = (Some(call.start()), Some(call.start()))
            }
            (Op::Truncate, _) if event.size > 0 => {
                latest.range = latest.range.map(|(low, _)| (low.min(event.size), event.size))
            }
            _ => {}
        }
        if matches!(event.op, Op::Open | Op::Close | Op::Truncate | Op::Allocate) {
            latest.other_busy = latest.other_busy.saturating_add(event.duration);
        }
    }

    /// A new pass begins after a rest, and once half of the last one is written over. That one began after the longest
    /// idle time since the last write to a new place.
    fn write(&mut self, call: &Call, asked: Time, sample_room: usize, ended: &mut Vec<Pass>) {
        let (offset, moved) = (call.event.offset, call.event.moved());
        let range = (self.matches && offset != NO_OFFSET && moved > 0).then(|| offset..offset.saturating_add(moved));
        let old_bytes = range.as_ref().map_or(0, |range| moved - self.write.new_bytes(range));
        let is_again = old_bytes > moved.min(self.write.covered_bytes) / 2;
        let idle = asked.saturating_sub(self.again.as_ref().map_or(&self.write, |(round, _)| round).pass.span.1);
        let has_rested = self.matches && self.is_written() && self.rests.is_one(idle);
        if let Some((again, its_idle)) = self.again.take_if(|(_, longest)| !is_again || has_rested || idle > *longest) {
            match self.rests.is_one(its_idle) && !self.is_preamble_of(again.pass.bytes().max(moved)) {
                true => ended.push(std::mem::replace(&mut self.write.pass, again.pass)),
                false => self.write.pass.append(&again.pass),
            }
        }
        let (base, reached) = (self.reached, range.as_ref().map_or(0, |range| range.end));
        self.reached = base.max(reached);
        if !is_again {
            if has_rested && !self.is_preamble_of(moved) {
                let next = self.write.next(base).pass;
                ended.push(std::mem::replace(&mut self.write.pass, next));
            }
            return self.write.add(call, asked, range, sample_room);
        }
        let (again, _) = self.again.get_or_insert_with(|| (self.write.next(base), idle));
        again.add(call, asked, range, sample_room);
        let next = self.again.take_if(|(again, _)| again.covered_bytes > self.write.covered_bytes / 2);
        ended.extend(next.map(|(next, _)| std::mem::replace(&mut self.write, next).pass));
    }

    /// Whether all that is written so far only prepares the file for these `bytes`. An index stays small.
    fn is_preamble_of(&self, bytes: u64) -> bool {
        self.write.pass.bytes() <= PREAMBLE_BYTES && self.write.pass.base == 0 && bytes >= PREAMBLE_BYTES
    }

    pub fn empty(&mut self) -> Option<Pass> {
        self.again.take().into_iter().for_each(|(again, _)| self.write.pass.append(&again.pass));
        let next = (!self.write.pass.is_empty()).then(|| self.write.next(0));
        let ended = next.map(|next| std::mem::replace(&mut self.write, next).pass);
        (self.write.pass.is_fresh, self.reached) = (true, 0);
        ended
    }

    /// The passes that are under way.
    pub fn passes(&self) -> (Vec<Pass>, Option<Pass>) {
        let mut writes = Vec::from_iter(self.is_written().then(|| self.write.pass.clone()));
        match (&self.again, writes.last_mut()) {
            (Some((again, idle)), Some(last)) if *idle < JITTER => last.append(&again.pass),
            (again, _) => writes.extend(again.iter().map(|(again, _)| again.pass.clone())),
        }
        writes.last_mut().into_iter().for_each(|last| last.looks = self.looks);
        (writes, (self.read.bytes() > 0).then(|| self.read.clone()))
    }
}

impl Round {
    fn next(&self, base: u64) -> Self {
        Self {
            pass: Pass { path: self.pass.path.clone(), opening: self.pass.opening, base, ..Pass::default() },
            ..Self::default()
        }
    }

    fn new_bytes(&self, range: &Range<u64>) -> u64 {
        self.covered.gaps(range).map(|gap| gap.end - gap.start).sum()
    }

    fn add(&mut self, call: &Call, asked: Time, range: Option<Range<u64>>, sample_room: usize) {
        if let Some(range) = range {
            self.covered_bytes += self.new_bytes(&range);
            self.covered.insert(range);
        }
        self.pass.add(call, asked, sample_room);
    }
}
