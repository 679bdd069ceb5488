//! What the calls on a written file do not tell: whether the program went on meanwhile, and a rename that passed no hook.
//!
//! Both are asked of the kernel at the file's open and close, and only where there is reason to.

use ckptrace_shared::event::{Event, Op, cpu_time};

use crate::files::File;
use crate::os::cells::Number;
use crate::os::signals::SignalsBlocked;
use crate::os::text::Text;
use crate::os::{clock, file, task};
use crate::process::{checkpoint, lineage};
use crate::recorder::call::Subject;
use crate::recorder::{Thread, record};

const IS_WRITTEN: u8 = 1;
/// It was made as temporary files are. Libraries that make their own system calls rename those unseen.
const IS_EXCLUSIVE: u8 = 2;

/// When a thread's sleep was last looked into, which costs more than a close.
static LAST_LOOK: Number = Number::new();

#[inline(always)]
pub fn opened(thread: &Thread, file: &File, flags: i32) {
    if flags & libc::O_ACCMODE != libc::O_RDONLY && file.keeps_data() {
        file.set_duties(IS_WRITTEN | if flags & libc::O_EXCL != 0 { IS_EXCLUSIVE } else { 0 });
        mark_cpu_time(thread, file, false);
    }
}

/// `fd` is still open.
#[inline(always)]
pub fn closing(thread: &Thread, file: &File, fd: i32) {
    if file.duties() != 0 {
        mark_cpu_time(thread, file, true);
    }
    if file.duties() & IS_EXCLUSIVE != 0 {
        mark_new_name(thread, file, fd);
    }
}

#[inline(never)]
fn mark_new_name(thread: &Thread, file: &File, fd: i32) {
    if let Some(aux) = file.new_name(thread, fd) {
        record::mark_on(thread, file, Event { aux, ..Event::new(Op::Renamed) });
    }
}

/// Records the CPU time of whoever may have left the writing to this thread: the main thread, or else the parent.
#[inline(never)]
fn mark_cpu_time(thread: &Thread, file: &File, looks_for_sleep: bool) {
    let identity = lineage::IDENTITY.get();
    let is_main = thread.id() == identity.pid;
    if is_main && !identity.may_serve_parent || checkpoint::is_under_way() || file.key() == 0 {
        return;
    }
    let other = if is_main { task::parent_id() } else { identity.pid };
    let Some(size) = task::cpu_time(other, is_main) else { return };
    let aux = if is_main { cpu_time::OF_PARENT } else { 0 }
        | if looks_for_sleep && sleeps_by_the_clock(other) { cpu_time::ASLEEP } else { 0 };
    record::mark_on(thread, file, Event { size, aux, ..Event::new(Op::CpuTime) });
}

/// Of the main thread of `process`. It looks once in a millisecond at most.
fn sleeps_by_the_clock(process: u32) -> bool {
    let now = clock::ticks();
    if now.wrapping_sub(LAST_LOOK.get()) < clock::MOMENT {
        return false;
    }
    LAST_LOOK.set(now);
    // No handler, and no checkpoint, may find the tracer's descriptor open.
    let _blocked = SignalsBlocked::new();
    let (mut path, mut place) = ([0; 32], [0; 48]);
    let mut path = Text::new(&mut path);
    let path = path.push(b"/proc/").decimal(process.into()).push(b"/wchan").c_str();
    path.is_some_and(|path| file::read_file(path, &mut place).ends_with(b"nanosleep"))
}
