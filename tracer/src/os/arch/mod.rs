//! All that depends on the CPU. A port adds a folder that offers the same names.

#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

#[cfg(not(target_arch = "x86_64"))]
compile_error!("ckptrace traces x86-64 programs");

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
