//! What one stream spent on the user's own files.

use ckptrace_shared::event::Op;

use crate::read::Call;

#[derive(Clone, Copy, Debug, Default)]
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
            op if op.direction().is_some() => return self.add_request(call),
            Op::Fsync | Op::Fdatasync | Op::SyncRange | Op::SyncAll => &mut self.data_busy,
            _ => &mut self.metadata_busy,
        };
        *busy = busy.saturating_add(call.event.duration);
    }

    /// Takes a read or a write.
    #[inline(always)]
    pub fn add_request(&mut self, call: &Call) {
        self.bytes = self.bytes.saturating_add(call.event.moved());
        self.data_busy = self.data_busy.saturating_add(call.event.duration);
    }
}
