//! Reads a ring of completions, and leaves the program's own cursor alone.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Acquire;

use crate::os::foreign::Reader;

const AIO_MAGIC: u32 = 0xa10a_10a1;
const AIO_HEADER_BYTES: usize = 32;
/// A flag of an io_uring's completion: the request has another to come.
const HAS_MORE: u64 = 2 << 32;

#[derive(Clone, Copy)]
pub struct Completions {
    /// The addresses of the kernel's cursor and of the first entry.
    tail: usize,
    entries: usize,
    pub(super) count: u32,
    entry_bytes: u32,
    cursor: u32,
    is_aio: bool,
}

/// The kernel has written over entries that were not read.
pub struct Overrun;

impl Completions {
    /// Those of a context of kernel aio, which is the address of its ring.
    pub fn of_context(context: usize) -> Option<Self> {
        let mut reader = Reader::wary();
        let mut halves =
            |index: usize| reader.word(context.wrapping_add(8 * index)).map(|word| [word as u32, (word >> 32) as u32]);
        let ([_, count], [_, cursor], [magic, _], [unknown_features, _]) =
            (halves(0)?, halves(1)?, halves(2)?, halves(3)?);
        let (tail, entries) = (context + 12, context + AIO_HEADER_BYTES);
        (magic == AIO_MAGIC && unknown_features == 0 && context.is_multiple_of(4096) && cursor < count)
            .then_some(Self { tail, entries, count, entry_bytes: 32, cursor, is_aio: true })
    }

    /// # Safety
    /// The addresses must be those of an io_uring's ring of `count` entries.
    pub unsafe fn of_io_uring(tail: usize, entries: usize, count: u32, entry_bytes: u32) -> Self {
        let ring = Self { tail, entries, count, entry_bytes, cursor: 0, is_aio: false };
        Self { cursor: ring.tail(), ..ring }
    }

    /// What tells a request of kernel aio from others. A program may use one control block for several at once.
    pub fn aio_tag(block: usize, data: u64) -> u64 {
        block as u64 ^ data.rotate_left(32)
    }

    /// Outside a call on the queue, the program may have unmapped it unseen.
    pub(super) fn are_mapped(&self) -> bool {
        let mut reader = Reader::wary();
        let last = self.entries + self.count as usize * self.entry_bytes as usize - 1;
        reader.byte(self.tail).is_some() && reader.byte(last).is_some()
    }

    fn tail(&self) -> u32 {
        // SAFETY: the ring is mapped while its queue is followed. Acquire: the kernel fills an entry before it moves
        // this, so an entry that is read first could be stale.
        unsafe { &*(self.tail as *const AtomicU32) }.load(Acquire)
    }

    /// The tag and the result of the next request that has ended.
    pub(super) fn next(&mut self) -> Option<Result<(u64, i64), Overrun>> {
        while self.cursor != self.tail() {
            let index = if self.is_aio { self.cursor } else { self.cursor & (self.count - 1) };
            let entry = (self.entries + index as usize * self.entry_bytes as usize) as *const u64;
            // SAFETY: the entry lies in the ring, and has three words in kernel aio and two in an io_uring.
            let word = |index| unsafe { entry.add(index).read_volatile() };
            let (first, second) = (word(0), word(1));
            if self.is_aio {
                self.cursor = if index + 1 == self.count { 0 } else { index + 1 };
                return Some(Ok((Self::aio_tag(second as usize, first), word(2) as i64)));
            }
            // Kernel aio takes no more requests than its ring holds, but an io_uring does.
            if self.tail().wrapping_sub(self.cursor) > self.count {
                self.cursor = self.tail();
                return Some(Err(Overrun));
            }
            self.cursor = self.cursor.wrapping_add(1);
            if second & HAS_MORE == 0 {
                return Some(Ok((first, (second as i32).into())));
            }
        }
        None
    }
}
