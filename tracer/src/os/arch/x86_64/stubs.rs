//! How a hooked name reaches its handler. A stub leaves the address of its slot in r11.

use core::arch::naked_asm;

use crate::os::arch::slot;

/// How far past the start of a handler's request the arguments lie that did not fit in registers.
pub const STACK_ARGUMENTS: usize = 64;
/// The length of each stub of a [`stub_pool`].
pub const POOLED_STUB_BYTES: usize = 12;

/// The instructions of a stub whose slot has the label 2.
macro_rules! stub_code {
    (direct) => {
        "lea r9, [rip + 2f]; jmp {handler}"
    };
    (padded) => {
        "lea r11, [rip + 2f]; jmp {entry}; .skip 20"
    };
    (by_entry) => {
        "lea r11, [rip + 2f]; jmp {entry}"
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
                "lea r11, [rip + {slots} + .Lslot]",
                // A jump, spelled out so that the assembler cannot shorten it.
                ".byte 0xe9",
                ".long {entry} - . - 4",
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
    // SAFETY: each starts with a `lea` of 7 bytes, whose last 4 are the distance from its end.
    (stub + 7).wrapping_add_signed(unsafe { ((stub + 3) as *const i32).read_unaligned() } as isize)
}

/// The first half of [`around`] and [`before`]: calls the handler with a request: the slot, then six arguments.
macro_rules! call_handler {
    ($($then:literal),*) => {
        naked_asm!(
            ".cfi_startproc",
            "sub rsp, 56",
            ".cfi_def_cfa_offset 64",
            "mov [rsp], r11",
            "mov [rsp + 8], rdi",
            "mov [rsp + 16], rsi",
            "mov [rsp + 24], rdx",
            "mov [rsp + 32], rcx",
            "mov [rsp + 40], r8",
            "mov [rsp + 48], r9",
            "mov rdi, rsp",
            "movsxd rax, dword ptr [r11 + {handler}]",
            "lea rax, [r11 + rax + {handler}]",
            "call rax",
            $($then,)*
            ".cfi_endproc",
            handler = const slot::HANDLER,
        )
    };
}

/// The handler makes the call, and returns its result.
#[unsafe(naked)]
pub extern "C" fn around() {
    call_handler!("add rsp, 56", ".cfi_def_cfa_offset 8", "ret")
}

/// The handler returns where to jump. The call then has no frame of ours, which `vfork` and `clone` require.
#[unsafe(naked)]
pub extern "C" fn before() {
    call_handler!(
        "mov rdi, [rsp + 8]",
        "mov rsi, [rsp + 16]",
        "mov rdx, [rsp + 24]",
        "mov rcx, [rsp + 32]",
        "mov r8, [rsp + 40]",
        "mov r9, [rsp + 48]",
        "add rsp, 56",
        ".cfi_def_cfa_offset 8",
        "jmp rax"
    )
}

/// As [`around`], with a `va_list` in place of the arguments from the slot's index on. Stable Rust cannot make one.
#[unsafe(naked)]
pub extern "C" fn variadic() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 216",
        ".cfi_def_cfa_offset 224",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "test al, al",
        "jz 2f",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups [rsp + 48 + 16 * \\n], xmm\\n",
        ".endr",
        "2: movzx eax, byte ptr [r11 + {form}]",
        "and eax, {index}",
        "lea r10d, [8 * rax]",
        "mov [rsp + 176], r10d",
        "mov dword ptr [rsp + 180], 48",
        "lea r10, [rsp + 224]",
        "mov [rsp + 184], r10",
        "mov [rsp + 192], rsp",
        "lea r10, [rsp + 176]",
        "cmp eax, 2",
        "cmovb rsi, r10",
        "cmove rdx, r10",
        "cmova rcx, r10",
        "call {around}",
        "add rsp, 216",
        ".cfi_def_cfa_offset 8",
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
        "pop rax",
        "push r9",
        "push r8",
        "push rcx",
        "push rdx",
        "push rsi",
        "mov rsi, rsp",
        "push rax",
        "call {around}",
        "pop rcx",
        "add rsp, 40",
        "push rcx",
        "ret",
        around = sym around,
    )
}
