//! Asks the kernel which pages of a mapping the process has.

use core::ops::Range;

use super::arch::page_bytes;
use super::file::Fd;
use super::signals::SignalsBlocked;
use super::tree::read_at;

/// Pages that are asked about with one call.
const WINDOW: usize = 256;
/// Of a longer mapping, only so many evenly spread windows are looked at. That bounds the time at about 50 ms.
const MOST_WINDOWS: usize = 8192;
/// In the last byte of an entry of `pagemap`: the page is in memory, or is swapped out.
const IS_THERE: u8 = 0xc0;

pub fn bytes_present(addresses: Range<usize>) -> Option<u64> {
    let page = page_bytes();
    let (first, end) = (addresses.start.checked_div(page)?, (addresses.end + page - 1).checked_div(page)?);
    // Signals are blocked first, so that no checkpoint finds the descriptor.
    let (_blocked, mut buffer) = (SignalsBlocked::new(), [0; 8 * WINDOW]);
    let map = Fd::open(c"/proc/self/pagemap", libc::O_RDONLY, 0).ok()?;
    let stride = end.saturating_sub(first).div_ceil(WINDOW * MOST_WINDOWS);
    let (mut at, mut present) = (first, 0);
    while at < end {
        let entries = read_at(map.0, buffer.get_mut(..8 * WINDOW.min(end - at))?, 8 * at as u64).ok()?;
        present += entries.as_chunks::<8>().0.iter().filter(|entry| entry[7] & IS_THERE != 0).count();
        at += stride * WINDOW;
    }
    Some((present * stride * page).min(addresses.len()) as u64)
}
