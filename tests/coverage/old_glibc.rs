//! The C libraries of RHEL 7 and 8, which keep threads, aio and the loader in libraries of their own.

use libtest_mimic::Trial;

use crate::support::glibc::{Glibc, with_each_old_glibc};
use crate::support::losses::assert_whole;
use crate::support::{Sandbox, needs};

pub fn tests() -> Vec<Trial> {
    let mut trials =
        with_each_old_glibc("coverage::old_glibc::common_calls_are_exact", needs::NONE, common_calls_are_exact);
    trials.extend(with_each_old_glibc(
        "coverage::old_glibc::aio_is_seen_once_loaded",
        needs::NONE,
        aio_is_seen_once_loaded,
    ));
    trials
}

fn common_calls_are_exact(glibc: &Glibc) {
    let sandbox = Sandbox::new();
    glibc.compile(&sandbox, "common_calls.c", &[]);
    sandbox.shell("./common_calls; rm data");
    let report = sandbox.trace(&["./common_calls"]);
    assert_whole(&report);
    assert_eq!(sandbox.places("data"), [(0, 100), (100, 200), (300, 300), (600, 400), (1000, 100)]);
    assert_eq!(sandbox.file(&report, "data")["stdio"]["bytes_written"], 400);
}

fn aio_is_seen_once_loaded(glibc: &Glibc) {
    for (way, binding) in [("local_lazy", "-DBY_NAME"), ("local_now", "-DBY_NAME"), ("local_now", "-DBY_DLSYM")] {
        let sandbox = Sandbox::new();
        glibc.compile(&sandbox, "loader.c", &["-ldl"]);
        let library = ["-shared", "-fPIC", "-o", "plugin.so", "-Wl,--no-as-needed", "-lrt", "-ldl"];
        glibc.compile(&sandbox, "plugins.c", &[&["-DPOSIX_AIO", binding], &library[..]].concat());
        sandbox.shell(&format!("./loader {way}"));
        let report = sandbox.trace(&["./loader", way]);
        assert_whole(&report);
        let file = sandbox.file(&report, "data");
        assert_eq!([&file["writes"], &file["bytes_written"]], [1, 5000], "{way} {binding}");
    }
}
