//! What the layers above have chosen for the present stream.

use crate::os::cells::SetAtStart;

pub struct Options {
    /// Absolute.
    pub directory: &'static [u8],
    pub ring_directory: &'static [u8],
    pub max_size: u64,
    pub may_use_counter: bool,
    /// The kernel's code for reading the clock will stay where the C library found it.
    pub may_use_vdso: bool,
    /// Nobody will take a shared mapping away from the process.
    pub may_share_ring: bool,
    /// No filter or limit applies to any of its events.
    pub all_is_vital: bool,
    /// The same for all the processes that descend from one.
    pub job: u64,
}

pub static OPTIONS: SetAtStart<Options> = SetAtStart::new(Options {
    directory: &[],
    ring_directory: &[],
    max_size: 0,
    may_use_counter: false,
    may_use_vdso: false,
    may_share_ring: false,
    all_is_vital: false,
    job: 0,
});
