//! The calls that the probe has written down in the memory of `mtcp_restart`.
//!
//! The log is words of 64 bits: how many calls there were, the second of the last one, and a ring of records. A record
//! is the result, the start and the end as `timespec`s, six arguments and the call's number.

use std::io;
use std::os::unix::fs::FileExt;

use nix::time::{ClockId, clock_gettime};

use super::tracee::Syscall;
use crate::capture::stream::now;

/// A power of two.
pub const RECORDS: u64 = 1024;
pub const RECORD_BYTES: u64 = 96;
pub const HEADER_BYTES: u64 = 16;
pub const BYTES: u64 = HEADER_BYTES + RECORDS * RECORD_BYTES;

pub struct Log {
    address: u64,
    taken: u64,
    /// The stream's clock less the monotonic one.
    clock_offset: u64,
}

impl Log {
    pub fn at(address: u64) -> io::Result<Self> {
        // Being interrupted between the two readings can only raise their difference.
        let mut clock_offset = u64::MAX;
        for _ in 0..3 {
            let monotonic = std::time::Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC)?).as_nanos() as u64;
            clock_offset = clock_offset.min(now().saturating_sub(monotonic));
        }
        Ok(Self { address, taken: 0, clock_offset })
    }

    /// The calls since the last time. Their process must be stopped.
    pub fn take(&mut self, memory: &impl FileExt) -> io::Result<Vec<Syscall>> {
        let mut count = [0; 8];
        memory.read_exact_at(&mut count, self.address)?;
        let (count, first) = (u64::from_ne_bytes(count), self.taken % RECORDS);
        // The probe rings before it starts the ring anew.
        let fresh = count.checked_sub(self.taken).filter(|&fresh| fresh <= RECORDS - first);
        let fresh = fresh.ok_or_else(|| io::Error::other("the process could not signal its observer"))?;
        let mut records = vec![0; (fresh * RECORD_BYTES) as usize];
        memory.read_exact_at(&mut records, self.address + HEADER_BYTES + first * RECORD_BYTES)?;
        self.taken = count;
        Ok(records.chunks(RECORD_BYTES as usize).map(|record| self.decode(record)).collect())
    }

    fn decode(&self, record: &[u8]) -> Syscall {
        let word = |place: usize| u64::from_ne_bytes(record.as_chunks().0[place]);
        let time = |place| {
            word(place).wrapping_mul(1_000_000_000).wrapping_add(word(place + 1)).wrapping_add(self.clock_offset)
        };
        Syscall {
            number: word(11) as i64,
            arguments: std::array::from_fn(|place| word(5 + place)),
            result: word(0) as i64,
            start: time(1),
            end: time(3),
        }
    }
}
