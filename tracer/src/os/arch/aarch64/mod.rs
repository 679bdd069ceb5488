//! aarch64.

use core::arch::asm;

pub mod stubs;

/// What the kernel calls its clock source when that is the counter of [`super::counter_ticks`].
pub const COUNTER_NAME: &[u8] = b"arch_sys_counter\n";
pub const LARGEST_PAGE_BYTES: usize = 64 << 10;
/// The number of a system call that the `libc` crate lacks.
pub const IO_PGETEVENTS: i64 = 292;

/// The unit in which memory is mapped and protected: 4, 16 or 64 KiB, as the kernel was built.
pub fn page_bytes() -> usize {
    // SAFETY: only reads what the kernel told the loader.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

/// The argument of a function that chooses an implementation for the loader.
pub fn capabilities() -> u64 {
    // SAFETY: only reads what the kernel told the loader.
    unsafe { libc::getauxval(libc::AT_HWCAP) }
}

/// Starts to bring `value` into the cache.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    // SAFETY: it is only a hint, and changes nothing.
    unsafe { asm!("prfm pldl1keep, [{}]", in(reg) value, options(nostack, readonly, preserves_flags)) };
}

/// This CPU has none of these system calls, so they get numbers that no call has.
#[allow(non_upper_case_globals)]
pub mod legacy {
    pub const SYS_creat: i64 = i64::MIN;
    pub const SYS_dup2: i64 = i64::MIN + 1;
    pub const SYS_fork: i64 = i64::MIN + 2;
    pub const SYS_open: i64 = i64::MIN + 3;
    pub const SYS_pipe: i64 = i64::MIN + 4;
    pub const SYS_rename: i64 = i64::MIN + 5;
    pub const SYS_unlink: i64 = i64::MIN + 6;
    pub const SYS_link: i64 = i64::MIN + 7;
    pub const SYS_mkdir: i64 = i64::MIN + 8;
    pub const SYS_rmdir: i64 = i64::MIN + 9;
    pub const SYS_symlink: i64 = i64::MIN + 10;
}

/// Returns the result, or the negated error.
///
/// # Safety
/// As for the call.
#[inline(always)]
pub unsafe fn system_call<const N: usize>(number: i64, arguments: [usize; N]) -> isize {
    let [a, b, c, d, e, f] = core::array::from_fn(|index| if index < N { arguments[index] } else { 0 });
    let mut result = a as isize;
    // SAFETY: the caller vouches for the call. The kernel changes no other register that this library uses.
    unsafe {
        if N <= 3 {
            asm!("svc 0", in("x8") number, inout("x0") result, in("x1") b, in("x2") c, options(nostack));
        } else {
            asm!("svc 0", in("x8") number, inout("x0") result, in("x1") b, in("x2") c, in("x3") d, in("x4") e,
                in("x5") f, options(nostack));
        }
    }
    result
}

/// A `clone` whose child exits at once with `status`. Returns its pid, or the negated error.
pub fn clone_and_exit(flags: i32, status: u8) -> isize {
    let mut result = flags as isize;
    // SAFETY: the child touches no memory, so it may share the stack. The parent loses only the register named.
    unsafe {
        asm!("svc 0", "cbnz x0, 2f", "mov x0, x5", "mov x8, {exit}", "svc 0", "2:",
            exit = const libc::SYS_exit_group, in("x8") libc::SYS_clone, inout("x0") result, in("x1") 0usize,
            in("x2") 0usize, in("x3") 0usize, in("x4") 0usize, in("x5") usize::from(status), options(nostack));
    }
    result
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: only copies a register.
    unsafe { asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

#[cfg(panic = "abort")]
pub fn trap() -> ! {
    // SAFETY: the instruction only raises SIGILL.
    unsafe { asm!("udf 0", options(noreturn)) }
}

/// The address of this thread's copy of a type.
macro_rules! own_copy {
    ($type:ident) => {{
        let own: *const $type;
        core::arch::asm!(
            concat!("adrp {0}, :gottprel:ckptrace_", stringify!($type)),
            concat!("ldr {0}, [{0}, :gottprel_lo12:ckptrace_", stringify!($type), "]"),
            "mrs {1}, tpidr_el0",
            "add {0}, {0}, {1}",
            out(reg) own,
            out(reg) _,
            options(pure, nomem, nostack, preserves_flags),
        );
        own
    }};
}
pub(crate) use own_copy;
