//! Reads the program's memory. A pointer that the kernel would refuse must not crash the tracer.

use core::ffi::{CStr, c_char};

use super::memory;
use super::text::value_of;

/// No CPU has smaller pages.
const PAGE_BYTES: usize = 4096;

pub fn errno() -> i32 {
    // SAFETY: glibc returns the address of this thread's errno.
    unsafe { *libc::__errno_location() }
}

pub fn set_errno(value: i32) {
    // SAFETY: glibc returns the address of this thread's errno.
    unsafe { *libc::__errno_location() = value };
}

pub struct Reader {
    /// The kernel has just read the same memory.
    trusting: bool,
    good_page: usize,
}

impl Reader {
    /// Asks the kernel about each page before it reads there.
    pub fn wary() -> Self {
        Self { trusting: false, good_page: usize::MAX }
    }

    /// As [`Self::wary`], but it need not ask about the page of `known`. That of the stack often holds arguments too.
    pub fn beside<T>(known: &T) -> Self {
        Self { good_page: known as *const T as usize & !(PAGE_BYTES - 1), ..Self::wary() }
    }

    /// For the arguments of a call, if its result proves that it read them all. No error does: the kernel may find it
    /// before it looks at some of them.
    pub fn trusting_if(were_read: bool) -> Self {
        Self { trusting: were_read, ..Self::wary() }
    }

    fn can_read(&mut self, address: usize) -> bool {
        let page = address & !(PAGE_BYTES - 1);
        let can = page != 0 && (self.trusting || page == self.good_page || memory::is_readable(page));
        if can {
            self.good_page = page;
        }
        can
    }

    pub fn byte(&mut self, address: usize) -> Option<u8> {
        // SAFETY: it lies in a readable page.
        self.can_read(address).then(|| unsafe { *(address as *const u8) })
    }

    #[inline(never)]
    pub fn word(&mut self, address: usize) -> Option<usize> {
        // SAFETY: both ends lie in readable pages.
        (self.can_read(address) && self.can_read(address.wrapping_add(7)))
            .then(|| unsafe { (address as *const usize).read_unaligned() })
    }

    pub fn half_word(&mut self, address: usize) -> Option<u32> {
        // SAFETY: both ends lie in readable pages.
        (self.can_read(address) && self.can_read(address.wrapping_add(3)))
            .then(|| unsafe { (address as *const u32).read_unaligned() })
    }

    /// The string lives as long as the program's call does.
    #[inline(never)]
    pub fn string<'a>(&mut self, address: usize) -> Option<&'a CStr> {
        let mut at = address;
        while self.can_read(at) {
            let in_page = PAGE_BYTES - at % PAGE_BYTES;
            // SAFETY: the search stays within a readable page.
            if unsafe { libc::strnlen(at as *const c_char, in_page) } < in_page {
                // SAFETY: every byte up to the zero was found readable.
                return Some(unsafe { CStr::from_ptr(address as *const c_char) });
            }
            at += in_page;
        }
        None
    }

    /// A list such as `argv`. A null pointer is an empty list, as it is for the kernel.
    #[inline(never)]
    pub fn strings<'a>(&mut self, address: usize) -> Option<Strings<'a>> {
        if address == 0 {
            return Some(Strings(&[]));
        }
        let (mut count, mut texts) = (0, Self { ..*self });
        while let string @ 1.. = self.word(address.wrapping_add(count * 8))? {
            texts.string(string)?;
            count += 1;
        }
        // SAFETY: each of the words was read above.
        address.is_multiple_of(8).then(|| Strings(unsafe { core::slice::from_raw_parts(address as *const _, count) }))
    }
}

/// Pointers to strings that were all found readable.
#[derive(Clone, Copy)]
pub struct Strings<'a>(&'a [*const c_char]);

impl<'a> Strings<'a> {
    pub fn count(self) -> usize {
        self.0.len()
    }

    pub fn get(self, index: usize) -> Option<&'a CStr> {
        // SAFETY: `Reader::strings` checked it.
        self.0.get(index).map(|&string| unsafe { CStr::from_ptr(string) })
    }

    pub fn iter(self) -> impl Iterator<Item = &'a CStr> {
        (0..).map_while(move |index| self.get(index))
    }

    /// The value of the first entry that reads `name=value`.
    #[inline(never)]
    pub fn variable(self, name: &[u8]) -> Option<&'a [u8]> {
        self.iter().find_map(|entry| value_of(entry.to_bytes(), name))
    }
}
