//! MANA, under which a rank is one process with two C libraries, and so two tracers.
//!
//! The lower half holds the MPI library, and is not saved. It loads the upper half, which is the application.

use core::ffi::CStr;

use ckptrace_shared::programs::{MANA_LOADER, base_name, restores_under_mana};

use crate::os::cells::{Address, Count};
use crate::os::foreign::Strings;
use crate::os::symbols;
use crate::recorder::{LIVE, Thread, flush_as, stream};

/// Only MANA's plugin defines it.
pub const SIGN: &CStr = c"MPI_MANA_Internal";

/// Whether MANA's plugin is loaded beside this tracer.
pub fn is_loaded() -> bool {
    symbols::first(SIGN).is_some()
}

/// `executable` is the program that the kernel started. Both halves have the same.
pub fn is_either_half(executable: &[u8]) -> bool {
    base_name(executable) == MANA_LOADER.as_bytes()
}

/// What a job maps after a restart lies between the libraries of the lower half, and the next restart hangs unless those
/// lie where they did. One more library would move them, so the tracer must stay out. The restored job has its own.
pub fn is_restart(program: &CStr, arguments: Strings) -> bool {
    restores_under_mana(program.to_bytes(), arguments.iter().map(CStr::to_bytes))
}

/// What the upper half asks of the lower half's tracer, which hears of no checkpoint and no exit.
#[repr(u8)]
pub enum Errand {
    Flush,
    End,
}

/// The lower half's [`run_errand`], and the upper half's stream that may call it. A child or a restored process has none.
static LOWER_HALF: (Address, Count) = (Address::new(), Count::new());

/// What the lower half tells the upper one; 0 in any other program.
pub fn errand_address(executable: &[u8]) -> usize {
    if is_either_half(executable) && !is_loaded() { run_errand as *const () as usize } else { 0 }
}

pub fn meet_lower_half(errand_address: usize) {
    LOWER_HALF.0.set(errand_address);
    LOWER_HALF.1.set(LIVE.stream_number.get());
}

#[inline(never)]
pub fn ask_lower_half(errand: Errand) {
    if LOWER_HALF.0.get() != 0 && LOWER_HALF.1.get() == LIVE.stream_number.get() {
        // SAFETY: the lower half gave the address of that function, and stays for as long as this stream does.
        unsafe { core::mem::transmute::<usize, extern "C" fn(Errand)>(LOWER_HALF.0.get())(errand) };
    }
}

/// It runs on a thread of the upper half, so it must touch no thread-local of this one.
extern "C" fn run_errand(errand: Errand) {
    match errand {
        Errand::Flush => flush_as(&Thread::visitor()),
        Errand::End => _ = stream::end(&Thread::visitor(), None),
    }
}
