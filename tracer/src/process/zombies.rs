//! Carries the children that have ended, and that their parent has not yet waited for, over a restart.
//!
//! DMTCP forgets them. The parent's `wait` then fails, which Python takes for a status of 0.

use core::mem::transmute;

use ckptrace_shared::descriptors::numbers_in;

use super::journal;
use crate::os::cells::{Count, SetAtStart};
use crate::os::child::{self, End};
use crate::os::file::{self, Fd};
use crate::os::signals::SignalsBlocked;
use crate::os::{symbols, task};
use crate::recorder::warn;

const MOST: usize = 1024;
/// A child that is ending has left DMTCP a moment before it is a zombie.
const PATIENCE_MS: u32 = 200;

static COUNT: Count = Count::new();
/// Each with the pid that the program knows.
#[unsafe(link_section = ".sbss.tables")]
static ZOMBIES: SetAtStart<[(i32, End); MOST]> = SetAtStart::new([(0, End::Exit(0)); MOST]);

/// DMTCP's table from the program's pids to the kernel's.
struct PidTable(usize);

impl PidTable {
    fn find() -> Option<Self> {
        let instance = symbols::first(c"_ZN5dmtcp15VirtualPidTable8instanceEv")?;
        // SAFETY: the name spells the parameters, here and below.
        Some(Self(unsafe { transmute::<usize, extern "C" fn() -> usize>(instance)() }))
    }

    /// `None` for a process that was not the job's, such as DMTCP's gzip.
    fn programs_pid(&self, real: i32) -> Option<i32> {
        let method = symbols::first(c"_ZN5dmtcp15VirtualPidTable13realToVirtualEi")?;
        // SAFETY: as above.
        Some(unsafe { transmute::<usize, extern "C" fn(usize, i32) -> i32>(method)(self.0, real) })
            .filter(|&pid| pid != real)
    }

    fn enter(&self, pid: i32, real: i32) -> Option<()> {
        let method = symbols::first(c"_ZN5dmtcp15VirtualPidTable13updateMappingEii")?;
        // SAFETY: as above.
        unsafe { transmute::<usize, extern "C" fn(usize, i32, i32)>(method)(self.0, pid, real) };
        Some(())
    }
}

/// # Safety
/// Every other thread must be suspended.
pub unsafe fn note() {
    COUNT.set(0);
    for_each(&mut |zombie| {
        let index = COUNT.increment() as usize - 1;
        // SAFETY: the caller vouches for the other threads.
        unsafe { ZOMBIES.change(|zombies| zombies.get_mut(index).into_iter().for_each(|place| *place = zombie)) };
    });
}

fn for_each(visit: &mut dyn FnMut((i32, End))) -> Option<()> {
    // Only `job` steers the coordinator clear of their pids.
    (journal::is_on() && child::end_of(None, libc::WNOHANG).is_ok()).then_some(())?;
    let (table, all) = (PidTable::find()?, Fd::open(c"/proc", libc::O_RDONLY | libc::O_DIRECTORY, 0).ok()?);
    let mut buffer = [0; 2048];
    while let entries @ [_, ..] = file::read_folder(all.0, &mut buffer) {
        numbers_in(entries).filter_map(|real| Some((end_of(real)?, real))).for_each(|(end, real)| {
            table.programs_pid(real).into_iter().for_each(|pid| visit((pid, end)));
        });
    }
    Some(())
}

fn end_of(real: i32) -> Option<End> {
    for _ in 0..PATIENCE_MS {
        match child::end_of(Some(real), libc::WNOHANG).ok()? {
            None if child::is_ending(real) => task::sleep_a_millisecond(),
            end => return end,
        }
    }
    None
}

/// Comes once DMTCP has filled its table again.
pub fn revive() {
    let (_blocked, count, zombies) = (SignalsBlocked::new(), COUNT.get() as usize, ZOMBIES.get());
    let revive = |&&(pid, end): &&(i32, End)| {
        PidTable::find().and_then(|table| table.enter(pid, child::make_ended(end).ok()?)).is_some()
    };
    if zombies.iter().take(count).filter(revive).count() < count {
        warn::always(&[b"the exit status of a child that had ended before the checkpoint is lost"]);
    }
}
