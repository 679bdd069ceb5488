//! What the tracer and the plugin speed up in a job that has `CKPTRACE_FAST`.

use libtest_mimic::Trial;
use serde_json::Value;

use super::scene::{Scene, assert_nothing_lost, assert_roles, exactly};
use crate::cluster::hosts::{MPIEXEC, mpich};
use crate::support::tools::Dmtcp;
use crate::support::{list, needs};

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![
        the_stand_in_is_traced_as_gzip_is if needs::mpich(),
        plain_dmtcp_restarts_the_stand_ins_image,
        a_restart_needs_no_gzip_and_refuses_a_wrong_checksum,
        the_systems_gzip_serves_the_job_and_when_the_stand_in_is_gone,
        three_hosts_drain_and_compress if needs::hosts().and(needs::mpich()),
        the_drain_looks_after_a_millisecond_only_if_asked if needs::mpich().and(needs::programs(&["strace"])),
    ]
}

/// Also puts a gzip on `PATH` that notes each of its calls in `gzip-calls`.
const FAST: &str = r#"
    export CKPTRACE_JOB=$PWD CKPTRACE_FAST=1
    mkdir noting
    printf '#!/bin/sh\necho "$*" >>%q/gzip-calls\nexec %q "$@"\n' "$PWD" "$(command -v gzip)" >noting/gzip
    chmod +x noting/gzip
    touch gzip-calls
    noting() { PATH=$PWD/noting:$PATH "$@"; }
    coordinator"#;

fn stand_ins(report: &Value) -> usize {
    list(&report["processes"]).iter().filter(|process| process["program"] == "ckptrace-gzip").count()
}

fn the_stand_in_is_traced_as_gzip_is(dmtcp: &Dmtcp) {
    let scene = Scene::parallel(dmtcp);
    scene.play(&format!(
        "{FAST}
        noting traced dmtcp_launch --gzip mpiexec -n 2 ./stepper 16
        step 1
        checkpoint 4
        measure 1
        ckptrace verify .
        crash
        noting traced dmtcp_restart ckpt_*.dmtcp
        step 2
        finish
        report whole"
    ));
    let report = scene.report("whole");
    assert_nothing_lost(&report);
    scene.assert_steps(&report, 2, 2);
    let ([checkpoint], [restart]) = (exactly(&report["checkpoints"]), exactly(&report["restarts"]));
    scene.assert_written(checkpoint, "1");
    scene.assert_restored(restart, "1");
    assert_roles(checkpoint, 2);
    assert_eq!(checkpoint["compressed"], true);
    assert!(list(&checkpoint["images"]).iter().all(|image| image["fsync_s"] == 0.0 && image["synced"] == false));
    assert_eq!((scene.sandbox.read("gzip-calls").as_str(), stand_ins(&report)), ("", 8));
}

fn plain_dmtcp_restarts_the_stand_ins_image(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        "{FAST}
        noting traced dmtcp_launch --gzip ./stepper 16
        step 1
        checkpoint 1
        measure 1
        crash
        report whole
        noting in_background dmtcp_restart ckpt_*.dmtcp
        step 2
        finish"
    ));
    scene.assert_written(&scene.report("whole")["checkpoints"][0], "1");
    assert_eq!(scene.sandbox.read("gzip-calls"), "-d -\n");
}

fn a_restart_needs_no_gzip_and_refuses_a_wrong_checksum(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        r#"{FAST}
        traced dmtcp_launch --gzip ./stepper 16
        step 1
        checkpoint 1
        crash
        image=$(echo ckpt_*.dmtcp)
        mkdir damaged
        {{ head -c -8 $image; printf 1234; tail -c 4 $image; }} >damaged/$image
        timeout -s KILL 60 ckptrace run -o damaged/trace -- dmtcp_restart damaged/$image 2>complaint || echo $? >status
        await peers 0
        traced env PATH=/nowhere "$(command -v dmtcp_restart)" $image
        step 2
        finish"#
    ));
    assert_ne!(scene.sandbox.read("status"), "137\n");
    let complaint = scene.sandbox.read("complaint");
    assert!(
        complaint.contains("ckptrace: gzip: cannot decompress") && complaint.contains("damaged/ckpt_"),
        "{complaint}"
    );
}

fn the_systems_gzip_serves_the_job_and_when_the_stand_in_is_gone(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        r#"{FAST}
        noting ckptrace run -o own -- dmtcp_launch sh -c 'echo words | gzip -1 - | cat >words.gz; gzip -d - <words.gz >words'
        mv gzip-calls own-calls
        noting traced env CKPTRACE_OBSERVER=$PWD/gone dmtcp_launch --gzip ./stepper 16
        step 1
        checkpoint 1
        measure 1
        finish
        report whole"#
    ));
    assert_eq!([scene.sandbox.read("own-calls"), scene.sandbox.read("words")], ["-1 -\n-d -\n", "words\n"]);
    assert_eq!(scene.sandbox.read("gzip-calls"), "-1 -\n");
    scene.assert_written(&scene.report("whole")["checkpoints"][0], "1");
}

fn the_drain_looks_after_a_millisecond_only_if_asked(dmtcp: &Dmtcp) {
    for (fast, first_timer) in [("1", "1"), ("", "100")] {
        let scene = Scene::parallel(dmtcp);
        scene.play(&format!(
            "coordinator
            CKPTRACE_FAST={fast} in_background strace -f -qq -e trace=poll -o polls \\
                ckptrace run --several-nodes -o trace -- dmtcp_launch --no-gzip mpiexec -n 2 ./stepper 1
            step 1
            checkpoint 4
            crash
            traced dmtcp_restart ckpt_*.dmtcp
            step 2
            finish"
        ));
        // Only a drain waits to write its marker, and then with its first timer.
        let polls = scene.sandbox.read("polls");
        let first = polls.lines().find(|line| line.contains(" events=POLLOUT}")).unwrap();
        let timer = first.split_once("}], ").unwrap().1.split([' ', ')']).nth(1);
        assert_eq!(timer, Some(first_timer), "{first}");
    }
}

fn three_hosts_drain_and_compress(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, mpich().unwrap(), Some(3));
    scene.play(&format!(
        "coordinator
        CKPTRACE_FAST=1 in_background ckptrace run --several-nodes -o trace -- dmtcp_launch --gzip {MPIEXEC} ./stepper 1
        for round in 1 2 3 4 5; do
            step $round
            checkpoint 11
        done
        measure last
        finish
        report whole"
    ));
    let report = scene.report("whole");
    scene.assert_steps(&report, 3, 5);
    scene.assert_written(&report["checkpoints"][4], "last");
    assert_eq!(stand_ins(&report), 5 * 11);
}
