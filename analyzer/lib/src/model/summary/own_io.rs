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
    #[inline]
    pub fn add(&mut self, call: &Call) {
        let event = &call.event;
        let busy = match event.op {
            op if op.direction().is_some() => {
                self.bytes = self.bytes.saturating_add(event.moved());
                &mut self.data_busy
            }
            Op::Fsync | Op::Fdatasync | Op::SyncRange | Op::SyncAll => &mut self.data_busy,
            _ => &mut self.metadata_busy,
        };
        *busy = busy.saturating_add(event.duration);
    }
}
