//! Counters in the key-value store of DMTCP's coordinator.

use core::ffi::CStr;

use crate::dmtcp;

/// Of `dmtcp::kvdb::KVDBRequest` and `KVDBResponse`.
const INCREMENT: i32 = 2;
const SUCCESS: i32 = 0;
const TABLE: &CStr = c"/plugin/ckptrace";

/// A constant `std::string`, as either ABI of libstdc++ reads it. The old one has only the pointer.
#[repr(C)]
pub struct CppString {
    bytes: *const u8,
    length: usize,
    capacity: [usize; 2],
}

/// The bytes of a [`CppString`], after what the old ABI keeps before them.
#[repr(C)]
struct Text {
    length: usize,
    capacity: usize,
    /// Negative, so that a copy does not share the bytes.
    sharers: isize,
    bytes: [u8; 32],
}

impl Text {
    /// What does not fit before the closing zero is left out.
    fn new(text: impl Iterator<Item = u8>) -> Self {
        let mut bytes = [0; _];
        let length = bytes.iter_mut().zip(text.take(31)).map(|(place, byte)| *place = byte).count();
        Self { length, capacity: length, sharers: -1, bytes }
    }

    fn as_cpp(&self) -> CppString {
        let bytes = (&raw const *self).cast::<u8>().wrapping_add(core::mem::offset_of!(Self, bytes));
        CppString { bytes, length: self.length, capacity: [self.capacity, 0] }
    }
}

/// Adds `amount` to the counter that has this `name` and `number`, which starts at 0. Returns its new value.
pub fn add(name: &CStr, number: u32, amount: i64) -> Option<i64> {
    let digits = (0..8).rev().map(|place| b"0123456789abcdef"[(number >> (4 * place)) as usize % 16]);
    let table = Text::new(TABLE.to_bytes().iter().copied());
    let key = Text::new(name.to_bytes().iter().copied().chain(digits));
    let mut before = 0;
    let response = dmtcp::STORE_REQUEST.get()(INCREMENT, &table.as_cpp(), &key.as_cpp(), amount, &mut before);
    (response == SUCCESS).then_some(before + amount)
}
