//! Jobs on the test hosts of `scripts/hosts.sh`, run by an ordinary user.

mod admission;
mod batch;
pub mod hosts;
mod plugin;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    [hosts::tests(), plugin::tests(), batch::tests(), admission::tests()].into_iter().flatten().collect()
}
