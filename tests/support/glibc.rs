//! Old C libraries, from conda-forge's `sysroot_linux-64`, that a program can be built and run with.

use std::path::PathBuf;

use libtest_mimic::Trial;

use super::tools::all_installed;
use super::{Sandbox, trial_if};

pub struct Glibc {
    sysroot: PathBuf,
}

impl Glibc {
    /// As [`Sandbox::compile`]. The program names this library's own loader, so it runs like any other.
    pub fn compile(&self, sandbox: &Sandbox, source: &str, flags: &[&str]) {
        let root = self.sysroot.display();
        let mut gcc = sandbox.command("gcc");
        gcc.args([format!("--sysroot={root}"), format!("-B{root}/usr/lib64"), format!("-L{root}/lib64")]);
        gcc.arg(format!("-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2"));
        gcc.arg(format!("-Wl,--disable-new-dtags,-rpath,{root}/lib64"));
        sandbox.compile_with(gcc, source, flags);
    }

    fn version(&self) -> Option<String> {
        let file = self.sysroot.join("lib64/libc.so.6").canonicalize().ok()?;
        Some(file.file_stem()?.to_str()?.trim_start_matches("libc-").to_owned())
    }
}

/// A trial of `test` for each prefix in `GLIBC_ROOTS`, or one ignored trial where there is none.
pub fn with_each_old_glibc(name: &str, test: fn(&Glibc)) -> Vec<Trial> {
    let prefixes = std::env::var_os("GLIBC_ROOTS").unwrap_or_default();
    let trial = |prefix: PathBuf| {
        let glibc = Glibc { sysroot: prefix.join("x86_64-conda-linux-gnu/sysroot") };
        Some(trial_if(all_installed(&["gcc"]), format!("{name}::glibc_{}", glibc.version()?), move || test(&glibc)))
    };
    let trials: Vec<_> = std::env::split_paths(&prefixes).filter_map(trial).collect();
    if trials.is_empty() { vec![trial_if(false, name.into(), || panic!("no glibc in GLIBC_ROOTS"))] } else { trials }
}
