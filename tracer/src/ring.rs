//! Makes the ring, and hands out its lanes.

use core::ffi::CStr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use ckptrace_shared::block::FORMAT_VERSION;
use ckptrace_shared::clock::TickSource;
use ckptrace_shared::ring::{self, Header, LANES, PREPARING, RING_BYTES, UNUSED};
use ckptrace_shared::settings as names;

use crate::lane::Lane;
use crate::live::LIVE;
use crate::sys::{self, Errno, Fd, Scratch};
use crate::text::Text;
use crate::warn::{self, Topic};
use crate::{dmtcp, settings};

/// Only once a stream has started.
pub fn header() -> &'static Header {
    // SAFETY: the ring stays mapped while its stream lasts, and only atomics in it change.
    unsafe { &*(LIVE.ring.get() as *const Header) }
}

pub fn lane(index: usize) -> &'static Lane {
    // SAFETY: each lane starts on a page of the ring, and zeros are a valid `Lane`.
    unsafe { &*((LIVE.ring.get() + ring::lane_offset(index % LANES)) as *const Lane) }
}

pub fn count_lost(events: u64) {
    // A child that was forked in the middle of a hook has no ring yet.
    if events > 0 && LIVE.ring.get() != 0 {
        // Relaxed: a sum that orders nothing else.
        header().lost.fetch_add(events, Relaxed);
    }
}

pub fn lost() -> u64 {
    // Relaxed: as in `count_lost`.
    header().lost.load(Relaxed)
}

fn with_path<T>(stream: u64, using: impl FnOnce(&CStr) -> sys::Result<T>) -> sys::Result<T> {
    let mut scratch = Scratch::new(4096)?;
    let mut path = Text::new(scratch.bytes());
    path.push(directory()).push(b"/").push(ring::RING_PREFIX.as_bytes()).hex(stream).push(ring::RING_SUFFIX.as_bytes());
    using(path.c_str().ok_or(Errno(libc::ENAMETOOLONG))?)
}

fn directory() -> &'static [u8] {
    settings::get().value(names::SHM_DIR).unwrap_or(names::DEFAULT_SHM_DIR.as_bytes())
}

/// Makes this stream's ring at `address`, or anywhere if that is 0. Signals must be blocked.
///
/// # Safety
/// `address` must be that of an earlier ring.
pub unsafe fn create(address: usize, stream: u64, clock: (TickSource, u64), trace_path: &[u8]) -> sys::Result<()> {
    // SAFETY: the caller vouches for the address.
    let shared = dmtcp::would_spare_ring().then(|| with_path(stream, |path| unsafe { map_shared(address, path) }));
    if let Some(Err(error)) = shared {
        let risk = b"); a killed process may lose its last few seconds of events";
        warn::once(Topic::Ring, &[b"cannot use shared memory in ", directory(), b" (", warn::cause(error), risk]);
    }
    let shared = shared.and_then(Result::ok);
    let base = match shared {
        Some(base) => base,
        // SAFETY: the caller vouches for the address.
        None => unsafe { sys::map(address, RING_BYTES, sys::READ_WRITE, None) }?,
    };
    LIVE.ring.set(base);
    LIVE.ring_is_shared.set(shared.is_some());
    // SAFETY: the page was just mapped, and no other thread knows of it yet.
    let header = unsafe { &mut *(base as *mut Header) };
    (header.version, header.stream, (header.tick_source, header.wall_offset)) = (FORMAT_VERSION, stream, clock);
    Text::new(&mut header.trace_path).push(trace_path);
    // Allocating the page left a signal mask in its last bytes.
    header.owners[LANES - 2..].iter_mut().for_each(|owner| *owner.get_mut() = UNUSED);
    header.magic = ring::RING_MAGIC;
    Ok(())
}

unsafe fn map_shared(address: usize, path: &CStr) -> sys::Result<usize> {
    let file = Fd::open(path, libc::O_RDWR | libc::O_CREAT | libc::O_EXCL, 0o600)?;
    let prepare = || {
        file.lock()?;
        file.truncate(RING_BYTES as u64)?;
        // SAFETY: the caller vouches for the address; the mapping is new, so its pages hold nothing.
        unsafe {
            let base = sys::map(address, RING_BYTES, sys::READ_WRITE, Some(&file))?;
            // A child that kept the mapping would keep the lock, and make its dead parent look alive.
            let is_ready = sys::advise(base, RING_BYTES, libc::MADV_DONTFORK).is_ok()
                && sys::allocate_page(base)
                && sys::allocate_page(base + ring::lane_offset(0));
            if !is_ready && address == 0 {
                sys::unmap(base, RING_BYTES);
            }
            if is_ready { Ok(base) } else { Err(Errno(libc::ENOSPC)) }
        }
    };
    prepare().inspect_err(|_| sys::unlink(path))
}

/// Takes the ring's file away. The mapping stays usable.
pub fn unlink() {
    if LIVE.ring_is_shared.get() {
        _ = with_path(header().stream, |path| {
            sys::unlink(path);
            Ok(())
        });
    }
}

/// Puts private memory where a ring was, for a thread that was stopped while it wrote there.
///
/// # Safety
/// `address` must be that of a ring which no stream uses any more.
pub unsafe fn neutralize(address: usize) {
    // SAFETY: the caller vouches for the address.
    _ = unsafe { sys::map(address, RING_BYTES, sys::READ_WRITE, None) };
}

/// As [`neutralize`], in a child that did not inherit its parent's ring.
pub fn fill_hole(address: usize) {
    sys::map_if_free(address, RING_BYTES);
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

/// Takes a lane that is unused, or whose thread has ended; it may still hold that thread's records.
pub fn claim(thread: u32) -> Option<usize> {
    (0..LANES).find(|&index| {
        let before = owner(index);
        let is_free = before == UNUSED || (before != PREPARING && sys::thread_is_gone(LIVE.pid.get(), before));
        // A lane with records must stay visible to a collector while it changes hands.
        let next = if before == UNUSED { PREPARING } else { thread };
        // AcqRel: of two threads that find the same lane free, only one gets it.
        is_free
            && header().owners[index].compare_exchange(before, next, AcqRel, Relaxed).is_ok()
            && (before != UNUSED || prepare(index, thread))
    })
}

/// Makes an empty lane of one that is marked as being prepared, and gives it to `thread`.
pub fn prepare(index: usize, thread: u32) -> bool {
    let lane = lane(index);
    // SAFETY: the lane is marked, so nobody reads it, and what it holds is of no use.
    let has_page = unsafe { sys::allocate_page(lane as *const Lane as usize) };
    if has_page {
        lane.reset(index, thread);
    }
    assign(index, if has_page { thread } else { UNUSED });
    has_page
}
