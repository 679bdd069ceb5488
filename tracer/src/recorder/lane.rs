//! One thread's part of the ring. Only the owner calls these methods, apart from `rescue` and `calls`.

use core::cell::{Cell, UnsafeCell};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Release};

use ckptrace_shared::codec::{Predictor, Record, Sink};
use ckptrace_shared::ring::{self, CALLS_UNDER_WAY, CHUNK_OFFSET, Cursor, Extent, PAGE_BYTES};

use crate::os::cells::{Count, Number};
use crate::os::memory;

#[repr(C)]
pub struct Lane {
    pub cursor: Cursor,
    pub thread: Count,
    /// How long the chunk may grow within the pages that exist.
    room: Cell<u32>,
    calls: AtomicU64,
    /// The tick after which the chunk is written out though it is not full.
    pub due: Cell<u64>,
    /// The extent that is already in the trace file.
    pub saved: Number,
    /// The extent that will be, if the trace file closes well.
    pub written: Number,
    pub index: Cell<u16>,
    predictor: UnsafeCell<Predictor>,
}

const _: () = assert!(size_of::<Lane>() <= CHUNK_OFFSET && core::mem::offset_of!(Lane, calls) == ring::CALLS_OFFSET);

/// The free end of a chunk.
#[derive(Clone, Copy)]
pub struct Tail(*mut u8);

impl Sink for Tail {
    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) {
        // SAFETY: the caller of `Lane::append` made sure of the room.
        unsafe {
            core::ptr::copy_nonoverlapping(bytes.as_ptr(), self.0, bytes.len());
            self.0 = self.0.add(bytes.len());
        }
    }

    #[inline(always)]
    fn reserve_byte(&mut self) -> usize {
        let place = self.0 as usize;
        self.0 = self.0.wrapping_add(1);
        place
    }

    #[inline(always)]
    fn fill_byte(&mut self, place: usize, value: u8) {
        // SAFETY: `reserve_byte` gave the place, within the same room.
        unsafe { *(place as *mut u8) = value };
    }
}

impl Lane {
    #[inline(always)]
    fn chunk_start(&self) -> *mut u8 {
        (self as *const Self as usize + CHUNK_OFFSET) as *mut u8
    }

    #[inline(always)]
    pub fn has_room(&self, extent: Extent, bytes: usize) -> bool {
        extent.length as usize + bytes <= self.room.get() as usize
    }

    /// # Safety
    /// The lane must have room after `extent` for all that `encode` writes, and no other `append` may be under way.
    #[inline(always)]
    pub unsafe fn append(&self, extent: Extent, encode: impl FnOnce(&mut Predictor, &mut Tail)) {
        let mut tail = Tail(self.chunk_start().wrapping_add(extent.length as usize));
        // SAFETY: the caller rules out another use of the predictor.
        encode(unsafe { &mut *self.predictor.get() }, &mut tail);
        self.cursor.commit(Extent { length: (tail.0 as usize - self.chunk_start() as usize) as u32, ..extent });
    }

    /// The word that a block of calls holds.
    #[inline(always)]
    pub fn calls(&self) -> u64 {
        // Acquire: pairs with `show_calls`.
        self.calls.load(Acquire)
    }

    pub fn calls_under_way(&self) -> u64 {
        self.calls() & CALLS_UNDER_WAY
    }

    #[inline(always)]
    pub fn show_calls(&self, under_way: u8) {
        // Release: whoever sees that a call is over must also see its record.
        self.calls.store((self.calls() | CALLS_UNDER_WAY).wrapping_add(1) | u64::from(under_way), Release);
    }

    pub fn reset(&self, index: usize, thread: u32) {
        self.cursor.commit(Extent::default());
        self.saved.set(0);
        self.written.set(0);
        self.show_calls(0);
        self.thread.set(thread);
        self.index.set(index as u16);
        self.room.set((PAGE_BYTES - CHUNK_OFFSET) as u32);
        self.due.set(0);
        self.forget();
    }

    /// Starts the next chunk.
    #[inline(never)]
    pub fn recycle(&self) {
        if self.cursor.extent().length > 0 {
            self.cursor.recycle();
        }
        self.forget();
    }

    #[inline(never)]
    fn forget(&self) {
        // SAFETY: only the owner uses the predictor, and it is in no `append` that will go on.
        unsafe { self.predictor.get().write(Predictor::default()) };
    }

    /// Doubles the pages of the lane, as far as its size and shared memory allow. Says whether it gained any.
    pub fn grow(&self) -> bool {
        let before = self.room.get() as usize + CHUNK_OFFSET;
        let pages = (before..ring::lane_bytes(self.index.get().into()).min(2 * before)).step_by(PAGE_BYTES);
        // SAFETY: these pages lie past the room, so they hold nothing.
        let gained = pages.take_while(|page| unsafe { memory::touch(self as *const Self as usize + page) }).count();
        self.room.set(self.room.get() + (gained * PAGE_BYTES) as u32);
        gained > 0
    }

    pub fn chunk(&self) -> &[u8] {
        // SAFETY: these bytes are committed, and change only after the owner recycles the lane.
        unsafe { core::slice::from_raw_parts(self.chunk_start(), self.cursor.extent().length as usize) }
    }

    /// The events of the chunk that are not in the trace file.
    pub fn unsaved_events(&self) -> u64 {
        let (saved, chunk) = (Extent::from_word(self.saved.get()), self.chunk());
        let saved_bytes = if saved.sequence == self.cursor.extent().sequence { saved.length as usize } else { 0 };
        let (mut rest, mut predictor, mut count) = (chunk, Predictor::default(), 0);
        while let Ok(record) = predictor.decode(&mut rest) {
            count += u64::from(matches!(record, Record::Event(_)) && chunk.len() - rest.len() > saved_bytes);
        }
        count
    }

    /// Copies the chunk of any thread's lane into `buffer`, and gives its extent and thread if the copy is good.
    pub fn rescue(&self, buffer: &mut [u8]) -> Option<(Extent, u32)> {
        let mut thread = 0;
        let extent = self.cursor.rescue(|extent| {
            thread = self.thread.get();
            let length = buffer.len().min(extent.length as usize);
            // SAFETY: both ranges are mapped. If the owner overwrites the bytes meanwhile, the copy is thrown away.
            unsafe { core::ptr::copy_nonoverlapping(self.chunk_start(), buffer.as_mut_ptr(), length) };
        });
        Some((extent?, thread))
    }
}
