//! Makes the ring, and hands out its lanes.

use core::ffi::CStr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use ckptrace_shared::block::FORMAT_VERSION;
use ckptrace_shared::ring::{self, Header, LANES, PAGE_BYTES, PREPARING, UNUSED};

use super::lane::Lane;
use super::live::LIVE;
use super::options::OPTIONS;
use super::warn::{self, Topic};
use crate::os::cells::Count;
use crate::os::file::{self, Fd};
use crate::os::memory::{self, READ_WRITE, Scratch};
use crate::os::text::Text;
use crate::os::{self, Errno, clock, task};

/// Whole pages, whatever their size.
pub const MAPPED_BYTES: usize = ring::RING_BYTES.next_multiple_of(os::arch::LARGEST_PAGE_BYTES);

/// Only while the stream is recording.
pub fn header() -> &'static Header {
    // SAFETY: the ring stays mapped while its stream lasts, and only atomics in it change.
    unsafe { &*(LIVE.ring.get() as *const Header) }
}

/// # Safety
/// Only for the thread that starts the stream, while it has no other reference to the header.
pub unsafe fn header_to_fill() -> &'static mut Header {
    // SAFETY: no other thread knows of the ring yet.
    unsafe { &mut *(LIVE.ring.get() as *mut Header) }
}

pub fn lane(index: usize) -> &'static Lane {
    // SAFETY: each lane starts on a page of the ring, and zeros are a valid `Lane`.
    unsafe { &*((LIVE.ring.get() + ring::lane_offset(index % LANES)) as *const Lane) }
}

pub fn lanes_in_use() -> impl Iterator<Item = &'static Lane> {
    (0..LANES).filter(|&index| is_in_use(index)).map(lane)
}

/// The place of the stream's process block.
pub fn process_block() -> *mut [u8] {
    let start = LIVE.ring.get() + ring::DESCRIPTION_OFFSET + ring::PROCESS_OFFSET;
    core::ptr::slice_from_raw_parts_mut(start as *mut u8, ring::DESCRIPTION_BYTES - ring::PROCESS_OFFSET)
}

/// Leaves the ending for whoever collects the ring.
pub fn keep_ending(ending: u32) {
    // SAFETY: the description starts with this word, and its pages exist.
    unsafe { &*((LIVE.ring.get() + ring::DESCRIPTION_OFFSET) as *const Count) }.set(ending);
}

pub fn add_lost(events: u64) {
    // Relaxed: a sum that orders nothing else.
    header().lost.fetch_add(events, Relaxed);
}

pub fn lost() -> u64 {
    // Relaxed: as in `add_lost`.
    header().lost.load(Relaxed)
}

/// Calls `using` with the path of the file in the rings' directory that has these numbers and this suffix.
#[inline(never)]
pub fn with_path(numbers: &[u64], suffix: &str, using: &dyn Fn(&CStr) -> os::Result<()>) -> os::Result<()> {
    let mut scratch = Scratch::new(4096)?;
    let mut path = Text::new(scratch.bytes());
    path.push(OPTIONS.get().ring_directory).push(b"/");
    for (index, &number) in numbers.iter().enumerate() {
        path.push(if index == 0 { ring::RING_PREFIX.as_bytes() } else { b"-" }).hex(number);
    }
    using(path.push(suffix.as_bytes()).c_str().ok_or(Errno(libc::ENAMETOOLONG))?)
}

/// Makes this stream's ring at `home`, or anywhere if that is 0. Signals must be blocked.
///
/// # Safety
/// `home` must be the address of an earlier ring, and no other thread may be let into the tracer.
pub unsafe fn create(home: usize) -> os::Result<()> {
    let home = if home == 0 { memory::reserve(MAPPED_BYTES)? } else { home };
    let (options, stream) = (OPTIONS.get(), LIVE.stream.get());
    // SAFETY: the address is the tracer's.
    let share = || with_path(&[stream], ring::RING_SUFFIX, &|path| unsafe { map_shared(home, path) });
    let is_shared = options.may_share_ring && share().inspect_err(warn_of_private_ring).is_ok();
    // SAFETY: as above; and nobody else has seen the ring yet.
    let header = unsafe {
        if !is_shared {
            memory::replace(home, MAPPED_BYTES, READ_WRITE, None)?;
        }
        LIVE.ring.set(home);
        header_to_fill()
    };
    LIVE.ring_is_shared.set(is_shared);
    (header.tick_source, header.wall_offset) = clock::choose(options.may_use_counter, options.may_use_vdso);
    (header.version, header.stream) = (FORMAT_VERSION, stream);
    Ok(())
}

fn warn_of_private_ring(error: &Errno) {
    let risk = b"); a killed process may lose its last few seconds of events";
    let directory = OPTIONS.get().ring_directory;
    warn::once(Topic::Ring, &[b"cannot use shared memory in ", directory, b" (", error.cause(), risk]);
}

