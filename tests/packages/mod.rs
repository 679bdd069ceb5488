//! What `scripts/package.sh` has built, in the folder that `CKPTRACE_PACKAGES` names.

mod aarch64;
mod install;
pub mod notices;

use std::path::PathBuf;

use crate::support::needs::{Group, Needs};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    [install::tests(), aarch64::tests(), notices::tests()].into_iter().flatten().collect()
}

fn needs_package(cpu: &str, suffix: &str) -> Needs {
    Group::Packages.need(format!("a {suffix} for {cpu} in CKPTRACE_PACKAGES"), package(cpu, suffix).is_some())
}

/// The package for `cpu` whose name ends with `suffix`.
fn package(cpu: &str, suffix: &str) -> Option<PathBuf> {
    let entries = std::fs::read_dir(std::env::var_os("CKPTRACE_PACKAGES")?).ok()?.flatten();
    let is_wanted = |name: &str| name.contains(cpu) && name.ends_with(suffix);
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(is_wanted))
        .find_map(|entry| entry.path().canonicalize().ok())
}
