//! All that depends on the CPU. A port adds a folder that offers the same names.

#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod cpu;

pub use ckptrace_shared::clock::counter_ticks;
pub use cpu::*;

/// Where the stubs find the fields of a hook's slot. It starts with the address of the function to go on to.
pub mod slot {
    /// An `i32`: the handler's address, less that of this field.
    pub const HANDLER: usize = 8;
    /// A byte, after that of the operation. The function's name follows it.
    pub const FORM: usize = 13;
    /// The bits of the form that give the place of an argument.
    pub const INDEX: u8 = 7;
    /// Without the name.
    pub const BYTES: usize = 16;
}

/// Defines the function `$stub`, which calls `$target` by way of `$handler`. `$entry` is one of the functions of
/// [`stubs`], or `direct` for a handler that takes five arguments and then the slot, or `padded` for `around` in a
/// stub that may be written over without harm to the next.
///
/// DMTCP copies the library into every image, so a hook is two instructions and a slot, and hundreds of hooks
/// share a few handlers. No frame on the way has a destructor, so a cancelled thread unwinds straight through.
macro_rules! stub {
    ($(#[$attribute:meta])* $stub:ident, direct, $($rest:tt)*) => {
        stub!(@define $(#[$attribute])* $stub, direct, [], $($rest)*);
    };
    ($(#[$attribute:meta])* $stub:ident, padded, $($rest:tt)*) => {
        stub!(@define $(#[$attribute])* $stub, padded, [entry = sym $crate::os::arch::stubs::around,], $($rest)*);
    };
    ($(#[$attribute:meta])* $stub:ident, $entry:ident, $($rest:tt)*) => {
        stub!(@define $(#[$attribute])* $stub, by_entry, [entry = sym $crate::os::arch::stubs::$entry,], $($rest)*);
    };
    (@define $(#[$attribute:meta])* $stub:ident, $way:ident, [$($operand:tt)*],
        $handler:path, $op:expr, $form:expr, $target:expr) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        extern "C" fn $stub() {
            core::arch::naked_asm!(
                $crate::os::arch::stubs::stub_code!($way),
                ".pushsection .data.slots,\"aw\"",
                ".balign 8",
                "2: .quad 0",
                ".long {handler} - .",
                ".byte {op}, {form}",
                concat!(".asciz \"", $target, "\""),
                ".popsection",
                $($operand)*
                handler = sym $handler,
                op = const $op as u8,
                form = const { let form: u8 = $form; form },
            )
        }
    };
}
pub(crate) use stub;

/// Gives each thread a `$type` of its own, as `$type::current()`. Zeros must be a valid one, and it must not be `Sync`.
///
/// Stable Rust has only the kind of thread-local that calls `__tls_get_addr`, which may allocate.
macro_rules! one_for_each_thread {
    ($type:ident) => {
        core::arch::global_asm!(
            ".pushsection .tbss,\"awT\",@nobits",
            ".balign 8",
            concat!(".globl ckptrace_", stringify!($type)),
            concat!(".hidden ckptrace_", stringify!($type)),
            concat!("ckptrace_", stringify!($type), ": .zero {size}"),
            ".popsection",
            size = const size_of::<$type>(),
        );

        impl $type {
            #[inline(always)]
            pub fn current() -> &'static Self {
                // SAFETY: the loader gives every thread these zeroed bytes, and the reference cannot reach another.
                unsafe { &*$crate::os::arch::own_copy!($type) }
            }
        }
    };
}
pub(crate) use one_for_each_thread;

/// Aligns the function that this is inlined into. Built for size, it would start anywhere, and its speed would vary by
/// a third with the code before it.
#[inline(always)]
pub fn start_on_a_cache_line() {
    // SAFETY: it raises the alignment of the function's section, and adds at most one byte of no-ops.
    unsafe { core::arch::asm!(".p2align 6, , 1", options(nomem, nostack, preserves_flags)) }
}
