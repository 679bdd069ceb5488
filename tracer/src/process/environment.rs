//! Keeps this process's own environment fit for the programs that glibc starts unseen, as in `system`.

use core::ffi::{CStr, c_char};

use ckptrace_shared::block::hash;
use ckptrace_shared::settings as names;

use super::lineage::{self, IDENTITY};
use super::settings;
use crate::os::cells::{Number, SetAtStart};
use crate::os::foreign::{Reader, Strings};
use crate::os::symbols;
use crate::os::text::{Text, value_of};

pub const PRELOAD: &[u8] = b"LD_PRELOAD";

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
}

/// Of fixed length, so that a new stream can rewrite it where the environment points.
static LINEAGE_ENTRY: SetAtStart<[u8; lineage::ENTRY_BYTES]> = SetAtStart::new([0; _]);
/// Hashes of the trace directory as this program was given it and as it first published it.
static OWN_DIRECTORIES: [Number; 2] = [const { Number::new() }; 2];

pub fn address() -> usize {
    // SAFETY: reads one pointer that glibc owns.
    unsafe { environ as usize }
}

/// `None` before glibc has started, and after `clearenv`.
#[inline(never)]
pub fn current() -> Option<Strings<'static>> {
    Reader::trusting_if(true).strings(address()).filter(|_| address() != 0)
}

/// Whether `directory` is what this process inherited, rather than the program's choice for a child.
pub fn is_inherited_directory(directory: &[u8]) -> bool {
    OWN_DIRECTORIES.iter().any(|own| own.get() == hash(directory, 0))
}

/// # Safety
/// As for [`SetAtStart::change`].
pub unsafe fn update_lineage(errand_address: usize) {
    // SAFETY: the caller vouches for it.
    unsafe { LINEAGE_ENTRY.change(|entry| lineage::write_entry(&mut Text::new(entry), 0, false, errand_address)) }
}

/// Only for the constructor: `putenv` allocates.
pub fn publish() {
    let (Some(variables), Some(directory)) = (current(), settings::get().entries().next()) else { return };
    OWN_DIRECTORIES[0].set(hash(variables.variable(names::DIR.as_bytes()).unwrap_or_default(), 0));
    OWN_DIRECTORIES[1].set(hash(settings::get().directory(), 0));
    if IDENTITY.get().hides_variables {
        return hide(variables);
    }
    // glibc's own, because bash has one that works only once its `main` has run.
    let Some(putenv) = symbols::in_c_library(c"putenv") else { return };
    for entry in [directory.as_ptr(), LINEAGE_ENTRY.get().as_ptr().cast()] {
        // SAFETY: that is the signature of `putenv`, and both entries are static and end with a zero byte.
        unsafe { core::mem::transmute::<usize, extern "C" fn(*const c_char) -> i32>(putenv)(entry) };
    }
}

/// Takes out what the parent's `exec` hook put in.
fn hide(variables: Strings) {
    let library = symbols::tracer().map_or(c"", symbols::Link::path).to_bytes();
    let list = address() as *mut *const c_char;
    let (mut kept, mut is_added) = (0, false);
    for index in 0..variables.count() {
        let entry = variables.get(index).map_or(&[][..], CStr::to_bytes);
        let other_preloads = value_of(entry, PRELOAD).and_then(|preloads| preloads.strip_suffix(library));
        is_added |= value_of(entry, names::LINEAGE.as_bytes()).is_some();
        let start = entry.as_ptr().cast::<c_char>();
        // SAFETY: the list and its strings are writable, `kept` is at most `index`, and `main` has not begun.
        unsafe {
            *list.add(index) = core::ptr::null();
            if other_preloads.is_some_and(|others| !others.is_empty()) {
                *start.cast_mut().add(entry.len() - library.len() - 1) = 0;
            }
            if !(is_added && entry.starts_with(b"CKPTRACE_")) && other_preloads != Some(&[]) {
                *list.add(kept) = start;
                kept += 1;
            }
        }
    }
}
