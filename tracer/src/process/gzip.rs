//! Recognises DMTCP's calls of gzip, for which `ckptrace job` has a faster stand-in.

use core::ffi::CStr;

use ckptrace_shared::programs::{ProgramKind, base_name};
use ckptrace_shared::settings as names;

use super::lineage::IDENTITY;
use super::{checkpoint, settings};
use crate::os::foreign::Strings;

/// Whether `program` may be the gzip of an image. The job's own threads run neither in a checkpoint nor in a restarter.
#[inline(never)]
pub fn may_stand_in_for(program: &CStr) -> bool {
    base_name(program.to_bytes()) == b"gzip"
        && (checkpoint::is_under_way() || IDENTITY.get().kind == ProgramKind::Restarter)
        && settings::get().value(names::FAST).is_some()
}

/// The stand-in knows no other `arguments` than those of DMTCP 3 to 5.
pub fn stands_in_for(program: &CStr, arguments: Strings) -> bool {
    let is = |index, word: &CStr| arguments.get(index) == Some(word);
    may_stand_in_for(program) && arguments.count() == 3 && (is(1, c"-1") || is(1, c"-d")) && is(2, c"-")
}
