//! Whether the DMTCP in this process, if there is one, can be worked with.

use core::ffi::CStr;

use crate::os::symbols::{self, Object};

pub const REGISTER: &CStr = c"dmtcp_register_plugin";
/// DMTCP asks the first definition of this function which mappings to leave alone.
pub const SKIP_HOOK: &CStr = c"dmtcp_skip_memory_region_ckpting";

/// Every DMTCP since 2.0 has this.
const OF_ANY_VERSION: &CStr = c"dmtcp_get_ckpt_signal";

/// The version to register under, or `None` if DMTCP's own plugins have one whose events are not known, or if it is
/// too old to have plugins register.
///
/// DMTCP 5 ends a process that registers under another version than its own, and has no call that tells it.
#[inline(never)]
pub fn plugin_interface() -> Option<&'static CStr> {
    let Some(library) = symbols::first_to_define(REGISTER) else {
        return symbols::first_to_define(OF_ANY_VERSION).is_none().then_some(c"4");
    };
    match version_of_own_plugins(&library.object()) {
        Some([b'3', 0]) => Some(c"3"),
        Some([b'4', 0]) | None => Some(c"4"),
        Some(_) => None,
    }
}

/// Each has a static descriptor, whose first text is the version and whose fourth is the author.
fn version_of_own_plugins(library: &Object) -> Option<[u8; 2]> {
    let segments = |flags| {
        let loaded = library.segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        loaded.filter(move |segment| segment.p_flags & (libc::PF_R | libc::PF_W) == flags)
    };
    let text_at = |address: usize| {
        let holds =
            |segment| library.addresses(segment).contains(&address) && address + 6 <= library.addresses(segment).end;
        // SAFETY: these bytes lie in a readable segment.
        segments(libc::PF_R).any(holds).then(|| unsafe { *(address as *const [u8; 6]) })
    };
    segments(libc::PF_R | libc::PF_W).find_map(|data| {
        let (start, count) = (library.addresses(data).start.next_multiple_of(8), data.p_filesz as usize / 8);
        // SAFETY: the word lies in a readable segment.
        let word = |index: usize| unsafe { (start as *const usize).add(index).read_volatile() };
        (4..count).find_map(|after| match text_at(word(after - 4))? {
            [first @ b'1'..=b'9', second, ..] if text_at(word(after - 1))? == *b"DMTCP\0" => Some([first, second]),
            _ => None,
        })
    })
}

/// Whether a shared mapping of the tracer's will be left alone at a checkpoint.
pub fn spares_shared_memory() -> bool {
    symbols::is_tracers(SKIP_HOOK) || symbols::first(REGISTER).is_none()
}
