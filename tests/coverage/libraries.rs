//! Libraries that are loaded while the program runs, or in ways that pass a preload by.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::losses::{assert_whole, names_as_unseen};
use crate::support::{Sandbox, list};

pub fn tests() -> Vec<Trial> {
    trials![
        a_plain_plugin_is_seen: ["gcc"],
        a_plugin_with_its_own_bindings_is_named: ["gcc"],
        a_plugin_in_its_own_namespace_is_named: ["gcc"],
        a_plugin_finds_libraries_in_its_own_folders: ["gcc"],
        liburing_and_libaio_are_named_however_they_are_loaded: ["gcc"],
        an_mpi_library_is_followed_through_three_loads: ["gcc"],
        other_libraries_may_be_closed_during_the_first_mpi_calls: ["gcc"],
    ]
}

fn compile_library(sandbox: &Sandbox, source: &str, name: &str, flags: &[&str]) {
    sandbox.compile(source, &[&["-shared", "-fPIC", "-Wl,--no-as-needed", "-o", name], flags].concat());
}

fn with_loader() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("loader.c", &["-ldl"]);
    sandbox
}

/// Runs `command` untraced, and then into a new trace under a bare preload.
#[track_caller]
fn preloaded(sandbox: &Sandbox, command: &str) -> Value {
    let script = format!(r#"{command}; rm -rf data trace; eval "$(ckptrace env -o trace)"; {command}"#);
    assert_eq!(sandbox.shell(&script).stderr, "");
    let report = sandbox.report("trace");
    assert_whole(&report);
    report
}

fn plain_writes(way: &str) -> (Sandbox, Value) {
    let sandbox = with_loader();
    compile_library(&sandbox, "plugins.c", "plugin.so", &["-DPLAIN_WRITES"]);
    let report = preloaded(&sandbox, &format!("./loader {way}"));
    assert_eq!(sandbox.size("data"), 5000);
    (sandbox, report)
}

fn a_plain_plugin_is_seen() {
    for way in ["local_lazy", "global_now"] {
        let (sandbox, report) = plain_writes(way);
        assert_eq!(sandbox.file(&report, "data")["bytes_written"], 5000);
        assert_eq!(report["blind_spots"], json!([]));
    }
}

fn a_plugin_with_its_own_bindings_is_named() {
    let (_, report) = plain_writes("deep");
    assert!(names_as_unseen(&report, "plugin.so"), "{}", report["blind_spots"]);
}

fn a_plugin_in_its_own_namespace_is_named() {
    let (_, report) = plain_writes("apart");
    assert!(names_as_unseen(&report, "plugin.so"), "{}", report["blind_spots"]);
}

fn a_plugin_finds_libraries_in_its_own_folders() {
    let sandbox = with_loader();
    compile_library(&sandbox, "plugins.c", "inner.so", &["-DPLAIN_WRITES"]);
    sandbox.shell("mkdir private; for way in origin name dlmopen; do cp inner.so private/by_$way.so; done");
    for tags in ["-Wl,--enable-new-dtags", "-Wl,--disable-new-dtags"] {
        let flags = ["-DLOADS_ANOTHER", tags, "-Wl,-rpath,$ORIGIN/private", "-ldl"];
        compile_library(&sandbox, "plugins.c", "plugin.so", &flags);
        let report = preloaded(&sandbox, "./loader local_lazy");
        assert_eq!(sandbox.file(&report, "data")["bytes_written"], 5000);
        assert_eq!(report["blind_spots"], json!([]));
    }
}

/// These copies have nothing that the tracer could follow.
fn liburing_and_libaio_are_named_however_they_are_loaded() {
    for (library, function, kind) in
        [("./liburing.so.2", "io_uring_queue_init", "io_uring"), ("./libaio.so.1", "io_setup", "kernel_aio")]
    {
        let (sandbox, sets_up) = (with_loader(), format!("-DSETS_UP={function}"));
        let kinds = |command: &str| -> Vec<Value> {
            list(&preloaded(&sandbox, command)["blind_spots"]).iter().map(|spot| spot["kind"].clone()).collect()
        };
        compile_library(&sandbox, "stand_ins.c", library, &[&sets_up]);
        sandbox.compile("plugins.c", &[&sets_up, "-DWITH_MAIN", library]);
        assert_eq!(kinds("./plugins"), [kind]);
        for binding in ["-DBY_NAME", "-DBY_DLSYM"] {
            compile_library(&sandbox, "plugins.c", "plugin.so", &[&sets_up, binding, library, "-ldl"]);
            for way in ["local_lazy", "local_now", "global_lazy"] {
                assert_eq!(kinds(&format!("./loader {way}")), [kind], "{way} {binding}");
            }
        }
        assert!(kinds("./loader only_loaded").is_empty());
    }
}

fn with_stand_in_mpi(binding: &str) -> Sandbox {
    let sandbox = with_loader();
    compile_library(&sandbox, "stand_ins.c", "libmpi.so.12", &["-DMPI_LIBRARY"]);
    compile_library(&sandbox, "stand_ins.c", "plugin.so", &["-DMPI_USER", binding, "./libmpi.so.12", "-ldl"]);
    sandbox
}

/// The number of MPI calls before each write to `data`.
fn ticks(sandbox: &Sandbox) -> Vec<u64> {
    sandbox.transfers("data").iter().map(|seen| seen.ticks.0).collect()
}

fn an_mpi_library_is_followed_through_three_loads() {
    for binding in ["-DBY_NAME", "-DBY_DLSYM"] {
        let sandbox = with_stand_in_mpi(binding);
        preloaded(&sandbox, "./loader used_in_three_loads");
        assert_eq!(ticks(&sandbox), [25, 50, 75], "{binding}");
    }
}

fn other_libraries_may_be_closed_during_the_first_mpi_calls() {
    let sandbox = with_stand_in_mpi("-DBY_NAME");
    compile_library(&sandbox, "stand_ins.c", "bystander.so", &[]);
    sandbox.shell("tee bystander-{0..199}.so <bystander.so >/dev/null");
    preloaded(&sandbox, "for run in {1..40}; do ./loader while_others_are_closed; done");
    assert_eq!(ticks(&sandbox), [25; 40]);
}
