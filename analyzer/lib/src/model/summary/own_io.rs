//! What one stream spent on the user's own files.

use ckptrace_shared::event::Op;

use crate::read::Call;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OwnIo {
    pub bytes: u64,
    /// Nanoseconds in reads, writes and syncs, and in the other POSIX calls.
    pub data_busy: u64,
    pub metadata_busy: u64,
}

impl OwnIo {
    /// Takes a POSIX call.
    pub fn add(&mut self, call: &Call) {
        let busy = match call.event.op {
            op if op.direction().is_some() => return self.add_requests(call.event.moved(), call.event.duration),
            Op::Fsync | Op::Fdatasync | Op::SyncRange | Op::SyncAll => &mut self.data_busy,
            _ => &mut self.metadata_busy,
        };
        *busy = busy.saturating_add(call.event.duration);
    }

    /// Takes reads or writes that moved these `bytes`, and were `busy` for so many nanoseconds.
    #[inline(always)]
    pub fn add_requests(&mut self, bytes: u64, busy: u64) {
        (self.bytes, self.data_busy) = (self.bytes.saturating_add(bytes), self.data_busy.saturating_add(busy));
    }
}
