//! x86-64.

use core::arch::asm;

pub mod stubs;

/// What the kernel calls its clock source when that is the counter of [`super::counter_ticks`].
pub const COUNTER_NAME: &[u8] = b"tsc\n";
pub const LARGEST_PAGE_BYTES: usize = 4 << 10;
/// The number of a system call that the `libc` crate lacks.
pub const IO_PGETEVENTS: i64 = 333;

/// The unit in which memory is mapped and protected.
pub fn page_bytes() -> usize {
    4096
}

/// The argument of a function that chooses an implementation for the loader. Here it takes none.
pub fn capabilities() -> u64 {
    0
}

/// Starts to bring `value` into the cache.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    // SAFETY: it is only a hint, and changes nothing.
    unsafe { asm!("prefetcht0 [{}]", in(reg) value, options(nostack, readonly, preserves_flags)) };
}

/// System calls that newer CPUs do without.
pub mod legacy {
    pub use libc::{
        SYS_creat, SYS_dup2, SYS_fork, SYS_link, SYS_mkdir, SYS_open, SYS_pipe, SYS_rename, SYS_rmdir, SYS_symlink,
        SYS_unlink,
    };
}

/// Returns the result, or the negated error.
///
/// # Safety
/// As for the call.
#[inline(always)]
pub unsafe fn system_call<const N: usize>(number: i64, arguments: [usize; N]) -> isize {
    let [a, b, c, d, e, f] = core::array::from_fn(|index| if index < N { arguments[index] } else { 0 });
    let mut result = number as isize;
    // SAFETY: the caller vouches for the call, and the kernel changes no other register.
    unsafe {
        if N <= 3 {
            asm!("syscall", inout("rax") result, in("rdi") a, in("rsi") b, in("rdx") c,
                lateout("rcx") _, lateout("r11") _, options(nostack));
        } else {
            asm!("syscall", inout("rax") result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e,
                in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack));
        }
    }
    result
}

/// A `clone` whose child exits at once with `status`. Returns its pid, or the negated error.
pub fn clone_and_exit(flags: i32, status: u8) -> isize {
    let mut result = libc::SYS_clone as isize;
    // SAFETY: the child touches no memory, so it may share the stack. The parent loses only the registers named.
    unsafe {
        asm!("syscall", "test rax, rax", "jnz 2f", "mov edi, r9d", "mov eax, {exit}", "syscall", "2:",
            exit = const libc::SYS_exit_group, inout("rax") result, in("rdi") flags as usize, in("rsi") 0usize,
            in("rdx") 0usize, in("r10") 0usize, in("r8") 0usize, in("r9") usize::from(status),
            lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    result
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: only copies a register.
    unsafe { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

#[cfg(panic = "abort")]
pub fn trap() -> ! {
    // SAFETY: the instruction only raises SIGILL.
    unsafe { asm!("ud2", options(noreturn)) }
}

/// The address of this thread's copy of a type.
macro_rules! own_copy {
    ($type:ident) => {{
        let own: *const $type;
        core::arch::asm!(
            "mov {0}, qword ptr fs:[0]",
            concat!("add {0}, qword ptr [rip + ckptrace_", stringify!($type), "@GOTTPOFF]"),
            out(reg) own,
            options(pure, nomem, nostack),
        );
        own
    }};
}
pub(crate) use own_copy;
