//! The packages carry the licence notices of what they link.

use std::process::Command;

use libtest_mimic::Trial;

use super::install::unpacked;
use super::{needs_package, package};
use crate::support::{Outcome, Sandbox, in_repository, needs, trial_if};

const FILE: &str = "THIRD-PARTY-NOTICES.txt";

pub fn tests() -> Vec<Trial> {
    let mut trials = trials![only_linked_crates_count_and_each_needs_a_notice: ["python3", "cargo"]];
    for cpu in ["x86_64", "aarch64"] {
        let needs = needs_package(cpu, ".tar.gz").and(needs_package(cpu, ".whl")).and(needs::programs(&["python3"]));
        trials
            .push(trial_if(needs, format!("packages::notices::both_carry_them::{cpu}"), move || both_carry_them(cpu)));
    }
    trials
}

fn both_carry_them(cpu: &str) {
    let sandbox = unpacked(cpu);
    let notices = assert_cover_the_binary(&sandbox);
    for by_zig in ["Zig contributors", "LLVM's libunwind", "Rich Felker", "permission to link the compiled version"] {
        assert!(notices.contains(by_zig), "{by_zig}");
    }
    sandbox.shell(&format!(
        "python3 -m zipfile --extract '{}' wheel
        cmp prefix/share/doc/ckptrace/{FILE} wheel/*.dist-info/{FILE}
        cmp prefix/share/doc/ckptrace/{FILE} wheel/*.data/data/share/doc/ckptrace/{FILE}",
        package(cpu, ".whl").unwrap().display()
    ));
}

/// Checks the notices of the package in "prefix" against its binary, and returns them.
pub fn assert_cover_the_binary(sandbox: &Sandbox) -> String {
    let notices = sandbox.read(&format!("prefix/share/doc/ckptrace/{FILE}"));
    // A crate that can panic leaves the names of its source files in the binary, so this list owes nothing to cargo.
    let pattern = r"(?<=/registry/src/)[^/]+/\K[\w-]+?-\d+\.\d+\.\d+[^/]*(?=/)";
    let folders = sandbox.shell(&format!("LC_ALL=C grep -aoP '{pattern}' prefix/bin/ckptrace | sort -u")).stdout;
    assert!(folders.lines().count() >= 20, "{folders}");
    let listed: Vec<_> = notices.lines().map(|line| line.trim_start().replacen(' ', "-", 1)).collect();
    for folder in folders.lines() {
        assert!(listed.iter().any(|line| line.starts_with(&format!("{folder} ("))), "{folder} has no notice");
    }
    // In turn: the C code of libdeflate, Parquet's NOTICE, and Rust's standard library.
    for holder in ["Eric Biggers", "The Apache Software Foundation", "The Rust Project Developers"] {
        assert!(notices.contains(holder), "{holder}");
    }
    notices
}

fn only_linked_crates_count_and_each_needs_a_notice() {
    let sandbox = Sandbox::new();
    sandbox.shell(
        r#"new() {
            mkdir -p $1/src; touch $1/src/lib.rs
            printf '[package]\nname = "%s"\nversion = "1.2.3"\nedition = "2021"\n%b\n' $1 "${2-}" >$1/Cargo.toml
        }
        on() { printf '[%s]\\n%s.path = "../%s"\\n' "$1" $2 $2; }
        new app "$(on dependencies direct)macros.path = '../macros'\n$(on dev-dependencies tester)
            $(on build-dependencies builder)$(on 'target."cfg(windows)".dependencies' foreign)[workspace]"
        new direct "$(on dependencies indirect)"
        new macros '[lib]\nproc-macro = true'
        for name in indirect tester builder foreign; do new $name; done
        mkdir direct/bundled indirect/tests
        echo 'Terms of the crate' >direct/LICENSE-MIT
        echo 'Terms of its C code' >direct/bundled/COPYING
        echo 'Terms of some test data' >indirect/tests/LICENSE"#,
    );
    // Unlike a sandbox's commands, these keep the variables that lead to Rust.
    let run = |program, arguments: &[&str]| {
        Outcome::of(Command::new(program).current_dir(sandbox.path("app")).args(arguments))
    };
    run("cargo".into(), &["generate-lockfile", "--offline"]).succeeded();
    let notices = || {
        run(in_repository("scripts/package/notices.py"), &["--target=x86_64-unknown-linux-gnu", "Cargo.toml", "app"])
    };
    let refusal = notices().failed_with("no licence file in indirect 1.2.3 (see its notice)\n");
    assert_eq!(refusal.stdout, "");

    sandbox.write("indirect/LICENCE.md", "Terms of the crate\n");
    let text = notices().succeeded().stdout;
    let listed = text.lines().skip(2).map_while(|line| line.strip_prefix("  ")?.split(' ').next());
    assert_eq!(listed.collect::<Vec<_>>(), ["direct", "indirect", "The"]);
    let counts =
        ["Terms of the crate", "The same text as LICENSE-MIT of direct", "Terms of its C code", "some test data"];
    assert_eq!(counts.map(|words| text.matches(words).count()), [1, 1, 1, 0]);
}