unsafe fn map_shared(home: usize, path: &CStr) -> os::Result<()> {
    let file = Fd::open(path, libc::O_RDWR | libc::O_CREAT | libc::O_EXCL, 0o600)?;
    let prepare = || {
        file.try_lock()?;
        file.truncate(MAPPED_BYTES as u64)?;
        let first_pages = [0, ring::lane_offset(0), ring::DESCRIPTION_OFFSET];
        // SAFETY: the caller vouches for the address; the mapping is new, so its pages hold nothing.
        unsafe {
            memory::replace(home, MAPPED_BYTES, READ_WRITE, Some(&file))?;
            // A child that kept the mapping would keep the lock, and make its dead parent look alive. One that
            // keeps the stream's state needs it for a moment, to tell itself from a restored process.
            if !LIVE.outlives_forks.get() {
                memory::advise(home, MAPPED_BYTES, libc::MADV_DONTFORK)?;
            }
            first_pages.iter().all(|page| allocate_zeros(home + page)).then_some(()).ok_or(Errno(libc::ENOSPC))
        }
    };
    prepare().inspect_err(|_| file::unlink(path))
}

/// Says whether there was memory for the page.
///
/// # Safety
/// It must be a page of the ring that holds nothing.
#[inline(never)]
unsafe fn allocate_zeros(page: usize) -> bool {
    // SAFETY: the caller vouches for the page, which exists once it is touched.
    unsafe { memory::touch(page).then(|| (page as *mut u64).write_volatile(0)) }.is_some()
}

/// How many bytes of [`process_block`] can be written, of the `wanted` ones.
///
/// # Safety
/// The block must not be written yet.
pub unsafe fn room_for_process_block(wanted: usize) -> usize {
    let (in_first_page, second_page) = (PAGE_BYTES - ring::PROCESS_OFFSET, ring::DESCRIPTION_OFFSET + PAGE_BYTES);
    // SAFETY: the caller vouches that the page holds nothing.
    if wanted > in_first_page && unsafe { allocate_zeros(LIVE.ring.get() + second_page) } {
        process_block().len()
    } else {
        in_first_page
    }
}

/// Takes the ring's file away. The mapping stays usable.
#[inline(never)]
pub fn unlink() {
    LIVE.ring_is_unlinked.set(true);
    if LIVE.ring_is_shared.get() {
        _ = with_path(&[LIVE.stream.get()], ring::RING_SUFFIX, &|path| {
            file::unlink(path);
            Ok(())
        });
    }
}

/// Puts private memory where a ring was, for a thread that was stopped while it wrote there.
///
/// # Safety
/// `home` must be the address of a ring which no stream uses any more.
pub unsafe fn neutralize(home: usize) {
    // SAFETY: the caller vouches for the address.
    _ = unsafe { memory::replace(home, MAPPED_BYTES, READ_WRITE, None) };
}

pub fn owner(index: usize) -> u32 {
    // Acquire: pairs with `assign`, so that a lane is not seen as owned before its first page exists.
    header().owners[index % LANES].load(Acquire)
}

pub fn assign(index: usize, owner: u32) {
    // Release: pairs with `owner`.
    header().owners[index % LANES].store(owner, Release);
}

pub fn is_in_use(index: usize) -> bool {
    !matches!(owner(index), UNUSED | PREPARING)
}

/// Whether a living thread has the lane, or a restart has kept it for one.
#[inline(never)]
pub fn is_held(owner: u32) -> bool {
    owner == PREPARING || (owner != UNUSED && !task::thread_is_gone(LIVE.pid.get(), owner))
}

/// Takes a lane that is unused, or whose thread has ended; it may still hold that thread's records.
pub fn claim(thread: u32) -> Option<usize> {
    (0..LANES).find(|&index| {
        let before = owner(index);
        // A lane with records must stay visible to a collector while it changes hands.
        let next = if before == UNUSED { PREPARING } else { thread };
        // AcqRel: of two threads that find the same lane free, only one gets it.
        !is_held(before)
            && header().owners[index].compare_exchange(before, next, AcqRel, Relaxed).is_ok()
            && (before != UNUSED || prepare(index, thread))
    })
}

/// Makes an empty lane of one that is marked as being prepared, and gives it to `thread`.
#[inline(never)]
pub fn prepare(index: usize, thread: u32) -> bool {
    let lane = lane(index);
    // SAFETY: the lane is marked, so nobody reads it, and what it holds is of no use.
    let has_page = unsafe { allocate_zeros(lane as *const Lane as usize) };
    if has_page {
        lane.reset(index, thread);
    }
    assign(index, if has_page { thread } else { UNUSED });
    has_page
}
