//! Other libraries in the same process.

use libtest_mimic::Trial;

use crate::support::needs::{Group, Needs};
use crate::support::{Outcome, Sandbox, trial_if};

pub fn tests() -> Vec<Trial> {
    let mut trials = trials![
        constructors_and_destructors_are_seen: ["gcc"],
        another_preload_sees_every_call_once: ["gcc"],
        an_allocator_may_do_io_under_its_lock: ["gcc"],
    ];
    let sanitized: [(_, fn()); _] = [("address", a_program_runs_with_address), ("thread", a_program_runs_with_thread)];
    trials.extend(sanitized.map(|(sanitizer, test)| {
        let name = format!("safety::neighbours::a_program_built_with_{sanitizer}_sanitizer_runs");
        trial_if(can_sanitize(sanitizer), name, test)
    }));
    trials
}

/// The compiler may lack the sanitizer's library, and that may refuse this kernel's layout of memory.
fn can_sanitize(sanitizer: &str) -> Needs {
    let probe = format!("echo 'int main(void) {{}}' | gcc -fsanitize={sanitizer} -x c - && ./a.out");
    Group::Sanitizers
        .need(format!("a working gcc -fsanitize={sanitizer}"), Sandbox::new().try_shell(&probe).status.success())
}

/// Runs a program with the tracer before a neighbour, and then after it.
fn in_both_orders(neighbour: &str, check: impl Fn(&Sandbox, &Outcome)) {
    for preloads in ["$LD_PRELOAD:$PWD/neighbours", "$PWD/neighbours:$LD_PRELOAD"] {
        let sandbox = Sandbox::new();
        sandbox.compile("neighbours.c", &["-shared", "-fPIC", "-fno-builtin", &format!("-D{neighbour}"), "-ldl"]);
        sandbox.compile("write_then.c", &[]);
        let script = format!(r#"eval "$(ckptrace env -o trace)"; LD_PRELOAD={preloads} ./write_then data 100 exit"#);
        let outcome = sandbox.shell(&script);
        assert_eq!(sandbox.file(&sandbox.report("trace"), "data")["writes"], 100, "{preloads}");
        check(&sandbox, &outcome);
    }
}

fn constructors_and_destructors_are_seen() {
    in_both_orders("EARLY_AND_LATE", |sandbox, _| assert_eq!(sandbox.places("edges"), [(0, 3), (3, 40)]));
}

fn another_preload_sees_every_call_once() {
    in_both_orders("COUNTING_SHIM", |_, outcome| assert_eq!(outcome.stderr, "100 calls"));
}

fn an_allocator_may_do_io_under_its_lock() {
    in_both_orders("ALLOCATOR", |sandbox, _| {
        let script =
            r#"eval "$(ckptrace env -o again)"; LD_PRELOAD=$PWD/neighbours:$LD_PRELOAD sh -c 'ls / | sort -o sorted'"#;
        // For this machine's own programs, whatever C library the others are built with.
        let flags = ["-shared", "-fPIC", "-fno-builtin", "-DALLOCATOR", "-ldl"];
        sandbox.compile_with(sandbox.command("gcc"), "neighbours.c", &flags);
        sandbox.shell(script);
        assert_eq!(sandbox.file(&sandbox.report("again"), "sorted")["bytes_written"], sandbox.size("sorted"));
    });
}

fn a_program_runs_with_thread() {
    let sandbox = Sandbox::new();
    sandbox.compile_with(sandbox.command("gcc"), "printing_threads.c", &["-fsanitize=thread"]);
    // Whether two threads meet in the ring is left to chance.
    let told = sandbox.shell("for round in 1 2 3 4 5; do ckptrace run -q -o trace -- ./printing_threads; done").stderr;
    assert_eq!(told, "");
    assert_eq!(sandbox.file(&sandbox.report("trace"), "lines-3")["bytes_written"], 5 * 2000);
}

fn a_program_runs_with_address() {
    let sandbox = Sandbox::new();
    sandbox.compile("streams.c", &["-fsanitize=address"]);
    let report = sandbox.trace(&["./streams", "small_items"]);
    assert_eq!(sandbox.file(&report, "data")["bytes_written"], 100_000);
}
