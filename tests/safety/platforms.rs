//! Kernels and DMTCPs that are older or newer than the tracer. A feature may go, but never the job.

use libtest_mimic::Trial;

use crate::dmtcp::scene::{Scene, assert_nothing_lost, exactly};
use crate::support::losses::assert_whole;
use crate::support::tools::{Dmtcp, with_each_dmtcp};
use crate::support::{Sandbox, list, needs};

const OLD_KERNELS: [&str; 2] = ["./old_kernel", "WITHOUT_KCMP=1 ./old_kernel"];

pub fn tests() -> Vec<Trial> {
    let mut trials = trials![
        children_that_no_hook_announces_get_their_own_streams: ["gcc"],
        an_old_kernel_counts_what_a_new_one_does: ["gcc"],
        the_doctor_names_what_an_old_kernel_costs: ["gcc"],
        a_dmtcp_with_any_plugin_interface_runs_its_job: ["gcc"],
    ];
    trials.extend(with_each_dmtcp(
        "safety::platforms::a_job_restarts_on_an_old_kernel",
        needs::NONE,
        a_job_restarts_on_an_old_kernel,
    ));
    trials
}

fn on_old_kernel() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("old_kernel.c", &[]);
    sandbox
}

fn children_that_no_hook_announces_get_their_own_streams() {
    for kernel in OLD_KERNELS.into_iter().chain([""]) {
        let sandbox = on_old_kernel();
        sandbox.compile("unannounced_forks.c", &["-lutil"]);
        assert_eq!(sandbox.shell(&format!("{kernel} ckptrace run -q -o trace -- ./unannounced_forks")).stderr, "");
        let report = sandbox.report("trace");
        assert_whole(&report);
        let written: Vec<_> = list(&report["processes"]).iter().map(|process| &process["bytes_written"]).collect();
        assert_eq!(written, [5, 10, 10, 10, 10], "{kernel}");
        assert_eq!(sandbox.places("data"), [(0, 1), (1, 1), (2, 1), (3, 1), (4, 1)], "{kernel}");
    }
}

fn an_old_kernel_counts_what_a_new_one_does() {
    for (kernel, case) in OLD_KERNELS
        .into_iter()
        .flat_map(|kernel| ["vforks", "spawns", "forks_among_threads", "fails_to_exec"].map(|case| (kernel, case)))
    {
        let sandbox = on_old_kernel();
        sandbox.compile("hazards.c", &[]);
        assert_eq!(sandbox.shell(&format!("{kernel} ckptrace run -q -o trace -- ./hazards {case}")).stderr, "");
        let report = sandbox.report("trace");
        assert_whole(&report);
        assert_eq!(sandbox.file(&report, "data")["bytes_written"], sandbox.size("data"), "{kernel} {case}");
    }
}

fn the_doctor_names_what_an_old_kernel_costs() {
    let said = on_old_kernel().shell("./old_kernel ckptrace doctor").stdout;
    assert!(
        ["warn  kernel", "no MADV_WIPEONFORK", "no statx", "ok    library"].iter().all(|words| said.contains(words)),
        "{said}"
    );
}

fn a_job_restarts_on_an_old_kernel(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.compile("old_kernel.c", &[]);
    scene.play(
        "coordinator
        in_background ./old_kernel ckptrace run -o trace -- dmtcp_launch ./stepper 1
        step 1
        checkpoint 1
        crash
        measure images
        in_background ./old_kernel ckptrace run -o trace -- dmtcp_restart ckpt_*.dmtcp
        step 2
        finish
        await no_rings
        report whole",
    );
    let report = scene.report("whole");
    assert_nothing_lost(&report);
    scene.assert_written(&exactly::<1>(&report["checkpoints"])[0], "images");
    scene.assert_restored(&exactly::<1>(&report["restarts"])[0], "images");
    scene.assert_steps(&report, 1, 2);
}

fn a_dmtcp_with_any_plugin_interface_runs_its_job() {
    for (version, is_known) in [("3", true), ("4", true), ("5", false), ("41", false), ("", false)] {
        let sandbox = Sandbox::new();
        let interface = if version.is_empty() { "-UVERSION".into() } else { format!("-DVERSION=\"{version}\"") };
        sandbox.compile("strict_dmtcp.c", &["-shared", "-fPIC", &interface]);
        let job = "LD_PRELOAD=$PWD/strict_dmtcp:$LD_PRELOAD exec /bin/echo ran";
        let outcome = sandbox.shell(&format!("ckptrace run -q -o trace -- sh -c '{job}'"));
        assert_eq!(outcome.stdout, if is_known { "ckptrace\nran\n" } else { "ran\n" }, "{version}");
        assert_eq!(outcome.stderr.contains("plugin interface"), !is_known, "{version}: {}", outcome.stderr);
    }
}
