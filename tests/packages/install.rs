//! Installing with no compiler and no root.

use std::path::Path;

use libtest_mimic::Trial;

use super::{needs_package, package};
use crate::support::glibc::{Glibc, with_each_old_glibc};
use crate::support::needs::{self, Group, Needs};
use crate::support::{Sandbox, trial_if};

const CPU: &str = std::env::consts::ARCH;
const LMOD: &str = "/usr/share/lmod/lmod/init/bash";

pub fn tests() -> Vec<Trial> {
    let trial = |name: &str, more: Needs, test: fn()| {
        trial_if(needs_package(CPU, ".whl").and(more), format!("packages::install::{name}"), test)
    };
    let mut trials = vec![
        trial("the_wheel_runs_the_demo", needs::programs(&["python3"]), the_wheel_runs_the_demo),
        trial("no_symbol_is_newer_than_glibc_2_17", needs::programs(&["readelf"]), no_symbol_is_newer_than_glibc_2_17),
        trial("lmod_loads_the_tarball", Group::Programs.need(LMOD, Path::new(LMOD).exists()), lmod_loads_the_tarball),
    ];
    let tarball = needs_package(CPU, ".tar.gz");
    trials.extend(with_each_old_glibc("packages::install::the_binary_runs", tarball, the_binary_runs));
    trials
}

/// With the tarball for `cpu` in "prefix".
pub fn unpacked(cpu: &str) -> Sandbox {
    let (sandbox, tarball) = (Sandbox::new(), package(cpu, ".tar.gz").unwrap());
    sandbox.shell(&format!("mkdir prefix; tar -xf '{}' -C prefix --strip-components 1", tarball.display()));
    sandbox
}

fn the_wheel_runs_the_demo() {
    let (sandbox, wheel) = (Sandbox::new(), package(CPU, ".whl").unwrap());
    sandbox.shell(&format!("python3 -m venv venv; PATH= venv/bin/pip install -q --no-index '{}'", wheel.display()));
    let shown = sandbox.shell("PATH=$PWD/venv/bin ckptrace demo").stdout;
    assert!(shown.contains("4 ranks") && shown.contains("Checkpoint 2"), "{shown}");
    sandbox.shell("test -s venv/share/doc/ckptrace/scripts/checkpointed.sbatch; venv/bin/pip uninstall -qy ckptrace; test ! -e venv/bin/ckptrace");
}

fn no_symbol_is_newer_than_glibc_2_17() {
    let sandbox = unpacked(CPU);
    sandbox.shell("prefix/bin/ckptrace run --several-nodes -- true");
    let listing =
        sandbox.shell("readelf --wide --version-info --dynamic prefix/bin/ckptrace ~/.cache/ckptrace/*/*.so").stdout;
    assert_eq!(listing.matches("File: /").count(), 2);
    let minors = listing
        .split("GLIBC_2.")
        .skip(1)
        .map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse::<u32>().unwrap());
    assert_eq!(minors.max(), Some(17));
    let allowed = ["libc.so", "libm.so", "libdl.so", "libpthread.so", "librt.so", "libutil.so", "ld-linux"];
    for needed in listing.lines().filter(|line| line.contains("(NEEDED)")) {
        assert!(allowed.iter().any(|name| needed.contains(name)), "{needed}");
    }
}

fn the_binary_runs(glibc: &Glibc) {
    let sandbox = unpacked(CPU);
    glibc.compile(&sandbox, "common_calls.c", &[]);
    let ckptrace = format!("{} prefix/bin/ckptrace", glibc.loader());
    let report = sandbox
        .shell(&format!("{ckptrace} run -o trace -- ./common_calls; {ckptrace} report trace --format json"))
        .stdout;
    assert_eq!(sandbox.file(&serde_json::from_str(&report).unwrap(), "data")["bytes_written"], sandbox.size("data"));
}

fn lmod_loads_the_tarball() {
    let sandbox = unpacked(CPU);
    let script =
        format!("set +u; . {LMOD}; module use prefix/share/modulefiles; module load ckptrace; command -v ckptrace");
    assert_eq!(
        Path::new(sandbox.shell(&script).stdout.trim_end()).canonicalize().unwrap(),
        sandbox.path("prefix/bin/ckptrace")
    );
}
