//! Hooks HDF5, liburing and libaio where they are defined. A process may hold several copies of each, as Python's
//! wheels bring their own, so each copy gets a group of stubs from a pool.

use core::cell::Cell;
use core::ffi::CStr;

use ckptrace_shared::event::Op;

use super::libraries::is_in_use;
use super::request::{Handler, Request, Slot};
use super::{hdf5, kernel_aio, liburing};
use crate::os::arch::stubs::{POOLED_STUB_BYTES, stub_pool};
use crate::os::arch::{one_for_each_thread, stack_pointer};
use crate::os::cells::{Address, SetAtStart};
use crate::os::patch::{Editor, Redirections};
use crate::os::symbols::{Object, Symbols};

/// A kind of library.
pub struct Family {
    /// What makes an object one of them. It is among the functions that are hooked.
    pub sign: &'static CStr,
    /// Learns what it must of the copy that is to get this group. Says whether to hook it.
    pub adopt: fn(usize, &Symbols) -> bool,
    /// Each has a handler, an operation, a form, and the names of its functions, each ended by a zero byte.
    pub rows: &'static [(Handler, Op, u8, &'static str)],
}

/// Makes the rows of a [`Family`], as in `table`.
macro_rules! rows {
    ($($handler:ident, $op:ident, $form:expr => $($name:ident)+;)*) => {
        &[$(($handler, ckptrace_shared::event::Op::$op, $form, concat!($(stringify!($name), "\0"),+))),*]
    };
}
pub(super) use rows;

pub const GROUPS: usize = 6;
const GROUP_SLOTS: usize = 32;

#[unsafe(link_section = ".sbss.slots")]
static SLOTS: SetAtStart<[Slot; GROUPS * GROUP_SLOTS]> = SetAtStart::new([const { Slot::unused() }; _]);
stub_pool!(stubs, SLOTS, GROUPS * GROUP_SLOTS);
/// The address of the family that each group was last given to, or 0.
static FAMILIES: [Address; GROUPS] = [const { Address::new() }; _];

fn stub(slot: usize) -> usize {
    stubs as *const () as usize + slot * POOLED_STUB_BYTES
}

/// Which copy of a library a call is for.
pub fn group_of(request: &Request) -> usize {
    (request.slot as *const Slot as usize - SLOTS.get().as_ptr() as usize) / size_of::<Slot>() / GROUP_SLOTS % GROUPS
}

/// The names in `list`, each of which is ended by a zero byte.
pub fn names_in(list: &str) -> impl Iterator<Item = &CStr> {
    list.as_bytes().split_inclusive(|&byte| byte == 0).filter_map(|name| CStr::from_bytes_until_nul(name).ok())
}

/// Hooks `object` if it is one of those libraries.
pub fn hook(object: &Object, editor: &mut Editor, redirections: &mut Redirections) {
    let symbols = &object.symbols;
    for family in [&hdf5::FAMILY, &liburing::FAMILY, &kernel_aio::FAMILY] {
        let is_hooked = |sign| (stub(0)..stub(GROUPS * GROUP_SLOTS)).contains(&symbols.address(sign));
        if symbols.definition(family.sign).is_none_or(is_hooked) {
            continue;
        }
        let is_free = |&group: &usize| {
            // SAFETY: it is 0 or the address of a static.
            let last = unsafe { (FAMILIES[group % GROUPS].get() as *const Family).as_ref() };
            last.is_none_or(|last| !is_in_use(last.sign, stub(group * GROUP_SLOTS)..stub((group + 1) * GROUP_SLOTS)))
        };
        let Some(group) = (0..GROUPS).find(is_free) else { return redirections.fail() };
        if !(family.adopt)(group, symbols) {
            continue;
        }
        FAMILIES[group % GROUPS].set(family as *const Family as usize);
        let mut free = group * GROUP_SLOTS..(group + 1) * GROUP_SLOTS;
        for &(handler, op, form, names) in family.rows {
            for name in names_in(names) {
                let Some(symbol) = symbols.definition(name) else { continue };
                let Some(slot) = free.next() else { return redirections.fail() };
                // SAFETY: no library leads to this group but the one whose code has not run yet, and the stub then
                // leads to this very function.
                unsafe {
                    SLOTS.change(|slots| slots[slot % slots.len()].fill(handler, op, form, symbols.address(symbol)));
                    redirections.redirect(editor, symbol, stub(slot));
                }
            }
        }
    }
}

/// The stack pointer of the hook under way whose library may pass its work on to `syscall`.
#[repr(C)]
struct LibraryFrame(Cell<usize>);

one_for_each_thread!(LibraryFrame);

/// Makes the program's call, and keeps the hooks within it from following the same work again.
#[inline(never)]
pub fn forward_alone(request: &Request) -> isize {
    let outer = LibraryFrame::current().0.replace(stack_pointer());
    let returned = request.forward_inline();
    LibraryFrame::current().0.set(outer);
    returned
}

/// Whether this runs within [`forward_alone`]. A frame that lies deeper was left by a jump.
pub fn is_within_library() -> bool {
    stack_pointer() < LibraryFrame::current().0.get()
}
