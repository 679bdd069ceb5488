//! Who and where this thread is, by the kernel's word: a checkpointer may give the program other numbers.

use super::Errno;

pub fn process_id() -> u32 {
    // SAFETY: takes no pointer.
    unsafe { raw!(SYS_getpid) }.unwrap_or(0) as u32
}

pub fn parent_id() -> u32 {
    // SAFETY: takes no pointer.
    unsafe { raw!(SYS_getppid) }.unwrap_or(0) as u32
}

pub fn thread_id() -> u32 {
    // SAFETY: takes no pointer.
    unsafe { raw!(SYS_gettid) }.unwrap_or(0) as u32
}

/// The nanoseconds that the thread `id` of this process has run, or all threads of the process `id`.
pub fn cpu_time(id: u32, is_process: bool) -> Option<u64> {
    const BY_SCHEDULER: i32 = 2;
    const OF_THREAD: i32 = 4;
    let clock = !(id as i32) << 3 | BY_SCHEDULER | if is_process { 0 } else { OF_THREAD };
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the kernel writes only `time`.
    unsafe { raw!(SYS_clock_gettime, clock, &raw mut time) }.ok()?;
    Some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

pub fn thread_is_gone(process: u32, thread: u32) -> bool {
    // SAFETY: takes no pointer, and signal 0 is only a question.
    unsafe { raw!(SYS_tgkill, process, thread, 0) == Err(Errno(libc::ESRCH)) }
}

/// Whether two processes have one memory; `None` if the kernel will not say.
pub fn share_memory(first: u32, second: u32) -> Option<bool> {
    const KCMP_VM: i32 = 1;
    // SAFETY: takes no pointer.
    unsafe { raw!(SYS_kcmp, first, second, KCMP_VM, 0, 0) }.ok().map(|order| order == 0)
}

/// How many bytes of arguments and variables the kernel gives a new program.
pub fn room_for_arguments() -> usize {
    let mut stack = [0usize; 2];
    // SAFETY: the kernel writes the two words of `stack`.
    _ = unsafe { raw!(SYS_prlimit64, 0, libc::RLIMIT_STACK, 0, &raw mut stack) };
    (stack[0] / 4).clamp(128 << 10, 6 << 20)
}

pub fn sleep_a_millisecond() {
    let time = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };
    // SAFETY: the kernel only reads `time`.
    _ = unsafe { raw!(SYS_nanosleep, &raw const time, 0) };
}

pub fn give_way() {
    // SAFETY: takes no pointer.
    _ = unsafe { raw!(SYS_sched_yield) };
}

pub fn random() -> Option<u64> {
    let mut value = 0u64;
    // SAFETY: the kernel writes the 8 bytes of `value`.
    unsafe { raw!(SYS_getrandom, &raw mut value, 8, libc::GRND_NONBLOCK) }.ok().map(|_| value)
}

/// Ended by a zero byte.
pub fn host_name() -> [u8; 65] {
    let mut fields = [[0; 65]; 6];
    // SAFETY: `fields` has the layout of `struct utsname`.
    _ = unsafe { raw!(SYS_uname, &raw mut fields) };
    fields[1]
}
