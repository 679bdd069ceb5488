//! How a hooked name reaches its handler. A stub leaves the address of its slot in x16.

use core::arch::naked_asm;

use crate::os::arch::slot;

/// How far past the start of a handler's request the arguments after the sixth lie.
pub const STACK_ARGUMENTS: usize = 64;
/// The length of each stub of a [`stub_pool`].
pub const POOLED_STUB_BYTES: usize = 8;

/// The instructions of a stub whose slot has the label 2. `adr` reaches 1 MiB, and the linker checks that.
macro_rules! stub_code {
    (direct) => {
        "adr x5, 2f; b {handler}"
    };
    (padded) => {
        "adr x16, 2f; b {entry}; .skip 24"
    };
    (by_entry) => {
        "adr x16, 2f; b {entry}"
    };
}
pub(crate) use stub_code;

/// Defines `$stubs`, the first of `$count` stubs that enter by [`around`], one for each slot of the static `$slots`.
macro_rules! stub_pool {
    ($stubs:ident, $slots:path, $count:expr) => {
        #[unsafe(naked)]
        extern "C" fn $stubs() {
            core::arch::naked_asm!(
                ".set .Lslot, 0",
                ".rept {count}",
                "adr x16, {slots} + .Lslot",
                "b {entry}",
                ".set .Lslot, .Lslot + {slot_bytes}",
                ".endr",
                count = const $count,
                slots = sym $slots,
                entry = sym $crate::os::arch::stubs::around,
                slot_bytes = const $crate::os::arch::slot::BYTES,
            )
        }
    };
}
pub(crate) use stub_pool;

/// The address of the slot of `stub`.
///
/// # Safety
/// `stub` must be the address of one.
pub unsafe fn slot_of(stub: usize) -> usize {
    // SAFETY: each starts with an `adr`.
    let instruction = unsafe { *(stub as *const i32) };
    let (high_19_bits, low_2_bits) = (instruction << 8 >> 13, instruction >> 29 & 3);
    stub.wrapping_add_signed((high_19_bits << 2 | low_2_bits) as isize)
}

/// The first half of [`around`] and [`before`]: calls the handler with a request: the slot, then six arguments. The
/// next two go right below those that the caller has put on the stack.
macro_rules! call_handler {
    ($($then:literal),* ; $last:literal) => {
        naked_asm!(
            ".cfi_startproc",
            "stp x29, x30, [sp, -96]!",
            ".cfi_def_cfa_offset 96",
            ".cfi_offset x29, -96",
            ".cfi_offset x30, -88",
            "mov x29, sp",
            "stp x16, x0, [sp, 16]",
            "stp x1, x2, [sp, 32]",
            "stp x3, x4, [sp, 48]",
            "str x5, [sp, 64]",
            "stp x6, x7, [sp, 80]",
            "add x0, sp, 16",
            "ldrsw x17, [x16, {handler}]!",
            "add x17, x16, x17",
            "blr x17",
            $($then,)*
            "ldp x29, x30, [sp], 96",
            ".cfi_def_cfa_offset 0",
            ".cfi_restore x29",
            ".cfi_restore x30",
            $last,
            ".cfi_endproc",
            handler = const slot::HANDLER,
        )
    };
}

/// The handler makes the call, and returns its result.
#[unsafe(naked)]
pub extern "C" fn around() {
    call_handler!(; "ret")
}

/// The handler returns where to jump. The call then has no frame of ours, which `vfork` and `clone` require.
#[unsafe(naked)]
pub extern "C" fn before() {
    // A library that is built with branch protection accepts a jump only by way of x16 or x17.
    call_handler!(
        "mov x16, x0",
        "ldp x0, x1, [sp, 24]",
        "ldp x2, x3, [sp, 40]",
        "ldp x4, x5, [sp, 56]",
        "ldp x6, x7, [sp, 80]";
        "br x16"
    )
}

/// As [`around`], with a `va_list` in place of the arguments from the slot's index on. Stable Rust cannot make one.
#[unsafe(naked)]
pub extern "C" fn variadic() {
    // The frame holds the list at 16, the vector registers at 48, and the general ones at 176.
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, -240]!",
        ".cfi_def_cfa_offset 240",
        ".cfi_offset x29, -240",
        ".cfi_offset x30, -232",
        "mov x29, sp",
        "stp q0, q1, [sp, 48]",
        "stp q2, q3, [sp, 80]",
        "stp q4, q5, [sp, 112]",
        "stp q6, q7, [sp, 144]",
        "stp x0, x1, [sp, 176]",
        "stp x2, x3, [sp, 192]",
        "stp x4, x5, [sp, 208]",
        "stp x6, x7, [sp, 224]",
        "add x9, sp, 240",
        "stp x9, x9, [sp, 16]",
        "add x9, sp, 176",
        "str x9, [sp, 32]",
        "ldrb w9, [x16, {form}]",
        "and w9, w9, {index}",
        "mov w10, -64",
        "add w10, w10, w9, lsl 3",
        "mov w11, -128",
        "stp w10, w11, [sp, 40]",
        "add x10, sp, 16",
        "cmp w9, 2",
        "csel x1, x10, x1, lo",
        "csel x2, x10, x2, eq",
        "csel x3, x10, x3, hi",
        "bl {around}",
        "ldp x29, x30, [sp], 240",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        form = const slot::FORM,
        index = const slot::INDEX,
        around = sym around,
    )
}

/// As [`around`], with the arguments after the first laid out as one list, which turns `execl` into `execv`.
#[unsafe(naked)]
pub extern "C" fn listed() {
    naked_asm!(
        "stp x29, x30, [sp, -80]!",
        "mov x29, sp",
        "stp x0, x1, [sp, 16]",
        "stp x2, x3, [sp, 32]",
        "stp x4, x5, [sp, 48]",
        "stp x6, x7, [sp, 64]",
        "add x1, sp, 24",
        "bl {around}",
        "ldp x29, x30, [sp], 80",
        "ret",
        around = sym around,
    )
}
