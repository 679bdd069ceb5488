//! Under `ckptrace job`, records what a path was before the job changes it. `ckptrace_shared::journal` has the format.
//!
//! Nothing here fails the job's call. A change that cannot be recorded marks the journal as not whole.

mod changes;
mod copy;
mod current;
mod open_files;
mod place;
mod writer;

use ckptrace_shared::programs::ProgramKind;

pub use self::changes::{Change, Path};
pub use self::current::expect_checkpoints;
use super::lineage::IDENTITY;
use super::{enter, settings};
use crate::os::cells::{Count, Flag};
use crate::os::signals::SignalsBlocked;

const UNKNOWN: u32 = 0;
const OFF: u32 = 1;
const ON: u32 = 2;

static STATE: Count = Count::new();
/// Only DMTCP runs, in a checkpoint or a restart, and its changes are not the job's.
static IS_PAUSED: Flag = Flag::new();

#[inline(always)]
pub fn is_on() -> bool {
    STATE.get() != OFF && is_on_now()
}

#[inline(never)]
fn is_on_now() -> bool {
    if STATE.get() == UNKNOWN {
        // The first hook loads the settings. The journal goes on even if the trace cannot.
        enter();
        if settings::get().directory().is_empty() {
            return false;
        }
        let is_dmtcps = matches!(IDENTITY.get().kind, ProgramKind::Restarter | ProgramKind::Coordinator);
        STATE.set(if current::job_folder().is_some() && !is_dmtcps { ON } else { OFF });
    }
    STATE.get() == ON && !IS_PAUSED.get()
}

/// Records what `change` is about to alter, if [`is_on`]. The call must be made while the result lives, so that no
/// checkpoint comes between the two. A call that may wait, as for a FIFO, gets `None`.
#[inline(never)]
pub fn before(change: &Change) -> Option<SignalsBlocked> {
    let blocked = SignalsBlocked::new();
    changes::record(change, true).then_some(blocked)
}

/// DMTCP has suspended the job, and no other plugin has heard of the checkpoint yet.
pub fn begin_pause() {
    IS_PAUSED.set(true);
    current::direct_images();
}

/// Every other plugin is done with a checkpoint or a restart, and the job's threads are still suspended.
///
/// Open files are copied now, and not before the images, since every node has sent its writes to the server by now.
pub fn end_pause(is_restart: bool) {
    current::forget();
    STATE.set(UNKNOWN);
    IS_PAUSED.set(false);
    if is_on() {
        let _blocked = SignalsBlocked::new();
        // The supervisor syncs a checkpoint's journal while the job computes.
        open_files::for_each_writable(&|change| _ = changes::record(change, is_restart));
    }
}
