//! One stream's side of the account that is held against the kernel's counters.

use ckptrace_shared::event::{Direction, Layer, NO_OFFSET, Op, mapped};
use ckptrace_shared::witness::Counters;

use super::both::{Both, READ, WRITE};
use super::class::likely_class;
use super::sequence::Sequence;
use crate::model::report::FileClass;
use crate::read::{Call, Names, Time, Witness};

/// After so long without a write, the kernel may have cleaned the page that the next one continues.
const REST: Time = 1_000_000_000;

#[derive(Clone, Debug, Default)]
pub struct Account {
    /// The last look at the kernel's counters.
    pub look: Option<KernelLook>,
    /// The bytes in the kernel's `moved` that the stream explains, up to that look and in all.
    pub until_look: Both<i64>,
    pub in_all: Both<i64>,
    /// The bytes of requests that had an offset, asynchronous ones too.
    pub in_files: Both<u64>,
    /// What the tracer may have written after the look.
    pub later_trace_bytes: u64,
    /// Writes that may have dirtied a page again, and calls that may have dirtied the file system's own.
    pub jumps: u64,
    pub changes: u64,
    /// The estimate for the user's files that it mapped for writing.
    pub mapped_for_writing: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct KernelLook {
    pub time: Time,
    pub now: Counters,
    /// At the start of the stream.
    pub start: Counters,
    pub parent: u32,
}

pub struct Accountant {
    witness: Option<Witness>,
    /// Calls that start later than this are not in the kernel's counters.
    until: Time,
    /// For calls before and after that, with an offset and without, the bytes of each operation.
    moved: Box<[[[u64; 128]; 2]; 2]>,
    unrecorded_later: Option<Both<i64>>,
    /// The offset and the time at which the last write ended.
    last_write: (u64, Time),
    account: Account,
}

/// A bit for each operation that needs more than its bytes added up.
const NEEDS_A_LOOK: u128 = {
    let (mut bits, mut index) = (0, 0);
    while index < Op::ALL.len() {
        let op = Op::ALL[index];
        let writes = matches!((op.layer(), op.direction()), (Layer::Posix, Some(Direction::Write)));
        bits |= ((writes || changes(op) || matches!(op, Op::Mapped | Op::Unrecorded)) as u128) << op as u8;
        index += 1;
    }
    bits
};

const fn changes(op: Op) -> bool {
    matches!(op, Op::Open | Op::Unlink | Op::Rename | Op::Truncate | Op::Allocate | Op::Fsync | Op::Fdatasync)
}

impl Accountant {
    pub fn new((witness, later_trace_bytes): (Option<Witness>, u64)) -> Self {
        let (until, moved) = (witness.map_or(Time::MIN, |it| it.time), Box::new([[[0; _]; 2]; 2]));
        Self {
            witness,
            until,
            moved,
            unrecorded_later: None,
            last_write: (0, 0),
            account: Account { later_trace_bytes, ..Account::default() },
        }
    }

    #[inline(always)]
    pub fn add(&mut self, call: &Call, names: &Names) {
        let (event, code) = (&call.event, call.event.op as usize % 128);
        let has_offset = event.offset != NO_OFFSET;
        self.moved[usize::from(call.start() > self.until)][usize::from(has_offset)][code] += event.moved();
        if NEEDS_A_LOOK >> code & 1 == 0 {
        } else if has_offset && event.op != Op::Allocate {
            let jumps = event.offset != self.last_write.0 || call.start().wrapping_sub(self.last_write.1) > REST;
            self.account.jumps += u64::from(jumps);
            self.last_write = (event.offset.wrapping_add(event.moved()), call.end());
        } else if event.op.direction().is_none() {
            self.add_other(call, names);
        }
    }

    /// The latest start for a sequence that follows `first`, so that all of it lies on one side of the look.
    pub fn deadline(&self, first: &Call) -> Time {
        if first.start() > self.until { Time::MAX } else { self.until }
    }

    #[inline(always)]
    pub fn add_sequence(&mut self, op: Op, sequence: &Sequence) {
        self.moved[usize::from(sequence.deadline > self.until)][1][op as usize % 128] += sequence.bytes();
        if op.direction() == Some(Direction::Write) {
            self.last_write = (sequence.next_offset, sequence.end);
        }
    }

    #[inline(never)]
    fn add_other(&mut self, call: &Call, names: &Names) {
        let (event, account) = (&call.event, &mut self.account);
        match event.op {
            Op::Unrecorded if call.start() > self.until => {
                self.unrecorded_later = Some([event.size as i64, event.aux as i64])
            }
            Op::Mapped if event.aux & mapped::WRITABLE != 0 => {
                let is_users = names.get(event.file).is_some_and(|name| {
                    likely_class(name.path) == FileClass::Data && !name.path.starts_with("/dev/shm/")
                });
                account.mapped_for_writing =
                    account.mapped_for_writing.saturating_add(if is_users { event.size } else { 0 });
            }
            Op::Fsync | Op::Fdatasync => (account.changes, self.last_write.0) = (account.changes + 1, NO_OFFSET),
            op => account.changes += u64::from(changes(op)),
        }
    }

    pub fn finish(self) -> Account {
        let mut account = self.account;
        let unrecorded = self.witness.map_or([0; 2], |it| it.reading.unrecorded);
        (account.until_look, account.in_all) = (unrecorded, self.unrecorded_later.unwrap_or(unrecorded));
        for (op, direction) in
            Op::ALL.iter().filter(|op| op.layer() == Layer::Posix).filter_map(|&op| Some((op, op.direction()?)))
        {
            let way = if direction == Direction::Read { READ } else { WRITE };
            let [before, after] =
                self.moved.each_ref().map(|of_time| of_time.each_ref().map(|bytes| bytes[op as usize]));
            account.in_files[way] += before[1] + after[1];
            if !matches!(op, Op::KernelAioRead | Op::KernelAioWrite | Op::UringRead | Op::UringWrite) {
                let [before, after] = [before, after].map(|bytes| (bytes[0] + bytes[1]) as i64);
                account.until_look[way] = account.until_look[way].saturating_add(before);
                account.in_all[way] = account.in_all[way].saturating_add(before + after);
            }
        }
        let look = |Witness { time, reading }| KernelLook {
            time,
            now: reading.now,
            start: reading.start,
            parent: reading.parent,
        };
        Account { look: self.witness.map(look), ..account }
    }
}
