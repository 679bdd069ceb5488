//! Keeps DMTCP from unmapping a part of a program that has just started.
//!
//! From 3.1 on, it frees the address that its restore buffer had before the `exec`. Now and then the new program has
//! something of its own there: by an estimate, once in 10,000 starts.

use core::ffi::CStr;
use core::mem::transmute;

use crate::os::cells::{Address, Flag};
use crate::os::memory::Mapping;
use crate::os::patch::{Editor, Redirections};
use crate::os::symbols::Object;
use crate::process::checkpoint;

/// In DMTCP 3, and in 4 and 5. Each uses no other member of its object than the buffer's place and size.
const METHODS: [&CStr; 2] =
    [c"_ZN5dmtcp11ProcessInfo20updateRestoreBufAddrEPvm", c"_ZN5dmtcp11ProcessInfo20updateRestoreBufAddrEv"];
/// Several times the size of that object.
const OBJECT_BYTES: usize = 16 << 10;

static METHOD: Address = Address::new();
static HAS_BUFFER: Flag = Flag::new();

pub fn hook(object: &Object, redirections: &mut Redirections) {
    let found = METHODS.iter().find_map(|name| object.symbols.definition(name));
    if let Some(symbol) = found.filter(|_| METHOD.get() == 0) {
        METHOD.set(object.symbols.address(symbol));
        // SAFETY: the new function leads to this very one.
        unsafe { redirections.redirect(&mut Editor::new(object), symbol, update as *const () as usize) };
    }
}

/// A program's first call gets a blank object, with no old buffer to free. What it sets there goes to the real one.
unsafe extern "C" fn update(this: *mut usize, address: usize, length: usize) {
    let is_first = HAS_BUFFER.raise() && !checkpoint::is_under_way();
    // SAFETY: the arguments are DMTCP's own, and a word that the method sets is a member of the object.
    unsafe {
        let method = transmute::<usize, extern "C" fn(*mut usize, usize, usize)>(METHOD.get());
        let Some(Ok(mut blank)) = is_first.then(|| Mapping::new(OBJECT_BYTES)) else {
            return method(this, address, length);
        };
        let blank = blank.bytes().as_mut_ptr().cast::<usize>();
        method(blank, address, length);
        for index in (0..OBJECT_BYTES / size_of::<usize>()).filter(|&index| *blank.add(index) != 0) {
            *this.add(index) = *blank.add(index);
        }
    }
}
