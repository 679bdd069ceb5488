//! libaio and io_uring: each file's totals are those that the kernel gave the program.

use libtest_mimic::Trial;
use serde_json::json;

use super::{assert_all_explained, traced};
use crate::support::losses::{assert_whole, names_as_unseen};
use crate::support::needs;
use crate::support::{Sandbox, number, seeds, trial_if};

const WAYS: &str = "aio aio-syscall aio-ring aio-ring-unclosed uring uring-sqpoll uring-wide uring-registered \
                    uring-threads uring-unclosed uring-untagged uring-untagged-alike";
const FIO: &str = "fio --name=job --filename=out --size=16m --output-format=json";

pub fn tests() -> Vec<Trial> {
    let headers = needs::programs(&["gcc"]).and(needs::header("liburing.h")).and(needs::header("libaio.h"));
    let io_uring = needs::io_uring();
    let named = |name: &str| format!("accounts::asynchronous::{name}");
    let ways = WAYS.split(' ').map(|way| {
        let needs = if way.contains("uring") { headers.and(&io_uring) } else { headers.clone() };
        trial_if(needs, named(&format!("totals_are_exact::{way}")), move || totals_are_exact(way))
    });
    let others = [
        trial_if(
            headers.and(&io_uring),
            named("what_cannot_be_told_apart_is_named"),
            what_cannot_be_told_apart_is_named,
        ),
        trial_if(needs::programs(&["fio"]), named("fios_libaio_is_exact"), fios_libaio_is_exact),
        trial_if(
            needs::programs(&["fio"]).and(&io_uring),
            named("fios_io_uring_is_a_remainder"),
            fios_io_uring_is_a_remainder,
        ),
    ];
    ways.chain(others).collect()
}

fn with_program() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile_with(sandbox.compiler_for("async_requests.c"), "async_requests.c", &["-luring", "-laio"]);
    sandbox
}

fn totals_are_exact(way: &str) {
    let sandbox = with_program();
    for seed in seeds(3) {
        let line = format!("./async_requests {way} {seed}");
        let (untraced, (printed, report)) = (sandbox.shell(&line).stdout, traced(&sandbox, &line));
        assert_eq!(printed, untraced);
        for name in ["f0", "f1", "f2", "f3"] {
            let figures = ["reads", "bytes_read", "writes", "bytes_written", "errors"]
                .map(|key| sandbox.file(&report, name)[key].to_string());
            assert!(
                printed.contains(&format!("{name} {}\n", figures.join(" "))),
                "seed {seed}: {figures:?}\n{printed}"
            );
        }
        assert!(sandbox.transfers("f0").iter().all(|seen| seen.offset.is_some_and(|offset| offset < 70_000)));
        assert_whole(&report);
        assert_all_explained(&report);
        assert_eq!(report["blind_spots"], json!([]));
    }
}

/// The requests have one tag and one size, and their files have no descriptors left to ask by.
fn what_cannot_be_told_apart_is_named() {
    assert!(names_as_unseen(
        &traced(&with_program(), "./async_requests uring-untagged-alike-registered 1").1,
        "io_uring"
    ));
}

fn fios_libaio_is_exact() {
    let sandbox = Sandbox::new();
    sandbox.shell("head -c 16M /dev/zero >out");
    for options in
        ["--rw=write --bs=64k", "--rw=randrw --bsrange=4k-64k --iodepth=32 --numjobs=2 --group_reporting --thread"]
    {
        let (printed, report) = traced(&sandbox, &format!("{FIO} --ioengine=libaio {options}"));
        let (own, file) =
            (&serde_json::from_str::<serde_json::Value>(&printed).unwrap()["jobs"][0], sandbox.file(&report, "out"));
        assert_eq!([&file["bytes_written"], &file["writes"]], [&own["write"]["io_bytes"], &own["write"]["total_ios"]]);
        assert_eq!([&file["bytes_read"], &file["reads"]], [&own["read"]["io_bytes"], &own["read"]["total_ios"]]);
        assert_whole(&report);
        assert_all_explained(&report);
    }
}

/// It enters the kernel by instructions of its own. The kernel counts its pages only on storage, and not in memory.
fn fios_io_uring_is_a_remainder() {
    let sandbox = Sandbox::new();
    let (_, report) = traced(&sandbox, &format!("{FIO} --ioengine=io_uring --rw=write --bs=64k"));
    assert!(names_as_unseen(&report, "io_uring") && !sandbox.ckptrace(&["report", "trace"]).stdout.contains("100%"));
    let due = if sandbox.shell("stat -f -c %T .").stdout == "tmpfs\n" { 0 } else { sandbox.size("out") };
    assert!(
        number(&report["coverage"]["unexplained_bytes_written"]).abs_diff(due) <= due / 20,
        "{}",
        report["coverage"]
    );
}
