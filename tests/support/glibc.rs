//! Old C libraries, from conda-forge's `sysroot_linux-64`, that a program can be built and run with.

use std::path::PathBuf;

use libtest_mimic::Trial;

use super::needs::{self, Group, Needs};
use super::{Sandbox, in_repository, trial_if};

pub struct Glibc {
    prefix: PathBuf,
    sysroot: PathBuf,
}

impl Glibc {
    fn at(prefix: PathBuf) -> Self {
        Self { sysroot: prefix.join("x86_64-conda-linux-gnu/sysroot"), prefix }
    }

    /// The one in `CKPTRACE_TEST_GLIBC`, with which [`Sandbox::compile`] then builds.
    pub fn chosen() -> Option<Self> {
        std::env::var_os("CKPTRACE_TEST_GLIBC").map(|prefix| Self::at(prefix.into()))
    }

    /// As [`Sandbox::compile`]. The program names this library's own loader, so it runs like any other.
    pub fn compile(&self, sandbox: &Sandbox, source: &str, flags: &[&str]) {
        let (root, prefix) = (self.sysroot.display(), self.prefix.display());
        let mut compiler = sandbox.compiler_for(source);
        compiler.args([format!("--sysroot={root}"), format!("-B{root}/usr/lib64"), format!("-L{root}/lib64")]);
        compiler.arg(format!("-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2"));
        compiler.arg(format!("-Wl,--disable-new-dtags,-rpath,{root}/lib64:{prefix}/lib"));
        // The machine's own runtimes for C++, Fortran and the sanitizer need its own C library.
        compiler.arg(format!("-L{prefix}/lib"));
        if source.ends_with(".c") {
            compiler.arg("-include").arg(in_repository("tests/programs/newer_calls.h"));
        }
        sandbox.compile_with(compiler, source, &[flags, &["-Wl,--as-needed", "-lrt", "-ldl", "-lutil"]].concat());
    }

    /// Its converters between character sets, for `GCONV_PATH`.
    pub fn converters(&self) -> PathBuf {
        self.sysroot.join("usr/lib64/gconv")
    }

    /// Put before a program, it runs that with this library.
    pub fn loader(&self) -> String {
        format!("{0}/lib64/ld-linux-x86-64.so.2 --library-path {0}/lib64", self.sysroot.display())
    }

    fn version(&self) -> Option<String> {
        let file = self.sysroot.join("lib64/libc.so.6").canonicalize().ok()?;
        Some(file.file_stem()?.to_str()?.trim_start_matches("libc-").to_owned())
    }
}

/// A trial of `test` for each prefix in `GLIBC_ROOTS`, or one that cannot run where there is none.
pub fn with_each_old_glibc(name: &str, other_needs: Needs, test: fn(&Glibc)) -> Vec<Trial> {
    let needs = needs::programs(&["gcc"]).and(other_needs);
    let lacking = |what: String, name| trial_if(Group::Glibc.need(what, false).and(&needs), name, || unreachable!());
    let trial = |(place, prefix): (usize, PathBuf)| {
        let glibc = Glibc::at(prefix);
        match glibc.version() {
            Some(version) => trial_if(&needs, format!("{name}::glibc_{version}"), move || test(&glibc)),
            None => lacking(format!("a glibc in {}", glibc.prefix.display()), format!("{name}::prefix_{place}")),
        }
    };
    match std::env::var_os("GLIBC_ROOTS").filter(|prefixes| !prefixes.is_empty()) {
        Some(prefixes) => std::env::split_paths(&prefixes).enumerate().map(trial).collect(),
        None => vec![lacking("an old glibc in GLIBC_ROOTS".into(), name.into())],
    }
}
