//! The check of the tracer's layers, which `.ci/lint` runs.

use libtest_mimic::Trial;

use crate::support::{Sandbox, in_repository};

pub fn tests() -> Vec<Trial> {
    trials![each_breach_is_named: ["python3"]]
}

fn each_breach_is_named() {
    let sandbox = Sandbox::new();
    let [source, script] = ["tracer/src", "scripts/check_layers.py"].map(in_repository);
    let check = |file: &str, code: &str| {
        sandbox.write("added", code);
        let (source, script) = (source.display(), script.display());
        sandbox.try_shell(&format!("rm -rf src; cp -r '{source}' src; cat added >>src/{file}; '{script}' src"))
    };
    assert_eq!(check("process/life.rs", "use crate::{files, os::task};").stderr, "");
    for (file, code, reason) in [
        ("os/file.rs", "use crate::recorder::LIVE;", "os imports from recorder"),
        ("recorder/ring.rs", "use crate::{\n    os::task,\n    files::File,\n};", "recorder imports from files"),
        ("files/names.rs", "fn f() { super::super::process::enter(); }", "files imports from process"),
        ("process/mod.rs", "use crate::hooks as above;", "process imports from hooks"),
        ("files/mod.rs", "use crate::*;", "imports every layer"),
        ("recorder/flush.rs", "// For DMTCP.", "recorder names DMTCP"),
        ("os/clock.rs", "fn f() { unsafe { asm!(\"nop\") } }", "depends on the CPU"),
        ("loose.rs", "", "belongs to no layer"),
    ] {
        assert!(check(file, code).failed_with(reason).stderr.contains(&format!("src/{file}:")));
    }
}
