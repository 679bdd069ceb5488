//! The ring: a header page, one lane for each thread, and the description of its stream.
//!
//! A lane holds one growing chunk. Only its owner writes it, and nobody ever waits: any thread or process may copy
//! the committed part out at any time, and [`Cursor`] tells it whether the copy is good.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::block::field;
use crate::clock::TickSource;

pub const RING_MAGIC: [u8; 8] = *b"CKPTRING";
/// A ring is this prefix, its stream as 16 hex digits, and [`RING_SUFFIX`].
pub const RING_PREFIX: &str = "ckptrace-";
pub const RING_SUFFIX: &str = ".ring";
/// An empty file among the rings says that a job has warned of something on this node. Its name is [`RING_PREFIX`],
/// the hash of the trace directory as 16 hex digits, a dash, anything, and this suffix.
pub const TOLD_SUFFIX: &str = ".told";

pub const PAGE_BYTES: usize = 4096;
pub const LANES: usize = 512;
const WIDE_LANES: usize = 8;
const WIDE_LANE_BYTES: usize = 256 << 10;
const NARROW_LANE_BYTES: usize = 8 << 10;
pub const MAX_LANE_BYTES: usize = WIDE_LANE_BYTES;
pub const RING_BYTES: usize = DESCRIPTION_OFFSET + DESCRIPTION_BYTES;

/// The ring's last region. It starts with a u32 that is 0, or the ending that the process could not write.
pub const DESCRIPTION_OFFSET: usize = lane_offset(LANES);
pub const DESCRIPTION_BYTES: usize = 8 << 10;
/// Where in the description the stream's whole process block lies.
pub const PROCESS_OFFSET: usize = 8;
/// The process has exited, with the status in the low 8 bits.
pub const EXITED: u32 = 0x100;
/// The process has gone on to another program.
pub const REPLACED: u32 = 0x200;

/// Where a lane's chunk starts. Before it stand the cursor, the thread, the calls and the writer's private state.
pub const CHUNK_OFFSET: usize = 512;
const THREAD_OFFSET: usize = 8;
/// A lane's u64 whose bits in [`CALLS_UNDER_WAY`] count the calls begun and not yet recorded. The rest only rises.
pub const CALLS_OFFSET: usize = 16;
pub const CALLS_UNDER_WAY: u64 = 0xff;

/// The owner of a lane that was never used.
pub const UNUSED: u32 = 0;
/// The owner of a lane whose first page may not exist yet.
pub const PREPARING: u32 = u32::MAX;

pub const fn lane_offset(lane: usize) -> usize {
    let wide = if lane < WIDE_LANES { lane } else { WIDE_LANES };
    PAGE_BYTES + wide * WIDE_LANE_BYTES + (lane - wide) * NARROW_LANE_BYTES
}

pub const fn lane_bytes(lane: usize) -> usize {
    if lane < WIDE_LANES { WIDE_LANE_BYTES } else { NARROW_LANE_BYTES }
}

/// The first page of a ring.
#[repr(C)]
pub struct Header {
    pub magic: [u8; 8],
    pub version: u32,
    pub tick_source: TickSource,
    pub stream: u64,
    /// The wall clock less the monotonic one, when the stream began.
    pub wall_offset: u64,
    pub lost: AtomicU64,
    /// The file that the stream appends to, ended by a zero byte; cut if longer.
    pub trace_path: [u8; 2008],
    /// The thread that writes each lane.
    pub owners: [AtomicU32; LANES],
}

const _: () = assert!(size_of::<Header>() == PAGE_BYTES);

/// A copy of a [`Header`], as another process reads it from the ring's file.
pub struct HeaderCopy<'a> {
    pub version: u32,
    pub tick_source: TickSource,
    pub stream: u64,
    pub wall_offset: u64,
    pub lost: u64,
    pub trace_path: &'a [u8],
    owners: &'a [u8],
}

