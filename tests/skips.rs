//! `CKPTRACE_TEST_REQUIRE`, tried on this very program, on a machine that seems to have next to nothing.

use clap::ValueEnum;
use libtest_mimic::Trial;

use crate::support::needs::{Group, VARIABLE};
use crate::support::{Outcome, Sandbox, in_repository};

const OF_DMTCP: &str = "capture::doctor::names_the_version";
/// It needs MPICH and strace too.
const OF_MANA: &str = "mana::report::the_advice_is_in_commands_that_work";
const OF_NOTHING: &str = "formats::every_version_has_a_fixture";

pub fn tests() -> Vec<Trial> {
    trials![
        a_lacking_test_is_ignored_unless_its_group_is_named,
        a_failure_says_all_that_is_missing,
        all_leaves_no_test_ignored,
        a_prefix_without_its_glibc_is_missed,
        an_unknown_group_is_refused,
        the_manual_explains_every_group,
    ]
}

fn run_with(variables: &[(&str, &str)], arguments: &[&str]) -> Outcome {
    let sandbox = Sandbox::new();
    for program in ["bash", "timeout"] {
        std::os::unix::fs::symlink(which::which(program).unwrap(), sandbox.path(program)).unwrap();
    }
    let mut tests = sandbox.command(std::env::current_exe().unwrap());
    Outcome::of(tests.env("PATH", &sandbox.dir).envs(variables.iter().copied()).args(arguments))
}

fn run(required: &str, test: &str) -> Outcome {
    run_with(&[(VARIABLE, required)], &["--exact", test])
}

#[track_caller]
fn assert_counts(outcome: &Outcome, [passed, failed, ignored]: [u32; 3]) {
    let counts = format!(" {passed} passed; {failed} failed; {ignored} ignored;");
    assert!(outcome.stdout.contains(&counts) && outcome.status.success() == (failed == 0), "{counts} {outcome:#?}");
}

fn a_lacking_test_is_ignored_unless_its_group_is_named() {
    assert_counts(&run_with(&[], &["--exact", OF_DMTCP]), [0, 0, 1]);
    for others in ["", "mana,browser"] {
        assert_counts(&run(others, OF_DMTCP), [0, 0, 1]);
    }
    for required in ["dmtcp", "mana,dmtcp", "mana dmtcp", "all"] {
        assert_counts(&run(required, OF_DMTCP), [0, 1, 0]);
    }
    assert_counts(&run("all", OF_NOTHING), [1, 0, 0]);
}

fn a_failure_says_all_that_is_missing() {
    let said = run("mana", OF_MANA).stdout;
    let required = format!("missing: MANA in MANA_ROOT, with its MPICH (group mana, which {VARIABLE} names)\n");
    assert!(said.contains(&required) && said.contains("missing: strace on PATH (group programs)\n"), "{said}");

    let forced = run_with(&[], &["--ignored", "--exact", OF_DMTCP]);
    assert_counts(&forced, [0, 1, 0]);
    assert!(forced.stdout.contains("missing: DMTCP in DMTCP_ROOTS or on PATH (group dmtcp)\n"), "{forced:#?}");
}

/// So no test is skipped in a way that the variable cannot reach.
fn all_leaves_no_test_ignored() {
    let ignored = |required| run_with(&[(VARIABLE, required)], &["--list", "--ignored"]).succeeded().stdout;
    assert!(ignored("").contains(OF_DMTCP));
    assert_eq!(ignored("all"), "");
}

fn a_prefix_without_its_glibc_is_missed() {
    let outcome = run_with(&[(VARIABLE, "glibc"), ("GLIBC_ROOTS", "empty")], &["old_glibc::common_calls"]);
    assert_counts(&outcome, [0, 1, 0]);
    assert!(outcome.stdout.contains("missing: a glibc in empty"), "{outcome:#?}");
}

fn an_unknown_group_is_refused() {
    let refusal = run("mpi,dmtpc", OF_NOTHING).failed_with("unknown group \"dmtpc\"");
    assert!(refusal.stdout.is_empty() && refusal.stderr.contains(", dmtcp, mana, "), "{refusal:#?}");
}

fn the_manual_explains_every_group() {
    let manual = std::fs::read_to_string(in_repository("docs/reference/development.md")).unwrap();
    for group in Group::value_variants() {
        assert!(manual.contains(&format!("\n| `{}` |", group.name())), "{}", group.name());
    }
}
