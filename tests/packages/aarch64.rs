//! The package for aarch64 under qemu-user, with small and large pages. This machine's own ckptrace reads the traces.

use libtest_mimic::Trial;
use serde_json::Value;

use super::install::unpacked;
use super::needs_package;
use crate::support::losses::assert_whole;
use crate::support::needs::{self, Group};
use crate::support::{Named, Outcome, Sandbox, in_repository, list, number, real, trial_if};

const COMPILER: &str = "aarch64-linux-gnu-gcc";

pub fn tests() -> Vec<Trial> {
    let can_emulate =
        || std::process::Command::new(emulator()).arg("true").output().is_ok_and(|run| run.status.success());
    let can_run = &needs_package("aarch64", ".tar.gz")
        .and(needs::programs(&[COMPILER, "qemu-aarch64-static"]))
        .and(Group::Emulation.need("binfmt_misc in a user namespace, from Linux 6.7", can_emulate()));
    let tests: [Named<Arm>; _] = [
        ("the_demo_runs", the_demo_runs),
        ("every_byte_is_counted", every_byte_is_counted),
        ("arguments_pass_through_every_stub", arguments_pass_through_every_stub),
        ("children_get_their_own_streams", children_get_their_own_streams),
        ("a_late_mpi_library_is_hooked", a_late_mpi_library_is_hooked),
        ("the_counter_tells_the_time", the_counter_tells_the_time),
    ];
    let trial = |(name, test): (&str, fn(&Arm)), page_kib: u32| {
        let name = format!("packages::aarch64::{name}::pages_of_{page_kib}_kib");
        trial_if(can_run, name, move || test(&Arm { sandbox: unpacked("aarch64"), page_kib }))
    };
    tests.into_iter().flat_map(|test| [4, 64].map(|page_kib| trial(test, page_kib))).collect()
}

fn emulator() -> std::path::PathBuf {
    in_repository("tests/packages/emulate.sh")
}

struct Arm {
    sandbox: Sandbox,
    page_kib: u32,
}

impl Arm {
    fn compile(&self, source: &str, flags: &[&str]) {
        self.sandbox.compile_with(self.sandbox.command(COMPILER), source, flags);
    }

    fn shell(&self, variables: &str, command: &str) -> Outcome {
        self.sandbox.shell(&format!(
            "{variables} QEMU_PAGESIZE={} '{}' {command}",
            self.page_kib << 10,
            emulator().display()
        ))
    }

    /// The report on `command`, which must run in silence and lose nothing.
    fn trace(&self, variables: &str, command: &str) -> Value {
        self.sandbox.shell("rm -rf trace");
        assert_eq!(
            self.shell(variables, &format!("prefix/bin/ckptrace run -q -o trace -- {command}")).stderr,
            "",
            "{command}"
        );
        let report = self.sandbox.report("trace");
        assert_whole(&report);
        report
    }
}

fn the_demo_runs(arm: &Arm) {
    let shown = arm.shell("", "prefix/bin/ckptrace demo").stdout;
    assert!(shown.contains("4 ranks") && shown.contains("Checkpoint 2, the program's own, stored 48.0 MiB"), "{shown}");
}

fn every_byte_is_counted(arm: &Arm) {
    let cases = [
        ("calls", "opens", &["created", "raw", "folder/inner"][..]),
        ("calls", "copies", &["source", "sent", "copied"]),
        ("streams", "every_form", &["data", "direct"]),
        ("streams", "out_of_sight", &["inlined", "wide", "redirected", "errors"]),
        ("hazards", "forks_among_threads", &["data"]),
        ("hazards", "cancels", &["data"]),
    ];
    for (program, case, files) in cases {
        arm.compile(&format!("{program}.c"), &["-fexceptions"]);
        arm.sandbox.shell("rm -rf trace");
        arm.shell("", &format!("prefix/bin/ckptrace run -q -o trace -- ./{program} {case}"));
        let report = arm.sandbox.report("trace");
        for name in files {
            assert_eq!(arm.sandbox.file(&report, name)["bytes_written"], arm.sandbox.size(name), "{case}: {name}");
        }
    }
}

fn arguments_pass_through_every_stub(arm: &Arm) {
    for fortified in ["-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2"] {
        arm.compile("arguments.c", &[fortified]);
        let report = arm.trace("", "./arguments >printed");
        let line = "1 2 3 4 5 6 7 8 9 1.0 2.0 3.0 4.0 5.0 6.0 7.0 8.0 9.0\n";
        assert_eq!(arm.sandbox.read("printed"), line.repeat(3) + "1,2,3,4,5,6,7,8,9,last\n");
        assert_eq!(arm.sandbox.file(&report, "printed")["stdio"]["bytes_written"], arm.sandbox.size("printed"));
    }
}

fn children_get_their_own_streams(arm: &Arm) {
    arm.compile("unannounced_forks.c", &[]);
    let report = arm.trace("", "./unannounced_forks");
    let written: Vec<_> = list(&report["processes"]).iter().map(|process| &process["bytes_written"]).collect();
    assert_eq!(written, [5, 10, 10, 10, 10]);
}

fn a_late_mpi_library_is_hooked(arm: &Arm) {
    arm.compile("loader.c", &[]);
    arm.compile("stand_ins.c", &["-shared", "-fPIC", "-o", "libmpi.so.12", "-DMPI_LIBRARY"]);
    arm.compile("stand_ins.c", &["-shared", "-fPIC", "-o", "plugin.so", "-DMPI_USER", "-DBY_NAME", "./libmpi.so.12"]);
    let report = arm.trace("", "./loader local_now");
    assert_eq!((number(&report["processes"][0]["mpi_calls"]), list(&report["blind_spots"]).len()), (25, 0));
}

/// The emulator looks for each file under its prefix first, which is how the kernel comes to name that counter.
fn the_counter_tells_the_time(arm: &Arm) {
    let source = "root/sys/devices/system/clocksource/clocksource0";
    arm.sandbox.shell(&format!(
        "mkdir -p {source}; echo arch_sys_counter >{source}/current_clocksource; cp -R /usr/aarch64-linux-gnu/lib root"
    ));
    arm.compile("three_bursts.c", &[]);
    let started = std::time::Instant::now();
    let report = arm.trace("QEMU_LD_PREFIX=$PWD/root", "./three_bursts");
    let (elapsed, bursts) =
        (started.elapsed().as_secs_f64(), list(&arm.sandbox.file(&report, "sequential-0")["bursts"]));
    let span = real(&bursts[2]["start_s"]) - real(&bursts[0]["start_s"]);
    assert!((4.0..elapsed).contains(&span), "{span} s in {elapsed} s");
}