impl<'a> HeaderCopy<'a> {
    pub fn parse(page: &'a [u8]) -> Option<Self> {
        use core::mem::offset_of;
        let page = page.get(..PAGE_BYTES).filter(|page| page.starts_with(&RING_MAGIC))?;
        let (front, owners) = page.split_at(offset_of!(Header, owners));
        let counter = TickSource::Counter as u32 == u32::from_le_bytes(field(page, offset_of!(Header, tick_source))?);
        Some(Self {
            version: u32::from_le_bytes(field(page, offset_of!(Header, version))?),
            tick_source: if counter { TickSource::Counter } else { TickSource::Monotonic },
            stream: u64::from_le_bytes(field(page, offset_of!(Header, stream))?),
            wall_offset: u64::from_le_bytes(field(page, offset_of!(Header, wall_offset))?),
            lost: u64::from_le_bytes(field(page, offset_of!(Header, lost))?),
            trace_path: front[offset_of!(Header, trace_path)..].split(|&byte| byte == 0).next()?,
            owners,
        })
    }

    /// The lanes that may hold records.
    pub fn used_lanes(&self) -> impl Iterator<Item = usize> {
        let owners = self.owners.as_chunks().0.iter().map(|&owner| u32::from_le_bytes(owner));
        owners.enumerate().filter(|&(_, owner)| owner != UNUSED && owner != PREPARING).map(|(lane, _)| lane)
    }
}

/// Which chunk a lane holds, and how much of it is complete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub sequence: u32,
    pub length: u32,
}

impl Extent {
    #[inline(always)]
    pub const fn from_word(word: u64) -> Self {
        Self { sequence: (word >> 32) as u32, length: word as u32 }
    }

    #[inline(always)]
    pub const fn word(self) -> u64 {
        (self.sequence as u64) << 32 | self.length as u64
    }

    /// The extent and the thread in a copy of the start of a lane.
    pub fn parse_with_thread(lane: &[u8]) -> Option<(Self, u32)> {
        Some((Self::from_word(u64::from_le_bytes(field(lane, 0)?)), u32::from_le_bytes(field(lane, THREAD_OFFSET)?)))
    }
}

/// An atomic word. The model checker supplies its own.
pub trait Word {
    fn load(&self, order: Ordering) -> u64;
    fn store(&self, value: u64, order: Ordering);
    fn fence(order: Ordering);
}

impl Word for AtomicU64 {
    #[inline(always)]
    fn load(&self, order: Ordering) -> u64 {
        self.load(order)
    }

    #[inline(always)]
    fn store(&self, value: u64, order: Ordering) {
        self.store(value, order);
    }

    #[inline(always)]
    fn fence(order: Ordering) {
        core::sync::atomic::fence(order);
    }
}

/// The first word of a lane, and the whole protocol between its owner and those who copy it.
#[repr(transparent)]
pub struct Cursor<W = AtomicU64>(pub W);

impl<W: Word> Cursor<W> {
    /// The owner's view.
    #[inline(always)]
    pub fn extent(&self) -> Extent {
        // Relaxed: only the owner stores, so it cannot race with itself.
        Extent::from_word(self.0.load(Ordering::Relaxed))
    }

    /// The owner makes the records up to `extent` visible.
    #[inline(always)]
    pub fn commit(&self, extent: Extent) {
        // Release: a rescuer must not see the new length before the bytes that it covers.
        self.0.store(extent.word(), Ordering::Release);
    }

    /// The owner, having written the chunk out, begins the next one.
    pub fn recycle(&self) {
        self.commit(Extent { sequence: self.extent().sequence.wrapping_add(1), length: 0 });
        // Release: a rescuer that copied any byte of the next chunk must also see the new sequence.
        W::fence(Ordering::Release);
    }

    /// Anyone runs `copy` on the committed part. Returns its extent, or `None` if the owner has meanwhile written
    /// the chunk out itself and the copy may be torn.
    pub fn rescue(&self, copy: impl FnOnce(Extent)) -> Option<Extent> {
        // Acquire: pairs with `commit`, so that the bytes are not older than the length.
        let extent = Extent::from_word(self.0.load(Ordering::Acquire));
        copy(extent);
        // Acquire: pairs with the fence in `recycle`, so that the check is not older than the bytes.
        W::fence(Ordering::Acquire);
        (Extent::from_word(self.0.load(Ordering::Relaxed)).sequence == extent.sequence).then_some(extent)
    }
}
