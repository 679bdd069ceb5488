//! One call of the program's, as a handler sees it.

use core::ffi::CStr;
use core::mem::offset_of;

use ckptrace_shared::event::{Event, Layer, Op};

use crate::files::File;
use crate::files::stdio::StdioStream;
use crate::os::arch::{slot, stubs};
use crate::os::cells::Address;
use crate::os::{foreign, symbols};
use crate::process;
use crate::recorder::call::{TimedCall, changes_a_file};
use crate::recorder::{Thread, count_unrecorded};

/// What tells apart the functions that share a handler.
pub mod form {
    /// The place of the argument that the handler cares about.
    pub const INDEX: u8 = super::slot::INDEX;
    /// That argument is a directory and the path follows it; in MPI-IO, the call has an explicit offset.
    pub const AT: u8 = 1 << 3;
    /// The descriptor is that of a `FILE`.
    pub const STREAM: u8 = 1 << 4;
    /// Each handler gives these two a meaning of its own.
    pub const FIRST_CHOICE: u8 = 1 << 5;
    pub const SECOND_CHOICE: u8 = 1 << 6;
    /// The call came through `syscall`, and the slot has its number in place of a name.
    pub const RAW: u8 = 1 << 7;
}

/// The data of one hook, as its stub lays it out.
#[repr(C)]
pub struct Slot {
    next: Address,
    /// Relative to this field.
    handler: i32,
    pub op: Op,
    pub form: u8,
    /// The start of the name of the function to call.
    name: [u8; 2],
}

const _: () = assert!(
    offset_of!(Slot, handler) == slot::HANDLER
        && offset_of!(Slot, form) == slot::FORM
        && size_of::<Slot>() == slot::BYTES
);

pub type Handler = extern "C" fn(&Request) -> isize;

/// Variadic, so that it may stand for `open` and `fcntl` too.
type Function = unsafe extern "C" fn(usize, ...) -> isize;

extern "C" fn missing() -> isize {
    foreign::set_errno(libc::ENOSYS);
    -1
}

impl Slot {
    pub const fn unused() -> Self {
        Self { next: Address::new(), handler: 0, op: Op::Write, form: 0, name: [0; 2] }
    }

    /// Makes a slot of a pool, which must stay where it is, that of the hook on `function`.
    pub fn fill(&mut self, handler: Handler, op: Op, form: u8, function: usize) {
        self.handler = (handler as usize).wrapping_sub(&raw const self.handler as usize) as i32;
        (self.op, self.form) = (op, form);
        self.lead_to(function);
    }

    pub fn lead_to(&self, function: usize) {
        self.next.set(function);
    }

    /// For a hook that is not exported, and so comes before all other definitions. Returns the first of those.
    pub fn lead_to_first(&self) -> Option<usize> {
        if self.next.get() == 0 {
            self.lead_to(symbols::first(self.name()).or_else(|| symbols::in_c_library(self.name()))?);
        }
        Some(self.next.get())
    }

    /// Only for the slot of a stub of its own.
    pub fn name(&self) -> &CStr {
        // SAFETY: the stub put a whole name here, ended by a zero byte.
        unsafe { CStr::from_ptr((self as *const Self as usize + offset_of!(Self, name)) as _) }
    }

    pub fn for_syscall(syscall: usize, number: u16, op: Op, form: u8) -> Self {
        let slot = Self { next: Address::new(), handler: 0, op, form: form | form::RAW, name: number.to_le_bytes() };
        slot.lead_to(syscall);
        slot
    }

    /// The function that the program would have called without the tracer.
    #[inline(always)]
    pub fn next(&self) -> usize {
        match self.next.get() {
            0 => self.find_next(),
            address => address,
        }
    }

    #[cold]
    #[inline(never)]
    fn find_next(&self) -> usize {
        symbols::after_tracer(self.name()).inspect(|&next| self.lead_to(next)).unwrap_or(missing as *const () as usize)
    }

    #[inline(always)]
    pub fn function(&self) -> Function {
        // SAFETY: it is the address of a function.
        unsafe { core::mem::transmute::<usize, Function>(self.next()) }
    }

    #[inline(always)]
    pub fn index(&self) -> usize {
        usize::from(self.form & form::INDEX)
    }

    #[inline(always)]
    pub fn has(&self, choice: u8) -> bool {
        self.form & choice != 0
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Request<'a> {
    pub slot: &'a Slot,
    pub arguments: [usize; 6],
}

impl Request<'_> {
    #[inline(always)]
    pub fn argument(&self, index: usize) -> usize {
        self.arguments.get(index).copied().unwrap_or(0)
    }

    /// The argument `distance` places after the one at the slot's index.
    #[inline(always)]
    pub fn indexed(&self, distance: usize) -> usize {
        self.argument(self.slot.index() + distance)
    }

    /// The descriptor at the slot's index.
    pub fn descriptor(&self) -> i32 {
        let argument = self.indexed(0);
        if self.slot.has(form::STREAM) { StdioStream(argument).descriptor().unwrap_or(-1) } else { argument as i32 }
    }

