//! `ckptrace job`, and its parts.

pub mod undo;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    undo::tests()
}
