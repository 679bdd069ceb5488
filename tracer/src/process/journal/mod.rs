//! Under `ckptrace job`, records what a path was before the job changes it. `ckptrace_shared::journal` has the format.

pub mod current;