    /// The directory and the address of the path, at the slot's index.
    pub fn path(&self) -> (i32, usize) {
        if self.slot.has(form::AT) {
            (self.indexed(0) as i32, self.indexed(1))
        } else {
            (libc::AT_FDCWD, self.indexed(0))
        }
    }

    /// The arguments that did not fit in registers, and then whatever the caller's frame holds.
    ///
    /// # Safety
    /// The request must be the one that the stub built, and not a copy.
    pub unsafe fn stack_arguments<const N: usize>(&self) -> [usize; N] {
        let past_return_address = self as *const Self as usize + stubs::STACK_ARGUMENTS;
        // SAFETY: the caller's frame lies there, and a thread's first frames lie above that.
        unsafe { (past_return_address as *const [usize; N]).read_volatile() }
    }

    /// Makes the program's call.
    #[inline(never)]
    pub fn forward(&self) -> isize {
        self.forward_inline()
    }

    /// Spares a frame, whose return the CPU would mispredict after a system call.
    #[inline(always)]
    pub fn forward_inline(&self) -> isize {
        let ([a, b, c, d, e, f], function) = (self.arguments, self.slot.function());
        // SAFETY: these are the program's own arguments; a function ignores the registers that it has no use for.
        unsafe {
            if self.slot.has(form::RAW) {
                function(u16::from_le_bytes(self.slot.name).into(), a, b, c, d, e, f)
            } else {
                function(a, b, c, d, e, f)
            }
        }
    }

    /// Makes the program's call and times it. The [`TimedCall`] must then be left.
    #[inline(always)]
    pub fn timed(&self, thread: &'static Thread) -> (TimedCall, isize) {
        self.timed_on(thread, true)
    }

    /// As [`Self::timed`], for a call whose target is known to keep data or not to.
    #[inline(never)]
    pub fn timed_on(&self, thread: &'static Thread, keeps_data: bool) -> (TimedCall, isize) {
        self.timed_inline(thread, keeps_data && changes_a_file(self.slot.op))
    }

    /// For the hooks whose speed matters most: the CPU mispredicts the return from each frame that a system call outlasts.
    #[inline(always)]
    pub fn timed_inline(&self, thread: &'static Thread, changes_a_file: bool) -> (TimedCall, isize) {
        let mut call = TimedCall::begin(thread, changes_a_file);
        let returned = self.forward_inline();
        call.stop();
        (call, returned)
    }

    /// This hook's event, for a call on `fd`.
    #[inline(always)]
    pub fn event(&self, fd: i32, result: i64) -> Event {
        Event { aux: fd as u64, result, ..Event::new(self.slot.op) }
    }

    /// Makes a call on the descriptor at the slot's index. `describe` is given what the call returned.
    #[inline(never)]
    pub fn on_descriptor(&self, describe: &dyn Fn(&File, i32, isize) -> Event) -> isize {
        self.on_file(self.descriptor(), describe)
    }

    #[inline(never)]
    pub fn on_file(&self, fd: i32, describe: &dyn Fn(&File, i32, isize) -> Event) -> isize {
        let Some(thread) = process::enter() else { return self.forward() };
        let file = File::find(thread, fd);
        if file.is_ignored() {
            return note_ignored(thread, self.slot, self.forward());
        }
        let (call, returned) = self.timed_on(thread, file.keeps_data());
        call.finish(&file, &describe(&file, fd, returned));
        returned
    }
}

/// The whole fast path of a call on `fd`, in one frame. `describe` is given what the call returned.
#[inline(always)]
pub fn directly(
    fd: i32,
    slot: &Slot,
    changes_a_file: bool,
    forward: impl Fn() -> isize,
    describe: impl FnOnce(&File, isize) -> Event,
) -> isize {
    let Some(thread) = process::enter() else { return forward() };
    let file = File::of(thread, fd);
    if file.is_ignored() {
        return note_ignored(thread, slot, forward());
    }
    let mut call = TimedCall::begin(thread, changes_a_file && file.keeps_data());
    // A checkpoint saves this very memory by such calls.
    let returned = if changes_a_file { thread.without_lease(forward) } else { forward() };
    call.stop();
    call.finish_inline(&file, describe(&file, returned));
    returned
}

/// Passes on what a call on an ignored file `returned`. The kernel counts its bytes all the same.
#[inline(never)]
pub fn note_ignored(thread: &Thread, slot: &Slot, returned: isize) -> isize {
    if let Some(direction) = slot.op.direction().filter(|_| slot.op.layer() == Layer::Posix && returned > 0) {
        count_unrecorded(thread, direction, returned);
    }
    returned
}

/// What an event stores for a call that returns a count or -1.
#[inline(always)]
pub fn outcome(returned: isize) -> i64 {
    if returned >= 0 { returned as i64 } else { -i64::from(foreign::errno()) }
}

/// As [`outcome`], for a function that returns an `int`.
#[inline(never)]
pub fn int_outcome(returned: isize) -> i64 {
    outcome(returned as i32 as isize)
}
