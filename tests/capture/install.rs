//! The binary is the whole install.

use libtest_mimic::Trial;

use super::{DD, assert_dd_traced};
use crate::support::needs::Group;
use crate::support::{CKPTRACE, Outcome, Sandbox, in_repository, trial_if};

pub fn tests() -> Vec<Trial> {
    let mut trials = trials![a_package_traces_dd_by_itself: ["tar", "python3", "cargo"]];
    // It compiles everything afresh, which takes minutes.
    let is_asked_for =
        Group::Install.need("CKPTRACE_TEST_INSTALL=1", std::env::var_os("CKPTRACE_TEST_INSTALL").is_some());
    let name = "capture::install::cargo_install_traces_dd_with_the_checkout_gone";
    trials.push(trial_if(is_asked_for, name.into(), cargo_install_traces_dd_with_the_checkout_gone));
    trials
}

#[track_caller]
fn assert_traces_dd(sandbox: &Sandbox, binary: &str) {
    let script = format!("{binary} run -o trace -- {DD}; {binary} report trace --format json");
    assert_dd_traced(sandbox, &serde_json::from_str(&sandbox.shell(&script).stdout).unwrap());
}

fn a_package_traces_dd_by_itself() {
    let sandbox = Sandbox::new();
    // Unlike a sandbox's command, this keeps the variables that lead to Rust.
    let mut package = std::process::Command::new("bash");
    package.current_dir(&sandbox.dir).arg(in_repository("scripts/package.sh")).args([
        "--binary",
        CKPTRACE,
        "my packages",
    ]);
    Outcome::of(&mut package).succeeded();
    sandbox.shell(
        "(cd 'my packages'; sha256sum --check *.sha256)
        mkdir prefix; tar -xf 'my packages'/*.tar.gz -C prefix --strip-components 1
        grep -q '^.TH' prefix/share/man/man1/ckptrace.1
        test -s prefix/share/bash-completion/completions/ckptrace -a -s prefix/share/doc/ckptrace/LICENSE",
    );
    crate::packages::notices::assert_cover_the_binary(&sandbox);
    assert_traces_dd(&sandbox, "prefix/bin/ckptrace");
}

/// Of the last commit.
fn cargo_install_traces_dd_with_the_checkout_gone() {
    let sandbox = Sandbox::new();
    let script = r#"git clone -q "$0" checkout
        "$1" install --locked --git "file://$PWD/checkout" --root prefix --target-dir checkout/target ckptrace
        rm -rf checkout"#;
    let mut install = std::process::Command::new("bash");
    install.current_dir(&sandbox.dir).args(["-ec", script]).arg(in_repository("")).arg(env!("CARGO"));
    Outcome::of(&mut install).succeeded();
    assert_traces_dd(&sandbox, "prefix/bin/ckptrace");
}
