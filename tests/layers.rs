//! The check of the layers, which `.ci/lint` runs.

use libtest_mimic::Trial;

use crate::support::{Outcome, Sandbox, in_repository};

pub fn tests() -> Vec<Trial> {
    trials![each_breach_of_the_tracer_is_named: ["python3"], each_breach_of_the_analyzer_is_named: ["python3"]]
}

/// Checks a copy of the sources, in which `file` has gained `code`.
fn check(file: &str, code: &str) -> Outcome {
    let (sandbox, repository) = (Sandbox::new(), in_repository(""));
    sandbox.write("added", code);
    let repository = repository.display();
    sandbox.try_shell(&format!(
        "tar -C '{repository}' -c tracer/src analyzer/lib/src | tar -x; cat added >>{file}
        python3 -B '{repository}/scripts/check_layers.py' ."
    ))
}

fn assert_named(source: &str, breaches: &[(&str, &str, &str)]) {
    for (file, code, reason) in breaches {
        let file = format!("{source}/{file}");
        assert!(check(&file, code).failed_with(reason).stderr.contains(&format!("{file}:")), "{code}");
    }
}

fn each_breach_of_the_tracer_is_named() {
    assert_eq!(check("tracer/src/process/life.rs", "use crate::{files, os::task};").stderr, "");
    assert_named(
        "tracer/src",
        &[
            ("os/file.rs", "use crate::recorder::LIVE;", "os imports from recorder"),
            ("recorder/ring.rs", "use crate::{\n    os::task,\n    files::File,\n};", "recorder imports from files"),
            ("files/names.rs", "fn f() { super::super::process::enter(); }", "files imports from process"),
            ("process/mod.rs", "use crate::hooks as above;", "process imports from hooks"),
            ("files/mod.rs", "use crate::*;", "imports every layer"),
            ("recorder/flush.rs", "// For DMTCP.", "recorder names DMTCP"),
            ("os/clock.rs", "fn f() { unsafe { asm!(\"nop\") } }", "depends on the CPU"),
            ("loose.rs", "", "belongs to no layer"),
        ],
    );
}

fn each_breach_of_the_analyzer_is_named() {
    assert_eq!(check("analyzer/lib/src/model/files/pipes.rs", "use crate::model::{Options, Report};").stderr, "");
    assert_named(
        "analyzer/lib/src",
        &[
            ("model/job/ranks.rs", "use crate::advice::Finding;", "model imports from advice"),
            ("model/report/file.rs", "use crate::model::Options;", "report imports from options"),
            (
                "model/files/pipes.rs",
                "fn f() { crate::model::checkpoints::history(); }",
                "files imports from checkpoints",
            ),
            ("model/status/room.rs", "use crate::model::analyze;", "status imports from analysis"),
            ("model/checkpoints/application/left.rs", "use super::super::dmtcp;", "application imports from dmtcp"),
            ("model/summary/tally.rs", "use super::Summary;", "a cycle of imports"),
            ("verify/check.rs", "use super::Verdict;", "a cycle of imports"),
            ("view/files.rs", "const IT: Checkpointer = Checkpointer::Mana;", "names a checkpoint's source"),
            ("model/report/file.rs", "use std::fs;", "look at the disk"),
            ("model/loose.rs", "", "belongs to no layer"),
        ],
    );
}
