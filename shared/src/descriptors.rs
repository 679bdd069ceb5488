//! Reads a listing of `/proc/PID/fd`.

use core::ops::RangeInclusive;

use crate::settings::parse_number;

/// The numbers that DMTCP keeps for itself.
pub const DMTCPS: RangeInclusive<i32> = 820..=850;

/// In an entry of a folder, as `getdents64` gives it.
const LENGTH: usize = 16;
const NAME: usize = 19;

/// The descriptors that these `entries` of the folder name.
pub fn numbers_in(mut entries: &[u8]) -> impl Iterator<Item = i32> {
    let names = core::iter::from_fn(move || {
        let length = u16::from_ne_bytes(*entries.get(LENGTH..)?.first_chunk()?);
        entries.split_off(..usize::from(length).max(NAME))?.get(NAME..)?.split(|&byte| byte == 0).next()
    });
    names.filter_map(|name| parse_number(name, 10)?.try_into().ok())
}
